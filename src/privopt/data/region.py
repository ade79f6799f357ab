"""A longitude and latitude rectangle on the Earth, with distances in kilometres.

Points are projected from the WGS 84 ellipsoid, towards its centre, onto a sphere of the Earth's
radius in the region. That keeps shapes, and changes lengths only by the spread of that radius over
the region: next to nothing for a city, and at most 0.17% for the whole world.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privopt.data.domains import Ball, Box, Domain, RowStatus, public_numbers
from privopt.errors import InputError
from privopt.numerics.arrays import Bytes, Flags, Floats
from privopt.numerics.compiling import inlined, kernel

EQUATORIAL_KM = 6378.137
POLAR_KM = 6356.752314245
SQUASH = (POLAR_KM / EQUATORIAL_KM) ** 2
# About a centimetre.
MIN_DEGREES = 1e-7
# Stands for a point that says of itself that it is swapped, as when its longitude ends in N.
SWAPPED_POINT = (-np.inf, np.inf)


class Region(Domain):
    """Points are (longitude, latitude) in degrees. With east < west it crosses the antimeridian."""

    length_unit = "km"
    outside_rule = "A point outside the region is dropped."

    def __init__(self, *, west: float, south: float, east: float, north: float) -> None:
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
        self.earth_radius = float(radii.mean())

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        return _clean(rows, self.center, self.scale, self._half_degrees, self.half_widths)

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
        offsets = _wrapped(points - self.center)
        return _wrapped(self.center + np.clip(offsets, -self._half_degrees, self._half_degrees))

    def check_points(self, points: ArrayLike, name: str) -> Floats:
        checked = super().check_points(points, name)
        if (np.abs(checked) > (360, 90)).any():
            raise InputError(f"{name} must be in degrees, with longitude first, then latitude.")
        if self.look_swapped(checked, whole_list=False).any():
            raise InputError(f"{name}: longitude and latitude look swapped. Put longitude first.")
        return checked

    def look_swapped(self, points: Floats, *, whole_list: bool) -> Flags:
        """A site may lie outside, but not far outside when its mirror image is inside.

        In a `whole_list` that has no site inside, any distance is far.
        """
        gaps, mirror_inside = self._outside_by(points), self._outside_by(points[:, ::-1]) < 1e-6
        return mirror_inside & ((gaps > 1) | (whole_list and (gaps > 1e-6).all()))

    def _outside_by(self, points: Floats) -> Floats:
        return np.abs(_wrapped(points - self.nearest_inside(points)) * self.scale).max(axis=1)

    def to_dict(self) -> dict[str, Any]:
        return {"west": self.west, "south": self.south, "east": self.east, "north": self.north}


def saved_domain(plain: Any) -> Domain:
    """The domain whose `to_plain` gave this."""
    bounds = dict(plain)
    return {"Box": Box, "Ball": Ball, "Region": Region}[bounds.pop("type")](**bounds)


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
