"""Reading a table that is already in memory: a data frame, or rows of Python values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, parsing
from privopt.data.domains import Domain
from privopt.data.formats.header import Selector, Wanted, frame_names
from privopt.errors import InputError


def frame_columns(frame: Any, wanted: Selector) -> list[pa.Array]:
    """The wanted columns. The others are never converted, so they can hold anything."""
    names = frame_names(frame) or []
    if hasattr(frame, "iloc"):  # pandas, where a column may have become the index.
        width = len(names)
        if wanted.match(list(map(str, names))) is None:
            names += [name or "" for name in frame.index.names]
        columns = [
            frame.iloc[:, at] if at < width else frame.index.get_level_values(at - width)
            for at in wanted.require(names)
        ]
    elif isinstance(frame, Mapping | np.ndarray) or hasattr(frame, "collect_schema"):
        chosen = [names[position] for position in wanted.require(names)]
        eager = frame.lazy().collect() if hasattr(frame, "collect_schema") else frame
        columns = [eager[name] for name in chosen]
    else:
        table = pa.table(frame)
        table = table.select(wanted.require(table.column_names))
        columns = table.columns
        if domain := _packed_domain(wanted, columns):
            coordinates.check_system(table.schema, domain)
    found = [as_column(columns[0], _packed_domain(wanted, columns)), *map(as_column, columns[1:])]
    if len(set(map(len, found))) > 1:
        raise InputError("The columns must all have the same length.")
    return found


def _packed_domain(wanted: Selector, columns: Sequence[Any]) -> Domain | None:
    """The domain, if the first of the columns holds whole points of it."""
    packed = (
        isinstance(wanted, Wanted) and wanted.value_columns(columns, 0) < wanted.domain.dimension
    )
    return wanted.domain if isinstance(wanted, Wanted) and packed else None


def as_column(values: Any, packed: Domain | None = None) -> pa.Array:
    """Columns with a declared type keep it. Any others are read cell by cell."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if packed:
        coordinates.check_system(values, packed)
        if hasattr(values, "to_wkb") or getattr(values, "ndim", 1) == 2:
            return coordinates.from_objects(values, packed)
    if getattr(values, "ndim", 1) != 1 or not isinstance(values, Iterable):
        raise InputError("A column, or a list of identifiers, must have one value for each row.")
    dtype: Any = getattr(values, "dtype", None)
    if hasattr(values, "to_arrow") and not dtype.is_object():  # Polars
        return values.to_arrow()
    if getattr(dtype, "kind", "O") in "biufmM" or getattr(dtype, "storage", "") == "pyarrow":
        return pa.array(values)
    cells = values.tolist() if hasattr(values, "tolist") else values
    return coordinates.from_objects(cells, packed) if packed else parsing.from_objects(cells)


def cells_of(row: Any, dimension: int) -> Sequence[object]:
    """A row of another length counts as text."""
    found = row.tolist() if hasattr(row, "tolist") else row
    found = found if isinstance(found, list | tuple) else [found]
    return found if len(found) == dimension else [parsing.UNREADABLE] * dimension


def row_columns(rows: Iterable[Any], dimension: int) -> list[pa.Array]:
    """The columns of a list of rows."""
    even = [cells_of(row, dimension) for row in rows]
    return [parsing.from_objects(row[axis] for row in even) for axis in range(dimension)]
