"""CSV and its relatives. The separator is whichever one makes a line the header.

Arrow splits the lines below the header as text, a block at a time. A block with an irregular row,
or a cell of several lines, goes to the csv module, which gives the same cells more slowly. Only a
cell of several lines can change how another row is read, so the gate looks at each such cell.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from privopt.data import gate
from privopt.data.formats.files import HEADER_CHARACTERS, HEADER_LINES, MAX_LINE_BYTES, File
from privopt.data.formats.header import Header, Selector
from privopt.data.parsing import SHIFTED, is_text
from privopt.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# The size of a block. One that stays in cache is fastest, but a wide table needs enough rows.
CHARACTERS_PER_COLUMN = 2**15
MIN_CHARACTERS, MAX_CHARACTERS = 2**21, 2**25
SLOW_BATCH_ROWS = 512
END = "\0"


def records(
    lines: Iterable[str], separator: str, quoting: str | None = None, strict: bool = False
) -> "Reader":
    csv.field_size_limit(MAX_LINE_BYTES)  # By default, a cell of 128 KiB is an error.
    if quoting == "none":
        return csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, strict=strict)


def read_header(file: File, path: Path, selector: Selector) -> Header:
    with file.open_text(path) as text:
        top = text.read(HEADER_CHARACTERS)
        # A line that is cut short could pass for a narrower header.
        whole = top[: top.rfind("\n") + 1] if text.readline() else top
    lines = list(islice(io.StringIO(whole), HEADER_LINES))
    if not top:
        raise InputError(f"{path} is empty. It needs a header with {selector.describe()}.")

    def splits(start: int) -> Iterator[Header]:
        for separator in SEPARATORS:
            reader = records(lines[start:], separator, file.quoting)
            names = [name.strip().strip('"') for name in next(reader)]
            yield Header(names, start + reader.line_num, separator)

    if (header := selector.find_header(map(splits, range(len(lines))))) is None:
        raise _no_header(path, selector, next(filter(str.strip, lines), ""))
    return header


def _no_header(path: Path, selector: Selector, first: str) -> InputError:
    """It shows only which wanted names the first line has, as that may be a person's row."""
    splits = [[name.strip(' "\n') for name in first.split(mark)] for mark in SEPARATORS]
    wanted, remedy = selector.lacking_at_top(splits), "Check the names."
    if wanted == selector.describe() or not wanted.isascii():
        remedy += " If the file is not UTF-8, set encoding, such as cp1252 or utf-16."
    return InputError(
        f"{path} has no header with {wanted} in its first {HEADER_LINES} lines. {remedy}"
    )


def numbered_rows(file: File, path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each with its first line's number. Slow, but it can say where."""
    with below_header(file, path, header) as text:
        lines = (_unescaped(line, file.quoting) for line in text)
        reader = records(lines, header.separator, file.quoting)
        line = header.line + 1
        for row in reader:
            yield line, row
            line = header.line + reader.line_num + 1


def stray_quotes(file: File, path: Path, header: Header) -> Iterator[int]:
    """The number of each line on which a quote opens that the gate refuses."""
    rows, number = Rows(file, path, header), header.line + 1
    with below_header(file, path, header) as text:
        for line in text:
            for _, lines in rows.with_lines(rows.plain(line), text):
                if rows.may_swallow(lines):
                    yield number
                number += len(lines)


def read_blocks(
    file: File,
    path: Path,
    header: Header,
    positions: list[int],
    numeric: Collection[int] = (),
    empty_lines: bool = False,
) -> Iterator[Iterable[pa.Table]]:
    """Runs of rows, with the cells at `positions`, or SHIFTED in each if the row is irregular.

    A block without a quote ends where a row does, so it is split only when iterated, on any thread.
    The columns counted in `numeric` come as floats from a block in which all are plain numbers or
    empty, which is a shortcut to what `parsing.numbers` makes of their text.
    """
    rows = Rows(file, path, header, empty_lines)
    schema = pa.schema((str(position), pa.large_string()) for position in positions)
    kinds = [pa.float64() if at in numeric else pa.large_string() for at in range(len(schema))]
    typed, plain = pa.schema(zip(schema.names, kinds, strict=True)), bool(numeric)
    size = min(max(CHARACTERS_PER_COLUMN * rows.width, MIN_CHARACTERS), MAX_CHARACTERS)

    def split(block: str, rest: Iterable[str]) -> Iterator[pa.Table]:
        nonlocal plain
        table = rows.split_quickly(block, typed) if plain else None
        if table is None or not all(_is_finite(table.column(at)) for at in numeric):
            # A file with one such block mostly has many, and each would be split twice.
            plain, table = False, rows.split_quickly(block, schema)
        if table is None:
            picked = (rows.pick(row, positions) for row in rows.split_slowly(block, rest))
            batches = []
            while some := list(islice(picked, SLOW_BATCH_ROWS)):
                batches.append(pa.record_batch(list(zip(*some, strict=True)), schema=schema))
            table = pa.Table.from_batches(batches, schema)
        used = table.select(range(len(header.positions)))
        gate.check_headers(used, header.names, header.positions, path)
        for column in () if block.isascii() else filter(is_text, used.columns):
            gate.check_text(column, path, file.encoding)
        yield table

    yield [schema.empty_table()]
    last_blocks = deque[str](maxlen=2)
    with below_header(file, path, header) as text:
        while block := rows.plain(text.read(size) + text.readline()):
            last_blocks.append(block)
            yield list(split(block, text)) if rows.has_quotes(block) else split(block, ())
    bottom = rows.regular("".join(last_blocks).rsplit("\n", HEADER_LINES)[-HEADER_LINES:])
    gate.check_totals(rows.regular(rows.top), bottom, header.positions, path)


class Rows:
    """How the lines below a header split into rows.

    A regular row has `width` cells. That is as many as the header has, unless none of the `top`
    rows does, and they or the header end in extra separators.
    """

    def __init__(self, file: File, path: Path, header: Header, empty_lines: bool = False) -> None:
        self._path, self._header, self._quoting = path, header, file.quoting
        self._separator, self._empty_lines = header.separator, empty_lines
        with below_header(file, path, header) as text:
            top = self.plain(text.read(HEADER_CHARACTERS) + text.readline())
        self.top, full = top.split("\n", HEADER_LINES)[:HEADER_LINES], len(header.names)
        if any(name.count(self._separator) >= full - 1 for name in header.names if "\n" in name):
            gate.refuse(gate.STRAY_QUOTE, path)
        named = max(at + 1 for at, name in enumerate(header.names) if name or not at)
        widths = [
            len(row)
            for row in self._each_line(self.top)
            if len(row) >= named and _has_cells(row) and not _has_cells(row[full:])
        ]
        self.width = full if full in widths or not widths else max(widths, key=widths.count)
        # Else one row could set the width, and void a whole file that is one of many.
        if widths and 2 * widths.count(self.width) <= len(widths):
            gate.refuse(gate.SHIFTED, path)

    def plain(self, text: str) -> str:
        return plain_text(text, self._quoting)

    def has_quotes(self, block: str) -> bool:
        return self._quoting != "none" and '"' in block

    def is_regular(self, row: list[str]) -> bool:
        return len(row) == self.width and not _has_cells(row[len(self._header.names) :])

    def regular(self, lines: Iterable[str]) -> list[list[str]]:
        """The lines that are regular rows by themselves, and not empty."""
        return [row for row in self._each_line(lines) if self.is_regular(row) and _has_cells(row)]

    def pick(self, row: list[str], positions: list[int]) -> list[str]:
        """Another cell in the identifier's place would make one person many."""
        if self.is_regular(row):
            return [row[at] for at in positions]
        return [SHIFTED if _has_cells(row) else ""] * len(positions)

    def split_quickly(self, block: str, schema: pa.Schema) -> pa.Table | None:
        """None if a row is irregular, or if a quote is still open at the end of a line."""
        quoted, names = self.has_quotes(block), list(map(str, range(self.width)))
        extra = names[len(self._header.names) :]
        # The empty line keeps the first row's start from being taken for a byte order mark.
        runs = b"\n", block.encode()
        # Arrow's threads abort an exiting interpreter if they hold a Python object, hence the copy.
        content = pa.allocate_buffer(sum(map(len, runs)))
        pa.FixedSizeBufferWriter(content).writelines(runs)
        # A block with a quote is split while the other threads wait, so it uses Arrow's own.
        size = max(content.size // 4 if quoted else min(content.size, 2**30), 2**16)
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(content),
                pa.csv.ReadOptions(column_names=names, block_size=size, use_threads=quoted),
                pa.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=not self._empty_lines,
                ),
                pa.csv.ConvertOptions(
                    include_columns=[*schema.names, *extra],
                    column_types=pa.schema([*schema, *((name, pa.null()) for name in extra)]),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        table = table.select(schema.names)[int(self._empty_lines) :]
        if quoted:
            # With a row for each line, only the last line's quote can be open.
            whole = len(table) == block.count("\n") + (not block.endswith("\n"))
            unsure = block[block.rfind("\n", 0, -1) + 1 :] if whole else block
            if may_be_open(unsure, self._separator):
                return None
        return table

    def split_slowly(self, block: str, rest: Iterable[str]) -> Iterator[list[str]]:
        for row, lines in self.with_lines(block, rest):
            if self.may_swallow(lines):
                gate.refuse(gate.STRAY_QUOTE, self._path)
            if row or self._empty_lines:
                yield row

    def texts(self, block: str, rest: Iterable[str]) -> Iterator[str]:
        """Each row as it is written. Lines that a quote may have swallowed stay apart."""
        for _, lines in self.with_lines(block, rest):
            texts = lines if self.may_swallow(lines) else ["".join(lines)]
            yield from (text.removesuffix("\n") for text in texts if text != END)

    def with_lines(self, block: str, rest: Iterable[str]) -> Iterator[tuple[list[str], list[str]]]:
        """The rows that start in the block. The last takes as many further lines as it needs."""
        lines = io.StringIO(block).readlines()
        count = len(lines)

        def further() -> Iterator[str]:
            for line in chain(map(self.plain, rest), END):
                lines.append(line)
                yield line

        reader = records(chain(islice(lines, count), further()), self._separator, self._quoting)
        while (first := reader.line_num) < count:
            row: list[str] = []
            with suppress(csv.Error):  # A quote has not been closed within the limit.
                row = next(reader)
            yield row, lines[first : reader.line_num]

    def may_swallow(self, lines: list[str]) -> bool:
        """Whether the lines that read as one row may be several rows, and a stray quote."""
        if len(lines) == 1:
            return False
        row: list[str] = []
        with suppress(csv.Error):  # A quote that is never closed, or is closed within a cell.
            row = next(records(lines, self._separator, strict=True))
        if not self.is_regular(row):
            return True
        if self._quoting is not None:
            return False
        return any(self._may_hold_rows(cell, at) for at, cell in enumerate(row) if "\n" in cell)

    def _may_hold_rows(self, cell: str, at: int) -> bool:
        """Whether a line of this cell would be a regular row, were the quotes ordinary letters.

        In the first column the last line always would, but it is then the row that is read.
        """
        if at in self._header.positions:
            return True
        first, *middle, last = (line.count(self._separator) for line in cell.split("\n"))
        return self.width - 1 in middle or (last == at and (at > 0 or first == self.width - 1))

    def _each_line(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return (next(records([line], self._separator, self._quoting)) for line in lines)


@contextmanager
def below_header(file: File, path: Path, header: Header) -> Iterator[IO[str]]:
    with file.open_text(path) as text:
        for _ in range(header.line):
            text.readline()
        yield text


def plain_text(text: str, quoting: str | None) -> str:
    """Fixed-width exports pad cells with NUL. Without it, no cell can pass for END."""
    return _unescaped(text.replace(END, " "), quoting)


def may_be_open(block: str, separator: str) -> bool:
    """False only if no quote is still open at the end of a line."""
    return pc.match_substring_regex(block, rf'(?m)(^|[{separator}])"([^"\n]|"")*$').as_py()


def _unescaped(text: str, quoting: str | None) -> str:
    """With a backslash before a quote, as the standard dialect writes it."""
    if quoting != "backslash":
        return text
    return re.sub(r'\\(["\\])', lambda found: found[1].replace('"', '""'), text)


def _has_cells(row: list[str]) -> bool:
    return any(map(str.strip, row))


def _is_finite(column: pa.ChunkedArray) -> bool:
    return pc.all(pc.is_finite(column), min_count=0).as_py()
