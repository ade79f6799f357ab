"""Reading a table that is already in memory: a data frame, or rows of Python values."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, gate, geometry, parsing
from privopt.data.domains import Domain
from privopt.data.formats.header import Selector, Wanted, frame_names
from privopt.data.formats.index import select_with_index
from privopt.errors import InputError


def is_failure(error: BaseException) -> bool:
    """False for an interrupt. A panic in Rust is no Exception, and its class cannot be imported."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def frame_columns(frame: Any, wanted: Selector) -> list[pa.Array]:
    """The wanted columns. The others are never converted, so they can hold anything."""
    schema = None
    if hasattr(frame, "iloc"):
        columns = _pandas_columns(frame, wanted.for_frame(frame))
    elif isinstance(frame, Mapping | np.ndarray):
        names = frame_names(frame) or []
        columns = [frame[names[at]] for at in wanted.require(names)]
    elif hasattr(frame, "collect_schema"):
        columns = _polars_columns(frame, wanted)
    else:
        table = _computed(lambda: pa.table(frame))
        wanted = wanted.with_geometry(geometry.primary_column(table.schema), table.column_names)
        table = with_periods_spelled(table.select(wanted.require(table.column_names)))
        columns, schema = table.columns, table.schema
    packed = _packed_domain(wanted, columns)
    found = [as_column(columns[0], packed), *map(as_column, columns[1:])]
    if packed:
        system = geometry.declared_system(columns[0] if schema is None else schema)
        found[0] = geometry.declaring(found[0], system)
    if len(set(map(len, found))) > 1:
        raise InputError("The columns must all have the same length.")
    return found


def with_periods_spelled(table: pa.Table) -> pa.Table:
    """Arrow stores pandas' month 2026-01 as 672. Only pandas knows each kind of period."""
    for at, field in enumerate(table.schema):
        metadata = field.metadata or {}
        if getattr(field.type, "extension_name", None) == "pandas.period":
            frequency = field.type.freq
        elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
            frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        else:
            continue
        try:
            import pandas as pd  # type: ignore[import-untyped]
        except ImportError:
            raise InputError("A column holds pandas' periods. Install pandas to read it.") from None
        numbers = parsing.simplified(table.column(at)).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(numbers, pd.PeriodDtype(frequency))
        table = table.set_column(at, field.name, parsing.from_objects(periods.astype(str)))
    return table


def _pandas_columns(frame: Any, wanted: Selector) -> list[Any]:
    names = list(map(str, frame.columns))
    levels = ["" if name is None else str(name) for name in frame.index.names]
    return [
        frame.iloc[:, at] if at < len(names) else frame.index.get_level_values(at - len(names))
        for at in select_with_index(wanted, names, levels, "The data frame")
    ]


def _polars_columns(frame: Any, wanted: Selector) -> list[Any]:
    import polars as pl

    names = _computed(lambda: frame_names(frame))
    positions = wanted.require(names)
    # By position, since Polars takes some names for patterns.
    eager = _computed(lambda: frame.lazy().select(pl.nth(sorted(set(positions)))).collect())
    return [eager[names[at]] for at in positions]


def _computed(compute: Callable[[], Any]) -> Any:
    """A lazy frame runs the caller's own query, whose errors quote cells. None is passed on."""
    try:
        return compute()
    except BaseException as error:
        if isinstance(error, MemoryError) or not is_failure(error):
            raise
    gate.refuse(
        "The data frame could not be computed. Collect it yourself to see why, or give the path "
        "of its file."
    )


def _packed_domain(wanted: Selector, columns: Sequence[Any]) -> Domain | None:
    """The domain, if the first of the columns holds whole points of it."""
    if isinstance(wanted, Wanted) and wanted.value_columns(columns, 0) < wanted.domain.dimension:
        return wanted.domain
    return None


def as_column(values: Any, packed: Domain | None = None) -> pa.Array:
    """Columns with a declared type keep it. Any others are read cell by cell."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if packed and (hasattr(values, "to_wkb") or getattr(values, "ndim", 1) == 2):
        return coordinates.from_objects(values, packed)
    if getattr(values, "ndim", 1) != 1 or not isinstance(values, Iterable):
        raise InputError("A column, or a list of identifiers, must have one value for each row.")
    dtype: Any = getattr(values, "dtype", None)
    # A type that Arrow lacks, such as a sparse one, is read cell by cell like any other.
    with suppress(TypeError, pa.ArrowException):
        if hasattr(dtype, "is_object") and not dtype.is_object():  # Polars
            import polars as pl

            # Its own layout of text needs no copy.
            level = pl.CompatLevel.newest() if dtype == pl.String else None
            return cast(Any, values).to_arrow(compat_level=level)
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
