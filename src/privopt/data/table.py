"""The wanted columns of a file or frame, and their conversion to raw rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from privopt.arrays import Flags, Floats
from privopt.data import cells
from privopt.data.domains import Domain
from privopt.data.labels import Labeller
from privopt.data.schema import Schema
from privopt.data.source import RawRows
from privopt.threads import in_threads, thread_count

# Rows converted at a time: few enough to stay in cache, and to share out among threads.
BATCH_ROWS = 2**16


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


def raw_rows(tables: Iterable[Table], domain: Domain | None, identified: bool) -> RawRows:
    """Convert the tables as they come, so that a file's text is never held whole."""
    dimension = 0 if domain is None else domain.dimension
    labellers = domain.labellers if isinstance(domain, Schema) else {}
    convert = partial(_convert, dimension=dimension, labellers=labellers, identified=identified)
    batches = (
        replace(table, columns=table.columns.slice(start, BATCH_ROWS))
        for table in tables
        for start in range(0, len(table.columns), BATCH_ROWS)
    )
    parts: list[_Part] = []
    while group := list(islice(batches, thread_count())):
        parts += in_threads(lambda at: convert(group[at]), len(group))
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


class _Part(NamedTuple):
    values: Floats
    has_text: Flags
    spellings: pa.Array | None


def _convert(
    table: Table, dimension: int, labellers: dict[int, Labeller], identified: bool
) -> _Part:
    columns = [cells.simplified(column) for column in table.columns.columns]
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
        for column in reversed(columns):
            empty = empty[cells.is_blank(column.take(empty))]
        if len(empty):
            kept = np.delete(np.arange(count), empty)
            return _Part(values[kept], has_text[kept], spellings and spellings.take(kept))
    return _Part(values, has_text, spellings)


def with_witness(positions: list[int], header: list[str], dimension: int) -> list[int]:
    """The columns to read from a spreadsheet: see Table.

    Only a named column will do. In a workbook, one person's stray cell can add an unnamed one.
    """
    others = sorted({at for at, name in enumerate(header) if name.strip()} - set(positions))
    return positions if len(positions) > dimension else positions + others[:1]
