"""How a release from a table of people begins, and what its statement says about the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from privopt.data.domains import Domain
from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema
from privopt.data.sources.opening import open_source
from privopt.data.sources.source import FirstPass, Source
from privopt.measure.probe import PROBE_SHARE, Probe, run_probe
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

PERSON_RULES = (
    "Each person counts once: their weight is split evenly over their usable rows.",
    "Identifiers that differ only in case, padding, leading zeros or a zero fraction "
    "(7, 07, 7.0) are one person.",
    "A row with no identifier is dropped, and counts nowhere.",
)
BAD_ROW_RULE = "A row with a blank, non-numeric or infinite coordinate is dropped."
BAD_CELL_RULE = "A row with a blank or unreadable cell is dropped, unless None is a label."
# A first probe, which adds 0.05% to Gaussian errors.
GLANCE_SHARE = 0.001
# The share of people that may go unseen. A loss of 1% is then two deviations past showing.
TOLERATED = 0.007


@dataclass(frozen=True, repr=False)
class Run:
    """A release whose data is open and whose probe is paid for."""

    source: Source
    meter: Meter
    probe: Probe
    person: Person

    def statement(self, probe: Probe | None = None) -> Statement:
        """With the findings of `probe`, if the release has revised the probe's."""
        findings = (probe or self.probe).findings
        return describe(self.meter, self.source.domain, self.person, findings)


def describe(
    meter: Meter, domain: Domain, person: Person, findings: tuple[str, ...] = ()
) -> Statement:
    if isinstance(person, Unstated | None):
        who = "each row being a different person"
        rules: tuple[str, ...] = ()
    else:
        by = f"the column {person!r}" if isinstance(person, str) else "the identifiers given"
        who, rules = f"with all their rows, identified by {by}", PERSON_RULES
    bad_rows = BAD_CELL_RULE if isinstance(domain, Schema) else BAD_ROW_RULE
    return meter.statement(
        protects=f"Adding or removing one person, {who}. The number of people is private too.",
        public=(repr(domain), "The layout of the table: its format and column names."),
        rules=(*rules, bad_rows, domain.outside_rule),
        findings=findings,
    )


def begin(
    data: Any,
    domain: Domain,
    columns: Sequence[str] | None,
    person: Person,
    meter: Meter,
    first: FirstPass | None = None,
) -> Run:
    source = open_source(data, domain, columns, person, first)
    try:
        return Run(source, meter, run_probe(source, meter), person)
    except BaseException:
        source.close()  # A traceback would keep its temporary files for as long as it is kept.
        raise


def begin_cheaply(source: Source, meter: Meter, person: Person) -> Run:
    """Pay for a second probe only when a cheap one cannot vouch for the table."""
    probe = run_probe(source, meter, share=GLANCE_SHARE)
    excess = probe.unseen / (TOLERATED * max(probe.people - 2 * probe.deviation, 1))
    if excess > 1:
        probe = run_probe(source, meter, share=min(GLANCE_SHARE * excess**meter.norm, PROBE_SHARE))
    return Run(source, meter, probe, person)
