"""Sites in GeoJSON or in a JSON list of objects, as the table that a CSV file would hold."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from privopt.data.domains import Domain
from privopt.data.formats.files import File
from privopt.data.formats.header import Selector, plain
from privopt.data.geo.layers import geojson_system, points_within, read_layer
from privopt.data.geo.systems import settle, to_degrees
from privopt.data.region import Region
from privopt.errors import InputError


def read_json(
    file: File, path: Path, selector: Selector, domain: Domain
) -> tuple[list[str], list[int], dict[str, list[str]]]:
    """GeoJSON or a list of objects as a header, the positions of the coordinates, and rows."""
    try:
        with file.open_text(path) as text:
            content = json.load(text)
        items = content if isinstance(content, list) else content.get("features", [content])
        if isinstance(content, list) and not any("geometry" in item for item in items):
            header, rows = _table({f"object {at}": item for at, item in enumerate(items, 1)})
            return header, selector.require(header, path), rows
        points, records = _features(path, items)
        _refuse_degrees(path, list(points.values()), domain)
        if isinstance(domain, Region):
            declared = None if isinstance(content, list) else geojson_system(content.get("crs"))
            if system := settle(declared, domain.crs):
                placed = to_degrees(np.array([*points.values()], float).reshape(-1, 2), system)
                points = dict(zip(points, placed.astype(str).tolist(), strict=True))
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is not GeoJSON with points or polygons, or a list of objects ({error})."
        ) from None
    header, rows = _table(records)
    return ["", "", *header], [0, 1], {at: [*points[at], *row] for at, row in rows.items()}


def _features(path: Path, features: Any) -> tuple[dict[str, list[str]], dict[str, dict[str, Any]]]:
    """The coordinates and the properties of each point, by its place."""
    points, records = {}, {}
    for number, feature in enumerate(features, 1):
        shape = feature.get("geometry", feature) or {}
        if shape.get("type") in ("Polygon", "MultiPolygon") and shape.get("coordinates"):
            (inside,) = points_within(read_layer(shape, degrees=False).shapes).tolist()
            shape = {"type": "Point", "coordinates": inside}
        if shape.get("type") not in ("Point", "MultiPoint"):
            raise InputError(f"{path}, feature {number}: a site must be a Point or a Polygon.")
        record = dict(feature.get("properties") or {})
        # A feature's own id is often a row number, so any name comes before it.
        if "id" in feature and not any(plain(key).endswith("name") for key in record):
            record.setdefault("id", feature["id"])
        single = shape["type"] == "Point"
        for part, point in enumerate([shape["coordinates"]] if single else shape["coordinates"], 1):
            place = f"feature {number}" + ("" if single else f", point {part}")
            points[place], records[place] = [str(point[0]), str(point[1])], record
    return points, records


def _table(records: dict[str, dict[str, Any]]) -> tuple[list[str], dict[str, list[str]]]:
    """A column for each key that any object has."""
    cells = {
        place: {plain(key): "" if value is None else str(value) for key, value in record.items()}
        for place, record in records.items()
    }
    header = {plain(key): key for record in records.values() for key in record}
    return list(header.values()), {
        place: [row.get(key, "") for key in header] for place, row in cells.items()
    }


def _refuse_degrees(path: Path, points: list[list[str]], domain: Domain) -> None:
    """In a box of metres that starts at 0, longitude and latitude would pass for a corner."""
    if domain.dimension != 2:
        raise InputError(f"{path}: GeoJSON holds two coordinates, not {domain.dimension}. Use CSV.")
    if isinstance(domain, Region) or not points:
        return
    reach = np.abs(domain.center) + domain.half_widths / domain.scale
    if reach.max() > 360 and (np.abs(np.array(points, np.float64)) <= (180, 90)).all():
        raise InputError(
            f"{path} is GeoJSON in degrees, but the domain is in other units. Give the sites as "
            "CSV, in the coordinates of the data."
        )
