"""What commands print. Results go to standard output, and all else to standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import privopt as po

if TYPE_CHECKING:
    from privopt.numerics.estimate import Estimate

# How the library's remedies for maps, groups and travel read on the command line.
SITING_FLAGS = {
    r"Travel\(\.\.\., no_route=(?:math\.)?([^)]+)\)": r"--travel-no-route \1",
    r"Travel\(\.\.\., unit=\)": "--travel-unit",
    r"\b([Ss]et) origin, site and cost": r"\1 --travel-origin, --travel-site and --travel-cost",
    r"\b([Ss]et) origin and site": r"\1 --travel-origin and --travel-site",
    r"\b([Ss]et) origin\b": r"\1 --travel-origin",
    r"(each plan's |pass )?`(plan\.)?all_sites`": "use --straight",
    r"pass the sites' coordinates": "use --ignore-capacities",
    r"\bby=\{'([^']*)': \[\.\.\.\]\}": r'--by "\1=A,B"',
    r"\b(travel|costs|by)=(?=[ ,]|\.$)": r"--\1",
    r"domain=Zones\(file, id=\.\.\.\)": "--zones FILE --zone-id COLUMN",
    r"\bSet layer to": "Set the option for its layer (see --help) to",
    r"\bat_least\b": "--at-least",
}


def print_json(result: Any) -> None:
    print(json_text(result))


def answer(as_json: bool, facts: Any, text: str) -> None:
    """A result in the form that was asked for."""
    if as_json:
        print_json(facts)
    else:
        say(text)


def json_text(result: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2)


def say(text: str = "", end: str = "\n") -> None:
    print(printable(text), end=end)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def with_flags(message: str) -> str:
    """A refusal's remedies as a command spells them: --quoting none for quoting="none"."""
    return re.sub(
        r"""\b(encoding|identifiers|unidentified|quoting)=["'](\w+)["']""", r"--\1 \2", message
    )


def with_siting_flags(message: str) -> str:
    for keyword, option in SITING_FLAGS.items():
        message = re.sub(keyword, option, message)
    return message


def printable(text: str) -> str:
    """Names come from other people's files, and must not reach a terminal as commands."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns that are never cut or wrapped, so that they can be copied."""
    lines = [[cell.replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.rjust, line, widths)))


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")


def in_words(estimate: "Estimate", share: bool = False) -> str:
    value, low, high = (
        f"{figure:.1%}" if share else number(figure)
        for figure in (estimate.value, estimate.low, estimate.high)
    )
    return value if math.isnan(estimate.low) else f"{value} (95% interval {low} to {high})"


def amount(value: float, total: float) -> str:
    """A whole number, unless a weight is so small that its `total` would be lost in rounding."""
    return f"{value:,.0f}" if total >= 100 else number(value)


def count_in_words(estimate: "Estimate") -> str:
    value, low, high = (amount(figure, estimate.high) for figure in estimate)
    return f"{value} (95% interval {low} to {high})"


def statement_facts(statement: "po.Statement") -> dict[str, Any]:
    return {"guarantee": statement.guarantee, "statement": statement.to_dict()}


def guarantee_text(statement: "po.Statement") -> str:
    return "\n".join([f"Guarantee: {statement.guarantee}.", *statement.findings])


def coreset_facts(coreset: "po.Coreset") -> dict[str, Any]:
    return {
        "points": len(coreset.origins),
        "people": float(coreset.weights.sum()),
        "counted": coreset.counted,
        "groups": coreset.groups,
        **statement_facts(coreset.statement),
    }


def headline(coreset: "po.Coreset") -> str:
    places = "zones" if isinstance(coreset.domain, po.Zones) else "points"
    total = f"about {coreset.weights.sum():,.0f} {coreset.counted}"
    return f"{len(coreset.origins):,} {places} for {total}.\n{guarantee_text(coreset.statement)}"
