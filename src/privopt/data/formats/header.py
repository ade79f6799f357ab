"""Finding the wanted columns in a header. No message repeats a header: it may be a person's row."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.errors import InputError

# In order of preference.
LONGITUDE_NAMES = ("longitude", "lon", "lng", "long", "x")
LATITUDE_NAMES = ("latitude", "lat", "y")


class Selector(Protocol):
    def match(self, header: Sequence[str]) -> list[int] | None:
        """The positions of the wanted columns, or None if this line is not the header."""

    def describe(self) -> str:
        """What a header must have, to follow the words "no header with"."""


@dataclass(frozen=True)
class Wanted:
    """Selects a domain's coordinates, and then the person's identifier if there is one."""

    domain: Domain
    columns: tuple[str, ...] | None
    person: str | None = None

    def __post_init__(self) -> None:
        if self.columns is None:
            return
        if len(self.columns) != self.domain.dimension:
            raise InputError(
                f"columns must name {self.domain.dimension}, one for each axis of the domain, "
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
        wanted = self.domain.dimension + (self.person is not None)
        return list(positions) if len(positions) == len(found) == wanted else None

    @property
    def counted(self) -> bool:
        """Whether the coordinates are known by their number alone."""
        return self.columns is None and not isinstance(self.domain, Region)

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
            coordinates = _listed(self.columns)
        elif isinstance(self.domain, Region):
            coordinates = "columns called longitude and latitude (set columns to name others)"
        elif self.domain.dimension == 1:
            coordinates = (
                "exactly 1 coordinate (set columns to name it; for d of them, give the domain a "
                "value for each, as in Box([0] * d, 1))"
            )
        else:
            coordinates = (
                f"exactly {self.domain.dimension} coordinates "
                "(set columns to name them, or to skip a title)"
            )
        return coordinates if self.person is None else f"{coordinates} and {self.person!r}"


class Names:
    """A header's names, looked up exactly or else without regard to case, spaces or underscores."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = header
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            self._positions.setdefault(plain(name), []).append(position)

    def has(self, *choices: str) -> bool:
        return any(plain(name) in self._positions for name in choices)

    def find(self, *choices: str) -> int | None:
        """The position of the first choice that is present."""
        for name in choices:
            similar = self._positions.get(plain(name), [])
            found = [at for at in similar if self._header[at] == name] or similar
            if len(found) > 1:
                raise InputError(f"More than one column is called {name!r}. Rename the others.")
            if found:
                return found[0]
        return None


def lacking(selector: Selector, header: Sequence[str]) -> str:
    """As `describe`, but only the wanted names that a header lacks, if there are any."""
    if not (isinstance(selector, Wanted) and (missing := selector.missing(header))):
        return selector.describe()
    by_default = selector.columns is None and missing != [selector.person]
    return _listed(missing) + " (set columns to name others)" * by_default


def lacking_at_top(selector: Selector, splits: Sequence[Sequence[str]]) -> str:
    """The same for the ways to split a file's first line with any text, which may be a title.

    No line below it has a say, since that could be a person's row.
    """
    if isinstance(selector, Wanted):
        header = min(splits, key=lambda split: len(selector.missing(split)), default=())
        if selector.missing(header) != selector.missing(()):
            return lacking(selector, header)
    return selector.describe()


def _listed(names: Sequence[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} " + ", ".join(map(repr, names))


def ends_search(selector: Selector, line: Sequence[str]) -> bool:
    """Whether no line below this one may be taken for the header.

    Where columns are only counted, any row with the right number of blanks would pass for it.
    """
    if not (isinstance(selector, Wanted) and selector.counted):
        return False
    if selector.person is None:
        return any(character.isalnum() for name in line for character in name)
    return Names(line).has(selector.person)


def plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def column_names(columns: Collection[str] | None) -> tuple[str, ...] | None:
    if isinstance(columns, str):
        raise InputError("columns must be a list of names, such as ['lon', 'lat'].")
    return None if columns is None else tuple(map(str, columns))
