"""Points as GIS software writes them, in WKT and WKB. Each result depends on its own cell alone."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from privopt.data import parsing
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints

WKT = (
    r"(?i)^(?:SRID=(?P<system>\d{1,9});)?\s*POINT\s*Z?M?\s*"
    r"(?:\(\s*(?P<x>[^\s,]+)\s+(?P<y>[^\s,]+)(?:\s+[^\s,]+){0,2}\s*\)|EMPTY)$"
)
# As PostGIS writes WKB in a CSV file.
HEXADECIMAL = r"^0[01](?:[0-9A-Fa-f]{2}){20,40}$"
# The EPSG codes of WGS 84, and of NAD83, ETRS89 and GDA94, which are within two metres of it.
# A cell with no code has 0.
DEGREE_SYSTEMS = (0, 4326, 4979, 4269, 4258, 4283)
NOT_DEGREES = (
    "The geometry's coordinate system is not degrees of longitude and latitude. Convert it, as "
    "with to_crs(4326) in GeoPandas, or give a Box in its own units for the domain."
)


def from_wkt(text: pa.Array) -> tuple[Floats, Ints, Flags]:
    """(n, 2) points, the code of each one's coordinate system, and which cells are points."""
    found = pc.extract_regex(text, WKT)
    system, *axes = (parsing.numbers(part, parsing.Marks())[0] for part in found.flatten())
    codes = np.nan_to_num(system).astype(np.int64)
    return np.column_stack(axes), codes, parsing.as_flags(found.is_valid())


def from_wkb(cells: pa.Array) -> tuple[Floats, Ints, Flags]:
    """The same for bytes, as ISO or PostGIS lays them out: byte order, type, any code, x and y."""
    cells = cells.cast(pa.large_binary()).fill_null(b"")
    _, ends, content = cells.buffers()
    offsets = np.frombuffer(ends, np.int64, len(cells) + 1, 8 * cells.offset)
    starts, sizes = offsets[:-1], np.diff(offsets)
    # With a margin to read into after a short cell, which its size then rules out.
    data = np.append(np.frombuffer(content, np.uint8)[offsets[0] : offsets[-1]], np.zeros(32, "u1"))
    starts = starts - offsets[0]

    def numbers(places: Ints, kind: str) -> NDArray[Any]:
        raw = np.lib.stride_tricks.sliding_window_view(data, np.dtype(kind).itemsize)[places]
        return np.where(data[starts] == 1, raw.view(f"<{kind}")[:, 0], raw.view(f">{kind}")[:, 0])

    kinds = numbers(starts + 1, "u4").astype(np.int64)
    coded = (kinds & 2**29) > 0
    first = 5 + 4 * coded
    is_point = (data[starts] <= 1) & np.isin(kinds % 2**29, (1, 1001, 2001, 3001))
    is_point &= np.isin(sizes - first, (16, 24, 32))
    points = np.column_stack([numbers(starts + first + skip, "f8") for skip in (0, 8)])
    return points, np.where(coded, numbers(starts + 5, "u4"), 0), is_point


def from_hexadecimal(text: pa.Array) -> tuple[Floats, Ints, Flags]:
    cells = pc.if_else(pc.match_substring_regex(text, HEXADECIMAL), text, None).to_pylist()
    return from_wkb(pa.array([cell and bytes.fromhex(cell) for cell in cells], pa.large_binary()))


def declared_system(source: Any) -> Any:
    """What a frame's column, or an Arrow schema of its first, says of its coordinate system."""
    places: tuple[Callable[[], Any], ...] = (
        lambda: source.array.crs.to_json_dict(),  # GeoPandas
        lambda: json.loads(source.dtype.ext_metadata())["crs"],  # Polars
        lambda: json.loads(source.metadata[b"geo"])["columns"][source.names[0]]["crs"],
        lambda: json.loads(source.field(0).metadata[b"ARROW:extension:metadata"])["crs"],
        lambda: json.loads(source.types[0].__arrow_ext_serialize__())["crs"],
    )
    for place in places:
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            return place()
    return None


def require_degrees(system: Any) -> None:
    """`system` is PROJJSON, a name such as "EPSG:4326", or None. It is layout, and no cell."""
    match system:
        case {"source_crs": horizontal} | {"components": [horizontal, *_]}:
            require_degrees(horizontal)
        case {"type": "GeographicCRS", "coordinate_system": {"axis": [{"unit": "degree"}, *_]}}:
            if "prime_meridian" in system.get("datum", ()):  # It is not Greenwich.
                raise InputError(NOT_DEGREES)
        case None:
            pass
        case _ if str(system).rpartition(":")[2] not in ("CRS84", *map(str, DEGREE_SYSTEMS)):
            raise InputError(NOT_DEGREES)
