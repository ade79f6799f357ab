"""People in the cells of a tree, and where in them: the only ways in which it sees the data."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Histogram, Statistic, add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import inlined, kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT

# A key's first bits index a table that narrows the search for its cell. With this many more bits
# than the cells need, most searches end at once, which makes a pass several times quicker.
SPARE_BITS, FEWEST_BITS = 3, 14

# A shift, and for each j the cell of the key j << shift.
Guide: TypeAlias = tuple[int, NDArray[np.int32]]


@dataclass(frozen=True)
class FineCounts(Histogram):
    """The weight in each of the 2^levels equal parts of each cell of a partition.

    A part of cell i is a run of 2^shifts[i] keys.
    """

    layout: Layout
    starts: Ints
    shifts: Ints
    levels: int
    guide: Guide

    @classmethod
    def below(cls, layout: Layout, starts: Ints, depths: Ints, cells: int) -> "FineCounts":
        levels = max((cells // len(starts)).bit_length() - 1, 0)
        shifts = np.maximum(KEY_BITS - depths - levels, 0)
        return cls(layout, starts, shifts, levels, _guide(starts))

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


class CountsAndOffsets(Statistic[tuple[Exact, Exact]]):
    """The weight in each cell of a partition, and where in the cell it lies.

    A row's offset u from its cell's middle is in half-sides, and clipped to ±1. Its weight is split
    among the cell's corners, by multilinear weights whose mean is u. Each pair of opposite corners
    keeps one sum, in which one corner counts as positive and the other as negative. Those sums,
    times `diagonals`, give the summed offsets.

    So a row adds its weight to one count, and at most its weight, in L1, to the other sums. A
    person's weights add up to at most UNIT, which is thus the sensitivity of each in L1.
    """

    def __init__(self, layout: Layout, starts: Ints, lower: Floats, upper: Floats) -> None:
        self._layout, self._starts, self._guide = layout, starts, _guide(starts)
        self._frames = np.stack([(lower + upper) / 2, 2 / np.maximum(upper - lower, 1e-200)], -1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._starts), 1 + 2 ** (self._layout.dimension - 1)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        cells = _cells(self._layout.keys(chunk.columns), self._starts, self._guide)
        _add_offsets(
            tuple(np.ascontiguousarray(chunk.columns)), chunk.weights, cells, self._frames, totals
        )

    def seal(self, totals: Ints) -> tuple[Exact, Exact]:
        counts, corners = totals[:, 0].copy(), totals[:, 1:].copy()
        return Exact.proved(counts, l1=UNIT), Exact.proved(corners, l1=UNIT)


def diagonals(dimension: int) -> Floats:
    """(2^(d - 1), d): the positive corner of each pair."""
    corners = np.arange(2 ** (dimension - 1), 2**dimension)
    return (corners[:, None] >> np.arange(dimension) & 1) * 2.0 - 1


def _guide(starts: Ints) -> Guide:
    bits = max(len(starts).bit_length() + SPARE_BITS, FEWEST_BITS)
    firsts = -(-starts >> (shift := KEY_BITS - bits))
    runs = np.diff(firsts, append=2**bits + 1)
    return shift, np.arange(len(starts), dtype=np.int32).repeat(runs)


@inlined
def _cell(key: int, starts: Ints, guide: Guide) -> int:
    shift, cells = guide
    mark = key >> shift
    cell = int(cells[np.uint32(mark)])
    choices = cells[np.uint32(mark + 1)] - cell + 1
    while choices > 1:
        half = choices >> 1
        cell += half * (starts[np.uint32(cell + half)] <= key)
        choices -= half
    return cell


@kernel
def _cells(keys: Ints, starts: Ints, guide: Guide) -> Ints:
    for row in range(len(keys)):
        keys[row] = _cell(keys[row], starts, guide)
    return keys


@kernel
def _add_keys(
    keys: Ints, weights: Ints, starts: Ints, shifts: Ints, levels: int, guide: Guide, totals: Ints
) -> None:
    for row in range(len(keys)):
        cell = _cell(keys[row], starts, guide)
        part = (keys[row] - starts[np.uint32(cell)]) >> shifts[np.uint32(cell)]
        totals[np.uint32((cell << levels) + part)] += weights[row]


@kernel
def _add_offsets(
    columns: tuple[Floats, ...], weights: Ints, cells: Ints, frames: Floats, totals: Ints
) -> None:
    """Each halving of a weight is in whole numbers, so the parts add up to it exactly.

    The columns are a tuple so that the compiler knows their number, and unrolls the inner loops.
    """
    dimension, last = len(columns), (1 << len(columns)) - 1
    parts = np.empty(last + 1, np.int64)
    for row in range(len(cells)):
        cell, parts[0] = np.uint32(cells[row]), weights[row]
        totals[cell, 0] += weights[row]
        for axis in range(dimension):
            offset = (columns[axis][row] - frames[cell, axis, 0]) * frames[cell, axis, 1]
            upper = 1.0 if offset > 1 else (1 + offset) / 2 if offset > -1 else 0.0
            for corner in range(1 << axis):
                parts[corner + (1 << axis)] = np.int64(parts[corner] * upper + 0.5)
                parts[corner] -= parts[corner + (1 << axis)]
        for pair in range(1 << (dimension - 1)):
            corner = pair + (1 << (dimension - 1))
            totals[cell, 1 + pair] += parts[corner] - parts[last - corner]
