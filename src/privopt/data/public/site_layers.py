"""Sites in a GIS layer, as the table that a CSV file would hold."""

from pathlib import Path
from typing import Any

import numpy as np

from privopt.data.domains import Domain
from privopt.data.formats.signatures import PARQUET_SUFFIXES, Format, format_of
from privopt.data.geo.layers import Layer, library, points_within, read_layer
from privopt.data.region import Region, stated_system
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

# Shapely's code for the kind of geometry.
MULTIPOINT = 4


def is_layer(path: Path, domain: Domain) -> bool:
    """GeoParquet for a Box is read as any table is, by the names of its columns."""
    from privopt.data.formats.readers import reading_public
    from privopt.data.geometry import primary_column

    if path.suffix.lower() == ".fgb":
        return True
    with reading_public(path):
        found = format_of(path)
        if isinstance(domain, Region) and path.suffix.lower() in (*PARQUET_SUFFIXES, ".geoparquet"):
            schema = library("pyarrow.parquet").read_schema(path)
            return primary_column(schema) in schema.names
    return found in (Format.GEOPACKAGE, Format.SHAPEFILE)


def layer_points(source: Any, domain: Domain, layer: str | None = None) -> tuple[Layer, Floats]:
    """A plot stands at a point inside it. For a Box, coordinates stay in the layer's own system."""
    name = source if isinstance(source, Path) else "The data frame"
    if domain.dimension != 2:
        raise InputError(f"{name} is a map, with two coordinates and not {domain.dimension}.")
    found = read_layer(source, stated_system(domain), layer, degrees=isinstance(domain, Region))
    shapely, shapes = library("shapely"), found.shapes
    several = (shapely.get_type_id(shapes) == MULTIPOINT) & (shapely.get_num_geometries(shapes) > 1)
    if (unclear := np.flatnonzero(several | shapely.is_missing(shapes))).size:
        raise InputError(
            f"{name}, feature {unclear[0] + 1}: a site must be one point or a polygon. Give it a "
            "place, split it into single points, or leave it out."
        )
    return found, points_within(shapes)


def layer_table(
    path: Path, domain: Domain, layer: str | None
) -> tuple[list[str], list[int], dict[str, list[str]]]:
    """A header, the positions of the coordinates, and rows."""
    found, points = layer_points(path, domain, layer)
    columns = [*points.T.tolist(), *map(found.cells, range(found.attributes.num_columns))]
    rows = {
        f"feature {number}": ["" if cell is None or cell != cell else str(cell) for cell in row]
        for number, row in enumerate(zip(*columns, strict=True), 1)
    }
    return ["", "", *found.attributes.column_names], [0, 1], rows
