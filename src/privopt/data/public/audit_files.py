"""The files that the audit commands read. They hold test runs, so an error may quote a cell."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from privopt.data.formats.delimited import SEPARATORS
from privopt.data.formats.files import File
from privopt.data.formats.header import NamedColumns, column_names, plain
from privopt.data.formats.readers import marks_for
from privopt.data.parsing import from_objects, numbers
from privopt.data.public.decoding import check_decoded
from privopt.data.public.listing import TITLE_LINES, Listing, read_listing
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

AMBIGUOUS = re.compile(r"\s*[+-]?\d{1,3}[.,]\d{3}\s*")


def read_outputs(file: File, columns: Collection[str] | None) -> Floats | list[list[float | str]]:
    """One run to a row. A cell is a number, or else a label."""
    listing = _listing(file, columns)
    marks = marks_for(file, None, listing.separator)
    table = []
    name_them = "Set columns to the names of the output's columns."
    if not columns and any(mark in listing.header[listing.positions[0]] for mark in SEPARATORS):
        raise InputError(f"{listing.path} has several columns, or a title. {name_them}")
    for at in listing.positions:
        texts = [row[at] for row in listing.rows.values()]
        values, has_text = numbers(from_objects(texts), marks)
        cells = values.tolist()
        for row in np.flatnonzero(has_text):
            if AMBIGUOUS.fullmatch(texts[row]):
                raise InputError(f"{listing.path}: set decimal to say what {texts[row]} means.")
            check_decoded(texts[row], listing.path)
            cells[row] = texts[row].strip()
        labels = int(has_text.sum())
        if not columns and 0 < labels < min(len(cells), TITLE_LINES) and has_text[:labels].all():
            raise InputError(
                f"{listing.path}, {list(listing.rows)[labels - 1]}: {cells[labels - 1][:40]!r} may "
                f"be a header below a title, or an output. {name_them}"
            )
        table.append(cells)
    if any(str in map(type, cells) for cells in table):
        return list(map(list, zip(*table, strict=True)))
    return np.array(table).T


def read_sums(file: File, answer: str) -> tuple[list[str], Floats, Floats]:
    """The people, their weights in each sum, and the answers. A blank weight is 0."""
    listing = _listing(file, [answer])
    marks = marks_for(file, None, listing.separator)
    people = {
        at: name.strip()
        for at, name in enumerate(listing.header)
        if name.strip() and at not in listing.positions
    }
    for person in people.values():
        check_decoded(person, listing.path)
    if not people or not listing.rows or len(set(map(plain, people.values()))) < len(people):
        raise InputError(
            f"{listing.path} must have a row for each sum, and beside {answer!r} one column of "
            "weights for each person, under a name of their own."
        )
    weights = listing.matrix(list(people), marks, blank=0.0)
    return list(people.values()), weights, listing.numbers(listing.positions[0], marks)


def read_secret(file: File, people: Sequence[str]) -> Floats:
    listing = _listing(file, ["person", "bit"])
    name_at, bit_at = listing.positions
    for place, row in listing.rows.items():
        check_decoded(row[name_at], f"{listing.path}, {place}")
    names = [plain(row[name_at]) for row in listing.rows.values()]
    if sorted(names) != sorted(map(plain, people)):
        raise InputError(f"{listing.path} must list each person of the sums once, and no others.")
    bits = dict(zip(names, listing.numbers(bit_at, marks_for(file, None)), strict=True))
    return np.array([bits[plain(person)] for person in people])


def _listing(file: File, columns: Collection[str] | None) -> Listing:
    path, *others = file.paths()
    if others:
        raise InputError(f"{file.patterns[0]} matches several files. Name just one.")
    width = len(columns) if columns else 1
    return read_listing(file, path, NamedColumns(width, column_names(columns or None)), width)
