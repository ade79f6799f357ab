"""`privopt statement`: what a release protects, and how."""

from typing import Any

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say


def statement(release: options.Release, json: options.Json = False) -> None:
    """Print a release's privacy statement."""
    loaded = po.load(release)
    if json:
        print_json(facts(loaded) if loaded.KIND == "coreset" else statement_facts(loaded.statement))
    else:
        say(str(loaded.statement))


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
