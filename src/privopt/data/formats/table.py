"""The wanted columns of a file or frame, and their conversion to raw rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from privopt.data import parsing as cells
from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.data.schema import Schema
from privopt.data.sources.source import CHUNK_VALUES, MIN_CHUNK_ROWS, RawRows
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.threads import in_threads, thread_count

# Rows converted at a time: few enough to stay in cache, and to share out among threads.
BATCH_ROWS = 2**16
BATCH_VALUES = 2**21


@dataclass(frozen=True, repr=False)
class Table:
    """Private cells: a column for each coordinate, and then the identifiers if there are any.

    A `spreadsheet` may have empty rows, which are nobody. If it has no identifiers, one other
    column comes last in their place, to tell such a row from a person whose location is blank.
    """

    columns: pa.Table
    marks: cells.Marks
    spreadsheet: bool = False


def table_of(columns: list[pa.Array], marks: cells.Marks) -> Table:
    return Table(pa.table(columns, names=list(map(str, range(len(columns))))), marks)


def batch_rows(dimension: int) -> int:
    """In few dimensions a batch is one chunk. In many, each column's calls need more to do."""
    values = CHUNK_VALUES if dimension <= FEW_DIMENSIONS else BATCH_VALUES
    return min(BATCH_ROWS, max(values // max(dimension, 1), MIN_CHUNK_ROWS))


def batches(tables: Iterable[Table], rows: int) -> Iterator[Table]:
    """An empty table is a batch too, so that whether its types are refused depends on no row."""
    for table in tables:
        for start in range(0, max(len(table.columns), 1), rows):
            yield replace(table, columns=table.columns.slice(start, rows))


def converted(tables: Iterable[Table], domain: Domain, identified: bool) -> Iterator["Part"]:
    for batch in batches(tables, batch_rows(domain.dimension)):
        yield _convert(batch, domain, identified)


def raw_rows(tables: Iterable[Table], domain: Domain | None, identified: bool) -> RawRows:
    """Convert the tables as they come, so that a file's text is never held whole."""
    dimension = 0 if domain is None else domain.dimension
    waiting = batches(tables, BATCH_ROWS)
    parts: list[Part] = []
    while group := list(islice(waiting, thread_count())):
        parts += in_threads(lambda at: _convert(group[at], domain, identified), len(group))
    people = names = None
    if identified:
        people, names = cells.number_people([part.spellings for part in parts])

    end = sum(len(part.values) for part in parts)
    values, has_text = np.empty((end, dimension)), np.empty(end, np.bool_)
    while parts:  # Each part is freed as soon as it is copied.
        part = parts.pop()
        span = slice(end - len(part.values), end)
        values[span], has_text[span], end = part.values, part.has_text, span.start
    return RawRows(values, people, has_text, names)


class Part(NamedTuple):
    values: Floats
    has_text: Flags
    spellings: pa.Array | None


def _convert(table: Table, domain: Domain | None, identified: bool) -> Part:
    dimension = 0 if domain is None else domain.dimension
    labellers = domain.labellers if isinstance(domain, Schema) else {}
    given = table.columns.columns
    columns = [cells.simplified(column) for column in given[: dimension + identified]]
    count = len(table.columns)
    values, has_text = np.empty((count, dimension), order="F"), np.zeros(count, np.bool_)
    for axis, column in enumerate(columns[:dimension]):
        if axis in labellers:
            values[:, axis], text = labellers[axis].codes(column)
        else:
            values[:, axis], text = cells.numbers(column, table.marks)
        has_text |= text
    spellings = cells.identifiers(columns[dimension]) if identified else None
    if table.spreadsheet:
        empty = np.flatnonzero(
            cells.is_blank(columns[0]) if 0 in labellers else np.isnan(values[:, 0])
        )
        for column in reversed(given):
            if len(empty):
                empty = empty[cells.is_blank(cells.simplified(column.take(empty)))]
        if len(empty):
            kept = np.delete(np.arange(count), empty)
            return Part(values[kept], has_text[kept], spellings and spellings.take(kept))
    return Part(values, has_text, spellings)


def with_witness(positions: list[int], header: list[str], dimension: int) -> list[int]:
    """The columns to read from a spreadsheet: see Table.

    Only a named column will do. In a workbook, one person's stray cell can add an unnamed one.
    """
    others = sorted({at for at, name in enumerate(header) if name.strip()} - set(positions))
    return positions if len(positions) > dimension else positions + others[:1]
