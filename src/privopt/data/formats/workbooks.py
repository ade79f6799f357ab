"""Workbooks. What is read is what the sheet shows, or else it is refused."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from privopt.data import gate
from privopt.data.formats import sheet_xml
from privopt.data.formats.files import HEADER_LINES, File
from privopt.data.formats.header import Header, Names, Selector, plain
from privopt.data.formats.signatures import ZIP, unpacked
from privopt.errors import InputError

# No sheet can have this name.
EVERY_SHEET = "*"
# Every cell up to the last row and column takes about 50 bytes, even an empty one. A sheet may
# have 200 MB of those, and more in proportion to its size, so that a large table may have blanks.
SPARE_CELLS, EMPTY_PER_FILLED = 2**22, 4
TOO_SPARSE = (
    "A sheet spans too many empty cells. Delete any stray cell far from the table (Ctrl+End goes "
    "to the last), or save the table as CSV."
)
SEVERAL = "Set sheet to the name of one, to a list of names, or to '*' for all of them."
# The reader reports neither of these for OpenDocument.
ODS_MERGED_OR_HIDDEN = rb'number-rows-spanned="(?!1")|<table:table-row [^>]*:visibility="[cf]'


@dataclass(frozen=True, repr=False)
class Sheet:
    """Cells as text from the sheet's first row on, and the places of hidden rows that have any."""

    cells: pa.Table
    hidden: list[int]

    def below(self, line: int, path: Path) -> pa.Table:
        if max(self.hidden, default=-1) >= line:
            gate.refuse(
                "Some rows are hidden or filtered out, and may or may not belong to the table. "
                "Show them and clear the filter to include them, or else delete them.",
                path,
            )
        return self.cells[line:]

    def top(self) -> list[list[str]]:
        return _listed(self.cells[:HEADER_LINES])


def read_sheet(
    file: File, path: Path, selector: Selector, public: bool = False
) -> tuple[Header, pa.Table]:
    """The header and the rows below it, from the chosen sheets or else the only one that has it.

    A cell such as #REF! is blank, so that it is nobody's identifier, unless the table is `public`.
    """
    found, first_lines = [], list[list[str]]()
    for sheet in load_sheets(file, path, errors=public):
        top = sheet.top()
        first_lines += list(filter(any, top))[:1]
        # A selector may remember the lines that it has seen.
        header = copy(selector).find_header([Header(row, at)] for at, row in enumerate(top, 1))
        if header is not None:
            found.append((header, sheet))
        elif file.sheet is not None:
            raise _no_header(path, selector, first_lines[-1:], "a chosen sheet")
    if not found:
        raise _no_header(path, selector, first_lines, "any visible sheet")
    if len(found) > 1 and file.sheet is None:
        gate.refuse(f"Several sheets have the header. {SEVERAL}", path)
    tables = [(header, sheet.below(header.line, path)) for header, sheet in found]
    for header, rows in () if public else tables:
        _check_rows(header, rows, path)
    return tables[0] if len(tables) == 1 else _stacked(tables, path)


def _check_rows(header: Header, rows: pa.Table, path: Path) -> None:
    """The gate's rules for rows that are no person's, as in a text file."""
    used = [column.cast(pa.large_string()) for column in rows.select(header.positions).columns]
    gate.check_headers(
        pa.table(used, list(map(str, header.positions))), header.names, header.positions, path
    )
    bottom, top = _listed(rows[-HEADER_LINES:]), _listed(rows[:HEADER_LINES])
    gate.check_totals(top, bottom, header.positions, path)


def _listed(rows: pa.Table) -> list[list[str]]:
    return [[cell or "" for cell in row.values()] for row in rows.to_pylist()]


def _no_header(path: Path, selector: Selector, tops: list[list[str]], place: str) -> InputError:
    return InputError(
        f"{path} has no header with {selector.lacking_at_top(tops)} in the first {HEADER_LINES} "
        f"rows of {place}. Check the names, or set sheet to name those to read."
    )


def _stacked(tables: list[tuple[Header, pa.Table]], path: Path) -> tuple[Header, pa.Table]:
    """One table, in which the sheets' columns are matched by name."""
    names: dict[str, str] = {}
    renamed, wanted = [], []
    for header, table in tables:
        seen, keys = Counter[str](), []
        for name in header.names:
            seen[plain(name)] += 1
            keys.append(f"{plain(name)} {seen[plain(name)]}")
            names.setdefault(keys[-1], name)
        renamed.append(table.rename_columns(keys))
        wanted.append([keys[at] for at in header.positions])
    if any(set(keys) != set(wanted[0]) for keys in wanted):
        gate.refuse("The sheets call the wanted columns by different names. Rename them.", path)
    header = replace(tables[0][0], names=list(names.values()))
    return header, pa.concat_tables(renamed, promote_options="default")


def load_sheets(file: File, path: Path, errors: bool = False) -> Iterator[Sheet]:
    """The sheets that `file` names, or else the visible ones. Empty ones are left out."""
    import python_calamine as calamine

    with unpacked(path) as stream:
        content = stream.read()
    if not content.startswith(ZIP) and "EncryptedPackage".encode("utf-16-le") in content:
        gate.refuse("It is an encrypted workbook. Save a copy without the password.", path)
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(ZIP) else None
    parts = archive.namelist() if archive else []
    is_ods = "content.xml" in parts
    if archive and is_ods and re.search(ODS_MERGED_OR_HIDDEN, archive.read("content.xml")):
        gate.refuse("It has merged cells or hidden rows. Save it as xlsx.", path)
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        for name in _chosen(file, path, workbook):
            layout = sheet_xml.Layout()
            if archive and sheet_xml.WORKBOOK in parts:
                layout = sheet_xml.layout(archive, name)
            if layout.empty_cells > SPARE_CELLS + EMPTY_PER_FILLED * layout.filled_cells:
                gate.refuse(TOO_SPARSE, path)
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
            rows = _rows(sheet, path, errors)
            _fill_merged(rows, [] if is_ods else sheet.merged_cell_ranges)
            _remove_totals(rows, layout.totals)
            if rows:
                hidden = [at for at in layout.hidden_rows if at < len(rows) and _has_any(rows[at])]
                columns = list(map(_texts, zip(*rows, strict=True)))
                yield Sheet(pa.table(columns, names=list(map(str, range(len(columns))))), hidden)


def _chosen(file: File, path: Path, workbook: Any) -> list[str]:
    """Each sheet once, however often it is named: a second reading would count people twice."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if file.sheet is None or file.sheet in (EVERY_SHEET, (EVERY_SHEET,)):
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    chosen = {}
    for name in file.sheet if isinstance(file.sheet, tuple) else [file.sheet]:
        if (at := Names(workbook.sheet_names).find(str(name))) is None:
            raise InputError(f"{path} has no sheet called {name!r}. Give the name on its tab.")
        chosen[at] = workbook.sheet_names[at]
    return list(chosen.values())


def _rows(sheet: Any, path: Path, errors: bool) -> list[list[Any]]:
    """From the first row and column on. The reader's own way to that copies the whole sheet."""
    if sheet.start is None:
        return []
    margin = [""] * sheet.start[1]
    try:
        return [margin + row for row in sheet.iter_rows(preserve_errors=errors)]
    except OverflowError:
        gate.refuse(
            "A cell is formatted as a date or a time, but is far too large for one. Format it as "
            "a number, or save the table as CSV.",
            path,
        )


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A merged cell holds for each row beside it. A row with nothing of its own stays empty."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = ""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and _has_any(row):
                row[left] = rows[top][left]


def _remove_totals(rows: list[list[Any]], totals: Sequence[tuple[int, slice]]) -> None:
    """Such a row is no person's, and need not have a name that says so."""
    for at, columns in totals:
        for row in rows[at : at + 1]:
            row[columns] = [""] * len(row[columns])
    while totals and rows and not _has_any(rows[-1]):
        rows.pop()


def _has_any(cells: list[Any] | tuple[Any, ...]) -> bool:
    return cells.count("") < len(cells)


def _texts(cells: tuple[Any, ...]) -> pa.Array:
    if not _has_any(cells):
        return pa.nulls(len(cells), pa.string())
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        # A spreadsheet keeps 15 digits, so that 0.1 + 0.2 is 0.3.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(getattr(cell, "value", cell)) or None  # An error cell has a value.
