"""Two private measurements of how people spread around a public origin.

Neighbours: one person added or removed. A row of weight w adds at most w to either statistic, in
the meter's norm, so each has sensitivity UNIT (see data/source.py) and costs its `share`.

- Distances: the row adds w to the one bin that holds its distance.
- Second moments: its residual is clipped and rounded to an integer vector v, and it adds v·vᵀ. In
  L1 and in L2 that matrix has norm ‖v‖², and `_lattice` checks on the integers that this fits in w.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats, Ints, Singles, kernel
from privopt.cluster.nearest import nearest
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter, Noisy

BINS = 60
BINS_PER_HALVING = 3
# Each product v·vᵀ counts this many times, so that v is short enough for single precision.
MULTIPLE = 4
# Sums of whole numbers are exact in single precision up to here.
EXACT_SINGLE = 2**24


def bin_edges(farthest: float) -> Floats:
    """Falling distances. The first and last bins also hold whatever lies beyond them."""
    return farthest * np.exp2(-np.arange(BINS + 1) / BINS_PER_HALVING)


@dataclass(frozen=True)
class DistanceCounts:
    origin: Floats
    edges: Floats
    shape = (BINS,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        squares = nearest(chunk.columns, self.origin[None])[1]
        np.add.at(totals, np.searchsorted(-(self.edges[1:-1] ** 2), -squares), chunk.weights)


@dataclass(frozen=True)
class SecondMoments:
    origin: Floats
    radius: float
    norm: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origin), len(self.origin)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        vectors = _lattice(chunk.columns, chunk.weights, self.origin, self.radius, self.norm)
        products = vectors @ vectors.T
        # By Cauchy-Schwarz the diagonal bounds every partial sum. So either product is exact, and
        # no row's part in it depends on another row.
        if products.diagonal().max() >= EXACT_SINGLE:
            wide = vectors.astype(np.float64)
            products = wide @ wide.T
        np.add(totals, products, out=totals, dtype=np.int64, casting="unsafe")


def measure_distances(
    source: Source, meter: Meter, origin: Floats, edges: Floats, share: float
) -> Noisy:
    totals = source.total(DistanceCounts(origin, edges))
    return meter.noisy("distances from the mean", totals, sensitivity=UNIT, share=share)


def measure_moments(
    source: Source, meter: Meter, origin: Floats, radius: float, share: float
) -> Noisy:
    """The (d, d) sum of u·uᵀ, where u is a residual in radii, clipped to length 1."""
    totals = source.total(SecondMoments(origin, radius, meter.norm)) * MULTIPLE
    return meter.noisy("second moments", totals, sensitivity=UNIT, share=share)


@kernel
def _lattice(columns: Floats, weights: Ints, origin: Floats, radius: float, norm: int) -> Singles:
    dimension, count = columns.shape
    factors = np.zeros(count)
    for axis in range(dimension):
        for row in range(count):
            size = abs(columns[axis, row] - origin[axis])
            factors[row] += size if norm == 1 else size * size
    for row in range(count):
        length = factors[row] if norm == 1 else np.sqrt(factors[row])
        factors[row] = np.sqrt(weights[row] / MULTIPLE) / max(radius, length)
    vectors = np.empty((dimension, count), np.float32)
    sizes = np.zeros(count)
    for axis in range(dimension):
        for row in range(count):
            step = np.trunc((columns[axis, row] - origin[axis]) * factors[row])
            vectors[axis, row] = step
            sizes[row] += abs(step) if norm == 1 else step * step
    for row in range(count):
        square = sizes[row] * sizes[row] if norm == 1 else sizes[row]
        if not MULTIPLE * square <= weights[row]:
            for axis in range(dimension):
                vectors[axis, row] = 0
    return vectors
