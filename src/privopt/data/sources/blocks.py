"""Rows on their way from a table to a statistic, in the forms in which they are stored and sent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privopt.data.domains import FEW_DIMENSIONS, Domain, RowStatus
from privopt.data.formats.readers import RawTable
from privopt.data.schema import Labels, Numeric, Range, Schema
from privopt.data.sources.census import Census
from privopt.data.sources.reading import batch_rows, batches, convert
from privopt.data.sources.source import Chunk, clean, flagged, spans, whole_weights
from privopt.data.whole_rows import Extra, WholeRows
from privopt.numerics.arrays import Bytes, Floats, Ints


@dataclass(frozen=True, repr=False)
class RowBlock:
    """Private, cleaned rows: (d, n) columns, their statuses, and their people's names or weights.

    With neither names nor weights, each row is a different person.
    """

    columns: NDArray[Any]
    statuses: Bytes
    names: pa.Array | None = None
    weights: NDArray[np.int32] | None = None

    @property
    def size(self) -> int:
        arrays = self.columns, self.statuses, self.names, self.weights
        return sum(array.nbytes for array in arrays if array is not None)

    def take(self, rows: Ints) -> "RowBlock":
        names = None if self.names is None else self.names.take(rows)
        return RowBlock(take_rows(self.columns, rows), self.statuses[rows], names)

    def chunk(self) -> Chunk:
        weights = whole_weights(self.statuses) if self.weights is None else self.weights
        return Chunk(self.columns.astype(float, copy=False), weights.astype(np.int64, copy=False))


@dataclass(frozen=True, repr=False)
class People:
    """Private: every usable row of some people, in any order.

    columns: (d, n) unit coordinates or codes.
    people: (n,) each row's person, numbered from 0 within the chunk.
    names: each person's identifier, by their number.
    """

    columns: Floats
    people: Ints
    names: pa.Array

    @property
    def size(self) -> int:
        return self.columns.nbytes + self.people.nbytes + self.names.nbytes

    def chunk(self) -> "People":
        return replace(self, columns=self.columns.astype(float, copy=False))


# What a pass reads.
Block: TypeAlias = RowBlock | People


def cleaned(tables: Iterable[RawTable], domain: Domain, census: Census) -> Iterator[RowBlock]:
    """The tables in chunks, less the rows with no owner, which count nowhere."""
    for rows in every_row(tables, domain, census):
        owned = rows.statuses != RowStatus.NO_PERSON.value
        yield rows if owned.all() else rows.take(np.flatnonzero(owned))


def every_row(tables: Iterable[RawTable], domain: Domain, census: Census) -> Iterator[RowBlock]:
    stored = _narrowest_type(domain)
    for batch in batches(tables, batch_rows(domain.dimension)):
        part = convert(batch, domain, census)
        if isinstance(domain, WholeRows):  # They are worked on by column, and need no copy.
            columns = np.ascontiguousarray(part.values.T)
            statuses = flagged(domain.mark(columns), part.has_text, part.ownerless)
            yield RowBlock(columns.astype(stored, copy=False), statuses, part.names)
            continue
        for span in spans(len(part.values), domain.dimension):
            values = part.values[span]
            if domain.dimension > FEW_DIMENSIONS or not values.flags.forc:
                values = np.ascontiguousarray(values)
            names = None if part.names is None else part.names[span]
            columns, statuses = clean(domain, values, part.has_text[span], part.ownerless[span])
            yield RowBlock(columns.astype(stored, copy=False), statuses, names)


def _narrowest_type(domain: Domain) -> np.dtype[Any]:
    """Codes are small whole numbers, and take up to eight times less room as such."""
    if isinstance(domain, WholeRows):
        listed = not domain.names_of(Numeric | Labels)
        return np.min_scalar_type(max(domain.sizes) + len(Extra)) if listed else np.dtype(float)
    if isinstance(domain, Schema) and not domain.names_of(Range):
        return np.min_scalar_type(max(domain.sizes) - 1)
    return np.dtype(float)


def take_rows(columns: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """Some rows of (d, n) columns, laid out in memory as they were."""
    return columns.take(rows, 1) if columns.flags.c_contiguous else columns.T.take(rows, 0).T


def joined(runs: Sequence[RowBlock]) -> RowBlock:
    """One or more runs of named rows, as one."""
    return RowBlock(
        np.concatenate([run.columns for run in runs], axis=1),
        np.concatenate([run.statuses for run in runs]),
        pa.concat_arrays([run.names for run in runs]),
    )
