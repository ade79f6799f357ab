"""Two private measurements of how people spread around a public origin.

Neighbours: one person added or removed. A row of weight w adds at most w to either statistic, in
the meter's norm, so each has sensitivity UNIT (see data/source.py) and costs its `share`.

- Distances: the row adds w to the one bin that holds its distance.
- Second moments: its residual is clipped and rounded to an integer vector v, checked on the
  integers to have ‖v‖² ≤ w / MULTIPLE. In L1 and in L2, MULTIPLE · v·vᵀ then has norm at most w.
  Only the upper triangle is released, with multiples that give it no greater norm.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats, Ints, kernel
from privopt.cluster.clipping import LEVELS, clipped_rows, rounded_residual
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter, Noisy

BINS = 60
BINS_PER_HALVING = 3
# Distances are rounded this much more finely than other residuals, to reach the last bin.
FINER = 128
# Each product v·vᵀ counts this many times, so that v is short enough for single precision.
MULTIPLE = 17
# An entry above the diagonal stands for its mirror image too: 34 = 2 · 17, and 24² ≤ 2 · 17².
MIRRORED_MULTIPLE = {1: 34, 2: 24}
# Sums of whole numbers are exact in single precision up to here.
EXACT_SINGLE = 2**24


def bin_edges(farthest: float) -> Floats:
    """Falling distances. The first and last bins also hold whatever lies beyond them."""
    return farthest * np.exp2(-np.arange(BINS + 1) / BINS_PER_HALVING)


@dataclass(frozen=True)
class DistanceCounts:
    origin: Floats
    farthest: float
    shape = (BINS,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        _add_distances(chunk.rows, chunk.weights, self.origin, self.farthest, totals)


@dataclass(frozen=True)
class SecondMoments:
    origin: Floats
    radius: float
    norm: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origin), len(self.origin)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        limits = np.sqrt(chunk.weights // MULTIPLE).astype(np.int64)
        vectors = clipped_rows(chunk.rows, self.origin, self.radius, limits, self.norm)
        products = vectors.T @ vectors
        # By Cauchy-Schwarz the diagonal bounds every partial sum. So either product is exact, and
        # no row's part in it depends on another row.
        if products.diagonal().max() >= EXACT_SINGLE:
            wide = vectors.astype(np.float64)
            products = wide.T @ wide
        np.add(totals, products, out=totals, dtype=np.int64, casting="unsafe")


def measure_distances(
    source: Source, meter: Meter, origin: Floats, farthest: float, share: float
) -> Noisy:
    totals = source.total(DistanceCounts(origin, farthest))
    return meter.noisy("distances from the mean", totals, sensitivity=UNIT, share=share)


def measure_moments(
    source: Source, meter: Meter, origin: Floats, radius: float, share: float
) -> Noisy:
    """The (d, d) sum of u·uᵀ, where u is a residual in radii, clipped to length 1.

    The deviation is that of an entry off the diagonal.
    """
    rows, columns = np.triu_indices(len(origin))
    multiples = np.where(rows == columns, MULTIPLE, MIRRORED_MULTIPLE[meter.norm])
    totals = source.total(SecondMoments(origin, radius, meter.norm))[rows, columns] * multiples
    noisy = meter.noisy("second moments", totals, sensitivity=UNIT, share=share)
    matrix = np.empty((len(origin), len(origin)))
    matrix[rows, columns] = matrix[columns, rows] = noisy.values * (MULTIPLE / multiples)
    return Noisy(matrix, noisy.deviation * MULTIPLE / MIRRORED_MULTIPLE[meter.norm])


@kernel
def _add_distances(
    rows: Floats, weights: Ints, origin: Floats, farthest: float, totals: Ints
) -> None:
    steps = np.empty(len(origin), np.int32)
    for row in range(len(rows)):
        squares = rounded_residual(rows[row], origin, farthest / FINER, steps)[1]
        halvings = np.log2((FINER * LEVELS) ** 2 / max(squares, 1)) / 2
        totals[min(max(int(halvings * BINS_PER_HALVING), 0), BINS - 1)] += weights[row]
