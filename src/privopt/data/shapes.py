"""Public areas to ask about: rectangles and polygons, in a domain's own coordinates."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from privopt.data.domains import Box, Domain, public_numbers
from privopt.data.geo.boundary import STEPS
from privopt.data.geo.layers import library, read_layer
from privopt.data.region import Region
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints

# Corners are sums of halved sides, so this part of their size may be rounding.
ROUNDING = 1e-12
USAGE = (
    "Give a rectangle, as a Region, a Box or (west, south, east, north); or a polygon, as a list "
    "of its corners, a Shapely geometry, a GeoDataFrame, GeoJSON or the path of a GIS file."
)


class Overlap(NamedTuple):
    """For m boxes: whether each lies wholly, or at least partly, in an area, and how much of it."""

    wholly: Flags
    partly: Flags
    shares: Floats

    @classmethod
    def whole(cls, inside: Flags) -> "Overlap":
        """For boxes that each lie wholly inside or wholly outside."""
        return cls(inside, inside, inside.astype(np.float64))


class Area(Protocol):
    def overlap(self, lower: Floats, upper: Floats, tilts: Floats | None = None) -> Overlap:
        """For boxes with these (m, d) corners. An area includes its border.

        Shares are of a box's volume, or of its people if `tilts` are given, as for `Tilted`.
        """


@dataclass(frozen=True)
class Tilted:
    """An area, for m boxes whose density is 1 + tilts · u, at u half-sides from the middle.

    That is linear, so its mean over any piece of a box is its value at the piece's centroid.
    """

    area: Area
    tilts: Floats

    def overlap(self, lower: Floats, upper: Floats, tilts: Floats | None = None) -> Overlap:
        return self.area.overlap(lower, upper, self.tilts if tilts is None else tilts)


def _densities(centroids: Floats, lower: Floats, upper: Floats, tilts: Floats) -> Floats:
    sides = upper - lower
    offsets = np.divide(2 * centroids - lower - upper, sides, np.zeros_like(sides), where=sides > 0)
    return np.maximum(1 + (tilts * offsets).sum(axis=1), 0)


@dataclass(frozen=True)
class Rectangles:
    """(r, d) corners of rectangles that do not overlap."""

    lower: Floats
    upper: Floats

    def overlap(self, lower: Floats, upper: Floats, tilts: Floats | None = None) -> Overlap:
        wholly, partly = np.zeros((2, len(lower)), np.bool_)
        shares, slack = np.zeros(len(lower)), ROUNDING * np.abs([lower, upper]).max()
        for low, high in zip(self.lower, self.upper, strict=True):
            near = np.arange(len(lower))
            for axis, (first, last) in enumerate(zip(low - slack, high + slack, strict=True)):
                near = near[(lower[near, axis] <= last) & (upper[near, axis] >= first)]
            starts, ends = lower[near], upper[near]
            common, sides = np.minimum(ends, high) - np.maximum(starts, low), ends - starts
            parts = np.divide(common, sides, out=np.ones_like(sides), where=sides > 0)
            partly[near] = True
            wholly[near] |= ((starts >= low - slack) & (ends <= high + slack)).all(axis=1)
            pieces = parts.clip(0, 1).prod(axis=1)
            if tilts is not None:
                pieces *= _densities(
                    np.maximum(starts, low) + common / 2, starts, ends, tilts[near]
                )
            shares[near] += pieces
        return Overlap(wholly, partly, np.minimum(shares, 1))


@dataclass(frozen=True)
class Polygons:
    """A Shapely geometry. Its edges are straight in the domain's coordinates.

    land: the domain's boundary, if it has one. Only the part of a box inside it holds people.
    """

    geometry: Any
    land: Any = None

    def overlap(self, lower: Floats, upper: Floats, tilts: Floats | None = None) -> Overlap:
        shapely, corners = library("shapely"), np.reshape(self.geometry.bounds, (2, 1, 2))
        wholly, partly, shares = Rectangles(*corners).overlap(lower, upper)
        near = np.flatnonzero(partly)
        boxes = shapely.box(*lower[near].T, *upper[near].T)
        # A box's people may be just past its rounded sides, on the area's border or on the shore.
        slack = ROUNDING * np.abs([lower, upper]).max()
        padded = shapely.box(*(lower[near] - slack).T, *(upper[near] + slack).T)
        shapely.prepare(self.geometry)
        wholly[near] = shares[near] = shapely.covers(self.geometry, boxes)
        partly[near] = shapely.intersects(self.geometry, padded)
        is_cut = (partly & ~wholly)[near] & (shapely.area(boxes) > 0)
        cut, boxes = near[is_cut], padded[is_cut]

        def held(geometry: Any, rows: Ints) -> Floats:
            return _shares(
                geometry, lower[rows], upper[rows], None if tilts is None else tilts[rows]
            )

        if self.land is None or not len(cut):
            shares[cut] = held(self.geometry, cut)
            return Overlap(wholly, partly, shares)
        # Rounded as the boundary was, a district that follows the shore leaves no slivers along it.
        area = shapely.set_precision(shapely.set_precision(self.geometry, 1 / STEPS), 0)
        land = shapely.intersection(self.land, shapely.box(*shapely.total_bounds(boxes)))
        rest = shapely.difference(land, area)
        shapely.prepare(rest)
        wholly[cut] = shares[cut] = ~shapely.intersects(rest, boxes)
        mixed = cut[~wholly[cut]]
        own, others = held(shapely.intersection(land, area), mixed), held(rest, mixed)
        shares[mixed] = np.divide(own, own + others, out=np.zeros_like(own), where=own > 0)
        return Overlap(wholly, partly, shares)


def _shares(geometry: Any, lower: Floats, upper: Floats, tilts: Floats | None) -> Floats:
    shapely = library("shapely")
    boxes = shapely.box(*lower.T, *upper.T)
    common = shapely.intersection(boxes, geometry)
    shares: Floats = shapely.area(common) / shapely.area(boxes)
    if tilts is not None:
        kept = shares > 0
        centroids = shapely.get_coordinates(shapely.centroid(common[kept]))
        shares[kept] *= _densities(centroids, lower[kept], upper[kept], tilts[kept])
    return shares


def as_area(shape: Any, domain: Domain) -> Area:
    if isinstance(shape, Region) and shape.boundary is not None:
        return _polygons(shape.boundary.shape, domain)
    if isinstance(shape, Region):
        halves = shape.half_widths / shape.scale
        return _rectangle(shape.center - halves, shape.center + halves, domain)
    if isinstance(shape, Box):
        return _rectangle(shape.lower, shape.upper, domain)
    if isinstance(shape, dict | str | os.PathLike) or hasattr(shape, "__geo_interface__"):
        return _polygons(shape, domain)
    if not isinstance(shape, list | tuple | np.ndarray):
        raise InputError(USAGE)
    numbers = public_numbers("shape", shape)
    if numbers.shape in ((2 * domain.dimension,), (2, domain.dimension)):
        low, high = numbers.reshape(2, -1)
        if isinstance(domain, Region):
            return as_area(Region(west=low[0], south=low[1], east=high[0], north=high[1]), domain)
        return as_area(Box(low, high), domain)
    if numbers.ndim != 2 or numbers.shape[1] != 2 or len(numbers) < 3:
        raise InputError(USAGE)
    return _polygons({"type": "Polygon", "coordinates": [numbers.tolist()]}, domain)


def _turns(domain: Domain) -> Floats:
    """The shifts under which a place is the same place."""
    if isinstance(domain, Region):
        return np.array([[-360.0, 0], [0, 0], [360, 0]])
    return np.zeros((1, domain.dimension))


def _rectangle(lower: Floats, upper: Floats, domain: Domain) -> Area:
    if len(lower) != domain.dimension:
        raise InputError(
            f"The rectangle must have {domain.dimension} dimensions, as the domain has."
        )
    if _land(domain) is not None:
        return _polygons(library("shapely").box(*lower, *upper), domain)
    return Rectangles(lower + _turns(domain), upper + _turns(domain))


def _polygons(shape: Any, domain: Domain) -> Polygons:
    if domain.dimension != 2:
        raise InputError("A polygon needs a domain of two dimensions. Give a Box instead.")
    shapely = library("shapely")
    parts = read_layer(shape, degrees=isinstance(domain, Region)).shapes
    copies = [shapely.transform(parts, turn.__add__) for turn in _turns(domain)]
    geometry = shapely.union_all(np.concatenate(copies))
    if not geometry.area:
        raise InputError(f"The shape has no area. {USAGE}")
    return Polygons(geometry, _land(domain))


def _land(domain: Domain) -> Any:
    return domain.boundary.shape if isinstance(domain, Region) and domain.boundary else None
