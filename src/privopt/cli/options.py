"""Arguments and options that several commands share, and their conversion for the library."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.output import note
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.data.domains import Domain


class ObjectiveName(StrEnum):
    MEDIAN = "median"
    MEANS = "means"
    COVERAGE = "coverage"
    CENTER = "center"


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Release = Annotated[Path, Argument(help="A file written by `privopt release`.")]
SiteList = Annotated[str, Argument(help="A list of sites: CSV, xlsx, Parquet or GeoJSON.")]
Objective = Annotated[
    ObjectiveName,
    Option(
        help="median: mean distance. means: mean squared distance. coverage: the share beyond "
        "--radius. center: the distance within which --quantile of people live.",
        metavar="NAME",
    ),
]
Radius = Annotated[float | None, Option(help="For coverage: in km, or in the data's units.")]
Quantile = Annotated[float | None, Option(help="For center: a share of people, 0.95 if not set.")]

Data = Annotated[list[str], Argument(help="CSV, Parquet or xlsx files, folders or patterns.")]
Columns = Annotated[
    str | None, _in("Table", "The coordinate columns, longitude first.", metavar="A,B")
]
Person = Annotated[str | None, _in("Table", "The column that identifies a person.")]
OneRow = Annotated[bool, _in("Table", "Each row is a different person.", "--one-row-per-person")]
Encoding = Annotated[str, _in("Table", "Of text files, such as cp1252 or utf-16.")]
Sheet = Annotated[str | None, _in("Table", "A workbook's sheet, if not the first.")]
Decimal = Annotated[
    str | None, _in("Table", "The decimal mark, to settle numbers like 1,234.", metavar=".|,")
]
UTF8 = "utf-8-sig"

_DOMAIN = "Public domain (give one)"
Region = Annotated[
    str | None, _in(_DOMAIN, "Degrees; distances are in km.", metavar="WEST,SOUTH,EAST,NORTH")
]
Box = Annotated[
    str | None,
    _in(_DOMAIN, "Bounds for each column, or one pair for all.", metavar="LOW:HIGH,LOW:HIGH"),
]
Ball = Annotated[
    str | None,
    _in(_DOMAIN, "The centre, or one value for all columns, and radius.", metavar="X,Y:RADIUS"),
]
Dimensions = Annotated[
    int | None,
    _in(
        _DOMAIN,
        "How many columns one pair or value stands for, if --columns is left out.",
        min=1,
        max=100_000,
        metavar="N",
    ),
]

Epsilon = Annotated[float | None, _in("Budget", "Privacy loss. Alone, it means pure DP.")]
Delta = Annotated[float | None, _in("Budget", "With --epsilon, such as 1e-6.")]
Rho = Annotated[float | None, _in("Budget", "A zCDP budget, in place of --epsilon.")]
Ledger = Annotated[Path | None, _in("Budget", "A ledger to charge.")]
Share = Annotated[float | None, _in("Budget", "A share of the ledger, in place of --epsilon.")]


def table_of(paths: list[str], encoding: str, sheet: str | None, decimal: Any) -> "po.File":
    return po.File(*paths, encoding=encoding, sheet=sheet, decimal=decimal)


def coreset_of(path: Path) -> "po.Coreset":
    """The release to be asked. Whoever asks may never have seen the warning given to its maker."""
    coreset = po.load(path)
    if not isinstance(coreset, po.Coreset):
        raise InputError(
            f"{path} is not a coreset, but a release of the kind {coreset.KIND!r}. "
            "Give a file written by `privopt release`."
        )
    for finding in coreset.statement.findings:
        if finding.startswith("Too few people"):
            note(f"Warning: {finding}")
    return coreset


def sites_of(path: str, coreset: "po.Coreset", encoding: str, decimal: str | None) -> "po.Sites":
    return po.read_sites(table_of([path], encoding, None, decimal), coreset.domain, coreset.columns)


def columns_of(text: str | None) -> list[str] | None:
    """Names between commas. One that holds a comma is quoted, as in CSV."""
    import csv

    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]


def person_of(person: str | None, one_row_per_person: bool) -> str | None:
    if (person is not None) == one_row_per_person:
        raise InputError(
            "Give either --person with the column that identifies a person, so that all their "
            "rows are protected together, or --one-row-per-person."
        )
    return person


def domain_of(
    region: str | None,
    box: str | None,
    ball: str | None,
    columns: list[str] | None,
    dimensions: int | None,
) -> "Domain":
    """A single range or centre stands for each of the columns."""
    if [region, box, ball].count(None) != 2:
        raise InputError(
            "Give one of --region, --box and --ball: public bounds that were not read off the data."
        )
    count = dimensions or len(columns or ())
    if region is not None:
        usage = "--region takes four numbers: west,south,east,north."
        west, south, east, north = _numbers(region, ",", usage, 4)
        return po.Region(west=west, south=south, east=east, north=north)
    if box is not None:
        usage = "--box takes LOW:HIGH for each column, such as 0:100,-5:5."
        ranges = [_numbers(pair, ":", usage, 2) for pair in box.split(",")]
        return po.Box(*zip(*_for_each_column(ranges, count), strict=True))
    usage = "--ball takes the centre and then the radius, such as 0,0:10."
    center_text, _, radius = str(ball).partition(":")
    center = _numbers(center_text, ",", usage)
    return po.Ball(_for_each_column(center, count), *_numbers(radius, ",", usage, 1))


def _for_each_column(values: list[Any], count: int) -> list[Any]:
    if len(values) > 1:
        if count not in (0, len(values)):
            raise InputError(
                f"The domain has {len(values)} dimensions, not {count}. Give one value or range "
                "for each column, or a single one for them all."
            )
        return values
    if not count:
        raise InputError(
            "Say which columns the domain is for: name them with --columns, or give their number "
            "with --dimensions to take all but the person's."
        )
    return values * count


def _numbers(text: str, separator: str, usage: str, count: int | None = None) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(separator)]
    except ValueError:
        raise InputError(usage) from None
    if count not in (None, len(numbers)):
        raise InputError(usage)
    return numbers


def measure_of(
    coreset: "po.Coreset", objective: ObjectiveName, radius: float | None, quantile: float | None
) -> str:
    """What a cost is, in words."""
    from privopt.siting.objective import Objective

    return Objective.parse(objective.value, radius, quantile).label(coreset.domain.length_unit)
