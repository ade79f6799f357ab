"""Estimating the people in each cell from signed noisy counts.

Raising each negative count to zero would put 0.4 deviations of people in every empty cell. Instead
negative counts cancel positive ones nearby: space is halved again and again, and each part's people
are divided between its halves by their signed sums, in which the noise averages out.

A cell's people are its guess times an unknown ratio. How the ratios are distributed is fitted to
all the cells at once, so a guess that is mostly right, or mostly empty, is found to be so.
"""

import numpy as np

from privopt.cluster.partition.pruning import believed
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import Noisy

# Cells that are still together after this many halvings share their people evenly.
MAX_HALVINGS = 200
# In unit coordinates. It gives a cell that is a single point a size to compare.
LEAST_RADIUS = 1e-12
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


def fit_weights(
    points: Floats, counts: Floats, deviations: Floats, radii: Floats, total: float
) -> Floats:
    """(m,) weights that add up to a positive `total`, for cells in unit coordinates."""
    people = divide(points, counts, deviations**2, total)
    return without_doubtful(points, people, counts, deviations, radii)


def without_doubtful(
    points: Floats, people: Floats, counts: Floats, deviations: Floats, radii: Floats
) -> Floats:
    """Give the people of large or remote cells that may be only noise to the other cells."""
    half_sides = np.maximum(radii, LEAST_RADIUS)[:, None] / np.sqrt(points.shape[1])
    standardised = Noisy(counts / deviations, 1.0)
    lower, upper = points - half_sides, points + half_sides
    kept = people * believed(lower, upper, people, deviations, standardised)
    return kept * (people.sum() / kept.sum())


def divide(points: Floats, counts: Floats, variances: Floats, total: float) -> Floats:
    """Share out `total`. Each turn halves every part with people and more than one cell."""
    weights = np.zeros(len(counts))
    cells, sizes, people = np.arange(len(counts)), np.array([len(counts)]), np.array([total])
    for _ in range(MAX_HALVINGS):
        weights[cells] = np.repeat(people / sizes, sizes)
        open_parts = (sizes > 1) & (people > 0)
        if not open_parts.any():
            break
        cells = cells[np.repeat(open_parts, sizes)]
        sizes, people = sizes[open_parts], people[open_parts]
        halves = _halves(points[cells], sizes)
        sums = np.bincount(halves, counts[cells]).reshape(-1, 2)
        noise = np.bincount(halves, variances[cells]).reshape(-1, 2)
        # The least-squares split: the noisier half takes more of the discrepancy.
        first = sums[:, 0] + (people - sums.sum(axis=1)) * noise[:, 0] / noise.sum(axis=1)
        first = np.clip(first, 0, people)
        people = np.column_stack([first, people - first]).ravel()
        cells, sizes = cells[np.argsort(halves, kind="stable")], np.bincount(halves)
    return weights


def _halves(points: Floats, sizes: Ints) -> Ints:
    """For runs of points, 2 × the run + the side of the middle of its longest axis."""
    starts, parts = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    lower, upper = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    axes, rows = (upper - lower).argmax(axis=1)[parts], np.arange(len(points))
    sides = points[rows, axes] > ((lower + upper) / 2)[parts, axes]
    # Points that coincide are parted by their order.
    together = ~np.logical_or.reduceat(sides, starts)[parts]
    return 2 * parts + np.where(together, (rows - starts[parts]) % 2, sides)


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
