"""Counting in groups, by zone or by weight, for one charge.

Neighbours differ by one person with all their rows. A row is in one group. Its weight is an even
part of its person or, with `weight=`, its capped share (see capping.py) rounded down to a multiple
of 1 / UNIT. Shares add up to less than 1 + 2⁻³³, so either way a person's weights are whole numbers
that add up to at most UNIT, and depend on that person's rows alone.

Zones are one histogram of groups by zones, with the sensitivity UNIT.

On other domains each group has a meter of its own, which may spend all that was left, B. Let a
person have the part wⱼ of UNIT in group j, with Σ wⱼ ≤ 1. A row adds to a `Statistic` in proportion
to its weight, so they move a step of group j by at most wⱼ of its sensitivity. That costs them wⱼ
of its ε, or wⱼ² ≤ wⱼ of its ρ. A meter keeps its steps within B, however they are chosen, so in all
they lose at most Σ wⱼ B ≤ B. That is a privacy filter for every pair of neighbours (Feldman and
Zrnic, "Individual Privacy Accounting via a Rényi Filter"). It needs each bound to be exactly in
proportion, with nothing added for rounding, as those of the tree's counts and offsets are.
"""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.domains import Domain
from privopt.data.inputs import Counting, Owners
from privopt.data.region import reading_in
from privopt.data.sources.opening import open_source
from privopt.data.sources.records import AMOUNT, GROUP, PLACE, Records
from privopt.data.sources.source import Chunk, RowSum
from privopt.data.zones import Zones
from privopt.measure import statements
from privopt.measure.capping import SCALING_RULE, cap_findings, capped_shares
from privopt.measure.probe import PROBE_SHARE, TOO_FEW, Probe, run_cheap_probe
from privopt.measure.session import Session
from privopt.measure.statistic import Histogram, TotalWeight
from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement

NAMED_RULE = "A row whose zone is blank or not listed is dropped."
LOCATED_RULE = (
    "A row is in the zone that holds it, or else the nearest. One outside the rectangle around "
    "the zones is dropped."
)
POINT_RULE = "Everybody in a zone is counted at its point, and distances are from there."
GROUP_RULE = (
    "Each row is in one group. One whose label is blank or not listed counts in the whole, in a "
    "group of its own."
)


@dataclass(frozen=True)
class Weighed:
    """A statistic of the rows of one group, or of all, with capped weights if `capped`."""

    statistic: RowSum
    capped: bool
    group: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.statistic.shape

    def add(self, chunk: Any, totals: Ints) -> None:
        columns = chunk.columns
        if self.capped:
            weights = (capped_shares(chunk, columns[AMOUNT])[0] * UNIT).astype(np.int64)
        else:
            weights = chunk.weights
        if self.group is not None:
            own = np.flatnonzero(columns[GROUP] == self.group)
            columns, weights = columns[PLACE].take(own, axis=1), weights[own]
        self.statistic.add(Chunk(columns, weights), totals)


@dataclass(frozen=True)
class ZoneCounts(Histogram):
    shape: tuple[int, int]

    def cells(self, chunk: Chunk) -> Ints:
        return (chunk.columns[GROUP] * self.shape[1] + chunk.columns[0]).astype(np.int64)


class OverCap:
    """A person is over the cap once, or not at all."""

    shape = (1,)

    def add(self, chunk: Any, totals: Ints) -> None:
        totals += capped_shares(chunk, chunk.columns[AMOUNT])[1] * UNIT


@dataclass(frozen=True)
class _OneGroup:
    """As much of a Source as a Session uses."""

    source: Any
    domain: Domain
    capped: bool
    group: int
    ahead = None

    def total(self, statistic: RowSum) -> Ints:
        return self.source.total(Weighed(statistic, self.capped, self.group))


class Groups:
    """Open data whose probe is paid for. Noisy values are in units of `counting.most`."""

    def __init__(self, source: Any, records: Records, owners: Owners, meter: Meter) -> None:
        self.domain = reading_in(records.place, None)
        self.counting, self.meter = records.counting, meter
        self._source, self._records, self._owners = source, records, owners
        self._capped = self.counting.weight is not None
        self._probe, self._findings = run_cheap_probe(source, meter), tuple[str, ...]()
        if self._capped:
            over = Exact.proved(source.total(OverCap()), l1=UNIT)
            self._findings = cap_findings(over, self.counting.most, meter)

    def by_zone(self, zones: Zones) -> Noisy:
        """(groups, zones) counts, for all that the meter has left."""
        histogram = ZoneCounts((self.counting.groups, len(zones.ids)))
        exact = histogram.seal(self._source.total(Weighed(histogram, self._capped)))
        what = f"{self.counting.unit} in each zone" + " and group" * bool(self.counting.by)
        noisy = self.meter.noisy(what, exact, share=self.meter.remaining)
        self._judge(float(noisy.values.sum()), noisy.deviation * noisy.values.size**0.5)
        return noisy

    def sessions(self) -> list[Session]:
        """One for each group, each of which may spend all that the meter has left."""
        what = "each group's own coreset, in parallel" if self.counting.by else "the coreset"
        sessions = []
        for group, meter in enumerate(self.meter.in_parallel(what, self.counting.groups)):
            source: Any = _OneGroup(self._source, self.domain, self._capped, group)
            exact = TotalWeight().seal(source.total(TotalWeight()))
            people = meter.noisy("people in the group", exact, share=PROBE_SHARE)
            probe = Probe(float(people.values[0]), people.deviation)
            sessions.append(Session(source, meter, probe, self._owners))
        total = sum(session.probe.people for session in sessions)
        self._judge(total, sessions[0].probe.deviation * len(sessions) ** 0.5)
        return sessions

    def _judge(self, total: float, deviation: float) -> None:
        """Whether the total, in the weight's unit, stands out from its noise."""
        probe, most = self._probe, self.counting.most
        judged = probe.recounted(total * most, deviation * most)
        if self._capped and total >= TOO_FEW * deviation:  # Then only the probe knows of people.
            judged = probe.unjudged()
        self._probe = judged

    def statement(self) -> Statement:
        counting, owners = self.counting, self._owners
        rules = [*statements.person_rules(owners)]
        if self._capped:
            rules = [_weight_rule(counting), *statements.identifier_rules(owners)]
        if self._records.zones is None:
            rules += statements.row_rules(self.domain)
        elif self._records.zone is None:
            rules += statements.BAD_ROW_RULE, LOCATED_RULE, POINT_RULE
        else:
            rules += NAMED_RULE, POINT_RULE
        labels = (f"The labels of {name!r}: {list(own)}" for name, own in counting.by.items())
        return self.meter.statement(
            protects=statements.protects(owners),
            public=(repr(self.domain), *labels, statements.LAYOUT),
            rules=(*rules, *[GROUP_RULE] * bool(counting.by)),
            findings=(*self._findings, *self._probe.findings),
        )


def _weight_rule(counting: Counting) -> str:
    cap = SCALING_RULE.format(counting.most)
    if counting.weight == 1:
        return f"Figures count rows, and not people. {cap}"
    return (
        f"Figures add up {counting.weight!r}, and not people. {cap} A negative weight is taken as "
        "0, and a row whose weight is no number is dropped."
    )


@contextmanager
def open_groups(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    zone: str | None,
    counting: Counting,
    owners: Owners,
    meter: Meter,
) -> Iterator[Groups]:
    """Read and probe the data, and free any temporary copy of it on leaving."""
    from privopt.data.sources.people import open_grouped

    zones = domain if isinstance(domain, Zones) else None
    records = Records(domain, zones, zone, counting)
    if zones is not None:
        meter.use_quieter_noise()
    opener: Any = open_source if counting.weight is None else open_grouped
    with closing(opener(data, records, columns, owners)) as source:
        yield Groups(source, records, owners, meter)
