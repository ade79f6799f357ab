"""What the tree releases: its last partition with noisy counts, and the intervals they give.

An estimate's error is Σ people in a leaf × (their mean score - the estimate), over all people. The
last round's signed counts give that sum without bias and with a known variance, but for where
people stand within each leaf. An allowance covers that, and the flattery of a placement that was
optimised on the same noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS, Estimate
from privopt.siting.cost_query import Question, assign, farthest
from privopt.siting.summary import SavedAsFields, check_array

Z = GAUSSIAN_DEVIATIONS
# The allowance, in swings. benchmarks/intervals.py measures the cover that it gives.
ALLOWANCE = 0.2
# A coverage optimiser also picks its discs' edges to suit the noise.
COVERAGE_ALLOWANCE = 0.45
# Rounded coordinates can put everybody off-centre the same way, by up to this part of a swing.
DRIFT = 0.05
# The value draws on every round, so this part of the margin stays on each side of it.
LEAST_SIDE = 0.25
SAVED = ("lower", "upper", "counts", "deviations", "points", "weights", "leaves")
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
        self.swings = np.abs(near - far)
        longest = np.minimum(self.distances + reaches, farthest(question.domain, sites))
        far = question.score(longest)
        self.least, self.most = min(near.min(), far.min()), max(near.max(), far.max())

    def scatter(self, stakes: Floats) -> float:
        """Errors may cancel among one site's leaves, but an optimiser lines the sites up."""
        return np.sqrt(np.bincount(self.labels, stakes * self.swings**2)).sum()


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """m leaves and their p points, in the form that questions need.

    points, weights, leaves: each point's embedded place, people and leaf.
    reaches: (p,) the distance from the middle of the point's leaf to its corners.
    counts, count_deviation: the (m,) signed counts, and their noise.
    total_deviation: the noise in the sum of the weights.
    """

    points: Floats
    weights: Floats
    leaves: Ints
    reaches: Floats
    counts: Floats
    count_deviation: float
    total_deviation: float

    def estimate(self, question: Question) -> Estimate:
        own = _Service(question, question.sites, self.points, self.reaches)
        if question.rival is None:
            scores, least, most = own.scores, own.least, own.most
            scatter, swings = own.scatter(self._stakes), own.swings
        else:
            rival = _Service(question, question.rival, self.points, self.reaches)
            scores = own.scores - rival.scores
            least, most = own.least - rival.most, own.most - rival.least
            unshared = self._unshared(question, own, rival)
            stakes = self._stakes * unshared
            scatter = np.hypot(own.scatter(stakes), rival.scatter(stakes))
            swings = np.maximum(own.swings, rival.swings) * np.sqrt(unshared)

        total = self.weights.sum()
        value = float(self.weights @ scores / total)
        excess = np.bincount(self.leaves, self._shares * scores) - value
        error = self.counts @ excess
        noise = self.count_deviation * np.linalg.norm(excess)
        margin = np.hypot(Z * noise, DRIFT * (self.weights @ swings))
        margin += scatter * (ALLOWANCE if question.radius is None else COVERAGE_ALLOWANCE)
        # When there may be nobody at all, the interval opens up to every possible score.
        fewest = total - Z * self.total_deviation
        if fewest > 0:
            least = max(least, value + min(error - margin, -LEAST_SIDE * margin) / fewest)
            most = min(most, value + max(error + margin, LEAST_SIDE * margin) / fewest)
        return Estimate(value, float(min(least, value)), float(max(most, value)))

    def _unshared(self, question: Question, own: _Service, rival: _Service) -> Floats:
        """The part of a point's variance that does not cancel when its two sites stand close."""
        gaps = np.linalg.norm(own.sites[own.labels] - rival.sites[rival.labels], axis=1)
        if question.radius is not None:
            return np.minimum(gaps / self.reaches, 1)
        nearer = np.minimum(own.distances, rival.distances)
        return np.minimum(gaps / (nearer + self.reaches), 1) ** 2

    @cached_property
    def _shares(self) -> Floats:
        """Each point's part of its leaf, even where the leaf is taken to be empty."""
        padded = self.weights + 1e-12 * self.weights.sum()
        return padded / np.bincount(self.leaves, padded)[self.leaves]

    @cached_property
    def _stakes(self) -> Floats:
        """Each point's part of the square of the number of people that its leaf may hold."""
        people = np.bincount(self.leaves, self.weights)
        return self._shares * (people**2 + (Z * self.count_deviation) ** 2)[self.leaves]


@dataclass(frozen=True, repr=False, eq=False)
class TreeSummary(SavedAsFields):
    """m leaves and p points, in unit coordinates and in depth-first order.

    lower, upper: (m, d) corners. The leaves tile the domain's bounding box.
    counts: (m,) each leaf's people plus independent noise; may be negative.
    deviations: the standard deviations of a count and of the sum of the weights.
    points, weights: (p, d) and (p,), the best guess at where the people are.
    leaves: (p,) each point's leaf. Every leaf has a point, though it may weigh nothing.
    """

    method: ClassVar[str] = "tree"

    domain: Domain
    lower: Floats
    upper: Floats
    counts: Floats
    deviations: Floats
    points: Floats
    weights: Floats
    leaves: Ints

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

    def estimate(self, question: Question) -> Estimate:
        return self._evidence.estimate(question)

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        m, p, d = arrays["counts"].size, arrays["weights"].size, domain.dimension
        for name, shape in zip(
            SAVED, [(m, d), (m, d), (m,), (2,), (p, d), (p,), (p,)], strict=True
        ):
            dtype = np.int64 if name == "leaves" else np.float64
            check_array(arrays[name], shape, dtype, largest=LARGEST)
        tree = cls(domain, *(arrays[name] for name in SAVED))
        if not np.array_equal(np.unique(tree.leaves), np.arange(m)):
            raise ValueError("The points do not match the leaves.")
        if tree.weights.min() < 0 or tree.weights.max() == 0 or tree.deviations.min() <= 0:
            raise ValueError("A weight or a deviation is out of range.")
        outside = np.abs([tree.lower, tree.upper]) > domain.half_widths + BORDER_SLACK
        astray = (tree.points < tree.lower[tree.leaves] - BORDER_SLACK) | (
            tree.points > tree.upper[tree.leaves] + BORDER_SLACK
        )
        if outside.any() or astray.any():
            raise ValueError("A leaf is outside the domain, or a point outside its leaf.")
        return tree

    def _inside(self, unit: Floats) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(unit))

    @cached_property
    def _evidence(self) -> Evidence:
        domain = self.domain
        corners = domain.embed(domain.from_unit(np.array([self.lower, self.upper])))
        middles = domain.embed(domain.from_unit((self.lower + self.upper) / 2))
        reaches = domain.distance(np.linalg.norm(corners - middles, axis=2).max(axis=0))
        embedded = domain.embed(self._inside(self.points))
        return Evidence(
            embedded, self.weights, self.leaves, reaches[self.leaves], self.counts, *self.deviations
        )
