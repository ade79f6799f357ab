"""The histogram of people's distances from the nearest of some public centres.

Neighbours: one person added or removed. A row's distance lies between two public knots, and its
weight w is split between them so that their weighted mean is that distance. The two parts are
whole numbers from 0 to w that add up to w, and they depend on that row alone. A person's weights
add up to at most UNIT, so the sensitivity is UNIT in L1, and hence in L2. It costs one share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.labelling import labeller
from privopt.measure.statistic import Statistic
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT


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
