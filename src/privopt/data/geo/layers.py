"""Reading a public layer of shapes, in any coordinate system, as longitude and latitude."""

import json
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.errors import InputError
from privopt.privacy.storage import as_path

DEGREES = "OGC:CRS84"


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"This needs {name}. Install privopt with its extra, [geo].") from None


@dataclass(frozen=True, repr=False)
class Layer:
    """An Arrow table, and a Shapely geometry or None for each of its rows."""

    attributes: Any
    shapes: NDArray[Any]


def read_layer(source: Any, crs: Any = None, layer: str | None = None) -> Layer:
    """From a GeoDataFrame, or the path of a GIS file. `crs` is for one that declares none."""
    if hasattr(source, "geometry"):
        table = library("pyarrow").Table.from_pandas(source.drop(columns=source.geometry.name))
        return Layer(table, in_degrees(np.asarray(source.geometry), source.crs or crs))
    path = as_path(source)
    if path.suffix.lower() in (".parquet", ".geoparquet"):
        table = library("pyarrow.parquet").read_table(path)
        about = json.loads(table.schema.metadata[b"geo"])
        column = about["primary_column"]
        declared = about["columns"][column].get("crs", DEGREES)
    else:
        about, table = library("pyogrio").read_arrow(path, layer=layer)
        column, declared = about["geometry_name"] or "wkb_geometry", about["crs"]
    shapes = library("shapely").from_wkb(table[column].to_pylist())
    return Layer(table.drop_columns(column), in_degrees(shapes, declared or crs))


def in_degrees(shapes: Any, crs: Any) -> Any:
    """Shapely geometries, from this system. With None, they must be in degrees already."""
    if crs is None:
        return shapes
    transform = library("pyproj").Transformer.from_crs(crs, DEGREES, always_xy=True).transform
    return library("shapely").transform(shapes, lambda at: np.column_stack(transform(*at.T)))
