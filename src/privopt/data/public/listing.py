"""Reading a table row by row, so that an error can say where it lies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isfinite, nan
from pathlib import Path

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, gate
from privopt.data.domains import Domain
from privopt.data.formats import delimited, json_lines, npy
from privopt.data.formats.columnar import Columnar
from privopt.data.formats.features import Features
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, Selector, Wanted
from privopt.data.formats.readers import marks_for, reading_public
from privopt.data.formats.signatures import GIS_FORMATS, Format, format_of
from privopt.data.formats.workbooks import read_sheet
from privopt.data.parsing import FRACTIONS, UNREADABLE, Marks, from_objects, numbers
from privopt.data.region import SWAPPED_POINT, Region
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

# Where no name is wanted that would mark the header, a title may take up this many lines.
TITLE_LINES = 5
BATCH_ROWS = 2**14

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Listing:
    """A public table. Its rows are as wide as the header, and keyed by place, such as "line 3"."""

    path: Path
    header: list[str]
    positions: list[int]
    rows: dict[str, list[str]]
    separator: str = ""

    def marks(self, file: File, domain: Domain | None) -> Marks:
        """A format with no separator has numbers of its own, which are spelled with a point."""
        marks = marks_for(file, domain, self.separator)
        return marks if self.separator else marks._replace(point="fraction")

    def numbers(self, position: int, marks: Marks, blank: float | None = None) -> Floats:
        """A column of finite numbers. A missing one is an error, unless `blank` stands for it."""
        return self.matrix([position], marks, blank)[:, 0]

    def matrix(self, positions: Sequence[int], marks: Marks, blank: float | None = None) -> Floats:
        """(rows, positions): the same for several columns."""
        texts = [row[at] for row in self.rows.values() for at in positions]
        values, has_text = numbers(from_objects(texts), marks)
        if (wrong := ~np.isfinite(values) if blank is None else has_text).any():
            first = int(wrong.argmax())
            place = list(self.rows)[first // len(positions)]
            raise InputError(
                f"{self.path}, {place}: {texts[first][:40]!r} is not a number. "
                "Write a plain one, or set decimal to say what 1,234 means."
            )
        values = values if blank is None else np.where(np.isnan(values), blank, values)
        return values.reshape(-1, len(positions))

    def points(self, domain: Domain, marks: Marks) -> Floats:
        """(rows, d) coordinates, written in any way that a private table's may be."""
        if len(self.positions) == domain.dimension and not isinstance(domain, Region):
            return self.matrix(self.positions, marks)
        cells = [[row[at] for row in self.rows.values()] for at in self.positions]
        table = pa.table(list(map(from_objects, cells)), list(map(str, self.positions)))
        points = coordinates.read(table, domain, marks)[0].astype(np.float64)
        for row in np.flatnonzero(~np.isfinite(points).all(axis=1)):
            cell = cells[int(np.isfinite(points[row]).argmin()) % len(cells)][row]
            problem = "is not a number. Write degrees, as in -98.5 or 98°30'W."
            if tuple(points[row]) == SWAPPED_POINT:
                problem = "has longitude and latitude swapped. Exchange the columns' names."
            elif len(cells) == 1:
                problem = "is not a point. Write it as in POINT (-98.5 38.5) or [-98.5, 38.5]."
            raise InputError(f"{self.path}, {list(self.rows)[row]}: {cell[:40]!r} {problem}")
        return points


def scan(file: File, path: Path, selector: Selector) -> tuple[Header, Iterator[NumberedRow]]:
    """Read any format slowly, as numbered rows of text. Use it within `reading(path)`."""
    # `check` must find the header that a release would.
    found, public = format_of(path), not isinstance(selector, Wanted)
    if found in (Format.PARQUET, Format.FEATHER):
        columnar = Columnar(path, found, selector)
        runs = chain.from_iterable(columnar.pieces(columnar.header.names, BATCH_ROWS))
        return columnar.header, enumerate(_texts(runs), 1)
    if found is Format.WORKBOOK:
        header, sheet = read_sheet(file, path, selector, public)
        return header, enumerate(_texts(sheet.to_batches(BATCH_ROWS)), header.line + 1)
    if found is Format.JSON_LINES:
        header = json_lines.read_header(file, path, selector, whole=public)
        return header, _json_rows(file, path, header.names)
    if found in GIS_FORMATS:
        features = Features(file, path, found, selector)
        return features.header, enumerate(([*map(_text, row)] for row in features.rows()), 1)
    if found is Format.NPY:
        gate.refuse(npy.ALONE, path)
    header = delimited.read_header(file, path, selector)
    return header, delimited.numbered_rows(file, path, header)


def _json_rows(file: File, path: Path, names: list[str]) -> Iterator[NumberedRow]:
    for number, row in json_lines.objects(file, path):
        cells = [UNREADABLE] * len(names) if row is None else map(row.get, names)
        yield number, list(map(_text, cells))


def _texts(batches: Iterable[pa.RecordBatch | pa.Table]) -> Iterator[list[str]]:
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield list(map(_text, row))


def _text(cell: object) -> str:
    if isinstance(cell, bytes) and cell[:1] in (b"\0", b"\1"):  # A geometry in WKB.
        return cell.hex()
    return "" if cell is None else str(cell)


def _array_listing(path: Path, width: int) -> Listing:
    array = npy.mapped(path)
    if array.shape[1:] != (width,) and (array.ndim, width) != (1, 1):
        raise InputError(f"{path} must hold an array with {width} numbers in each row.")
    rows = enumerate(array.reshape(-1, width).tolist(), 1)
    texts = {f"row {number}": list(map(_text, row)) for number, row in rows}
    return Listing(path, [""] * width, list(range(width)), texts)


def read_listing(file: File, path: Path, wanted: Selector, width: int) -> Listing:
    """A small public table, whole and without its empty rows. `width` numbers need no header."""
    selector = _HeaderOrNumbers(wanted, width)
    with reading_public(path):
        if format_of(path) is Format.NPY:
            return _array_listing(path, width)
        found, below = scan(file, path, selector)
        numbered = list(below)
    if not found.names:
        raise InputError(f"{path} is empty. It needs {selector.describe()}.")
    header, line, separator = found.names, found.line, found.separator
    if line and selector.holds_numbers(header):
        if width > 1 and header == list(map(str, range(len(header)))):
            raise InputError(
                f"{path} starts with {', '.join(header[:3])}, which may be a header or a site. "
                "Give it a header of names."
            )
        header, numbered = [""] * len(header), [(line, header), *numbered]
    rows = {}
    for number, row in numbered:
        place = found.place(number)
        if any(map(str.strip, row[len(header) :])):
            raise InputError(
                f"{path}, {place} has more cells than the header. "
                f"Put quotes around a cell that holds {separator!r}."
            )
        if any(map(str.strip, row)):
            rows[place] = row + [""] * (len(header) - len(row))
    return Listing(path, header, found.positions, rows, separator)


@dataclass
class _HeaderOrNumbers(Selector):
    """Bare numbers do not count below a header that failed to match: its order may be any."""

    selector: Selector
    width: int
    passed_header: bool = False

    def holds_numbers(self, line: Sequence[str]) -> bool:
        values = numbers(from_objects(line), FRACTIONS)[0] if len(line) == self.width else [nan]
        return all(map(isfinite, values))

    def match(self, header: Sequence[str]) -> list[int] | None:
        if not self.passed_header and self.holds_numbers(header):
            return list(range(self.width))
        self.passed_header |= sum(name[:1].isalpha() for name in header) >= self.width
        return self.selector.match(header)

    def describe(self) -> str:
        return self.selector.describe()
