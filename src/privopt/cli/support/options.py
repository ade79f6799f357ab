"""Options that several commands share. `expanded` lists a group that a command takes as one."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support.destinations import check_output
from privopt.cli.support.output import json_text, note
from privopt.errors import InputError

_JSON_OPENING = b'{\n  "command": "privopt '


def panel(title: str) -> Callable[..., Any]:
    """A maker of options, from their help and any names, that are listed under this title."""
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=title, **more)


in_table = panel("Table")
_budget = panel("Budget")

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Release = Annotated[Path, Argument(help="A saved coreset, such as one from `privopt release`.")]
SiteList = Annotated[
    str, Argument(help="A list of sites or a saved plan: CSV, xlsx, Parquet or a GIS file.")
]
Radius = Annotated[
    float | None,
    Option(
        help="How near a site must be to cover a person. It is in the unit of distance, or in "
        "the unit of --travel if that is given."
    ),
]

Data = Annotated[
    list[str],
    Argument(
        help="The private table: CSV, Parquet, xlsx or other files, folders, or quoted patterns."
    ),
]
Columns = Annotated[
    str | None,
    in_table(
        "The columns that hold the coordinates, longitude first. Or one column in which each "
        "cell holds a whole point or vector.",
        metavar="A,B",
    ),
]
Encoding = Annotated[str, in_table("The encoding of text files, such as cp1252 or utf-16.")]
Sheet = Annotated[
    list[str] | None,
    in_table("The sheet of a workbook to read. Repeat it for several, or give '*' for all."),
]
Decimal = Annotated[
    str | None,
    in_table(
        "The decimal mark. It is needed if a number like 1,234 could be read either way.",
        metavar=".|,",
    ),
]
Quoting = Annotated[
    str | None,
    in_table(
        'How a text file uses quotes. standard: a quoted cell may span lines. backslash: \\" is a '
        "quote inside a cell. none: quotes are ordinary characters.",
        metavar="STYLE",
    ),
]
IdentifiersOption = Annotated[
    str | None,
    in_table(
        "Whether identifiers that differ only in case, such as k7Q and K7q, are two people (exact) "
        "or one (folded). Without this option, a table that has such a pair is refused.",
        metavar="exact|folded",
    ),
]
UnidentifiedOption = Annotated[
    str,
    in_table(
        "What to do if more than about 1% of rows have no usable identifier: refuse the table, or "
        "drop those rows.",
        metavar="refuse|drop",
    ),
]
UTF8 = "utf-8-sig"
SCHEMA = in_table(
    "A public JSON file that says what each column may hold, such as "
    '{"sex": ["F", "M"], "age": {"range": [0, 120]}, "town": "labels"}.'
)
SchemaColumns = Annotated[
    str | None, in_table("Use only these of the schema's columns.", metavar="A,B")
]


def output_option(text: str, **more: Any) -> Any:
    return Option("--output", "-o", help=text, **more)


CoresetOutput = Annotated[Path, output_option("Where to save the coreset.")]
ReleaseOutput = Annotated[Path | None, output_option("Where to save the release.")]


def unchecked(choice: str) -> Any:
    """A word for one of the library's Literals. The library refuses others, and lists its own."""
    return choice


def table_of(
    paths: Iterable[str], encoding: str, sheet: list[str] | None, decimal: Any, **more: Any
) -> "po.File":
    return po.File(*paths, encoding=encoding, sheet=sheet, decimal=decimal, **more)


def coreset_of(path: Path) -> "po.Coreset":
    """The release to be asked. Whoever asks may never have seen the warning given to its maker."""
    coreset = po.load(path, kind=po.Coreset)
    from privopt.measure.probe import TOO_FEW_PEOPLE  # Loading a coreset has imported it.

    for finding in coreset.statement.findings:
        if finding.startswith(TOO_FEW_PEOPLE):
            note(f"Warning: {finding}")
    return coreset


def schema_of(path: Path, columns: str | None) -> "po.Schema":
    schema, names = po.Schema.read(path), columns_of(columns)
    return schema if names is None else schema.select(names)


def columns_of(text: str | None) -> list[str] | None:
    """Names between commas. One that holds a comma is quoted, as in CSV."""
    import csv

    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]


def labels_of(option: str, texts: Iterable[str] | None) -> dict[str, list[str]]:
    """Each COLUMN=A,B of a repeated option, by its column."""
    found: dict[str, list[str]] = {}
    for column, equals, labels in (text.partition("=") for text in texts or ()):
        if not equals or column.strip() in found:
            raise InputError(
                f'{option} takes a column and its labels, such as "age band=18-64,65+". '
                "Give it once for each column."
            )
        found[column.strip()] = columns_of(labels) or []
    return found


def refuse_alone(needed: str, given: object, **others: object) -> None:
    """An option that would have no effect is a slip, which must not pass for a result."""
    for name, value in others.items():
        if value is not None and not given:
            raise InputError(f"--{name.replace('_', '-')} needs {needed}.")


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer sees it, with the fields of each dataclass in the dataclass's place."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            fields = inspect.signature(group).parameters
            parameters += fields.values()
            groups[name] = group, fields
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, (group, fields) in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields})
        command(**given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


@dataclass
class PrivacyLoss:
    """The fields are the library's keywords, so `**vars(...)` passes them on."""

    epsilon: Annotated[
        float | None,
        _budget("The privacy budget: smaller is more private. Without --delta, it is pure DP."),
    ] = None
    delta: Annotated[float | None, _budget("The delta that goes with --epsilon, such as 1e-6.")] = (
        None
    )
    rho: Annotated[float | None, _budget("A zCDP budget, in place of --epsilon.")] = None


@dataclass
class BudgetOptions(PrivacyLoss):
    ledger: Annotated[Path | None, _budget("A ledger file to charge the budget to.")] = None
    share: Annotated[
        float | None,
        _budget("The share of the ledger's total to spend, such as 0.25, in place of --epsilon."),
    ] = None
    label: Annotated[str | None, _budget("A name for this release in the ledger.")] = None

    def __post_init__(self) -> None:
        """The library takes the label as a part of the ledger, which still serves as a path."""
        if (label := vars(self).pop("label")) is not None:
            if self.ledger is None:
                raise InputError("--label names an entry in a ledger. Give --ledger too.")
            vars(self)["ledger"] = po.Ledger(self.ledger).labelled(label)


@dataclass
class IdentifierOptions:
    """The fields are the library's keywords, so `**vars(...)` passes them on."""

    identifiers: IdentifiersOption = None
    unidentified: UnidentifiedOption = "refuse"


@dataclass
class Identity:
    person: Annotated[
        str | None,
        in_table("The column that identifies a person, so all their rows are protected together."),
    ] = None
    one_row_per_person: Annotated[
        bool,
        in_table(
            "State that each row is a different person, in place of --person.",
            "--one-row-per-person",
        ),
    ] = False
    identifiers: IdentifiersOption = None
    unidentified: UnidentifiedOption = "refuse"

    def keywords(self) -> dict[str, Any]:
        chosen = {"identifiers": self.identifiers, "unidentified": self.unidentified}
        return {"person": self.column(), **chosen}

    def column(self) -> str | None:
        if (self.person is not None) == self.one_row_per_person:
            raise InputError(
                "Give either --person with the column that identifies a person, so that all their "
                "rows are protected together, or --one-row-per-person."
            )
        return self.person


@dataclass
class TableFormat:
    encoding: Encoding = UTF8
    sheet: Sheet = None
    decimal: Decimal = None
    quoting: Quoting = None

    def table(self, *paths: str, layer: str | None = None) -> "po.File":
        more = {"quoting": self.quoting, "layer": layer}
        return table_of(paths, self.encoding, self.sheet, self.decimal, **more)

    def side_table(self, path: str) -> "po.File":
        """A command's second table, to which --sheet and --quoting do not apply."""
        return table_of([path], self.encoding, None, self.decimal)


@dataclass
class JsonResult:
    """Where a result goes that is not a release, such as an audit's."""

    output: Annotated[Path | None, output_option("Save the result as .json.")] = None
    json: Json = False

    def __post_init__(self) -> None:
        """It may replace only an earlier result, which no command reads, so never an input."""
        if (path := self.output) is None:
            return
        if path.suffix.lower() != ".json":
            raise InputError(f"This result is saved as JSON. Name it {path.stem}.json.")
        check_output(path, [])
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(_JSON_OPENING)) not in (b"", _JSON_OPENING):
                    raise InputError(
                        f"{path} exists and was not written by privopt. Choose another name."
                    )

    def deliver(self, command: str, facts: dict[str, Any]) -> None:
        if self.output is None and not self.json:
            return
        text = json_text({"command": f"privopt {command}", **facts})
        if self.json:
            print(text)
        if self.output is not None:
            from privopt.privacy.storage import write_atomically

            write_atomically(self.output, f"{text}\n".encode())
            if not self.json:
                note(f"Saved {self.output}.")


class ObjectiveName(StrEnum):
    MEDIAN = "median"
    MEANS = "means"
    COVERAGE = "coverage"
    CENTER = "center"


@dataclass
class ObjectiveOptions:
    objective: Annotated[
        ObjectiveName,
        Option(
            help="The cost of a placement, which should be low. median: the mean distance. means: "
            "the mean squared distance. coverage: the share of people beyond --radius. center: "
            "the distance within which the share --quantile of people live.",
            metavar="NAME",
        ),
    ] = ObjectiveName.MEDIAN
    radius: Radius = None
    quantile: Annotated[
        float | None,
        Option(help="The share of people for --objective center. It is 0.95 if not set."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return vars(self) | {"objective": self.objective.value}
