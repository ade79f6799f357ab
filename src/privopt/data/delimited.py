"""CSV and its relatives. The separator is whichever one makes a line the header.

Arrow splits the lines below the header. It is given valid UTF-8 and asked only for text, so that
no cell can fail or change how another is read, provided that the quoting is well formed. A quote
that is never closed would swallow the rest of the file, and is refused.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.csv

from privopt.data.cells import UNREADABLE
from privopt.data.files import HEADER_LINES, File
from privopt.data.header import Selector
from privopt.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# Arrow needs a block longer than the longest row. The later sizes are for files that have none.
BLOCK_BYTES = (2**23, 2**27, 2**31 - 1)


@dataclass(frozen=True, repr=False)
class Layout:
    """`lines` counts the lines down to the end of the header."""

    separator: str
    lines: int
    header: list[str]
    positions: list[int]


def records(lines: Iterable[str], separator: str) -> "Reader":
    csv.field_size_limit(2**31 - 1)  # By default, one long cell is an error.
    return csv.reader(lines, delimiter=separator)


def find_layout(file: File, path: Path, selector: Selector) -> Layout:
    with file.open_text(path) as text:
        lines = list(islice(text, HEADER_LINES))
    if not lines:
        raise InputError(f"{path} is empty. It needs a header with {selector.describe()}.")
    for start in range(len(lines)):
        for separator in SEPARATORS:
            reader = records(lines[start:], separator)
            header = [name.strip().strip('"') for name in next(reader)]
            if (positions := selector.match(header)) is not None:
                return Layout(separator, start + reader.line_num, header, positions)
    raise InputError(
        f"{path} has no header with {selector.describe()} in its first {HEADER_LINES} lines. "
        "Check the names. If the file is not UTF-8, set encoding, such as cp1252 or utf-16."
    )


def numbered_rows(file: File, path: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each with its first line's number. Slow, but it can say where."""
    with file.open_text(path) as text:
        reader = records(islice(text, layout.lines, None), layout.separator)
        line = layout.lines + 1
        for row in reader:
            yield line, row
            line = layout.lines + reader.line_num + 1


def pick(row: list[str], width: int, positions: list[int], dimension: int) -> list[str]:
    """A short row ends in blanks. In a long one, a stray separator may have shifted the numbers."""
    picked = [row[at] if at < len(row) else "" for at in positions]
    if any(map(str.strip, row[width:])):
        picked[:dimension] = [UNREADABLE] * dimension
    return picked


def read_columns(
    file: File, path: Path, layout: Layout, positions: list[int], dimension: int
) -> pa.Table:
    """The cells at `positions`, of which the first `dimension` are coordinates, in any order."""
    for size in BLOCK_BYTES:
        with file.open_text(path) as text:
            for _ in range(layout.lines):
                text.readline()
            try:
                table, complete = _split(text, layout, positions, dimension, size)
            except pa.ArrowInvalid:
                continue
        if complete:
            return table
        break
    raise InputError(f"{path} has a quote that is never closed. `privopt check` finds it.")


def _split(
    text: IO[str], layout: Layout, positions: list[int], dimension: int, size: int
) -> tuple[pa.Table, bool]:
    """The table, and whether a row added at the end came out as a row of its own."""
    width = len(layout.header)
    names = [str(position) for position in positions]
    ragged: list[list[str]] = []
    last_row, complete = "end of file" + layout.separator * width, False

    def set_aside(row: pa.csv.InvalidRow) -> str:
        nonlocal complete
        if row.text == last_row:
            complete = True
            return "skip"
        found = next(records([row.text], layout.separator))
        ragged.append(pick(found, width, positions, dimension))
        return "skip"

    table = pa.csv.read_csv(
        _Utf8(text, f"\n{last_row}\n"),
        pa.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=size),
        pa.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pa.csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    if ragged:
        columns = list(zip(*ragged, strict=True))
        table = pa.concat_tables([table, pa.table(columns, schema=table.schema)])
    return table, complete


class _Utf8(io.RawIOBase):
    """Decoded text, and then an ending, as UTF-8."""

    def __init__(self, text: IO[str], ending: str) -> None:
        self._text, self._ending = text, ending

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        # A character takes up to four bytes.
        if not (block := self._text.read(size // 4)):
            block, self._ending = self._ending, ""
        return block.encode(errors="replace")
