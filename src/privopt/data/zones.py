"""A public list of areas or places, by which people are counted."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from privopt.data.domains import public_numbers
from privopt.data.geo.layers import library
from privopt.data.region import Region, Unit, edges_of
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints

# People live beyond the outermost zone's point. So the rectangle reaches farther on each side, by
# this part of its longer side, and by at least this many degrees (about 5 km).
PADDING, LEAST_PADDING = 0.1, 0.05


class Zones(Region):
    """A domain that is a public list of areas or places, such as postcodes or census tracts.

    A release on zones holds a noisy count of the people in each zone. Everybody in a zone is taken
    to be at the zone's *point*, so distances are measured from there. A polygon's point is its
    centroid or, if the centroid is outside the polygon, another point inside. See
    :doc:`/reference/zones`.

    Parameters
    ----------
    source : path, File, GeoDataFrame or data frame
        Polygons or points in a GIS file or GeoDataFrame, which need the extra ``privopt[geo]``, or
        a table with each zone's coordinates.
    id : str
        The column that identifies a zone. Polygons that share an identifier are joined into one
        zone, unless `columns` is given.
    columns : list of str, optional
        For a table, its longitude and latitude columns, if they have unusual names. For polygons,
        two columns that give a better point than the centroid, such as the centre of population.
        They are in degrees, or in `crs`. A point far from its polygon is refused.
    crs : str, optional
        The coordinate system of a source that declares none and is not in degrees, such as
        "EPSG:2263".
    layer : str, optional
        The layer to read, if the file has several.
    unit : {"km", "mi"}, default "km"
        The unit of every distance and radius.

    Attributes
    ----------
    ids : tuple of str
        Each zone's identifier.
    points : ndarray of shape (n_zones, 2)
        Each zone's point, as longitude and latitude.
    shapes : ndarray of Shapely polygons, or None
        Each zone's outline, or None if the zones are points.
    rectangle : Region
        A rectangle around the zones, with a margin. A row whose coordinates are outside it is
        dropped.
    dimension : int
        Always 2.

    Examples
    --------
    >>> tracts = {"tract": ["North", "South"], "lon": [10.1, 10.2], "lat": [50.3, 50.1]}
    >>> zones = po.Zones(tracts, id="tract")
    >>> zones.ids, zones.points.shape
    (('North', 'South'), (2, 2))
    """

    def __init__(
        self,
        source: Any,
        *,
        id: str,
        columns: Collection[str] | None = None,
        crs: Any = None,
        layer: str | None = None,
        unit: Unit = "km",
    ) -> None:
        # Imported here, so that opening a release does not wait for Arrow.
        from privopt.data.public.zone_lists import read_zones

        ids, points, shapes = read_zones(source, id, columns, crs, layer)
        corners, outlines = points, None
        if shapes is not None:
            shapely = library("shapely")
            corners = np.vstack([points, shapely.get_coordinates(shapes)])
            outlines = shapely.to_wkb(shapes, hex=True, byte_order=1, output_dimension=2).tolist()
        if (np.abs(corners) > (360, 90)).any():
            raise InputError(
                "The zones are not in degrees, with longitude first. Set crs to their system, "
                "such as 'EPSG:2263', or name the longitude and latitude in columns."
            )
        self._fill({**_rectangle(corners), "unit": unit}, ids, points, outlines)

    def _fill(
        self, edges: dict[str, Any], ids: Sequence[str], points: Any, outlines: list[str] | None
    ) -> None:
        Region.__init__(self, **edges)
        self.ids, self.points = tuple(ids), public_numbers("The zones' points", points)
        self.points.flags.writeable = False
        self._outlines = outlines

    def listing(self) -> dict[str, Any]:
        """What a release saves beside the rectangle. Polygons are in hexadecimal WKB.

        :meta private:
        """
        return {"ids": list(self.ids), "points": self.points.tolist(), "shapes": self._outlines}

    @classmethod
    def from_listing(cls, rectangle: Any, listing: dict[str, Any]) -> Self:
        """:meta private:"""
        zones, ids, outlines = cls.__new__(cls), listing["ids"], listing["shapes"]
        edges = edges_of(rectangle) | {"unit": rectangle.length_unit}
        cls._fill(zones, edges, ids, listing["points"], outlines)
        count = len(set(ids))
        lists = (ids,) if outlines is None else (ids, outlines)
        if zones.points.shape != (count, 2) or any([*map(type, x)] != [str] * count for x in lists):
            raise ValueError("Each zone must have its own identifier, and one point.")
        return zones

    @cached_property
    def shapes(self) -> Any:
        return None if self._outlines is None else library("shapely").from_wkb(self._outlines)

    def locate(self, unit: Floats) -> tuple[Ints, Flags]:
        """The zone of each of (n, 2) unit points, and whether it is only the nearest polygon.

        Each answer depends on its own point alone. On a border, the first zone in the list has it.

        :meta private:
        """
        if self._outlines is None:
            zones = self._index.query(self.embed(self.from_unit(unit)))[1]
            return zones, np.zeros(len(unit), np.bool_)
        places, zones = library("shapely").points(unit), np.full(len(unit), len(self.ids))
        rows, found = self._index.query(places, predicate="intersects")
        np.minimum.at(zones, rows, found)
        outside = zones == len(self.ids)
        rows, found = self._index.query_nearest(places[outside])
        np.minimum.at(zones, np.flatnonzero(outside)[rows], found)
        return zones, outside

    @cached_property
    def _index(self) -> Any:
        if self._outlines is None:
            from scipy.spatial import KDTree

            return KDTree(self.embed(self.points))
        shapely = library("shapely")
        return shapely.STRtree(shapely.transform(self.shapes, lambda at: self.clean(at)[0].T))

    def to_plain(self) -> dict[str, Any]:
        return {**super().to_plain(), "type": Region.__name__}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("shapes", "_index")}

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Zones) and self.length_unit == other.length_unit
        return alike and self.listing() == cast(Zones, other).listing()

    def __hash__(self) -> int:
        return hash(self.ids)

    def __repr__(self) -> str:
        edges = f"{self.west:.6g}, {self.south:.6g}, {self.east:.6g}, {self.north:.6g}"
        kind = "points" if self._outlines is None else "polygons"
        return f"Zones({len(self.ids):,} {kind} within {edges})"


def _rectangle(corners: Floats) -> dict[str, float]:
    """It crosses the antimeridian if that makes it much narrower."""
    longitudes, latitudes = corners.T
    if np.ptp(longitudes % 360) < np.ptp(longitudes) - 1:
        longitudes = longitudes % 360
    padding = max(PADDING * max(np.ptp(longitudes), np.ptp(latitudes)), LEAST_PADDING)
    ends = np.array([longitudes.min() - padding, longitudes.max() + padding])
    west, east = (-180, 180) if np.ptp(ends) >= 360 else ends - 360 * np.round(ends / 360)
    south, north = max(latitudes.min() - padding, -90), min(latitudes.max() + padding, 90)
    return {"west": west, "south": south, "east": east, "north": north}
