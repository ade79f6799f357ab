"""Reading lists of zones. They are public, so a bad cell is an error that quotes it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, parsing
from privopt.data.domains import Domain
from privopt.data.formats.files import as_file
from privopt.data.formats.frames import frame_columns
from privopt.data.formats.header import NamedColumns, Wanted, column_names
from privopt.data.formats.readers import marks_for
from privopt.data.geo.layers import Layer, is_geo_frame, library, points_within, read_layer
from privopt.data.inputs import kind_of
from privopt.data.public.decoding import check_decoded
from privopt.data.public.listing import read_listing
from privopt.data.public.site_layers import is_layer
from privopt.data.public.sites import GEOJSON_SUFFIXES
from privopt.data.region import Region, reading_in
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

WORLD = Region(west=-180, south=-90, east=180, north=90)
# A centre of population is within its zone's bounding box. This many degrees (about 5 km) allow
# for an outline that was drawn roughly.
STRAY = 0.05


def read_zones(
    source: Any, id: str, columns: Collection[str] | None, crs: Any, layer: str | None
) -> tuple[list[str], Floats, Any]:
    """Identifiers, (m, 2) longitudes and latitudes, and Shapely's polygons or None."""
    if not isinstance(id, str):
        raise InputError("Set id to the name of the column that identifies a zone.")
    names, shapes = column_names(columns), None
    world = reading_in(WORLD, crs)
    paths = as_file(source).paths() if kind_of(source) == "file" else []
    if is_geo_frame(source) or (len(paths) == 1 and _is_map(paths[0])):
        layer = layer or (as_file(source).layer if paths else None)
        found = read_layer(paths[0] if paths else source, crs, layer)
        ids, points, shapes = _from_layer(found, Wanted(world, names, id))
    else:
        ids, points = _from_table(source, Wanted(world, names, id))
    if not ids:
        raise InputError("The list has no zones.")
    if (lost := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(f"The zone {ids[lost.argmax()]!r} has no place. Give it one, or drop it.")
    listed, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        raise InputError(
            f"Several zones have the {id} {str(listed[counts.argmax()])!r}. List each zone once, "
            "or set id to a column that tells them apart."
        )
    return ids, points, shapes


def _is_map(path: Path) -> bool:
    return path.suffix.lower() in GEOJSON_SUFFIXES or is_layer(path, WORLD)


def _from_table(source: Any, wanted: Wanted) -> tuple[list[str], Floats]:
    domain: Domain = wanted.domain
    if kind_of(source) == "frame":
        *axes, cells = frame_columns(source, wanted)
        table = pa.table(axes, list(map(str, range(len(axes)))))
        points = coordinates.read(table, domain, marks_for(None, domain))[0]
        return _identifiers(cells.to_pylist()), np.array(points, np.float64)
    if kind_of(source) != "file":
        raise InputError("Give the zones as a GIS file, a GeoDataFrame, a table or a data frame.")
    file, ids, blocks = as_file(source), [], []
    for path in file.paths():
        listing = read_listing(file, path, wanted, 2)
        if not any(listing.header):
            raise InputError(f"{path} needs a header with {wanted.describe()}.")
        *axes, at = listing.positions
        marks = listing.marks(file, domain)
        blocks.append(replace(listing, positions=axes).points(domain, marks))
        for place, row in listing.rows.items():
            check_decoded(row[at], f"{path}, {place}")
            ids.append(row[at] if listing.separator else row[at].removesuffix(".0"))
    return _identifiers(ids), np.vstack(blocks)


def _from_layer(layer: Layer, wanted: Wanted) -> tuple[list[str], Floats, Any]:
    shapely, shapes = library("shapely"), layer.shapes
    [at] = NamedColumns(1, (str(wanted.person),)).require(
        layer.attributes.column_names, "The layer"
    )
    ids = _identifiers(layer.cells(at))
    if (empty := shapely.is_missing(shapes) | shapely.is_empty(shapes)).any():
        raise InputError(f"The zone {ids[empty.argmax()]!r} has no shape. Give it one, or drop it.")
    are_points = shapely.get_type_id(shapely.convex_hull(shapes)) == shapely.GeometryType.POINT
    if are_points.all():
        return ids, shapely.get_coordinates(shapely.centroid(shapes)), None
    if (flat := shapely.area(shapes) == 0).any():
        raise InputError(
            f"The zone {ids[flat.argmax()]!r} has no area. Give only polygons, or only points."
        )
    if wanted.columns is not None:
        points = _from_table(layer.attributes, wanted)[1]
        _refuse_strays(ids, points, shapely.bounds(shapes))
        return ids, points, shapes
    parts: dict[str, list[Any]] = {}
    for name, shape in zip(ids, shapes, strict=True):
        parts.setdefault(name, []).append(shape)
    shapes = np.array(
        [own[0] if len(own) == 1 else shapely.union_all(own) for own in parts.values()]
    )
    return list(parts), points_within(shapes), shapes


def _refuse_strays(ids: list[str], points: Floats, bounds: Floats) -> None:
    """Swapped columns, another system or a failed address at (0, 0) would move a zone's people."""
    lower, upper = bounds[:, :2], bounds[:, 2:]
    offsets = points - (lower + upper) / 2
    with np.errstate(invalid="ignore"):  # An infinite point is refused as having no place.
        offsets[:, 0] -= 360 * np.round(offsets[:, 0] / 360)
    if (far := (np.abs(offsets) > (upper - lower) / 2 + STRAY).any(axis=1)).any():
        raise InputError(
            f"The point of the zone {ids[far.argmax()]!r} is far from its polygon. In columns, "
            "name the longitude or easting first. They are read in the system that crs names, "
            "and as degrees without it."
        )


def _identifiers(cells: list[Any]) -> list[str]:
    """As text. One blank turns a column of whole numbers into floats."""
    texts = [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
        for cell in ("" if cell is None or cell != cell else cell for cell in cells)
    ]
    if (blank := parsing.is_blank(parsing.from_objects(texts))).any():
        raise InputError(f"Zone number {blank.argmax() + 1} has no id. Give it one, or drop it.")
    return texts
