"""The part of a region that is nearest to each of some places, as Shapely's shapes in degrees."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.geo.layers import library
from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel

# A border between two sites is curved in degrees. It is drawn straight within each of this many
# tiles a side, which leaves it within a metre of its place in a region 100 km wide.
TILES = 32
# In degrees. Pieces are joined on a grid this fine, so that rounding leaves no cracks.
PRECISION = 1e-9


def nearest_areas(region: Region, places: Floats, owners: Ints, count: int) -> NDArray[Any]:
    """For each of `count` owners, the part of the region's rectangle that is nearest its places.

    Of several places that coincide, the first has the area.
    """
    shapely, halves = library("shapely"), region.half_widths / region.scale
    lines = np.linspace(region.center - halves, region.center + halves, TILES + 1)
    grid = np.stack(np.meshgrid(*lines.T, indexing="ij"), axis=-1)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    triangles = np.stack([np.stack([a, b, c], -2), np.stack([a, c, d], -2)]).reshape(-1, 3, 2)
    distinct = np.unique(places, axis=0, return_index=True)[1]
    targets, owners = region.embed(places[distinct]) - region.embed(region.center), owners[distinct]
    lengths, pieces = (targets**2).sum(axis=1), defaultdict(list)
    embedded = region.embed(triangles) - region.embed(region.center)
    for triangle, corners in zip(triangles, embedded, strict=True):
        # Squared distances, less a term that all share. They are linear, and so is a border.
        squares = lengths - 2 * corners @ targets.T
        beaten = (squares[:, None] > squares[:, squares.argmin(axis=1), None]).all(axis=0)
        rivals = np.flatnonzero(~beaten.any(axis=0))
        if (owners[rivals] == owners[rivals[0]]).all():
            rivals = rivals[:1]
        for own in rivals:
            shares = _where_positive(squares[:, rivals] - squares[:, own, None])
            if len(shares) >= 3:
                pieces[owners[own]].append(shapely.linestrings(shares @ triangle))
    hulls = (shapely.convex_hull(np.array(pieces[owner], object)) for owner in range(count))
    areas = [shapely.union_all(each[shapely.area(each) > 0], grid_size=PRECISION) for each in hulls]
    return np.asarray(shapely.simplify(areas, 0))


@kernel
def _where_positive(functions: Floats) -> Floats:
    """The part of a triangle where no linear function, given at its (3, m) corners, is negative.

    It is a convex polygon, whose corners are returned as (n, 3) weights on the triangle's.
    """
    outline, count = np.eye(3), 3
    for column in range(functions.shape[1]):
        values = (outline[:count] * functions[:, column]).sum(axis=1)
        if not (values < 0).any():
            continue
        kept, size = np.empty((2 * count, 3)), 0
        for start in range(count):
            end = (start + 1) % count
            if values[start] >= 0:
                kept[size], size = outline[start], size + 1
            if values[start] * values[end] < 0:
                along = values[start] / (values[start] - values[end])
                kept[size] = outline[start] + (outline[end] - outline[start]) * along
                size += 1
        outline, count = kept, size
    return outline[:count]
