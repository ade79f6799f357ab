"""A plan's file. It lists the open sites, and then any that the plan closes."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from privopt.data.geo.layers import RECORD
from privopt.data.geo.writing import SUFFIXES as LAYER_SUFFIXES
from privopt.data.public.export import write_sites
from privopt.data.public.sites import GEOJSON_SUFFIXES
from privopt.errors import InputError
from privopt.privacy.storage import FilePath, as_path
from privopt.siting.export.record import records
from privopt.siting.solution import Solution

DETAILS, EXTRAS = ("name", "status"), ("capacity", RECORD)
# A shapefile's cell cannot hold a record, so it gets only this, which says that there was one.
LEFT_OUT = "not kept in a shapefile"


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", *GEOJSON_SUFFIXES, *LAYER_SUFFIXES):
        raise InputError(
            f"{path} must end in .csv or .geojson, or in one of {', '.join(LAYER_SUFFIXES)}."
        )


def write_plan(path: FilePath, plan: Solution) -> None:
    path, closed = as_path(path), plan.closed
    suffix, blanks = path.suffix.lower(), [None] * len(closed)
    check_suffix(path)
    extras: dict[str, list[Any]] = {}
    if plan.capacity is not None:
        limits = [None if math.isinf(limit) else float(f"{limit:.12g}") for limit in plan.capacity]
        extras["capacity"] = limits + blanks
    own = [LEFT_OUT] * len(plan.names) if suffix == ".shp" else records(plan, path.parent)
    extras[RECORD] = own + [""] * len(closed)
    points, names = np.vstack([plan.all_sites, closed.points]), [*plan.names, *closed.names]
    statuses = ["new"] * plan.k + ["existing"] * len(plan.existing) + ["closed"] * len(closed)
    if suffix in LAYER_SUFFIXES:
        from privopt.siting.export.layers import write_layers

        write_layers(path, plan, points, {"name": names, "status": statuses}, extras)
        return
    loads = [*plan.loads.tolist(), *plan.existing_loads.tolist(), *[0] * len(closed)]
    people = list(map(round, loads)) if sum(loads) >= 100 else loads
    details = {"name": names, "status": statuses, plan.summary.load_heading: people}
    write_sites(path, points, plan.summary.domain, plan.columns, details | extras)
