"""A summary that can be added to another and made smaller, and still knows its own errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from privopt.cluster.summaries.histogram import LARGEST
from privopt.cluster.summaries.intervals import (
    ALLOWANCE,
    COVERAGE_ALLOWANCE,
    LEAST_SIDE,
    Z,
    mean_interval,
    score_cells,
)
from privopt.numerics.arrays import Floats, Ints, Singles
from privopt.numerics.bisection import group_points, summing
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign
from privopt.siting.summary import Shape, Summary

# Simulated draws of the noise, and Student's 97.5% point for a deviation taken from that many.
DRAWS = 16
STUDENT = 2.12
# A pool keeps this many coordinates, within these numbers of points.
VALUES = 2**19
FEWEST_POINTS, MOST_POINTS = 1024, 8192
# A point that may hold people, for all the noise shows, counts as this many deviations of them.
UNSEEN = 0.1
# People who are moved to their group's mean may be misplaced by this part of the way.
GROUPING_SLACK = 0.1

PER_POINT = ("points", "weights", "counts", "noise", "spreads", "slacks", "stakes", "reaches")


@dataclass(frozen=True, repr=False, eq=False)
class Pool(Summary):
    """m weighted points. Lengths are in the domain's unit.

    points: (m, e) in embedded coordinates.
    weights, counts: (m,) the best guess at each point's people, and a signed, unbiased one.
    noise: (m, DRAWS) public simulations of the counts' noise. They add up as the noise does, so
        they keep its correlations when cells overlap.
    spreads: (m,) the root mean square distance of the people from their point.
    slacks: (m,) how far they may all be misplaced in the same way, which never cancels.
    stakes, reaches: (m,) for errors that cancel between the cells of a tree: the square of a
        cell's people over all the people in its release, and the cell's radius.
    total_deviation: () the noise in the sum of the weights.
    origins: a fingerprint of each release or stream that the pool holds.
    """

    method = "pool"
    largest = LARGEST

    points: Annotated[Floats, Shape("m", "e")]
    weights: Annotated[Floats, Shape("m", signed=False)]
    counts: Annotated[Floats, Shape("m")]
    noise: Annotated[Singles, Shape("m", DRAWS)]
    spreads: Annotated[Floats, Shape("m", signed=False)]
    slacks: Annotated[Floats, Shape("m", signed=False)]
    stakes: Annotated[Floats, Shape("m", signed=False)]
    reaches: Annotated[Floats, Shape("m", signed=False)]
    total_deviation: Annotated[Floats, Shape(signed=False)]
    origins: Annotated[Ints, Shape("r")]

    @classmethod
    def of(cls, pools: Sequence[Self]) -> Self:
        """The union of pools whose noise is independent."""
        arrays = (np.concatenate([getattr(pool, name) for pool in pools]) for name in PER_POINT)
        return cls(
            pools[0].domain,
            **dict(zip(PER_POINT, arrays, strict=True)),
            total_deviation=np.array(np.linalg.norm([pool.total_deviation for pool in pools])),
            origins=np.unique(np.concatenate([pool.origins for pool in pools])),
        )

    def reduced(self, part: float = 1.0) -> Self:
        """Join nearby points until at most this part of the usual number is left."""
        most = int(part * np.clip(VALUES // self.domain.dimension, FEWEST_POINTS, MOST_POINTS))
        if len(self.points) <= most:
            return self
        # The padding gives a place to a group in which nobody is thought to be.
        unseen = UNSEEN * np.sqrt(self._variances)
        masses = self.weights + 1e-6 * unseen + 1e-15 * self.weights.sum()
        groups = group_points(self.points, masses + unseen, most)
        add = summing(groups)
        shares = masses / (add @ masses)[groups]
        points = add @ (shares[:, None] * self.points)
        lost = add @ (shares * ((self.points - points[groups]) ** 2).sum(axis=1))
        at_stake = self.stakes + 1e-30 * shares
        return replace(
            self,
            points=points,
            weights=add @ self.weights,
            counts=add @ self.counts,
            noise=(add @ self.noise).astype(np.float32),
            spreads=np.sqrt(add @ (shares * self.spreads**2) + lost),
            slacks=np.hypot(add @ (shares * self.slacks), GROUPING_SLACK * np.sqrt(lost)),
            stakes=add @ self.stakes,
            reaches=np.sqrt(add @ (at_stake * self.reaches**2) / (add @ at_stake) + lost),
        )

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        points = self.domain.unembed(self.points[kept])
        return self.domain.nearest_inside(points), self.weights[kept]

    def estimate(self, question: Question) -> Estimate:
        """As for a tree, with the releases' errors of place taken to agree."""
        weights, total, no_spread = self.weights, self.weights.sum(), np.zeros(len(self.weights))
        scores = score_cells(question, self._scattered, self.slacks, no_spread)
        wide = score_cells(question, self._scattered, self.reaches, no_spread)
        value = float(weights @ scores.likely / total)
        excess = scores.likely - value
        error = self.counts @ excess

        sites = assign(self.domain, self._scattered, question.sites)[0]
        stakes = total * self.stakes + Z**2 * self._variances
        squares = np.bincount(sites, stakes * (wide.most - wide.least) ** 2)
        allowance = ALLOWANCE if question.radius is None else COVERAGE_ALLOWANCE
        margin = np.sqrt(squares).sum() * allowance + self.noise_margin(excess)
        below = margin + weights @ (scores.likely - scores.least)
        above = margin + weights @ (scores.most - scores.likely)

        low = min(scores.least.min(), wide.least.min())
        high = max(scores.most.max(), wide.most.max())
        sides = max(below - error, LEAST_SIDE * below), max(above + error, LEAST_SIDE * above)
        fewest = float(total - Z * self.total_deviation)
        return mean_interval(Estimate(value, low, high), *sides, fewest)

    def noise_margin(self, weights: Floats) -> float:
        """The noise in a weighted sum of the counts, at 95%."""
        return STUDENT * float(np.sqrt(np.mean((weights @ self.noise) ** 2)))

    @cached_property
    def _variances(self) -> Floats:
        return np.einsum("ij,ij->i", self.noise, self.noise).astype(np.float64) / DRAWS

    @cached_property
    def _scattered(self) -> Floats:
        """The points, with their spread put back. That would mislead a solver."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], self.points.shape)
        return self.points + signs * self.spreads[:, None] / np.sqrt(self.points.shape[1])

    def count(self) -> Estimate:
        raise NotImplementedError

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        return 0 * loads, 0 * loads + np.inf

    def check(self) -> None:
        if not self.weights.any() or not self.origins.size:
            raise ValueError("No point has any weight, or the pool has no origin.")
