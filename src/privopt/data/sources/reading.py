"""Reading a private input's cells as numbers. It needs Arrow, which plain arrays do not."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, gate, identifiers, parsing
from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.data.formats import frames
from privopt.data.formats.files import File, Stamps, unchanged
from privopt.data.formats.header import Wanted
from privopt.data.formats.readers import RawTable, counts_blanks, marks_for, read_pieces
from privopt.data.inputs import Owners
from privopt.data.schema import Schema
from privopt.data.sources.census import Census
from privopt.data.sources.records import Records
from privopt.data.sources.source import CHUNK_VALUES, MIN_CHUNK_ROWS, RawRows
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.threads import in_threads, thread_count

# Rows converted at a time: few enough to stay in cache, and to share out among threads.
BATCH_ROWS = 2**16
BATCH_VALUES = 2**21

# Runs of rows, in pieces that several threads can read at once.
Pieces: TypeAlias = Iterable[Iterable[RawTable]]


@contextmanager
def file_pieces(file: File, stamps: Stamps, wanted: Wanted) -> Iterator[Pieces]:
    """Every reading of a private table's files, which must be as they were when stamped."""
    with unchanged(stamps):
        yield chain.from_iterable(path_pieces(file, path, wanted) for path in stamps)


def path_pieces(file: File, path: Path, wanted: Wanted) -> Pieces:
    domain = wanted.domain
    numbers = domain.axes if isinstance(domain, Records) else domain.dimension
    return read_pieces(file, path, wanted, numbers, domain, batch_rows(domain.dimension))


def column_pieces(columns: list[pa.Array], domain: Domain) -> Pieces:
    return ([batch] for batch in batches([_table(columns, domain)], batch_rows(domain.dimension)))


def array_rows(data: Any, domain: Domain) -> RawRows:
    """A list of rows, or an array whose cells are not the coordinates as they stand."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf":
        columns = [frames.as_column(column) for column in data.T]
    else:
        columns = frames.row_columns(data, domain.dimension)
    return raw_rows([_table(columns, domain)], domain, Census(Owners(None)))


def with_people(rows: RawRows, census: Census) -> RawRows:
    """For a caller who gave each row's identifier apart from the table."""
    column = frames.as_column(census.owners.person)
    if len(column) != len(rows.values):
        raise InputError("person must hold one identifier for each row of the data.")
    found = raw_rows([_table([column], None)], None, census)
    return replace(rows, people=found.people, names=found.names)


def _table(columns: list[pa.Array], domain: Domain | None) -> RawTable:
    names = list(map(str, range(len(columns))))
    return RawTable(pa.table(columns, names=names), marks_for(None, domain))


def batch_rows(dimension: int) -> int:
    """In few dimensions a batch is one chunk. In many, each column's calls need more to do."""
    values = CHUNK_VALUES if dimension <= FEW_DIMENSIONS else BATCH_VALUES
    return min(BATCH_ROWS, max(values // max(dimension, 1), MIN_CHUNK_ROWS))


def batches(tables: Iterable[RawTable], rows: int) -> Iterator[RawTable]:
    """An empty table is a batch too, so that whether its types are refused depends on no row."""
    for table in tables:
        for start in range(0, max(len(table.columns), 1), rows):
            yield replace(table, columns=table.columns.slice(start, rows))


def raw_rows(tables: Iterable[RawTable], domain: Domain | None, census: Census) -> RawRows:
    """Convert the tables as they come, so that a file's text is never held whole."""
    dimension = 0 if domain is None else domain.dimension
    waiting = batches(tables, BATCH_ROWS)
    parts: list[Part] = []
    while group := list(islice(waiting, thread_count())):
        parts += in_threads(lambda at: convert(group[at], domain, census), len(group))
    people = names = None
    if census.owners.identified:
        people, names = identifiers.number_people([part.names for part in parts])
        census.add_people(names)
    ownerless = np.concatenate([np.empty(0, np.bool_), *(part.ownerless for part in parts)])

    end = sum(len(part.values) for part in parts)
    precision = np.result_type(np.float32, *{part.values.dtype for part in parts})
    values, has_text = np.empty((end, dimension), precision), np.empty(end, np.bool_)
    while parts:  # Each part is freed as soon as it is copied.
        part = parts.pop()
        span = slice(end - len(part.values), end)
        values[span], has_text[span], end = part.values, part.has_text, span.start
    return RawRows(values, people, has_text, names, ownerless)


class Part(NamedTuple):
    values: Floats
    has_text: Flags
    names: pa.Array | None
    ownerless: Flags


def convert(table: RawTable, domain: Domain | None, census: Census) -> Part:
    given, identified = table.columns.columns, census.owners.identified
    count, width = len(table.columns), len(given) - identified - table.extra_columns
    values, (has_text, shifted) = np.empty((count, 0)), np.zeros((2, count), np.bool_)
    if domain is not None:
        values, has_text = _values(table.columns.select(range(width)), domain, table.marks)
    cells = parsing.simplified(given[width]) if identified else None
    if has_text.any():
        shifted = parsing.is_shifted(given[0])
    if table.spreadsheet:
        labelled = isinstance(domain, Schema) and 0 in domain.text_axes
        blank = parsing.is_blank(given[0]) if labelled else np.isnan(values[:, 0])
        if len(empty := _empty_rows(given, np.flatnonzero(blank))):
            if counts_blanks(domain) and not identified:
                gate.refuse(gate.EMPTY_ROWS)
            kept = np.delete(np.arange(count), empty)
            values, has_text, shifted = values[kept], has_text[kept], shifted[kept]
            cells = None if cells is None else cells.take(kept)
    return Part(values, has_text, *census.add_rows(cells, shifted))


def _values(table: pa.Table, domain: Domain, marks: parsing.Marks) -> coordinates.Values:
    if not isinstance(domain, Records):
        return coordinates.read(table, domain, marks)
    width = table.num_columns - len(domain.names)
    values, has_text = np.empty((len(table), domain.dimension)), np.zeros(len(table), np.bool_)
    if width:
        points, has_text = coordinates.read(table.select(range(width)), domain.place, marks)
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            values[:, : domain.axes] = points
    return values, has_text | domain.read_named(table, marks, values[:, domain.axes :])


def _empty_rows(columns: list[pa.ChunkedArray], candidates: Ints) -> Ints:
    for column in reversed(columns):
        if len(candidates):
            candidates = candidates[parsing.is_blank(parsing.simplified(column.take(candidates)))]
    return candidates
