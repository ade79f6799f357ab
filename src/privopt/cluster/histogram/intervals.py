"""95% intervals from noisy counts of cells with known radii.

By the triangle inequality, a cell's radius bounds the score of everybody in it. So the mean score
exceeds any value v by at most Σ people in a cell × (its highest score - v), over all people. The
signed counts give that sum without bias and with a known variance. The lower end is the same.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.question import Question, assign, farthest
from privopt.cluster.tree.intervals import Z
from privopt.estimate import Estimate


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


def estimate(
    scores: Scores, weights: Floats, counts: Floats, deviations: Floats, total_deviation: float
) -> Estimate:
    value = float(np.average(scores.likely, weights=weights))
    low, high = scores.least.min(), scores.most.max()
    # When there may be nobody at all, the interval opens up to every possible score.
    fewest = weights.sum() - Z * total_deviation
    if fewest > 0:
        below, above = (
            (counts @ excess + Z * np.linalg.norm(deviations * excess)) / fewest
            for excess in (value - scores.least, scores.most - value)
        )
        low, high = max(low, value - below), min(high, value + above)
    return Estimate(value, float(min(low, value)), float(max(high, value)))
