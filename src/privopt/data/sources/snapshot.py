"""A table read once, and kept in memory and on disk for the passes of one release.

Every pass reads this private copy, so all see the same people whatever becomes of the original.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from privopt.data.domains import Domain, RowStatus
from privopt.data.sources.blocks import Block, People, RowBlock, cleaned
from privopt.data.sources.census import Census
from privopt.data.sources.grouping import Buckets, Tallied, gathered
from privopt.data.sources.reading import Pieces
from privopt.data.sources.source import whole_tally
from privopt.data.sources.spill import SpillBuffer
from privopt.errors import InputError
from privopt.numerics.arrays import Ints
from privopt.numerics.threads import consume_in_threads, thread_count

# The bytes of finished rows, and again of rows waiting to be grouped, that stay off the disk.
MEMORY = 2**28
# Each thread holds a few runs of rows, so memory would otherwise grow with the cores.
MAX_THREADS = 8
CLOSED = "The release has ended, and its copy of the data is gone."

# Turns all the rows of some people into blocks, holding about this many bytes of them meanwhile.
Grouping: TypeAlias = Callable[[Iterable[RowBlock], int, Census], Iterator[Tallied]]


class Snapshot:
    """A Source. Each of `pieces` is read by one thread, and `spills` allows temporary files.

    With no `grouping`, each row is a different person.
    """

    ahead = None

    def __init__(
        self,
        pieces: Pieces,
        domain: Domain,
        census: Census,
        grouping: Grouping | None,
        spills: bool,
    ) -> None:
        self.domain = domain
        self._threads = min(thread_count(), MAX_THREADS)
        self._memory = MEMORY // self._threads if spills else 2**63
        self._buffers: list[SpillBuffer[Block]] = []
        self._closed = False
        try:
            if grouping is None:
                self._statuses = self._keep(
                    pieces, lambda piece: ungrouped(cleaned(piece, domain, census))
                )
            else:
                with ExitStack() as stack:
                    buckets = gathered(self._sort(pieces, census, stack))
                    self._statuses = self._keep(
                        buckets, lambda rows: grouping(rows, self._memory, census)
                    )
            census.judge()
        except BaseException:
            self.close()
            raise

    def total(self, statistic: Any) -> Ints:
        self._check_open()
        places = [(buffer, at) for buffer in self._buffers for at in range(len(buffer))]
        # Neighbours in this order are in different files, which threads can read at once.
        places.sort(key=lambda place: place[1])
        totals, *others = consume_in_threads(
            places,
            lambda taken: summed(statistic, (buffer[at] for buffer, at in taken)),
            min(thread_count(), len(places) // 2),
        )
        return sum(others, totals)

    def statuses(self) -> Ints:
        return self._statuses.copy()

    @property
    def whole(self) -> People | None:
        """Everybody in one chunk, if the rows were grouped into people and are all in memory."""
        self._check_open()
        if any(buffer.spilled for buffer in self._buffers):
            return None
        chunks = [block for block in chain(*self._buffers) if isinstance(block, People)]
        firsts = np.cumsum([0, *(len(chunk.names) for chunk in chunks)])
        people = (chunk.people + first for chunk, first in zip(chunks, firsts, strict=False))
        return People(
            np.hstack([np.empty((self.domain.dimension, 0)), *(chunk.columns for chunk in chunks)]),
            np.concatenate([np.empty(0, np.int64), *people]),
            pa.concat_arrays([pa.array([], pa.large_string()), *(chunk.names for chunk in chunks)]),
        )

    def close(self) -> None:
        self._closed = True
        for buffer in self._buffers:
            buffer.close()

    def _check_open(self) -> None:
        if self._closed:
            raise InputError(CLOSED)

    def _sort(self, pieces: Pieces, census: Census, stack: ExitStack) -> list[Buckets]:
        def fill(taken: Pieces) -> Buckets:
            buckets = stack.enter_context(closing(Buckets(self._memory)))
            for rows in cleaned(chain.from_iterable(taken), self.domain, census):
                buckets.add(rows)
            return buckets

        return consume_in_threads(pieces, fill, self._threads)

    def _keep(self, tasks: Iterable[Any], blocks_of: Callable[[Any], Iterator[Tallied]]) -> Ints:
        """Store every task's blocks, and return their weight by RowStatus."""

        def fill(taken: Iterator[Any]) -> Ints:
            buffer, statuses = SpillBuffer[Block](self._memory), np.zeros(len(RowStatus), np.int64)
            self._buffers.append(buffer)
            for block, tally in chain.from_iterable(map(blocks_of, taken)):
                buffer.append(block)
                statuses += tally
            return statuses

        return np.sum(consume_in_threads(tasks, fill, self._threads), axis=0)


def ungrouped(chunks: Iterable[RowBlock]) -> Iterator[Tallied]:
    return ((rows, whole_tally(rows.statuses)) for rows in chunks)


def summed(statistic: Any, blocks: Iterable[Block]) -> Ints:
    totals = np.zeros(statistic.shape, np.int64)
    for block in blocks:
        statistic.add(block.chunk(), totals)
    return totals


def tallied(statistic: Any, blocks: Iterable[Tallied]) -> tuple[Ints, Ints]:
    """The statistic's totals, and the weight by RowStatus."""
    totals, statuses = np.zeros(statistic.shape, np.int64), np.zeros(len(RowStatus), np.int64)
    for block, tally in blocks:
        statistic.add(block.chunk(), totals)
        statuses += tally
    return totals, statuses
