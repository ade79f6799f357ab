"""95% intervals from the leaves of a tree.

An estimate's error is Σ people in a leaf × (their mean score - the estimate), over all people. The
last round's signed counts give that sum without bias and with a known variance, but for where
people stand within each leaf. An allowance covers that, and the flattery of a placement that was
optimised on the same noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.cluster.question import Question, assign, farthest
from privopt.estimate import GAUSSIAN_DEVIATIONS, Estimate

Z = GAUSSIAN_DEVIATIONS
# The allowance, in swings. benchmarks/intervals.py measures the cover that it gives.
ALLOWANCE = 0.2
# A coverage optimiser also picks its discs' edges to suit the noise.
COVERAGE_ALLOWANCE = 0.45
# Rounded coordinates can put everybody off-centre the same way, by up to this part of a swing.
DRIFT = 0.05
# The value draws on every round, so this part of the margin stays on each side of it.
LEAST_SIDE = 0.25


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
