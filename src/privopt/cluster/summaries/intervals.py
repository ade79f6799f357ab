"""What the summaries' intervals share. Each bounds a sum over people, and then divides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS, Estimate
from privopt.siting.cost_query import Question, assign, farthest

Z = GAUSSIAN_DEVIATIONS
# The allowance for where people stand within a tree's leaves, as a part of the score's range over
# a leaf. benchmarks/intervals.py measures the cover that it gives.
ALLOWANCE = 0.2
# A coverage optimiser also picks its discs' edges to suit the noise.
COVERAGE_ALLOWANCE = 0.45
# The value draws on every round, so this part of the margin stays on each side of it.
LEAST_SIDE = 0.25

# From a weight for each cell to the noise in the weighted sum of counts, at 95%.
Margin = Callable[[Floats], float]


def mean_interval(possible: Estimate, below: float, above: float, fewest: float) -> Estimate:
    """Narrow `possible`, which is a mean with the least and most that anybody can score.

    below, above: how far the sum over people of (score - mean) may lie on each side of 0.
    fewest: a lower bound on the number of people.
    """
    value, low, high = possible
    # When there may be nobody at all, the interval stays open to every possible score.
    if fewest > 0:
        low, high = max(low, value - below / fewest), min(high, value + above / fewest)
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def bounded_mean(
    value: float, least: Floats, most: Floats, counts: Floats, margin: Margin, fewest: float
) -> Estimate:
    """The interval for a mean when everybody in a cell scores from its `least` to its `most`.

    The mean exceeds `value` by at most Σ people in a cell × (most - value), over all people. The
    signed counts give that sum without bias and with a known variance. The lower end is the same.
    """
    below, above = (float(counts @ gap) + margin(gap) for gap in (value - least, most - value))
    return mean_interval(Estimate(value, least.min(), most.max()), below, above, fewest)


def independent_noise(deviations: Floats | float, multiple: float = Z) -> Margin:
    return lambda weights: multiple * float(np.linalg.norm(deviations * weights))


@dataclass(frozen=True, repr=False)
class Scores:
    """For each cell: the likely score of a person there, and the least and most that it can be."""

    likely: Floats
    least: Floats
    most: Floats


def score_cells(question: Question, embedded: Floats, radii: Floats, spreads: Floats) -> Scores:
    def distances(sites: Floats) -> Floats:
        return assign(question.domain, embedded, sites)[1]

    def possible(sites: Floats, lengths: Floats) -> Floats:
        return np.minimum(lengths, farthest(question.domain, sites))

    def near(lengths: Floats) -> Floats:
        return question.score(np.maximum(lengths - radii, 0))

    def most_lost(sites: Floats, lengths: Floats, others: Floats, other_lengths: Floats) -> Floats:
        """The most that a score can worsen by when `sites` take the place of `others`.

        Only people whose nearest site goes can lose, and by no more than the way to its stand-in.
        """
        sign = 1 if question.radius is None else -1
        longest = possible(sites, lengths + radii)
        far = question.score(longest)
        gaps = assign(question.domain, question.domain.embed(others), sites)[1]
        lost = sign * (far - near(other_lengths))
        if not gaps.any():
            return np.minimum(lost, 0)
        lost = np.minimum(lost, np.maximum(sign * (far - near(distances(others[gaps > 0]))), 0))
        if question.radius is None:
            return np.minimum(lost, far - near(longest + radii - gaps.max()))
        return lost

    own = distances(question.sites)
    likely = question.score(possible(question.sites, np.hypot(own, spreads)))
    if question.rival is None:
        ends = near(own), question.score(possible(question.sites, own + radii))
    else:
        rival = distances(question.rival)
        likely -= question.score(possible(question.rival, np.hypot(rival, spreads)))
        lost = most_lost(question.sites, own, question.rival, rival)
        gained = most_lost(question.rival, rival, question.sites, own)
        ends = (-gained, lost) if question.radius is None else (-lost, gained)
    return Scores(likely, np.minimum(*ends), np.maximum(*ends))
