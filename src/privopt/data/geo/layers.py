"""Reading a public layer of shapes, in any coordinate system, as longitude and latitude."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.geo.systems import DEGREES, NOWHERE, settle, to_degrees
from privopt.data.geo.systems import library as library
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import as_path

# An edge that is straight on a map is bent in degrees. Cut into this many pieces for each width of
# its shape, an edge of 100 km strays by about a centimetre.
PIECES = 128
# Shapely's codes for a polygon, and for the first kind of geometry that has parts.
POLYGON, MULTIPART = 3, 4
# The column in which a saved plan records how it was made. It marks the layer to read by default.
RECORD = "privopt"
USAGE = "Give the path of a GIS file, a GeoDataFrame, a Shapely geometry or GeoJSON."


@dataclass(frozen=True, repr=False)
class Layer:
    """An Arrow table, and a valid Shapely geometry or None for each of its rows."""

    attributes: Any
    shapes: NDArray[Any]

    def cells(self, column: int) -> list[Any]:
        try:
            return list(self.attributes.column(column).to_pylist())
        except UnicodeDecodeError:
            raise InputError(
                f"The layer's column {self.attributes.column_names[column]!r} has text in an "
                "encoding that the file does not declare. Save the file again as UTF-8."
            ) from None


def is_geo_frame(source: Any) -> bool:
    """Whether it is a GeoDataFrame with a geometry, or a GeoSeries."""
    return hasattr(type(source), "to_crs") and hasattr(source, "geometry")


def read_layer(
    source: Any, crs: Any = None, layer: str | None = None, *, degrees: bool = True
) -> Layer:
    """From a GIS file, a GeoDataFrame, Shapely geometries or GeoJSON.

    crs: the system of a source that declares none. Without either, it must be in degrees.
    degrees: False leaves the coordinates as they are.
    """
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else "The geometry"
    table, shapes, declared = _from_file(as_path(source), layer) if is_path else _in_memory(source)
    shapely = library("shapely")
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(f"{name} has a coordinate that is not a number. Mend or delete its shape.")
    shapes = shapely.force_2d(shapes)
    shapes[shapely.is_empty(shapes)] = None
    if degrees:
        shapes = in_degrees(shapes, settle(declared, crs), name)
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[broken] = [_mended(shape) for shape in shapes[broken]]
    return Layer(table, shapes)


def in_degrees(shapes: Any, system: str | None, name: str) -> Any:
    """A shape that a projection draws across the antimeridian runs on past 180."""
    shapely = library("shapely")
    if projected := system not in (None, DEGREES):
        sizes = np.ptp(shapely.bounds(shapes).reshape(-1, 2, 2), axis=1).max(axis=1, initial=0)
        shapes = shapely.segmentize(shapes, np.where(sizes > 0, sizes / PIECES, 1))
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    points = to_degrees(points, system)
    if (points == NOWHERE).any() or (np.abs(points) > (360, 90 + 1e-9)).any():
        raise InputError(
            f"{name} has coordinates that are not "
            f"{'on the Earth in its system' if projected else 'longitude and latitude'}. "
            "Declare the right coordinate system in it or, if it has none, set crs, as in "
            "Region.from_geometry(shape, crs='EPSG:2263')."
        )
    if projected:
        jumps = (np.abs(np.diff(points[:, 0])) > 180) & (np.diff(owners) == 0)
        points[np.isin(owners, owners[1:][jumps]) & (points[:, 0] < 0), 0] += 360
    return shapely.set_coordinates(shapes.copy(), points)


def polygons_of(shapes: Any) -> NDArray[Any]:
    """The single polygons among the parts of these geometries, at any depth."""
    shapely, parts = library("shapely"), np.atleast_1d(shapes)
    while (shapely.get_type_id(parts) >= MULTIPART).any():
        parts = shapely.get_parts(parts)
    return np.asarray(parts[(shapely.get_type_id(parts) == POLYGON) & ~shapely.is_empty(parts)])


def points_within(shapes: Any) -> Floats:
    """(n, 2): a point of each shape. It is the centroid, if the shape holds that."""
    shapely = library("shapely")
    centroids = shapely.centroid(shapes)
    holds = shapely.contains(shapes, centroids)
    points = np.where(holds, centroids, shapely.point_on_surface(shapes))
    return np.column_stack([shapely.get_x(points), shapely.get_y(points)])


def choose_layer(names: Sequence[str], layer: str | None, path: Path) -> str:
    if layer in names or (layer is None and len(names) == 1):
        return names[0] if layer is None else layer
    if not names:
        raise InputError(f"{path} has no layer of shapes.")
    problem = "several layers" if layer is None else f"no layer {layer!r}"
    raise InputError(f"{path} has {problem}. Set layer to one of {', '.join(map(repr, names))}.")


def zipped_shapefiles(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each layer's member of the archive, by its name. macOS adds hidden copies."""
    members = map(PurePosixPath, archive.namelist())
    found = [each for each in members if each.suffix.lower() == ".shp" and each.name[0] != "."]
    distinct = len({each.stem for each in found}) == len(found)
    return {each.stem if distinct else str(each.with_suffix("")): str(each) for each in found}


def _mended(shape: Any) -> Any:
    """Parts that overlap are joined. Mended as one, they would cancel where they do."""
    shapely = library("shapely")
    return shapely.union_all(shapely.make_valid(shapely.get_parts(shape)))


def _from_file(path: Path, layer: str | None) -> tuple[Any, NDArray[Any], Any]:
    # GDAL would take some other names for addresses.
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    shapely = library("shapely")
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet", ".pq"):
            table, column, declared = _from_parquet(path)
        else:
            table, column, declared = _from_gdal(path, layer)
        shapes = shapely.from_wkb(np.array(table[column].to_pylist(), object))
    except (InputError, PermissionError):
        raise
    except (RuntimeError, ValueError, TypeError, OSError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{path} could not be read as a layer of points or polygons ({error}). Save it as a "
            "GeoPackage, or give a shapefile together with its .shx, .dbf and .prj files."
        ) from None
    return table.drop_columns(column), shapes, declared


def _from_parquet(path: Path) -> tuple[Any, str, Any]:
    table = library("pyarrow.parquet").read_table(path)
    if b"geo" not in (table.schema.metadata or {}):
        raise InputError(f"{path} is Parquet with no geometry. Save it as GeoParquet.")
    about = json.loads(table.schema.metadata[b"geo"])
    column = about["primary_column"]
    return table, column, about["columns"][column].get("crs", DEGREES)


def _from_gdal(path: Path, layer: str | None) -> tuple[Any, str, Any]:
    pyogrio, address = library("pyogrio"), str(path.absolute())
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if members := zipped_shapefiles(archive):  # GDAL does not look in its folders.
                member = members[choose_layer(list(members), layer, path)]
                address, layer = f"/vsizip/{address}/{member}", None
    names = [name for name, kind in pyogrio.list_layers(address) if kind]
    if layer is None and "sites" in names:
        layer = "sites" if RECORD in pyogrio.read_info(address, "sites")["fields"] else None
    about, table = pyogrio.read_arrow(address, layer=choose_layer(names, layer, path))
    column, declared = about["geometry_name"] or "wkb_geometry", about["crs"]
    if path.suffix.lower() in (".geojson", ".json") and b'"crs"' not in path.read_bytes():
        declared = None  # GDAL assumes degrees, which would overrule the caller.
    return table, column, None if is_undefined(declared) else declared


def is_undefined(declared: str | None) -> bool:
    """A GeoPackage has to name a system, so it has names for none."""
    return not declared or "undefined" in declared[:40].lower()


def _in_memory(source: Any) -> tuple[Any, NDArray[Any], Any]:
    arrow, shapely = library("pyarrow"), library("shapely")
    if is_geo_frame(source):
        others = source.drop(columns=source.geometry.name).items() if source.ndim == 2 else ()
        columns = {str(name): _as_arrow(cells) for name, cells in others}
        if source.index.name is not None:
            columns.setdefault(str(source.index.name), _as_arrow(source.index))
        return arrow.table(columns), np.array(source.geometry, object), source.crs
    try:
        declared = None
        if isinstance(source, Mapping):
            declared = geojson_system(source.get("crs"))
            source = [each.get("geometry", each) for each in source.get("features", [source])]
        shapes = [
            each if each is None or shapely.is_geometry(each) else shapely.geometry.shape(each)
            for each in (source if isinstance(source, list | tuple | np.ndarray) else [source])
        ]
    except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError):
        raise InputError(USAGE) from None
    return arrow.table({}), np.array(shapes, object), declared


def geojson_system(member: Any) -> str | None:
    """The name in the "crs" member that GeoJSON had until 2016, and that GDAL still writes."""
    return None if member is None else str(member["properties"]["name"])


def _as_arrow(cells: Any) -> Any:
    """A column of mixed types becomes text."""
    arrow = library("pyarrow")
    try:
        return arrow.array(cells, from_pandas=True)
    except (arrow.ArrowException, TypeError, OverflowError):
        return arrow.array(list(map(str, cells)), mask=np.asarray(cells.isna()))
