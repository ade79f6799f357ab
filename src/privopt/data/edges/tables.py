"""Edges in files, data frames and lists of rows.

An edge list often has no header, so nothing about its layout may be learnt from its first lines:
they are private edges. Instead each line is split on its own, by the first separator that yields
two public vertices. A header counts only if no edge could be taken for it: see header.py.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.data.edges.header import EdgeColumns, refuse_matrix_lines, refuse_matrix_rows
from privopt.data.edges.vertices import NO_PAIRS, UNKNOWN, EdgeRows, Vertices, rows_of, stray_ends
from privopt.data.formats import frames, readers
from privopt.data.formats.files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

SEPARATORS = "\t;|, "
COMMENT = "^[#%]+"
BLOCK_CHARACTERS = 2**22
# How NetworkX writes an edge's attributes: 1 2 {'weight': 3, 'colour': 'red'}
ATTRIBUTES = r"\{(?:.*'weight': (?:np\.\w+\()?([^,})]*))?.*\}$"

# A header's line number, and the places that it gives the columns.
HeaderLine = tuple[int, list[int]]


def frame_rows(frame: Any, wanted: EdgeColumns) -> EdgeRows:
    return _column_rows(frames.frame_columns(frame, wanted), wanted.vertices, parsing.Marks())


def object_rows(
    rows: Iterable[Any], vertices: Vertices, places: list[int], may_be_matrix: bool = False
) -> EdgeRows:
    """Python rows. The weight may be a NetworkX dictionary of attributes."""
    listed = [row if type(row) in (tuple, list) else _plain(row) for row in rows]
    if may_be_matrix:
        refuse_matrix_rows(listed, vertices.count)
    found = [_column([row[at] if at < len(row) else None for row in listed]) for at in places]
    return _column_rows(found, vertices, parsing.Marks())


def _plain(row: Any) -> Sequence[Any]:
    row = row.tolist() if hasattr(row, "tolist") else row
    return list(row) if isinstance(row, list | tuple | set | frozenset) else []


def _column(values: list[Any]) -> pa.Array:
    if set(map(type, values)) == {int}:  # A shortcut with the same results.
        with suppress(OverflowError):
            return pa.array(np.array(values, np.int64))
    return parsing.from_objects(
        value.get("weight") if isinstance(value, Mapping) else value for value in values
    )


def file_rows(file: File, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    for path in file.paths():
        with readers.reading(path):
            if path.suffix.lower() in PARQUET_SUFFIXES:
                with readers.open_parquet(path, replace(wanted, frame=True)) as (parquet, names):
                    found = parquet.read(names).select(names).columns
                yield _column_rows(found, wanted.vertices, readers.marks_for(file, None))
            elif path.suffix.lower() in WORKBOOK_SUFFIXES:
                yield from _sheet_rows(file, path, wanted)
            else:
                yield from _text_rows(file, path, wanted)


def _sheet_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    sheet = readers.load_sheet(file, path, skip_rows=None)
    texts = [parsing.simplified(column).fill_null("") for column in sheet.columns]
    tab, nothing = pa.scalar("\t", pa.large_string()), pa.array([], pa.large_string())
    lines = pc.binary_join_element_wise(*texts, tab) if texts else nothing
    header = _find_header(lines, wanted)
    if header is None and wanted.named:
        raise _no_header(path, wanted)
    if header is None and not wanted.columns:
        refuse_matrix_lines(path, lines, "\t", wanted.vertices.count)
    marks = readers.marks_for(file, None)._replace(point="fraction")
    for span, places in _parts(header, wanted):
        blank = pa.nulls(len(sheet), pa.large_string())
        found = [(texts[at] if at < len(texts) else blank)[span] for at in places]
        yield _column_rows(found, wanted.vertices, marks)


def _text_rows(file: File, path: Path, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    header = None
    with file.open_text(path) as text:
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            whole = pa.array([block.encode(errors="backslashreplace")], pa.large_string())
            lines = pc.ascii_trim(pc.split_pattern(whole, "\n").flatten(), " ")
            header = (-1, header[1]) if header else _find_header(lines, wanted)
            if header is None and not wanted.columns:
                refuse_matrix_lines(path, lines, SEPARATORS, wanted.vertices.count)
            for span, places in _parts(header, wanted):
                rows = _without_notes(lines[span], block, places, wanted.vertices)
                yield from _line_rows(rows, block, places, wanted.vertices, file)
    if header is None and wanted.named:
        raise _no_header(path, wanted)


def _find_header(lines: pa.Array, wanted: EdgeColumns) -> HeaderLine | None:
    if (wanted.columns and not wanted.named) or not len(lines):
        return None
    hinted = np.flatnonzero(pc.match_substring_regex(lines, wanted.hint(0), ignore_case=True))
    both = pc.match_substring_regex(lines.take(hinted), wanted.hint(1), ignore_case=True)
    hinted = hinted[np.flatnonzero(both)]
    # Only for speed, where every edge has such a word: `in_line` would pass over these too.
    for separator in SEPARATORS * (len(hinted) > 100):
        ends = _split(lines.take(hinted), separator, [0, 1], quotes=True)
        hinted = hinted[np.minimum(*map(wanted.vertices.positions, ends)) == UNKNOWN]
    for at in hinted:
        line = lines[int(at)].as_py()
        if re.match(COMMENT, line) and not wanted.named:
            continue
        splits = [_cells(re.sub(COMMENT, "", line), mark) for mark in SEPARATORS]
        if (places := wanted.in_line(line, splits)) is not None:
            return int(at), places
    return None


def _parts(header: HeaderLine | None, wanted: EdgeColumns) -> Iterator[tuple[slice, list[int]]]:
    """Runs of lines, and their columns. Those above a header are read as if there were none."""
    if not wanted.named and (header is None or header[0] > 0):
        yield slice(header and header[0]), wanted.places
    if header is not None:
        yield slice(header[0] + 1, None), header[1]


def _no_header(path: Path, wanted: EdgeColumns) -> InputError:
    return InputError(
        f"{path} has no header with {wanted.describe()}, or only one that names two vertices. "
        "Check the names and the encoding, or give the columns' positions from 0."
    )


def _without_notes(lines: pa.Array, block: str, places: list[int], vertices: Vertices) -> pa.Array:
    """Take out comments and NetworkX's attributes. `block` only shows which steps to skip."""
    if 0 not in places[:2]:  # Otherwise a comment fails to name a vertex.
        lines = lines.filter(pc.invert(pc.match_substring_regex(lines, COMMENT)))
    if " #" in block and not vertices.textual and max(places) < len(places):
        lines = pc.replace_substring_regex(lines, " +#.*", "")
    return pc.replace_substring_regex(lines, ATTRIBUTES, r"\1") if "{" in block else lines


def _line_rows(
    lines: pa.Array, block: str, places: list[int], vertices: Vertices, file: File
) -> Iterator[EdgeRows]:
    """Try each separator on the lines that no earlier one could read."""
    tried = np.zeros(len(lines), np.bool_)
    left, strays = np.arange(len(lines)), {}
    for separator in filter(block.__contains__, SEPARATORS):
        some = lines.take(left)
        has = pc.match_substring(some, separator).to_numpy(zero_copy_only=False)
        found = _split(some.filter(has), separator, places, '"' in block)
        first, second = vertices.positions(found[0]), vertices.positions(found[1])
        marks = readers.marks_for(file, None, separator)
        yield EdgeRows(first, second, _weights(found, marks), NO_PAIRS)
        failed = np.minimum(first, second) == UNKNOWN
        fresh = np.flatnonzero(failed & ~tried[left[has]])
        strays[separator] = left[has][fresh], found[0].take(fresh), found[1].take(fresh)
        tried[left[has]] = True
        has[has] = ~failed
        left = left[~has]
    for separator, (numbers, first, second) in strays.items():
        comments = pc.match_substring_regex(lines.take(numbers), COMMENT)
        lost = np.isin(numbers, left) & ~comments.to_numpy(zero_copy_only=False)
        if lost.any():
            found = [first.filter(lost), second.filter(lost)]
            yield _stray_rows(lines.take(numbers[lost]), separator, found, places, vertices)


def _stray_rows(
    lines: pa.Array, separator: str, found: list[pa.Array], places: list[int], vertices: Vertices
) -> EdgeRows:
    """Dropped lines, whose ends were `found` at their first separator, which may be the wrong one.

    A line is marked if another separator shows another public vertex. So whichever is right, an
    unmarked line of a public vertex has it as an end. An unknown vertex cannot be recognised, so a
    line is also marked if an end holds a separator that no name has, or if it has no public end
    and two separators besides the space.
    """
    ends, marks = stray_ends(found[0], found[1], vertices), vertices.marks_unused(SEPARATORS)
    trimmed = (pc.utf8_trim_whitespace(end.fill_null("")) for end in found)
    unclear = np.any([pc.match_substring_regex(end, f'[{marks}"]') for end in trimmed], axis=0)
    for other in SEPARATORS.replace(separator, ""):
        has = np.flatnonzero(pc.match_substring(lines, other))
        for shown in map(vertices.positions, _split(lines.take(has), other, places[:2], True)):
            unclear[has] |= (shown != UNKNOWN) & (shown != ends[:, has]).all(axis=0)
        if other != " ":
            unclear[has] |= (ends[:, has] >= vertices.count).all(axis=0)
    return EdgeRows(NO_PAIRS[0], NO_PAIRS[0], None, np.where(unclear, ~ends, ends))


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


def _column_rows(columns: Sequence[Any], vertices: Vertices, marks: parsing.Marks) -> EdgeRows:
    found = [parsing.simplified(column) for column in columns]
    return rows_of(found[0], found[1], _weights(found, marks), vertices)


def _weights(columns: list[pa.Array], marks: parsing.Marks) -> Floats | None:
    """A missing weight is 1, as in NetworkX. One that cannot be read is NaN."""
    if len(columns) == 2:
        return None
    values, has_text = parsing.numbers(columns[2], marks)
    blank = np.flatnonzero(np.isnan(values) & ~has_text)
    if parsing.is_text(columns[2]):
        infinite = pc.match_substring(columns[2].take(blank), "inf", ignore_case=True)
        blank = blank[~infinite.fill_null(False).to_numpy(zero_copy_only=False)]
    weights = values.copy()
    weights[blank] = 1
    return weights
