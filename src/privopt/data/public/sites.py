"""Reading lists of sites. They are public, so a bad cell is an error that quotes it."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from privopt.data.domains import Domain, RowStatus
from privopt.data.formats.files import File, as_file
from privopt.data.formats.header import (
    DECORATION,
    LATITUDE_NAMES,
    LONGITUDE_NAMES,
    POINT_NAMES,
    Names,
    Selector,
    axis_columns,
    column_names,
    frame_names,
    in_words,
    is_packed,
    plain,
)
from privopt.data.geo.layers import RECORD, is_geo_frame
from privopt.data.public.decoding import check_decoded
from privopt.data.public.site_json import read_json
from privopt.data.public.site_layers import is_layer, layer_points, layer_table
from privopt.data.region import KM_PER_UNIT, Region, reading_in
from privopt.errors import InputError, within_memory
from privopt.numerics.arrays import Floats
from privopt.privacy.storage import FilePath

if TYPE_CHECKING:
    from privopt.data.parsing import Marks
    from privopt.data.public.listing import Listing

GEOJSON_SUFFIXES = (".geojson", ".json")
# A spreadsheet runs a cell that starts with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NAME_COLUMNS = ("name", "site", "site name", "label", "id", "site id")
CAPACITY_COLUMNS = (
    "capacity",
    "capacities",
    "cap",
    "max capacity",
    "maximum capacity",
    "site capacity",
    "total capacity",
)
# Any other column that speaks of capacity may be a limit, or the share of one that is in use.
CAPACITY_WORDS = re.compile(r"[ck]apa[cz]i[td]")
NOT_PEOPLE = re.compile(r"%|000|thousand|million|[(\[]k[)\]]")
# A column that is left over is not taken for the names if it speaks of money.
COST_WORDS = re.compile(r"cost|price|budget|capex|opex|^rent")
# A site may lie outside the domain, as a regional hospital does, by this much. A lost minus sign,
# a failed address at (0, 0), or degrees among metres mostly put it farther.
FAR_KM, FAR_DIAMETERS = 1000, 3
# How data frames spell a blank.
MISSING_CELLS = ("None", "nan", "<NA>")
# Columns that are never coordinates, among them those that privopt writes.
OTHER_COLUMNS = {
    *map(plain, NAME_COLUMNS + CAPACITY_COLUMNS),
    *("people", "status", "point", RECORD, ""),
}


class _Cell(str):
    """A file's text. Wherever it is taken, it keeps what that file means by 1,234 and 1.234."""

    marks: "Marks"

    @classmethod
    def of(cls, text: str, marks: "Marks") -> str:
        if "." not in text and "," not in text:
            return text
        cell = cls(text)
        cell.marks = marks
        return cell


def cell_numbers(cells: Sequence[str]) -> Floats:
    """One of a list's `columns` as numbers, with NaN for a cell that is no clear number."""
    from privopt.data.parsing import Marks, from_objects, numbers

    marks = [cell.marks if isinstance(cell, _Cell) else Marks() for cell in cells]
    column, values = from_objects(map(str, cells)), np.empty(len(cells))
    for each in set(marks):
        own = np.array([one == each for one in marks])
        values[own] = numbers(column, each)[0][own]
    return values


@dataclass(frozen=True, eq=False)
class Sites:
    r"""A public list of sites, as `read_sites` returns it.

    It can be passed wherever an array of sites is expected, and ``len`` gives the number of sites.

    Attributes
    ----------
    points : ndarray of shape (n_sites, dimension)
        The coordinates, in the domain's order.
    names : tuple of str
        The names. A site that has none is called by its number, counting from 1.
    capacity : ndarray of shape (n_sites,), or None
        The most people that each site can serve, which is infinite where the cell is blank. It is
        None if the list has no capacity column.
    columns : dict of str to tuple of str
        The cells of every column but the coordinates, as text.
    source : Path or None
        The file that the list came from, if there was just one.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("plots.csv").write_text("name,x1,x2,rent\nMill,1,2,900\nFord,3,4,750\n")
    >>> plots = po.read_sites("plots.csv", po.Box([0, 0], [5, 5]), columns=["x1", "x2"])
    >>> len(plots), plots.columns["rent"]
    (2, ('900', '750'))
    """

    points: Floats
    names: tuple[str, ...]
    capacity: Floats | None = None
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    source: Path | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.points)


def read_sites(
    source: File | FilePath,
    domain: Domain,
    columns: Collection[str] | None = None,
    *,
    crs: Any = None,
) -> Sites:
    r"""Read a public list of sites, with any names and capacities.

    :doc:`/reference/site-lists` says how the columns are found.

    Parameters
    ----------
    source : path or File
        A table such as CSV, a workbook or Parquet; a GIS file; or a JSON list of objects.
    domain : Domain
        The domain of the release that the sites are for, such as ``cs.domain``.
    columns : list of str, optional
        The coordinate columns, in the domain's order. In a `Region`, the usual names for longitude
        and latitude, or for a column of whole points, are found without it.
    crs : str, optional
        The coordinate system of a list that declares none and is not in degrees, such as
        "EPSG:2263".

    Returns
    -------
    Sites
        Every site in the list, whatever its status.

    Raises
    ------
    InputError
        If a cell cannot be read, or a site is implausibly far outside the domain. The message
        gives the line.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("plots.csv").write_text("name,lat,lon,capacity\nMill,50.2,10.1,800\n")
    >>> plots = po.read_sites("plots.csv", po.Region(west=10, south=50, east=11, north=51))
    >>> plots.names, plots.points.tolist(), plots.capacity.tolist()
    (('Mill',), [[10.1, 50.2]], [800.0])
    """
    # Imported here, so that writing sites does not wait for Arrow.
    from privopt.data.coordinates import is_projected
    from privopt.data.formats.readers import marks_for
    from privopt.data.parsing import Marks
    from privopt.data.public.listing import Listing

    file, selector = as_file(source), _Coordinates(domain, axis_columns(columns, domain) or ())
    blocks, names, limited, records = [], list[str](), False, list[dict[str, str]]()
    stated, in_degrees = reading_in(domain, crs), reading_in(domain, None)
    for path in (paths := file.paths()):
        if path.suffix.lower() in GEOJSON_SUFFIXES:
            with within_memory(path):
                listing = Listing(path, *read_json(file, path, selector, stated))
        elif is_layer(path, domain):
            listing = Listing(path, *layer_table(path, stated, file.layer))
        else:
            listing = _listing(file, path, selector, _WholePoints(domain, columns))
        # The points of a map have been converted already.
        is_map = all(place.startswith("feature") for place in listing.rows)
        converted = is_map or (is_projected(stated) and _is_in_degrees(file, listing, in_degrees))
        domain = in_degrees if converted else stated
        points = listing.points(domain, listing.marks(file, domain))
        places = [f"{path}, {place}" for place in listing.rows]
        _refuse_swapped(places, points, domain)
        if len(points):
            _refuse_far(places, domain.check_points(points, f"The sites in {path}"), domain)

        others = _other_columns(listing.header, listing.positions)
        name_at = _name_column(listing.header, listing.positions)
        capacity_at = _capacity_column(listing.header, listing.positions)
        capacity = np.full(len(points), np.inf)
        if capacity_at is not None:
            marks = marks_for(file, None) if file.decimal else Marks("unknown", "unknown")
            capacity, limited = listing.numbers(capacity_at, marks, blank=np.inf), True
        blocks.append(np.column_stack([points, capacity]))
        marks = listing.marks(file, None)
        for place, row in zip(places, listing.rows.values(), strict=True):
            names.append("" if name_at is None else _name(row[name_at], place))
            records.append({name: _Cell.of(row[at].strip(), marks) for name, at in others.items()})
    if not names:
        raise InputError(f"{', '.join(file.patterns)} lists no sites.")
    numbers = np.vstack(blocks)
    headings = dict.fromkeys(name for record in records for name in record)
    cells = {name: tuple(record.get(name, "") for record in records) for name in headings}
    limits, only = numbers[:, -1] if limited else None, paths[0] if len(paths) == 1 else None
    return Sites(numbers[:, :-1], _numbered(names), limits, cells, only)


def _is_in_degrees(file: File, listing: "Listing", region: Domain) -> bool:
    """One `crs` serves all a command's lists. Feet or metres never fall in a region as degrees."""
    with suppress(InputError):
        points = listing.points(region, listing.marks(file, region))
        inside = (region.clean(points)[1] <= RowStatus.CLIPPED).any()
        return bool(inside and (np.abs(points) <= (360, 90)).all())
    return False


def _other_columns(header: Sequence[str], coordinates: Sequence[int]) -> dict[str, int]:
    """A repeated name is left out, since either column could be meant."""
    return {
        name.strip(): at
        for at, name in enumerate(header)
        if name.strip() and at not in coordinates and header.count(name) == 1
    }


def _listing(file: File, path: Path, axes: "_Coordinates", whole: Selector) -> "Listing":
    """Whole points are looked for last, since a title such as "Location" passes for their name."""
    from privopt.data.public.listing import read_listing

    try:
        return read_listing(file, path, axes, axes.domain.dimension)
    except InputError:
        with suppress(InputError):
            return read_listing(file, path, whole, axes.domain.dimension)
        raise


def check_sites(points: ArrayLike, domain: Domain, argument: str) -> Floats:
    """Sites that come from no file, as a (k, d) array. None may lie far outside the domain."""
    if is_geo_frame(points):
        points = layer_points(points, domain)[1]
    checked = domain.check_points(points, argument)
    _refuse_far([f"{argument}, row {row + 1}" for row in range(len(checked))], checked, domain)
    return checked


def frame_coordinates(
    frame: Any, domain: Domain, columns: Collection[str] | None
) -> list[str] | None:
    """The names of the columns in which a file like this data frame would have its coordinates."""
    if is_geo_frame(frame) and isinstance(domain, Region):
        return [str(frame.geometry.name)]
    header = list(map(str, _keys(frame)))
    positions = _Coordinates(domain, axis_columns(columns, domain) or ()).match(header)
    positions = positions or _WholePoints(domain, columns).match(header)
    return None if positions is None else [header[at] for at in positions]


def frame_points(frame: Any, domain: Domain, columns: Collection[str] | None) -> Any:
    """Names come before position, since frames often put latitude first."""
    from privopt.data.sources.opening import read_coordinates

    if is_geo_frame(frame) and isinstance(domain, Region):
        return layer_points(frame, domain)[1]
    for names in (columns, None):
        with suppress(InputError):
            return read_coordinates(frame, domain, names)
    return frame


def frame_sites(frame: Any, points: Floats, coordinates: Sequence[str] | None) -> Sites:
    """A data frame's `points`, with the names and capacities that it would have as a file."""
    from privopt.data.parsing import Marks, from_objects, numbers

    keys = _keys(frame)
    header = list(map(str, keys))

    def cells(at: int) -> list[str]:
        return [_as_text(cell) for cell in np.asarray(frame[keys[at]], dtype=object)]

    names, capacity, others = [""] * len(points), None, {}
    if coordinates is not None:
        positions = [header.index(name) for name in coordinates]
        others = {name: tuple(cells(at)) for name, at in _other_columns(header, positions).items()}
        if (at := _name_column(header, positions)) is not None:
            names = [_name(cell, "The data frame") for cell in cells(at)]
        if (at := _capacity_column(header, positions)) is not None:
            stored = np.asarray(frame[keys[at]]).dtype.kind == "f"
            marks = Marks("unknown", "fraction" if stored else "unknown")
            capacity, has_text = numbers(from_objects(cells(at)), marks)
            if has_text.any():
                raise InputError(
                    f"The capacity column has the text {cells(at)[has_text.argmax()][:40]!r}. "
                    "Convert it to numbers, with blanks for no limit."
                )
            capacity = np.where(np.isnan(capacity), np.inf, capacity)
    return Sites(points, _numbered(names), capacity, others)


def _keys(frame: Any) -> list[Any]:
    return frame_names(frame) or list(frame.columns)


def _as_text(cell: object) -> str:
    """A frame's cell as its file had it. One blank turns a column of whole numbers into floats."""
    if isinstance(cell, str):
        return cell
    return "" if str(cell) in MISSING_CELLS else str(cell).removesuffix(".0")


def _numbered(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name or str(number) for number, name in enumerate(names, 1))


def _bare(name: str) -> str:
    return plain(DECORATION.sub("", name))


def _capacity_column(header: Sequence[str], coordinates: Sequence[int]) -> int | None:
    others = {at: name for at, name in enumerate(header) if at not in coordinates}
    usual = set(map(plain, CAPACITY_COLUMNS))
    found = [
        at
        for at, name in others.items()
        if _bare(name) in usual and not NOT_PEOPLE.search(plain(name))
    ]
    if len(found) == 1:
        return found[0]
    if unclear := found or [
        at for at, name in others.items() if CAPACITY_WORDS.search(plain(name))
    ]:
        named = in_words([header[at] for at in unclear])
        raise InputError(
            f"It is unclear whether to take capacities from {named}. "
            "Call just one column 'capacity', if it holds the most people at each site. "
            "Otherwise remove or rename it."
        )
    return None


def _name_column(header: Sequence[str], coordinates: Sequence[int]) -> int | None:
    """A column with a usual name, else one like "Clinic name", else the only one left over.

    That last one is not taken if it holds costs.
    """
    if (usual := Names(header).find(*NAME_COLUMNS)) is not None:
        return usual
    spare = [
        at
        for at, name in enumerate(header)
        if at not in coordinates and _bare(name) not in OTHER_COLUMNS
    ]
    if likely := [at for at in spare if plain(header[at]).endswith("name")]:
        return likely[0] if len(likely) == 1 else None
    return spare[0] if len(spare) == 1 and not COST_WORDS.search(plain(header[spare[0]])) else None


def _name(cell: str, place: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    check_decoded(cell, place)
    return cell.strip().removeprefix("'") if cell[1:].startswith(FORMULA_STARTS) else cell.strip()


@dataclass(frozen=True)
class _Coordinates(Selector):
    domain: Domain
    columns: tuple[str, ...]

    def match(self, header: Sequence[str]) -> list[int] | None:
        names = Names(header)
        attempts = [[(column, *_synonyms(column)) for column in self.columns]]
        if isinstance(self.domain, Region):
            attempts.append([LONGITUDE_NAMES, LATITUDE_NAMES])
        else:  # As the sites of a release without names are saved.
            attempts.append([(f"x{axis + 1}",) for axis in range(len(self.columns))])
        for attempt in attempts:
            found = {at: None for choices in attempt if (at := names.find(*choices)) is not None}
            if len(found) == self.domain.dimension:
                return list(found)
        if self.columns or isinstance(self.domain, Region):
            return None
        others = [at for at, name in enumerate(header) if _bare(name) not in OTHER_COLUMNS]
        if "status" in header:  # A saved plan, whose loads may be weights.
            others = [at for at in others if header[at] != "weight"]
        return others if len(others) == self.domain.dimension else None

    def describe(self) -> str:
        if isinstance(self.domain, Region):
            return "columns called longitude and latitude"
        if self.columns:
            return "the columns " + ", ".join(map(repr, self.columns))
        return f"exactly {self.domain.dimension} columns of coordinates"


@dataclass(frozen=True)
class _WholePoints(Selector):
    domain: Domain
    columns: Collection[str] | None

    def match(self, header: Sequence[str]) -> list[int] | None:
        named = column_names(self.columns) if is_packed(self.columns, self.domain) else None
        usual = POINT_NAMES if isinstance(self.domain, Region) else ()
        at = Names(header).find(*named or (), *usual)
        return None if at is None else [at]


def _synonyms(column: str) -> tuple[str, ...]:
    return next((kin for kin in (LONGITUDE_NAMES, LATITUDE_NAMES) if plain(column) in kin), ())


def _refuse_swapped(places: list[str], points: Floats, domain: Domain) -> None:
    if not isinstance(domain, Region):
        return
    if (swapped := domain.look_swapped(points, whole_list=True)).any():
        raise InputError(
            f"{places[int(swapped.argmax())]}: longitude and latitude look swapped. "
            "Put longitude first, or name the columns longitude and latitude."
        )


def _refuse_far(places: list[str], points: Floats, domain: Domain) -> None:
    """A national list may serve a city. But not if no site is near, or one has lost its sign."""
    nearest = domain.nearest_inside(points)
    gaps = domain.distance(np.linalg.norm(domain.embed(points) - domain.embed(nearest), axis=1))
    diameter = 2 * domain.unit_radius / domain.scale.min()
    on_earth = isinstance(domain, Region)
    far = gaps > (
        FAR_KM / KM_PER_UNIT[domain.length_unit] if on_earth else FAR_DIAMETERS * diameter
    )
    if on_earth and far.any() and not far.all():
        mirrors = (points * signs for signs in ([-1, 1], [1, -1], [-1, -1]))
        far &= np.any([domain.clean(mirror)[1] == RowStatus.USABLE for mirror in mirrors], axis=0)
    if far.any():
        at = int(far.argmax())
        raise InputError(
            f"{places[at]}: this site lies {gaps[at]:,.6g} {domain.length_unit} outside the "
            "domain. Check the signs, order and units of its coordinates, or leave it out."
        )
