"""Reading a table row by row, so that an error can say where it lies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path

import numpy as np
import pyarrow as pa

from privopt.data.formats import delimited
from privopt.data.formats.files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from privopt.data.formats.header import Header, Selector
from privopt.data.formats.readers import open_parquet, read_sheet, reading
from privopt.data.parsing import FRACTIONS, Marks, from_objects, numbers
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

# Where no name is wanted that would mark the header, a title may take up this many lines.
TITLE_LINES = 5

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Listing:
    """A public table. Its rows are as wide as the header, and keyed by place, such as "line 3"."""

    path: Path
    header: list[str]
    positions: list[int]
    rows: dict[str, list[str]]
    separator: str = ""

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


def scan(file: File, path: Path, selector: Selector) -> tuple[Header, Iterator[NumberedRow]]:
    """Read any format slowly, as numbered rows of text. Use it within `reading(path)`."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        with open_parquet(path, selector) as (parquet, _):
            names = parquet.schema_arrow.names
        texts = _texts(_parquet_batches(path, selector))
        return Header(names, positions=selector.require(names)), enumerate(texts, 1)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        header, sheet = read_sheet(file, path, selector)
        return header, enumerate(_texts(sheet.to_batches()), header.line + 1)
    header = delimited.read_header(file, path, selector)
    return header, delimited.numbered_rows(file, path, header)


def _parquet_batches(path: Path, selector: Selector) -> Iterator[pa.RecordBatch]:
    with open_parquet(path, selector) as (parquet, _):
        yield from parquet.iter_batches()


def _texts(batches: Iterable[pa.RecordBatch]) -> Iterator[list[str]]:
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield ["" if cell is None else str(cell) for cell in row]


def read_listing(file: File, path: Path, wanted: Selector, width: int) -> Listing:
    """A small public table, whole and without its empty rows. `width` numbers need no header."""
    selector = _HeaderOrNumbers(wanted, width)
    with reading(path):
        found, below = scan(file, path, selector)
        numbered = list(below)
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
