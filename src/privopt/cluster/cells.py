"""One private measurement of the Voronoi cells of public centres, as a Lloyd step needs.

Neighbours: one person added or removed. Each row falls in the cell of its nearest centre. Its
residual from that centre, over the cell's radius, is clipped to length 1 in the meter's norm.

- Counts: the row adds its weight w to one cell.
- Sums: it adds w times the vector (clipped residual, slack), where the slack brings the length up
  to 1 and so costs nothing extra. Entries round toward zero, and `scale_within` checks on the
  integers that the length is at most w.

Both therefore have sensitivity UNIT (see data/source.py), and together they cost `share`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from privopt.arrays import Floats, Ints, Labels, kernel
from privopt.cluster.clipping import INSIDE, LEVELS, MAX_LEVEL, rounded_residual, scale_within
from privopt.cluster.labelling import labeller
from privopt.cluster.nearest import TILE
from privopt.data.domains import FEW_DIMENSIONS
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter


@dataclass(frozen=True)
class Cells:
    """Noisy values for m cells, in people. `sums` (m, d) and `slacks` are in radii."""

    counts: Floats
    sums: Floats
    slacks: Floats
    count_deviation: float
    sum_deviation: float
    norm: int

    def squared_lengths(self, slacks: Floats) -> Floats:
        """The squared length, in radii, of residuals that leave these slacks, from 0 to 1."""
        return 1 - slacks**2 if self.norm == 2 else (1 - slacks) ** 2

    def without_last(self) -> "Cells":
        return replace(self, counts=self.counts[:-1], sums=self.sums[:-1], slacks=self.slacks[:-1])


@dataclass(frozen=True)
class CellTotals:
    """Row j holds cell j's residual sum, then its slack, then its count.

    The cell after the last that has a reach, if there is one, takes the strays.
    """

    centers: Floats
    radii: Floats
    reaches: Floats
    norm: int
    rule: Callable[[Chunk], Labels] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.centers), self.centers.shape[1] + 2

    @cached_property
    def _labeller(self) -> Callable[[Chunk], Labels]:
        return self.rule or labeller(self.centers[: len(self.reaches)], float(self.radii.min()))

    def add(self, chunk: Chunk, totals: Ints) -> None:
        cells = self._labeller(chunk), self.centers, self.radii
        if len(chunk.columns) <= FEW_DIMENSIONS and np.isinf(self.reaches).all():
            _add_columns(chunk.columns, chunk.weights, *cells, self.norm, totals)
        else:
            _add_rows(chunk.rows, chunk.weights, *cells, self.reaches, self.norm, totals)


def balanced_count_part(dimension: int) -> float:
    """A `count_part` for a step that uses both counts and sums. Sums need more as d grows."""
    return min(0.3, 1 / (1 + np.sqrt(dimension)))


def measure_cells(
    source: Source,
    meter: Meter,
    centers: Floats,
    radii: Floats,
    share: float,
    *,
    what: str,
    count_part: float = 0.1,
    reaches: Floats | None = None,
    rule: Callable[[Chunk], Labels] | None = None,
) -> Cells:
    """`centers` (m, d) and positive `radii` (m,) are in unit coordinates and the meter's norm.

    `count_part` of the share goes to the counts. With Euclidean `reaches` (m - 1,), the last cell
    holds just the strays: rows beyond the reach of the nearest of the other centres. A `rule`
    gives each row its cell in place of the nearest centre, and must depend on that row alone.
    """
    reaches = np.full(len(centers), np.inf) if reaches is None else reaches
    centers = np.ascontiguousarray(centers)
    totals = source.total(CellTotals(centers, radii, reaches, meter.norm, rule))
    left = meter.remaining - share
    counts = meter.noisy(what, totals[:, -1], sensitivity=UNIT, share=share * count_part)
    sums = meter.noisy(what, totals[:, :-1], sensitivity=UNIT, share=meter.remaining - left)
    residuals, slacks = sums.values[:, :-1], sums.values[:, -1]
    return Cells(counts.values, residuals, slacks, counts.deviation, sums.deviation, meter.norm)


@kernel
def _add_rows(
    rows: Floats,
    weights: Ints,
    labels: Labels,
    centers: Floats,
    radii: Floats,
    reaches: Floats,
    norm: int,
    totals: Ints,
) -> None:
    count, dimension = rows.shape
    steps = np.empty(dimension + 1, np.int32)
    for row in range(count):
        cell = np.int64(labels[row])
        total, squares = rounded_residual(rows[row], centers[cell], radii[cell], steps)
        if squares > (LEVELS * reaches[cell] / radii[cell]) ** 2:
            cell = np.int64(len(centers) - 1)
            total, squares = rounded_residual(rows[row], centers[cell], radii[cell], steps)
        if norm == 1:
            slack, length = float(max(LEVELS - total, 0)), float(total)
        else:
            slack, length = np.sqrt(max(LEVELS * LEVELS - squares, 0)), np.sqrt(squares)
        steps[dimension] = np.int32(slack)
        scale_within(steps, length, weights[row], norm)
        for axis in range(dimension + 1):
            totals[cell, axis] += steps[axis]
        totals[cell, dimension + 1] += weights[row]


@kernel
def _add_columns(
    columns: Floats,
    weights: Ints,
    labels: Labels,
    centers: Floats,
    radii: Floats,
    norm: int,
    totals: Ints,
) -> None:
    """The same sums as `_add_rows` with no strays, and the same check on the integers."""
    dimension, count = columns.shape
    steps, norms = np.empty((dimension + 1, TILE), np.int32), np.empty(TILE, np.int64)
    values, sizes = np.empty(TILE), np.empty(TILE)
    for start in range(0, count, TILE):
        cells, limits = labels[start : start + TILE], weights[start : start + TILE]
        for row in range(TILE):
            sizes[row], norms[row] = 0.0, 0
        for axis in range(dimension):
            column = columns[axis, start : start + TILE]
            for row in range(len(cells)):
                cell = np.uint32(cells[row])
                values[row] = (column[row] - centers[cell, axis]) * (LEVELS / radii[cell])
            for row in range(len(cells)):
                level = values[row] if values[row] < MAX_LEVEL else MAX_LEVEL
                level = np.rint(level if level > -MAX_LEVEL else -MAX_LEVEL)
                steps[axis, row] = np.int32(level)
                sizes[row] += abs(level) if norm == 1 else level * level
        for row in range(len(cells)):
            size = sizes[row]
            length = size if norm == 1 else np.sqrt(size)
            slack = LEVELS - size if norm == 1 else np.sqrt(LEVELS * LEVELS - size)
            steps[dimension, row] = np.int32(slack if length < LEVELS else 0.0)
            values[row] = INSIDE * limits[row] / (length if length > LEVELS else LEVELS)
        for axis in range(dimension + 1):
            for row in range(len(cells)):
                step = np.int32(steps[axis, row] * values[row])
                steps[axis, row] = step
                norms[row] += abs(np.int64(step)) if norm == 1 else np.int64(step) * np.int64(step)
        for row in range(len(cells)):
            cell, limit = np.uint32(cells[row]), limits[row]
            if norms[row] <= (limit if norm == 1 else limit * limit):
                for axis in range(dimension + 1):
                    totals[cell, axis] += steps[axis, row]
            totals[cell, dimension + 1] += limit
