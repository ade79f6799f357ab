"""Reading a table from files of any supported format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from privopt.data.domains import Domain
from privopt.data.formats import delimited
from privopt.data.formats.files import HEADER_LINES, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from privopt.data.formats.header import Names, Selector, ends_search, lacking, lacking_at_top
from privopt.data.formats.table import Table, batch_rows, with_witness
from privopt.data.parsing import FRACTIONS, Marks
from privopt.data.region import Region
from privopt.data.schema import Schema
from privopt.errors import InputError, within_memory

MIN_SHEET_SIZE = 1e-4
# A thread takes enough row groups at a time to fill about this many batches.
PIECE_BATCHES = 32


def read_tables(
    file: File, path: Path, wanted: Selector, dimension: int, domain: Domain | None
) -> Iterator[Table]:
    """Runs of rows with the selected columns, of which the first `dimension` hold numbers."""
    return chain.from_iterable(read_pieces(file, path, wanted, dimension, domain))


def read_pieces(
    file: File, path: Path, wanted: Selector, dimension: int, domain: Domain | None
) -> Iterator[Iterable[Table]]:
    """The runs of `read_tables`, in pieces that several threads can read at once."""

    def piece(runs: Iterable[pa.Table], marks: Marks, spreadsheet: bool) -> Iterator[Table]:
        with reading(path):
            yield from (Table(columns, marks, spreadsheet) for columns in runs)

    suffix, marks = path.suffix.lower(), marks_for(file, domain)
    with reading(path):
        if suffix in PARQUET_SUFFIXES:
            for runs in _parquet_pieces(path, wanted, batch_rows(dimension)):
                yield piece(runs, marks, spreadsheet=False)
        elif suffix in WORKBOOK_SUFFIXES:
            if (
                domain
                and not isinstance(domain, Region)
                and domain.scale.max() > 1 / MIN_SHEET_SIZE
            ):
                raise InputError(
                    f"{path}: a workbook's numbers are read to nine decimal places, too few for so "
                    "small a domain. Save it as CSV."
                )
            marks = marks._replace(point="fraction")  # As a cell's own number is spelled.
            sheet, line, header, positions = read_sheet(file, path, wanted)
            columns = sheet[line:].select(with_witness(positions, header, dimension))
            yield piece([columns], marks, spreadsheet=True)
        else:
            layout = delimited.find_layout(file, path, wanted)
            positions = with_witness(layout.positions, layout.header, dimension)
            marks = marks_for(file, domain, layout.separator)
            labelled = domain.labellers if isinstance(domain, Schema) else {}
            plain = domain is not None and marks.point == "fraction"
            numeric = {at for at in range(dimension) if plain and at not in labelled}
            for runs in delimited.read_blocks(file, path, layout, positions, dimension, numeric):
                yield piece(runs, marks, spreadsheet=True)


def marks_for(file: File | None, domain: Domain | None, separator: str = "") -> Marks:
    """Settle numbers like 1,234 from public facts alone. Those left unknown are not read."""
    if isinstance(domain, Region):
        return FRACTIONS
    if file and file.decimal:
        return Marks("fraction", "thousands") if file.decimal == "," else Marks("thousands")
    if domain and (abs(domain.center) + domain.half_widths / domain.scale).max() < 1000:
        return FRACTIONS
    # Semicolons are chosen to free the comma for decimals.
    return Marks("fraction", "unknown") if separator == ";" else Marks()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Replace the errors of parsers, which quote what they read."""
    try:
        with within_memory(path):
            yield
    except (InputError, ImportError, PermissionError):
        raise
    except BaseException as error:
        # A panic in the workbook reader is no Exception, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path} is damaged, or is not in the format or encoding that its name and the "
            "options say. Save it again as CSV, Parquet or xlsx."
        ) from None


def read_parquet(path: Path, selector: Selector) -> tuple[list[str], pa.Table]:
    """All the column names, and the selected columns."""
    with open_parquet(path, selector) as (parquet, names):
        return parquet.schema_arrow.names, parquet.read(names).select(names)


@contextmanager
def open_parquet(
    path: Path, selector: Selector, metadata: object = None
) -> Iterator[tuple[Any, list[str]]]:
    """The file, and the selected columns' names. It reads by the page, never a whole row group."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, metadata=metadata, buffer_size=2**16, pre_buffer=False) as parquet:
        header = parquet.schema_arrow.names
        if (positions := selector.match(header)) is None:
            raise InputError(f"{path} does not have {lacking(selector, header)}. Check the names.")
        yield parquet, [header[position] for position in positions]


def _parquet_pieces(path: Path, selector: Selector, rows: int) -> Iterator[Iterable[pa.Table]]:
    with open_parquet(path, selector) as (parquet, names):
        metadata, schema = parquet.metadata, parquet.schema_arrow
    # Not by `empty_table`, which fails on some types.
    empty = pa.Table.from_batches([], schema).select(names)

    def read(groups: range) -> Iterator[pa.Table]:
        with open_parquet(path, selector, metadata) as (parquet, names):
            for batch in parquet.iter_batches(rows, list(groups), names, use_threads=False):
                yield pa.Table.from_batches([batch]).select(names)

    yield [empty]
    groups = range(metadata.num_row_groups)
    step = max(1, PIECE_BATCHES * rows * len(groups) // max(metadata.num_rows, 1))
    for first in groups[::step]:
        yield read(groups[first : first + step])


def read_sheet(
    file: File, path: Path, selector: Selector
) -> tuple[pa.Table, int, list[str], list[int]]:
    """A sheet as text, the header's row number from 1, its names, and the selected positions."""
    import fastexcel

    workbook = fastexcel.read_excel(path)
    index = 0 if file.sheet is None else Names(workbook.sheet_names).find(str(file.sheet))
    if index is None:
        raise InputError(f"{path} has no sheet called {file.sheet!r}. Give the name on its tab.")
    loaded = workbook.load_sheet(index, header_row=None, skip_rows=0, dtypes="string")
    sheet = pa.table(loaded.to_arrow())
    top = [[cell or "" for cell in row.values()] for row in sheet[:HEADER_LINES].to_pylist()]
    for line, header in enumerate(top, 1):
        if (positions := selector.match(header)) is not None:
            return sheet, line, header, positions
        if ends_search(selector, header):
            break
    wanted = lacking_at_top(selector, list(filter(any, top))[:1])
    raise InputError(
        f"{path} has no header with {wanted} in the first {HEADER_LINES} rows of "
        "the sheet. Check the names, or set sheet to read another."
    )
