"""95% intervals from the leaves of a tree.

The error of an estimate is Σ people in a leaf × (their mean score - the estimate) / all people.
The last round's signed counts give that sum without bias, and with a known variance, but for where
people stand within each leaf. An allowance covers that, and the flattery of a placement that was
optimised on the same noise.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats, Ints, Labels
from privopt.cluster.question import Estimate, Question, assign

Z = 1.96
# The allowance, in swings. benchmarks/intervals.py measures the cover that it gives.
ALLOWANCE = 0.4


@dataclass(frozen=True)
class Evidence:
    """m leaves and their p points, as every question needs them.

    embedded, weights, leaves: each point's place, people and leaf.
    reaches: (p,) the distance from the middle of the point's leaf to its corners.
    counts, count_deviation: (m,) signed counts, and their noise.
    total_deviation: the noise in the sum of the weights.
    """

    embedded: Floats
    weights: Floats
    leaves: Ints
    reaches: Floats
    counts: Floats
    count_deviation: float
    total_deviation: float

    def __post_init__(self) -> None:
        pass


def estimate(evidence: Evidence, question: Question) -> Estimate:
    e = evidence
    total = e.weights.sum()
    people = np.bincount(e.leaves, e.weights)
    padded = e.weights + 1e-12 * total
    shares = padded / np.bincount(e.leaves, padded)[e.leaves]
    stakes = shares * (people**2 + e.count_deviation**2)[e.leaves]

    def served(sites):
        labels, distances = assign(question.domain, e.embedded, sites)
        near, far = np.maximum(distances - e.reaches, 0), distances + e.reaches
        a, b = question.score(near), question.score(far)
        return labels, distances, question.score(distances), a, b

    labels, distances, scores, a, b = served(question.sites)
    swings = (a - b) ** 2
    least, most = min(a.min(), b.min()), max(a.max(), b.max())
    if question.rival is None:
        allowance = np.sqrt(np.bincount(labels, stakes * swings)).sum()
    else:
        l2, d2, s2, a2, b2 = served(question.rival)
        scores = scores - s2
        least, most = least - max(a2.max(), b2.max()), most - min(a2.min(), b2.min())
        dom = question.domain
        gaps = dom.distance(np.linalg.norm(dom.embed(question.sites)[labels] - dom.embed(question.rival)[l2], axis=1))
        if question.radius is None:
            stakes = stakes * np.minimum(gaps / (np.minimum(distances, d2) + e.reaches), 1) ** 2
        else:
            stakes = stakes * np.minimum(gaps / e.reaches, 1)
        allowance = np.hypot(np.sqrt(np.bincount(labels, stakes * swings)).sum(), np.sqrt(np.bincount(l2, stakes * (a2 - b2) ** 2)).sum())
    value = float(e.weights @ scores / total)
    excess = np.bincount(e.leaves, shares * scores) - value
    shift = e.counts @ excess
    noise = e.count_deviation * np.linalg.norm(excess)
    global LAST
    LAST = shift / total, noise / total, allowance / total
    margin = Z * noise + ALLOWANCE * allowance
    fewest = max(total - Z * e.total_deviation, 1e-9 * total)
    return Estimate(value, float(max(value + min(shift - margin, 0) / fewest, least)), float(min(value + max(shift + margin, 0) / fewest, most)))
