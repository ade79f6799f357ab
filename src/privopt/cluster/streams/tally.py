"""Signed noisy counts in cells of the tree, which add up over periods without bias."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.cluster.streams.store import Arrays
from privopt.cluster.summaries.tree import LARGEST, TreeSummary
from privopt.numerics.arrays import Flags, Floats, Ints

END = 1 << KEY_BITS
# Down to this depth, floats hold the cells' keys exactly.
DEEPEST = 52
# A sum of tallies has about this many cells at most.
MOST_CELLS = 4096

Within = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True, repr=False, eq=False)
class Tally:
    """m cells that tile the domain. Whatever a cell holds is taken to be spread evenly over it.

    starts: (m,) the cells' first keys, in order.
    counts, variances: (m,) people plus noise, and that noise's variance.
    total: (2,) a better estimate of all the people than the sum of the counts, and its variance.
    """

    starts: Ints
    counts: Floats
    variances: Floats
    total: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        tally, cells = cls(**arrays), (arrays["starts"].size,)
        forms: dict[str, Any] = {"starts": (cells, np.int64), "total": ((2,), np.float64)}
        for name, array in arrays.items():
            fits = (array.shape, array.dtype) == forms.get(name, (cells, np.float64))
            if not (fits and (np.abs(array) < LARGEST).all()):
                raise ValueError(f"{name} has the wrong shape or type, or a wild value.")
        tiled = tally.starts[0] == 0 and tally.starts.min() == 0 and tally.sizes.min() > 0
        if not tiled or min(tally.variances.min(), tally.total[1]) < 0:
            raise ValueError("The cells are out of order, or a variance is negative.")
        return tally

    @classmethod
    def of_tree(cls, tree: TreeSummary, layout: Layout) -> Self:
        diagonals = np.linalg.norm(tree.upper - tree.lower, axis=1)
        depths = np.abs(diagonals[:, None] - layout.diagonals).argmin(axis=1)
        sizes = END >> np.minimum(depths, DEEPEST)
        keys = layout.keys(np.ascontiguousarray((tree.lower + tree.upper).T / 2))
        starts, cells = np.unique(keys // sizes * sizes, return_inverse=True)
        people = np.bincount(cells[tree.leaves], tree.weights).astype(np.float64)
        variances = np.bincount(cells) * tree.deviations[0] ** 2
        return cls(starts, people, variances, np.array([people.sum(), tree.deviations[1] ** 2]))

    @classmethod
    def of(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Their sum, on cells that are no finer than its noise or MOST_CELLS calls for."""
        starts = reduce(np.union1d, [tally.starts for tally in tallies])
        parts = [tally.on(starts) for tally in tallies]
        counts, variances, total = (
            reduce(np.add, (getattr(part, name) for part in parts))
            for name in ("counts", "variances", "total")
        )
        joint = cls(starts, counts, variances, total)
        if len(starts) <= MOST_CELLS:
            return joint
        fewest = 2 * np.abs(counts).sum() / MOST_CELLS
        mass, cells = joint.within(np.abs(counts)), joint.within(np.ones(len(starts)))
        return joint.on(halve(lambda *run: (mass(*run) > fewest) & (cells(*run) > 1), DEEPEST))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=END)

    @property
    def depths(self) -> Ints:
        return depths_of(self.starts)

    def capped(self, people: float) -> "Tally":
        """Scaled down, if need be, to this many people."""
        factor = people / max(self.total[0], people)
        total = self.total * [factor, factor**2]
        return Tally(self.starts, factor * self.counts, factor**2 * self.variances, total)

    def on(self, starts: Ints) -> "Tally":
        """The same people and noise in other cells."""
        pieces = np.union1d(self.starts, starts)
        own = np.searchsorted(self.starts, pieces, side="right") - 1
        shares = np.diff(pieces, append=END) / self.sizes[own]
        counts, variances = (
            np.add.reduceat(values[own] * shares, np.searchsorted(pieces, starts))
            for values in (self.counts, self.variances)
        )
        return Tally(starts, counts, variances, self.total)

    def within(self, values: Floats) -> Within:
        """A function from runs of keys to how much of the cells' `values` lies in each."""
        knots, running = np.append(self.starts, END).astype(float), np.append(0, values.cumsum())
        return lambda first, end: np.interp(end, knots, running) - np.interp(first, knots, running)


def depths_of(starts: Ints) -> Ints:
    return KEY_BITS - np.log2(np.diff(starts, append=END)).round().astype(np.int64)


def halve(is_full: Callable[[Ints, Ints], Flags], deepest: int) -> Ints:
    """The starts of the cells left by halving each one whose run of keys is full."""
    open_cells = np.zeros(1, np.int64)
    starts = [open_cells]
    for depth in range(min(deepest, DEEPEST)):
        full = open_cells[is_full(open_cells, open_cells + (END >> depth))]
        if not len(full):
            break
        starts.append(full + (END >> depth + 1))
        open_cells = np.concatenate([full, starts[-1]])
    return np.sort(np.concatenate(starts))
