"""Reading public lists of names: the sets to choose from, labels, and a graph's vertices."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from privopt.data.edges.header import is_index
from privopt.data.formats.delimited import SEPARATORS, records
from privopt.data.formats.files import File
from privopt.data.formats.header import NamedColumns, Names, Selector
from privopt.data.formats.readers import marks_for, reading_public
from privopt.data.formats.signatures import Format, format_of
from privopt.data.public.listing import TITLE_LINES, read_listing, scan
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

NUMBERS = r"\d+([\t;|, ]+-?[\d.]+)+"
# As in id, Node ID, user_id, userId and Full name, but not David.
HEADING = r"(?i:(\w+[ _.-]|vertex|node|user)?(id|name|vertex|node))|[A-Za-z]+[a-z](Id|ID|Name)"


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


def read_labels(
    file: File, columns: Sequence[str], private: Sequence[Path]
) -> list[tuple[str, ...]]:
    """Each row's cells under these columns."""
    labels = []
    for path in file.paths():
        if any(map(path.samefile, private)):
            raise InputError(f"{path} holds the private rows. Give a public list of names.")
        listing = read_listing(file, path, NamedColumns(len(columns), tuple(columns)), len(columns))
        for place, row in listing.rows.items():
            labels.append(tuple(row[at].strip() for at in listing.positions))
            if not all(labels[-1]):
                raise InputError(f"{path}, {place} has a blank name. Fill it in, or remove it.")
    return labels


def read_vertices(source: str, encoding: str, private: Sequence[Path]) -> Sequence[int | str]:
    """A public list, or the first column of a table that heads it with a word like id or name.

    Row numbers are passed over. Whole numbers may have any header, and more numbers beside them.
    A line may be `# text`.
    """
    file = File(source, encoding=encoding)
    names: list[str] = []
    for path in file.paths():
        if any(map(path.samefile, private)):
            raise InputError(f"{path} holds the private edges. Give a public list of vertices.")
        with reading_public(path):
            names += filter(None, _names(_lines(file, path), path))
    whole = [re.fullmatch(r"(0|-?[1-9]\d{0,18})(\.0+)?", name) is not None for name in names]
    if any(whole) and all(whole[1:]) and (whole[0] or not names[0][0].isdecimal()):
        return [int(name.partition(".")[0]) for name in names[not whole[0] :]]
    return names


def _lines(file: File, path: Path) -> list[str]:
    """Any other table is first written as CSV, so that one set of rules reads them all."""
    if format_of(path) is not Format.TEXT:
        header, rows = scan(file, path, Selector())
        written = io.StringIO()
        csv.writer(written).writerows([header.names, *(row for _, row in rows)])
        return written.getvalue().splitlines()
    with file.open_text(path) as opened:
        lines = [line.strip(" \n") for line in opened if line[:2] != "# "]
    if any("\0" in line or "\ufffd" in line for line in lines):
        raise InputError(
            f"{path} is not text in this encoding. Set encoding= or --encoding, such as cp1252 or "
            "utf-16, or save it as UTF-8."
        )
    return lines


def _names(lines: list[str], path: Path) -> list[str]:
    """A header comes first, or below a title and an empty line. Elsewhere its word is a vertex."""
    trimmed = [line.strip(",;\t| ") for line in lines]
    bare = [re.sub(r'^"(.*)"$', r"\1", line).replace('""', '"') for line in trimmed]
    filled = [at for at, line in enumerate(bare) if line and line != "sep="]
    below_title = [at for at in filled[1:TITLE_LINES] if not bare[at - 1]]
    for at in filled[:1] + below_title[:1]:
        for mark in SEPARATORS:
            header = _cells(lines[at], mark)
            column = int(len(header) > 1 and is_index(header[0]))
            if len(header) > 1 and (column or _is_heading(header[0])):
                return _column(lines[at + 1 :], mark, column, len(header), path)
        if _is_heading(bare[at]) and not _are_codes(bare[at], bare):
            return bare[at + 1 :]
    listed = [trimmed[at] for at in filled]
    if len(listed) > 1 and all(re.fullmatch(NUMBERS, line) for line in listed[1:]):
        return _first_column(listed, path)
    for mark in SEPARATORS:
        # "Lee, Bo" is a name.
        if 2 * sum(len(_cells(line.replace(", ", " "), mark)) > 1 for line in listed) > len(listed):
            raise InputError(
                f"{path} is a table, and no header says which column has the vertices. Put them "
                f"first and head them id or, if {mark!r} is part of the names, put those in quotes."
            )
    return [bare[at] for at in filled]


def _cells(line: str, mark: str) -> list[str]:
    return next(records([line], mark))


def _column(lines: list[str], mark: str, column: int, width: int, path: Path) -> list[str]:
    rows = list(records(lines, mark))
    if any(any(map(str.strip, row[width:])) for row in rows):
        raise InputError(
            f"{path} has a row with more cells than its header. Give every column a name, and put "
            "quotes around a cell that holds the separator."
        )
    if len(rows) < len(lines):
        raise InputError(f"{path} has a quote that is not closed on its line. Remove it.")
    return [row[column].strip() for row in rows if len(row) > column]


def _is_heading(name: str) -> bool:
    return re.fullmatch(HEADING, name.strip()) is not None


def _are_codes(word: str, lines: list[str]) -> bool:
    """Whether all are spelled like the word, as are Idaho's ID and the other states."""
    return all(
        line.isalpha() and list(map(str.isupper, line)) == list(map(str.isupper, word))
        for line in filter(None, lines)
    )


def _first_column(lines: list[str], path: Path) -> list[str]:
    names = [re.split(r"[\t;|, ]", line)[0] for line in lines]
    if len(set(names)) < len(names):
        raise InputError(f"{path} looks like a list of edges. Give a public list of vertices.")
    return names
