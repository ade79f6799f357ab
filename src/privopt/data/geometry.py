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
from privopt.data.geo.systems import DEGREES, as_system
from privopt.numerics.arrays import Flags, Floats, Ints

WKT = (
    r"(?i)^(?:SRID=(?P<system>\d{1,9});)?\s*POINT\s*Z?M?\s*"
    r"(?:\(\s*(?P<x>[^\s,]+)\s+(?P<y>[^\s,]+)(?:\s+[^\s,]+){0,2}\s*\)|EMPTY)$"
)
# As PostGIS writes WKB in a CSV file.
HEXADECIMAL = r"^0[01](?:[0-9A-Fa-f]{2}){20,40}$"
WKB_MULTIPOINTS = (4, 1004, 2004, 3004)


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
    data = np.append(np.frombuffer(content, np.uint8)[offsets[0] : offsets[-1]], np.zeros(40, "u1"))
    starts = starts - offsets[0]

    def numbers(places: Ints, kind: str) -> NDArray[Any]:
        raw = np.lib.stride_tricks.sliding_window_view(data, np.dtype(kind).itemsize)[places]
        return np.where(data[starts] == 1, raw.view(f"<{kind}")[:, 0], raw.view(f">{kind}")[:, 0])

    kinds = numbers(starts + 1, "u4").astype(np.int64)
    coded = (kinds & 2**29) > 0
    first = 5 + 4 * coded
    systems = np.where(coded, numbers(starts + 5, "u4"), 0)
    # GIS software often wraps each point as a MultiPoint of one. Its count and a header follow.
    wrapped = np.isin(kinds % 2**29, WKB_MULTIPOINTS) & (numbers(starts + first, "u4") == 1)
    kinds, first = kinds - 3 * wrapped, first + 9 * wrapped
    is_point = (data[starts] <= 1) & np.isin(kinds % 2**29, (1, 1001, 2001, 3001))
    is_point &= np.isin(sizes - first, (16, 24, 32))
    points = np.column_stack([numbers(starts + first + skip, "f8") for skip in (0, 8)])
    return points, systems, is_point


def from_hexadecimal(text: pa.Array) -> tuple[Floats, Ints, Flags]:
    cells = pc.if_else(pc.match_substring_regex(text, HEXADECIMAL), text, None).to_pylist()
    return from_wkb(pa.array([cell and bytes.fromhex(cell) for cell in cells], pa.large_binary()))


def declared_system(source: Any) -> Any:
    """What a frame's column, or an Arrow schema of its first, says of its coordinate system."""
    places: tuple[Callable[[], Any], ...] = (
        lambda: source.array.crs.to_json_dict(),  # GeoPandas
        lambda: json.loads(source.dtype.ext_metadata())["crs"],  # Polars
        lambda: json.loads(source.metadata[b"geo"])["columns"][source.names[0]].get("crs", DEGREES),
        lambda: json.loads(source.field(0).metadata[b"ARROW:extension:metadata"])["crs"],
        lambda: json.loads(source.types[0].__arrow_ext_serialize__())["crs"],
    )
    for place in places:
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            return place()
    return None


def primary_column(schema: pa.Schema) -> str | None:
    """The name of a GeoParquet table's geometry."""
    with suppress(LookupError, TypeError, ValueError):
        return str(json.loads(schema.metadata[b"geo"])["primary_column"])
    return None


def declaring(column: Any, system: Any) -> Any:
    """An Arrow column of points with this system in its type, where slicing does not lose it."""
    if system is None:
        return column
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    return _Declared(column.type, json.dumps({"crs": as_system(system)}).encode()).wrap_array(
        column
    )


class _Declared(pa.ExtensionType):  # type: ignore[misc]
    def __init__(self, storage: pa.DataType, metadata: bytes) -> None:
        self._metadata = metadata
        super().__init__(storage, "privopt.points")

    def __arrow_ext_serialize__(self) -> bytes:
        return self._metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, metadata: bytes) -> "_Declared":
        return cls(storage, metadata)
