"""What the workbook reader does not tell of an xlsx sheet: hidden rows, totals, its size unread."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from xml.etree import ElementTree
from zipfile import ZipFile

WORKBOOK, LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
BLOCK_BYTES = 2**20
# A cell that has only a style closes itself, and takes no memory.
FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]* r="(\d+)"')


@dataclass(frozen=True, repr=False)
class Layout:
    """Rows count from 0. The empty cells are those between A1 and the last row and column.

    `totals` has the row and the columns of each table's total row.
    """

    hidden_rows: Sequence[int] = ()
    empty_cells: int = 0
    filled_cells: int = 0
    totals: Sequence[tuple[int, slice]] = ()


def layout(archive: ZipFile, sheet: str) -> Layout:
    hidden, height, width, filled = list[int](), 0, 0, 0
    part = _part(archive, sheet)
    for block in _blocks(archive, part):
        hidden += [int(number) - 1 for number in HIDDEN_ROW.findall(block)]
        if cells := FILLED_CELL.findall(block):
            letters, numbers = map(set, zip(*cells, strict=True))
            width = max(width, *map(_column_number, letters))
            height = max(height, *map(int, numbers))
            filled += len(cells)
    return Layout(hidden, height * width - filled, filled, list(_totals(archive, part)))


def _totals(archive: ZipFile, part: str) -> Iterator[tuple[int, slice]]:
    folder, name = posixpath.split(part)
    if (links := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return
    for link in ElementTree.fromstring(archive.read(links)):
        if link.get("Type", "").endswith("/table"):
            target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
            table = ElementTree.fromstring(archive.read(target.removeprefix("/")))
            if int(table.get("totalsRowCount", 0)):
                (left, _), (right, row) = re.findall(
                    rb"([A-Z]+)(\d+)", table.attrib["ref"].encode()
                )
                yield int(row) - 1, slice(_column_number(left) - 1, _column_number(right))


def _part(archive: ZipFile, sheet: str) -> str:
    """The name of a sheet's file within the archive."""
    sheets = ElementTree.fromstring(archive.read(WORKBOOK)).iterfind(".//{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read(LINKS))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """Each ends between two tags."""
    with archive.open(part) as stream:
        rest = b""
        while block := stream.read(BLOCK_BYTES):
            whole, end, rest = (rest + block).rpartition(b">")
            yield whole + end


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)
