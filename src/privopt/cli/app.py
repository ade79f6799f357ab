"""The commands, and the one place where errors become messages."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.main import get_command

import privopt as po
from privopt.cli import (
    audit,
    check,
    compare,
    cost,
    cover,
    coverage,
    demo,
    graph,
    leakage,
    ledger,
    lp,
    marginals,
    merge,
    place,
    points,
    preview,
    release,
    report,
    risk,
    statement,
    stream,
    synthesize,
)
from privopt.cli.output import note
from privopt.errors import PrivoptError
from privopt.interrupts import interruptible

# A traceback's local variables would show private rows.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

BEFORE, SPEND, ASK = "Prepare", "Spend privacy budget", "Ask a release, at no privacy cost"
for command, panel in (
    (demo.demo, BEFORE),
    (check.check, BEFORE),
    (preview.preview, BEFORE),
    (risk.risk, BEFORE),
    (release.release, SPEND),
    (cover.cover, SPEND),
    (marginals.marginals, SPEND),
    (synthesize.synthesize, SPEND),
    (place.place, ASK),
    (cost.cost, ASK),
    (compare.compare, ASK),
    (coverage.coverage, ASK),
    (report.report, ASK),
    (statement.statement, ASK),
    (points.points, ASK),
    (merge.merge, ASK),
):
    app.command(rich_help_panel=panel)(command)
app.add_typer(lp.app, name="lp", rich_help_panel=SPEND)
app.add_typer(graph.app, name="graph", rich_help_panel=SPEND)
app.add_typer(stream.app, name="stream", rich_help_panel=SPEND)
app.add_typer(ledger.app, name="ledger", rich_help_panel=SPEND)
UNPROTECTED = "Not differentially private"
app.add_typer(audit.app, name="audit", rich_help_panel=UNPROTECTED)
app.add_typer(leakage.app, name="leakage", rich_help_panel=UNPROTECTED)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"privopt {po.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _privopt(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Differentially private siting, linear programs, covers, graphs and tables of counts."""


def run(arguments: Sequence[str] | None = None) -> None:
    program = get_command(app)
    _show_flags_bare(program)
    words = [_at_home(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    with interruptible():
        try:
            # Typer would expand even a quoted pattern, to files that privopt leaves out.
            program(words, prog_name="privopt", windows_expand_args=False)
        except Exception as error:
            note(f"Error: {_message(error)}")
            sys.exit(1)


def _at_home(word: str) -> str:
    """Shells leave ~ alone on Windows, in quotes, and after the = of an option."""
    option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    is_path = value.startswith(("~/", f"~{os.sep}"))
    return f"{option}{equals}{Path(value).expanduser()}" if is_path else word


def _show_flags_bare(command: Any, parent: Any = None) -> None:
    """Typer's help puts <bool> after a flag, as if it took a value."""
    context = command.context_class(command, parent=parent, **command.context_settings)
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _show_flags_bare(subcommand, context)


def _message(error: Exception) -> str:
    """Only privopt's own messages, and the system's about files, are known to quote no data."""
    if isinstance(error, PrivoptError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"privopt failed unexpectedly, with {type(error).__name__} in {frame.filename}, "
        f"line {frame.lineno}. Its message is withheld, as it could quote private data."
    )
