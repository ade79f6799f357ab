"""CSV and its relatives. The separator is whichever one makes a line the header.

Arrow splits the lines below the header as text, a block at a time. A block with a short, long or
huge row goes to the csv module, which gives the same cells more slowly. So no row can fail or
change how another is read, provided that the quoting is well formed.
"""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from privopt.data.formats.files import HEADER_CHARACTERS, HEADER_LINES, File
from privopt.data.formats.header import Header, Selector
from privopt.data.parsing import UNREADABLE
from privopt.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# The size of a block. One that stays in cache is fastest, but a wide table needs enough rows.
CHARACTERS_PER_COLUMN = 2**15
MIN_CHARACTERS, MAX_CHARACTERS = 2**21, 2**25
SLOW_BATCH_ROWS = 512
END = "\0"


def records(lines: Iterable[str], separator: str) -> "Reader":
    csv.field_size_limit(2**31 - 1)  # By default, one long cell is an error.
    return csv.reader(lines, delimiter=separator)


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
            reader = records(lines[start:], separator)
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
        remedy += (
            " If the file is not UTF-8, set encoding, such as cp1252 or utf-16. "
            "If it is a ZIP archive, unpack it."
        )
    return InputError(
        f"{path} has no header with {wanted} in its first {HEADER_LINES} lines. {remedy}"
    )


def numbered_rows(file: File, path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each with its first line's number. Slow, but it can say where."""
    with _below_header(file, path, header) as text:
        reader = records(text, header.separator)
        line = header.line + 1
        for row in reader:
            yield line, row
            line = header.line + reader.line_num + 1


def may_wrap(file: File, path: Path, separator: str) -> bool:
    """False if every quote that opens a cell is closed on its line. Far quicker than the rows."""
    still_open = rf'(?m)(^|[{separator}])"([^"\n]|"")*$'
    with file.open_text(path) as text:
        while block := text.read(MIN_CHARACTERS) + text.readline():
            if '"' in block and pc.match_substring_regex(block, still_open).as_py():
                return True
    return False


def pick(row: list[str], width: int, positions: list[int], dimension: int) -> list[str]:
    """A short row ends in blanks. In a long one, a stray separator may have shifted the cells.

    Another cell in the identifier's place would make one person many, so there it is left blank.
    """
    picked = [row[at] if at < len(row) else "" for at in positions]
    if any(map(str.strip, row[width:])):
        return [UNREADABLE] * dimension + ["" if at else row[0] for at in positions[dimension:]]
    return picked


def read_blocks(
    file: File,
    path: Path,
    header: Header,
    positions: list[int],
    dimension: int,
    numeric: Collection[int] = (),
) -> Iterator[Iterable[pa.Table]]:
    """Runs of rows, with the cells at `positions`. The first `dimension` are coordinates.

    A block without a quote ends where a row does, so it is split only when iterated, on any thread.
    The columns counted in `numeric` come as floats from a block in which all are plain numbers or
    empty, which is a shortcut to what `cells.numbers` makes of their text.
    """
    schema = pa.schema((str(position), pa.large_string()) for position in positions)
    kinds = [pa.float64() if at in numeric else pa.large_string() for at in range(len(schema))]
    typed, plain = pa.schema(zip(schema.names, kinds, strict=True)), bool(numeric)
    width = len(header.names)
    size = min(max(CHARACTERS_PER_COLUMN * width, MIN_CHARACTERS), MAX_CHARACTERS)

    def split(block: str, rest: Iterable[str]) -> Iterator[pa.Table]:
        nonlocal plain
        table = _split_quickly(block, header, typed) if plain else None
        if table is None or not all(_is_finite(table.column(at)) for at in numeric):
            # A file with one such block mostly has many, and each would be split twice.
            plain, table = False, _split_quickly(block, header, schema)
        if table is None:
            rows = _split_slowly(block, rest, header.separator, path)
            picked = (pick(row, width, positions, dimension) for row in rows)
            batches = []
            while some := list(islice(picked, SLOW_BATCH_ROWS)):
                batches.append(pa.record_batch(list(zip(*some, strict=True)), schema=schema))
            table = pa.Table.from_batches(batches, schema)
        yield table

    yield [schema.empty_table()]
    with _below_header(file, path, header) as text:
        while block := _spaced(text.read(size) + text.readline()):
            yield list(split(block, text)) if '"' in block else split(block, ())


@contextmanager
def _below_header(file: File, path: Path, header: Header) -> Iterator[IO[str]]:
    with file.open_text(path) as text:
        for _ in range(header.line):
            text.readline()
        yield text


def _spaced(text: str) -> str:
    """Fixed-width exports pad cells with NUL. Without it, no cell can pass for END."""
    return text.replace(END, " ")


def _is_finite(column: pa.ChunkedArray) -> bool:
    return pc.all(pc.is_finite(column), min_count=0).as_py()


def _split_quickly(block: str, header: Header, schema: pa.Schema) -> pa.Table | None:
    """None if a row is irregular, or if the block ends inside quotes and so swallows a last row."""
    names = list(map(str, range(len(header.names))))
    floats = {field.name for field in schema if field.type == pa.float64()}
    texts, quoted = [name for name in schema.names if name not in floats], '"' in block
    if quoted and not texts:
        return None
    last = header.separator.join("" if name in floats else END for name in names) if quoted else ""
    # The empty line keeps the first row's start from being taken for a byte order mark.
    runs = b"\n", block.encode(), f"\n{last}\n".encode()
    # Arrow's threads abort an exiting interpreter if they hold a Python object, hence the copy.
    content = pa.allocate_buffer(sum(map(len, runs)))
    pa.FixedSizeBufferWriter(content).writelines(runs)
    # A block with a quote is split while the other threads wait, so it uses Arrow's own.
    size = max(content.size // 4 if quoted else min(content.size, 2**30), 2**16)
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(column_names=names, block_size=size, use_threads=quoted),
            pa.csv.ParseOptions(delimiter=header.separator, newlines_in_values=quoted),
            pa.csv.ConvertOptions(
                include_columns=schema.names,
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not quoted:
        return table
    return table[:-1] if table[texts[0]][-1].as_py() == END else None


def _split_slowly(
    block: str, rest: Iterable[str], separator: str, path: Path
) -> Iterator[list[str]]:
    """The rows that start in the block. The last takes as many lines of the rest as it needs."""
    lines = io.StringIO(block).readlines()
    reader = records(chain(lines, map(_spaced, rest), END), separator)
    while reader.line_num < len(lines):
        if row := next(reader):
            if row[-1].endswith(END):
                raise InputError(
                    f"{path} has a quote that is never closed. `privopt check` finds it."
                )
            yield row
