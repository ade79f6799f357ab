"""The passes over the steps of each axis and over a grid, and the scores of tiny coresets.

Neighbours: one person added or removed. A person's weights add up to at most UNIT.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from privopt.data.domains import Domain
from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Histogram, Statistic, add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed

STEPS = 2**18
LEVELS = 2**20
# Errors are worked out for about this many pairs of a candidate and a placement at a time.
BLOCK_PAIRS = 2**18


@dataclass(frozen=True)
class AxisCounts(Statistic[list[Exact]]):
    """Row j holds the weight on each step of axis j, so each row is a histogram."""

    half_widths: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.half_widths), STEPS

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for sums, column, half in zip(totals, chunk.columns, self.half_widths, strict=True):
            add_at(sums, _steps_along(column, half), chunk.weights)

    def seal(self, totals: Ints) -> list[Exact]:
        return [Exact.proved(sums, l1=UNIT) for sums in totals]


@dataclass(frozen=True)
class TileCounts(Histogram):
    """`offsets[j]` holds what each step of axis j adds to the number of a tile."""

    half_widths: Floats
    offsets: list[Ints]
    shape: tuple[int]

    def cells(self, chunk: Chunk) -> Ints:
        axes = zip(self.offsets, chunk.columns, self.half_widths, strict=True)
        parts = (offsets.take(_steps_along(column, half)) for offsets, column, half in axes)
        return reduce(np.add, parts)


@dataclass(frozen=True)
class GridCounts(Histogram):
    """The weight in each cell, when every axis is cut into `side` equal parts."""

    half_widths: Floats
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.side,) * len(self.half_widths)

    def cells(self, chunk: Chunk) -> Ints:
        axes = zip(chunk.columns, self.half_widths, strict=True)
        cells = tuple(_steps_along(column, half, self.side) for column, half in axes)
        return np.ravel_multi_index(cells, self.shape)


def _steps_along(column: Floats, half_width: float, steps: int = STEPS) -> Ints:
    scaled = (column + half_width) * (steps / 2 / max(half_width, 1e-200))
    return scaled.clip(0, steps - 1, out=scaled).astype(np.int64)


def coreset_scores(
    counts: Exact, domain: Domain, points: Floats, candidates: Ints, each: float, k: int, power: int
) -> Exact:
    """Minus each candidate's worst absolute error, over all placements of k sites on the points.

    A candidate lists points that weigh `each`. Distances^power are whole numbers up to LEVELS, so
    a placement's exact cost, divided by LEVELS and rounded down, moves by no more than the counts
    do in L1. The candidates' costs are public, so each error, and the worst of them, moves by at
    most that either way. A relative error would have no such bound.
    """
    embedded = domain.embed(points)
    distances = domain.distance(cdist(embedded, embedded))
    levels = np.rint((distances / (distances.max() or 1.0)) ** power * LEVELS).astype(np.int64)
    placements = np.array(list(combinations(range(len(points)), k)))
    table = reduce(np.minimum, (levels[:, sites] for sites in placements.T))
    # In Python's integers, since the products may pass 64 bits.
    costs = (unsealed(counts).astype(object) @ table.astype(object) // LEVELS).astype(np.int64)
    errors = []
    for block in np.array_split(candidates, len(candidates) * len(costs) // BLOCK_PAIRS + 1):
        claimed = sum(table[members] for members in block.T) * (each * UNIT / LEVELS)
        errors.append(np.abs(np.asarray(claimed, np.int64) - costs).max(axis=1))
    return Exact.proved(-np.concatenate(errors), linf=counts.sensitivity(1))
