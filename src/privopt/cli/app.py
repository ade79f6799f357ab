"""The commands, and the one place where errors become messages."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.main import get_command

import privopt as po
from privopt.cli.commands import (
    audit,
    clusters,
    coreset,
    cover,
    demand,
    graph,
    leakage,
    ledger,
    lp,
    prepare,
    questions,
    siting,
    stream,
    summaries,
    tables,
)
from privopt.cli.support.options import expanded
from privopt.cli.support.output import note, with_flags, with_siting_flags
from privopt.errors import PrivoptError, RefusedInputError
from privopt.interrupts import interruptible

# A traceback's local variables would show private rows.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(expanded(command))


def _add_group(panel: str, name: str, text: str, commands: list[Callable[..., None]]) -> None:
    group = typer.Typer(help=text, no_args_is_help=True)
    for command in commands:
        group.command()(expanded(command))
    app.add_typer(group, name=name, rich_help_panel=panel)


SPEND, ASK = "Spend privacy budget", "Ask a release, at no privacy cost"
UNPROTECTED = "Not differentially private"
_add("Prepare", prepare.demo, prepare.check, prepare.preview, prepare.risk)
_add(SPEND, coreset.release, cover.cover, tables.marginals, tables.synthesize)
_add(SPEND, summaries.summarize, clusters.cluster)
_add(ASK, siting.place, questions.cost, questions.compare, questions.coverage, questions.loads)
_add(ASK, questions.breakdown, questions.people, siting.report, summaries.profiles)
_add(ASK, coreset.statement, coreset.points, coreset.merge)
_add_group(
    SPEND,
    "lp",
    "Release demand for any model, or solve a linear program with private parts.",
    [demand.release, lp.solve],
)
_add_group(
    SPEND,
    "graph",
    "Vertex covers, cuts and synthetic graphs.",
    [graph.vertex_cover, graph.count, graph.release, graph.cut, graph.synthesize],
)
_add_group(
    SPEND,
    "stream",
    "Add rows a period at a time, under one budget.",
    [stream.create, stream.add, stream.coreset, stream.counts, stream.show],
)
_add_group(
    SPEND, "ledger", "Keep one privacy budget across many releases.", [ledger.create, ledger.show]
)
_add_group(
    UNPROTECTED,
    "audit",
    "Check a mechanism's outputs on made-up data.",
    [audit.epsilon, audit.reconstruct],
)
_add_group(
    UNPROTECTED,
    "leakage",
    "Approximate while leaking few bits. Not differential privacy.",
    [
        leakage.vertex_cover,
        leakage.matching_cover,
        leakage.cover_size,
        leakage.k_center,
        leakage.max_e3sat,
    ],
)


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
    """Differentially private siting, clusters, tables, linear programs, covers and graphs."""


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
    if isinstance(error, RefusedInputError):
        return with_flags(str(error))
    if isinstance(error, PrivoptError):
        return with_siting_flags(str(error))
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
