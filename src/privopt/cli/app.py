"""The commands, and the one place where errors become messages."""

import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.main import get_command

import privopt as po
from privopt.cli.support.options import expanded
from privopt.cli.support.output import note, with_flags, with_siting_flags
from privopt.errors import PrivoptError, RefusedInputError
from privopt.interrupts import interruptible

SPEND, ASK = "Spend privacy budget", "Ask a release, at no privacy cost"
UNPROTECTED = "Not differentially private"
# The commands under each heading of the help, as module.function under `commands/`.
COMMANDS = {
    "Prepare": "prepare.demo prepare.check prepare.preview prepare.risk",
    SPEND: "coreset.release cover.cover tables.marginals tables.synthesize summaries.summarize "
    "clusters.cluster",
    ASK: "siting.place questions.cost questions.compare questions.coverage questions.loads "
    "questions.breakdown questions.people siting.report summaries.profiles coreset.statement "
    "coreset.points coreset.merge",
}
# Each group's heading, help and commands.
GROUPS = {
    "lp": (
        SPEND,
        "Release demand for any model, or solve a linear program with private parts.",
        "demand.release lp.solve",
    ),
    "graph": (
        SPEND,
        "Vertex covers, cuts and synthetic graphs.",
        "graph.vertex_cover graph.count graph.release graph.cut graph.synthesize",
    ),
    "stream": (
        SPEND,
        "Add rows a period at a time, under one budget.",
        "stream.create stream.add stream.coreset stream.counts stream.show",
    ),
    "ledger": (SPEND, "Keep one privacy budget across many releases.", "ledger.create ledger.show"),
    "audit": (
        UNPROTECTED,
        "Check a mechanism's outputs on made-up data.",
        "audit.epsilon audit.reconstruct",
    ),
    "leakage": (
        UNPROTECTED,
        "Approximate while leaking few bits. Not differential privacy.",
        "leakage.vertex_cover leakage.matching_cover leakage.cover_size leakage.k_center "
        "leakage.max_e3sat",
    ),
}


def program(wanted: str = "") -> Any:
    """The `wanted` command or group alone, which is quicker to build, or else all of them."""
    panels = {each: panel for panel, listed in COMMANDS.items() for each in listed.split()}
    names = [*(each.partition(".")[2] for each in panels), *GROUPS]
    chosen = [wanted] if wanted in names else names
    # A traceback's local variables would show private rows.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_privopt)
    for each, panel in panels.items():
        if each.partition(".")[2] in chosen:
            app.command(rich_help_panel=panel)(_command(each))
    for name, (panel, text, listed) in GROUPS.items():
        if name in chosen:
            app.add_typer(
                group := typer.Typer(help=text, no_args_is_help=True),
                name=name,
                rich_help_panel=panel,
            )
            for each in listed.split():
                group.command()(_command(each))
    _show_flags_bare(built := get_command(app))
    return built


def _command(path: str) -> Callable[..., None]:
    command = expanded(resolve_name(f"privopt.cli.commands.{path.replace('.', ':')}"))
    # Typer rewraps only the first paragraph, and keeps the line breaks of the others.
    paragraphs = (command.__doc__ or "").split("\n\n")
    command.__doc__ = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
    return command


def _print_version(asked: bool) -> None:
    if asked:
        print(f"privopt {po.__version__}")
        raise typer.Exit


def _privopt(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Differentially private siting, clusters, tables, linear programs, covers and graphs."""


def run(arguments: Sequence[str] | None = None) -> None:
    words = [_at_home(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    with interruptible():
        try:
            # Typer would expand even a quoted pattern, to files that privopt leaves out.
            program(*words[:1])(words, prog_name="privopt", windows_expand_args=False)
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
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"privopt failed unexpectedly, with {type(error).__name__} in {frame.filename}, "
        f"line {frame.lineno}. Its message is withheld, as it could quote private data."
    )
