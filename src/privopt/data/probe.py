"""The first step of a release: noisy counts of the rows that can and cannot be used.

Mechanism: one histogram over Fate. Each row has one fate, and a person's UNIT is split over all
their rows, so the sensitivity is UNIT in L1 and L2. It costs PROBE_SHARE of the budget.
"""

from dataclasses import dataclass

from privopt.data.domains import Fate
from privopt.data.source import Source
from privopt.privacy.meter import UNIT, Meter

PROBE_SHARE = 0.02


@dataclass(frozen=True)
class Census:
    """The noisy weight of usable rows, which may be negative, and what stood out from the noise."""

    people: float
    deviation: float
    findings: tuple[str, ...] = ()


def probe(source: Source, meter: Meter) -> Census:
    noisy = meter.noisy("usable and bad rows", source.fates(), sensitivity=UNIT, share=PROBE_SHARE)
    return Census(float(noisy.values[: Fate.CLIPPED + 1].sum()), noisy.deviation * 2**0.5)
