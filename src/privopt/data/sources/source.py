"""Sources: raw rows, seen only as exact integer sums over weighted chunks.

Neighbouring inputs differ by adding or removing one person. A person with t usable rows gives each
the weight UNIT // t, so their weights add up to at most UNIT, and nobody else's weights change.
If a statistic adds, for each row, a vector that depends on that row alone and has norm at most the
row's weight, then by the triangle inequality its sensitivity is UNIT in that norm.

Every source, in memory, on disk or on Spark, takes its rules for rows from this module.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from privopt.data.domains import Domain, RowStatus
from privopt.numerics.arrays import Bytes, Flags, Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.threads import in_threads, thread_count
from privopt.privacy.meter import UNIT

# A chunk of this many values stays in a core's cache between the kernels that read it.
CHUNK_VALUES = 2**16
MIN_CHUNK_ROWS = 1024
# Very wide rows come fewer at a time, unless the totals that each chunk must touch are larger.
WIDE_CHUNK_VALUES = 2**19
# Starting a thread costs about as much as reading this many chunks.
CHUNKS_PER_THREAD = 4


@dataclass(frozen=True, repr=False)
class Chunk:
    """Raw, private rows: (d, n) unit coordinates and (n,) weights. A dropped row weighs 0."""

    columns: Floats
    weights: Ints

    @property
    def rows(self) -> Floats:
        """(n, d) and contiguous. In many dimensions that is how the columns are stored."""
        return np.ascontiguousarray(self.columns.T)


class RowSum(Protocol):
    """One pass over the data, defined by public state. Integer sums merge in any order."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def add(self, chunk: Chunk, totals: Ints) -> None:
        """Add the chunk's rows to `totals`. Called from several threads, each with its own.

        On Spark the statistic is pickled and sent to the executors.
        """


# Makes the statistic that a builder would ask for first, if each pass were slow.
FirstPass: TypeAlias = Callable[[Domain], RowSum]


class Source(Protocol):
    """Everything that a source returns is exact, and must go through the meter."""

    @property
    def domain(self) -> Domain: ...

    @property
    def ahead(self) -> tuple[RowSum, Ints] | None:
        """The first pass and its totals, if the source chose to run it as it read the statuses."""

    def total(self, statistic: RowSum) -> Ints: ...

    def statuses(self) -> Ints:
        """Weight by RowStatus, with each person's UNIT split over all their rows, usable or not."""

    def close(self) -> None:
        """Free any temporary copy of the rows now, and not when the source is collected."""


@dataclass(frozen=True, repr=False)
class RawRows:
    """A table as read, before any rule is applied.

    values: (n, d) float32 or float64, with NaN for a cell that holds no number.
    people: (n,) a number from 0 for each row's person, or -1 for none; None if a row is a person.
    has_text: (n,) whether a cell of the row held something other than a number or a blank.
    names: an Arrow array of each person's identifier, by their number.
    ownerless: (n,) whether a row is nobody's, as a shifted one is even if each row is a person.
    """

    values: NDArray[Any]
    people: Ints | None = None
    has_text: Flags | None = None
    names: Any = None
    ownerless: Flags | None = None

    @classmethod
    def of_numbers(cls, array: Any) -> "RawRows":
        """Single and double precision are used where they lie. A masked cell holds no number."""
        with np.errstate(all="ignore"):
            values = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
        return cls(values.filled(np.nan) if hasattr(values, "filled") else values)


class MemorySource:
    """Rows held in memory. They are cleaned a chunk at a time, so they are never copied whole."""

    ahead = None

    def __init__(self, rows: RawRows, domain: Domain) -> None:
        self.domain = domain
        self._rows = rows
        if rows.people is not None:
            self._statuses = self.row_statuses()
            self._headcount = Headcount()
            self._headcount.add(rows.people, self._statuses)

    def total(self, statistic: RowSum) -> Ints:
        people = self._rows.people

        def add(span: slice, totals: Ints) -> None:
            columns, statuses = self._clean(span)
            if people is None:
                weights = whole_weights(statuses)
            else:
                # By the statuses that were counted, in case the caller's array has since changed.
                weights = self._headcount.weights(people[span], self._statuses[span])
            statistic.add(Chunk(columns, weights), totals)

        return self._sum(add, statistic.shape)

    def sample(self, coins: Callable[[int], Flags]) -> "MemorySource":
        """A copy of some people's rows. `coins` gives so many flags, one for each person."""
        rows, people = self._rows, self._rows.people
        if people is None:
            chosen = np.flatnonzero(coins(len(rows.values)))
        else:
            chosen = np.flatnonzero(coins(int(people.max(initial=0)) + 1)[people])

        def part(array: Any) -> Any:
            return None if array is None else array[chosen]

        taken = part(rows.values), part(people), part(rows.has_text), None, part(rows.ownerless)
        return MemorySource(RawRows(*taken), self.domain)

    def statuses(self) -> Ints:
        if self._rows.people is not None:
            return self._headcount.tally(self._rows.people, self._statuses)

        def add(span: slice, totals: Ints) -> None:
            totals += whole_tally(self._clean(span)[1])

        return self._sum(add, (len(RowStatus),))

    def close(self) -> None:
        """It holds nothing but memory."""

    def row_statuses(self) -> Bytes:
        """Each row's RowStatus. It is exact, and never part of a release."""
        parts = spans(len(self._rows.values), self.domain.dimension)
        return np.concatenate([np.empty(0, np.uint8), *(self._clean(span)[1] for span in parts)])

    def _clean(self, span: slice) -> tuple[Floats, Bytes]:
        rows = self._rows
        ownerless = None if rows.ownerless is None else rows.ownerless[span]
        return clean(
            self.domain,
            np.ascontiguousarray(rows.values[span]),
            None if rows.has_text is None else rows.has_text[span],
            ownerless if rows.people is None else rows.people[span] < 0,
        )

    def _sum(self, add: Callable[[slice, Ints], None], shape: tuple[int, ...]) -> Ints:
        dimension = self.domain.dimension
        least = min(max(WIDE_CHUNK_VALUES, math.prod(shape)) // dimension, MIN_CHUNK_ROWS)
        parts = spans(len(self._rows.values), dimension, least)
        threads = max(1, min(thread_count(), len(parts) // CHUNKS_PER_THREAD))

        def partial_sum(thread: int) -> Ints:
            totals = np.zeros(shape, np.int64)
            for span in parts[thread::threads]:
                add(span, totals)
            return totals

        totals, *others = in_threads(partial_sum, threads)
        for other in others:
            totals += other
        return totals


def spans(count: int, dimension: int, least: int = MIN_CHUNK_ROWS) -> list[slice]:
    """This many rows, in chunks."""
    length = max(CHUNK_VALUES // dimension, least)
    return [slice(at, at + length) for at in range(0, count, length)]


def clean(
    domain: Domain, values: NDArray[Any], has_text: Flags | None, ownerless: Flags | None
) -> tuple[Floats, Bytes]:
    """The (d, n) unit coordinates of (n, d) values, and each row's RowStatus."""
    rows = values.view()
    rows.flags.writeable = False  # One array type, so one compilation.
    columns, statuses = domain.clean(rows)
    return columns, flagged(statuses, has_text, ownerless)


def flagged(statuses: Bytes, has_text: Flags | None, ownerless: Flags | None) -> Bytes:
    for flags, status in ((has_text, RowStatus.TEXT), (ownerless, RowStatus.NO_PERSON)):
        if flags is not None and flags.any():
            statuses[flags] = status
    return statuses


def usable(statuses: Bytes) -> Flags:
    return statuses <= RowStatus.CLIPPED.value


@kernel
def whole_weights(statuses: Bytes) -> Ints:
    """The weights of rows that are each a different person."""
    weights = np.empty(len(statuses), np.int64)
    for row in range(len(statuses)):
        weights[row] = UNIT if statuses[row] <= RowStatus.CLIPPED.value else 0
    return weights


def whole_tally(statuses: Bytes) -> Ints:
    """The weight by RowStatus of rows that are each a different person."""
    counts = np.zeros(len(RowStatus), np.int64)
    for status in range(statuses.max(initial=0) + 1):
        counts[status] = np.count_nonzero(statuses == status)
    return counts * UNIT


class Headcount:
    """Each person's number of rows. Add every row of theirs before asking what any weighs.

    People are numbered from 0. A row with no person, -1, weighs nothing even in the tally: there
    is no limit to how many of those one person has.
    """

    def __init__(self) -> None:
        # All rows, and then the usable ones.
        self._counts = np.zeros((0, 2), np.int64)

    def add(self, people: Ints, statuses: Bytes) -> None:
        if (newcomers := int(people.max(initial=-1)) + 1 - len(self._counts)) > 0:
            self._counts = np.concatenate([self._counts, np.zeros((newcomers, 2), np.int64)])
        _count(people, statuses, self._counts)

    def weights(self, people: Ints, statuses: Bytes) -> Ints:
        """UNIT // t for each of a person's t usable rows, and 0 for every other row."""
        return _split_evenly(people, statuses, self._counts)

    def tally(self, people: Ints, statuses: Bytes) -> Ints:
        """Weight by RowStatus, with each person's UNIT split over all their rows, usable or not."""
        return _tally(people, statuses, self._counts, len(RowStatus))


@kernel
def _count(people: Ints, statuses: Bytes, counts: Ints) -> None:
    for row in range(len(people)):
        if people[row] >= 0:
            counts[people[row], 0] += 1
            counts[people[row], 1] += statuses[row] <= RowStatus.CLIPPED.value


@kernel
def _split_evenly(people: Ints, statuses: Bytes, counts: Ints) -> Ints:
    weights = np.zeros(len(people), np.int64)
    for row in range(len(people)):
        if statuses[row] <= RowStatus.CLIPPED.value:
            weights[row] = UNIT // counts[people[row], 1]
    return weights


@kernel
def _tally(people: Ints, statuses: Bytes, counts: Ints, size: int) -> Ints:
    totals = np.zeros(size, np.int64)
    for row in range(len(people)):
        if people[row] >= 0:
            totals[statuses[row]] += UNIT // counts[people[row], 0]
    return totals
