"""Edge lists in text and in sheets, which may have a title, and need not have a header.

Nothing about the layout is learnt from the edges. A header sets the separator and the number of
cells. Without one, each line is split at its own first separator. No cell runs past its line.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import gate, parsing
from privopt.data.edges.header import EdgeColumns
from privopt.data.edges.other_formats import check_top
from privopt.data.edges.rows import EdgeRows, Status, rows_of
from privopt.data.formats import readers
from privopt.data.formats.delimited import SEPARATORS
from privopt.data.formats.files import HEADER_LINES, File
from privopt.data.parsing import as_flags
from privopt.numerics.arrays import Flags, Ints

BLOCK_CHARACTERS = 2**22
# It joins a sheet's cells into lines, in which a quote is a character like any other.
SHEET = "\x1f"
EMPTY = rf'^[\s{SEPARATORS}{SHEET}]*$|^(""[{SEPARATORS}]?)+$'
COMMENT = r"^[#%]+(\s|$)"
# How NetworkX writes an edge's attributes: 1 2 {'weight': 3, 'colour': 'red'}
ATTRIBUTES = r" \{(?:'.*)?\}$"
WITH_WEIGHT = r" \{(?:'.*)?'weight': (?:np\.\w+\()?([^,})]*).*\}$"


@dataclass(frozen=True)
class Layout:
    """Where the ends and any weight are. Only a header gives a `width` and a `separator`."""

    places: list[int]
    width: int | None = None
    separator: str | None = None


def text_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    def blocks() -> Iterator[pa.Array]:
        with file.open_text(path) as text:
            while block := text.read(BLOCK_CHARACTERS) + text.readline():
                whole = parsing.from_objects([block.removesuffix("\n")])
                yield pc.ascii_trim(pc.split_pattern(whole, "\n").flatten(), " ")

    return _Reader(file, path, wanted, sheet=False).rows(blocks())


def sheet_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    sheet = readers.load_sheet(file, path, skip_rows=0)
    cells = [
        pc.replace_substring(parsing.simplified(column).fill_null(""), SHEET, " ")
        for column in sheet.columns
    ]
    joint = pa.scalar(SHEET, pa.large_string())
    blocks = [pc.binary_join_element_wise(*cells, joint)] if cells else []
    return _Reader(file, path, wanted, sheet=True).rows(blocks)


class _Reader:
    def __init__(self, file: File, path: Path, wanted: EdgeColumns, sheet: bool) -> None:
        self._file, self._path, self._wanted, self._sheet = file, path, wanted, sheet
        self._vertices = wanted.vertices
        self._unused = wanted.vertices.marks_unused(SEPARATORS + " #%")

    def rows(self, blocks: Iterable[pa.Array]) -> Iterator[EdgeRows]:
        layout, read = None, 0
        for lines in blocks:
            start = 0
            if layout is None:
                layout, start = self._layout(lines[:HEADER_LINES])
            numbers = np.arange(len(lines))[start:] + read + 1
            read += len(lines)
            yield from self._block_rows(lines[start:], numbers, layout)
        if layout is None:
            self._layout(parsing.from_objects([]))

    def _layout(self, top: pa.Array) -> tuple[Layout, int]:
        """The layout, and how many lines come before the rows."""
        lines = top.to_pylist()
        check_top(lines, self._path)
        for at, line in enumerate(lines):
            if header := self._header(line):
                if not self._wanted.named and any(map(self._may_be_edge, lines[:at])):
                    gate.refuse(
                        "There are edges above the header. Put the header first.", self._path
                    )
                return header, at + 1
        if self._wanted.named:
            gate.refuse(
                f"There is no header with {self._wanted.describe()} in the first {HEADER_LINES} "
                "lines, or only one that names two vertices. Check the names and the encoding, or "
                "give the columns' positions from 0.",
                self._path,
            )
        return Layout(self._wanted.places), 0

    def _splits(self, line: str) -> Iterator[tuple[str, list[str]]]:
        if self._sheet:
            yield SHEET, line.split(SHEET)
        else:
            marks = (mark for mark in SEPARATORS + " " if mark in line)
            yield from ((mark, _cells(line, mark) or []) for mark in marks)

    def _header(self, line: str) -> Layout | None:
        if self._wanted.named:
            line = line.lstrip("#%").lstrip(" ") if re.match(r"[#%]+ ?\w", line) else line
        elif re.match(COMMENT, line):
            return None
        for separator, cells in self._splits(line):
            while cells and not cells[-1].strip():
                cells.pop()
            if places := self._wanted.in_line(cells, spaced=separator == " "):
                if len(places) < 2 + self._wanted.weighted:
                    gate.refuse(
                        "The header does not say which column has the weights. Call it weight, or "
                        "set columns to name the two ends and the weight.",
                        self._path,
                    )
                return Layout(places, len(cells), separator)
        return None

    def _may_be_edge(self, line: str) -> bool:
        """Without the header it would be one, so to take it for a title would lose it."""
        splits = (cells for _, cells in self._splits(line))
        return any(self._vertices.count_among(cells[:2]) == 2 for cells in splits)

    def _block_rows(self, lines: pa.Array, numbers: Ints, layout: Layout) -> Iterator[EdgeRows]:
        rows = ~as_flags(pc.match_substring_regex(lines, f"{EMPTY}|{COMMENT}"))
        lines, numbers = lines.filter(rows), numbers[rows]
        bare = lines if self._sheet or layout.separator else self._without_notes(lines)
        for separator, chosen in self._separators(bare, layout):
            run = self._split_rows(bare.filter(chosen), separator, layout)
            run = replace(run, path=self._path, numbers=numbers[chosen], text=lines.filter(chosen))
            self._mark_headers(run, layout)
            yield run

    def _without_notes(self, lines: pa.Array) -> pa.Array:
        """Take off NetworkX's attributes, and a comment that follows numbers."""
        if parsing.may_hold(lines, "#") and not self._vertices.textual and not self._wanted.columns:
            lines = pc.replace_substring_regex(lines, " +#.*", "")
        if not parsing.may_hold(lines, "{"):
            return lines
        if self._wanted.weighted:
            lines = pc.replace_substring_regex(lines, WITH_WEIGHT, r" \1")
        return pc.replace_substring_regex(lines, ATTRIBUTES, "")

    def _separators(self, lines: pa.Array, layout: Layout) -> Iterator[tuple[str, Flags]]:
        """A line's first mark outside quotes, or else the space. One in a name comes last."""
        if separator := SHEET if self._sheet else layout.separator:
            marks, chosen = [separator], np.zeros(len(lines), np.int64)
        else:
            marks = [" ", *(mark for mark in SEPARATORS if parsing.may_hold(lines, mark))]
            if parsing.may_hold(lines, '"'):
                lines = pc.replace_substring_regex(lines, '"[^"]*"', "")
            ranks = np.full((len(marks), len(lines)), 2**62)
            for rank, mark in zip(ranks[1:], marks[1:], strict=True):
                at = pc.find_substring(lines, mark).to_numpy()
                rank[at >= 0] = at[at >= 0] + 2**32 * (mark not in self._unused)
            chosen = ranks.argmin(axis=0)
        yield from ((marks[at], chosen == at) for at in np.flatnonzero(np.bincount(chosen)))

    def _split_rows(self, lines: pa.Array, separator: str, layout: Layout) -> EdgeRows:
        cells, unclosed = _split(lines, separator)
        widths = np.diff(cells.offsets.to_numpy())
        first, second, *rest = (_column(cells, at) for at in layout.places)
        malformed = widths < (layout.width or max(layout.places[:2]) + 1)
        if layout.width or not self._wanted.columns:
            malformed |= _has_more(cells, layout.width or len(layout.places))
        for end in (first, second):
            gate.check_text(end.filter(~malformed), self._path)
        weights = None
        if rest:
            marks = readers.marks_for(self._file, None, separator)
            marks = marks._replace(point="fraction") if self._sheet else marks
            weights = parsing.numbers(rest[0], marks)[0]
            if not self._wanted.columns:  # A pair has a weight of 1, as in NetworkX.
                weights = np.where(widths == 2, 1.0, weights)
        run = rows_of(first, second, weights, self._vertices, malformed)
        faults: dict[Status, Flags | Ints] = {Status.QUOTE: unclosed}
        if not self._sheet:
            faults = {Status.COMMENT: self._start_as_comments(lines), **faults}
        if not self._sheet and not layout.separator:
            faults = {Status.CELLS: self._in_doubt(run, lines, first, second), **faults}
        unknown = run.status == Status.UNKNOWN
        for status, found in faults.items():
            run.status[found] = status
        return replace(run, strays=run.strays[:, run.status[unknown] == Status.UNKNOWN])

    def _start_as_comments(self, lines: pa.Array) -> Flags:
        """#7 may be a comment or a cell, so such lines are dropped, and many are refused."""
        found = np.zeros(len(lines), np.bool_)
        for mark in "#%":
            if mark in self._unused and parsing.may_hold(lines, mark):
                found |= as_flags(pc.starts_with(lines, mark))
        return found

    def _in_doubt(self, run: EdgeRows, lines: pa.Array, *ends: pa.Array) -> Ints:
        """Rows with an unknown end that may have been split at the wrong mark.

        They count as malformed, since `edge_count` needs a vertex to be an end of all its strays.
        """
        lost = np.flatnonzero(run.status == Status.UNKNOWN)
        kinds = np.sum([pc.match_substring(lines.take(lost), mark) for mark in SEPARATORS], axis=0)
        pattern = '["' + self._unused.rstrip("#%") + "]"
        trimmed = (pc.utf8_trim_whitespace(end.take(lost)) for end in ends)
        marked = np.any([pc.match_substring_regex(end, pattern) for end in trimmed], axis=0)
        return lost[(kinds > 1) | marked]

    def _mark_headers(self, run: EdgeRows, layout: Layout) -> None:
        """Files that were joined end to end repeat their header, which must then be the same."""
        if self._wanted.columns and not self._wanted.named:
            return
        lost = np.flatnonzero(run.status >= Status.UNKNOWN)
        text = run.text.take(lost)
        hinted = pc.match_substring_regex(text, self._wanted.hint, ignore_case=True)
        for at in np.flatnonzero(hinted):
            header = self._header(text[int(at)].as_py())
            if header and header.places != layout.places:
                run.status[lost[at]] = Status.HEADER


def _split(lines: pa.Array, separator: str) -> tuple[pa.Array, Flags]:
    """A list of cells for each line, and whether the line leaves a quote open."""
    spaced = separator == " "
    cells = pc.ascii_split_whitespace(lines) if spaced else pc.split_pattern(lines, separator)
    unclosed = np.zeros(len(lines), np.bool_)
    if separator != SHEET and parsing.may_hold(lines, '"'):
        quoted = np.flatnonzero(pc.match_substring(lines, '"'))
        slowly = [_cells(line, separator) for line in lines.take(quoted).to_pylist()]
        unclosed[quoted] = [row is None for row in slowly]
        order = np.arange(len(lines))
        order[quoted] = len(lines) + np.arange(len(quoted))
        rows = pa.array([row or [] for row in slowly], cells.type)
        cells = pa.concat_arrays([cells, rows]).take(order)
    return cells, unclosed


def _cells(line: str, separator: str) -> list[str] | None:
    """None if a quote is left open."""
    csv.field_size_limit(2**31 - 1)  # By default, one long cell is an error.
    reader = csv.reader([line, ""], delimiter=separator, skipinitialspace=True)
    cells = next(reader)
    return cells if reader.line_num == 1 else None


def _column(cells: pa.Array, at: int) -> pa.Array:
    """Null past the end of a line."""
    starts = cells.offsets.to_numpy()
    return cells.values.take(pa.array(starts[:-1] + at, mask=np.diff(starts) <= at))


def _has_more(cells: pa.Array, width: int) -> Flags:
    """Whether a line has anything but blanks after its first `width` cells."""
    found = np.zeros(len(cells), np.bool_)
    wide = np.flatnonzero(np.diff(cells.offsets.to_numpy()) > width)
    extra = pc.list_slice(cells.take(wide), width)
    filled = ~parsing.is_blank(extra.flatten())
    found[wide[pc.list_parent_indices(extra).to_numpy()[filled]]] = True
    return found
