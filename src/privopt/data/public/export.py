"""Writing public points, such as sites, as CSV or GeoJSON."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Domain
from privopt.data.formats.header import axis_columns
from privopt.data.public.sites import FORMULA_STARTS, GEOJSON_SUFFIXES
from privopt.data.region import Region
from privopt.errors import InputError
from privopt.privacy.storage import FilePath, write_atomically


def write_sites(
    path: FilePath,
    sites: ArrayLike,
    domain: Domain,
    columns: Collection[str] | None = None,
    properties: Mapping[str, Any] | None = None,
) -> None:
    """Save a list of sites as CSV or GeoJSON.

    In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    path : path
        A name that ends in ``.csv`` or, for a `Region`, ``.geojson``. Any file of that name is
        replaced in one step, so it is never left half written.
    sites : array-like of shape (n_sites, dimension)
        The coordinates.
    domain : Domain
        The domain that the sites are in, such as ``cs.domain``.
    columns : list of str, optional
        The names of the coordinate columns, by default x1, x2 and so on. In a `Region` they are
        always longitude and latitude.
    properties : dict, optional
        More columns. Each name maps to a list with one value for each site.

    See Also
    --------
    Plan.to_file : Saves a plan with its names, loads and catchments.

    Examples
    --------
    >>> town = po.Region(west=10, south=50, east=11, north=51)
    >>> po.write_sites("clinics.geojson", [[10.1, 50.2]], town, properties={"name": ["Mill"]})
    >>> po.read_sites("clinics.geojson", town).names
    ('Mill',)
    """
    check_format(path, domain)
    points = domain.check_points(sites, "sites").tolist()
    extras = {name: np.asarray(values).tolist() for name, values in (properties or {}).items()}
    if any(np.shape(values) != (len(points),) for values in extras.values()):
        raise InputError("Each of properties must have one value for each site.")
    details = [{name: values[at] for name, values in extras.items()} for at in range(len(points))]
    if Path(path).suffix.lower() in GEOJSON_SUFFIXES:
        content = _geojson(points, details)
    else:
        axes = axis_names(domain, columns)
        header = [*axes, *(f"site {name}" if name in axes else name for name in extras)]
        rows = ([*point, *more.values()] for point, more in zip(points, details, strict=True))
        content = csv_text([header, *rows])
    write_atomically(path, content.encode())


def check_format(path: FilePath, domain: Domain) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", *GEOJSON_SUFFIXES):
        raise InputError(f"{path} must end in .csv or .geojson.")
    if suffix != ".csv" and not isinstance(domain, Region):
        raise InputError(f"{path} must end in .csv: GeoJSON is for a region of the Earth.")


def axis_names(domain: Domain, columns: Collection[str] | None) -> list[str]:
    if isinstance(domain, Region):
        return ["longitude", "latitude"]
    return list(
        axis_columns(columns, domain) or (f"x{axis + 1}" for axis in range(domain.dimension))
    )


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """CSV in which a spreadsheet runs no cell as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    # Excel needs the byte order mark to read UTF-8.
    return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()


def pandas() -> Any:
    try:
        import pandas as pd  # type: ignore[import-untyped]
    except ImportError:
        raise InputError("This needs pandas. Install it, with: pip install pandas") from None
    return pd


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _geojson(points: list[list[float]], details: list[dict[str, Any]]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point},
            # JSON has no NaN or infinity.
            "properties": json.loads(json.dumps(more), parse_constant=lambda _: None),
        }
        for point, more in zip(points, details, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
