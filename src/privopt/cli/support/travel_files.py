"""The file of travel costs that a plan was made with, and finding it again."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import privopt as po
from privopt.cli.support import options
from privopt.errors import InputError

READING = {"origin", "site", "cost", "unit", "no_route", "encoding", "decimal"}


@dataclass
class TravelFile:
    """A table of travel costs, and the options to read it with, as a saved plan records them."""

    file: str
    reading: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in po.File(self.file).paths():
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:16]

    @cached_property
    def costs(self) -> "po.Travel":
        reading = dict(self.reading)
        text = reading.pop("encoding", options.UTF8), None, reading.pop("decimal", None)
        return po.Travel(options.table_of([self.file], *text), **reading)

    def record(self, folder: Path) -> dict[str, Any]:
        """The path is from the plan's own folder, so the two can be moved together."""
        try:
            path = Path(os.path.relpath(self.file, folder))
        except ValueError:  # It is on another drive.
            path = Path(self.file).absolute()
        return {"file": path.as_posix(), "digest": self.digest, "reading": self.reading}

    @staticmethod
    def recorded(
        record: dict[str, Any], plan: Path, given: "TravelFile | None", lasting: bool
    ) -> "TravelFile":
        """The table to judge a saved plan by. It is read only if it is the one that was recorded.

        lasting: whether the recorded table's origins are those of the release that is asked.
        """
        reading = dict(record["reading"])
        if reading.keys() - READING:
            raise ValueError("The record has an unknown option.")
        if given is not None and given.digest != record["digest"]:
            return given
        table = TravelFile(str(plan.parent / record["file"]), reading)
        if given is not None:
            table = TravelFile(given.file, reading | given.reading)
        if not lasting:
            fault = "starts from the points of another release"
        elif given is not None:
            return table
        elif not Path(table.file).is_file():
            fault = "is not there"
        elif table.digest != record["digest"]:
            fault = "has changed since"
        else:
            return table
        raise InputError(
            f"{plan} was made with the travel costs in {table.file}, which {fault}. Give --travel "
            "with the table to use, or --straight for plain distance."
        )
