"""Edge lists in text and in sheets, which may have a title, and need not have a header.

Nothing about the layout is learnt from the edges. A header sets the separator and the number of
cells. Without one, each line is split at its own first separator. A cell runs past its line
only below a header with a separator, by the rule for any private table.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import gate, parsing
from privopt.data.edges.header import EdgeColumns
from privopt.data.edges.other_formats import check_top
from privopt.data.edges.rows import EdgeRows, Status, rows_of
from privopt.data.formats import delimited, readers, workbooks
from privopt.data.formats.delimited import SEPARATORS
from privopt.data.formats.files import HEADER_CHARACTERS, HEADER_LINES, File
from privopt.data.formats.header import Header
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
UNCLEAR_WEIGHT = (
    "The header does not say which column has the weights. Call it weight, or set columns to name "
    "the two ends and the weight."
)


def text_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    with file.open_text(path) as text:
        top = delimited.plain_text(text.read(HEADER_CHARACTERS) + text.readline(), file.quoting)
    reader = _Reader(file, path, wanted, sheet=False)
    header = reader.find_header([line.strip(" ") for line in top.split("\n")[:HEADER_LINES]])
    number = header.line + 1
    for lines in _blocks(file, path, header):
        heights = pc.count_substring(lines, "\n").to_numpy() + 1
        numbers = number + np.cumsum(heights) - heights
        number += int(heights.sum())
        yield from reader.rows(pc.ascii_trim(lines, " "), numbers, header)


def _blocks(file: File, path: Path, header: Header) -> Iterator[pa.Array]:
    """The text of each row below the header."""
    may_span = header.separator in tuple(SEPARATORS) and file.quoting != "none"
    with delimited.below_header(file, path, header) as text:
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            block = delimited.plain_text(block, file.quoting)
            if may_span and '"' in block and delimited.may_be_open(block, header.separator):
                yield parsing.from_objects(delimited.Rows(file, path, header).texts(block, text))
            else:
                whole = parsing.from_objects([block.removesuffix("\n")])
                yield pc.split_pattern(whole, "\n").flatten()


def sheet_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    sheets = [_as_lines(sheet.below(0, path)) for sheet in workbooks.load_sheets(file, path)]
    if len(sheets) > 1 and file.sheet is None:
        gate.refuse(f"Several sheets may hold edges. {workbooks.SEVERAL}", path)
    reader, number = _Reader(file, path, wanted, sheet=True), 1
    headers = [reader.find_header(lines[:HEADER_LINES].to_pylist()) for lines in sheets]
    if len({bool(header.names) for header in headers}) > 1:  # One may list the vertices.
        gate.refuse("Only some sheets have a header of edges. Set sheet to name those.", path)
    for lines, header in zip(sheets, headers, strict=True):
        numbers = number + np.arange(header.line, len(lines))
        number += len(lines)
        yield from reader.rows(lines[header.line :], numbers, header)


def _as_lines(sheet: pa.Table) -> pa.Array:
    cells = [
        pc.replace_substring(parsing.simplified(column).fill_null(""), SHEET, " ")
        for column in sheet.columns
    ]
    return pc.binary_join_element_wise(*cells, pa.scalar(SHEET, pa.large_string()))


class _Reader:
    def __init__(self, file: File, path: Path, wanted: EdgeColumns, sheet: bool) -> None:
        self._file, self._path, self._wanted, self._sheet = file, path, wanted, sheet
        self._vertices = wanted.vertices
        self._quotes = not sheet and file.quoting != "none"
        self._unused = wanted.vertices.marks_unused(SEPARATORS + " #%")

    def find_header(self, lines: list[str]) -> Header:
        """If there is none, the result has no names and no separator, and ends on line 0."""
        check_top(lines, self._path)
        for at, line in enumerate(lines):
            if header := self._header(line):
                if not self._wanted.named and any(map(self._may_be_edge, lines[:at])):
                    gate.refuse(
                        "There are edges above the header. Put the header first.", self._path
                    )
                return replace(header, line=at + 1)
        if self._wanted.named:
            gate.refuse(
                f"There is no header with {self._wanted.describe()} in the first {HEADER_LINES} "
                "lines, or only one that names two vertices. Check the names and the encoding, or "
                "give the columns' positions from 0.",
                self._path,
            )
        for line in takewhile(lambda line: not self._may_be_edge(line), lines):
            splits = () if re.match(COMMENT, line) else self._splits(line)
            if any(self._wanted.hides_weight(cells) for _, cells in splits):
                gate.refuse(f"{UNCLEAR_WEIGHT} Start a title with '# '.", self._path)
        return Header([], positions=self._wanted.places)

    def _splits(self, line: str) -> Iterator[tuple[str, list[str]]]:
        """Without blanks at the end. As in a row, spaces separate only where nothing else does."""
        marks = [SHEET] if self._sheet else [mark for mark in SEPARATORS if mark in line] or [" "]
        for mark in marks:
            cells = (_cells(line, mark) or []) if self._quotes else line.split(mark)
            cells = list(filter(None, cells)) if mark == " " and not self._quotes else cells
            while cells and not cells[-1].strip():
                cells.pop()
            yield mark, cells

    def _header(self, line: str) -> Header | None:
        if self._wanted.named:
            line = line.lstrip("#%").lstrip(" ") if re.match(r"[#%]+ ?\w", line) else line
        elif re.match(COMMENT, line):
            return None
        for separator, cells in self._splits(line):
            if places := self._wanted.in_line(cells, spaced=separator == " "):
                if len(places) < 2 + self._wanted.weighted:
                    gate.refuse(UNCLEAR_WEIGHT, self._path)
                return Header(cells, separator=separator, positions=places)
        return None

    def _may_be_edge(self, line: str) -> bool:
        """Without the header it would be one, so to take it for a title would lose it."""
        splits = (cells for _, cells in self._splits(line))
        return any(self._vertices.count_among(cells[:2]) == 2 for cells in splits)

    def rows(self, lines: pa.Array, numbers: Ints, layout: Header) -> Iterator[EdgeRows]:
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

    def _separators(self, lines: pa.Array, layout: Header) -> Iterator[tuple[str, Flags]]:
        """A line's first mark outside quotes, or else the space. One in a name comes last."""
        if separator := SHEET if self._sheet else layout.separator:
            marks, chosen = [separator], np.zeros(len(lines), np.int64)
        else:
            marks = [" ", *(mark for mark in SEPARATORS if parsing.may_hold(lines, mark))]
            if self._quotes and parsing.may_hold(lines, '"'):
                lines = pc.replace_substring_regex(lines, '"[^"]*"', "")
            ranks = np.full((len(marks), len(lines)), 2**62)
            for rank, mark in zip(ranks[1:], marks[1:], strict=True):
                at = pc.find_substring(lines, mark).to_numpy()
                rank[at >= 0] = at[at >= 0] + 2**32 * (mark not in self._unused)
            chosen = ranks.argmin(axis=0)
        yield from ((marks[at], chosen == at) for at in np.flatnonzero(np.bincount(chosen)))

    def _split_rows(self, lines: pa.Array, separator: str, layout: Header) -> EdgeRows:
        cells, unclosed = _split(lines, separator, self._quotes)
        widths, width = np.diff(cells.offsets.to_numpy()), len(layout.names)
        first, second, *rest = (_column(cells, at) for at in layout.positions)
        malformed = widths < (width or max(layout.positions[:2]) + 1)
        if width or not self._wanted.columns:
            malformed |= _has_more(cells, width or len(layout.positions))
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

    def _mark_headers(self, run: EdgeRows, layout: Header) -> None:
        """Files that were joined end to end repeat their header, which must then be the same."""
        if self._wanted.columns and not self._wanted.named:
            return
        lost = np.flatnonzero(run.status >= Status.UNKNOWN)
        text = run.text.take(lost)
        hinted = pc.match_substring_regex(text, self._wanted.hint, ignore_case=True)
        for at in np.flatnonzero(hinted):
            header = self._header(text[int(at)].as_py())
            if header and header.positions != layout.positions:
                run.status[lost[at]] = Status.HEADER


def _split(lines: pa.Array, separator: str, quotes: bool) -> tuple[pa.Array, Flags]:
    """A list of cells for each line, and whether the line leaves a quote open."""
    spaced = separator == " "
    cells = pc.ascii_split_whitespace(lines) if spaced else pc.split_pattern(lines, separator)
    unclosed = np.zeros(len(lines), np.bool_)
    if quotes and parsing.may_hold(lines, '"'):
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
