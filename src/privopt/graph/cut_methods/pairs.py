"""Releases with an answer for every pair of vertices: additive noise, and randomised response.

Each answer is unbiased and independent of the others, so all cuts at once are within O(n^1.5 / ε).

The directions that stand out of the noise's spectrum give each reported pair a prior, and Bayes'
rule its chance of being true. Those directions also group the vertices. The chances are fitted to
the estimated degrees, and to the estimated edges between each two groups, and then drawn. Without
the groups, a small chance on each of very many false reports would fill every community's cut.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from privopt.graph.cut_methods.mechanism import row_starts
from privopt.graph.cut_methods.result import Cuts, Drawn, DrawOptions, Job, pairs_between
from privopt.graph.mechanism import EDGE
from privopt.numerics.arrays import Bytes, Flags, Floats, Ints, Singles
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS, Estimate, interval
from privopt.numerics.shrinkage import shrink

MAX_VERTICES = 10_000
RANK, POWER_STEPS, FITTING_ROUNDS = 48, 5, 30
PAIRS_AT_ONCE = 2**15
GROUPS, GROUPING_ROUNDS = 24, 15
# The reports may not allow both fits. The last rounds fit the degrees alone, for the sake of hubs.
DEGREE_ROUNDS = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NoisyPairs(Cuts):
    """`values` has a noisy weight for each pair, in the order (0, 1), (0, 2), ..., (1, 2), ..."""

    values: Floats
    deviation: float
    laplace: bool

    KIND = "graph-pairs"

    def _well_formed(self) -> bool:
        return self.values.shape == (math.comb(self.n_vertices, 2),)

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        starts = row_starts(self.n_vertices)
        value = 0.0
        for vertex in np.flatnonzero(first | second):
            row, later = self.values[starts[vertex] : starts[vertex + 1]], slice(vertex + 1, None)
            value += float(row @ second[later]) if first[vertex] else 0
            value += float(row @ first[later]) if second[vertex] else 0
        return interval(value, self.deviation * _spread(first, second), self.laplace)

    def _draw(self, options: DrawOptions) -> Drawn:
        """The pairs that stand out from the noise, and more if the total weight calls for them."""
        count, values = len(self.values), self.values
        if options.signed:
            return *ends_of(np.arange(count), self.n_vertices), values
        rarity = math.log(5 * count + 1)
        floor = self.deviation * (rarity / math.sqrt(2) if self.laplace else math.sqrt(2 * rarity))
        kept, total = np.flatnonzero(values > floor), values.sum()
        if total - values[kept].sum() > 3 * self.deviation * math.sqrt(count):
            kept = np.flatnonzero(values > 0)
            kept = kept[np.argsort(-values[kept])]
            kept = kept[np.cumsum(values[kept]) <= total]
            if not self.weighted:
                kept = np.argsort(-values)[: round(total)]
        weights = values[kept] if self.weighted else np.ones(len(kept))
        return *ends_of(kept, self.n_vertices), weights


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FlippedPairs(Cuts):
    """`bits` packs a bit for each pair, in the same order. Each was flipped with this `chance`."""

    bits: Bytes
    chance: float

    KIND = "graph-flips"

    def _well_formed(self) -> bool:
        size = -(-math.comb(self.n_vertices, 2) // 8)
        return self.bits.dtype == np.uint8 and self.bits.shape == (size,) and 0 < self.chance < 0.5

    @cached_property
    def _reported(self) -> sparse.csr_array:
        """The pairs whose bits are set, above the diagonal."""
        count = self.n_vertices
        ones = np.flatnonzero(np.unpackbits(self.bits, count=math.comb(count, 2)))
        rows = np.searchsorted(ones, row_starts(count))
        entries = np.ones(len(ones), np.float32), ends_of(ones, count)[1].astype(np.int32)
        return sparse.csr_array((*entries, rows.astype(np.int32)), shape=(count, count))

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        sides = np.column_stack([first, second])
        reached = self._reported @ sides.astype(np.float32)
        ones = reached[sides[:, ::-1]].sum(dtype=np.float64)
        step = 1 / (1 - 2 * self.chance)
        value = (ones - self.chance * pairs_between(first, second)) * step
        # Half a step more, since the number of flips is whole.
        noise = flip_deviation(self.chance) * _spread(first, second)
        margin = GAUSSIAN_DEVIATIONS * noise + step / 2
        return Estimate(value, value - margin, value + margin)

    def _draw(self, options: DrawOptions) -> Drawn:
        if options.signed:
            bits = np.unpackbits(self.bits, count=math.comb(self.n_vertices, 2))
            weights = (bits - self.chance) / (1 - 2 * self.chance)
            return *ends_of(np.arange(len(bits)), self.n_vertices), weights
        first, second = likely_edges(self._reported, self.chance, options.rng)
        return first, second, np.ones(len(first))


def add_noise(job: Job) -> NoisyPairs:
    meter, weights = job.meter, job.graph.pair_weights()
    noisy = meter.noisy("every pair of vertices", weights, share=meter.remaining, unit=EDGE)
    return NoisyPairs(
        values=noisy.values,
        deviation=noisy.deviation,
        laplace=meter.budget.pure,
        **job.common_fields(),
    )


def flip(job: Job) -> FlippedPairs:
    bits, chance = job.graph.flipped_pairs(job.meter, share=job.meter.remaining)
    return FlippedPairs(bits=np.packbits(bits), chance=chance, **job.common_fields())


def flip_deviation(chance: float) -> float:
    """Of one pair's unbiased answer."""
    return math.sqrt(chance * (1 - chance)) / (1 - 2 * chance)


def ends_of(places: Ints, count: int) -> tuple[Ints, Ints]:
    starts = row_starts(count)
    low = np.searchsorted(starts, places, side="right") - 1
    return low, places - starts[low] + low + 1


def _spread(first: Flags, second: Flags) -> float:
    """A cut's deviation over one pair's. A pair within both sets counts twice."""
    shared = int((first & second).sum())
    return math.sqrt(int(first.sum()) * int(second.sum()) + shared * (shared - 2))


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
