"""What the commands that release a labelled table share: its schema, and where results go."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import OTHER_FORMATS, Inputs, check_output, check_release_output
from privopt.cli.output import say
from privopt.cli.spending import is_csv
from privopt.cli.statement import guarantee_text
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.privacy.release import Release

SCHEMA = Option(
    help='Public JSON, such as {"sex": ["F", "M"], "age": {"bins": [0, 18, 120]}}.',
    rich_help_panel="Table",
)
SchemaFile = Annotated[Path, SCHEMA]
Columns = Annotated[
    str | None,
    Option(help="Use only these of the schema's columns.", metavar="A,B", rich_help_panel="Table"),
]
Outputs = Annotated[
    list[Path] | None,
    Option("--output", "-o", help="A .csv file to write, or a .release to save. May be repeated."),
]


def schema_of(path: Path, columns: str | None) -> "po.Schema":
    schema, names = po.Schema.read(path), options.columns_of(columns)
    return schema if names is None else schema.select(names)


def check_outputs(outputs: Sequence[Path], inputs: Inputs) -> None:
    """No table is replaced: nothing tells a synthetic one from the only copy of the real one."""
    for path in outputs:
        if not is_csv(path) and path.suffix.lower() in OTHER_FORMATS:
            raise InputError(f"Cannot write {path}. Name a .csv file, or a .release.")
        if not is_csv(path):
            check_release_output(path, inputs)
            continue
        check_output(path, inputs)
        if path.exists() and path.stat().st_size:
            raise InputError(f"{path} exists. Remove it, or choose another name.")


def write_tables(outputs: Sequence[Path], write_csv: Callable[[Path], None]) -> None:
    from privopt.cli.progress import working

    with working("Writing the table"):
        for path in filter(is_csv, outputs):
            write_csv(path)


def say_outcome(release: "Release", outputs: Sequence[Path], summary: str) -> None:
    say(f"Saved {' and '.join(map(str, outputs))}: {summary}" if outputs else summary)
    say(guarantee_text(release.statement))
