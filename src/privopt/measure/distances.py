"""The histogram of people's distances from a public origin."""

from dataclasses import dataclass

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipping import LEVELS, rounded_residual
from privopt.measure.statistic import Histogram
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel

BINS = 60
BINS_PER_HALVING = 3
# Distances are rounded this much more finely than other residuals, to reach the last bin.
FINER = 128


def bin_edges(farthest: float, bins: int = BINS, per_halving: int = BINS_PER_HALVING) -> Floats:
    """Falling distances. The first and last bins also hold whatever lies beyond them."""
    return farthest * np.exp2(-np.arange(bins + 1) / per_halving)


@dataclass(frozen=True)
class DistanceCounts(Histogram):
    origin: Floats
    farthest: float
    bins: int = BINS
    per_halving: int = BINS_PER_HALVING

    @property
    def shape(self) -> tuple[int]:
        return (self.bins,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        _add_distances(
            chunk.rows, chunk.weights, self.origin, self.farthest, self.per_halving, totals
        )


@kernel
def _add_distances(
    rows: Floats, weights: Ints, origin: Floats, farthest: float, per_halving: int, totals: Ints
) -> None:
    steps = np.empty(len(origin), np.int32)
    for row in range(len(rows)):
        squares = rounded_residual(rows[row], origin, farthest / FINER, steps)[1]
        halvings = np.log2((FINER * LEVELS) ** 2 / max(squares, 1)) / 2
        totals[min(max(int(halvings * per_halving), 0), len(totals) - 1)] += weights[row]
