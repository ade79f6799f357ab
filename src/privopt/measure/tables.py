"""Many tables counted in one mergeable pass.

A row adds its weight to one cell of each table, so one person moves a table by at most UNIT in L1
and L2 (data/sources/source.py).
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Statistic
from privopt.numerics.arrays import Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT

# Positions of columns, rising.
Scope: TypeAlias = tuple[int, ...]


class Tables(Statistic[Exact]):
    """The tables' cells, end to end. They must be fewer than 2³¹."""

    def __init__(self, sizes: Sequence[int], scopes: Sequence[Scope]) -> None:
        self.scopes = scopes
        self._sizes = np.array(sizes, np.int32)
        orders = np.fromiter(map(len, scopes), int)
        # Each table's columns, padded with -1.
        self.axes = np.full((len(scopes), orders.max(initial=0)), -1, np.int32)
        self.axes[np.arange(self.axes.shape[1]) < orders[:, None]] = [*chain(*scopes)]
        self.starts = np.append(0, np.append(sizes, 1)[self.axes].prod(axis=1).cumsum())

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.starts[-1]),)

    def seal(self, totals: Ints) -> Exact:
        return Exact.proved(totals, l1=UNIT * len(self.scopes), monotone=True)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        self.add_codes(chunk.columns, chunk.weights, totals)

    def add_codes(self, codes: NDArray[Any], weights: Ints, totals: Ints) -> None:
        codes = np.ascontiguousarray(codes, np.int32)
        _count(codes, np.array(weights), self._sizes, self.axes, self.starts, totals)

    def table(self, totals: NDArray[Any], at: int) -> NDArray[Any]:
        """A view of one table, with an axis for each of its columns."""
        shape = self._sizes[list(self.scopes[at])]
        return totals[self.starts[at] : self.starts[at + 1]].reshape(shape)

    def split(self, totals: NDArray[Any]) -> dict[Scope, NDArray[Any]]:
        return {scope: self.table(totals, at) for at, scope in enumerate(self.scopes)}


@kernel
def _count(
    codes: Labels, weights: Ints, sizes: Labels, axes: Labels, starts: Ints, totals: Ints
) -> None:
    places = np.empty(len(weights), np.int32)
    for table in range(len(axes)):
        places[:] = 0
        for axis in axes[table]:
            if axis >= 0:
                size, column = sizes[axis], codes[axis]
                for row in range(len(places)):
                    places[row] = places[row] * size + column[row]
        cells = totals[starts[table] : starts[table + 1]]
        for row in range(len(places)):
            cells[np.uint32(places[row])] += weights[row]
