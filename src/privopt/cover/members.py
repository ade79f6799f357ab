"""All the people, held in memory or reached through passes that return integer sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from privopt.cover.matrix import Matrix
from privopt.data.sources.people import People, PeopleSource
from privopt.numerics.arrays import Ints

Count = Callable[[Matrix], Ints]


@dataclass(frozen=True, repr=False)
class Members:
    """Private. Whatever it returns is exact, and must go through the meter."""

    n_sets: int
    data: Matrix | PeopleSource

    def total(self, count: Count, shape: tuple[int, ...]) -> Ints:
        """`count` may be sent to other machines, so it must pickle."""
        if isinstance(self.data, Matrix):
            return count(self.data)
        return self.data.total(_Pass(count, shape, self.n_sets))

    def by_times_covered(self, picks: Ints, depth: int) -> Ints:
        """How many people are covered 0, 1, ... `depth` or more times. Each counts in one cell."""
        return self.total(partial(_by_times_covered, picks, depth), (depth + 1,))

    def by_first_place(self, order: Ints) -> Ints:
        """How many people each set in turn is the first to cover, and then how many none does."""
        return self.total(partial(_by_first_place, order), (len(order) + 1,))


def matrix_of(chunk: People, n_sets: int) -> Matrix:
    return Matrix.of_pairs(chunk.people, chunk.columns[0], chunk.names, n_sets)


@dataclass(frozen=True, repr=False)
class _Pass:
    count: Count
    shape: tuple[int, ...]
    n_sets: int

    def add(self, chunk: People, totals: Ints) -> None:
        totals += self.count(matrix_of(chunk, self.n_sets))


def _by_times_covered(picks: Ints, depth: int, matrix: Matrix) -> Ints:
    return np.bincount(matrix.times_covered(picks, depth), minlength=depth + 1)


def _by_first_place(order: Ints, matrix: Matrix) -> Ints:
    return np.bincount(matrix.first_places(order), minlength=len(order) + 1)
