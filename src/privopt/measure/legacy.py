"""How a release from a table of people begins, and what its statement says about the table."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from privopt.data.domains import Domain
from privopt.data.inputs import Person
from privopt.data.sources.opening import open_source
from privopt.data.sources.source import FirstPass, Source
from privopt.measure.probe import GLANCE_SHARE, PROBE_SHARE, TOLERATED, Probe, run_probe
from privopt.measure.statements import describe
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement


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


def begin(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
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
