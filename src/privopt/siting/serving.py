"""Who goes to which site, under travel costs and capacities."""

from collections.abc import Collection
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from privopt.data.public.travel import Origins, Travel
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.siting.lists import SiteList, as_sites, labels_of
from privopt.siting.objective import Objective
from privopt.siting.plan import Plan
from privopt.siting.search.geometry import distances
from privopt.siting.search.min_cost_flow import solve_transport
from privopt.siting.search.problem import MAX_SITES_WITH_CAPACITY
from privopt.siting.solution import goal_of
from privopt.siting.summary import Summary, wholes
from privopt.siting.trips import NoMeanError, Placement, Solved, Trips

# A load may pass its capacity by this share, through rounding.
SLACK = 1e-9
NO_UNIT = "travel units"
IGNORE = "To set capacities aside, pass the sites' coordinates, or remove the list's column."


def origins_of(summary: Summary) -> Origins:
    return Origins(*summary.origin_list(), numbered=not summary.counts_origins)


def as_travel(travel: Any) -> Travel | None:
    return travel if travel is None or isinstance(travel, Travel) else Travel(travel)


def common_travel(a: SiteList, b: SiteList, travel: Any) -> Travel | None:
    """The given costs, or else those of a plan that is compared with a plain list."""
    plans = [sites for sites in (a, b) if isinstance(sites, Plan)]
    if travel is None and len(plans) == 1 and plans[0].travel and plans[0].travel.sites:
        return plans[0].travel
    return as_travel(travel)


def with_travel(summary: Summary, placement: Placement, travel: Travel | None) -> Placement:
    if travel is None:
        return placement
    shape = len(summary.origin_list()[0]), len(placement.points)
    if travel.sites is None and travel.costs.shape != shape:
        raise InputError(
            f"travel must have shape {shape}, not {travel.costs.shape}: a row for each of the "
            "coreset's `origins`, and a column for each site, with any existing sites last."
        )
    columns = travel.columns(placement.labels, shape[1])
    reruns: tuple[Placement, ...] = ()
    if travel.sites is not None:
        with suppress(InputError):  # The table need not have the sites that were passed over.
            reruns = tuple(with_travel(summary, rerun, travel) for rerun in placement.reruns)
    return replace(placement, travel=travel, columns=columns, reruns=reruns)


def placement_of(
    summary: Summary,
    columns: Collection[str] | None,
    given: SiteList,
    travel: Travel | None,
    argument: str,
    solved: Solved,
) -> Placement:
    sites = as_sites(given, argument, summary.domain, columns)
    if isinstance(given, Plan):
        placement = given.placement
    else:
        placement = Placement.at(sites.points, labels_of(given, sites), sites.capacity)
        placement = solved.recall(placement)
    own = isinstance(given, Plan) and travel is placement.travel
    return placement if own else with_travel(summary, placement, travel)


def cost_table(summary: Summary, placement: Placement, rows: Ints | slice = slice(None)) -> Floats:
    """The travel costs, or else the distances, from these rows of the origins to each site."""
    domain, origins = summary.domain, origins_of(summary)
    if placement.travel is None or placement.columns is None:
        return distances(domain, *map(domain.embed, (placement.points, origins.points[rows]))).T
    return placement.travel.table(origins, placement.columns, rows)


def trips_of(
    summary: Summary, given: SiteList, placement: Placement, objective: Objective | None
) -> Trips | None:
    """The trips for a question, or None if everybody goes straight to the nearest site.

    A plan keeps its own split among sites wherever it can.
    """
    users = users_of(summary, placement)
    if isinstance(given, Plan) and placement is given.placement:
        trips = given.trips
        fits = not trips or not objective or trips.radius in (None, objective.radius)
        if fits and _same_people(users, given.summary):
            return trips
        objective = objective or goal_of(given)
    return serve(users, placement, objective or Objective("median"))


def users_of(summary: Summary, placement: Placement) -> Summary:
    """Who takes up the sites' room: everybody, unless they were chosen for a view that is asked."""
    own, around = placement.reserved_for, wholes(summary)
    return own if own and any(_same_people(own, each) for each in around) else around[-1]


def asked_of(summary: Summary, given: SiteList) -> SiteList:
    """The same sites, for questions to this summary's views that must agree with its own."""
    if not isinstance(given, Plan):
        return given
    if given.placement.reserved_for in (None, users_of(summary, given.placement)):
        return given
    plan = copy(given)
    vars(plan)["placement"] = replace(given.placement, reserved_for=None)
    return plan


def serve(summary: Summary, placement: Placement, objective: Objective) -> Trips | None:
    """The trips of the summary's own people, or None as in `trips_of`."""
    if placement.travel is None and np.isinf(placement.capacity).all():
        return None
    table, people = cost_table(summary, placement), summary.origin_people()
    trips = Trips.to_nearest(table)
    if (trips.loads(people, len(table.T)) > placement.capacity * (1 + SLACK)).any():
        radius = objective.radius
        usable = table if radius is None else np.where(table <= radius, table, np.inf)
        # Where the release has nobody, anybody that there is goes to the nearest site.
        split = (usable.argmin(axis=1)[:, None] == np.arange(len(table.T))) & (usable < np.inf)
        split, held = split * 1.0, people > 0
        split[held] = _share_out(usable[held], people[held], placement.capacity, objective)
        trips = Trips.of_split(table, split, radius)
    elif placement.travel is None:
        return None
    return _with_reruns(summary, placement, trips)


def straight_trips(summary: Summary, placement: Placement) -> Trips:
    """To the nearest site, for comparing with a placement whose sites are full."""
    return _with_reruns(summary, placement, Trips.to_nearest(cost_table(summary, placement)))


def unit_of(summary: Summary, travel: Travel | None) -> str:
    return summary.domain.length_unit if travel is None else travel.unit or NO_UNIT


def label_of(summary: Summary, placement: Placement, goal: Objective) -> str:
    """An objective and its unit, in words."""
    travel = placement.travel
    return goal.label(unit_of(summary, travel), "distance" if travel is None else "travel cost")


def measure(summary: Summary, placement: Placement, trips: Trips | None, goal: Objective) -> str:
    """The objective's label, with every condition on which its figure depends."""
    words = label_of(summary, placement, goal)
    if trips and trips.limited and goal.radius is not None:
        words = words.replace("beyond", "with no room at a site within")
    if (
        np.isfinite(placement.capacity).any()
        and users_of(summary, placement) is placement.reserved_for
    ):
        words += ", if nobody else uses the sites"
    if trips and goal.is_mean_distance and trips.unreachable.any():
        words += ", among people who can reach a site"
    if trips and origins_of(summary).numbered:
        words += ", starting from the nearest coreset point"
    return words + wholes(summary)[-1].basis


def check_same_unit(a: Placement, b: Placement) -> None:
    first, second = a.travel, b.travel
    if first is second:
        return
    if first is None or second is None or first.unit != second.unit:
        units = [each.unit or NO_UNIT if each else "distance" for each in (first, second)]
        raise InputError(
            f"One placement is measured in {units[0]} and the other in {units[1]}. Pass travel= "
            "to judge both by one table, or each plan's `all_sites` for plain distance."
        )
    if first.unit is None and not np.array_equal(first.costs, second.costs):
        raise InputError(
            "The two plans have different travel costs, whose units may differ too. Pass travel= "
            "to judge both by one table, or give each its unit with Travel(..., unit=)."
        )


def _with_reruns(summary: Summary, placement: Placement, trips: Trips) -> Trips:
    reruns = tuple(Trips.to_nearest(cost_table(summary, rerun)) for rerun in placement.reruns)
    return replace(trips, trial=placement.trial if reruns else None, reruns=reruns)


def _same_people(a: Summary, b: Summary) -> bool:
    return a is b or all(map(np.array_equal, a.weighted_points(), b.weighted_points()))


def _share_out(table: Floats, people: Floats, capacity: Floats, objective: Objective) -> Floats:
    """The split that serves the most people, and those at the least cost."""
    routed, total = table < np.inf, people.sum()
    needed = people @ routed.any(axis=1)
    if objective.radius is None and capacity.sum() * (1 + SLACK) < needed:
        raise NoMeanError(
            f"The sites hold at most {capacity.sum():,.0f}, but the coreset has about "
            f"{np.ceil(needed):,.0f} to serve. Raise the capacities. {IGNORE}"
        )
    if len(capacity) > MAX_SITES_WITH_CAPACITY:
        raise InputError(f"Capacities work for at most {MAX_SITES_WITH_CAPACITY} sites. {IGNORE}")
    costs = table.T**objective.power
    # One more site takes those left out. It costs more than any chain of moves to make room.
    left_out = (len(capacity) + 1) * (costs.max(initial=0, where=routed.T) or 1.0)
    costs = np.vstack([np.minimum(costs, 2 * left_out), np.full(len(people), left_out)])
    flows = solve_transport(costs, people / total, np.append(capacity / total, 1)).flows
    return (flows[:-1] * (total / people)).T
