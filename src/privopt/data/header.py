"""Finding the wanted columns in a header. No message repeats a header: it may be a person's row."""

import re
import unicodedata
from collections.abc import Sequence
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
        person = [] if self.person is None else [names.find(self.person)]
        if self.columns is not None:
            found = [names.find(column) for column in self.columns]
        elif isinstance(self.domain, Region):
            found = [names.find(*LONGITUDE_NAMES), names.find(*LATITUDE_NAMES)]
        else:
            found = [at for at, name in enumerate(header) if name.strip() and at not in person]
        positions = {at: None for at in found + person if at is not None}
        complete = len(positions) == len(found + person) == self.domain.dimension + len(person)
        return list(positions) if complete else None

    def describe(self) -> str:
        if self.columns is not None:
            coordinates = "the columns " + ", ".join(map(repr, self.columns))
        elif isinstance(self.domain, Region):
            coordinates = "columns called longitude and latitude (set columns to name others)"
        else:
            coordinates = f"exactly {self.domain.dimension} coordinates (set columns to name them)"
        return coordinates if self.person is None else f"{coordinates} and {self.person!r}"


class Names:
    """A header's names, looked up exactly or else without regard to case, spaces or underscores."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = header
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            self._positions.setdefault(plain(name), []).append(position)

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


def plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def column_names(columns: Sequence[str] | None) -> tuple[str, ...] | None:
    if isinstance(columns, str):
        raise InputError("columns must be a list of names, such as ['lon', 'lat'].")
    return None if columns is None else tuple(map(str, columns))
