"""The cap on how many periods each person counts in. Everything here is exact and secret.

A person counts in the first `cap` periods in which they have a usable row. A period in which they
have rows but no usable one is *missed*. It uses up nothing, and the probe sees those rows only if
they have counted or missed fewer than `cap` times before. All their other rows are disowned.

All of that depends on the person's own rows alone. So adding or removing one person changes the
input of at most `cap` periods and of `cap` further probes, and nobody else's place in any of them.
"""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data.domains import Domain
from privopt.data.sources.source import MemorySource, RawRows, usable
from privopt.numerics.arrays import Flags, Ints

# Two people with one digest would use up each other's periods. At this size that does not happen.
DIGEST_BYTES = 16
# Digests are stored and compared this many at a time.
BATCH = 2**22


class Admitted(NamedTuple):
    """The rows for a period, and the digests of those who count in it and of those who miss it."""

    rows: RawRows
    counted: list[bytes]
    missed: list[bytes]


def admit(
    rows: RawRows,
    domain: Domain,
    counted: Iterable[bytes],
    missed: Iterable[bytes],
    cap: int,
    salt: bytes,
) -> Admitted:
    """`counted` and `missed` hold what this returned for each earlier period."""
    # The proof needs the probe and the builder to see the very values that are judged here.
    rows = replace(rows, values=rows.values.copy())
    assert rows.people is not None
    names = rows.names.cast(pa.large_binary()).to_pylist()
    packed = b"".join([blake2b(salt + name).digest()[:DIGEST_BYTES] for name in names])
    has_usable = np.zeros(len(names), np.bool_)
    has_usable[rows.people[usable(MemorySource(rows, domain).row_statuses())]] = True
    uses, misses = _occurrences(packed, counted), _occurrences(packed, missed)
    counts, misses_now = has_usable & (uses < cap), ~has_usable & (uses + misses < cap)
    # A row with no person has the number -1, which finds the False at the end.
    people = np.where(np.append(counts | misses_now, False)[rows.people], rows.people, -1)
    return Admitted(
        replace(rows, people=people), _pieces(packed, counts), _pieces(packed, misses_now)
    )


def _occurrences(packed: bytes, earlier: Iterable[bytes]) -> Ints:
    digests = _as_arrow(packed)
    times = np.zeros(len(digests), np.int64)
    for batch in _batches(earlier):
        found = pc.index_in(_as_arrow(batch), value_set=digests).drop_null()
        times += np.bincount(found.to_numpy(), minlength=len(times))
    return times


def _pieces(packed: bytes, chosen: Flags) -> list[bytes]:
    kept = np.frombuffer(packed, f"V{DIGEST_BYTES}")[chosen]
    return [kept[at : at + BATCH].tobytes() for at in range(0, len(kept), BATCH)]


def _batches(pieces: Iterable[bytes]) -> Iterable[bytes]:
    """Few large searches are far quicker than one for each period."""
    batch = bytearray()
    for piece in pieces:
        batch += piece
        if len(batch) >= BATCH * DIGEST_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _as_arrow(packed: bytes) -> pa.Array:
    count = len(packed) // DIGEST_BYTES
    return pa.Array.from_buffers(pa.binary(DIGEST_BYTES), count, [None, pa.py_buffer(packed)])
