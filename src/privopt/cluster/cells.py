"""One private measurement of the Voronoi cells of public centres: a Lloyd or Weiszfeld step.

Neighbours: one person added or removed. Each row falls in the cell of its nearest centre. Its
residual from that centre, over the cell's radius, is clipped to length 1 in the meter's norm.

- Counts: the row adds its weight w to one cell.
- Sums: it adds w times the vector (clipped residual, slack), where the slack brings the length up
  to 1 and so costs nothing extra. Entries round toward zero, and `_add_rows` checks on the integers
  that the length is at most w.

Both therefore have sensitivity UNIT (see data/source.py), and together they cost `share`.
"""

from dataclasses import dataclass, replace

import numpy as np

from privopt.arrays import Floats, Ints, Labels, kernel
from privopt.cluster.nearest import nearest
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter

# Aims just inside the unit sphere, so that rounding error cannot fail the integer check.
INSIDE = 1 - 1e-9
# For k-median, residuals are clipped this much sooner, so that nearly all become unit vectors.
MEDIAN_RADIUS = 0.25


@dataclass(frozen=True)
class Cells:
    """Noisy values for m cells, in people. `sums` (m, d) and `slacks` are in radii."""

    counts: Floats
    sums: Floats
    slacks: Floats
    count_deviation: float
    sum_deviation: float
    norm: int

    def without_last(self) -> "Cells":
        return replace(self, counts=self.counts[:-1], sums=self.sums[:-1], slacks=self.slacks[:-1])


@dataclass(frozen=True)
class CellTotals:
    """Row j holds cell j's residual sum, then its slack, then its count."""

    centers: Floats
    radii: Floats
    norm: int
    reaches: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.centers), self.centers.shape[1] + 2

    def add(self, chunk: Chunk, totals: Ints) -> None:
        if self.reaches is None:
            labels = nearest(chunk.columns, self.centers)[0]
        else:
            labels, squares, _ = nearest(chunk.columns, self.centers[:-1])
            labels[squares > (self.reaches**2)[labels]] = len(self.reaches)
        _add_rows(chunk.columns, chunk.weights, labels, self.centers, self.radii, self.norm, totals)


def measure_cells(
    source: Source,
    meter: Meter,
    centers: Floats,
    radii: Floats,
    share: float,
    *,
    what: str,
    power: int = 2,
    count_part: float = 0.1,
    reaches: Floats | None = None,
) -> Cells:
    """`centers` (m, d) and positive `radii` (m,) are in unit coordinates and the meter's norm.

    With power 1 the radii shrink to MEDIAN_RADIUS of their size, and `sums` is then close to minus
    the gradient of the k-median cost. `count_part` of the share goes to the counts.

    With `reaches` (m - 1,), the last cell is for strays: it holds just the rows that are farther
    from the nearest of the other centres than that centre's reach.
    """
    radii = radii * (MEDIAN_RADIUS if power == 1 else 1.0)
    totals = source.total(CellTotals(np.ascontiguousarray(centers), radii, meter.norm, reaches))
    left = meter.remaining - share
    counts = meter.noisy(what, totals[:, -1], sensitivity=UNIT, share=share * count_part)
    sums = meter.noisy(what, totals[:, :-1], sensitivity=UNIT, share=meter.remaining - left)
    residuals, slacks = sums.values[:, :-1], sums.values[:, -1]
    return Cells(counts.values, residuals, slacks, counts.deviation, sums.deviation, meter.norm)


@kernel
def _add_rows(
    columns: Floats,
    weights: Ints,
    labels: Labels,
    centers: Floats,
    radii: Floats,
    norm: int,
    totals: Ints,
) -> None:
    dimension, count = columns.shape
    residuals = np.empty((dimension + 1, count))
    lengths = np.zeros(count)
    for axis in range(dimension):
        for row in range(count):
            residuals[axis, row] = columns[axis, row] - centers[np.uint32(labels[row]), axis]
        for row in range(count):
            size = abs(residuals[axis, row])
            lengths[row] += size if norm == 1 else size * size
    factors = np.empty(count)
    for row in range(count):
        factors[row] = radii[np.uint32(labels[row])]
    for row in range(count):
        radius, length = factors[row], lengths[row]
        if norm == 1:
            slack = max(radius - length, 0.0)
        else:
            slack, length = np.sqrt(max(radius * radius - length, 0.0)), np.sqrt(length)
        residuals[dimension, row] = slack
        factors[row] = INSIDE * weights[row] / max(radius, length)
    steps = np.empty((dimension + 1, count), np.int32)
    sizes = np.zeros(count, np.int64)
    for axis in range(dimension + 1):
        for row in range(count):
            scaled = residuals[axis, row] * factors[row]
            step = np.int32(scaled if abs(scaled) <= UNIT else 0.0)
            steps[axis, row] = step
            sizes[row] += abs(np.int64(step)) if norm == 1 else np.int64(step) * np.int64(step)
    for row in range(count):
        cell, weight = np.uint32(labels[row]), weights[row]
        totals[cell, dimension + 1] += weight
        if sizes[row] <= (weight if norm == 1 else weight * weight):
            for axis in range(dimension + 1):
                totals[cell, axis] += steps[axis, row]
