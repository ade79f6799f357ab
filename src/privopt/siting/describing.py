"""From a choice of sites to a plan, with its figures."""

import math
from dataclasses import replace

import numpy as np

from privopt.data.public.sites import Sites
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting import trip_estimates
from privopt.siting.cost_query import assign
from privopt.siting.estimates import estimate_cost, estimate_loads
from privopt.siting.objective import Objective
from privopt.siting.plan import Plan
from privopt.siting.search.planner import Choice
from privopt.siting.search.problem import Problem
from privopt.siting.serving import measure, serve, straight_trips
from privopt.siting.summary import Summary, wholes
from privopt.siting.trips import Placement, Shortlist, Trips


def describe(
    summary: Summary, problem: Problem, choice: Choice, listed: Placement, rows: Ints
) -> Plan:
    """Work out the plan's figures afresh from its sites, taking no figure from the search.

    `listed` has the candidates and then the existing sites. `rows` are the candidates' rows in the
    caller's own list.
    """
    objective, k, chosen = problem.objective, len(choice.sites), choice.chosen
    placement, kept = _open_sites(problem, choice, listed), choice.kept
    if len(wholes(summary)) > 1:
        placement = replace(placement, reserved_for=summary)
    trips = serve(summary, placement, objective)
    loads = loads_of(summary, placement, trips)
    if chosen is None:  # Busiest first.
        order = np.append(np.argsort(-loads[:k], kind="stable"), np.arange(k, len(loads)))
        placement, loads = placement.take(order), _part(loads, order)
        trips = trips and replace(trips, sites=np.argsort(order)[trips.sites])
        names = [f"new {number + 1}" for number in range(k)]
    else:
        names = [problem.candidate_names[row] for row in chosen]
    # A table of travel costs must still find the sites by name once the plan is saved.
    in_table = listed.travel is not None and listed.travel.sites is not None
    old = [f"existing {n}" if n.isdigit() and not in_table else n for n in problem.existing_names]
    closed = np.setdiff1d(np.arange(len(problem.existing)), kept)
    names += [old[row] for row in kept]
    cost = cost_of(summary, placement, trips, objective)
    points, weights = summary.weighted_points()
    weights = weights if weights.any() else np.ones(len(weights))
    if trips is None:
        nearest, lengths = assign(summary.domain, summary.domain.embed(points), placement.points)
        assigned: Ints = nearest.astype(np.int64)
        coreset_cost = objective.of(lengths, weights / weights.sum())
    else:
        assigned = trips.main_sites()[summary.origin_rows()]
        coreset_cost = trips.cost(objective, summary.origin_people(weights))
    return Plan(
        sites=placement.points[:k],
        objective=objective.name,
        cost=cost,
        measure=measure(summary, placement, trips, objective),
        coreset_cost=coreset_cost,
        optimal=bool(choice.optimal),
        loads=_part(loads, slice(k)),
        chosen=None if chosen is None else rows[chosen],
        names=tuple(names),
        existing=placement.points[k:],
        existing_loads=_part(loads, slice(k, None)),
        radius=objective.radius,
        quantile=objective.quantile,
        closed=Sites(problem.existing[closed], tuple(old[row] for row in closed)),
        spent=choice.spent,
        unreachable=trip_estimates.unreachable(summary, trips),
        assigned=assigned,
        summary=summary,
        placement=placement,
        trips=trips,
        shortlist=_shortlist(problem, choice, listed, names, old),
    )


def _shortlist(
    problem: Problem, choice: Choice, listed: Placement, names: list[str], old: list[str]
) -> Shortlist:
    """`names` are those of the open sites, and `old` those of all the existing ones."""
    statuses = ["new"] * len(choice.sites) + ["existing"] * len(choice.kept)
    if choice.chosen is None:
        unused = listed.take(np.empty(0, np.int64))
        return Shortlist(tuple(names), tuple(statuses), np.full(len(names), np.nan), unused, True)
    offered, every_name = len(problem.candidate_names), [*problem.candidate_names, *old]
    opened = np.append(choice.chosen, offered + choice.kept).astype(np.int64)
    rows, costs = np.setdiff1d(np.arange(len(every_name)), opened), np.full(len(every_name), np.nan)
    if problem.rules.costs is not None:
        costs[:offered] = problem.rules.costs
    return Shortlist(
        (*names, *(every_name[row] for row in rows)),
        (*statuses, *("candidate" if row < offered else "closed" for row in rows)),
        costs[np.append(opened, rows)],
        replace(listed, capacity=problem.limits * max(problem.people, 1.0)).take(rows),
        anywhere=False,
    )


def cost_of(
    summary: Summary, placement: Placement, trips: Trips | None, objective: Objective
) -> Estimate:
    if trips is None:
        return estimate_cost(summary, placement.points, objective, placement.trial)
    cost = trip_estimates.cost(summary, trips, objective)
    if placement.travel is None and math.isnan(cost.low) and objective.is_mean_distance:
        # In many dimensions people lie far from the points, so only the detours come from those.
        direct = trip_estimates.cost(summary, straight_trips(summary, placement), objective)
        detours = cost.value - direct.value
        return cost._replace(value=cost_of(summary, placement, None, objective).value + detours)
    return cost


def loads_of(summary: Summary, placement: Placement, trips: Trips | None) -> Estimates:
    if trips is None:
        return estimate_loads(summary, placement.points, placement.trial)
    return trip_estimates.loads(summary, trips, len(placement.points))


def _part(loads: Estimates, rows: Ints | slice) -> Estimates:
    return Estimates(loads[rows], loads.low[rows], loads.high[rows])


def _open_sites(problem: Problem, choice: Choice, listed: Placement) -> Placement:
    """The new sites, and then the existing ones that stay."""
    trial, people = choice.trial, max(problem.people, 1.0)
    lists = trial.sites if trial else ()
    if choice.chosen is None:
        new = np.resize(problem.capacity, len(choice.sites))
        capacity = np.append(new, problem.existing_capacity) * people
        reruns = tuple(map(Placement.at, lists))
        everywhere = np.vstack([choice.sites, problem.existing])
        return Placement(everywhere, None, capacity, trial=trial, reruns=reruns)
    listed = replace(listed, capacity=problem.limits * people)
    rows = np.append(choice.chosen, len(problem.candidate_names) + choice.kept).astype(np.int64)
    reruns = tuple(listed.take(_rows_at(sites, listed.points, rows)) for sites in lists)
    return replace(listed.take(rows), trial=trial, reruns=reruns)


def _rows_at(sites: Floats, points: Floats, preferred: Ints) -> Ints:
    """The rows of the points that are these sites. Of several at one place, any preferred ones."""
    found: list[int] = []
    for site in sites:
        there = np.flatnonzero((points == site).all(axis=1))
        found += np.intersect1d(there, preferred).tolist() or there.tolist()
    return np.unique(found)
