"""Sources: raw rows, seen only as exact integer sums over weighted chunks.

Neighbouring inputs differ by adding or removing one person. A person with t usable rows gives each
the weight UNIT // t, so their weights add up to at most UNIT, and nobody else's weights change.
If a statistic adds, for each row, a vector that depends on that row alone and has norm at most the
row's weight, then by the triangle inequality its sensitivity is UNIT in that norm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Bytes, Flags, Floats, Ints, kernel
from privopt.data.domains import Domain, Fate
from privopt.privacy.meter import UNIT
from privopt.threads import in_threads, thread_count

# A chunk of this many values stays in a core's cache between the kernels that read it.
CHUNK_VALUES = 2**16
MIN_CHUNK_ROWS = 1024
# Starting a thread costs about as much as reading this many chunks.
CHUNKS_PER_THREAD = 2


@dataclass(frozen=True, repr=False)
class Chunk:
    """Raw, private rows: (d, n) unit coordinates and (n,) weights. A dropped row weighs 0."""

    columns: Floats
    weights: Ints

    @property
    def rows(self) -> Floats:
        """(n, d) and contiguous. In many dimensions that is how the columns are stored."""
        return np.ascontiguousarray(self.columns.T)


class Statistic(Protocol):
    """One pass over the data, defined by public state. Integer sums merge in any order."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def add(self, chunk: Chunk, totals: Ints) -> None:
        """Add the chunk's rows to `totals`. Called from several threads, each with its own."""


class Source(Protocol):
    """Everything that a source returns is exact, and must go through the meter."""

    @property
    def domain(self) -> Domain: ...

    def total(self, statistic: Statistic) -> Ints: ...

    def fates(self) -> Ints:
        """Weight by Fate, with each person's UNIT split over all their rows, usable or not."""


@dataclass(frozen=True, repr=False)
class RawRows:
    """A table as read, before any rule is applied.

    values: (n, d) float32 or float64, with NaN for a cell that holds no number.
    people: (n,) a number from 0 for each row's person, or -1 for none; None if a row is a person.
    has_text: (n,) whether a cell of the row held something other than a number or a blank.
    names: an Arrow array of each person's identifier, by their number.
    """

    values: NDArray[Any]
    people: Ints | None = None
    has_text: Flags | None = None
    names: Any = None


class MemorySource:
    """Rows held in memory. They are cleaned a chunk at a time, so they are never copied whole."""

    def __init__(self, rows: RawRows, domain: Domain) -> None:
        self.domain = domain
        self._rows = rows
        length = max(CHUNK_VALUES // domain.dimension, MIN_CHUNK_ROWS)
        self._spans = [slice(at, at + length) for at in range(0, len(rows.values), length)]
        self._weights = None
        if rows.people is not None:
            usable = np.empty(len(rows.people), np.bool_)
            for span in self._spans:
                usable[span] = self._clean(span)[1] <= Fate.CLIPPED
            self._weights = _split_evenly(rows.people, usable)

    def total(self, statistic: Statistic) -> Ints:
        def add(span: slice, totals: Ints) -> None:
            columns, fates = self._clean(span)
            weights = _whole_weights(fates) if self._weights is None else self._weights[span]
            statistic.add(Chunk(columns, weights), totals)

        return self._sum(add, statistic.shape)

    def fates(self) -> Ints:
        people = self._rows.people
        # A row with no person weighs nothing: there is no limit to how many one person has.
        weights = None if people is None else _split_evenly(people, people >= 0)

        def add(span: slice, totals: Ints) -> None:
            fates = self._fates(span)
            _tally(fates, np.full(len(fates), UNIT) if weights is None else weights[span], totals)

        return self._sum(add, (len(Fate),))

    def row_fates(self) -> Bytes:
        """Each row's Fate, for the data holder's own check. Never part of a release."""
        return np.concatenate([np.empty(0, np.uint8), *map(self._fates, self._spans)])

    def _fates(self, span: slice) -> Bytes:
        fates = self._clean(span)[1]
        if self._rows.has_text is not None:
            fates[self._rows.has_text[span]] = Fate.TEXT
        return fates

    def _clean(self, span: slice) -> tuple[Floats, Bytes]:
        rows = np.ascontiguousarray(self._rows.values[span]).view()
        rows.flags.writeable = False  # One array type, so one compilation.
        columns, fates = self.domain.clean(rows)
        if self._rows.people is not None:
            fates[self._rows.people[span] < 0] = Fate.NO_PERSON
        return columns, fates

    def _sum(self, add: Callable[[slice, Ints], None], shape: tuple[int, ...]) -> Ints:
        threads = max(1, min(thread_count(), len(self._spans) // CHUNKS_PER_THREAD))

        def partial_sum(thread: int) -> Ints:
            totals = np.zeros(shape, np.int64)
            for span in self._spans[thread::threads]:
                add(span, totals)
            return totals

        totals, *others = in_threads(partial_sum, threads)
        for other in others:
            totals += other
        return totals


@kernel
def add_at(totals: Ints, places: NDArray[np.integer[Any]], weights: Ints) -> None:
    """Add each row's weight to its place in a histogram."""
    for row in range(len(places)):
        totals[np.uint32(places[row])] += weights[row]


def _split_evenly(people: Ints, counted: Flags) -> Ints:
    """UNIT // t for each of a person's t counted rows, and 0 for every other row."""
    owners = people[counted]
    weights = np.zeros(len(people), np.int64)
    weights[counted] = (UNIT // np.maximum(np.bincount(owners), 1))[owners]
    return weights


@kernel
def _whole_weights(fates: Bytes) -> Ints:
    weights = np.empty(len(fates), np.int64)
    for row in range(len(fates)):
        weights[row] = UNIT if fates[row] <= Fate.CLIPPED.value else 0
    return weights


@kernel
def _tally(fates: Bytes, weights: Ints, totals: Ints) -> None:
    for fate in range(len(totals)):
        total = 0
        for row in range(len(fates)):
            total += weights[row] if fates[row] == fate else 0
        totals[fate] += total
