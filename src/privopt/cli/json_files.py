"""Saving a result that is not a release, such as an audit's, as the JSON that --json prints."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from privopt.cli.destinations import check_output
from privopt.cli.output import json_text, note
from privopt.errors import InputError

JsonOutput = Annotated[Path | None, Option("--output", "-o", help="Save the result as .json.")]

_OPENING = b'{\n  "command": "privopt '


def check_json_output(path: Path | None) -> None:
    """It may replace only an earlier result, which no command reads, so never an input."""
    if path is None:
        return
    if path.suffix.lower() != ".json":
        raise InputError(f"This result is saved as JSON. Name it {path.stem}.json.")
    check_output(path, [])
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(_OPENING)) not in (b"", _OPENING):
                raise InputError(
                    f"{path} exists and was not written by privopt. Choose another name."
                )


def deliver(command: str, facts: dict[str, Any], path: Path | None, printed: bool) -> None:
    if path is None and not printed:
        return
    text = json_text({"command": f"privopt {command}", **facts})
    if printed:
        print(text)
    if path is not None:
        from privopt.privacy.storage import write_atomically

        write_atomically(path, f"{text}\n".encode())
        if not printed:
            note(f"Saved {path}.")
