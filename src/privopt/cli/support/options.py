"""Arguments and options that several commands share, and their conversion for the library."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support.output import note
from privopt.errors import InputError


def panel(title: str) -> Callable[..., Any]:
    """A maker of options, from their help and any names, that are listed under this title."""
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=title, **more)


in_table = panel("Table")

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Release = Annotated[Path, Argument(help="A file written by `privopt release`.")]
SiteList = Annotated[str, Argument(help="A list of sites: CSV, xlsx, Parquet or GeoJSON.")]
Radius = Annotated[float | None, Option(help="For coverage: in km, or in the data's units.")]

Data = Annotated[list[str], Argument(help="CSV, Parquet or xlsx files, folders or patterns.")]
Columns = Annotated[str | None, in_table("The coordinate columns, longitude first.", metavar="A,B")]
Encoding = Annotated[str, in_table("Of text files, such as cp1252 or utf-16.")]
Sheet = Annotated[str | None, in_table("A workbook's sheet, if not the first.")]
Decimal = Annotated[
    str | None, in_table("The decimal mark, to settle numbers like 1,234.", metavar=".|,")
]
UTF8 = "utf-8-sig"
SCHEMA = in_table('Public JSON, such as {"sex": ["F", "M"], "age": {"bins": [0, 18, 120]}}.')


def output(text: str, **more: Any) -> Any:
    return Option("--output", "-o", help=text, **more)


CoresetOutput = Annotated[Path, output("Where to save the coreset.")]
ReleaseOutput = Annotated[Path | None, output("Save the release.")]


def unchecked(choice: str) -> Any:
    """A word for one of the library's Literals. The library refuses others, and lists its own."""
    return choice


def table_of(paths: Iterable[str], encoding: str, sheet: str | None, decimal: Any) -> "po.File":
    return po.File(*paths, encoding=encoding, sheet=sheet, decimal=decimal)


def coreset_of(path: Path) -> "po.Coreset":
    """The release to be asked. Whoever asks may never have seen the warning given to its maker."""
    coreset = po.load(path)
    if not isinstance(coreset, po.Coreset):
        raise InputError(
            f"{path} is not a coreset, but a release of the kind {coreset.KIND!r}. "
            "Give a file written by `privopt release`."
        )
    from privopt.measure.probe import TOO_FEW_PEOPLE  # Loading a coreset has imported it.

    for finding in coreset.statement.findings:
        if finding.startswith(TOO_FEW_PEOPLE):
            note(f"Warning: {finding}")
    return coreset


def columns_of(text: str | None) -> list[str] | None:
    """Names between commas. One that holds a comma is quoted, as in CSV."""
    import csv

    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]
