"""Writing public layers of shapes in longitude and latitude."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from privopt.data.geo.layers import Layer, library
from privopt.errors import InputError
from privopt.privacy.storage import write_atomically

# GDAL's names for the formats. Only a GeoPackage holds several layers.
DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf"}
SUFFIXES = (*DRIVERS, ".parquet")


def write_layers(path: Path, layers: Mapping[str, Layer]) -> None:
    """The file is replaced in one step, or each part of a shapefile is."""
    suffix = path.suffix.lower()
    if suffix == ".gpkg" and path.is_file():
        _check_replaceable(path, set(layers))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"layers{suffix}")
        for name, layer in layers.items():
            (_write_parquet if suffix == ".parquet" else _write_with_gdal)(draft, name, layer)
        for part in Path(folder).iterdir():
            target = path if part == draft else path.with_suffix(part.suffix)
            write_atomically(target, part.read_bytes())


def _check_replaceable(path: Path, names: set[str]) -> None:
    try:
        found = {name for name, _ in library("pyogrio").list_layers(path.absolute())}
    except RuntimeError:
        found = {""} if path.stat().st_size else set()
    if found - names:
        raise InputError(f"{path} holds other data, which would be lost. Name a new file.")
    if path.with_name(f"{path.name}-wal").exists():  # SQLite would apply it to the new file.
        raise InputError(f"{path} is open in another program. Close it, or name a new file.")


def _write_with_gdal(path: Path, name: str, layer: Layer) -> None:
    shapely, driver = library("shapely"), DRIVERS[path.suffix]
    points = (shapely.get_dimensions(layer.shapes) == 0).all()
    library("pyogrio.raw").write(
        str(path),
        shapely.to_wkb(layer.shapes),
        [column.to_numpy() for column in layer.attributes.columns],
        layer.attributes.column_names,
        layer=name,
        driver=driver,
        geometry_type="Point" if points else "MultiPolygon",
        promote_to_multi=not points,
        crs="EPSG:4326",
        encoding="UTF-8",
        # Its index would reorder the rows.
        layer_options={"SPATIAL_INDEX": "NO"} if driver == "FlatGeobuf" else None,
        # QGIS warns of a later version where its GDAL is older.
        dataset_options={"VERSION": "1.2"} if driver == "GPKG" else None,
    )


def _write_parquet(path: Path, name: str, layer: Layer) -> None:
    columns: dict[str, Any] = {"geometry": {"encoding": "WKB", "geometry_types": []}}
    about = {"version": "1.0.0", "primary_column": "geometry", "columns": columns}
    shapes = library("pyarrow").array(np.asarray(library("shapely").to_wkb(layer.shapes)))
    table = layer.attributes.append_column("geometry", shapes)
    table = table.replace_schema_metadata({"geo": json.dumps(about)})
    library("pyarrow.parquet").write_table(table, path)
