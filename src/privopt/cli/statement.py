"""`privopt statement`: what a release protects, and how."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say


def statement(
    release: Annotated[Path, Argument(help="A saved release of any kind.")],
    json: options.Json = False,
) -> None:
    """Print a release's privacy statement."""
    from privopt.privacy.storage import read_release

    saved = read_release(release)  # Unlike `load`, it does not import the release's family.
    if not json:
        say(str(saved.statement))
    elif saved.kind == "coreset":
        print_json(facts(po.load(release)))
    else:
        print_json(statement_facts(saved.statement))


def statement_facts(statement: "po.Statement") -> dict[str, Any]:
    return {"guarantee": statement.guarantee, "statement": statement.to_dict()}


def guarantee_text(statement: "po.Statement") -> str:
    return "\n".join([f"Guarantee: {statement.guarantee}.", *statement.findings])


def facts(coreset: "po.Coreset") -> dict[str, Any]:
    return {
        "points": len(coreset.weights),
        "people": float(coreset.weights.sum()),
        **statement_facts(coreset.statement),
    }


def headline(coreset: "po.Coreset") -> str:
    size = f"{len(coreset.weights):,} points for about {coreset.weights.sum():,.0f} people."
    return f"{size}\n{guarantee_text(coreset.statement)}"
