"""Reading public lists of names: the sets to choose from, and a graph's vertices."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from privopt.data.formats.delimited import SEPARATORS
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, NamedColumns, Names, Selector, plain
from privopt.data.formats.readers import marks_for, reading
from privopt.data.public.listing import TITLE_LINES, read_listing
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

NUMBERS = r"\d+([\t;|, ]+-?[\d.]+)+"
COLUMN_NAME = r"(vertex|node)?(id|name|vertex|node)"


@dataclass(frozen=True)
class SetList:
    names: list[str]
    costs: Floats | None


def read_sets(file: File, column: str, cost: str | None) -> SetList:
    """Names from `column`, and costs from the column `cost`, or else from one called "cost"."""
    path, *others = file.paths()
    if others:
        raise InputError("The list of sets must be one file.")
    listing = read_listing(file, path, NamedColumns(1, (column,)), 1)
    places: dict[str, str] = {}
    for place, row in listing.rows.items():
        if not (name := row[listing.positions[0]].replace("\0", " ").strip()):
            raise InputError(f"{path}, {place} has no name under {column!r}. Give it one.")
        if name in places:
            raise InputError(f"{path} lists one set at {places[name]} and {place}. List it once.")
        places[name] = place
    if not places:
        raise InputError(f"{path} lists no sets. Give each a row below the header.")
    position = Names(listing.header).find(cost or "cost")
    if position is None and cost is not None:
        raise InputError(f"{path} has no column called {cost!r}. Check the name.")
    marks = marks_for(file, None, listing.separator)
    return SetList(list(places), None if position is None else listing.numbers(position, marks))


def read_vertices(source: str, encoding: str, private: Sequence[Path]) -> Sequence[int | str]:
    """A public list, or the first column of a table that heads it with a word like id or name.

    Whole numbers may have any header, and more numbers beside them. A line may be `# text`.
    """
    file, lines = File(source, encoding=encoding), []
    for path in file.paths():
        if any(map(path.samefile, private)):
            raise InputError(f"{path} holds the private edges. Give a public list of vertices.")
        with reading(path), file.open_text(path) as opened:
            lines += _below_header([line for line in map(str.strip, opened) if line[:2] != "# "])
    names = list(filter(None, lines))
    if any("\0" in name for name in names):
        raise InputError(f"{source} must be text with a vertex on each line. Check --encoding.")
    if len(names) > 1 and all(re.fullmatch(NUMBERS, name) for name in names[1:]):
        names = _first_column(names, source)
    whole = [re.fullmatch(r"(0|-?[1-9]\d{0,18})(\.0+)?", name) is not None for name in names]
    if any(whole) and all(whole[1:]) and (whole[0] or not names[0][0].isdecimal()):
        return [int(name.partition(".")[0]) for name in names[not whole[0] :]]
    return names


class _FirstColumn(Selector):
    def match(self, header: Sequence[str]) -> list[int] | None:
        named = re.fullmatch(
            COLUMN_NAME, plain(header[0].rstrip().removeprefix('"').removesuffix('"'))
        )
        return [0] if named and "\t" not in header[0] else None  # A tab is a separator, no space.


def _below_header(lines: list[str]) -> list[str]:
    """A header comes first, or below a title and an empty line. Elsewhere its word is a vertex."""
    bare = [line.strip(",;").strip('"') for line in lines]
    gap = bare.index("") if "" in bare[:TITLE_LINES] else 0

    def splits(start: int) -> Iterator[Header]:
        if (at := next((at for at in range(start, len(bare)) if bare[at]), None)) is not None:
            yield from (Header(lines[at].split(mark), at + 1, mark) for mark in SEPARATORS)

    header = _FirstColumn().find_header(map(splits, (int(bare[:1] == ["sep="]), gap)))
    if header is None:
        return bare
    if len(header.names) == 1:
        return bare if _are_codes(bare[header.line - 1], bare) else bare[header.line :]
    rows = csv.reader(lines[header.line :], delimiter=header.separator)
    return [row[0].strip() for row in rows if row]


def _are_codes(word: str, lines: list[str]) -> bool:
    """Whether all are spelled like the word, as are Idaho's ID and the other states."""
    return all(
        line.isalpha() and list(map(str.isupper, line)) == list(map(str.isupper, word))
        for line in filter(None, lines)
    )


def _first_column(lines: list[str], path: str) -> list[str]:
    names = [re.split(r"[\t;|, ]", line)[0] for line in lines]
    if len(set(names)) < len(names):
        raise InputError(f"{path} looks like a list of edges. Give a public list of vertices.")
    return names
