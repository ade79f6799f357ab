"""Ranking each group's words by their noisy counts. This is post-processing."""

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import tail_deviations

# The chance that a group lists any word that none of its people used.
STRAY_RISK = 0.02


def lifts(counts: Floats, deviation: float) -> Floats:
    """(groups, words): a word's part of its group's words, over its part of everybody's.

    It is 0 for a count that does not stand out from the noise.
    """
    least = tail_deviations(STRAY_RISK / max(counts.shape[1], 1), laplace=False) * deviation
    seen = np.where(counts > least, counts, 0)
    # Sums of all the noisy counts are unbiased, but those of rare words can fall below their parts.
    groups, words = (np.maximum(counts.sum(axis), seen.sum(axis)) for axis in (1, 0))
    expected = np.outer(groups, words)
    return np.divide(seen * groups.sum(), expected, out=np.zeros(seen.shape), where=seen > 0)


def scores(counts: Floats, lifts: Floats) -> Floats:
    """The weighted log-lift. A word that all groups use alike gets 0, so no stop list is needed."""
    return counts * np.log(np.maximum(lifts, 1))


def ranked(scores: Floats, most: int) -> list[Ints]:
    """Each group's best words, among those with a score."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :most]
    return [order[own[order] > 0] for order, own in zip(best, scores, strict=True)]
