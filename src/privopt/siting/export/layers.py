"""A plan as layers for a GIS: its sites, their catchments, and the density of people."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.geo import writing
from privopt.data.geo.layers import Layer, library, polygons_of
from privopt.data.region import EQUATORIAL_KM, KM_PER_UNIT, SQUASH, Region
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.siting.cost_query import assign
from privopt.siting.export.catchments import nearest_areas
from privopt.siting.solution import Solution

Columns = dict[str, Any]


def write_layers(
    path: Path, plan: Solution, points: Floats, labels: Columns, extras: Columns
) -> None:
    """A .gpkg gets the layers sites, catchments and density. Any other format gets the sites.

    Their columns are `labels`, the load with the ends of its interval, and `extras`.
    """
    domain, closed = plan.summary.domain, np.zeros(len(plan.closed))
    if not isinstance(domain, Region):
        raise InputError(f"{path} must end in .csv: a GIS layer is for a region of the Earth.")
    columns = labels | {
        name: np.concatenate([getattr(plan.loads, end), getattr(plan.existing_loads, end), closed])
        for name, end in ((plan.summary.load_heading, "value"), ("low", "low"), ("high", "high"))
    }
    layers = {"sites": _layer(columns | extras, library("shapely").points(points))}
    if path.suffix.lower() == ".gpkg":
        opened = {name: values[: len(plan.names)] for name, values in columns.items()}
        layers["catchments"] = _layer(opened, _catchments(plan, domain))
        layers["density"] = _density(plan.summary, domain)
    writing.write_layers(path, layers)


def _catchments(plan: Solution, region: Region) -> NDArray[Any]:
    """Each site's area. A place goes with the site that most of its people use, if there is one."""
    count, shapes = len(plan.names), region.shapes if isinstance(region, Zones) else None
    places = plan.all_sites
    owners: NDArray[Any] = np.arange(count)
    if plan.trips is not None:
        places, owners = plan.summary.origin_list()[1], plan.trips.main_sites()
    elif shapes is not None:
        owners = assign(region, region.embed(plan.summary.origin_list()[1]), places)[0]
    if shapes is None:
        return _on_land(nearest_areas(region, places, owners, count), region)
    areas = [library("shapely").union_all(shapes[owners == site]) for site in range(count)]
    return _on_land(np.array(areas, object), region)


def _density(summary: Any, region: Region) -> Layer:
    """Zones, cells or, where a release's cells overlap, points."""
    shapely, counted = library("shapely"), summary.load_heading
    if getattr(summary, "rectangles", None) is None:
        points, people = summary.weighted_points()
        return _layer({counted: people}, shapely.points(points))
    lower, upper, people = summary.rectangles()
    columns, shapes = {counted: people}, shapely.box(*lower.T, *upper.T)
    if isinstance(region, Zones):
        columns, shapes = {"zone": list(region.ids), **columns}, region.shapes
    in_view = summary.cells.overlap.partly
    if shapes is None:
        points = shapely.points(summary.origin_list()[1])
        return _layer(columns, np.where(in_view, points, shapely.Point()))
    shapes = _on_land(np.where(in_view, shapes, shapely.Polygon()), region)
    sizes = areas_of(shapes, region)
    density = np.divide(people, sizes, out=np.full(len(sizes), np.nan), where=sizes > 0)
    return _layer(columns | {f"{counted}_per_{region.length_unit}2": density}, shapes)


def _on_land(shapes: NDArray[Any], region: Region) -> NDArray[Any]:
    """Clipped to the boundary, if there is one, and cut at the antimeridian."""
    shapely, shapes = library("shapely"), shapes.copy()
    if region.boundary is not None:
        land = region.boundary.shape
        shapely.prepare(land)
        shapes[~shapely.intersects(land, shapes)] = shapely.Polygon()
        for at in np.flatnonzero(~shapely.covers(land, shapes) & ~shapely.is_empty(shapes)):
            # Cutting the land down first is many times quicker.
            around = np.add(shapes[at].bounds, [-1e-6, -1e-6, 1e-6, 1e-6])
            near = shapely.clip_by_rect(land, *around)
            shapes[at] = shapely.intersection(shapes[at], shapely.make_valid(near))
    for at in np.flatnonzero(shapely.bounds(shapes)[:, 2] > 180):
        both = [shapes[at], shapely.transform(shapes[at], lambda points: points - (360, 0))]
        cut = shapely.intersection(both, shapely.box(-180, -90, 180, 90))
        shapes[at] = shapely.union_all(cut)
    for at in np.flatnonzero(shapely.get_type_id(shapes) != shapely.GeometryType.POLYGON):
        shapes[at] = shapely.MultiPolygon(list(polygons_of(shapes[at])))
    return shapes


def areas_of(shapes: NDArray[Any], region: Region) -> Floats:
    """Areas in the region's unit, by Lambert's equal-area projection of the ellipsoid."""
    shapely, eccentricity = library("shapely"), np.sqrt(1 - SQUASH)

    def projected(points: Floats) -> Floats:
        sines = eccentricity * np.sin(np.radians(points[:, 1]))
        heights = SQUASH * (sines / (1 - sines**2) + np.arctanh(sines)) / (2 * eccentricity)
        return np.column_stack([np.radians(points[:, 0]), heights])

    radius = EQUATORIAL_KM / KM_PER_UNIT[region.length_unit]
    return np.asarray(radius**2 * shapely.area(shapely.transform(shapes, projected)))


def _layer(columns: Columns, shapes: NDArray[Any]) -> Layer:
    """Without the rows whose shape is empty."""
    kept = ~library("shapely").is_empty(shapes)
    return Layer(library("pyarrow").table(columns).filter(kept), shapes[kept])
