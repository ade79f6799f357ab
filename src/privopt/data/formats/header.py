"""Finding the wanted columns in a header. No message repeats a header: it may be a person's row."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from privopt.data import gate
from privopt.data.domains import Domain
from privopt.data.geo.layers import is_geo_frame
from privopt.data.region import Region, stated_system
from privopt.data.schema import Schema
from privopt.errors import InputError

# In order of preference.
LONGITUDE_NAMES = ("longitude", "lon", "lng", "long", "x")
LATITUDE_NAMES = ("latitude", "lat", "y")
POINT_NAMES = (
    *("geometry", "the_geom", "geom", "wkb_geometry", "wkt", "wkb", "geolocation", "georeference"),
    *("location", "coordinates", "lat_lon", "lat_lng", "lat_long", "point"),
)
# NumPy's mark before a header, and a unit after a name, as in "Latitude (deg)".
DECORATION = re.compile(r"^#|[(\[][^()\[\]]*[)\]]\s*$")
# A name has a letter. These have letters too, but are what a cell of numbers may hold.
NOT_A_NAME = re.compile(
    r"(?i)(?<=[\d.])e(?=[-+]?\d)|\b(inf|infinity|na[nt]?|n/a|null|none|true|false)\b|\\N"
)


@dataclass(frozen=True, repr=False)
class Header:
    """It ends on `line`, counted from 1, which is 0 in Parquet. Only text has a `separator`."""

    names: list[str]
    line: int = 0
    separator: str = ""
    positions: list[int] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{'line' if self.separator else 'row'} {number}"


class Selector:
    """A reader's choice of columns. This one takes any line for the header, and no column."""

    @property
    def counts_index(self) -> bool:
        """Whether a named pandas index stands before the columns, as it does in a CSV file."""
        return False

    def match(self, header: Sequence[str]) -> list[int] | None:
        """The positions of the wanted columns, or None if this line is not the header."""
        return []

    def describe(self) -> str:
        """What a header must have, to follow the words "no header with"."""
        return "any columns"

    def missing(self, header: Sequence[str]) -> list[str]:
        """The wanted names that a header lacks, where they are known."""
        return []

    def lacking(self, header: Sequence[str]) -> str:
        """As `describe`, but only the missing names, if there are any."""
        return self.describe()

    def lacking_at_top(self, splits: Sequence[Sequence[str]]) -> str:
        """The same for the ways to split a file's first line with any text, which may be a title.

        No line below it has a say, since that could be a person's row.
        """
        header = min(splits, key=lambda split: len(self.missing(split)), default=())
        return self.describe() if self.missing(header) == self.missing(()) else self.lacking(header)

    def value_columns(self, positions: Sequence[int], dimension: int) -> int:
        """How many of the matched columns hold the `dimension` numbers."""
        return dimension

    def may_be_row(self, line: Sequence[str]) -> bool:
        """Whether a line of a file that matches could yet be a row, and so is no header."""
        return False

    def ends_search(self, line: Sequence[str]) -> bool:
        """Whether no line below this one may be taken for the header."""
        return False

    def with_geometry(self, name: str | None, header: Sequence[str]) -> "Selector":
        """The choice for a table that declares the column of this name to be its geometry."""
        return self

    def for_frame(self, frame: Any) -> "Selector":
        """The same for a data frame, which may be a GeoDataFrame."""
        name = str(frame.geometry.name) if is_geo_frame(frame) else None
        return self.with_geometry(name, list(map(str, frame.columns)) if name else [])

    def require(self, header: Sequence[object], table: object = "The data frame") -> list[int]:
        """As `match`, for a format that has a header of its own."""
        names = list(map(str, header))
        if (positions := self.match(names)) is None:
            raise InputError(f"{table} does not have {self.lacking(names)}. Check the names.")
        return positions

    def find_header(self, lines: Iterable[Iterable[Header]]) -> Header | None:
        """The first line that matches. Each comes as the ways in which it can be split."""
        for splits in lines:
            last = False
            for split in splits:
                positions = self.match(split.names)
                if positions is not None and not self.may_be_row(split.names):
                    return replace(split, positions=positions)
                last |= self.ends_search(split.names)
            if last:
                break
        return None


@dataclass
class NamedColumns(Selector):
    """Selects `count` columns, and then the person's identifier if there is one.

    Without `columns` they are all the others or, if `geographic`, longitude and latitude.
    """

    count: int
    columns: tuple[str, ...] | None
    person: str | None = None
    geographic: bool = False

    def __post_init__(self) -> None:
        if self.columns is None:
            return
        if len(self.columns) != self.count:
            raise InputError(
                f"columns must name {self.count}, one for each axis of the domain, "
                f"but names {len(self.columns)}."
            )
        if len({*self.columns, self.person}) <= len(self.columns):
            raise InputError("columns and person must all name different columns.")

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        # A repeated name is an error only in the header, so nothing is looked up before this.
        if not all(names.has(*choices) for choices in self._choices):
            return None
        found = [names.find(*choices) for choices in self._choices]
        if self.counted:
            found[:0] = [at for at, name in enumerate(header) if name.strip() and at not in found]
        positions = {at: None for at in found if at is not None}
        wanted = self.count + (self.person is not None)
        return list(positions) if len(positions) == len(found) == wanted else None

    @property
    def counted(self) -> bool:
        """Whether the coordinates are known by their number alone."""
        return self.columns is None and not self.geographic

    @property
    def _choices(self) -> list[tuple[str, ...]]:
        """The names that each named column may have."""
        person = [] if self.person is None else [(self.person,)]
        if self.columns is not None:
            return [*zip(self.columns), *person]
        return [*person] if self.counted else [LONGITUDE_NAMES, LATITUDE_NAMES, *person]

    def missing(self, header: Sequence[str]) -> list[str]:
        names = Names(header)
        return [choices[0] for choices in self._choices if not names.has(*choices)]

    def describe(self) -> str:
        if self.columns is not None:
            coordinates = in_words(self.columns)
        elif self.geographic:
            coordinates = "columns called longitude and latitude (set columns to name others)"
        elif self.count == 1:
            coordinates = (
                "exactly 1 coordinate (set columns to name it; for d of them, give the domain a "
                "value for each, as in Box([0] * d, 1))"
            )
        else:
            coordinates = (
                f"exactly {self.count} coordinates (set columns to name them or one of whole "
                "points, to skip a title, or if their names are numbers)"
            )
        return coordinates if self.person is None else f"{coordinates} and {self.person!r}"

    def lacking(self, header: Sequence[str]) -> str:
        if not (missing := self.missing(header)):
            return self.describe()
        by_default = self.columns is None and missing != [self.person]
        return in_words(missing) + " (set columns to name others)" * by_default

    def ends_search(self, line: Sequence[str]) -> bool:
        """Where columns are only counted, any row with the right number of blanks would match."""
        if self.person is None:
            return self.counted and any(character.isalnum() for name in line for character in name)
        return self.counted and Names(line).has(self.person)


class Wanted(NamedColumns):
    """The columns of a private table, which hold points of a domain.

    One column may hold whole points: if it is the only one named or, where a Region's longitude and
    latitude are not found, if it has a usual name.
    """

    def __init__(self, domain: Domain, columns: tuple[str, ...] | None, person: str | None = None):
        self.packed = is_packed(columns, domain)
        count = 1 if self.packed else domain.dimension
        super().__init__(count, columns, person, isinstance(domain, Region))
        self.domain = domain
        # A copy adds to the same lists.
        self._headers: list[tuple[str, ...]] = []
        self._guesses: list[Header] = []  # Headers with no known name, which may be rows.

    def axes(self, holds_numbers: bool) -> tuple[str, ...] | None:
        """The columns that were named, or else the names in the header that has been read.

        A release publishes these. So each must be a word, as no cell of a usable row is. A line
        that was taken for the header only because it has words needs rows of numbers below it.
        """
        if not self.counted or len(set(self._headers)) != 1:
            return self.columns
        if self._guesses and not holds_numbers:
            return None
        names = self._headers[0]
        words = all(name[:1].isalpha() and NOT_A_NAME.sub("", name) for name in names)
        return names if words and len(set(map(plain, names))) == len(names) else None

    def _note(self, header: Sequence[object], positions: list[int]) -> list[int]:
        self._headers.append(tuple(str(header[at]).strip() for at in positions[: self.count]))
        return positions

    def require(self, header: Sequence[object], table: object = "The data frame") -> list[int]:
        return self._note(header, super().require(header, table))

    def match(self, header: Sequence[str]) -> list[int] | None:
        positions = super().match(header)
        if positions is not None or self.columns is not None or not self.geographic:
            return positions
        names = Names(header)
        usual = [name for name in POINT_NAMES if names.has(name) and name != self.person]
        return NamedColumns(1, (usual[0],), self.person).match(header) if usual else None

    def named(self) -> list[str]:
        """The columns that the caller named."""
        return [*(self.columns or ()), *([] if self.person is None else [self.person])]

    def with_geometry(self, name: str | None, header: Sequence[str]) -> Selector:
        """Only columns that say they are degrees come before it. An x and a y may be in feet."""
        names = Names(header)
        degrees = names.has(*LONGITUDE_NAMES[:-1]) and names.has(*LATITUDE_NAMES[:-1])
        if name is None or name not in header or self.columns or not self.geographic:
            return self
        if degrees and not stated_system(self.domain):
            return self
        return Wanted(self.domain, (name,), self.person)

    def find_header(self, lines: Iterable[Iterable[Header]]) -> Header | None:
        """One usual name is all that marks some headers, and "Location,Kansas" has one too.

        A lower line cannot just take its place, since that could be a person's row.
        """
        below = iter(lines)
        if header := super().find_header(below):
            self._note(header.names, header.positions)
            if self.person is None:
                self._guesses.append(header)
        if header and self.geographic and self.columns is None and len(header.positions) == 1:
            at = header.positions[0]
            for line in chain.from_iterable(below):
                names = Names(line.names)
                matches = names.has(*POINT_NAMES) or not self.missing(line.names)
                has_point = re.search(r"\d", "".join(line.names[at : at + 1]))
                own = line.separator == header.separator
                if matches and line.names != header.names and not (own and has_point):
                    gate.refuse(gate.TWO_HEADERS)
        return header

    def value_columns(self, positions: Sequence[int], dimension: int) -> int:
        return len(positions) - (self.person is not None)

    def may_be_row(self, line: Sequence[str]) -> bool:
        """Where no name is looked for, only words can tell a header from the first person."""
        rests = (NOT_A_NAME.sub("", name) for name in line if name.strip())
        nameless = self.counted and self.person is None
        return nameless and not all(any(map(str.isalpha, rest)) for rest in rests)


class Names:
    """A header's names, looked up exactly or else without regard to case, spaces or underscores.

    A name that is not there in any such form may be there with a DECORATION.
    """

    def __init__(self, header: Sequence[str]) -> None:
        self.header = header
        names, bare = dict[str, list[int]](), dict[str, list[int]]()
        for position, name in enumerate(header):
            names.setdefault(plain(name), []).append(position)
            if (short := DECORATION.sub("", name)) != name and plain(short):
                bare.setdefault(plain(short), []).append(position)
        self._positions = bare | names

    def has(self, *choices: str) -> bool:
        return any(plain(name) in self._positions for name in choices)

    def find(self, *choices: str) -> int | None:
        """The position of the first choice that is present."""
        for name in choices:
            similar = self._positions.get(plain(name), [])
            found = [at for at in similar if self.header[at] == name] or similar
            if len(found) > 1:
                raise InputError(f"More than one column is called {name!r}. Rename the others.")
            if found:
                return found[0]
        return None


def in_words(names: Sequence[object]) -> str:
    return f"the column{'s' * (len(names) > 1)} " + ", ".join(map(repr, names))


def plain(name: str) -> str:
    """As `labels.folded`, but "total_cost" is "Total cost", and "01" and "NA" are just names."""
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def column_names(columns: Collection[str] | None) -> tuple[str, ...] | None:
    if isinstance(columns, str):
        return (columns,)
    if isinstance(columns, set | frozenset):
        raise InputError("columns is a set, which has no order. Give a list of names.")
    return None if columns is None else tuple(map(str, columns))


def is_packed(columns: Collection[str] | None, domain: Domain) -> bool:
    """Whether one column is named for all the axes."""
    return len(column_names(columns) or ()) == 1 < domain.dimension and not isinstance(
        domain, Schema
    )


def axis_columns(columns: Collection[str] | None, domain: Domain) -> tuple[str, ...] | None:
    """The columns, if they can name the domain's axes. A packed one cannot."""
    return None if is_packed(columns, domain) else column_names(columns)


def frame_names(frame: Any) -> list[Any] | None:
    """The keys of a frame's columns, or None for a stream that would have to be read for them."""
    if hasattr(type(frame), "collect_schema"):  # Polars, eager or lazy.
        return frame.collect_schema().names()
    if isinstance(frame, Mapping | np.ndarray):
        return list(frame if isinstance(frame, Mapping) else frame.dtype.names or ())
    names = frame.columns if hasattr(frame, "iloc") else getattr(frame, "column_names", None)
    return None if names is None else list(names)
