"""What the tree releases: its last partition with noisy counts, and the intervals they give.

An estimate's error is Σ people in a leaf × (their mean score - the estimate), over all people. The
last round's signed counts give that sum without bias and with a known variance, but for where
people stand within each leaf. An allowance covers that, and that sites chosen from a coreset score
better on it than on the real people.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from privopt.cluster.summaries.intervals import (
    ALLOWANCE,
    COVERAGE_ALLOWANCE,
    LEAST_SIDE,
    Z,
    mean_interval,
)
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign, farthest
from privopt.siting.summary import Shape, Summary

# Rounded coordinates can put everybody off-centre the same way, by up to this part of the score's
# range over a leaf.
DRIFT = 0.05
# Corners are sums of halved sides, and may round to just past the border.
BORDER_SLACK = 1e-9
# Far above any count of people, and low enough to square.
LARGEST = 1e30


class _Service:
    """How one placement serves each point, and how its score could differ across the leaf."""

    def __init__(self, question: Question, sites: Floats, points: Floats, reaches: Floats) -> None:
        self.sites = question.domain.embed(sites)
        self.labels, self.distances = assign(question.domain, points, sites)
        self.scores = question.score(self.distances)
        near = question.score(np.maximum(self.distances - reaches, 0))
        far = question.score(self.distances + reaches)
        self.ranges = np.abs(near - far)
        longest = np.minimum(self.distances + reaches, farthest(question.domain, sites))
        far = question.score(longest)
        self.least, self.most = min(near.min(), far.min()), max(near.max(), far.max())

    def scatter(self, stakes: Floats) -> float:
        """Errors may cancel among one site's leaves, but an optimiser lines the sites up."""
        return np.sqrt(np.bincount(self.labels, stakes * self.ranges**2)).sum()


@dataclass(frozen=True, repr=False, eq=False)
class TreeSummary(Summary):
    """m leaves and p points, in unit coordinates and in depth-first order.

    lower, upper: (m, d) corners. The leaves tile the domain's bounding box.
    counts: (m,) each leaf's people plus independent noise; may be negative.
    deviations: the standard deviations of a count and of the sum of the weights.
    points, weights: (p, d) and (p,), the best guess at where the people are.
    leaves: (p,) each point's leaf. Every leaf has a point, though it may weigh nothing.
    """

    method = "tree"
    largest = LARGEST

    lower: Annotated[Floats, Shape("m", "d")]
    upper: Annotated[Floats, Shape("m", "d")]
    counts: Annotated[Floats, Shape("m")]
    deviations: Annotated[Floats, Shape(2)]
    points: Annotated[Floats, Shape("p", "d")]
    weights: Annotated[Floats, Shape("p")]
    leaves: Annotated[Ints, Shape("p")]

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        return self._inside(self.points[kept]), self.weights[kept]

    def rectangles(self) -> tuple[Floats, Floats, Floats]:
        """The leaves' lower and upper corners in user coordinates, and the people in each.

        Across the antimeridian, longitudes run on past 180, so that lower stays below upper.
        """
        center, scale = self.domain.center, self.domain.scale
        people = np.asarray(np.bincount(self.leaves, self.weights), np.float64)
        return self.lower / scale + center, self.upper / scale + center, people

    def balls(self) -> tuple[Floats, Floats]:
        """Each leaf's middle in user coordinates, and the straight way from it to its corners."""
        lower, upper, _ = self.rectangles()
        middles = (lower + upper) / 2
        gaps = self.domain.embed(np.array([lower, upper])) - self.domain.embed(middles)
        return middles, np.linalg.norm(gaps, axis=2).max(axis=0)

    def estimate(self, question: Question) -> Estimate:
        own = _Service(question, question.sites, self._embedded, self._reaches)
        if question.rival is None:
            scores, least, most = own.scores, own.least, own.most
            scatter, ranges = own.scatter(self._stakes), own.ranges
        else:
            rival = _Service(question, question.rival, self._embedded, self._reaches)
            scores = own.scores - rival.scores
            least, most = own.least - rival.most, own.most - rival.least
            unshared = self._unshared(question, own, rival)
            stakes = self._stakes * unshared
            scatter = np.hypot(own.scatter(stakes), rival.scatter(stakes))
            ranges = np.maximum(own.ranges, rival.ranges) * np.sqrt(unshared)

        total = self.weights.sum()
        value = float(self.weights @ scores / total)
        excess = np.bincount(self.leaves, self._shares * scores) - value
        error = self.counts @ excess
        noise = self.deviations[0] * np.linalg.norm(excess)
        margin = np.hypot(Z * noise, DRIFT * (self.weights @ ranges))
        margin += scatter * (ALLOWANCE if question.radius is None else COVERAGE_ALLOWANCE)
        sides = max(margin - error, LEAST_SIDE * margin), max(margin + error, LEAST_SIDE * margin)
        return mean_interval(Estimate(value, least, most), *sides, total - Z * self.deviations[1])

    def check(self) -> None:
        if not np.array_equal(np.unique(self.leaves), np.arange(len(self.counts))):
            raise ValueError("The points do not match the leaves.")
        if self.weights.min() < 0 or self.weights.max() == 0 or self.deviations.min() <= 0:
            raise ValueError("A weight or a deviation is out of range.")
        outside = np.abs([self.lower, self.upper]) > self.domain.half_widths + BORDER_SLACK
        lower, upper = self.lower[self.leaves], self.upper[self.leaves]
        astray = (self.points < lower - BORDER_SLACK) | (self.points > upper + BORDER_SLACK)
        if outside.any() or astray.any():
            raise ValueError("A leaf is outside the domain, or a point outside its leaf.")

    def _inside(self, unit: Floats) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(unit))

    def _unshared(self, question: Question, own: _Service, rival: _Service) -> Floats:
        """The part of a point's variance that does not cancel when its two sites stand close."""
        gaps = np.linalg.norm(own.sites[own.labels] - rival.sites[rival.labels], axis=1)
        if question.radius is not None:
            return np.minimum(gaps / self._reaches, 1)
        nearer = np.minimum(own.distances, rival.distances)
        return np.minimum(gaps / (nearer + self._reaches), 1) ** 2

    @cached_property
    def _shares(self) -> Floats:
        """Each point's part of its leaf, even where the leaf is taken to be empty."""
        padded = self.weights + 1e-12 * self.weights.sum()
        return padded / np.bincount(self.leaves, padded)[self.leaves]

    @cached_property
    def _stakes(self) -> Floats:
        """Each point's part of the square of the number of people that its leaf may hold."""
        people = np.bincount(self.leaves, self.weights)
        return self._shares * (people**2 + (Z * self.deviations[0]) ** 2)[self.leaves]

    @cached_property
    def _embedded(self) -> Floats:
        return self.domain.embed(self._inside(self.points))

    @cached_property
    def _reaches(self) -> Floats:
        """The distance from the middle of each point's leaf to its corners."""
        domain = self.domain
        corners = domain.embed(domain.from_unit(np.array([self.lower, self.upper])))
        middles = domain.embed(domain.from_unit((self.lower + self.upper) / 2))
        return domain.distance(np.linalg.norm(corners - middles, axis=2).max(axis=0))[self.leaves]
