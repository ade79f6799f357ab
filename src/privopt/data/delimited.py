"""CSV and its relatives. The separator is whichever one makes a line the header.

Arrow splits the lines below the header, as text. It stops at a short, long or huge row, and the csv
module splits the rest into the same cells, more slowly. So no row can fail or change how another is
read, provided that the quoting is well formed.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.csv

from privopt.data.cells import UNREADABLE
from privopt.data.files import HEADER_LINES, File
from privopt.data.header import Selector
from privopt.data.table import BATCH_ROWS
from privopt.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# Blocks that stay in cache are fastest, but a wide table needs room for enough rows.
BLOCK_BYTES_PER_COLUMN = 2**15
MIN_BLOCK_BYTES, MAX_BLOCK_BYTES = 2**20, 2**25
SLOW_BATCH_ROWS = 512
END = "end of file"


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
    with _below_header(file, path, layout) as text:
        reader = records(text, layout.separator)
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
) -> Iterator[pa.Table]:
    """Runs of rows, with the cells at `positions`. The first `dimension` are coordinates."""
    run: list[pa.RecordBatch] = []
    length = 0
    for batch in filter(len, _batches(file, path, layout, positions, dimension)):
        if length + len(batch) > BATCH_ROWS and run:
            yield pa.Table.from_batches(run)
            run, length = [], 0
        run.append(batch)
        length += len(batch)
    last = pa.Table.from_batches(run)
    if any(column[-1].as_py() != END for column in last.columns):
        raise InputError(f"{path} has a quote that is never closed. `privopt check` finds it.")
    yield last[:-1]


def _batches(
    file: File, path: Path, layout: Layout, positions: list[int], dimension: int
) -> Iterator[pa.RecordBatch]:
    """Every row, and then one of END, which a quote that is never closed swallows."""
    schema = pa.schema((str(position), pa.large_string()) for position in positions)
    width, done = len(layout.header), 0
    ending = ["\n", layout.separator.join([END] * width) + "\n"]
    with suppress(pa.ArrowInvalid), _below_header(file, path, layout) as text:
        for batch in _split_quickly(text, ending, layout, schema):
            done += len(batch)
            yield batch
        return
    with _below_header(file, path, layout) as text:
        rows = filter(None, records(_spaced(text, ending), layout.separator))
        picked = (pick(row, width, positions, dimension) for row in islice(rows, done, None))
        while some := list(islice(picked, SLOW_BATCH_ROWS)):
            yield pa.record_batch(list(zip(*some, strict=True)), schema=schema)


@contextmanager
def _below_header(file: File, path: Path, layout: Layout) -> Iterator[IO[str]]:
    with file.open_text(path) as text:
        for _ in range(layout.lines):
            text.readline()
        yield text


def _spaced(pieces: Iterable[str], ending: list[str]) -> Iterator[str]:
    """The text with spaces for NUL, which fixed-width exports pad with, and then the ending."""
    return chain((piece.replace("\0", " ") for piece in pieces), ending)


def _split_quickly(
    text: IO[str], ending: list[str], layout: Layout, schema: pa.Schema
) -> Iterable[pa.RecordBatch]:
    names = list(map(str, range(len(layout.header))))
    size = min(max(BLOCK_BYTES_PER_COLUMN * len(names), MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
    blocks = iter(partial(text.read, size // 4), "")  # A character takes up to four bytes.
    return pa.csv.open_csv(
        _Utf8(_spaced(blocks, ending)),
        pa.csv.ReadOptions(column_names=names, block_size=size),
        pa.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
        pa.csv.ConvertOptions(
            include_columns=schema.names,
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


class _Utf8(io.RawIOBase):
    def __init__(self, blocks: Iterator[str]) -> None:
        # The empty line keeps Arrow from taking the first row's start for a byte order mark.
        self._blocks = chain(["\n"], blocks)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return next(self._blocks, "").encode()
