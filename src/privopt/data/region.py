"""A longitude and latitude rectangle on the Earth, or an area within one, in km or miles.

Points are projected from the WGS 84 ellipsoid, towards its centre, onto a sphere of the Earth's
radius in the region. That keeps shapes, and changes lengths only by the spread of that radius over
the region: next to nothing for a city, and at most 0.17% for the whole world.
"""

from copy import copy
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privopt.data.domains import Ball, Box, Domain, RowStatus, Sphere, public_numbers
from privopt.data.geo.boundary import INSIDE, NEAR, Boundary
from privopt.data.geo.layers import read_layer
from privopt.data.geo.systems import as_system, to_degrees
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.numerics.arrays import Bytes, Flags, Floats
from privopt.numerics.compiling import inlined, kernel
from privopt.privacy.storage import FilePath

EQUATORIAL_KM = 6378.137
POLAR_KM = 6356.752314245
SQUASH = (POLAR_KM / EQUATORIAL_KM) ** 2
# No degree of latitude or longitude is longer.
KM_PER_DEGREE = 111.7
KM_PER_UNIT = {"km": 1.0, "mi": 1.609344}
# About a centimetre.
MIN_DEGREES = 1e-7
# Stands for a point that says of itself that it is swapped, as when its longitude ends in N.
SWAPPED_POINT = (-np.inf, np.inf)


Unit: TypeAlias = Literal["km", "mi"]

BOUNDARY_OPTIONS = """
    crs : str, optional
        The coordinate system of polygons that declare none and are not in degrees, such as
        "EPSG:2263".
    unit : {"km", "mi"}, default "km"
        The unit of every distance and radius.
    tolerance : float, default 0
        A row up to this far outside, in `unit`, is moved onto the boundary and kept. Use it
        for a shoreline that was drawn roughly.
"""


class Region(Domain):
    """A domain on the Earth: a rectangle of longitude and latitude, or an area with a boundary.

    Points are (longitude, latitude) in degrees, and distances follow the Earth's surface. A row
    outside the region is dropped. The region is public, so take it from a map and never draw it
    around the data. For a boundary, use `Region.from_file` or `Region.from_geometry`.

    Parameters
    ----------
    west, south, east, north : float
        The edges, in degrees. If `east` is less than `west`, the region crosses the 180th meridian.
    unit : {"km", "mi"}, default "km"
        The unit of every distance and radius.

    Attributes
    ----------
    dimension : int
        Always 2.
    length_unit : str
        The `unit` that was given.
    rectangle : Region
        The rectangle alone, without any boundary.

    Examples
    --------
    >>> town = po.Region(west=-98.65, south=38.4, east=-98.35, north=38.6, unit="mi")
    >>> town.length_unit
    'mi'
    """

    # These also stand in for what a Region that 0.3.0 pickled lacks.
    length_unit = "km"
    outside_rule = "A point outside the region is dropped."
    boundary: Boundary | None = None
    tolerance = 0.0
    # The system of the rows that are being read: see `reading_in`.
    crs: str | None = None

    def __init__(
        self, *, west: float, south: float, east: float, north: float, unit: Unit = "km"
    ) -> None:
        check_choice("unit", unit, tuple(KM_PER_UNIT))
        self.length_unit = unit
        edges = public_numbers("west, south, east and north", [west, south, east, north])
        if edges.ndim != 1:
            raise InputError("west, south, east and north must each be one number, in degrees.")
        self.west, self.south, self.east, self.north = west, south, east, north = edges.tolist()
        if not -90 <= south <= north - MIN_DEGREES <= 90 - MIN_DEGREES:
            raise InputError(
                "south and north are latitudes from -90 to 90, with south below north. "
                "The order is west, south, east, north."
            )
        width = east - west if east >= west else east - west + 360
        if min(west, east) < -180 or max(west, east) > 360 or not MIN_DEGREES <= width <= 360:
            raise InputError("west and east must be two different longitudes from -180 to 180.")
        self.center = np.array([west + width / 2, (south + north) / 2])
        self._half_degrees = np.array([width, north - south]) / 2
        # A degree of longitude is drawn at its length in the middle, so cells are about square.
        stretch = np.array([np.cos(np.radians(self.center[1])), 1.0])
        self.scale = stretch / (self._half_degrees * stretch).max()
        self.half_widths = np.minimum(self._half_degrees * self.scale, 1.0)
        extremes = np.radians([np.clip(0, south, north), max(-south, north)])
        radii = EQUATORIAL_KM - (EQUATORIAL_KM - POLAR_KM) * np.sin(extremes) ** 2
        self.earth_radius = float(radii.mean()) / KM_PER_UNIT[unit]

    @staticmethod
    @documented(options=BOUNDARY_OPTIONS)
    def from_file(
        path: FilePath,
        layer: str | None = None,
        crs: Any = None,
        *,
        unit: Unit = "km",
        tolerance: float = 0.0,
    ) -> "Region":
        """Make a region of the area that the polygons in a public GIS file cover.

        Holes, such as lakes, are outside the region. Rows outside are dropped, and sites that are
        placed freely stay inside. Distances are still straight lines, which may cross water. A
        release saves the boundary to about a centimetre. This needs the extra ``privopt[geo]``.

        Parameters
        ----------
        path : path
            A GeoPackage, shapefile (also zipped), GeoParquet, GeoJSON or FlatGeobuf file.
        layer : str, optional
            The layer to read, if the file has several.
        {options}

        Returns
        -------
        Region
            The region within that boundary.

        Examples
        --------
        >>> from pathlib import Path
        >>> outline = '{"type": "Polygon", "coordinates": [[[9, 50], [10, 50], [9, 51], [9, 50]]]}'
        >>> _ = Path("county.geojson").write_text(outline)
        >>> round(po.Region.from_file("county.geojson").north)
        51
        """
        return _bounded(Boundary.around(read_layer(path, crs, layer).shapes).text, unit, tolerance)

    @staticmethod
    @documented(options=BOUNDARY_OPTIONS)
    def from_geometry(
        shape: Any, crs: Any = None, *, unit: Unit = "km", tolerance: float = 0.0
    ) -> "Region":
        """Make a region of the area that some public polygons cover, as `from_file` does.

        Parameters
        ----------
        shape : Shapely geometry, list of them, GeoDataFrame or GeoJSON
            The polygons.
        {options}

        Returns
        -------
        Region
            The region within that boundary.

        Examples
        --------
        >>> import shapely
        >>> lake = shapely.Point(-73.95, 40.7).buffer(0.03)
        >>> county = po.Region.from_geometry(shapely.box(-74.1, 40.6, -73.8, 40.8) - lake)
        >>> round(county.west, 1)
        -74.1
        """
        return _bounded(Boundary.around(read_layer(shape, crs).shapes).text, unit, tolerance)

    @property
    def rectangle(self) -> "Region":
        """The same region without its boundary."""
        return Region(**edges_of(self), unit=cast(Unit, self.length_unit))

    @property
    def degree_length(self) -> float:
        """No degree of latitude or longitude is longer, in the region's unit.

        :meta private:
        """
        return KM_PER_DEGREE / KM_PER_UNIT[self.length_unit]

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        rectangle = self.center, self.scale, self._half_degrees, self.half_widths
        if self.boundary is None:
            return _clean(rows, *rectangle)
        points, sides = self.boundary.admit(rows)
        columns, statuses = _clean(points, *rectangle)
        beyond = (statuses == RowStatus.USABLE) & (sides != INSIDE)
        statuses[beyond] = np.where(sides[beyond] == NEAR, RowStatus.CLIPPED, RowStatus.OUTSIDE)
        return columns, statuses

    def meets(self, lower: Floats, upper: Floats) -> Flags:
        if self.boundary is None:
            return super().meets(lower, upper)
        return self.boundary.meets(*(each / self.scale + self.center for each in (lower, upper)))

    def from_unit(self, unit: Floats) -> Floats:
        return _wrapped(super().from_unit(unit))

    def embed(self, points: Floats) -> Floats:
        longitude, latitude = np.radians(points[..., 0]), np.radians(points[..., 1])
        across, up = np.cos(latitude), SQUASH * np.sin(latitude)
        factor = self.earth_radius / np.sqrt(across * across + up * up)
        across *= factor
        return np.stack([across * np.cos(longitude), across * np.sin(longitude), up * factor], -1)

    def unembed(self, embedded: Floats) -> Floats:
        x, y, z = np.moveaxis(embedded, -1, 0)
        return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, SQUASH * np.hypot(x, y))], -1))

    def tangents(self, middles: Floats, halves: Floats) -> tuple[Floats, Floats]:
        """For m rectangles: (m, 2, 3) embedded half-sides, and how far each bends away.

        On a sphere, no second derivative of a point along a line of steps a and b radians is longer
        than (a + b)² radii. The ellipsoid's squash adds under 3% to that.

        :meta private:
        """
        longitude, latitude = np.radians(middles).T
        across, up = np.cos(latitude), SQUASH * np.sin(latitude)
        length, (wide, high) = np.hypot(across, up), np.radians(halves).T
        across, up, east, north = across / length, up / length, np.cos(longitude), np.sin(longitude)
        axes = np.empty((len(middles), 2, 3))
        axes[:, 0] = (np.array([-north, east, 0 * east]) * across * wide).T
        axes[:, 1] = (np.array([-up * east, -up * north, across]) * SQUASH * high / length**2).T
        return self.earth_radius * axes, 1.03 * self.earth_radius * (wide + high) ** 2 / 2

    def distance(self, straight: Floats) -> Floats:
        diameter = 2 * self.earth_radius
        return diameter * np.arcsin(np.minimum(straight / diameter, 1.0))

    def nearest_inside(self, points: Floats) -> Floats:
        if self.boundary is None:
            return self._in_rectangle(points)
        return _wrapped(self.boundary.nearest_inside(_wrapped(points)))

    def _in_rectangle(self, points: Floats) -> Floats:
        offsets = _wrapped(points - self.center)
        return _wrapped(self.center + np.clip(offsets, -self._half_degrees, self._half_degrees))

    def check_points(self, points: ArrayLike, name: str) -> Floats:
        checked = super().check_points(points, name)
        if (np.abs(checked) > (360, 90)).any():
            raise InputError(
                f"{name} must be in degrees, with longitude first, then latitude. For a list in "
                "metres or feet, give its crs."
            )
        if self.look_swapped(checked, whole_list=False).any():
            raise InputError(f"{name}: longitude and latitude look swapped. Put longitude first.")
        return checked

    def look_swapped(self, points: Floats, *, whole_list: bool) -> Flags:
        """A site may lie outside, but not far outside when its mirror image is inside.

        In a `whole_list` that has no site inside, any distance is far.

        :meta private:
        """
        gaps, mirror_inside = self._outside_by(points), self._outside_by(points[:, ::-1]) < 1e-6
        return mirror_inside & ((gaps > 1) | (whole_list and (gaps > 1e-6).all()))

    def _outside_by(self, points: Floats) -> Floats:
        return np.abs(_wrapped(points - self._in_rectangle(points)) * self.scale).max(axis=1)

    def to_dict(self) -> dict[str, Any]:
        plain = edges_of(self)
        if self.length_unit != "km":
            plain["unit"] = self.length_unit
        if self.boundary is not None:
            plain |= {"boundary": self.boundary.text, "tolerance": self.tolerance}
        return plain

    def __repr__(self) -> str:
        """A boundary is named by a digest, which keeps a statement short."""
        text = super().__repr__().replace("unit=mi", "unit='mi'")
        return text.replace(self.boundary.text, repr(self.boundary)) if self.boundary else text


def edges_of(region: Region) -> dict[str, Any]:
    return {name: getattr(region, name) for name in ("west", "south", "east", "north")}


def _bounded(text: str, unit: Unit, tolerance: float) -> Region:
    check_choice("unit", unit, tuple(KM_PER_UNIT))
    distance = public_numbers("tolerance", tolerance)
    if distance.ndim or distance < 0:
        raise InputError(f"tolerance must be one distance in {unit}, of 0 or more.")
    boundary = Boundary(text, float(distance) * KM_PER_UNIT[unit] / KM_PER_DEGREE)
    (west, south), (east, north) = boundary.lower, boundary.upper
    region = Region(west=west, south=south, east=east, north=north, unit=unit)
    region.boundary, region.tolerance = boundary, float(distance)
    region.outside_rule = "A point outside the region's boundary is dropped" + (
        f", unless it is within about {distance:g} {unit}. Then it is moved onto the boundary."
        if distance
        else "."
    )
    return region


def reading_in(domain: Domain, crs: Any) -> Domain:
    """An equal domain, for which the readers convert rows from this system. None undoes that."""
    if crs is None and stated_system(domain) is None:
        return domain
    if not isinstance(domain, Region):
        raise InputError("crs needs a Region for the domain. A Box is in the data's own units.")
    reader = copy(domain)
    reader.crs = as_system(crs)
    to_degrees(np.empty((0, 2)), reader.crs)  # An unknown system fails before anything is read.
    return reader


def stated_system(domain: Domain | None) -> str | None:
    return domain.crs if isinstance(domain, Region) else None


def saved_domain(plain: Any) -> Domain:
    """The domain whose `to_plain` gave this."""
    bounds = dict(plain)
    if bounds["type"] == "Region" and "boundary" in bounds:
        return _bounded(bounds["boundary"], bounds.get("unit", "km"), bounds["tolerance"])
    kinds = {"Box": Box, "Ball": Ball, "Sphere": Sphere, "Region": Region}
    return kinds[bounds.pop("type")](**bounds)


def _wrapped(points: Floats) -> Floats:
    """The same places, with longitudes from -180 to 180."""
    wrapped = points.copy()
    wrapped[..., 0] -= 360 * np.round(points[..., 0] / 360)
    return wrapped


@inlined
def _offsets(
    longitude: float, latitude: float, center: tuple[float, float], halves: tuple[float, float]
) -> tuple[float, float, bool]:
    """Degrees east and north of the centre, and whether the point is in the region."""
    east, north = longitude - center[0], latitude - center[1]
    east -= 360 * np.rint(east / 360)
    slack = 1e-12  # Keeps a point on the border inside, whichever way the centre was rounded.
    inside = (abs(east) <= halves[0] + slack) & (abs(north) <= halves[1] + slack)
    return east, north, inside & (longitude >= -180) & (longitude <= 360)


@kernel
def _clean(
    rows: NDArray[Any], center: Floats, scale: Floats, halves: Floats, limits: Floats
) -> tuple[Floats, Bytes]:
    count = len(rows)
    columns, statuses = np.empty((2, count)), np.empty(count, np.uint8)
    easts, norths = columns[0], columns[1]
    middle, sizes = (center[0], center[1]), (halves[0], halves[1])
    across, up, wide, high = scale[0], scale[1], limits[0], limits[1]
    # With no branch, this loop vectorises. The next one sorts out the rows that are not inside.
    for row in range(count):
        east, north, inside = _offsets(
            np.float64(rows[row, 0]), np.float64(rows[row, 1]), middle, sizes
        )
        east, north = east * across, north * up
        east = wide if east > wide else -wide if east < -wide else east
        north = high if north > high else -high if north < -high else north
        easts[row], norths[row] = east if inside else 0.0, north if inside else 0.0
        statuses[row] = RowStatus.USABLE.value if inside else RowStatus.OUTSIDE.value
    for at in np.nonzero(statuses)[0]:
        longitude, latitude = np.float64(rows[at, 0]), np.float64(rows[at, 1])
        if (longitude, latitude) == SWAPPED_POINT:
            statuses[at] = RowStatus.SWAPPED.value
        elif not (abs(longitude) < np.inf and abs(latitude) < np.inf):
            statuses[at] = RowStatus.BLANK.value
        elif _offsets(latitude, longitude, middle, sizes)[2]:
            statuses[at] = RowStatus.SWAPPED.value
    return columns, statuses
