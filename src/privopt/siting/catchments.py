"""The part of a region that is nearest to each site, as Shapely's shapes in degrees."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.geo.layers import library
from privopt.data.region import Region
from privopt.numerics.arrays import Floats

# A border between two sites is curved in degrees. It is drawn straight within each of this many
# tiles a side, which leaves it within a metre of its place in a region 100 km wide.
TILES = 32
# In degrees. Pieces are joined on a grid this fine, so that rounding leaves no cracks.
PRECISION = 1e-9


def nearest_areas(region: Region, sites: Floats) -> NDArray[Any]:
    """They tile the region's rectangle. Of several sites in one place, the first has the area."""
    shapely, halves = library("shapely"), region.half_widths / region.scale
    lines = np.linspace(region.center - halves, region.center + halves, TILES + 1)
    grid = np.stack(np.meshgrid(*lines.T, indexing="ij"), axis=-1)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    triangles = np.stack([np.stack([a, b, c], -2), np.stack([a, c, d], -2)]).reshape(-1, 3, 2)
    distinct = np.unique(sites, axis=0, return_index=True)[1]
    targets, pieces = region.embed(sites[distinct]), defaultdict(list)
    for triangle, corners in zip(triangles, region.embed(triangles), strict=True):
        # Differences of these squared distances are linear in the place, and so is a border.
        squares = ((corners[:, None] - targets) ** 2).sum(axis=2)
        beaten = (squares[:, :, None] > squares[:, None, squares.argmin(axis=1)]).all(axis=0)
        rivals = np.flatnonzero(~beaten.any(axis=1))
        for own, site in enumerate(distinct[rivals]):
            outline = np.hstack([triangle, squares[:, rivals] - squares[:, rivals[own], None]])
            for rival in range(len(rivals)):
                outline = _where_positive(outline, 2 + rival)
            if len(outline) >= 3:
                pieces[site].append(shapely.convex_hull(shapely.multipoints(outline[:, :2])))
    areas = [shapely.union_all(pieces[at], grid_size=PRECISION) for at in range(len(sites))]
    return np.asarray(shapely.simplify(areas, 0))


def _where_positive(outline: Floats, column: int) -> Floats:
    """The part of a convex polygon where a linear function, given at its corners, is at least 0."""
    if (outline[:, column] >= 0).all():
        return outline
    kept = []
    for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        if start[column] >= 0:
            kept.append(start)
        if start[column] * end[column] < 0:
            kept.append(start + (end - start) * start[column] / (start[column] - end[column]))
    return np.reshape(kept, (-1, outline.shape[1]))
