"""A sparse graph from randomised response, in which most reported edges may be false.

The directions that stand out of the noise's spectrum give each reported pair a prior, and Bayes'
rule its chance of being true. Those chances are fitted to the estimated degrees and then drawn.
"""

import math

import numpy as np
from scipy import sparse

from privopt.arrays import Floats, Ints, Singles

RANK, POWER_STEPS, FITTING_ROUNDS = 48, 5, 30
PAIRS_AT_ONCE = 2**15


def likely_edges(
    reported: sparse.csr_array, chance: float, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Choose among the `reported` pairs, which lie above the diagonal."""
    count = reported.shape[0]
    low, high = (end.astype(np.int64) for end in reported.nonzero())
    reports = np.bincount(low, minlength=count) + np.bincount(high, minlength=count)
    degrees = (reports - chance * (count - 1)) / (1 - 2 * chance)
    if degrees.sum() <= 0:
        return low[:0], high[:0]
    variance = chance * (1 - chance) / (1 - 2 * chance) ** 2
    priors = _low_rank(reported, chance, math.sqrt(variance * count), low, high, rng)
    priors = np.clip(priors, min(degrees.mean() / count, 1) / 10, 0.9)
    odds = priors / (1 - priors) * (1 - chance) / chance

    # As far as the degrees are noise, the priors' own sums stand in for them.
    trust = max(1 - variance * count / max(degrees.var(), 1e-9), 0)
    believed = _at_ends(low, high, odds / (1 + odds), count)
    believed *= degrees.sum() / believed.sum()
    wanted = np.maximum(trust * degrees + (1 - trust) * believed, 1e-3)
    wanted *= degrees.sum() / wanted.sum()
    for _ in range(FITTING_ROUNDS):
        found = _at_ends(low, high, odds / (1 + odds), count)
        factors = np.clip(wanted / (found + 1e-9), 0.25, 4) ** 0.75
        odds *= factors[low] * factors[high]
    # Systematic sampling along the rows strays less from the chances than separate coins would.
    running = np.floor(np.cumsum(odds / (1 + odds)) + rng.random())
    kept = np.diff(running, prepend=0) > 0
    return low[kept], high[kept]


def _at_ends(low: Ints, high: Ints, weights: Floats, count: int) -> Floats:
    return np.add(np.bincount(low, weights, count), np.bincount(high, weights, count))


def _low_rank(
    reported: sparse.csr_array,
    chance: float,
    noise: float,
    low: Ints,
    high: Ints,
    rng: np.random.Generator,
) -> Floats:
    """The denoised matrix at these pairs. Noise alone has eigenvalues up to twice `noise`."""

    def unbiased_times(vectors: Singles) -> Singles:
        product = reported @ vectors + reported.T @ vectors
        return (product - chance * (vectors.sum(axis=0) - vectors)) / (1 - 2 * chance)

    basis = rng.standard_normal((reported.shape[0], RANK), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(unbiased_times(basis))[0]
    # Powers cannot tell an eigenvalue from its negative, but two in a row can.
    basis = np.linalg.qr(np.hstack([basis, unbiased_times(basis)]))[0]
    values, rotation = np.linalg.eigh(basis.T @ unbiased_times(basis))
    clear = np.abs(values) > 2 * noise
    vectors = basis @ rotation[:, clear]
    scaled = vectors * (np.sign(values[clear]) * np.sqrt(values[clear] ** 2 - 4 * noise**2))
    entries = np.empty(len(low))
    for start in range(0, len(low), PAIRS_AT_ONCE):
        span = slice(start, start + PAIRS_AT_ONCE)
        entries[span] = np.einsum("ij,ij->i", scaled[low[span]], vectors[high[span]])
    return entries
