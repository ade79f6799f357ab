"""Revising a guess at the people in each cell by noisy counts. It sees only noisy values.

Raising each negative count to zero would put 0.4 deviations of people in every empty cell. Instead
negative counts cancel positive ones nearby: space is halved again and again, and each part's people
are divided between its halves by their signed sums, in which the noise averages out.

A cell's people are its guess times an unknown ratio. How the ratios are distributed is fitted to
all the cells at once, so a guess that is mostly right, or mostly empty, is found to be so.
"""

import numpy as np

from privopt.cluster.summaries.weights import divide
from privopt.numerics.arrays import Floats

RATIOS = 2.0 ** np.arange(-7, 11)
# Each ratio stands for a normal distribution this wide, relative to itself.
WIDTH = 0.35
# The fit starts from, and is drawn towards, this many cells' worth of ratios near 1.
PRIOR_CELLS = 4.0
PRIOR = 1 / (1 + np.log2(RATIOS) ** 2) / np.maximum(RATIOS, 1)
FITTING_TURNS = 12
GROUP_CELLS, MOST_GROUPS = 24, 8
# Pooled counts can take a cell down to the root of this part of its own estimate.
LEAST_POOLED = 0.1


def revise(
    middles: Floats, volumes: Floats, guess: Floats, counts: Floats, deviation: float
) -> Floats:
    """A better, and still positive, guess for m cells with these (m, d) middles."""
    people, groups = np.empty(len(guess)), min(len(guess) // GROUP_CELLS + 1, MOST_GROUPS)
    # Guesses err differently in town and country, so cells are fitted in groups of like density.
    for cells in np.array_split(np.argsort(volumes / guess), groups):
        people[cells] = _posterior(guess[cells], counts[cells], deviation)
    # Each cell's own count cannot show that a whole district is empty, but their sum can.
    pooled = divide(middles, counts, np.ones(len(counts)), people.sum())
    blend = np.sqrt(people) * np.sqrt(pooled + LEAST_POOLED * people)
    return blend * (people.sum() / blend.sum())


def _posterior(guess: Floats, counts: Floats, deviation: float) -> Floats:
    means = guess[:, None] * RATIOS
    doubts = (WIDTH * means) ** 2
    variances, surprises = doubts + deviation**2, counts[:, None] - means
    logs = -(surprises**2 / variances + np.log(variances)) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    mixture = prior = PRIOR * (PRIOR_CELLS / PRIOR.sum())
    for _ in range(FITTING_TURNS):
        mixture = prior + mixture * (1 / (likelihoods @ mixture) @ likelihoods)
    chances = likelihoods * mixture
    people = (chances * (means + surprises * doubts / variances)).sum(axis=1) / chances.sum(axis=1)
    # A count beyond every ratio speaks for itself.
    people = np.where(counts > 10 * deviation + means[:, -1], counts, people)
    return np.maximum(people, np.minimum(guess * RATIOS[0], deviation))
