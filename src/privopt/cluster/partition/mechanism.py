"""The histogram of people in the cells of a tree: the only way in which it sees the data."""

from dataclasses import dataclass

import numpy as np

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Histogram, add_at
from privopt.numerics.arrays import Ints
from privopt.numerics.compiling import kernel

# A key's first bits index a table that narrows the search for its cell.
GUIDE_BITS = 14


@dataclass(frozen=True)
class FineCounts(Histogram):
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
    def below(cls, layout: Layout, starts: Ints, depths: Ints, cells: int) -> "FineCounts":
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
