"""One private measurement of the Voronoi cells of public centres, as a Lloyd step needs.

Neighbours: one person added or removed. Each row falls in the cell of its nearest centre. Its
residual from that centre, over the cell's radius, is clipped to length 1 in the meter's norm.

- Counts: the row adds its weight w to one cell.
- Sums: it adds w times the vector (clipped residual, slack), where the slack brings the length up
  to 1 and so costs nothing extra. Entries round toward zero, and `scale_within` checks on the
  integers that the length is at most w.

Both therefore have sensitivity UNIT (see data/sources/source.py), and together they cost `share`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipping import INSIDE, LEVELS, MAX_LEVEL, rounded_residual, scale_within
from privopt.measure.labelling import labeller
from privopt.measure.session import Session
from privopt.measure.statistic import Histogram, Statistic, checked
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import TILE
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter

# Up to here a row is too short to fill a vector register, so loops run across the rows.
SHORT_ROW = 16
# Longer rows take each stage in batches, so that one row's root and division overlap the next's.
BATCH = 16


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
class CellTotals(Statistic[tuple[Exact, Exact]]):
    """Row j holds cell j's residual sum, then its slack, then its count.

    The cell after the last that has a reach, if there is one, takes the outliers.
    """

    centers: Floats
    radii: Floats
    reaches: Floats
    norm: int
    rule: Histogram | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.centers), self.centers.shape[1] + 2

    @cached_property
    def _labeller(self) -> Callable[[Chunk], Any]:
        if self.rule is not None:
            checked(self.rule)
            return self.rule.cells
        return labeller(self.centers[: len(self.reaches)], float(self.radii.min()))

    def add(self, chunk: Chunk, totals: Ints) -> None:
        self.add_labelled(chunk, totals)

    def add_labelled(self, chunk: Chunk, totals: Ints) -> Labels:
        """The same, and give each row's cell."""
        labels: Labels = self._labeller(chunk)
        cells = labels, self.centers, self.radii, self.reaches
        if len(chunk.columns) <= SHORT_ROW:
            _add_columns(chunk.columns, chunk.weights, *cells, self.norm, totals)
        else:
            _add_rows(chunk.rows, chunk.weights, *cells, self.norm, totals)
        return labels

    def seal(self, totals: Ints) -> tuple[Exact, Exact]:
        """The counts, and the sums with their slacks."""
        sums = Exact.proved(totals[:, :-1], l1=UNIT if self.norm == 1 else None, l2=UNIT)
        return Exact.proved(totals[:, -1], l1=UNIT), sums


def balanced_count_part(dimension: int) -> float:
    """A `count_part` for a step that uses both counts and sums. Sums need more as d grows."""
    return min(0.3, 1 / (1 + np.sqrt(dimension)))


def measure_cells(
    session: Session,
    centers: Floats,
    radii: Floats,
    share: float,
    *,
    what: str,
    count_part: float = 0.1,
    reaches: Floats | None = None,
    rule: Histogram | None = None,
) -> Cells:
    """`centers` (m, d) and positive `radii` (m,) are in unit coordinates and the meter's norm.

    `count_part` of the share goes to the counts. With Euclidean `reaches` (m - 1,), the last cell
    holds just the outliers: rows beyond the reach of the nearest of the other centres. A `rule`
    gives each row its cell in place of the nearest centre.
    """
    reaches = np.full(len(centers), np.inf) if reaches is None else reaches
    centers, meter = np.ascontiguousarray(centers), session.meter
    exact = session.total(CellTotals(centers, radii, reaches, meter.norm, rule))
    return noisy_cells(meter, what, *exact, share, count_part)


def noisy_cells(
    meter: Meter, what: str, exact_counts: Exact, exact_sums: Exact, share: float, count_part: float
) -> Cells:
    left = meter.remaining - share
    counts = meter.noisy(what, exact_counts, share=share * count_part)
    sums = meter.noisy(what, exact_sums, share=meter.remaining - left)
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
    steps = np.empty((BATCH, dimension + 1), np.int32)
    cells, lengths = np.empty(BATCH, np.uint32), np.empty(BATCH)
    for start in range(0, count, BATCH):
        limits = weights[start : start + BATCH]
        for at in range(len(limits)):
            row, cell = rows[start + at], np.uint32(labels[start + at])
            total, squares = rounded_residual(row, centers[cell], radii[cell], steps[at])
            if squares > (LEVELS * reaches[cell] / radii[cell]) ** 2:
                cell = np.uint32(len(centers) - 1)
                total, squares = rounded_residual(row, centers[cell], radii[cell], steps[at])
            if norm == 1:
                slack, length = float(max(LEVELS - total, 0)), float(total)
            else:
                slack, length = np.sqrt(max(LEVELS * LEVELS - squares, 0)), np.sqrt(squares)
            cells[at], lengths[at], steps[at, dimension] = cell, length, np.int32(slack)
        for at in range(len(limits)):
            scale_within(steps[at], lengths[at], limits[at], norm)
        for at in range(len(limits)):
            cell = cells[at]
            for axis in range(dimension + 1):
                totals[cell, axis] += steps[at, axis]
            totals[cell, dimension + 1] += limits[at]


@kernel
def _add_columns(
    columns: Floats,
    weights: Ints,
    labels: Labels,
    centers: Floats,
    radii: Floats,
    reaches: Floats,
    norm: int,
    totals: Ints,
) -> None:
    """The same sums as `_add_rows`, and the same check on the integers."""
    dimension, count = columns.shape
    steps, norms = np.empty((dimension + 1, TILE), np.int32), np.empty(TILE, np.int64)
    levels, factors = np.empty((dimension + 1, TILE)), np.empty(TILE)
    cells, sums, squares = np.empty(TILE, np.uint32), np.empty(TILE), np.empty(TILE)
    for start in range(0, count, TILE):
        limits, outliers = weights[start : start + TILE], True
        for row in range(len(limits)):
            cells[row] = labels[start + row]
        while outliers:
            for row in range(len(limits)):
                cell, at = cells[row], np.uint64(start + row)
                factors[row], sums[row], squares[row] = radii[cell], 0.0, 0.0
                for axis in range(dimension):
                    levels[axis, row] = columns[axis, at] - centers[cell, axis]
            for row in range(len(limits)):
                factors[row], norms[row] = LEVELS / factors[row], 0
            for axis in range(dimension):
                for row in range(len(limits)):
                    level = levels[axis, row] * factors[row]
                    level = level if level < MAX_LEVEL else MAX_LEVEL
                    level = np.rint(level if level > -MAX_LEVEL else -MAX_LEVEL)
                    levels[axis, row] = level
                    sums[row] += abs(level)
                    squares[row] += level * level
            # Outliers change cell, and the tile goes round again. Other rows come out the same.
            outliers = False
            for row in range(len(limits) if len(reaches) < len(centers) else 0):
                cell = cells[row]
                if cell < len(reaches) and squares[row] > (reaches[cell] * factors[row]) ** 2:
                    cells[row], outliers = len(centers) - 1, True
        for row in range(len(limits)):
            length = sums[row] if norm == 1 else np.sqrt(squares[row])
            slack = LEVELS - length if norm == 1 else np.sqrt(LEVELS * LEVELS - squares[row])
            levels[dimension, row] = np.trunc(slack) if length < LEVELS else 0.0
            factors[row] = INSIDE * limits[row] / (length if length > LEVELS else LEVELS)
        for axis in range(dimension + 1):
            for row in range(len(limits)):
                step = np.int32(levels[axis, row] * factors[row])
                steps[axis, row] = step
                norms[row] += abs(np.int64(step)) if norm == 1 else np.int64(step) * np.int64(step)
        for row in range(len(limits)):
            cell, limit = cells[row], limits[row]
            if norms[row] <= (limit if norm == 1 else limit * limit):
                for axis in range(dimension + 1):
                    totals[cell, axis] += steps[axis, row]
            totals[cell, dimension + 1] += limit
