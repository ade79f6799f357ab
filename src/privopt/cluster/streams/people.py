"""The cap on how many periods each person counts in. Everything here is exact and secret.

Whether a person counts in a period depends on their own earlier rows alone. So adding or removing
one person changes the input of at most `cap` periods, and nobody else's place in any of them.
"""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data.source import RawRows

# Two people with one digest would use up each other's periods. At this size that does not happen.
DIGEST_BYTES = 16
# Digests are stored and compared this many at a time.
BATCH = 2**22


def admit(
    rows: RawRows, earlier: Iterable[bytes], cap: int, salt: bytes
) -> tuple[RawRows, list[bytes]]:
    """Disown the rows of those who have counted `cap` times. Also return the others' digests.

    `earlier` holds what this returned for each earlier period.
    """
    assert rows.people is not None
    names = rows.names.cast(pa.large_binary()).to_pylist()
    packed = b"".join([blake2b(salt + name).digest()[:DIGEST_BYTES] for name in names])
    digests = _as_arrow(packed)
    uses = np.zeros(len(names), np.int64)
    for batch in _batches(earlier):
        found = pc.index_in(_as_arrow(batch), value_set=digests).drop_null()
        uses += np.bincount(found.to_numpy(), minlength=len(uses))
    admitted = uses < cap
    # A row with no person has the number -1, which finds the False at the end.
    people = np.where(np.append(admitted, False)[rows.people], rows.people, -1)
    kept = np.frombuffer(packed, f"V{DIGEST_BYTES}")[admitted]
    pieces = [kept[at : at + BATCH].tobytes() for at in range(0, len(kept), BATCH)]
    return replace(rows, people=people), pieces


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
