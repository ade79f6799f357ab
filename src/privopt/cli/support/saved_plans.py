"""Saving a plan as a list of sites, from which later questions get the plan's own figures.

Coordinates and capacities have their usual columns. The last column has a record in JSON of what
else the figures depend on: the objective, the table of travel costs, the sites that were chosen
under simulated noise, which an interval needs (see siting/optimism.py), and the unused sites, which
a report shows. Those sites are dealt out among the rows, so the rows may be sorted.
"""

import json
import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import privopt as po
from privopt.cli.support.destinations import Inputs, check_layers_output, check_sites_output
from privopt.cli.support.travel_files import TravelFile
from privopt.data.formats.header import plain
from privopt.data.geo.layers import library
from privopt.data.geo.writing import SUFFIXES as LAYER_SUFFIXES
from privopt.errors import InputError
from privopt.privacy.storage import MALFORMED
from privopt.siting import serving
from privopt.siting.lists import as_sites, shortlist_of
from privopt.siting.objective import Objective
from privopt.siting.optimism import Trial
from privopt.siting.plan import Plan
from privopt.siting.summary import Summary, fingerprint, wholes
from privopt.siting.trips import Placement, Shortlist, Trips

DETAILS, RECORD = ("name", "status", "people"), "privopt"
EXTRAS = ("capacity", RECORD)
# A shapefile's cell cannot hold a record, so it gets only this, which says that there was one.
LEFT_OUT = "not kept in a shapefile"
# A spreadsheet cuts a longer cell short. A plan with too many candidates is saved without them.
LONGEST_CELL = 32_767


def check_plan_output(path: Path, inputs: Inputs, coreset: "po.Coreset") -> None:
    if path.suffix.lower() in LAYER_SUFFIXES and isinstance(coreset.domain, po.Region):
        check_layers_output(path, inputs, RECORD)
    elif path.suffix.lower() in (".csv", ".geojson", ".json", *LAYER_SUFFIXES):
        check_sites_output(path, inputs, coreset.domain, DETAILS, EXTRAS)
    else:
        raise InputError(
            f"{path} must end in .csv or .geojson, or in one of {', '.join(LAYER_SUFFIXES)}."
        )


def save_plan(path: Path, coreset: "po.Coreset", plan: Plan, table: TravelFile | None) -> None:
    extras: dict[str, Any] = {}
    if plan.capacity is not None:
        extras["capacity"] = [None if math.isinf(x) else float(f"{x:.12g}") for x in plan.capacity]
    extras[RECORD] = _records(plan, table.record(path.parent) if table else None)
    if path.suffix.lower() == ".shp":
        extras[RECORD] = [LEFT_OUT] * len(plan.names)
    if path.suffix.lower() in LAYER_SUFFIXES:
        from privopt.siting.layers import write_plan

        write_plan(path, plan, extras)
        return
    loads = np.append(plan.loads, plan.existing_loads).tolist()
    people = list(map(round, loads)) if sum(loads) >= 100 else loads
    statuses = ["new"] * plan.k + ["existing"] * len(plan.existing)
    details = dict(zip(DETAILS, (plan.names, statuses, people), strict=True))
    po.write_sites(path, plan, coreset.domain, coreset.columns, details | extras)


def is_saved_layers(path: str) -> bool:
    """Whether it is a GeoPackage with the layers of a plan."""
    if path.lower().endswith(".gpkg") and Path(path).is_file():
        with suppress(RuntimeError):
            layers = library("pyogrio").list_layers(Path(path).absolute())
            return {"sites", "catchments"} <= {name for name, _ in layers}
    return False


def _records(plan: Plan, travel: dict[str, Any] | None) -> list[str]:
    count = len(plan.names)
    shared = {
        "release": _release(plan.summary),
        "people": _people(plan.summary),
        "rows": count,
        "objective": [plan.objective, plan.radius, plan.quantile],
        "travel": travel,
        "anywhere": plan.shortlist.anywhere,
    }
    reruns = [
        [run, rerun.labels[at] if travel and rerun.labels else None, *point]
        for run, rerun in enumerate(plan.placement.reruns)
        for at, point in enumerate(rerun.points.tolist())
    ]
    names, statuses, amounts, unused, _ = plan.shortlist
    costs = [None if math.isnan(cost) else cost for cost in amounts.tolist()]
    passed = [
        [names[at], statuses[at], costs[at], None if math.isinf(limit) else limit, *point]
        for at, (limit, point) in enumerate(
            zip(unused.capacity.tolist(), unused.points.tolist(), strict=True), count
        )
    ]

    def cells(others: list[Any]) -> list[str]:
        own = (
            {"reruns": reruns[row::count], "unused": others[row::count], "cost": costs[row]}
            for row in range(count)
        )
        return [json.dumps(shared | record, separators=(",", ":")) for record in own]

    whole = cells(passed)
    return whole if max(map(len, whole)) <= LONGEST_CELL else cells([])


def _release(summary: Summary) -> str:
    return f"{fingerprint(wholes(summary)[-1].to_arrays()):x}"


def _people(summary: Summary) -> str:
    """Enough to tell a release's views apart, and the same on every machine."""
    weights = summary.weighted_points()[1]
    return f"{weights.sum():.7g}"


class SavedPlan(Plan):
    """As much of a plan as questions read."""

    def __init__(
        self, summary: Summary, placement: Placement, goal: Objective, shortlist: Shortlist
    ) -> None:
        vars(self).update(
            sites=placement.points,
            existing=placement.points[:0],
            names=placement.labels,
            objective=goal.name,
            radius=goal.radius,
            quantile=goal.quantile,
            summary=summary,
            placement=placement,
            shortlist=shortlist,
        )

    @cached_property
    def trips(self) -> Trips | None:
        goal = Objective(self.objective, self.radius, self.quantile)
        return serving.serve(self.summary, self.placement, goal)


def restored(
    coreset: "po.Coreset", sites: "po.Sites", path: Path, table: TravelFile | None, straight: bool
) -> "po.Sites | SavedPlan":
    """The plan that these sites were saved from, under any `table`; or else the open sites."""
    columns = {plain(name): cells for name, cells in sites.columns.items()}
    cells = [cell for cell in columns.get(RECORD, ()) if cell]
    sites, summary = as_sites(sites, str(path), coreset.domain, coreset.columns), coreset.summary
    if not cells:
        return sites
    capacity = np.full(len(sites), np.inf) if sites.capacity is None else sites.capacity
    placement = Placement(sites.points, sites.names, capacity)
    try:
        records = [dict(json.loads(cell)) for cell in cells]
        reruns = [site for record in records for site in record.pop("reruns")]
        unused = [site for record in records for site in record.pop("unused")]
        costs = [record.pop("cost") for record in records]
        record, goal = records[0], Objective.parse(*records[0]["objective"])
        if any(other != record for other in records):
            if table or straight or not any(other["travel"] for other in records):
                return sites
            raise InputError(f"{path} mixes several plans. Give --travel, or else --straight.")
        same_release = record["release"] == _release(summary)
        if same_release and reruns and len(records) == record["rows"]:
            placement = _with_trial(summary, placement, reruns)
        shortlist = shortlist_of(sites, sites)._replace(anywhere=bool(record["anywhere"]))
        if len(records) == record["rows"] == len(sites):
            shortlist = _with_unused(summary, shortlist, costs, unused)
        if record["travel"] and straight:
            goal = Objective("median")  # Its radius was in the table's unit.
        elif record["travel"]:
            lasting = same_release or isinstance(coreset.domain, po.Zones)
            table = TravelFile.recorded(record["travel"], path, table, lasting)
        own = [view for view in wholes(summary) if _people(view) == record["people"]]
    except InputError:
        raise
    except MALFORMED:
        raise InputError(
            f"The column {RECORD!r} of {path} has lost what `place` wrote in it, as it does in a "
            "shapefile. Ask about a .csv, .geojson or .gpkg copy of the plan, or delete that "
            "column to have a plain list of sites."
        ) from None
    placement = serving.with_travel(summary, placement, table.costs if table else None)
    return SavedPlan((own or wholes(summary))[-1], placement, goal, shortlist)


def _with_unused(
    summary: Summary, shortlist: Shortlist, costs: list[float | None], sites: list[list[Any]]
) -> Shortlist:
    names = tuple(str(site[0]) for site in sites)
    statuses = tuple("closed" if site[1] == "closed" else "candidate" for site in sites)
    points = shortlist.unused.points
    if sites:
        where = f"The sites in the column {RECORD!r}"
        points = summary.domain.check_points([site[4:] for site in sites], where)
    limits = np.array([np.inf if site[3] is None else site[3] for site in sites], np.float64)
    return Shortlist(
        shortlist.names + names,
        shortlist.statuses + statuses,
        np.array([*costs, *(site[2] for site in sites)], np.float64),
        Placement(points, names, limits),
        shortlist.anywhere,
    )


def _with_trial(summary: Summary, placement: Placement, sites: list[list[Any]]) -> Placement:
    reruns = []
    for run in sorted({site[0] for site in sites}):
        labels, points = zip(*((s[1], s[2:]) for s in sites if s[0] == run), strict=True)
        checked = summary.domain.check_points(points, f"The sites in the column {RECORD!r}")
        named = None if None in labels else tuple(map(str, labels))
        reruns.append(Placement(checked, named, np.full(len(checked), np.inf)))
    trial = Trial(wholes(summary)[-1].simulated_noise, tuple(rerun.points for rerun in reruns))
    return replace(placement, trial=trial, reruns=tuple(reruns))
