"""A sparse graph from randomised response, in which most reported edges may be false.

The directions that stand out of the noise's spectrum give each reported pair a prior, and Bayes'
rule its chance of being true. Those directions also group the vertices. The chances are fitted to
the estimated degrees, and to the estimated edges between each two groups, and then drawn. Without
the groups, a small chance on each of very many false reports would fill every community's cut.
"""

import math

import numpy as np
from scipy import sparse

from privopt.arrays import Floats, Ints, Singles
from privopt.graph.shrinkage import shrink

RANK, POWER_STEPS, FITTING_ROUNDS = 48, 5, 30
PAIRS_AT_ONCE = 2**15
GROUPS, GROUPING_ROUNDS = 24, 15
# The reports may not allow both fits. The last rounds fit the degrees alone, for the sake of hubs.
DEGREE_ROUNDS = 10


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
    vectors, values = _low_rank(reported, chance, math.sqrt(variance * count), rng)
    priors = _entries(vectors, values, low, high)
    priors = np.clip(priors, min(degrees.mean() / count, 1) / 10, 0.9)
    odds = priors / (1 - priors) * (1 - chance) / chance

    # As far as the degrees are noise, the priors' own sums stand in for them.
    trust = max(1 - variance * count / max(degrees.var(), 1e-9), 0)
    believed = _at_ends(low, high, odds / (1 + odds), count)
    believed *= degrees.sum() / believed.sum()
    wanted = np.maximum(trust * degrees + (1 - trust) * believed, 1e-3)
    wanted *= degrees.sum() / wanted.sum()
    groups = _groups(vectors * np.sqrt(np.abs(values)), rng)
    cells, between = _between(groups, low, high, chance, math.sqrt(variance))
    between *= degrees.sum() / 2 / between.sum()
    for turn in range(FITTING_ROUNDS):
        if turn < FITTING_ROUNDS - DEGREE_ROUNDS:
            filled = np.bincount(cells, odds / (1 + odds), len(between))
            odds *= np.clip(between / (filled + 1e-9), 0.25, 4)[cells]
        found = _at_ends(low, high, odds / (1 + odds), count)
        factors = np.clip(wanted / (found + 1e-9), 0.25, 4) ** 0.75
        odds *= factors[low] * factors[high]
    # Systematic sampling along the rows strays less from the chances than separate coins would.
    running = np.floor(np.cumsum(odds / (1 + odds)) + rng.random())
    kept = np.diff(running, prepend=0) > 0
    return low[kept], high[kept]


def _at_ends(low: Ints, high: Ints, weights: Floats, count: int) -> Floats:
    return np.add(np.bincount(low, weights, count), np.bincount(high, weights, count))


def _groups(points: Floats, rng: np.random.Generator) -> Ints:
    """By k-means on the points' directions, which follow communities and not degrees."""
    points = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    centers = rng.permutation(points)[:GROUPS]
    for _ in range(GROUPING_ROUNDS):
        groups = (points @ centers.T).argmax(axis=1)
        centers = np.eye(len(centers))[groups].T @ points
        centers /= np.linalg.norm(centers, axis=1, keepdims=True) + 1e-12
    return np.unique(groups, return_inverse=True)[1]


def _between(
    groups: Ints, low: Ints, high: Ints, chance: float, deviation: float
) -> tuple[Ints, Floats]:
    """Which two groups each report joins, and the estimated edges between each two."""
    sizes = np.bincount(groups)
    one, other = np.triu_indices(len(sizes))
    numbers = np.empty((len(sizes), len(sizes)), np.int16)
    numbers[one, other] = numbers[other, one] = np.arange(len(one))
    cells = numbers[groups[low], groups[high]].astype(np.int64)
    pairs = np.where(one == other, sizes[one] * (sizes[one] - 1) / 2, sizes[one] * sizes[other])
    unbiased = (np.bincount(cells, minlength=len(one)) - chance * pairs) / (1 - 2 * chance)
    noise = deviation * np.sqrt(np.maximum(pairs, 1))
    return cells, shrink(unbiased / noise, 1, False) * noise


def _low_rank(
    reported: sparse.csr_array, chance: float, noise: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The denoised matrix's eigenvectors and eigenvalues. Noise alone reaches twice `noise`."""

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
    values = np.sign(values[clear]) * np.sqrt(values[clear] ** 2 - 4 * noise**2)
    return basis @ rotation[:, clear], values


def _entries(vectors: Floats, values: Floats, low: Ints, high: Ints) -> Floats:
    scaled = vectors * values
    entries = np.empty(len(low))
    for start in range(0, len(low), PAIRS_AT_ONCE):
        span = slice(start, start + PAIRS_AT_ONCE)
        entries[span] = np.einsum("ij,ij->i", scaled[low[span]], vectors[high[span]])
    return entries
