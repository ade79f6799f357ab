"""Reading a table from files of any supported format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from privopt.data import gate
from privopt.data.coordinates import is_projected
from privopt.data.domains import Domain
from privopt.data.formats import delimited, json_lines, npy
from privopt.data.formats.columnar import Columnar
from privopt.data.formats.features import Features
from privopt.data.formats.files import File
from privopt.data.formats.frames import is_failure
from privopt.data.formats.header import Header, Selector
from privopt.data.formats.signatures import GIS_FORMATS, Format, format_of
from privopt.data.formats.workbooks import read_sheet
from privopt.data.parsing import FRACTIONS, Marks
from privopt.data.region import Region
from privopt.data.schema import Schema
from privopt.data.whole_rows import WholeRows
from privopt.errors import InputError, RefusedInputError, within_memory


@dataclass(frozen=True, repr=False)
class RawTable:
    """Private cells: a column for each coordinate, and then the identifiers if there are any.

    A `spreadsheet` may have empty rows, which are nobody. If it has no identifiers, some
    `extra_columns` come last, to tell such a row from a person whose location or answer is blank.
    """

    columns: pa.Table
    marks: Marks
    spreadsheet: bool = False
    extra_columns: int = 0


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
                extra_columns = columns.num_columns - len(header.positions) if header else 0
                yield RawTable(columns, marks, spreadsheet, extra_columns)

    marks = marks_for(file, domain)
    with reading(path):
        found = format_of(path)
        if found in (Format.PARQUET, Format.FEATHER):
            columnar = Columnar(path, found, wanted)
            for runs in columnar.pieces(columnar.wanted, rows):
                yield piece(runs, marks, spreadsheet=False)
        elif found is Format.JSON_LINES:
            runs = json_lines.read_runs(file, path, wanted)
            yield piece(runs, marks._replace(point="fraction"), spreadsheet=False)
        elif found in GIS_FORMATS:
            runs = Features(file, path, found, wanted).runs()
            yield piece(runs, marks._replace(point="fraction"), spreadsheet=False)
        elif found is Format.NPY:
            gate.refuse(npy.ALONE, path)
        elif found is Format.WORKBOOK:
            marks = marks._replace(point="fraction")  # As a cell's own number is spelled.
            header, sheet = read_sheet(file, path, wanted)
            width = wanted.value_columns(header.positions, dimension)
            cells = sheet.select(_with_extra_columns(header, width, domain))
            # A sheet ends at its last filled row, so one person could bring in many empty ones.
            yield piece([cells], marks, spreadsheet=True, header=header)
        else:
            header = delimited.read_header(file, path, wanted)
            width = wanted.value_columns(header.positions, dimension)
            positions = _with_extra_columns(header, width, domain)
            gaps = has_empty_rows(header, domain)
            marks = marks_for(file, domain, header.separator)
            labelled = domain.text_axes if isinstance(domain, Schema) else []
            plain = domain is not None and marks.point == "fraction" and width == dimension
            numeric = {at for at in range(dimension) if plain and at not in labelled}
            for runs in delimited.read_blocks(file, path, header, positions, numeric, not gaps):
                yield piece(runs, marks, gaps, header)


def marks_for(file: File | None, domain: Domain | None, separator: str = "") -> Marks:
    """Settle numbers like 1,234 from public facts alone. Those left unknown are not read.

    Only degrees are never thousands. Any other domain moves a large number in, however small it is.
    """
    if isinstance(domain, Region) and not is_projected(domain):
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
        if not is_failure(error):
            raise
        gate.refuse(
            "It is damaged, or too large for its format's reader. Save it again as CSV or Parquet.",
            path,
        )


@contextmanager
def reading_public(path: Path) -> Iterator[None]:
    """As `reading`, for a file that is no secret. Its refusals are ordinary errors."""
    try:
        with reading(path):
            yield
    except RefusedInputError as error:
        raise InputError(gate.problem_of(error)) from None


def _with_extra_columns(header: Header, width: int, domain: Domain | None) -> list[int]:
    """The columns to read from a spreadsheet: see RawTable.

    Only a named column will do. In a workbook, one person's stray cell can add an unnamed one.
    """
    positions = header.positions
    others = sorted({at for at, name in enumerate(header.names) if name.strip()} - set(positions))
    if len(positions) > width:
        return positions
    keeps_blanks = isinstance(domain, WholeRows) or counts_blanks(domain)
    return positions + (others if keeps_blanks else others[:1])


def has_empty_rows(header: Header, domain: Domain | None) -> bool:
    """In a text file of one column, an empty row is the only way to write a blank answer."""
    return sum(bool(name.strip()) for name in header.names) > 1 or not counts_blanks(domain)


def counts_blanks(domain: Domain | None) -> bool:
    """Whether the caller has said that a row of blank cells may be somebody's answers."""
    return isinstance(domain, Schema) and all(
        isinstance(labels, tuple) and (None in labels or "" in labels)
        for labels in domain.columns.values()
    )
