"""Estimating amounts that cannot be negative from noisy ones, by empirical Bayes.

Most vertices have no edges to most blocks. Clipping their noisy counts at zero would invent edges.
"""

import numpy as np
from scipy.special import ndtr

from privopt.arrays import Floats

# The grid is in units of the noise's deviation / √2. Beyond its reach a count is left as it is.
STEP, REACH = 0.125, 12
ROUNDS = 100
SEEN = np.arange(0, REACH + STEP / 2, STEP)
TRUE = np.concatenate([[0, 1 / 32, 1 / 16], SEEN[1:]])
# A row's scale does not matter. The first stands for every count up to zero.
LAPLACE = np.exp(-np.abs(SEEN[:, None] - TRUE))
GAUSSIAN = np.vstack([ndtr(-TRUE / np.sqrt(2)), np.exp(-((SEEN[1:, None] - TRUE) ** 2) / 4)])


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
