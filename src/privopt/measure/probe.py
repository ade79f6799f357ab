"""The first step of a release: noisy counts of the rows that can and cannot be used.

Mechanism: one histogram over RowStatus. Each row has one status, and a person's UNIT is split over
all their rows, so the sensitivity is UNIT in L1 and L2. It costs PROBE_SHARE of the budget. Whether
the release stops, and every word of the findings, follow from the noisy histogram alone. Rows with
no identifier are left out, since nothing bounds how many of them are one person's.
"""

import math
from dataclasses import dataclass, replace
from typing import Protocol

from privopt.data.causes import causes_for, first_unfit
from privopt.data.domains import Domain, RowStatus
from privopt.data.schema import Schema
from privopt.errors import UnusableDataError
from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter

PROBE_SHARE = 0.02
# A cheap first probe, which adds 0.05% to Gaussian errors.
GLANCE_SHARE = 0.001
# The share of people that may go unseen. A loss of 1% is then two deviations past showing.
TOLERATED = 0.007
# In standard deviations, by the meter's norm: Laplace noise has the longer tail. Noise alone makes
# a count stand out about once in a million, and stops a release less than once in 100 million.
STANDS_OUT = {1: 9, 2: 5}
STOPS = {1: 9, 2: 6}
# Dropped rows that weigh this many deviations are worth a second count of the people.
SUSPECT = 3
# With fewer people than this many deviations, not even their number is known to a tenth.
TOO_FEW = 10
# A precise release says so if this share of its people could be dropped unseen.
UNSEEN_SHARE = 0.02


# How the finding begins. Saved statements are searched for it.
TOO_FEW_PEOPLE = "Too few people for this epsilon"
UNCOUNTED = "Rows with no usable identifier are not counted; `privopt check` shows them."
SEE_CHECK = "`privopt check` gives the data holder exact details at no cost."


class Probed(Protocol):
    """What the probe needs of a source of rows, or of people."""

    @property
    def domain(self) -> Domain: ...

    def statuses(self) -> Ints: ...


@dataclass(frozen=True)
class Probe:
    """The noisy weight of usable rows, which may be negative, and what stood out from the noise.

    The probe has a small part of the budget. Its noise is like that of a coreset's many cells, but
    far above that of a release of a few counts, whose accuracy it therefore cannot judge.
    """

    people: float
    deviation: float
    losses: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    unseen: float = 0.0  # The most people that one cause could drop without standing out.
    may_drop_rows: bool = False

    @property
    def findings(self) -> tuple[str, ...]:
        return (*self.losses, *self.caveats)

    @property
    def headcount(self) -> float:
        """`people`, kept positive so that it can divide."""
        return max(self.people, self.deviation)

    @property
    def is_clean(self) -> bool:
        """Whether usable rows stand well clear of the noise, and dropped ones do not."""
        return self.people >= TOO_FEW * self.deviation and not (self.losses and self.may_drop_rows)

    def unjudged(self) -> "Probe":
        """For a release that states its own error: only whether the rows could be checked."""
        rough = self.people < TOO_FEW * self.deviation
        return replace(self, caveats=(f"{self._blind_spot()} {UNCOUNTED}",) if rough else ())

    def recounted(self, people: float, deviation: float) -> "Probe":
        """For a release that has its own count of the people, and this noise in its answers."""
        caveats = too_few(people, deviation)
        if not caveats and self.unseen > UNSEEN_SHARE * people:
            caveats = (f"{self._blind_spot()} `privopt check` counts them exactly.",)
        return replace(self, caveats=caveats)

    def with_people(self, people: Noisy) -> "Probe":
        count, deviation = float(people.values[0]), people.deviation
        return replace(self, people=count, deviation=deviation, caveats=too_few(count, deviation))

    def _blind_spot(self) -> str:
        return (
            "Bad rows are dropped, and at this budget the loss of up to about "
            f"{math.ceil(self.unseen):,} people would not show."
        )


def run_probe(source: Probed, meter: Meter, share: float = PROBE_SHARE) -> Probe:
    """Raise UnusableDataError if the rows that do not fit the domain clearly outweigh the rest."""
    domain = source.domain
    causes, counted = causes_for(domain), _counted(domain)
    exact = Exact.proved(source.statuses()[counted], l1=UNIT)
    noisy = meter.noisy("usable and bad rows", exact, share=share)
    counts: dict[RowStatus, float] = dict(zip(counted, noisy.values.tolist(), strict=True))
    used = [count for status, count in counts.items() if status <= RowStatus.CLIPPED]
    dropped = [count for status, count in counts.items() if status > RowStatus.CLIPPED]
    unfit = {status: count for status, count in counts.items() if status >= first_unfit(domain)}
    # Counts that are only noise stay out of the whole, so that the shares add up to at most 1.
    flaws = {status: count for status, count in counts.items() if status != RowStatus.USABLE}
    stands_out = STANDS_OUT[meter.norm]
    clear = {
        status: count for status, count in flaws.items() if count > stands_out * noisy.deviation
    }
    whole = max(counts[RowStatus.USABLE], 0) + sum(clear.values())

    excess = 2 * sum(unfit.values()) - sum(counts.values())
    if excess > STOPS[meter.norm] * noisy.deviation * math.sqrt(len(counts)):
        cause, remedy = causes[max(unfit, key=unfit.__getitem__)]
        raise UnusableDataError(
            f"Most rows cannot be used. By a noisy count, the main cause is {cause}. {remedy} "
            f"{stopped(meter)} {SEE_CHECK}"
        )

    losses = tuple(
        f"About {percent(count / whole)} of the data has {causes[status][0]}, and was "
        + ("moved inside." if status <= RowStatus.CLIPPED else "dropped.")
        for status, count in clear.items()
    )
    usable, deviation = sum(used), noisy.deviation * math.sqrt(len(used))
    drops, unseen = max(dropped) > SUSPECT * noisy.deviation, stands_out * noisy.deviation
    probe = Probe(usable, deviation, losses, too_few(usable, deviation), unseen, drops)
    return probe.unjudged() if isinstance(domain, Schema) else probe


def _counted(domain: Domain) -> list[RowStatus]:
    """Each count adds noise, so one that the domain never gives is left out."""
    never = RowStatus.OUTSIDE if domain.margin > 1 else RowStatus.JUST_OUTSIDE
    return [status for status in RowStatus if status not in (never, RowStatus.NO_PERSON)]


def run_cheap_probe(source: Probed, meter: Meter) -> Probe:
    """Pay for a second probe only when a cheap one cannot vouch for the table."""
    probe = run_probe(source, meter, share=GLANCE_SHARE)
    excess = probe.unseen / (TOLERATED * max(probe.people - 2 * probe.deviation, 1))
    if excess > 1:
        return run_probe(source, meter, share=min(GLANCE_SHARE * excess**meter.norm, PROBE_SHARE))
    return probe


def too_few(people: float, deviation: float) -> tuple[str, ...]:
    if people >= TOO_FEW * deviation:
        return ()
    return (
        f"{TOO_FEW_PEOPLE}: the noisy total is {max(people, 0):,.0f}, give or "
        f"take {2 * deviation:,.0f}, so answers will be rough or mostly noise. {UNCOUNTED}",
    )


def stopped(meter: Meter) -> str:
    return f"The release stopped after spending {percent(1 - meter.remaining)} of its budget."


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"
