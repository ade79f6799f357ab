"""What runs on Spark's executors. Each function maps one partition's Arrow batches to others.

They draw no noise and keep nothing between calls, so running one twice changes nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data.domains import Domain, RowStatus
from privopt.data.formats.readers import RawTable, marks_for
from privopt.data.inputs import Owners
from privopt.data.sources import snapshot
from privopt.data.sources.blocks import Block, People, RowBlock, cleaned
from privopt.data.sources.census import Census, Count
from privopt.data.sources.grouping import (
    Buckets,
    Hashes,
    Tallied,
    gathered,
    hashes,
    long_runs,
    places,
    scattered,
)
from privopt.data.sources.reading import batch_rows
from privopt.data.sources.spill import packed, unpacked
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel

Batches = Iterable[pa.RecordBatch]
# The columns of what the functions yield.
TALLIES = [f"tally{at}" for at in range(len(RowStatus) + len(Count))]
BLOCKS = ", ".join(["content binary", "checksum long", *(f"{tally} long" for tally in TALLIES)])
BUCKETS = "content binary, bucket long"
SUMS = "content binary, piece long"
# Sums travel in pieces of this many, so that no batch of them is large. Zeros stay behind.
PIECE = 256


def prepare(domain: Domain, batches: Batches) -> Iterator[pa.RecordBatch]:
    """From cells to BLOCKS, where each row is a different person."""
    return _stored(_ungrouped(domain, batches))


def scatter(
    domain: Domain, owners: Owners, count: int, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """From cells to BUCKETS. All of a person's rows have one bucket, on whichever executor.

    The gate's counts travel with the first bucket.
    """
    census = Census(owners)
    for run in long_runs(cleaned(_tables(batches, domain), domain, census)):
        # The low bits are left to choose a bucket again within `group`.
        chosen = (places(run.names) >> np.uint64(32)) % np.uint64(count)
        pieces = {
            at: rows for at, rows in enumerate(scattered(run, chosen, count)) if len(rows.statuses)
        }
        buckets = pa.array(list(pieces), pa.int64())
        yield pa.record_batch({"content": _contents(pieces.values()), "bucket": buckets})
    yield pa.record_batch({"content": _contents([census.counts]), "bucket": [0]})


def group(
    grouping: snapshot.Grouping, owners: Owners, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """From some whole BUCKETS to BLOCKS. The last has no content, and holds the gate's counts."""
    census = Census(owners)
    with closing(Buckets(snapshot.MEMORY)) as buckets:
        for item in _items(batches):
            if isinstance(item, RowBlock):
                buckets.add(item)
            else:
                census.parts.append(item)
        for bucket in gathered([buckets]):
            yield from _stored(grouping(bucket, snapshot.MEMORY, census))
    yield _block(pa.nulls(1, pa.binary()), 0, np.pad(census.counts, (len(RowStatus), 0)))


def add_up(statistic: Any, batches: Batches) -> Iterator[pa.RecordBatch]:
    """From BLOCKS to SUMS: the statistic's totals, and then the checksum of what it read."""
    checksums: list[int] = []

    def blocks() -> Iterator[Block]:
        for batch in batches:
            checksums.extend(batch["checksum"].to_pylist())
            yield from _items([batch])

    yield _sums(snapshot.summed(statistic, blocks()), checksums)


def add_up_cells(domain: Domain, statistic: Any, batches: Batches) -> Iterator[pa.RecordBatch]:
    """From cells to SUMS: the statistic's totals, the weight by RowStatus, and a checksum of 0."""
    yield _sums(np.append(*snapshot.tallied(statistic, _ungrouped(domain, batches))), [])


def merge(size: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    """From many SUMS to one."""
    yield _in_pieces(merged(size, batches))


def merged(size: int, batches: Batches) -> Ints:
    totals = np.zeros((-(-size // PIECE), PIECE), np.int64)
    for batch in batches:
        content = np.frombuffer(b"".join(batch["content"].to_pylist()), np.int64)
        for piece, sums in zip(batch["piece"].to_pylist(), content.reshape(-1, PIECE), strict=True):
            totals[piece] += sums
    return totals.ravel()[:size]


def _sums(totals: Ints, checksums: list[int]) -> pa.RecordBatch:
    return _in_pieces(np.append(totals, np.array(checksums, np.int64).sum()))


def _in_pieces(totals: Ints) -> pa.RecordBatch:
    pieces = np.pad(totals, (0, -len(totals) % PIECE)).reshape(-1, PIECE)
    kept = np.flatnonzero(pieces.any(axis=1))
    content = pa.array([pieces[at].tobytes() for at in kept], pa.binary())
    return pa.record_batch({"content": content, "piece": pa.array(kept, pa.int64())})


def _ungrouped(domain: Domain, batches: Batches) -> Iterator[Tallied]:
    return snapshot.ungrouped(cleaned(_tables(batches, domain), domain, Census(Owners(None))))


def _tables(batches: Batches, domain: Domain) -> Iterator[RawTable]:
    """Spark's batches are short, so several go in one table."""
    marks, most = marks_for(None, domain), batch_rows(domain.dimension)
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        if waiting and rows + len(batch) > most:
            yield RawTable(pa.Table.from_batches(waiting), marks)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    if waiting:
        yield RawTable(pa.Table.from_batches(waiting), marks)


def _stored(blocks: Iterable[Tallied]) -> Iterator[pa.RecordBatch]:
    for block, tally in blocks:
        yield _block(_contents([block]), checksum(block), np.pad(tally, (0, len(Count))))


def _block(content: pa.Array, checksum: int, tallies: Ints) -> pa.RecordBatch:
    numbers = np.append(checksum, tallies)[:, None]
    return pa.record_batch([content, *map(pa.array, numbers)], ["content", "checksum", *TALLIES])


def _contents(items: Iterable[object]) -> pa.Array:
    return pa.array([b"".join(packed(item)) for item in items], pa.binary())


def _items(batches: Batches) -> Iterator[Any]:
    for batch in batches:
        for content in batch["content"].drop_null():
            yield unpacked(np.frombuffer(content.as_buffer(), np.uint8).copy())


def checksum(block: Block) -> int:
    """A hash of each row, summed modulo 2⁶⁴, so that order and partitioning do not matter."""
    chunk = block.chunk()
    if isinstance(chunk, People):
        states = hashes(chunk.names)[chunk.people]
    else:
        states = chunk.weights.astype(np.uint64)
    for column in chunk.columns:
        _stir(states, np.ascontiguousarray(column))
    return int(states.view(np.int64).sum())


@kernel
def _stir(states: Hashes, column: Floats) -> None:
    bits = column.view(np.uint64)
    for row in range(len(states)):
        state = (states[row] + bits[row] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        states[row] = state ^ (state >> np.uint64(29))
