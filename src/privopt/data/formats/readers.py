"""Reading a table from files of any supported format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from privopt.data.domains import Domain
from privopt.data.formats import delimited
from privopt.data.formats.files import HEADER_LINES, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from privopt.data.formats.header import Header, Names, Selector
from privopt.data.parsing import FRACTIONS, Marks
from privopt.data.region import Region
from privopt.data.schema import Schema
from privopt.errors import InputError, within_memory

MIN_SHEET_SIZE = 1e-4
# A thread takes enough row groups at a time to fill about this many batches.
PIECE_BATCHES = 32


@dataclass(frozen=True, repr=False)
class RawTable:
    """Private cells: a column for each coordinate, and then the identifiers if there are any.

    A `spreadsheet` may have empty rows, which are nobody. If it has no identifiers, one other
    column comes last in their place, to tell such a row from a person whose location is blank.
    """

    columns: pa.Table
    marks: Marks
    spreadsheet: bool = False
    witnesses: int = 0


def read_pieces(
    file: File, path: Path, wanted: Selector, dimension: int, domain: Domain | None, rows: int
) -> Iterator[Iterable[RawTable]]:
    """Runs of rows with the selected columns, of which the first `dimension` hold numbers.

    They come in pieces that several threads can read at once. A run of Parquet has up to `rows`.
    """

    def piece(
        runs: Iterable[pa.Table], marks: Marks, spreadsheet: bool, header: Header | None = None
    ) -> Iterator[RawTable]:
        with reading(path):
            for columns in runs:
                witnesses = columns.num_columns - len(header.positions) if header else 0
                yield RawTable(columns, marks, spreadsheet, witnesses)

    suffix, marks = path.suffix.lower(), marks_for(file, domain)
    with reading(path):
        if suffix in PARQUET_SUFFIXES:
            for runs in _parquet_pieces(path, wanted, rows):
                yield piece(runs, marks, spreadsheet=False)
        elif suffix in WORKBOOK_SUFFIXES:
            tiny = domain is not None and domain.scale.max() > 1 / MIN_SHEET_SIZE
            if tiny and not isinstance(domain, Region):
                raise InputError(
                    f"{path}: a workbook's numbers are read to nine decimal places, too few for so "
                    "small a domain. Save it as CSV."
                )
            marks = marks._replace(point="fraction")  # As a cell's own number is spelled.
            header, sheet = read_sheet(file, path, wanted)
            width = wanted.value_columns(header.positions, dimension)
            yield piece([sheet.select(_with_witness(header, width))], marks, True, header)
        else:
            header = delimited.read_header(file, path, wanted)
            width = wanted.value_columns(header.positions, dimension)
            positions = _with_witness(header, width)
            marks = marks_for(file, domain, header.separator)
            labelled = domain.labellers if isinstance(domain, Schema) else {}
            plain = domain is not None and marks.point == "fraction" and width == dimension
            numeric = {at for at in range(dimension) if plain and at not in labelled}
            for runs in delimited.read_blocks(file, path, header, positions, width, numeric):
                yield piece(runs, marks, True, header)


def marks_for(file: File | None, domain: Domain | None, separator: str = "") -> Marks:
    """Settle numbers like 1,234 from public facts alone. Those left unknown are not read.

    Only degrees are never thousands. Any other domain moves a large number in, however small it is.
    """
    if isinstance(domain, Region):
        return FRACTIONS
    if file and file.decimal:
        return Marks("fraction", "thousands") if file.decimal == "," else Marks("thousands")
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


@contextmanager
def open_parquet(
    path: Path, selector: Selector, metadata: object = None
) -> Iterator[tuple[Any, list[str]]]:
    """The file, and the selected columns' names. It reads by the page, never a whole row group."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, metadata=metadata, buffer_size=2**16, pre_buffer=False) as parquet:
        names = parquet.schema_arrow.names
        yield parquet, [names[position] for position in selector.require(names, path)]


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


def load_sheet(file: File, path: Path, skip_rows: int | None) -> pa.Table:
    """The chosen sheet as text. With no `skip_rows`, it starts at the first row that has any."""
    import fastexcel

    workbook = fastexcel.read_excel(path)
    index = 0 if file.sheet is None else Names(workbook.sheet_names).find(str(file.sheet))
    if index is None:
        raise InputError(f"{path} has no sheet called {file.sheet!r}. Give the name on its tab.")
    loaded = workbook.load_sheet(index, header_row=None, skip_rows=skip_rows, dtypes="string")
    return pa.table(loaded.to_arrow())


def read_sheet(file: File, path: Path, selector: Selector) -> tuple[Header, pa.Table]:
    """A sheet's header, and the rows below it."""
    sheet = load_sheet(file, path, skip_rows=0)
    top = [[cell or "" for cell in row.values()] for row in sheet[:HEADER_LINES].to_pylist()]
    if header := selector.find_header([Header(names, line)] for line, names in enumerate(top, 1)):
        return header, sheet[header.line :]
    wanted = selector.lacking_at_top(list(filter(any, top))[:1])
    raise InputError(
        f"{path} has no header with {wanted} in the first {HEADER_LINES} rows of "
        "the sheet. Check the names, or set sheet to read another."
    )


def _with_witness(header: Header, dimension: int) -> list[int]:
    """The columns to read from a spreadsheet: see RawTable.

    Only a named column will do. In a workbook, one person's stray cell can add an unnamed one.
    """
    positions = header.positions
    others = sorted({at for at, name in enumerate(header.names) if name.strip()} - set(positions))
    return positions if len(positions) > dimension else positions + others[:1]
