"""Reading lists of sites. They are public, so a bad cell is an error that quotes it."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from privopt.data.domains import Domain
from privopt.data.formats.files import File, as_file
from privopt.data.formats.header import (
    LATITUDE_NAMES,
    LONGITUDE_NAMES,
    Names,
    Selector,
    axis_columns,
    frame_names,
    plain,
)
from privopt.data.region import Region
from privopt.errors import InputError, within_memory
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import FilePath

GEOJSON_SUFFIXES = (".geojson", ".json")
# A spreadsheet runs a cell that starts with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NAME_COLUMNS = ("name", "site", "site name", "label", "id", "site id")
# How data frames spell a blank.
MISSING_CELLS = ("None", "nan", "<NA>")
# As in "Latitude (deg)".
UNITS = re.compile(r"[(\[][^()\[\]]*[)\]]\s*$")
# Columns that are never coordinates, among them those that privopt writes.
OTHER_COLUMNS = {*map(plain, NAME_COLUMNS), "capacity", "people", "status", "point", ""}


@dataclass(frozen=True, eq=False)
class Sites:
    """A list of sites, which can stand wherever a (k, d) array of them is expected.

    A site with no name is called by its number from 1. `capacity` is None if the list has no such
    column, and infinite where its cell is blank.
    """

    points: Floats
    names: tuple[str, ...]
    capacity: Floats | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.points)


def read_sites(
    source: File | FilePath, domain: Domain, columns: Collection[str] | None = None
) -> Sites:
    """Read sites from CSV, a workbook, Parquet or GeoJSON.

    Coordinates are found under `columns`, such as a coreset's, or under the usual names for
    longitude and latitude. A list with no header has only coordinates, in the domain's order.
    """
    # Imported here, so that writing sites does not wait for Arrow.
    from privopt.data.formats.readers import marks_for
    from privopt.data.parsing import Marks
    from privopt.data.public.listing import Listing, read_listing

    file, selector = as_file(source), _Coordinates(domain, axis_columns(columns, domain) or ())
    blocks, names, limited = [], list[str](), False
    for path in file.paths():
        if path.suffix.lower() in GEOJSON_SUFFIXES:
            with within_memory(path):
                listing = Listing(path, *_features(file, path, domain))
        else:
            listing = read_listing(file, path, selector, domain.dimension)
        marks = marks_for(file, domain, listing.separator)
        if not listing.separator:  # The format has numbers of its own, spelled with a point.
            marks = marks._replace(point="fraction")
        points = listing.matrix(listing.positions, marks)
        _refuse_swapped(path, list(listing.rows), points, domain)

        name_at = _name_column(listing.header, listing.positions)
        capacity_at = _capacity_column(listing.header, listing.positions)
        capacity = np.full(len(points), np.inf)
        if capacity_at is not None:
            marks = marks_for(file, None) if file.decimal else Marks("unknown", "unknown")
            capacity, limited = listing.numbers(capacity_at, marks, blank=np.inf), True
        blocks.append(np.column_stack([points, capacity]))
        names += ["" if name_at is None else _name(row[name_at]) for row in listing.rows.values()]
    if not names:
        raise InputError(f"{', '.join(file.patterns)} lists no sites.")
    numbers = np.vstack(blocks)
    return Sites(
        domain.check_points(numbers[:, :-1], f"The sites in {', '.join(file.patterns)}"),
        _numbered(names),
        numbers[:, -1] if limited else None,
    )


def frame_coordinates(
    frame: Any, domain: Domain, columns: Collection[str] | None
) -> list[str] | None:
    """The names of the columns in which a file like this data frame would have its coordinates."""
    header = list(map(str, _keys(frame)))
    positions = _Coordinates(domain, axis_columns(columns, domain) or ()).match(header)
    return None if positions is None else [header[at] for at in positions]


def frame_points(frame: Any, domain: Domain, columns: Collection[str] | None) -> Any:
    """Names come before position, since frames often put latitude first."""
    from privopt.data.sources.opening import read_coordinates

    for names in (columns, None):
        with suppress(InputError):
            return read_coordinates(frame, domain, names)
    return frame


def frame_sites(frame: Any, points: Floats, coordinates: Sequence[str] | None) -> Sites:
    """A data frame's `points`, with the names and capacities that it would have as a file."""
    keys = _keys(frame)
    header = list(map(str, keys))

    def cells(at: int) -> list[str]:
        return [_as_text(cell) for cell in np.asarray(frame[keys[at]], dtype=object)]

    names, capacity = [""] * len(points), None
    if coordinates is not None:
        positions = [header.index(name) for name in coordinates]
        if (at := _name_column(header, positions)) is not None:
            names = [_name(cell) for cell in cells(at)]
        if (at := _capacity_column(header, positions)) is not None:
            try:
                capacity = np.array([float(cell.strip() or "inf") for cell in cells(at)])
            except ValueError:
                raise InputError("The capacity column must hold numbers, or blanks.") from None
    return Sites(points, _numbered(names), capacity)


def _keys(frame: Any) -> list[Any]:
    return frame_names(frame) or list(frame.columns)


def _as_text(cell: object) -> str:
    """A frame's cell as its file had it. One blank turns a column of whole numbers into floats."""
    if isinstance(cell, str):
        return cell
    return "" if str(cell) in MISSING_CELLS else str(cell).removesuffix(".0")


def _numbered(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name or str(number) for number, name in enumerate(names, 1))


def _capacity_column(header: Sequence[str], coordinates: Sequence[int]) -> int | None:
    at = Names(header).find("capacity")
    return None if at in coordinates else at


def _name_column(header: Sequence[str], coordinates: Sequence[int]) -> int | None:
    """A column with a usual name, else one like "Clinic name", else the only one left over."""
    if (usual := Names(header).find(*NAME_COLUMNS)) is not None:
        return usual
    spare = [
        at
        for at, name in enumerate(header)
        if at not in coordinates and plain(name) not in OTHER_COLUMNS
    ]
    likely = [at for at in spare if plain(header[at]).endswith("name")] or spare
    return likely[0] if len(likely) == 1 else None


def _name(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell.strip().removeprefix("'") if cell[1:].startswith(FORMULA_STARTS) else cell.strip()


@dataclass(frozen=True)
class _Coordinates(Selector):
    domain: Domain
    columns: tuple[str, ...]

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names([name if name in self.columns else UNITS.sub("", name) for name in header])
        attempts = [[(column, *_synonyms(column)) for column in self.columns]]
        if isinstance(self.domain, Region):
            attempts.append([LONGITUDE_NAMES, LATITUDE_NAMES])
        for attempt in attempts:
            found = {at: None for choices in attempt if (at := names.find(*choices)) is not None}
            if len(found) == self.domain.dimension:
                return list(found)
        if self.columns or isinstance(self.domain, Region):
            return None
        others = [at for at, name in enumerate(header) if plain(name) not in OTHER_COLUMNS]
        return others if len(others) == self.domain.dimension else None

    def describe(self) -> str:
        if isinstance(self.domain, Region):
            return "columns called longitude and latitude"
        if self.columns:
            return "the columns " + ", ".join(map(repr, self.columns))
        return f"exactly {self.domain.dimension} columns of coordinates"


def _synonyms(column: str) -> tuple[str, ...]:
    return next((kin for kin in (LONGITUDE_NAMES, LATITUDE_NAMES) if plain(column) in kin), ())


def _features(
    file: File, path: Path, domain: Domain
) -> tuple[list[str], list[int], dict[str, list[str]]]:
    """A GeoJSON file as a header, the positions of the coordinates, and rows."""
    if domain.dimension != 2:
        raise InputError(f"{path}: GeoJSON holds two coordinates, not {domain.dimension}. Use CSV.")
    rows = {}
    try:
        with file.open_text(path) as text:
            content = json.load(text)
        for number, feature in enumerate(content.get("features", [content]), 1):
            shape = feature.get("geometry", feature) or {}
            if shape.get("type") not in ("Point", "MultiPoint"):
                raise InputError(f"{path}, feature {number}: a site must be a Point.")
            given = {plain(key): value for key, value in (feature.get("properties") or {}).items()}
            labels = [*(given.get(plain(key)) for key in NAME_COLUMNS), feature.get("id"), ""]
            name = next(label for label in labels if label is not None)
            single = shape["type"] == "Point"
            for part, point in enumerate(
                [shape["coordinates"]] if single else shape["coordinates"]
            ):
                place = f"feature {number}" + ("" if single else f", point {part + 1}")
                rows[place] = list(map(str, [point[0], point[1], name, given.get("capacity")]))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not GeoJSON with Point features ({error}).") from None
    limited = any(row[3] != "None" for row in rows.values())
    return ["x", "y", "name", "capacity" if limited else ""], [0, 1], rows


def _refuse_swapped(path: Path, places: list[str], points: Floats, domain: Domain) -> None:
    if not isinstance(domain, Region):
        return
    if (swapped := domain.look_swapped(points, whole_list=True)).any():
        raise InputError(
            f"{path}, {places[int(swapped.argmax())]}: longitude and latitude look swapped. "
            "Put longitude first, or name the columns longitude and latitude."
        )
