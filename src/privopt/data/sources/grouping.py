"""Bringing each person's rows together, in bounded memory.

A hash of the identifier sends all of a person's rows to one bucket, and each bucket is then counted
alone. The hash only chooses the bucket. People are told apart by their whole identifiers, so no
weight depends on it. It is of the loosest spelling, so that the gate sees k7Q beside K7q.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privopt.data import identifiers
from privopt.data.sources.blocks import Block, People, RowBlock, joined, take_rows
from privopt.data.sources.census import Census
from privopt.data.sources.source import Headcount, spans, usable
from privopt.data.sources.spill import SpillBuffer
from privopt.numerics.arrays import Bytes, Ints
from privopt.numerics.compiling import kernel

BUCKETS = 256
# Rows are sorted into buckets, and later numbered, about this many bytes at a time.
RUN_BYTES = 2**24

Hashes: TypeAlias = NDArray[np.uint64]
# A block, and what it adds to the weight by RowStatus.
Tallied: TypeAlias = tuple[Block, Ints]


class Buckets:
    """One thread's rows. They are sorted into buckets only once there are many."""

    def __init__(self, memory: int) -> None:
        self.spill: SpillBuffer[RowBlock] = SpillBuffer(memory)
        self.unsorted: list[RowBlock] = []
        self._size = 0

    def add(self, rows: RowBlock) -> None:
        self.unsorted.append(rows)
        self._size += rows.size
        if self._size >= RUN_BYTES:
            self.sort()

    def sort(self) -> None:
        if self.unsorted:
            run, self.unsorted, self._size = joined(self.unsorted), [], 0
            for rows in scattered(run, places(run.names) % np.uint64(BUCKETS), BUCKETS):
                self.spill.append(rows)

    def close(self) -> None:
        self.spill.close()
        self.unsorted = []


def gathered(filled: Sequence[Buckets]) -> list[Iterator[RowBlock]]:
    """Each bucket's rows from every thread, to be read when they are wanted."""
    if not any(len(buckets.spill) for buckets in filled):
        return [chain.from_iterable(buckets.unsorted for buckets in filled)]
    for buckets in filled:
        buckets.sort()

    def bucket(number: int) -> Iterator[RowBlock]:
        for spill in (buckets.spill for buckets in filled):
            yield from (spill[at] for at in range(number, len(spill), BUCKETS))

    return [bucket(number) for number in range(BUCKETS)]


def scattered(run: RowBlock, buckets: Hashes, count: int) -> Iterator[RowBlock]:
    """The rows in each of up to 2¹⁶ buckets."""
    short = buckets.astype(np.uint16)
    order = short.argsort(kind="stable")  # A radix sort.
    for start, end in pairwise([0, *np.bincount(short, minlength=count).cumsum()]):
        yield run.take(order[start:end])


def long_runs(pieces: Iterable[RowBlock]) -> Iterator[RowBlock]:
    waiting, size = [], 0
    for rows in pieces:
        waiting.append(rows)
        size += rows.size
        if size >= RUN_BYTES:
            run, waiting, size = joined(waiting), [], 0
            yield run
    if waiting:
        yield joined(waiting)


class _Numbered(NamedTuple):
    columns: NDArray[Any]
    statuses: Bytes
    people: Ints

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self)


def weighed(bucket: Iterable[RowBlock], memory: int, census: Census) -> Iterator[Tallied]:
    """Chunks with weights. Memory grows with the bucket's people, however many rows they have."""
    headcount, known = Headcount(), pa.array([], pa.large_string())
    with closing(SpillBuffer[_Numbered](memory)) as numbered:
        for run in long_runs(bucket):
            # Numbers follow first appearances, so those already known keep theirs.
            people, names = identifiers.number_people([known, run.names])
            people, known = people[len(known) :], names
            headcount.add(people, run.statuses)
            numbered.append(_Numbered(run.columns, run.statuses, people))
        census.add_people(known)
        for columns, statuses, people in numbered:
            for span in spans(len(people), len(columns)):
                weights = headcount.weights(people[span], statuses[span]).astype(np.int32)
                rows = RowBlock(
                    columns[:, span].copy(order="K"), statuses[span].copy(), weights=weights
                )
                yield rows, headcount.tally(people[span], statuses[span])


def whole_people(bucket: Iterable[RowBlock], memory: int, census: Census) -> Iterator[Tallied]:
    """The bucket as one chunk, even past `memory`, without those who have no usable row."""
    if pieces := list(bucket):
        run, headcount = joined(pieces), Headcount()
        people, names = identifiers.number_people([run.names])
        census.add_people(names)
        headcount.add(people, run.statuses)
        kept = np.flatnonzero(usable(run.statuses))
        present = np.bincount(people[kept], minlength=len(names)) > 0
        numbers = present.cumsum(dtype=np.int64) - 1
        chunk = People(take_rows(run.columns, kept), numbers[people[kept]], names.filter(present))
        yield chunk, headcount.tally(people, run.statuses)


def places(names: pa.Array) -> Hashes:
    return hashes(identifiers.loosened(names))


def hashes(names: pa.Array) -> Hashes:
    """64 bits for each identifier, the same on every machine. They hide nothing."""
    _, offsets, content = names.buffers()
    ends = np.frombuffer(offsets, np.int64)[names.offset : names.offset + len(names) + 1]
    letters = np.frombuffer(content or b"", np.uint8)
    ends.flags.writeable = letters.flags.writeable = False  # One compilation.
    return _hashes(ends, letters)


@kernel
def _hashes(ends: Ints, letters: Bytes) -> Hashes:
    found = np.empty(len(ends) - 1, np.uint64)
    for row in range(len(found)):
        state = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for at in range(ends[row], ends[row + 1]):
            state = (state ^ np.uint64(letters[at])) * np.uint64(0x100000001B3)
        # The last step of SplitMix64, so that every bit depends on every letter.
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        found[row] = state ^ (state >> np.uint64(31))
    return found
