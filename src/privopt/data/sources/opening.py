"""Turning whatever a caller holds into a Source.

Arrow is imported only for tables, so that plain arrays do not wait for it.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.domains import Domain
from privopt.data.formats.files import File, unchanged
from privopt.data.formats.header import Wanted, column_names
from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema
from privopt.data.sources.source import FirstPass, MemorySource, RawRows, Source
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

if TYPE_CHECKING:
    from privopt.data.formats.table import Table
    from privopt.data.sources.snapshot import Grouping, Snapshot
    from privopt.data.sources.spark import SparkSource


def open_source(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    person: Person,
    first: FirstPass | None = None,
) -> Source:
    """With `first`, the caller expects few other passes, so large data may go uncopied."""
    table, wanted = as_table(data, domain, columns, person)
    if table is None or not isinstance(person, str | None):
        return MemorySource(read_rows(data, domain, columns, person), domain)
    from privopt.data.sources.grouping import weighed
    from privopt.data.sources.rereading import Rereading, is_worth_rereading

    if first is not None and person is None:
        if is_spark_frame(table):
            from privopt.data.sources.spark import SparkSource

            return SparkSource(table, wanted, None, first(domain))
        if isinstance(table, File) and is_worth_rereading(stamps := table.stamps()):
            return Rereading(table, stamps, wanted, first(domain))
    return open_table(table, wanted, None if person is None else weighed)


def as_table(
    data: Any, domain: Domain, columns: Collection[str] | None, person: Person
) -> tuple[Any, Wanted]:
    """The data as a File or a frame, or None if it is an array; and the columns to read."""
    if columns is None and isinstance(domain, Schema):
        columns = domain.names
    wanted = Wanted(domain, column_names(columns), person if isinstance(person, str) else None)
    data = named_files(data, wanted) or data
    if not (isinstance(data, File) or is_spark_frame(data) or _is_frame(data)):
        if isinstance(person, str):
            raise InputError("An array has no named columns. Set person to each row's identifier.")
        return None, wanted
    if person is Unstated.PERSON:
        raise InputError(
            "Set person to the column that identifies a person, so that all their rows are "
            "protected together, or to None if each row is a different person."
        )
    if (isinstance(data, File) or is_spark_frame(data)) and not isinstance(person, str | None):
        kind = "file" if isinstance(data, File) else "Spark frame"
        raise InputError(f"For a {kind}, person must be the name of a column, or None.")
    return data, wanted


def open_table(table: Any, wanted: Wanted, grouping: "Grouping | None") -> "Snapshot | SparkSource":
    """Read a File or a frame. One that is already in memory never goes to disk."""
    if is_spark_frame(table):
        from privopt.data.sources.spark import SparkSource

        return SparkSource(table, wanted, grouping)
    from privopt.data.sources.snapshot import Snapshot

    with ExitStack() as on_failure:
        with table_pieces(table, wanted) as pieces:
            snapshot = Snapshot(pieces, wanted.domain, grouping, spills=isinstance(table, File))
            on_failure.callback(snapshot.close)
        on_failure.pop_all()
    return snapshot


def read_coordinates(data: Any, domain: Domain, columns: Collection[str] | None) -> Floats:
    """The raw (n, d) coordinates, NaN where a cell holds no number. Not private."""
    return read_rows(data, domain, columns, None).values.astype(np.float64, copy=False)


def read_rows(
    data: Any, domain: Domain, columns: Collection[str] | None, person: Person
) -> RawRows:
    """Every row, in memory, before any rule is applied. Not private."""
    table, wanted = as_table(data, domain, columns, person)
    if table is None:
        rows = _array_rows(data, domain)
    else:
        from privopt.data.formats.table import raw_rows

        with table_pieces(table, wanted) as pieces:
            rows = raw_rows(chain.from_iterable(pieces), domain, wanted.person is not None)
    if isinstance(person, str | Unstated | None):
        return rows
    identified = _identified(person, len(rows.values))
    return RawRows(rows.values, identified.people, rows.has_text, identified.names)


def named_files(data: Any, wanted: Wanted) -> File | None:
    if isinstance(data, File):
        return data
    if isinstance(data, str | os.PathLike):
        return File(data)
    # With one coordinate and no identifier, a list of strings may be the data itself.
    paths = str | os.PathLike if wanted.person or wanted.domain.dimension > 1 else os.PathLike
    listed = isinstance(data, list | tuple) and data and all(isinstance(x, paths) for x in data)
    return File(*data) if listed and (wanted.columns or wanted.person) else None


def _is_frame(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    is_column = hasattr(data, "dtype") or hasattr(data, "chunks")
    is_table = hasattr(data, "__arrow_c_stream__") or hasattr(data, "collect_schema")
    return isinstance(data, Mapping) or ((is_table or hasattr(data, "iloc")) and not is_column)


def is_spark_frame(data: Any) -> bool:
    return hasattr(type(data), "mapInArrow")


@contextmanager
def table_pieces(data: Any, wanted: Wanted) -> Iterator[Iterable[Iterable["Table"]]]:
    """A File or a frame, in pieces that several threads can read at once."""
    from privopt.data.formats import frames, readers, table

    domain = wanted.domain
    if isinstance(data, File):
        with unchanged(paths := data.stamps()):
            yield chain.from_iterable(
                readers.read_pieces(data, path, wanted, domain.dimension, domain) for path in paths
            )
        return
    if is_spark_frame(data):
        from privopt.data.sources.spark import collected

        columns = collected(data, wanted)
    else:
        columns = frames.frame_columns(data, wanted)
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns must all have the same length.")
    whole = table.table_of(columns, readers.marks_for(None, domain))
    yield ([batch] for batch in table.batches([whole], table.batch_rows(domain.dimension)))


def _array_rows(data: Any, domain: Domain) -> RawRows:
    labelled = isinstance(domain, Schema) and domain.labelled
    if not isinstance(data, list | tuple):
        data = as_matrix(data, domain.dimension)
        if data.dtype.kind in "biuf" and not labelled:
            # Single and double precision are used where they lie.
            with np.errstate(all="ignore"):
                values = data if data.dtype == np.float32 else data.astype(np.float64, copy=False)
            return RawRows(values.filled(np.nan) if hasattr(values, "filled") else values)
    from privopt.data.formats import frames, readers, table

    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf":
        columns = [frames.as_column(column) for column in data.T]
    else:
        columns = frames.row_columns(data, domain.dimension)
    tables = [table.table_of(columns, readers.marks_for(None, domain))]
    return table.raw_rows(tables, domain, identified=False)


def as_matrix(data: Any, dimension: int) -> NDArray[Any]:
    array = data if type(data).__name__ == "MaskedArray" else np.asarray(data)
    if array.ndim == 1 and (dimension == 1 or not len(array)):
        array = array.reshape(-1, dimension)
    if array.ndim == 0 or array.dtype.kind in "cmM":
        raise InputError(
            "data must be a dense array of real numbers, a list of rows, a data frame or a path."
        )
    if array.ndim != 2 or array.shape[1] != dimension:
        # The shape stays out of the message: it holds the number of rows.
        raise InputError(f"data must have one row for each point and {dimension} columns.")
    return array


def _identified(identifiers: Any, count: int) -> RawRows:
    from privopt.data import parsing as cells
    from privopt.data.formats import frames, table

    column = frames.as_column(identifiers)
    if len(column) != count:
        raise InputError("person must hold one identifier for each row of the data.")
    return table.raw_rows([table.table_of([column], cells.Marks())], None, identified=True)
