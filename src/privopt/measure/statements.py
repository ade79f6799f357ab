"""What the statement of a release from a table says about people and rows."""

from typing import Any

import numpy as np

from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.schema import Schema
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement

# Saved statements are searched for this sentence, so it must not change.
EVEN_WEIGHTS_RULE = "Each person counts once: their weight is split evenly over their usable rows."
SPELLING_RULE = (
    "Identifiers that differ only in padding, Unicode composition or a spreadsheet's guard are one "
    "person, and so are equal whole numbers (7, 007, 7.0, 7e0)."
)
_ALIKE = "Identifiers that differ otherwise only in case or leading zeros (k7Q, K7q)"
CASE_RULES = {
    None: f"{_ALIKE} are refused.",
    "exact": f"{_ALIKE} are different people.",
    "folded": f"{_ALIKE} are one person.",
}
_NOBODY = "A row with no usable identifier is dropped, and counts nowhere."
UNIDENTIFIED_RULES = {
    "refuse": f"{_NOBODY} An input with more than about 1% of such rows is refused.",
    "drop": f"{_NOBODY} Any number of rows may have been left out in this way.",
}

LAYOUT = "The layout of the table: its format and column names."
BAD_ROW_RULE = "A row with a blank, non-numeric or infinite coordinate is dropped."

BAD_CELL_RULE = "A row with a blank or unreadable cell is dropped, unless None is a label."


# Where no release measured it, the rounding of a person's weight is taken to be that of 16 rows.
LEAST_ROUNDING = 16 / UNIT
MOST_ROUNDING = 2**12 / UNIT


def rounding_of(statement: Statement, people: Any) -> Any:
    """How much of a count may have been lost before the noise, as a row's weight rounds down."""
    least = LEAST_ROUNDING * (EVEN_WEIGHTS_RULE in statement.rules)
    return np.maximum(least * people, np.minimum(MOST_ROUNDING * people, statement.rounding))


def protects(owners: Owners) -> str:
    by = "the identifiers given" if owners.column is None else f"the column {owners.column!r}"
    who = f"with all their rows, identified by {by}"
    if not owners.identified:
        who = "each row being a different person"
    return f"Adding or removing one person, {who}. The number of people is private too."


def identifier_rules(owners: Owners) -> tuple[str, ...]:
    if not owners.identified:
        return ()
    return SPELLING_RULE, CASE_RULES[owners.identifiers], UNIDENTIFIED_RULES[owners.unidentified]


def person_rules(owners: Owners) -> tuple[str, ...]:
    return (EVEN_WEIGHTS_RULE, *identifier_rules(owners)) if owners.identified else ()


def row_rules(domain: Domain) -> tuple[str, ...]:
    return BAD_CELL_RULE if isinstance(domain, Schema) else BAD_ROW_RULE, domain.outside_rule


def describe(
    meter: Meter,
    domain: Domain,
    owners: Owners,
    findings: tuple[str, ...] = (),
    rounding: float = 0.0,
) -> Statement:
    """For rows that are weighed evenly. Other releases pick their own from the parts above."""
    return meter.statement(
        protects=protects(owners),
        public=(repr(domain), LAYOUT),
        rules=(*person_rules(owners), *row_rules(domain)),
        findings=findings,
        rounding=rounding,
    )
