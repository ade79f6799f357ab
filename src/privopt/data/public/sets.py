"""Reading the public list of sets from a file."""

from dataclasses import dataclass

from privopt.data.formats.files import File
from privopt.data.formats.header import NamedColumns, Names
from privopt.data.formats.readers import marks_for
from privopt.data.public.listing import read_listing
from privopt.errors import InputError
from privopt.numerics.arrays import Floats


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
