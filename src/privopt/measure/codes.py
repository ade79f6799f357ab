"""Statistics of whole rows (data/whole_rows.py), which are histograms of their columns.

In each histogram a row adds its weight to one cell, or splits it between two in whole parts, by
that row alone. So a person moves one histogram by at most UNIT in L1, and d of them by at most
d·UNIT in L1 and √d·UNIT in L2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.data.schema import Column, Numeric
from privopt.data.sources.source import Chunk
from privopt.data.whole_rows import BLANK_MARK, FAR, OTHER_MARK, UNCLEAR_MARK, Extra, listed_size
from privopt.measure.statistic import Statistic, View
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import inlined, kernel
from privopt.privacy.exact import Exact, ceiling_root, require
from privopt.privacy.meter import UNIT

EXTRAS = len(Extra)
# In `Kinds`, the cells that fit follow the extras: whole numbers but 0, fractions, and zeros.
WHOLE, FRACTIONAL, ZERO = range(EXTRAS, EXTRAS + 3)
# The leading bits of a number that are looked up, and the same for all of a layout's columns.
KEY_BITS, MOST_KEY_BITS = 16, 23


@dataclass(frozen=True, eq=False)
class Slots:
    """How one column's cells are counted: in `size` labels or bins, and then by their Extra.

    edges: for a numeric column, those of its bins, the last being outside them.
    """

    axis: int
    size: int
    edges: Floats | None = None

    @classmethod
    def of(cls, axis: int, kind: Column, edges: Floats | None = None) -> Self:
        """Without `edges`, all that is within a numeric column's bounds is one bin."""
        if not isinstance(kind, Numeric):
            return cls(axis, listed_size(kind))
        edges = np.array([kind.low, np.nextafter(kind.high, np.inf)]) if edges is None else edges
        return cls(axis, len(edges) - 1, edges)


class Layout:
    """Several columns' slots, as arrays for a kernel. `starts` lays them end to end.

    A number's leading bits look up the edges that are surely below it. A binary search of `spans`
    edges then finds the rest, in steps that have no branch to mispredict.
    """

    def __init__(self, slots: Sequence[Slots]) -> None:
        self.axes = np.array([each.axis for each in slots], np.int64)
        self.sizes = np.array([each.size for each in slots], np.int64)
        self.starts = np.append(0, np.cumsum(self.sizes + EXTRAS))
        marks = BLANK_MARK, OTHER_MARK, UNCLEAR_MARK
        numeric = [np.append(each.edges, marks) for each in slots if each.edges is not None]
        self.rows = np.cumsum([each.edges is not None for each in slots], dtype=np.int64) - 1
        self.rows[[each.edges is None for each in slots]] = -1
        bits = min(KEY_BITS, MOST_KEY_BITS - len(numeric).bit_length())
        self.shift, self.below = np.uint64(64 - bits), np.empty((len(numeric), 2**bits), np.int32)
        crowds = [
            _fill(edges, self.shift, own) for edges, own in zip(numeric, self.below, strict=True)
        ]
        self.spans = np.array([1 << crowd.bit_length() for crowd in crowds], np.int64)
        width = max(map(len, numeric), default=0) + self.spans.max(initial=0)
        self.edges = np.full((len(numeric), width), np.inf)
        for row, edges in zip(self.edges, numeric, strict=True):
            row[: len(edges)] = edges

    def find(self, columns: Floats) -> Labels:
        """(columns, n): each cell's slot."""
        search = self.rows, self.edges, self.spans, self.below, self.shift
        return _find(np.ascontiguousarray(columns), self.axes, self.sizes, *search)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Each column's part of an array whose last axis has all the slots."""
        return np.split(values, self.starts[1:-1], axis=-1)


@dataclass(frozen=True, eq=False)
class Coding(View):
    """Turns whole rows into codes. `extras[column, Extra]` is the code of each extra."""

    layout: Layout
    extras: Ints

    def __call__(self, chunk: Chunk) -> Chunk:
        codes: Any = self.layout.find(chunk.columns)
        _recode(codes, self.layout.sizes, self.extras)
        return Chunk(codes, chunk.weights)


def sealed(totals: Ints, histograms: int) -> Exact:
    return Exact.proved(totals, l1=histograms * UNIT, l2=ceiling_root(histograms * UNIT**2))


@dataclass(frozen=True)
class SlotCounts(Statistic[Exact]):
    layout: Layout

    @property
    def shape(self) -> tuple[int]:
        return (int(self.layout.starts[-1]),)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        slots = self.layout.find(chunk.columns)
        _count(
            slots, np.zeros(len(chunk.weights), np.int64), chunk.weights, self.layout.starts, totals
        )

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(self.layout.axes))


class Kinds(Statistic[Exact]):
    """For each column: the people by Extra, and those who fit by the kind of their number."""

    def __init__(self, slots: Sequence[Slots]) -> None:
        self._axes = np.array([each.axis for each in slots], np.int64)
        # Where each column's cells start to fit, and then where each extra starts but the last.
        self._starts = np.array(
            [
                [0, *(each.size + np.arange(EXTRAS - 1))]
                if each.edges is None
                else [*each.edges[[0, -1]], BLANK_MARK, OTHER_MARK, UNCLEAR_MARK]
                for each in slots
            ],
            float,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._axes), EXTRAS + 3

    def add(self, chunk: Chunk, totals: Ints) -> None:
        _kinds(np.ascontiguousarray(chunk.columns), self._axes, self._starts, chunk.weights, totals)

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(totals))


@dataclass(frozen=True, repr=False)
class GroupedChunk(Chunk):
    groups: Ints


@dataclass(frozen=True, eq=False)
class GroupCounts(Statistic[Exact]):
    """For each group: the `sizes` codes of every column, five cells for each mean, and its size.

    It takes a `GroupedChunk`. For a mean, a row's number in `axes` is moved to within four
    rising `knots`. Its weight is split between the two around it, so that their weighted mean is
    that number. The fifth cell is for rows with no number.
    """

    coding: Coding
    sizes: tuple[int, ...]
    axes: Ints
    knots: Floats
    groups: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.groups, sum(self.sizes) + 5 * len(self.axes) + 1

    def add(self, chunk: Chunk, totals: Ints) -> None:
        columns, starts = np.ascontiguousarray(chunk.columns), np.cumsum([0, *self.sizes])
        codes: Any = self.coding(Chunk(columns, chunk.weights)).columns
        assert isinstance(chunk, GroupedChunk)
        firsts = chunk.groups.clip(0, self.groups - 1) * totals.shape[1]
        flat = totals.reshape(-1)
        _count(codes, firsts, chunk.weights, starts, flat)
        _split(columns, self.axes, self.knots, firsts, chunk.weights, flat[starts[-1] :])

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(self.sizes) + len(self.axes) + 1)


def checked_extras(extras: Ints, sizes: Sequence[int]) -> Ints:
    require(((extras >= 0) & (extras < np.array(sizes)[:, None])).all(), "codes within a column")
    return extras


@inlined
def _key(value: float, shift: np.uint64) -> np.uint64:
    """A float's leading bits, changed so that they rise with it. Both zeros have the same."""
    bits = np.float64(value + 0.0).view(np.int64)
    return np.uint64(bits ^ ((bits >> 63) | np.int64(-(2**63)))) >> shift


@kernel
def _fill(edges: Floats, shift: np.uint64, below: Labels) -> int:
    """Write how many edges have a lower key than each, and return the most that share one."""
    start = most = run = 0
    for at in range(len(edges)):
        stop = int(np.int64(_key(edges[at], shift))) + 1
        below[start:stop], run = at, 1 if stop > start else run + 1
        start, most = stop, max(most, run)
    below[start:] = len(edges)
    return most


@kernel
def _find(
    columns: Floats,
    axes: Ints,
    sizes: Ints,
    rows: Ints,
    edges: Floats,
    spans: Ints,
    below: Labels,
    shift: np.uint64,
) -> Labels:
    slots = np.empty((len(axes), columns.shape[1]), np.int32)
    for at in range(len(axes)):
        values, found, last = columns[axes[at]], slots[at], np.int32(sizes[at] + EXTRAS - 1)
        if rows[at] < 0:
            for row in range(len(values)):
                found[row] = min(max(np.int32(values[row]), 0), last)
            continue
        own, known, step = edges[rows[at]], below[rows[at]], spans[rows[at]] // 2
        for row in range(len(values)):
            found[row] = known[_key(values[row], shift)]
        while step:
            _advance(values, found, own[step - 1 :], np.int32(step))
            step //= 2
        for row in range(len(values)):
            found[row] = min(found[row] - 1, last) if found[row] else last
    return slots


@inlined
def _advance(values: Floats, found: Labels, edges: Floats, step: np.int32) -> None:
    for row in range(len(values)):
        found[row] += step * np.int32(values[row] >= edges[np.uint32(found[row])])


@kernel
def _recode(slots: Labels, sizes: Ints, extras: Ints) -> None:
    for at in range(len(slots)):
        own, size = slots[at], sizes[at]
        for row in range(len(own)):
            if own[row] >= size:
                own[row] = extras[at, own[row] - size]


@kernel
def _count(slots: Labels, firsts: Ints, weights: Ints, starts: Ints, totals: Ints) -> None:
    for at in range(len(slots)):
        own, cells = slots[at], totals[starts[at] :]
        for row in range(len(own)):
            cells[np.uint64(firsts[row] + own[row])] += weights[row]


@kernel
def _kinds(columns: Floats, axes: Ints, starts: Floats, weights: Ints, totals: Ints) -> None:
    """By the weight from each start on, since such sums vectorise."""
    everybody = weights.sum()
    for at in range(len(axes)):
        values, (low, high, blank, other, unclear) = columns[axes[at]], starts[at]
        a = b = c = d = e = fractional = zero = 0
        for row in range(len(values)):
            value, weight = values[row], weights[row]
            a += weight if value >= low else 0
            b += weight if value >= high else 0
            c += weight if value >= blank else 0
            d += weight if value >= other else 0
            e += weight if value >= unclear else 0
            inside = weight if (value >= low) & (value < high) else 0
            fractional += inside if value != np.floor(value) else 0
            zero += inside if value == 0 else 0
        for cell, part in enumerate(
            (b - c, c - d, d - e, e, everybody - a, a - b - fractional - zero)
        ):
            totals[at, cell] += part
        totals[at, FRACTIONAL] += fractional
        totals[at, ZERO] += zero


@kernel
def _split(
    columns: Floats, axes: Ints, knots: Floats, firsts: Ints, weights: Ints, totals: Ints
) -> None:
    for at in range(len(axes)):
        values, own, cells = columns[axes[at]], knots[at], totals[5 * at :]
        least, low, high, most = own[0], own[1], own[2], own[3]
        factor = 1 / (high - low)
        for row in range(len(values)):
            value, cell, weight = values[row], firsts[row] + 1, weights[row]
            part = (value - low) * factor
            if value > FAR:
                cell, part = cell + 2, 1.0
            elif value > high and most > high:
                cell, part = cell + 1, (value - high) / (most - high)
            elif value < low and least < low:
                cell, part = cell - 1, (value - least) / (low - least)
            part = part if part > 0 else 0.0
            upper = np.int64(weight * (part if part < 1 else 1.0) + 0.5)
            cells[np.uint64(cell)] += weight - upper
            cells[np.uint64(cell + 1)] += upper
    for row in range(len(firsts)):
        totals[firsts[row] + 5 * len(axes)] += weights[row]
