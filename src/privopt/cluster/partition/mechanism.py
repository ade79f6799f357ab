"""Noisy counts of people in a public partition: the only way in which the tree sees the data.

Neighbours: one person added or removed. Each row adds its weight to the one cell that holds its
key, so the counts have sensitivity UNIT in L1 and L2 (see data/sources/source.py), and cost
`share`.

A pass counts finer cells than were asked for, so that it serves later partitions too. Integer sums
of those counts are exactly what a pass of their own would give, and whether a new pass is needed
depends on the partitions alone.
"""

from dataclasses import dataclass

import numpy as np

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.data.domains import Domain
from privopt.data.sources.source import Chunk, Source
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.estimate import Noisy
from privopt.privacy.meter import UNIT, Meter

# A pass keeps about this many sums, which fit in a core's cache.
PASS_CELLS = 2**16
# Where passes are slow, the first keeps this many: enough for most releases to need no other.
SLOW_PASS_CELLS = 2**20
# A key's first bits index a table that narrows the search for its cell.
GUIDE_BITS = 14


@dataclass(frozen=True)
class FineCounts:
    """The weight in each of the 2^levels equal parts of each cell of a partition.

    A part of cell i is a run of 2^shifts[i] keys. guide[j] is the cell of the first key whose
    leading GUIDE_BITS are j.
    """

    layout: Layout
    starts: Ints
    shifts: Ints
    levels: int
    guide: Ints

    @classmethod
    def below(
        cls, layout: Layout, starts: Ints, depths: Ints, cells: int = PASS_CELLS
    ) -> "FineCounts":
        levels = max((cells // len(starts)).bit_length() - 1, 0)
        marks = np.arange(2**GUIDE_BITS + 1) << (KEY_BITS - GUIDE_BITS)
        guide = np.searchsorted(starts, marks, side="right") - 1
        return cls(layout, starts, np.maximum(KEY_BITS - depths - levels, 0), levels, guide)

    @property
    def shape(self) -> tuple[int]:
        return (len(self.starts) << self.levels,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        keys = self.layout.keys(chunk.columns)
        if len(self.starts) == 1:  # With no search, many additions can wait for memory at once.
            keys >>= self.shifts[0]
            add_at(totals, keys, chunk.weights)
        else:
            cells = self.starts, self.shifts, self.levels, self.guide
            _add_keys(keys, chunk.weights, *cells, totals)

    def positions(self, keys: Ints) -> Ints | None:
        """Where the parts that begin at these keys stand, or None if a key is inside a part."""
        cells = np.searchsorted(self.starts, keys, side="right") - 1
        parts, rests = np.divmod(keys - self.starts[cells], 1 << self.shifts[cells])
        return None if rests.any() else (cells << self.levels) + parts


def first_pass(domain: Domain) -> FineCounts:
    return FineCounts.below(Layout(domain.half_widths), *_whole_domain(), SLOW_PASS_CELLS)


def _whole_domain() -> tuple[Ints, Ints]:
    return np.zeros(1, np.int64), np.zeros(1, np.int64)


class Counter:
    """Holds exact sums between rounds, and lets them out through the meter alone."""

    def __init__(self, source: Source, meter: Meter, layout: Layout) -> None:
        self._source, self._meter, self._layout = source, meter, layout
        match source.ahead:
            case (FineCounts() as fine, totals):
                self._fine, self._totals = fine, totals
            case _:
                self._read(*_whole_domain())

    def noisy(self, starts: Ints, depths: Ints, share: float) -> Noisy:
        positions = self._fine.positions(starts)
        if positions is None:
            self._read(starts, depths)
            positions = np.arange(len(starts)) << self._fine.levels
        if (np.diff(positions) <= 0).any():
            raise ValueError("The cells must be in order, or a person would be counted twice.")
        exact = np.add.reduceat(self._totals, positions)
        return self._meter.noisy("people in each cell", exact, sensitivity=UNIT, share=share)

    def _read(self, starts: Ints, depths: Ints) -> None:
        self._fine = FineCounts.below(self._layout, starts, depths)
        self._totals = self._source.total(self._fine)


@kernel
def _add_keys(
    keys: Ints, weights: Ints, starts: Ints, shifts: Ints, levels: int, guide: Ints, totals: Ints
) -> None:
    for row in range(len(keys)):
        key = keys[row]
        mark = key >> (KEY_BITS - GUIDE_BITS)
        cell = guide[np.uint32(mark)]
        choices = guide[np.uint32(mark + 1)] - cell + 1
        while choices > 1:
            half = choices >> 1
            cell += half * (starts[np.uint32(cell + half)] <= key)
            choices -= half
        part = (key - starts[np.uint32(cell)]) >> shifts[np.uint32(cell)]
        totals[np.uint32((cell << levels) + part)] += weights[row]
