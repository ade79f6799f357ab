"""Statistics: passes over the rows that say what their sums' sensitivity is.

A statistic sees raw rows. So only trusted code may import this module and define one.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from privopt.data.sources.source import Chunk
from privopt.numerics.arrays import Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT

Sealed = TypeVar("Sealed", covariant=True)


class Statistic(ABC, Generic[Sealed]):
    """One pass, defined by public state. What a row adds depends on that row alone."""

    if TYPE_CHECKING:  # A subclass may make it a field.

        @property
        def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def add(self, chunk: Chunk, totals: Ints) -> None:
        """Add the chunk's rows to `totals`."""

    @abstractmethod
    def seal(self, totals: Ints) -> Sealed:
        """The finished sums as an Exact, or as several if each has a bound of its own."""


class View(ABC):
    """Shows a statistic each row as something else, such as its codes or its features.

    It turns a row into one row, or into several that share its weight, by that row alone. So the
    statistic keeps its sensitivity.
    """

    @abstractmethod
    def __call__(self, chunk: Chunk) -> Chunk: ...


def checked(statistic: Statistic[Sealed]) -> Statistic[Sealed]:
    if not isinstance(statistic, Statistic):
        raise TypeError("Only a Statistic, which states its sensitivity, may see the rows.")
    return statistic


class Histogram(Statistic[Exact]):
    """The weight in each cell. A subclass gives `cells`, or an `add` that does the same faster.

    A row adds its weight to at most one cell, and a person's weights add up to at most UNIT. So the
    sensitivity is UNIT in L1.
    """

    def cells(self, chunk: Chunk) -> NDArray[np.integer[Any]]:
        """Each row's place in the flattened totals."""
        raise NotImplementedError

    def add(self, chunk: Chunk, totals: Ints) -> None:
        add_at(totals.reshape(-1), self.cells(chunk), chunk.weights)

    def seal(self, totals: Ints) -> Exact:
        return Exact.proved(totals, l1=UNIT)


class TotalWeight(Histogram):
    """The people who have a usable row."""

    shape = (1,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        totals += chunk.weights.sum()


class RowCount(Histogram):
    """The rows, in units of `MOST`. A person with more rows than that adds no more than 1."""

    shape, MOST = (1,), 2**11

    def add(self, chunk: Chunk, totals: Ints) -> None:
        totals += np.minimum(chunk.weights, UNIT // self.MOST).sum()


@kernel
def add_at(totals: Ints, places: NDArray[np.integer[Any]], weights: Ints) -> None:
    """Add each row's weight to its place in a histogram."""
    for row in range(len(places)):
        totals[np.uint32(places[row])] += weights[row]
