"""Reading lists of zones. They are public, so a bad cell is an error that quotes it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import coordinates, parsing
from privopt.data.domains import MAX_EXTENT, Box, Domain
from privopt.data.formats.files import as_file
from privopt.data.formats.frames import frame_columns
from privopt.data.formats.header import NamedColumns, Wanted, column_names
from privopt.data.formats.readers import marks_for
from privopt.data.geo.layers import Layer, in_degrees, library, read_layer
from privopt.data.inputs import kind_of
from privopt.data.public.decoding import check_decoded
from privopt.data.public.listing import read_listing
from privopt.data.region import Region
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import as_path

LAYER_SUFFIXES = (".gpkg", ".shp", ".zip", ".geojson", ".json", ".geoparquet", ".fgb", ".gdb")
WORLD = Region(west=-180, south=-90, east=180, north=90)
PLANE = Box([-MAX_EXTENT] * 2, MAX_EXTENT)


def read_zones(
    source: Any, id: str, columns: Collection[str] | None, crs: Any, layer: str | None
) -> tuple[list[str], Floats, Any]:
    """Identifiers, (m, 2) longitudes and latitudes, and Shapely's polygons or None."""
    if not isinstance(id, str):
        raise InputError("Set id to the name of the column that identifies a zone.")
    names, shapes = column_names(columns), None
    if _is_layer(source):
        ids, points, shapes = _from_layer(read_layer(source, crs, layer), id, names)
    elif crs is None:
        ids, points = _from_table(source, Wanted(WORLD, names, id))
    else:
        ids, points = _from_table(source, Wanted(PLANE, names or ("x", "y"), id))
        shapely = library("shapely")
        points = shapely.get_coordinates(in_degrees(shapely.points(points), crs))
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


def _is_layer(source: Any) -> bool:
    if kind_of(source) != "file":
        return hasattr(source, "crs") and hasattr(source, "geometry")
    if not hasattr(source, "__fspath__") and not isinstance(source, str):
        return False
    if (path := as_path(source)).suffix.lower() == ".parquet" and path.is_file():
        return b"geo" in (library("pyarrow.parquet").read_schema(path).metadata or {})
    return path.suffix.lower() in LAYER_SUFFIXES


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
        marks = marks_for(file, domain, listing.separator)
        if not listing.separator:  # The format has numbers of its own, spelled with a point.
            marks = marks._replace(point="fraction")
        blocks.append(replace(listing, positions=axes).points(domain, marks))
        for place, row in listing.rows.items():
            check_decoded(row[at], f"{path}, {place}")
            ids.append(row[at] if listing.separator else row[at].removesuffix(".0"))
    return _identifiers(ids), np.vstack(blocks)


def _from_layer(
    layer: Layer, id: str, columns: tuple[str, ...] | None
) -> tuple[list[str], Floats, Any]:
    shapely, shapes = library("shapely"), layer.shapes
    [at] = NamedColumns(1, (id,)).require(layer.attributes.column_names, "The layer")
    ids = _identifiers(layer.attributes.column(at).to_pylist())
    if (empty := shapely.is_missing(shapes) | shapely.is_empty(shapes)).any():
        raise InputError(f"The zone {ids[empty.argmax()]!r} has no shape. Give it one, or drop it.")
    are_points = shapely.get_type_id(shapely.convex_hull(shapes)) == shapely.GeometryType.POINT
    if are_points.all():
        return ids, shapely.get_coordinates(shapely.centroid(shapes)), None
    shapes = shapely.make_valid(shapes)
    if (flat := shapely.area(shapes) == 0).any():
        raise InputError(
            f"The zone {ids[flat.argmax()]!r} has no area. Give only polygons, or only points."
        )
    if columns is not None:
        return ids, _from_table(layer.attributes, Wanted(WORLD, columns, id))[1], shapes
    parts: dict[str, list[Any]] = {}
    for name, shape in zip(ids, shapes, strict=True):
        parts.setdefault(name, []).append(shape)
    shapes = np.array(
        [own[0] if len(own) == 1 else shapely.union_all(own) for own in parts.values()]
    )
    # The centroid of a crescent, or of several islands, is outside it.
    centroids = shapely.centroid(shapes)
    points = np.where(
        shapely.covers(shapes, centroids), centroids, shapely.point_on_surface(shapes)
    )
    return list(parts), shapely.get_coordinates(points), shapes


def _identifiers(cells: list[Any]) -> list[str]:
    """As text. One blank turns a column of whole numbers into floats."""
    texts = [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
        for cell in ("" if cell is None or cell != cell else cell for cell in cells)
    ]
    if (blank := parsing.is_blank(parsing.from_objects(texts))).any():
        raise InputError(f"Zone number {blank.argmax() + 1} has no id. Give it one, or drop it.")
    return texts
