"""A pool in up to three dimensions: boxes with unbiased counts and offsets, as a tree has.

Joining boxes loses detail, but biases nothing. Their people are in the box around them all, and an
offset from its middle is a fixed linear function of the offset in the old box. Boxes whose offsets
are used are never joined to boxes whose offsets are not.

Which boxes are joined depends on the boxes alone, and on no count. A tree draws its leaves to
matter about equally, so joining equal numbers of them keeps the most detail where it is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.cluster.pools.pool import DRAWS, Pool, Simulated
from privopt.cluster.summaries.boxes import Boxes
from privopt.cluster.summaries.cells import Cells
from privopt.cluster.summaries.tree import BORDER_SLACK
from privopt.numerics.arrays import Flags, Floats, Ints, Singles
from privopt.numerics.bisection import summing
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question
from privopt.siting.summary import Shape

# This keeps questions quick, and a file in the plane to about 5 MB.
MOST_BOXES = 2**14
END = 1 << KEY_BITS
# Down to this depth, floats hold the cells' keys exactly.
DEEPEST = 52


@dataclass(frozen=True, repr=False, eq=False)
class BoxPool(Pool):
    """m boxes in unit coordinates, which may overlap.

    sums, located, people: as for `Cells`.
    noise: (m, 1 + d, DRAWS) simulations of the noise in the sums.
    leaves: (m,) how many of the releases' own cells were joined into each box.
    """

    lower: Annotated[Floats, Shape("m", "d")]
    upper: Annotated[Floats, Shape("m", "d")]
    sums: Annotated[Floats, Shape("m", "s")]
    noise: Annotated[Singles, Shape("m", "s", DRAWS)]
    located: Annotated[Flags, Shape("m")]
    people: Annotated[Floats, Shape("m", signed=False)]
    leaves: Annotated[Floats, Shape("m", signed=False)]

    @cached_property
    def cells(self) -> Cells:
        boxes = Boxes(self.domain, self.lower, self.upper)
        noise = Simulated(self.noise, bool(self.laplace))
        return Cells.everywhere(boxes, self.sums, noise, self.located, self.people)

    def estimate(self, question: Question) -> Estimate:
        return self.cells.mean(self._value(question), self.cells.boxes.bounds(question))

    def reduced(self, part: float = 1.0) -> Self:
        pool = self._joined(self._groups(int(part * MOST_BOXES)))
        return replace(pool, **groups.arrays) if (groups := self._grouped(part)) else pool

    def check(self) -> None:
        """A stream's small periods have boxes but no points, which `Pool.check` would refuse."""
        outside = np.abs([self.lower, self.upper]) > self.domain.half_widths + BORDER_SLACK
        if not len(self.sums) or outside.any() or (self.lower > self.upper).any():
            raise ValueError("There is no box, or one is outside the domain.")
        if self.sums.shape[1] != 1 + self.domain.dimension:
            raise ValueError("The sums have the wrong shape.")
        if len(self.points):
            super().check()

    def _groups(self, most: int) -> Ints:
        """Boxes go together if they are one node of the tree, or lie in one with few leaves."""
        layout = Layout(self.domain.half_widths)
        keys, depths = nodes_of(layout, self.lower, self.upper)
        names = _names(keys, depths, self.located)
        _, firsts, groups = np.unique(names, return_index=True, return_inverse=True)
        if len(firsts) <= most:
            return groups
        keys, depths, located = keys[firsts], depths[firsts], self.located[firsts]
        order, leaves = keys.argsort(), np.bincount(groups, self.leaves + 1e-9)
        marks, running = keys[order], np.append(0, leaves[order].cumsum())

        def lifted(limit: float) -> Ints:
            def is_full(first: Ints, end: Ints) -> Flags:
                return running[marks.searchsorted(end)] - running[marks.searchsorted(first)] > limit

            starts = halve(is_full, layout.depth)
            floors = depths_of(starts)[starts.searchsorted(keys, side="right") - 1]
            names = _names(keys, np.minimum(depths, floors), located)
            return np.unique(names, return_inverse=True)[1]

        limit = running[-1] / most
        while (nodes := lifted(limit)).max() >= most:
            limit *= 1.3
        return nodes[groups]

    def _joined(self, groups: Ints) -> Self:
        order, add = groups.argsort(), summing(groups)
        firsts = np.searchsorted(groups[order], np.arange(add.shape[0]))
        lower = np.minimum.reduceat(self.lower[order], firsts)
        upper = np.maximum.reduceat(self.upper[order], firsts)
        sides = np.maximum(upper - lower, 1e-200)[groups]
        shifts = (self.lower - lower[groups] + (self.upper - upper[groups])) / sides
        scales = (self.upper - self.lower) / sides

        def lifted(sums: Floats | Singles) -> Floats:
            moved = sums.copy()
            moved[:, 1:] *= scales[:, :, None].astype(sums.dtype)
            moved[:, 1:] += shifts[:, :, None].astype(sums.dtype) * sums[:, :1]
            return (add @ moved.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])

        return replace(
            self,
            lower=lower,
            upper=upper,
            sums=lifted(self.sums[:, :, None])[:, :, 0],
            noise=lifted(self.noise).astype(np.float32),
            located=self.located[order[firsts]],
            people=add @ self.people,
            leaves=add @ self.leaves,
        )


def nodes_of(layout: Layout, lower: Floats, upper: Floats) -> tuple[Ints, Ints]:
    """The key of each box's middle, and the depth of the smallest nodes that are as large as it."""
    sides = (upper - lower).T * (1 - 1e-5)  # They are differences of rounded corners.
    fits = [
        np.searchsorted(-nodes, -own, side="right") - 1
        for nodes, own in zip(layout.sides.T, sides, strict=True)
    ]
    keys = layout.keys(np.ascontiguousarray((lower + upper).T / 2))
    return keys, np.clip(np.min(fits, axis=0), 0, DEEPEST)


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


def _names(keys: Ints, depths: Ints, located: Flags) -> Ints:
    """No two nodes have the same middle key, and its last bit is free."""
    sizes = END >> depths
    return (keys & -sizes) + (sizes >> 1) + located
