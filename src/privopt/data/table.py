"""The wanted columns of a file or frame, and their conversion to raw rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from privopt.data import cells
from privopt.data.source import RawRows
from privopt.threads import in_threads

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


def raw_rows(tables: list[Table], dimension: int, identified: bool) -> RawRows:
    batches = [
        (table, table.columns.slice(start, BATCH_ROWS))
        for table in tables
        for start in range(0, len(table.columns), BATCH_ROWS)
    ]
    starts = np.cumsum([0, *(len(batch) for _, batch in batches)])
    values = np.empty((starts[-1], dimension))
    has_text, empty = np.zeros((2, len(values)), np.bool_)

    def convert(index: int) -> pa.Array:
        table, batch = batches[index]
        span = slice(starts[index], starts[index + 1])
        columns = [cells.simplified(column) for column in batch.columns]
        for axis, column in enumerate(columns[:dimension]):
            values[span, axis], text = cells.numbers(column, table.marks)
            has_text[span] |= text
        if table.spreadsheet:
            suspects = np.flatnonzero(np.isnan(values[span, 0]))
            for column in reversed(columns):
                suspects = suspects[cells.is_blank(column.take(suspects))]
            empty[span][suspects] = True
        return cells.identifiers(columns[dimension]) if identified else None

    spellings = in_threads(convert, len(batches))
    people = cells.number_people(spellings) if identified else None
    kept = ~empty if empty.any() else slice(None)
    return RawRows(values[kept], None if people is None else people[kept], has_text[kept])


def with_witness(positions: list[int], width: int, dimension: int) -> list[int]:
    """The columns to read from a spreadsheet of this width: see Table."""
    others = sorted(set(range(width)) - set(positions))
    return positions if len(positions) > dimension else positions + others[:1]
