"""JSON Lines: an object on each line, whose keys name its cells.

Each line is parsed on its own and its values become text. Arrow's reader gives a key one type for
the whole file, so that one row could make it fail.

The header is gathered from the keys of the first rows. A row that would have chosen other keys is
refused, so which rows come first changes nothing about how the rest are read.
"""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from privopt.data import gate, parsing
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, Selector, plain
from privopt.errors import InputError

# Few enough that rows of long vectors, as Python objects, take little memory.
BATCH_ROWS = 2**11

Row = dict[str, Any]


def objects(file: File, path: Path) -> Iterator[tuple[int, Row | None]]:
    """Each line that is not blank, with its number. One that is no JSON object is None."""
    decode = json.JSONDecoder(strict=False).decode
    with file.open_text(path) as text:
        for number, line in enumerate(text, 1):
            if not line.isspace():
                try:
                    row = decode(line)
                except (ValueError, RecursionError):
                    row = None
                yield number, row if isinstance(row, dict) else None


def read_header(file: File, path: Path, selector: Selector, whole: bool = False) -> Header:
    """The keys of enough rows to match, or of the `whole` file. An empty file has none."""
    top = [row for _, row in islice(objects(file, path), 2)]
    if not top:
        return Header([])
    if len(top) == 1 and top[0] and all(isinstance(cell, dict | list) for cell in top[0].values()):
        gate.refuse("It is a JSON document and not JSON Lines. Load it as a data frame.", path)
    keys: Row = {}
    for _, row in objects(file, path):
        if row and not row.keys() <= keys.keys():
            keys |= dict.fromkeys(row)
            if not whole and _chosen(list(keys), selector, path) is not None:
                break
    names = list(keys)
    if (chosen := _chosen(names, selector, path)) is None:
        gate.refuse(
            f"Its lines are not JSON objects with {selector.lacking(names)}. Check the names. If "
            "it is one JSON document, or the keys are nested, load it as a data frame.",
            path,
        )
    return Header(names, positions=list(map(names.index, chosen)))


def read_runs(file: File, path: Path, selector: Selector) -> Iterator[pa.Table]:
    """The wanted cells. A line that is no object has no owner."""
    header = read_header(file, path, selector)
    names = [header.names[at] for at in header.positions]
    spoilt = dict.fromkeys(names, parsing.SHIFTED)
    checked: set[tuple[str, ...]] = set()
    lines = objects(file, path)
    while rows := [row for _, row in islice(lines, BATCH_ROWS)]:
        layouts = set(map(tuple, filter(None, rows)))
        for keys in layouts - checked:
            _check_keys(list(keys), names, selector, path)
        checked = layouts
        filled = [spoilt if row is None else row for row in rows]
        columns = [parsing.from_objects(row.get(name) for row in filled) for name in names]
        for column in columns:
            gate.check_text(column, path, file.encoding)
        yield pa.table(columns, names=list(map(str, range(len(names)))))


def _check_keys(keys: list[str], names: list[str], selector: Selector, path: Path) -> None:
    respelled = {*map(plain, names)} & {plain(key) for key in keys if key not in names}
    if respelled or _chosen(keys, selector, path) not in (None, names):
        _refuse_keys(path)


def _chosen(keys: list[str], selector: Selector, path: Path) -> list[str] | None:
    try:
        positions = selector.match(keys)
    except InputError:
        _refuse_keys(path)
    return None if positions is None else [keys[at] for at in positions]


def _refuse_keys(path: Path) -> NoReturn:
    gate.refuse(
        "Its rows differ in the spelling or order of the wanted keys. Spell each key in one way, "
        "and set columns to name them.",
        path,
    )
