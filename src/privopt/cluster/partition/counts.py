"""Noisy counts of people in one public partition after another.

A pass counts finer cells than were asked for, so that it serves later partitions too. Integer sums
of those counts are exactly what a pass of their own would give, and whether a new pass is needed
depends on the partitions alone.
"""

import numpy as np

from privopt.cluster.partition.keys import Layout
from privopt.cluster.partition.mechanism import FineCounts
from privopt.data.domains import Domain
from privopt.measure.session import Session
from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Noisy

# A pass keeps about this many sums, which fit in a core's cache.
PASS_CELLS = 2**16
# Where passes are slow, the first keeps this many: enough for most releases to need no other.
SLOW_PASS_CELLS = 2**20


def first_pass(domain: Domain) -> FineCounts:
    return _whole_domain(Layout(domain.half_widths), SLOW_PASS_CELLS)


def _whole_domain(layout: Layout, cells: int) -> FineCounts:
    return FineCounts.below(layout, np.zeros(1, np.int64), np.zeros(1, np.int64), cells)


class CellCounter:
    def __init__(self, session: Session, layout: Layout) -> None:
        self._session, ahead = session, session.ahead
        self._read(ahead if isinstance(ahead, FineCounts) else _whole_domain(layout, PASS_CELLS))

    def noisy(self, starts: Ints, depths: Ints, share: float) -> Noisy:
        positions = self._fine.positions(starts)
        if positions is None:
            self._read(FineCounts.below(self._fine.layout, starts, depths, PASS_CELLS))
            positions = np.arange(len(starts)) << self._fine.levels
        exact = self._totals.merged(positions)
        return self._session.meter.noisy("people in each cell", exact, share=share)

    def _read(self, fine: FineCounts) -> None:
        self._fine, self._totals = fine, self._session.total(fine)
