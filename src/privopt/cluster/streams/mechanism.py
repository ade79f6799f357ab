"""A period's raw rows, and the stream's secret records: who has counted, and the exact counts.

A person counts in the first `cap` periods in which they have a usable row. A period in which they
have rows but no usable one is *missed*. It uses up nothing, and the probe sees those rows only if
they have counted or missed fewer than `cap` times before. All their other rows are disowned.

All of that depends on the person's own rows alone. So adding or removing one person changes the
input of at most `cap` periods and of `cap` further probes, and nobody else's place in any of them.

A person is recorded by the digest of their exact spelling, of their folded one, or of both while
the caller has chosen neither. The gate then refuses a second spelling, so the two records agree.

With running counts, a person counts in one period only, with a weight of at most 1. So the periods
are the cells of privacy/primitives/cellwise.py.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np

from privopt.cluster.streams.periods import Progress
from privopt.cluster.streams.store import Arrays, Store
from privopt.cluster.streams.terms import Terms
from privopt.data import gate
from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.sources.opening import read_rows
from privopt.data.sources.source import MemorySource, RawRows, usable
from privopt.measure.probe import run_probe
from privopt.measure.session import Session
from privopt.measure.statistic import TotalWeight
from privopt.numerics.arrays import Flags, Ints
from privopt.privacy.accounting.budget import Budget
from privopt.privacy.meter import Meter, prepaid_meter
from privopt.privacy.primitives.cellwise import CellFilter
from privopt.privacy.primitives.continual_counter import SquareRoot, Tree
from privopt.privacy.unsealing import unsealed

# Two people with one digest would use up each other's periods. At this size that does not happen.
DIGEST_BYTES = 16
# Digests are stored and compared this many at a time.
BATCH = 2**22
# The record of the continual counter, which holds exact counts.
STATE = "counter"
KINDS = ("people", "missed")
# What was trimmed from an identifier before version 4.
EARLY_PADDING = " \t\r\n\"'\u00a0\u202f\u200b\ufeff"
RESPELLED = (
    "An identifier differs only in case or leading zeros from one in an earlier period, as k7Q "
    "does from K7q. If such spellings are one person, add the period with identifiers='folded' "
    "(--identifiers folded). "
)
IF_TWO = "If they are two, use 'exact'. The choice holds for every later period."
IF_TWO_EARLY = "If they are two, start a new stream with 'exact'."


class Period:
    """One period's rows. They are read before the transaction that adds them begins."""

    def __init__(self, data: Any, domain: Domain, terms: Terms, owners: Owners) -> None:
        self._data, self._domain, self._terms, self._owners = data, domain, terms, owners
        self._records: dict[str, list[bytes]] = {}
        if isinstance(data, list | tuple) and not data:
            self._rows = RawRows(np.empty((0, domain.dimension)))
        else:
            self._rows = read_rows(data, domain, terms.columns, owners)

    def open(self, store: Store, progress: Progress, meter: Meter) -> Session:
        """Apply the cap, and run the probe, which may stop the period."""
        capped = self._terms.capped and len(self._rows.values)
        source = MemorySource(self._admit(store, progress) if capped else self._rows, self._domain)
        return Session(source, meter, run_probe(source, meter), self._owners)

    def record_people(self, store: Store, progress: Progress) -> None:
        """Store the digests of those who counted in the period, and of those who missed it."""
        for kind, pieces in self._records.items():
            progress.digests[kind] = _append(store, kind, progress.digests.get(kind, 0), pieces)

    def _admit(self, store: Store, progress: Progress) -> RawRows:
        # The proof needs the probe and the builder to see the very values that are judged here.
        rows = replace(self._rows, values=self._rows.values.copy())
        assert rows.people is not None
        has_usable = np.zeros(len(rows.names), np.bool_)
        has_usable[rows.people[usable(MemorySource(rows, self._domain).row_statuses())]] = True
        cap, digests = self._terms.periods_per_person, self._digests_by_spelling()
        uses, misses = self._earlier(store, progress, digests)
        counts, misses_now = has_usable & (uses < cap), ~has_usable & (uses + misses < cap)
        for spelling, packed in digests.items():
            for kind, chosen in zip(KINDS, (counts, misses_now), strict=True):
                self._records[f"{spelling} {kind}"] = _pieces(packed, chosen)
        # A row with no person has the number -1, which finds the False at the end.
        people = np.where(np.append(counts | misses_now, False)[rows.people], rows.people, -1)
        return replace(rows, people=people)

    def _digests_by_spelling(self) -> dict[str, bytes]:
        names, chosen = self._rows.names, self._owners.identifiers
        packed = self._digests(names)
        if chosen is not None:
            return {chosen: packed}
        keys = self._folded_names()
        return {"exact": packed, "folded": packed if keys.equals(names) else self._digests(keys)}

    def _earlier(self, store: Store, progress: Progress, digests: dict[str, bytes]) -> Ints:
        """(2, people): the periods in which each has counted, and those that they have missed."""

        def occurrences(packed: bytes, kind: str) -> Ints:
            return _occurrences(packed, _batches(store, kind, progress.digests.get(kind, 0)))

        times, *others = (
            np.array([occurrences(packed, f"{spelling} {kind}") for kind in KINDS])
            for spelling, packed in digests.items()
        )
        if any((other != times).any() for other in others):
            gate.refuse(RESPELLED + (IF_TWO_EARLY if progress.has_early_digests else IF_TWO))
        if progress.has_early_digests:
            return times + self._before_version_4(store, progress)
        return times

    def _before_version_4(self, store: Store, progress: Progress) -> Ints:
        """As `_earlier`. Those digests kept accents, guards and exponents as they were written."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from privopt.data.sources.spellings import written_identifiers

        names, columns = self._rows.names, self._terms.columns
        written, people = written_identifiers(
            self._data, self._domain, columns, self._owners, names
        )
        text = pc.utf8_upper(pc.utf8_trim(written.cast(pa.large_string()), EARLY_PADDING))
        early = pc.ascii_ltrim(pc.replace_substring_regex(text, r"[.,]0+$", ""), "0")
        everybody = pa.array(np.arange(len(names)), people.type)
        pairs = pa.table(
            {
                "key": pa.concat_arrays([self._folded_names(), early]),
                "person": pa.concat_arrays([everybody, people]),
            }
        )
        pairs = pairs.drop_null().group_by(["key", "person"]).aggregate([])
        packed, times = self._digests(pairs["key"]), np.zeros((len(KINDS), len(names)), np.int64)
        owners, written_records = pairs["person"].to_numpy(), (progress.people, progress.missed)
        for row, kind, records in zip(times, KINDS, written_records, strict=True):
            np.add.at(row, owners, _occurrences(packed, _batches(store, kind, records)))
        return times

    def _folded_names(self) -> Any:
        from privopt.data.identifiers import loosened

        return loosened(self._rows.names)

    def _digests(self, names: Any) -> bytes:
        salt, spelled = bytes.fromhex(self._terms.salt), names.cast("large_binary").to_pylist()
        return b"".join([blake2b(salt + name).digest()[:DIGEST_BYTES] for name in spelled])


def _occurrences(packed: bytes, earlier: Iterable[bytes]) -> Ints:
    import pyarrow as pa  # It is slow to import.
    import pyarrow.compute as pc

    def as_arrow(digests: bytes) -> pa.Array:
        count, buffers = len(digests) // DIGEST_BYTES, [None, pa.py_buffer(digests)]
        return pa.Array.from_buffers(pa.binary(DIGEST_BYTES), count, buffers)

    times = np.zeros(len(packed) // DIGEST_BYTES, np.int64)
    for batch in earlier:
        found = pc.index_in(as_arrow(batch), value_set=as_arrow(packed)).drop_null()
        times += np.bincount(found.to_numpy(), minlength=len(times))
    return times


def _pieces(packed: bytes, chosen: Flags) -> list[bytes]:
    kept = np.frombuffer(packed, f"V{DIGEST_BYTES}")[chosen]
    return [kept[at : at + BATCH].tobytes() for at in range(0, len(kept), BATCH)]


def _batches(store: Store, kind: str, records: int) -> Iterable[bytes]:
    """Few large searches are far quicker than one for each period."""
    batch = bytearray()
    for at in range(records):
        batch += store.read(f"{kind} {at}")
        if len(batch) >= BATCH * DIGEST_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _append(store: Store, kind: str, records: int, pieces: list[bytes]) -> int:
    """Write further numbered records, and return how many there are now."""
    for at, piece in enumerate(pieces, records):
        store.write(f"{kind} {at}", piece)
    return records + len(pieces)


def running_total(
    store: Store, session: Session, budget: Budget, step: int, steps: int
) -> tuple[float, float]:
    """The noisy people up to this step of a continual counter of `steps`, and the variance."""
    encoder = (Tree if budget.pure else SquareRoot)(steps, float(budget.amount))
    counts, spent = np.zeros((2, steps), np.int64)
    if step:
        fresh = {"counts": counts, "spent": spent, "state": encoder.state}
        saved = store.read_arrays(STATE, partial(_formed_like, fresh))
        counts, spent, encoder.state = saved["counts"], saved["spent"], saved["state"]
    cells = CellFilter(prepaid_meter(budget), "running counts", spent, split=True)
    counts[step] = unsealed(session.total(TotalWeight()))[0]
    total = encoder.total(step, counts, cells)
    store.write_arrays(STATE, {"counts": counts, "spent": spent, "state": encoder.state})
    return total, float(encoder.deviations[step]) ** 2


def _formed_like(fresh: Arrays, saved: Arrays) -> Arrays:
    for name, array in fresh.items():
        if (saved[name].shape, saved[name].dtype) != (array.shape, array.dtype):
            raise ValueError(f"{name} has the wrong shape or type.")
        if not np.isfinite(saved[name]).all() or (name != "state" and saved[name].min() < 0):
            raise ValueError(f"{name} has a value out of range.")
    return saved
