"""Releases with an answer for every pair of vertices: additive noise, and randomised response.

An edge moves one pair's weight by at most 1, or one pair's bit. Either way each answer is unbiased
and independent of the others, so all cuts at once are within O(n^1.5 / ε).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from privopt.arrays import Bytes, Flags, Floats, Ints
from privopt.data.edges import Edges
from privopt.estimate import GAUSSIAN_DEVIATIONS, Estimate, interval
from privopt.graph.census import EDGE, amounts
from privopt.graph.result import Cuts, Drawn, Job, Wish, pairs_between
from privopt.graph.thinning import likely_edges
from privopt.privacy.primitives.flips import flip_bits

MAX_VERTICES = 10_000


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

    def _draw(self, wish: Wish) -> Drawn:
        """The pairs that stand out from the noise, and more if the total weight calls for them."""
        count, values = len(self.values), self.values
        if wish.signed:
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

    def _draw(self, wish: Wish) -> Drawn:
        if wish.signed:
            bits = np.unpackbits(self.bits, count=math.comb(self.n_vertices, 2))
            weights = (bits - self.chance) / (1 - 2 * self.chance)
            return *ends_of(np.arange(len(bits)), self.n_vertices), weights
        first, second = likely_edges(self._reported, self.chance, wish.rng)
        return first, second, np.ones(len(first))


def add_noise(job: Job) -> NoisyPairs:
    exact = np.zeros(math.comb(job.vertices.count, 2), np.int64)
    exact[_places(job.graph)] = amounts(job.graph)
    noisy = job.meter.noisy(
        "every pair of vertices", exact, sensitivity=EDGE, share=job.meter.remaining, unit=EDGE
    )
    return NoisyPairs(
        values=noisy.values,
        deviation=noisy.deviation,
        laplace=job.meter.budget.pure,
        **job.common_fields(),
    )


def flip(job: Job) -> FlippedPairs:
    count = math.comb(job.vertices.count, 2)
    bits, chance = flip_bits(job.meter, count, _places(job.graph), share=job.meter.remaining)
    return FlippedPairs(bits=np.packbits(bits), chance=chance, **job.common_fields())


def flip_deviation(chance: float) -> float:
    """Of one pair's unbiased answer."""
    return math.sqrt(chance * (1 - chance)) / (1 - 2 * chance)


def row_starts(count: int) -> Ints:
    """Where each vertex's pairs with later vertices begin, and then the number of pairs."""
    return np.append(0, np.cumsum(np.arange(count - 1, -1, -1)))


def ends_of(places: Ints, count: int) -> tuple[Ints, Ints]:
    starts = row_starts(count)
    low = np.searchsorted(starts, places, side="right") - 1
    return low, places - starts[low] + low + 1


def _places(graph: Edges) -> Ints:
    return row_starts(graph.n_vertices)[graph.low] + graph.high - graph.low - 1


def _spread(first: Flags, second: Flags) -> float:
    """A cut's deviation over one pair's. A pair within both sets counts twice."""
    shared = int((first & second).sum())
    return math.sqrt(int(first.sum()) * int(second.sum()) + shared * (shared - 2))
