"""Least-squares counts of leaves from noisy counts of nested partitions, and their covariance.

Each coarser level measures the sums of runs of leaves. By the Sherman–Morrison formula, one such
measurement takes a term of rank one off the covariance, within its own run (as in Hay, Rastogi,
Miklau and Suciu, "Boosting the Accuracy of Differentially Private Histograms Through Consistency").
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import multiplier


class Hierarchy:
    """The noise in m leaves' counts and summed offsets.

    deviations: (m,) the noise in each leaf's own count.
    firsts: (levels, m) the leaves at which each coarser level's cells begin, finest first.
    coarse: (levels,) the noise in those cells' counts.
    offsets: the noise in each sum of offsets, which is independent of the rest.
    """

    def __init__(
        self, deviations: Floats, firsts: Flags, coarse: Floats, offsets: float, laplace: bool
    ) -> None:
        self.multiplier = multiplier(laplace)
        self._deviations, self._coarse, self._offsets = deviations, coarse, offsets
        self._starts = [np.flatnonzero(level) for level in firsts]
        self._cells = [level.cumsum() - 1 for level in firsts]
        # For each level: the covariance of each leaf with its cell's sum, and the variance of the
        # innovation, which is the cell's own count less that sum.
        self._levels: list[tuple[Floats, Floats]] = []
        shared = deviations**2
        for starts, cells, deviation in zip(self._starts, self._cells, coarse, strict=True):
            variance = np.add.reduceat(shared, starts) + deviation**2
            self._levels.append((shared, variance))
            shared = shared * (deviation**2 / variance)[cells]

    @classmethod
    def flat(cls, deviations: Floats, laplace: bool) -> Self:
        """Independent counts, with no coarser level and no offsets."""
        return cls(deviations, np.empty((0, len(deviations)), np.bool_), np.empty(0), 0.0, laplace)

    def consistent(self, counts: Floats, coarser: Sequence[Floats]) -> Floats:
        """The unbiased estimate of least variance, from each level's own noisy counts."""
        for starts, cells, (shared, variance), measured in zip(
            self._starts, self._cells, self._levels, coarser, strict=True
        ):
            innovation = measured - np.add.reduceat(counts, starts)
            counts = counts + shared * (innovation / variance)[cells]
        return counts

    def covariance(self, forms: Floats) -> Floats:
        """(q, q), of q sums over the leaves, from (q, m, 1 + d) weights of counts and offsets."""
        counts, slopes = forms[:, :, 0], forms[:, :, 1:].reshape(len(forms), -1)
        scaled = counts * self._deviations
        covariance = scaled @ scaled.T + self._offsets**2 * (slopes @ slopes.T)
        for starts, (shared, variance) in zip(self._starts, self._levels, strict=True):
            sums = np.add.reduceat(counts * shared, starts, axis=1)
            covariance -= (sums / variance) @ sums.T
        return covariance

    def count_variances(self, groups: Ints, members: Ints, count: int) -> Floats:
        order = np.lexsort((members, groups))
        groups, leaves = groups[order], members[order]
        variances = np.bincount(groups, self._deviations[leaves] ** 2, count).astype(np.float64)
        new_group = np.diff(groups, prepend=-1) != 0
        for cells, (shared, variance) in zip(self._cells, self._levels, strict=True):
            # In this order, a group's leaves in one cell stand together.
            starts = np.flatnonzero(new_group | (np.diff(cells[leaves], prepend=-1) != 0))
            taken = np.add.reduceat(shared[leaves], starts) ** 2 / variance[cells[leaves[starts]]]
            variances -= np.bincount(groups[starts], taken, count)
        return variances

    def draw(self, rng: np.random.Generator) -> Floats:
        """(m,) a public simulation of the noise in the counts."""
        leaves = rng.normal(0, self._deviations)
        levels = zip(self._coarse, self._starts, strict=True)
        coarser = [rng.normal(0, deviation, len(starts)) for deviation, starts in levels]
        return self.consistent(leaves, coarser)
