"""Empirical Bayes: how far to trust each noisy value, judged from all of them at once.

Clipping noisy counts at zero would put people in empty Voronoi cells, and invent edges between a
graph's communities. Unshrunk shifts would scatter light cells in many dimensions.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from privopt.numerics.arrays import Floats

# Logarithms of a cell's true count over its predicted one, and the priors on them.
LOG_RATIOS = np.linspace(-9, 6, 301)
RATIO_MIDDLES = np.array([-1.5, -0.8, -0.4, -0.2, -0.1, 0, 0.05, 0.1, 0.2])
RATIO_WIDTHS = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 1, 2])
# Further priors hold that these shares of the cells have nobody in them.
EMPTY_SHARES = (0, 0.1, 0.3, 0.6)
# The fewest cells that judge a prior together.
STRATUM = 12
# Logarithms of a cell's squared shift over its variance, and the priors on them.
LOG_SHIFTS = np.linspace(-9, 4, 14)
SHIFT_MIDDLES = np.arange(-4, 1, 0.5)
SHIFT_WIDTHS = np.array([0.7])
# A prior with less than this share of the best one's support is left out.
NEGLIGIBLE = 1e-4
LEAST_LOGARITHM = -100.0
# The grid is in units of the noise's deviation / √2. Beyond its reach a count is left as it is.
STEP, REACH = 0.125, 12
ROUNDS = 100
SEEN = np.arange(0, REACH + STEP / 2, STEP)
TRUE = np.concatenate([[0, 1 / 32, 1 / 16], SEEN[1:]])
# A row's scale does not matter. The first stands for every count up to zero.
LAPLACE = np.exp(-np.abs(SEEN[:, None] - TRUE))
GAUSSIAN = np.vstack([ndtr(-TRUE / np.sqrt(2)), np.exp(-((SEEN[1:, None] - TRUE) ** 2) / 4)])


def student_priors(grid: Floats, middles: Floats, widths: Floats) -> Floats:
    """A prior on the grid for each middle and width. Heavy tails let one cell differ from most."""
    scaled = (grid - middles[:, None, None]) / widths[:, None]
    priors = ((1 + scaled**2 / 3) ** -2).reshape(-1, len(grid))
    return priors / priors.sum(axis=1, keepdims=True)


def posterior(log_likelihoods: Floats, priors: Floats) -> Floats:
    """(cells, grid) probabilities of each cell's value.

    All cells share one of the priors, which are averaged by how well they explain the cells.
    """
    likelihoods = _relative(log_likelihoods)
    evidence = likelihoods @ priors.T
    support = _relative(np.log(evidence).sum(axis=0))
    # Usually a few priors explain the cells far better than the rest.
    heeded = np.flatnonzero(support > NEGLIGIBLE)
    joint = likelihoods * ((support[heeded] / evidence[:, heeded]) @ priors[heeded])
    return joint / joint.sum(axis=1, keepdims=True)


def _relative(logarithms: Floats) -> Floats:
    """Values over the largest in their row, with a floor, since numbers that underflow are slow."""
    return np.exp(np.maximum(logarithms - logarithms.max(axis=-1, keepdims=True), LEAST_LOGARITHM))


def shrunk_counts(noisy: Floats, deviation: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    """Each cell's positive count, and the variance left in it."""
    precise = noisy > 10 * deviation
    if precise.all():
        return noisy, deviation**2
    counts = predicted[:, None] * np.exp(LOG_RATIOS)
    # The grid must reach nobody. If all of it lay far above a precise count, every point would fit
    # equally badly, and the prior alone would fill an empty cell.
    counts[:, 0] = 0
    # The second term allows for the spacing of the grid.
    fit = -0.5 * (counts - noisy[:, None]) ** 2 / (deviation[:, None] ** 2 + (0.015 * counts) ** 2)
    chances = np.zeros_like(fit)
    # The model errs alike in cells of like weight, often by giving all the light ones too many.
    for alike in np.array_split(np.argsort(predicted), np.clip(len(predicted) // STRATUM, 1, 3)):
        if not precise[alike].all():
            chances[alike] = posterior(fit[alike], _count_priors())
    means = (chances * counts).sum(axis=1)
    variances = (chances * (counts - means[:, None]) ** 2).sum(axis=1)
    return np.where(precise, noisy, means), np.where(precise, deviation**2, variances)


@cache
def _count_priors() -> Floats:
    occupied = student_priors(LOG_RATIOS, RATIO_MIDDLES, RATIO_WIDTHS)
    empty = np.eye(1, len(LOG_RATIOS))
    return np.vstack([(1 - share) * occupied + share * empty for share in EMPTY_SHARES])


@cache
def _shift_priors() -> Floats:
    return student_priors(LOG_SHIFTS, SHIFT_MIDDLES, SHIFT_WIDTHS)


def shrunk_shifts(noisy: Floats, noise: Floats, variances: Floats) -> Floats:
    """(cells, d) shifts, each expected to be some multiple of `variances` in square.

    `noise` (cells,) is the variance of the noise on each coordinate.
    """
    # In units of the noise, which keeps single precision safe.
    signal, squares = np.clip([variances, noisy**2] / noise[:, None], 0, 1e30).astype(np.float32)
    total = 1 + np.exp(LOG_SHIFTS, dtype=np.float32)[:, None, None] * signal
    fit = -0.5 * (np.log(total) + squares / total).sum(axis=2, dtype=np.float64)
    chances = posterior(fit.T, _shift_priors())
    return noisy * np.einsum("cg,gcd->cd", chances.astype(np.float32), 1 - 1 / total)


def shrink(
    noisy: Floats, deviation: float, laplace: bool, expected: Floats | None = None
) -> Floats:
    """Posterior means. Cells with a like `expected` amount share a prior, fitted to them by EM."""
    scale, likelihoods = deviation / np.sqrt(2), LAPLACE if laplace else GAUSSIAN
    sizes = np.zeros(noisy.shape) if expected is None else expected / scale
    classes = (np.log2(np.clip(sizes, 2.0**-6, 2.0**5)) * 2 + 12).astype(np.int64)
    cells = classes * len(SEEN) + np.rint(np.clip(noisy / scale, 0, REACH) / STEP).astype(np.int64)
    tallies = np.bincount(cells.ravel(), minlength=(classes.max() + 1) * len(SEEN))
    tallies = tallies.reshape(-1, len(SEEN))
    priors = np.tile(1 / (TRUE + 1 / 8), (len(tallies), 1))
    for _ in range(ROUNDS):
        # The last term keeps a class of few cells from ruling any amount out.
        priors = priors * ((tallies / (priors @ likelihoods.T)) @ likelihoods) + 1 / len(TRUE)
    means = ((priors * TRUE) @ likelihoods.T) / (priors @ likelihoods.T)
    return np.where(noisy > (REACH - 3) * scale, noisy, scale * means.ravel()[cells])
