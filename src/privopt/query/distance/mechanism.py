"""The pass that counts people along each line.

A row's weight is split between the two nodes around it, on every line. That keeps its distance to
each node, and puts no more than its weight on any one line. So each line is a histogram that one
person moves by at most UNIT in L1.
"""

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Statistic
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.query.distance.lines import NODES, Lines


class LineCounts(Statistic[list[Exact]]):
    def __init__(self, lines: Lines) -> None:
        self._directions = np.empty((0, 0)) if lines.directions is None else lines.directions
        self._reaches = lines.reaches

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self._reaches), NODES

    def add(self, chunk: Chunk, totals: Ints) -> None:
        columns = np.ascontiguousarray(chunk.columns)
        _spread(columns, chunk.weights, self._directions, self._reaches, totals)

    def seal(self, totals: Ints) -> list[Exact]:
        return [Exact.proved(line, l1=UNIT) for line in totals]


@kernel
def _spread(
    columns: Floats, weights: Ints, directions: Floats, reaches: Floats, totals: Ints
) -> None:
    last = NODES - 1
    along = np.empty(len(weights))
    for line in range(len(reaches)):
        if len(directions):
            along[:] = 0
            for axis in range(len(columns)):
                column, factor = columns[axis], directions[line, axis]
                for row in range(len(along)):
                    along[row] += factor * column[row]
        else:
            along[:] = columns[line]
        counts, stretch = totals[line], last / 2 / reaches[line]
        for row in range(len(along)):
            place = min(max(along[row] * stretch + last / 2, 0.0), last)
            node = min(int(place), last - 1)
            upper = int((place - node) * weights[row])
            counts[np.uint32(node)] += weights[row] - upper
            counts[np.uint32(node + 1)] += upper
