"""Statistics of whole rows (data/whole_rows.py), each of which is a histogram for every column.

In each column a row adds its weight to one cell, or splits it between two in whole parts, by that
row alone. So a person moves one column's histogram by at most UNIT in L1, and those of d columns
by at most d·UNIT in L1 and √d·UNIT in L2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.data.schema import Column, Numeric
from privopt.data.sources.source import Chunk
from privopt.data.whole_rows import BLANK_MARK, OTHER_MARK, UNCLEAR_MARK, Extra, listed_size
from privopt.measure.statistic import Statistic, View
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import inlined, kernel
from privopt.privacy.exact import Exact, ceiling_root, require
from privopt.privacy.meter import UNIT

EXTRAS = len(Extra)
# In `Kinds`, these follow the extras.
FITTING, FRACTIONAL = EXTRAS, EXTRAS + 1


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
    """Several columns' slots, as arrays for a kernel. `starts` lays them end to end."""

    def __init__(self, slots: Sequence[Slots]) -> None:
        self.axes = np.array([each.axis for each in slots], np.int64)
        self.sizes = np.array([each.size for each in slots], np.int64)
        self.starts = np.append(0, np.cumsum(self.sizes + EXTRAS))
        numeric = [np.empty(0) if each.edges is None else each.edges for each in slots]
        # A search halves a power of two at each step, so it has no branch to mispredict.
        self.spans = np.array(
            [len(edges) and 1 << (len(edges) + 3).bit_length() for edges in numeric], np.int64
        )
        self.edges = np.full((len(slots), self.spans.max(initial=0)), np.inf)
        for row, edges in zip(self.edges, numeric, strict=True):
            if len(edges):
                row[: len(edges) + 3] = *edges, BLANK_MARK, OTHER_MARK, UNCLEAR_MARK

    def find(self, columns: Floats) -> Labels:
        """(columns, n): each cell's slot."""
        return _find(np.ascontiguousarray(columns), self.axes, self.sizes, self.edges, self.spans)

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
        _count(self.layout.find(chunk.columns), chunk.weights, self.layout.starts, totals)

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(self.layout.axes))


@dataclass(frozen=True)
class Kinds(Statistic[Exact]):
    """For each column: the people by Extra, those who fit, and those who fit with a fraction."""

    layout: Layout

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.layout.axes), EXTRAS + 2

    def add(self, chunk: Chunk, totals: Ints) -> None:
        layout, columns = self.layout, np.ascontiguousarray(chunk.columns)
        _kinds(columns, layout.axes, layout.find(columns), layout.sizes, chunk.weights, totals)

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(totals))


@dataclass(frozen=True)
class GroupCounts(Statistic[Exact]):
    """For each group, the `sizes` codes of every column and then its size.

    A row's group is its last column. A numeric column's slots are *knots*, its edges less the last. A number between two splits its
    weight so that their weighted mean is that number, which is linear binning.
    """

    coding: Coding
    sizes: tuple[int, ...]
    groups: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.groups, sum(self.sizes) + 1

    def add(self, chunk: Chunk, totals: Ints) -> None:
        layout, columns = self.coding.layout, np.ascontiguousarray(chunk.columns)
        codes: Any = self.coding(Chunk(columns, chunk.weights)).columns
        groups = columns[-1].astype(np.int64).clip(0, self.groups - 1)
        knots = layout.axes, layout.sizes, layout.edges, layout.spans, np.cumsum([0, *self.sizes])
        _between_knots(columns, codes, groups, chunk.weights, *knots, totals)

    def seal(self, totals: Ints) -> Exact:
        return sealed(totals, len(self.sizes) + 1)


def checked_extras(extras: Ints, sizes: Sequence[int]) -> Ints:
    require(((extras >= 0) & (extras < np.array(sizes)[:, None])).all(), "codes within a column")
    return extras


@kernel
def _find(columns: Floats, axes: Ints, sizes: Ints, edges: Floats, spans: Ints) -> Labels:
    slots = np.zeros((len(axes), columns.shape[1]), np.int32)
    for at in range(len(axes)):
        values, found, own, step = columns[axes[at]], slots[at], edges[at], spans[at] // 2
        last = np.int32(sizes[at] + EXTRAS - 1)
        while step:
            _advance(values, found, own[step - 1 :], np.int32(step))
            step //= 2
        for row in range(len(values) if spans[at] else 0):
            found[row] = min(found[row] - 1, last) if found[row] else last
        for row in range(0 if spans[at] else len(values)):
            found[row] = np.int32(min(max(values[row], 0), last))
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
def _count(slots: Labels, weights: Ints, starts: Ints, totals: Ints) -> None:
    for at in range(len(slots)):
        own, cells = slots[at], totals[starts[at] :]
        for row in range(len(own)):
            cells[np.uint32(own[row])] += weights[row]


@kernel
def _kinds(
    columns: Floats, axes: Ints, slots: Labels, sizes: Ints, weights: Ints, totals: Ints
) -> None:
    for at in range(len(axes)):
        values, own, size = columns[axes[at]], slots[at], sizes[at]
        fitting = fractional = 0
        for row in range(len(own)):
            if own[row] >= size:
                totals[at, own[row] - size] += weights[row]
            else:
                fitting += weights[row]
                fractional += weights[row] * (values[row] != np.floor(values[row]))
        totals[at, FITTING] += fitting - fractional
        totals[at, FRACTIONAL] += fractional


@kernel
def _between_knots(
    columns: Floats,
    slots: Labels,
    groups: Ints,
    weights: Ints,
    axes: Ints,
    sizes: Ints,
    knots: Floats,
    spans: Ints,
    starts: Ints,
    totals: Ints,
) -> None:
    for at in range(len(axes)):
        values, own, points, start = columns[axes[at]], slots[at], knots[at], starts[at]
        inner = sizes[at] - 1 if spans[at] else 0
        for row in range(len(own)):
            group, slot, weight = np.uint32(groups[row]), np.uint32(own[row]), weights[row]
            cell = np.uint64(start + slot)
            if slot < inner:
                part = (values[row] - points[slot]) / (points[slot + 1] - points[slot])
                upper = min(max(np.int64(weight * part + 0.5), 0), weight)
                totals[group, cell + np.uint64(1)] += upper
                weight -= upper
            totals[group, cell] += weight
    for row in range(len(groups)):
        totals[np.uint32(groups[row]), -1] += weights[row]
