"""The histogram of people's distances from the nearest of some public centres.

Neighbours: one person added or removed. A row's distance lies between two public knots, and its
weight w is split between them so that their weighted mean is that distance. The two parts are
whole numbers from 0 to w that add up to w, and they depend on that row alone. A person's weights
add up to at most UNIT, so the sensitivity is UNIT in L1, and hence in L2. It costs one share.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipped_sums import Cells, CellTotals, noisy_cells
from privopt.measure.labelling import labeller
from privopt.measure.session import Session
from privopt.measure.statistic import Statistic
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT

# The parts of a round of running means that go on its distances, and then on its counts.
DISTANCES_PART, COUNT_PART = 0.015, 0.06


@dataclass(frozen=True)
class CenterDistances(Statistic[Exact]):
    """`centers` (m, d) and `knots`, which rise from 0, are in unit coordinates."""

    centers: Floats
    knots: Floats

    @property
    def shape(self) -> tuple[int]:
        return (len(self.knots),)

    @cached_property
    def _labeller(self) -> Callable[[Chunk], Labels]:
        return labeller(self.centers, float(self.knots[1]))

    def add(self, chunk: Chunk, totals: Ints) -> None:
        labels = self._labeller(chunk)
        _add_between_knots(chunk.rows, chunk.weights, labels, self.centers, self.knots, totals)

    def seal(self, totals: Ints) -> Exact:
        return Exact.proved(totals, l1=UNIT)


@dataclass(frozen=True)
class CellsAndDistances(Statistic[tuple[Exact, Exact, Exact]]):
    """Both statistics in one pass, which finds each row's centre once. Each has its own bound."""

    cells: CellTotals
    knots: Floats

    @property
    def shape(self) -> tuple[int]:
        return (math.prod(self.cells.shape) + len(self.knots),)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        own, counts = np.split(totals, [-len(self.knots)])
        labels = self.cells.add_labelled(chunk, own.reshape(self.cells.shape))
        _add_between_knots(
            chunk.rows, chunk.weights, labels, self.cells.centers, self.knots, counts
        )

    def seal(self, totals: Ints) -> tuple[Exact, Exact, Exact]:
        own, counts = np.split(totals, [-len(self.knots)])
        return *self.cells.seal(own.reshape(self.cells.shape)), Exact.proved(counts, l1=UNIT)


def measure_cells_and_distances(
    session: Session, centers: Floats, radius: float, knots: Floats, share: float
) -> tuple[Cells, Noisy]:
    """As `measure_cells`, with one radius. Three noisy values divide the share between them."""
    meter, each = session.meter, np.ones(len(centers))
    cells = CellTotals(np.ascontiguousarray(centers), each * radius, each * np.inf, meter.norm)
    counts, sums, distances = session.total(CellsAndDistances(cells, knots))
    left, what = meter.remaining - share, "counts and sums in Voronoi cells"
    noisy = meter.noisy(
        "distances from the cells' centres", distances, share=DISTANCES_PART * share
    )
    return noisy_cells(meter, what, counts, sums, meter.remaining - left, COUNT_PART), noisy


@kernel
def _add_between_knots(
    rows: Floats, weights: Ints, labels: Labels, centers: Floats, knots: Floats, totals: Ints
) -> None:
    for row in range(len(rows)):
        square, center = 0.0, centers[labels[row]]
        for axis in range(rows.shape[1]):
            square += (rows[row, axis] - center[axis]) ** 2
        distance, below = np.sqrt(square), 0
        for knot in range(1, len(knots) - 1):
            below += distance >= knots[knot]
        part = (distance - knots[below]) / (knots[below + 1] - knots[below])
        upper = min(max(np.int64(weights[row] * part), 0), weights[row])
        totals[below] += weights[row] - upper
        totals[below + 1] += upper
