"""Edges in files, data frames and lists of rows.

An edge list often has no header, so nothing about its layout may be learnt from its first lines:
they are private edges. Instead each line is split on its own, by the first separator that yields
two public vertices. A header counts only if no edge could be taken for it.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.arrays import Floats
from privopt.data import cells, frames, readers
from privopt.data.edges import Columns, Rows, rows_of, stray_pairs
from privopt.data.files import HEADER_LINES, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from privopt.data.header import Names
from privopt.data.vertices import UNKNOWN, Vertices
from privopt.errors import InputError

SEPARATORS = "\t;|, "
COMMENT = "^[#%]+"
BLOCK_CHARACTERS = 2**22
END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "recipient"),
    ("sender", "receiver"),
    ("origin", "destination"),
    ("node1", "node2"),
    ("fromnodeid", "tonodeid"),
)
WEIGHT_NAMES = ("weight", "weights", "value", "count")
# How NetworkX writes an edge's attributes: 1 2 {'weight': 3, 'colour': 'red'}
ATTRIBUTES = r"\{(?:.*'weight': (?:np\.\w+\()?([^,})]*))?.*\}$"


@dataclass(frozen=True)
class EdgeColumns:
    """Finds the two ends and any weight. In a `frame`, the first columns do if no name is known."""

    columns: Columns
    weighted: bool
    frame: bool = False

    @property
    def named(self) -> bool:
        return self.columns is not None and isinstance(self.columns[0], str)

    @property
    def places(self) -> list[int]:
        """Where the columns are when no header says."""
        return list(map(int, self.columns or range(2 + self.weighted)))

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        for wanted in [tuple(map(str, self.columns))] if self.columns else END_NAMES:
            if (self.named or not self.columns) and all(map(names.has, wanted)):
                found = [at for at in map(names.find, wanted) if at is not None]
                if self.weighted and not self.columns:
                    weight = names.find(*WEIGHT_NAMES)
                    found.append(max(found) + 1 if weight is None else weight)
                return found if max(found) < len(header) or not self.frame else None
        fits = self.frame and not self.named and max(self.places) < len(header)
        return self.places if fits else None

    def describe(self) -> str:
        if self.columns:
            return "the columns " + ", ".join(map(repr, self.columns))
        return "columns for an edge's two ends" + " and its weight" * self.weighted


def frame_rows(frame: Any, vertices: Vertices, columns: Columns, weighted: bool) -> Rows:
    wanted: Any = EdgeColumns(columns, weighted, frame=True)
    found = frames.frame_columns(frame, wanted)
    if len(set(map(len, found))) > 1:
        raise InputError("The columns must all have the same length.")
    return _column_rows(found, vertices, cells.Marks())


def object_rows(rows: Iterable[Any], vertices: Vertices, places: list[int]) -> Rows:
    """Python rows. The weight may be a NetworkX dictionary of attributes."""

    def cell(row: Any, at: int) -> object:
        value = row[at] if isinstance(row, list | tuple) and at < len(row) else None
        return value.get("weight") if isinstance(value, Mapping) else value

    def plain(row: Any) -> Any:
        if isinstance(row, set | frozenset):
            return list(row)
        return row.tolist() if hasattr(row, "tolist") else row

    listed = list(map(plain, rows))
    found = [cells.from_objects(cell(row, at) for row in listed) for at in places]
    return _column_rows(found, vertices, cells.Marks())


def file_rows(file: File, vertices: Vertices, columns: Columns, weighted: bool) -> Iterator[Rows]:
    wanted, marks = EdgeColumns(columns, weighted), readers.marks_for(file, None)
    for path in file.paths():
        with readers.reading(path):
            if path.suffix.lower() in PARQUET_SUFFIXES:
                table = readers.read_parquet(path, EdgeColumns(columns, weighted, frame=True))[1]
                yield _column_rows(table.columns, vertices, marks)
            elif path.suffix.lower() in WORKBOOK_SUFFIXES:
                yield _sheet_rows(file, path, wanted, vertices)
            else:
                yield from _text_rows(file, path, wanted, vertices)


def _sheet_rows(file: File, path: Path, wanted: EdgeColumns, vertices: Vertices) -> Rows:
    import fastexcel

    workbook = fastexcel.read_excel(path)
    index = 0 if file.sheet is None else Names(workbook.sheet_names).find(str(file.sheet))
    if index is None:
        raise InputError(f"{path} has no sheet called {file.sheet!r}. Give the name on its tab.")
    sheet = pa.table(workbook.load_sheet(index, header_row=None, dtypes="string").to_arrow())
    top = ([[cell or "" for cell in row.values()]] for row in sheet[:HEADER_LINES].to_pylist())
    skip, places = _find_header(top, wanted, vertices, path)
    blank = pa.nulls(len(sheet), pa.large_string())
    found = [(sheet.column(at) if at < sheet.num_columns else blank)[skip:] for at in places]
    return _column_rows(found, vertices, readers.marks_for(file, None)._replace(point="fraction"))


def _text_rows(file: File, path: Path, wanted: EdgeColumns, vertices: Vertices) -> Iterator[Rows]:
    with file.open_text(path) as text:
        top = [line.strip(" \n") for line in islice(text, HEADER_LINES)]
    skip, places = _find_header((_as_header(line, wanted) for line in top), wanted, vertices, path)
    with file.open_text(path) as text:
        for _ in range(skip):
            text.readline()
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            whole = pa.array([block.encode(errors="backslashreplace")], pa.large_string())
            lines = pc.ascii_trim(pc.split_pattern(whole, "\n").flatten(), " ")
            if 0 not in places[:2]:  # Otherwise a comment fails to name a vertex.
                lines = lines.filter(pc.invert(pc.match_substring_regex(lines, COMMENT)))
            if "{" in block:
                lines = pc.replace_substring_regex(lines, ATTRIBUTES, r"\1")
            yield from _line_rows(lines, block, places, vertices, file)


def _as_header(line: str, wanted: EdgeColumns) -> list[list[str]]:
    """The ways to split a line into names. "Calls from home to work" is a title, and no header."""
    if wanted.named:
        return [_cells(re.sub(COMMENT, "", line), mark) for mark in SEPARATORS]
    if re.match(COMMENT, line):
        return []
    *splits, words = (_cells(line, mark) for mark in SEPARATORS)
    places = wanted.match(words)
    return [*splits, words] if places and abs(places[0] - places[1]) == 1 else splits


def _find_header(
    lines: Iterable[list[list[str]]], wanted: EdgeColumns, vertices: Vertices, path: Path
) -> tuple[int, list[int]]:
    """How many lines to skip, and the columns' places. Each line comes split in several ways."""
    for number, splits in enumerate(lines, 1):
        for header in splits:
            places = wanted.match(header)
            if places is None and not wanted.columns and _has_index(header):
                places = [at + 1 for at in wanted.places]
            if places is not None and (
                wanted.named or (vertices.positions(cells.from_objects(header)) == UNKNOWN).all()
            ):
                return number, places
    if wanted.named:
        raise InputError(
            f"{path} has no header with {wanted.describe()} in its first {HEADER_LINES} lines. "
            "Check the names and the encoding, or give the columns' positions from 0."
        )
    return 0, wanted.places


def _has_index(header: list[str]) -> bool:
    """Whether this is how pandas and R head a table whose first column numbers the rows."""
    words = [name for name in header[1:3] if name[:1].isalpha()]
    return header[:1] == [""] and len({name.upper() for name in words} - {*cells.MISSING}) == 2


def _line_rows(
    lines: pa.Array, block: str, places: list[int], vertices: Vertices, file: File
) -> Iterator[Rows]:
    """Try each separator on the lines that no earlier one could read."""
    tried = np.zeros(len(lines), np.bool_)
    left, strays = np.arange(len(lines)), {}
    for separator in filter(block.__contains__, SEPARATORS):
        some = lines.take(left)
        has = pc.match_substring(some, separator).to_numpy(zero_copy_only=False)
        found = _split(some.filter(has), separator, places, '"' in block)
        first, second = vertices.positions(found[0]), vertices.positions(found[1])
        marks = readers.marks_for(file, None, separator)
        yield Rows(first, second, _weights(found, marks), set())
        failed = np.minimum(first, second) == UNKNOWN
        fresh = np.flatnonzero(failed & ~tried[left[has]])
        strays[separator] = left[has][fresh], found[0].take(fresh), found[1].take(fresh)
        tried[left[has]] = True
        has[has] = ~failed
        left = left[~has]
    for numbers, first, second in strays.values():
        comments = pc.match_substring_regex(lines.take(numbers), COMMENT)
        lost = np.isin(numbers, left) & ~comments.to_numpy(zero_copy_only=False)
        none = np.empty(0, np.int64)
        yield Rows(none, none, None, stray_pairs(first.filter(lost), second.filter(lost)))


def _split(lines: pa.Array, separator: str, places: list[int], quotes: bool) -> list[pa.Array]:
    """The cells at `places`, which are null past the end of a line."""
    spaced = separator == " "
    parts = pc.ascii_split_whitespace(lines) if spaced else pc.split_pattern(lines, separator)
    if quotes and (quoted := pc.match_substring(lines, '"')).true_count:
        slowly = [_cells(line, separator) for line in lines.filter(quoted).to_pylist()]
        order = np.arange(len(lines))
        order[quoted.to_numpy(zero_copy_only=False)] = len(lines) + np.arange(len(slowly))
        parts = pa.concat_arrays([parts, pa.array(slowly, parts.type)]).take(order)
    starts = parts.offsets.to_numpy()
    return [
        parts.values.take(pa.array(starts[:-1] + at, mask=np.diff(starts) <= at)) for at in places
    ]


def _cells(line: str, separator: str) -> list[str]:
    """One line's cells. A quote that is never closed ends with the line."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _column_rows(columns: Sequence[Any], vertices: Vertices, marks: cells.Marks) -> Rows:
    found = [cells.simplified(column) for column in columns]
    return rows_of(found[0], found[1], _weights(found, marks), vertices)


def _weights(columns: list[pa.Array], marks: cells.Marks) -> Floats | None:
    """A missing weight is 1, as in NetworkX. One that cannot be read is NaN."""
    if len(columns) == 2:
        return None
    values, has_text = cells.numbers(columns[2], marks)
    blank = np.flatnonzero(np.isnan(values) & ~has_text)
    if cells.is_text(columns[2]):
        infinite = pc.match_substring(columns[2].take(blank), "inf", ignore_case=True)
        blank = blank[~infinite.fill_null(False).to_numpy(zero_copy_only=False)]
    weights = values.copy()
    weights[blank] = 1
    return weights
