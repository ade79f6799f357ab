"""Choosing the reader and the Source for a private table, whatever a caller holds.

Every input passes `as_table` once, before anything is read. Arrow is imported only for tables, so
that plain arrays do not wait for it.
"""

import os
from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.domains import Domain
from privopt.data.formats.files import File, as_file
from privopt.data.formats.header import Wanted, column_names
from privopt.data.formats.npy import array_if_npy
from privopt.data.inputs import Owners, Unstated, kind_of
from privopt.data.region import stated_system
from privopt.data.schema import Labels, Schema
from privopt.data.sources.records import PlacedRows, RecordColumns, Records
from privopt.data.sources.source import FirstPass, MemorySource, RawRows, Source
from privopt.data.whole_rows import WholeRows
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

if TYPE_CHECKING:
    from privopt.data.sources.census import Census
    from privopt.data.sources.reading import Pieces
    from privopt.data.sources.snapshot import Grouping, Snapshot
    from privopt.data.sources.spark import SparkSource

# The kinds of input that have no named columns.
UNNAMED = ("array", "rows")


def as_table(
    data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners
) -> tuple[Any, Wanted]:
    """The data, as a File if it names any, and the columns to read. `person` must suit its kind."""
    if columns is None and isinstance(domain, Schema):
        columns = domain.names
    selector = RecordColumns if isinstance(domain, Records) else Wanted
    wanted, person = selector(domain, column_names(columns), owners.column), owners.person
    if kind_of(data) == "rows" and data and (wanted.columns or wanted.person):
        # With one coordinate and no identifier, a list of strings may be the data itself.
        paths = str | os.PathLike if wanted.person or domain.dimension > 1 else os.PathLike
        data = File(*data) if all(isinstance(item, paths) for item in data) else data
    data = array_if_npy(data)
    if (kind := kind_of(data)) in UNNAMED:
        if isinstance(person, str):
            raise InputError(
                "An array has no named columns. Give person as an array of each row's identifier. "
                "Without it, each row would be protected as if it were a different person."
            )
        if isinstance(domain, Records) and domain.names:
            raise InputError("zone, by and weight name columns. Give a data frame or a file.")
    elif person is Unstated.PERSON:
        raise InputError(
            "Set person to the column that identifies a person, so that all their rows are "
            "protected together, or to None if each row is a different person."
        )
    elif kind != "frame" and not isinstance(person, str | None):
        name = "file" if kind == "file" else "Spark frame"
        raise InputError(f"For a {name}, person must be the name of a column, or None.")
    return as_file(data) if kind == "file" else data, wanted


def open_source(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    owners: Owners,
    first: FirstPass | None = None,
) -> Source:
    """With `first`, the caller expects few other passes, so large data may go uncopied."""
    return source_of(*as_table(data, domain, columns, owners), owners, first)


def source_of(table: Any, wanted: Wanted, owners: Owners, first: FirstPass | None) -> Source:
    """As `open_source`, for what `as_table` returned."""
    domain = wanted.domain
    gather_vocabularies(table, domain)
    # Vectors are held as an array is, in their own precision, which a Snapshot would double.
    vectors = kind_of(table) == "frame" and wanted.packed
    if kind_of(table) in UNNAMED or vectors or not isinstance(owners.person, str | None):
        return MemorySource(table_rows(table, wanted, owners), domain)
    from privopt.data.sources.grouping import weighed
    from privopt.data.sources.rereading import Rereading, is_worth_rereading

    if first is not None and not owners.identified:
        if kind_of(table) == "spark":
            from privopt.data.sources.census import Census
            from privopt.data.sources.spark import SparkSource

            return SparkSource(table, wanted, Census(owners), None, first(domain))
        if isinstance(table, File) and is_worth_rereading(stamps := table.stamps()):
            return Rereading(table, stamps, wanted, first(domain))
    return open_table(table, wanted, owners, weighed if owners.identified else None)


def gather_vocabularies(frame: Any, domain: Domain) -> None:
    """Spark's executors share no memory, so every spelling gets its number before they start."""
    if kind_of(frame) != "spark":
        return
    from privopt.data.formats.readers import marks_for
    from privopt.data.sources.spark import distinct

    domain = domain.rows if isinstance(domain, PlacedRows) else domain
    for name, vocabulary in (domain.vocabularies if isinstance(domain, WholeRows) else {}).items():
        cells = distinct(frame, Wanted(Schema({name: Labels()}), (name,)))
        vocabulary.numbers(cells, marks_for(None, domain))


def open_table(
    table: Any, wanted: Wanted, owners: Owners, grouping: "Grouping | None"
) -> "Snapshot | SparkSource":
    """Read a File or a frame. One that is already in memory never goes to disk."""
    from privopt.data.sources.census import Census

    census = Census(owners)
    if kind_of(table) == "spark":
        from privopt.data.sources.spark import SparkSource

        return SparkSource(table, wanted, census, grouping)
    from privopt.data.sources.snapshot import Snapshot

    with ExitStack() as on_failure:
        with table_pieces(table, wanted) as pieces:
            spills = isinstance(table, File)
            snapshot = Snapshot(pieces, wanted.domain, census, grouping, spills)
            on_failure.callback(snapshot.close)
        on_failure.pop_all()
    return snapshot


def read_coordinates(data: Any, domain: Domain, columns: Collection[str] | None) -> Floats:
    """The raw (n, d) coordinates, NaN where a cell holds no number. Not private."""
    return read_rows(data, domain, columns, Owners(None)).values.astype(np.float64, copy=False)


def read_rows(
    data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners
) -> RawRows:
    """Every row, in memory, past the gate but before any other rule. Not private."""
    return table_rows(*as_table(data, domain, columns, owners), owners)


def table_rows(table: Any, wanted: Wanted, owners: Owners) -> RawRows:
    """As `read_rows`, for what `as_table` returned."""
    rows, census = counted_rows(table, wanted, owners)
    if census is not None:
        census.judge()
    return rows


def counted_rows(table: Any, wanted: Wanted, owners: Owners) -> tuple[RawRows, "Census | None"]:
    """The rows, and what the gate has yet to judge. A bare array of numbers leaves it nothing."""
    domain, kind = wanted.domain, kind_of(table)
    if kind == "array":
        table = as_matrix(table, domain.dimension)
    labelled = isinstance(domain, Schema) and bool(domain.text_axes)
    converted = labelled or stated_system(domain)
    numeric = kind == "array" and table.dtype.kind in "biuf" and not converted
    if numeric and not owners.identified:
        return RawRows.of_numbers(table), None
    from privopt.data.sources.census import Census
    from privopt.data.sources.reading import array_rows, raw_rows, with_people

    census, apart = Census(owners), owners.identified and owners.column is None
    if kind in UNNAMED:
        rows = RawRows.of_numbers(table) if numeric else array_rows(table, domain)
    else:
        with table_pieces(table, wanted) as pieces:
            rows = raw_rows(
                chain.from_iterable(pieces), domain, Census(Owners(None)) if apart else census
            )
    return with_people(rows, census) if apart else rows, census


def table_pieces(table: Any, wanted: Wanted) -> AbstractContextManager["Pieces"]:
    """A File or a frame, in pieces that several threads can read at once."""
    from privopt.data.formats.frames import frame_columns
    from privopt.data.sources.reading import column_pieces, file_pieces

    if isinstance(table, File):
        return file_pieces(table, table.stamps(), wanted)
    if kind_of(table) == "spark":
        from privopt.data.sources.spark import collected

        return nullcontext(column_pieces(collected(table, wanted), wanted.domain))
    selector = wanted.as_points() if isinstance(wanted, RecordColumns) else wanted
    return nullcontext(column_pieces(frame_columns(table, selector), wanted.domain))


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
