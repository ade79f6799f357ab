"""Rows that have a place or a zone, and may also have labels and an amount.

A row's place, group and amount each depend on that row alone. No label drops a row: one that is
blank or not listed has a code of its own.
"""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from privopt.data.causes import UNCLEAR, causes_for
from privopt.data.domains import MAX_EXTENT, Domain, RowStatus
from privopt.data.formats.header import NamedColumns, Selector, Wanted
from privopt.data.inputs import Counting
from privopt.data.region import stated_system
from privopt.data.schema import Range, Schema
from privopt.data.whole_rows import WholeRows
from privopt.errors import InputError
from privopt.numerics.arrays import Bytes, Flags, Floats, Ints
from privopt.privacy.meter import UNIT

if TYPE_CHECKING:
    import pyarrow as pa

    from privopt.data.parsing import Marks

# The rows of a cleaned chunk's columns. The place is unit coordinates, or the number of a zone.
PLACE, GROUP, AMOUNT = slice(None, -2), -2, -1

ZONE_CAUSES = {
    RowStatus.CLIPPED: ("a point that is in no zone", "Check that the zones cover the people."),
}
NAME_CAUSES = {
    RowStatus.BLANK: ("a blank zone", "Check that zone names the right column."),
    RowStatus.TEXT: (
        "a zone that is not listed",
        "Check that zone names the right column, and that the id of Zones has the same codes.",
    ),
}
WEIGHT_CAUSES = {
    RowStatus.CLIPPED: ("a negative weight (taken as 0)", "A weight must be 0 or more."),
    RowStatus.BLANK: ("a blank or infinite weight", "Fill in blank weights."),
    RowStatus.TEXT: ("a weight that is no clear number", UNCLEAR),
}


class ZoneList(Protocol):
    """See `Zones`."""

    ids: tuple[str, ...]

    def locate(self, unit: Floats) -> tuple[Ints, Flags]: ...


class Records(Domain):
    """A raw row has `axes` coordinates of the domain `place`, and then a cell for each of `names`.

    zones: the same domain, if rows are counted by zone.
    zone: the column that names a row's zone, in place of coordinates.
    """

    def __init__(
        self, place: Domain, zones: ZoneList | None, zone: str | None, counting: Counting
    ) -> None:
        if isinstance(place, Schema):
            raise InputError("zone, by and weight go with a domain, and not with a schema.")
        if zone is not None and (zones is None or not isinstance(zone, str)):
            raise InputError(
                "zone is the name of a column, and needs the list of zones as the domain: "
                "domain=Zones(file, id=...)."
            )
        if zone is not None and stated_system(place):
            raise InputError("Rows that name their zone have no coordinates. Leave out crs.")
        self.place, self.zones, self.zone, self.counting = place, zones, zone, counting
        self.axes = place.dimension if zone is None else 0
        columns: list[tuple[str, Any]] = [(zone, zones.ids)] if zone is not None and zones else []
        columns += counting.by.items()
        self.causes = causes_for(place) | (ZONE_CAUSES if zones else {})
        self.causes |= {} if self.axes else NAME_CAUSES
        if isinstance(counting.weight, str):
            columns.append((counting.weight, Range(0, MAX_EXTENT)))
            for status, (cause, remedy) in WEIGHT_CAUSES.items():
                if self.axes or status in NAME_CAUSES:
                    first, advice = self.causes[status]
                    cause, remedy = f"{first}, or {cause}", f"{advice} {remedy}"
                self.causes[status] = cause, remedy
        self.names = tuple(name for name, _ in columns)
        self.schemas = {name: Schema({name: column}) for name, column in columns}

    @property
    def dimension(self) -> int:
        return self.axes + len(self.names)

    @property
    def margin(self) -> float:
        return self.place.margin

    @property
    def text_names(self) -> list[str]:
        """Those of `names` that are read by their spelling, and not as plain numbers."""
        return [name for name, schema in self.schemas.items() if schema.text_axes]

    def read_named(self, table: "pa.Table", marks: "Marks", values: Floats) -> Flags:
        """Fill in the cells after the coordinates, and say which rows have unusable text there."""
        from privopt.data import coordinates

        first, has_text = table.num_columns - len(self.names), np.zeros(len(table), np.bool_)
        for at, (name, schema) in enumerate(self.schemas.items()):
            cells, unread = coordinates.read(table.select([first + at]), schema, marks)
            values[:, at] = cells[:, 0]
            has_text = has_text if name in self.counting.by else has_text | unread
        return has_text

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        """A cleaned row has its PLACE, its GROUP, and its AMOUNT in units of `most`."""
        cells, counting = dict(zip(self.names, rows.T[self.axes :], strict=True)), self.counting
        places, statuses = self._placed(rows)
        groups, amounts = np.zeros(len(rows)), np.ones(len(rows))
        for name, size in zip(counting.by, counting.sizes, strict=True):
            groups = groups * size + np.nan_to_num(cells[name], nan=size - 1)
        if isinstance(counting.weight, str):
            finite = np.isfinite(cells[counting.weight])
            amounts = np.where(finite, cells[counting.weight], 0)
            flaws = np.where(finite, (amounts < 0) * RowStatus.CLIPPED, RowStatus.BLANK)
            statuses = np.maximum(statuses, flaws.astype(np.uint8))
        # As far past the cap as `capping.amount_range`, so that a person's proportions stay.
        amounts = amounts.clip(0, counting.most * UNIT) / counting.most
        return np.vstack([places, groups, amounts]), statuses

    def _placed(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        if self.zone is not None:
            return np.nan_to_num(rows.T[:1]), np.isnan(rows[:, 0]) * np.uint8(RowStatus.BLANK)
        points = np.ascontiguousarray(rows[:, : self.axes])
        places, statuses = self.place.clean(points)
        if self.zones is None:
            return places, statuses
        inside, zones = np.flatnonzero(statuses == RowStatus.USABLE), np.zeros((1, len(points)))
        zones[0, inside], moved = self.zones.locate(places.T[inside])
        statuses[inside[moved]] = RowStatus.CLIPPED
        return zones, statuses

    def to_dict(self) -> dict[str, Any]:
        return {"place": self.place, "zone": self.zone, **self.counting.to_dict()}


class PlacedRows(Records):
    """Whole rows that also have a place. Only a flaw in the place drops a row.

    A cleaned row has the columns of `rows`, and then its coordinates as given, or its zone.
    columns: the coordinates' columns, which `rows` may have too.
    """

    def __init__(
        self,
        place: Domain,
        zones: ZoneList | None,
        zone: str | None,
        columns: tuple[str, ...] | None,
        rows: WholeRows,
    ) -> None:
        super().__init__(place, zones, zone, Counting.parse())
        self.rows, self._columns = rows, columns or ()
        for name in (rows.names[at] for at in rows.text_axes):
            if name in self._columns:
                raise InputError(f"The column {name!r} is a coordinate. Give it a Range or Bins.")
        known = (*self._columns, *self.names)
        self.names += tuple(name for name in rows.names if name not in known)

    @property
    def dimension(self) -> int:
        return self.axes + len(self.schemas) + self.rows.dimension

    @property
    def text_names(self) -> list[str]:
        return [*self.schemas, *(self.rows.names[at] for at in self.rows.text_axes)]

    def read_named(self, table: "pa.Table", marks: "Marks", values: Floats) -> Flags:
        named = dict(zip(reversed(self.names), reversed(table.columns), strict=False))
        named |= zip(self._columns, table.columns, strict=False)
        if cells := [named[name] for name in self.rows.names]:
            values[:, len(self.schemas) :] = self.rows.values(cells, marks)
        return super().read_named(table, marks, values)

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        place, cells = np.split(rows, [self.dimension - self.rows.dimension], axis=1)
        placed, statuses = self._placed(place)
        if self.zones is None:
            bounded = self.place.normalised(place).T.clip(-MAX_EXTENT, MAX_EXTENT)
            placed = np.where(statuses <= RowStatus.CLIPPED, bounded, 0)
        return np.vstack([self.rows.clean(cells)[0], placed]), statuses


class RecordColumns(Wanted):
    """The columns of the place, then the others of `Records`, and then the identifier."""

    def __init__(self, domain: Any, columns: tuple[str, ...] | None, person: str | None) -> None:
        if domain.zone is not None and columns is not None:
            raise InputError("Give either zone, or the columns of coordinates, but not both.")
        super().__init__(domain.place, columns, person)
        self._points = Wanted(domain.place, columns, person) if domain.axes else None
        self._others = (*domain.names, *([] if person is None else [person]))
        if len({*self._others, *(columns or ())}) < len(self._others) + len(columns or ()):
            raise InputError("columns, person, zone, by and weight must name different columns.")
        self._named = NamedColumns(len(self._others), self._others)
        self.domain, self._records, self._place = domain, domain, domain.place
        if self._points is None:
            self.columns, self.geographic = domain.names, False

    def with_geometry(self, name: str | None, header: Sequence[str]) -> Selector:
        points = self._points and self._points.with_geometry(name, header)
        if points is self._points or name is None:
            return self
        selector = RecordColumns(self._records, (name,), self.person)
        selector.domain = self.domain
        return selector

    def named(self) -> list[str]:
        return [*(self.columns or ()), *self._others]

    def as_points(self) -> Selector:
        """For the reader of data frames, which unpacks a column that holds points of the domain."""
        if self._points is None:
            return self._named
        selector = copy(self)
        selector.domain = self._place
        return selector

    def match(self, header: Sequence[str]) -> list[int] | None:
        others = self._named.match(header)
        if others is None or self._points is None:
            return others
        taken = others if self.person is None else others[:-1]
        found = self._points.match(["" if at in taken else name for at, name in enumerate(header)])
        return found and [at for at in found if at not in others] + others

    def value_columns(self, positions: Sequence[int], dimension: int) -> int:
        """Those of the coordinates alone. The others are read as an identifier is."""
        return len(positions) - len(self._others)

    def missing(self, header: Sequence[str]) -> list[str]:
        points = self._points.missing(header) if self._points else []
        return list(dict.fromkeys([*points, *self._named.missing(header)]))

    def lacking(self, header: Sequence[str]) -> str:
        named = self._points is None or self._named.missing(header)
        return (self._points if not named and self._points else self._named).lacking(header)

    def describe(self) -> str:
        parts = [self._points and self._points.describe(), self._others and self._named.describe()]
        return ", and ".join(part for part in parts if part)
