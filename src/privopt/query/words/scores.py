"""Ranking each group's words by their noisy counts. This is post-processing."""

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import tail_deviations

# The chance that a group lists any word that is no commoner there than elsewhere, roughly.
STRAY_RISK = 0.02


def lifts(counts: Floats, deviation: float) -> Floats:
    """(groups, words): a word's part of its group's words, over its part of everybody's.

    It is 0 unless the count exceeds what everybody's use predicts by clearly more than the noise.
    """
    least = tail_deviations(STRAY_RISK / max(counts.shape[1], 1), laplace=False) * deviation
    seen = np.where(counts > least, counts, 0)
    # Sums of all the noisy counts are unbiased, but those of rare words can fall below their parts.
    groups, words = (np.maximum(counts.sum(axis), seen.sum(axis)) for axis in (1, 0))
    expected = np.outer(groups / (groups.sum() or 1), words)
    return np.divide(counts, expected, out=np.zeros(counts.shape), where=counts > expected + least)


def scores(counts: Floats, lifts: Floats) -> Floats:
    """The weighted log-lift. A word that all groups use alike gets 0, so no stop list is needed.

    A log-lift from n people has an error of about 1 / √n, so this is like a z-score. Weighing by
    the count itself lets "the" and "is" outrank a topic's own words.
    """
    return np.sqrt(np.maximum(counts, 0)) * np.log(np.maximum(lifts, 1))


def ranked(scores: Floats, most: int) -> list[Ints]:
    """Each group's best words, among those with a score."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :most]
    return [order[own[order] > 0] for order, own in zip(best, scores, strict=True)]
