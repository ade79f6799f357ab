"""The file of travel costs that a plan was made with, and finding it again."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from privopt.data.formats.files import File
from privopt.data.public.travel import Travel
from privopt.errors import InputError
from privopt.privacy.storage import as_path

FILE_OPTIONS = ("encoding", "sheet", "decimal", "quoting")
READING = {"origin", "site", "cost", "unit", "no_route", *FILE_OPTIONS}


@dataclass
class TravelFile:
    """A table of travel costs, and the options to read it with, as a saved plan records them."""

    file: str
    reading: dict[str, Any]

    REMEDY: ClassVar[str] = (
        "Give the table to use, as travel= or --travel. For plain distance, give the list's "
        "`points`, or --straight."
    )

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in File(self.file).paths():
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:16]

    @cached_property
    def costs(self) -> Travel:
        reading = dict(self.reading)
        own = {name: reading.pop(name) for name in FILE_OPTIONS if name in reading}
        return Travel(File(self.file, **own), **reading)

    @staticmethod
    def recorded(
        record: dict[str, Any], plan: Path | None, given: "TravelFile | None", lasting: bool
    ) -> "TravelFile":
        """The table to judge a saved plan by. It is read only if it is the one that was recorded.

        lasting: whether the recorded table's origins are those of the release that is asked.
        """
        reading = dict(record["reading"])
        if reading.keys() - READING:
            raise ValueError("The record has an unknown option.")
        if record["file"] is None or plan is None:
            if given is not None:
                return given
            raise InputError(
                f"{plan or 'This plan'} was made with travel costs, and their file is not known. "
                + TravelFile.REMEDY
            )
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
            f"{plan} was made with the travel costs in {table.file}, which {fault}. "
            + TravelFile.REMEDY
        )


def record_of(travel: Travel, folder: Path) -> dict[str, Any]:
    """The path is from the plan's own folder, so the two can be moved together."""
    unknown: dict[str, Any] = {"file": None, "digest": None, "reading": {}}
    if travel.source is None:
        return unknown
    file, stamps, options = travel.source
    try:
        if len(file.patterns) > 1 or file.stamps() != stamps:
            return unknown
    except InputError:  # It is gone.
        return unknown
    defaults, [pattern] = vars(File(*file.patterns)), file.patterns
    own = {name: getattr(file, name) for name in FILE_OPTIONS}
    reading = {
        name: x for name, x in (options | own).items() if x not in (None, defaults.get(name))
    }
    try:
        path = Path(os.path.relpath(as_path(pattern), folder))
    except ValueError:  # It is on another drive.
        path = as_path(pattern).absolute()
    return {"file": path.as_posix(), "digest": TravelFile(pattern, {}).digest, "reading": reading}
