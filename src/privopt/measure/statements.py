"""What the statement of a release from a table says about people and rows."""

from privopt.data.domains import Domain
from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

# Saved statements are searched for this sentence, so it must not change.
EVEN_WEIGHTS_RULE = "Each person counts once: their weight is split evenly over their usable rows."
IDENTIFIER_RULES = (
    "Identifiers that differ only in case, padding, leading zeros or a zero fraction "
    "(7, 07, 7.0) are one person.",
    "A row with no identifier is dropped, and counts nowhere.",
)

LAYOUT = "The layout of the table: its format and column names."
BAD_ROW_RULE = "A row with a blank, non-numeric or infinite coordinate is dropped."

BAD_CELL_RULE = "A row with a blank or unreadable cell is dropped, unless None is a label."


def protects(person: Person) -> str:
    by = f"the column {person!r}" if isinstance(person, str) else "the identifiers given"
    who = f"with all their rows, identified by {by}"
    if isinstance(person, Unstated | None):
        who = "each row being a different person"
    return f"Adding or removing one person, {who}. The number of people is private too."


def person_rules(person: Person) -> tuple[str, ...]:
    return () if isinstance(person, Unstated | None) else (EVEN_WEIGHTS_RULE, *IDENTIFIER_RULES)


def row_rules(domain: Domain) -> tuple[str, ...]:
    return BAD_CELL_RULE if isinstance(domain, Schema) else BAD_ROW_RULE, domain.outside_rule


def describe(
    meter: Meter, domain: Domain, person: Person, findings: tuple[str, ...] = ()
) -> Statement:
    """For rows that are weighed evenly. Other releases pick their own from the parts above."""
    return meter.statement(
        protects=protects(person),
        public=(repr(domain), LAYOUT),
        rules=(*person_rules(person), *row_rules(domain)),
        findings=findings,
    )
