"""Coordinate systems. One is held as text that pyproj reads, so it can be hashed and pickled."""

import json
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats

DEGREES = "OGC:CRS84"
# The EPSG codes of WGS 84, and of NAD83, ETRS89 and GDA94, which are within two metres of it.
DEGREE_CODES = (4326, 4979, 4269, 4258, 4283)
# Stands for a point that its system cannot place on the Earth. No region holds it.
NOWHERE = 1e9


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f"This needs {name}. Install it with pip install 'privopt[geo]'."
        ) from None


def as_system(crs: Any) -> str | None:
    """From a name, an EPSG code, WKT, PROJJSON or pyproj's CRS. DEGREES needs no pyproj."""
    if crs is None:
        return None
    crs = crs.to_json_dict() if hasattr(crs, "to_json_dict") else crs
    text = json.dumps(crs) if isinstance(crs, dict) else str(crs)
    name = crs.get("id", {}).get("code") if isinstance(crs, dict) else text.rpartition(":")[2]
    return DEGREES if str(name) in ("CRS84", *map(str, DEGREE_CODES)) else text


def settle(declared: Any, stated: Any) -> str | None:
    """The system that an input declares, or else the one that the caller states."""
    declared, stated = as_system(declared), as_system(stated)
    if declared and stated and declared != stated:
        first, second = (_transformer(each).source_crs for each in (declared, stated))
        same_code = epsg_code(declared) and epsg_code(declared) == epsg_code(stated)
        if not (same_code or first.equals(second, ignore_axis_order=True)):
            raise InputError(
                f"The input declares its coordinate system as {first.name}, but crs is "
                f"{second.name}. Leave crs out, or mend the input's declaration."
            )
    return declared or stated


@lru_cache(maxsize=32)
def epsg_code(system: str) -> int:
    """0 if it has none."""
    _transformer(system)  # It explains a system that is not known.
    code = library("pyproj").CRS(system).to_epsg() or 0
    return DEGREE_CODES[0] if system == DEGREES or code in DEGREE_CODES else code


def to_degrees(points: Floats, system: str | None) -> Floats:
    """(n, 2) points, easting first. Each result depends on its own row alone, and none raises."""
    if system in (None, DEGREES):
        return points
    # pyproj takes another path for one point, which warns. So there are always more.
    padded = np.vstack([points, np.zeros((2, 2))])
    _stay_offline()
    degrees = np.column_stack(_transformer(system).transform(*padded.T))[:-2]
    degrees[~np.isfinite(degrees).all(axis=1)] = NOWHERE
    degrees[~np.isfinite(points).all(axis=1)] = np.nan
    return degrees


def _stay_offline() -> None:
    """PROJ would fetch the tiles of a grid that hold the points, and so tell where they are.

    The setting is each thread's own.
    """
    library("pyproj.network").set_network_enabled(False)


@lru_cache(maxsize=32)
def _transformer(system: str) -> Any:
    pyproj = library("pyproj")
    _stay_offline()
    try:
        source = pyproj.CRS(system)
        if source.is_projected or source.is_geographic:
            return pyproj.Transformer.from_crs(source, DEGREES, always_xy=True)
    except pyproj.exceptions.ProjError:
        pass
    raise InputError(
        f"{system[:60]!r} is no known coordinate system for maps of the Earth. Name one by its "
        "code, as in crs='EPSG:2263'."
    )
