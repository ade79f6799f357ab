"""Reading a saved plan back from its list of sites. See siting/export/record.py."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from privopt.data.formats.header import plain
from privopt.data.geo.layers import RECORD
from privopt.data.public.travel import Travel
from privopt.data.public.travel_files import TravelFile
from privopt.errors import InputError
from privopt.privacy.storage import MALFORMED
from privopt.siting import serving
from privopt.siting.export.record import people_mark, release_mark
from privopt.siting.lists import SiteList, as_sites, has_columns, read_list, shortlist_of
from privopt.siting.objective import Objective
from privopt.siting.optimism import Trial
from privopt.siting.plan import Plan
from privopt.siting.solution import goal_of
from privopt.siting.summary import Summary, wholes
from privopt.siting.trips import Placement, Shortlist, Solved, Trips

IN_RECORD = f"The sites in the column {RECORD!r}"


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
        return serving.serve(self.summary, self.placement, goal_of(self))


def restored(
    summary: Summary,
    columns: Collection[str] | None,
    given: SiteList,
    table: Travel | TravelFile | None,
    straight: bool = False,
) -> SiteList:
    """The plan that a list was saved from, under any `table`. A plain list is only read.

    straight: whether to set the plan's travel costs aside.
    """
    if not has_columns(given):
        return given
    listed = read_list(given, "sites", summary.domain, columns)
    path = listed.source or "The list of sites"
    sites = as_sites(listed, str(path), summary.domain, columns)
    own_columns = {plain(name): cells for name, cells in sites.columns.items()}
    if not (cells := [cell for cell in own_columns.get(RECORD, ()) if cell]):
        return listed
    placement = Placement.at(sites.points, sites.names, sites.capacity)
    try:
        records = [dict(json.loads(cell)) for cell in cells]
        reruns = [site for record in records for site in record.pop("reruns")]
        unused = [site for record in records for site in record.pop("unused")]
        costs = [record.pop("cost") for record in records]
        record, goal = records[0], Objective.parse(*records[0]["objective"])
        if any(other != record for other in records):
            if table or straight or not any(other["travel"] for other in records):
                return listed
            raise InputError(f"{path} mixes several plans. {TravelFile.REMEDY}")
        same_release = record["release"] == release_mark(summary)
        if same_release and reruns and len(records) == record["rows"]:
            placement = _with_trial(summary, placement, reruns)
        shortlist = shortlist_of(sites, summary.domain, columns)._replace(
            anywhere=bool(record["anywhere"])
        )
        if len(records) == record["rows"] == len(sites):
            shortlist = _with_unused(summary, shortlist, costs, unused)
        if record["travel"] and straight:
            goal = Objective("median")  # Its radius was in the table's unit.
        elif record["travel"] and not isinstance(table, Travel):
            lasting = same_release or summary.counts_origins
            table = TravelFile.recorded(record["travel"], listed.source, table, lasting)
        own = [view for view in wholes(summary) if people_mark(view) == record["people"]]
    except InputError:
        raise
    except MALFORMED:
        raise InputError(
            f"The column {RECORD!r} of {path} has lost what was saved in it, as it does in a "
            "shapefile. Ask about a .csv, .geojson or .gpkg copy of the plan, or delete that "
            "column to have a plain list of sites."
        ) from None
    travel, people = table.costs if isinstance(table, TravelFile) else table, wholes(summary)[-1]
    if own and own[-1] is not people:
        people = own[-1]
        placement = replace(placement, reserved_for=people)
    return SavedPlan(people, serving.with_travel(summary, placement, travel), goal, shortlist)


def _with_unused(
    summary: Summary, shortlist: Shortlist, costs: list[float | None], sites: list[list[Any]]
) -> Shortlist:
    names = tuple(str(site[0]) for site in sites)
    statuses = tuple("closed" if site[1] == "closed" else "candidate" for site in sites)
    points = shortlist.unused.points
    if sites:
        points = summary.domain.check_points([site[4:] for site in sites], IN_RECORD)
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
        checked = summary.domain.check_points(points, IN_RECORD)
        named = None if None in labels else tuple(map(str, labels))
        reruns.append(Placement.at(checked, named))
    trial = Trial(wholes(summary)[-1].simulated_noise, tuple(rerun.points for rerun in reruns))
    return replace(placement, trial=trial, reruns=tuple(reruns))


def as_plan(
    summary: Summary, columns: Collection[str] | None, given: SiteList, travel: Travel | None
) -> Plan:
    """Any list as a plan, which knows where people go. A plain one sends them to the nearest."""
    if not isinstance(given, Plan):
        placement = serving.placement_of(summary, columns, given, travel, "sites", Solved())
        sites = as_sites(given, "sites", summary.domain, columns)
        shortlist = Shortlist(sites.names, (), np.empty(0), placement.take(np.arange(0)), False)
        given = SavedPlan(summary, placement, Objective("median"), shortlist)
    vars(given)["columns"] = columns
    return given
