"""From a choice of sites to a plan, with its figures."""

import math

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting.cost_query import assign
from privopt.siting.estimates import estimate_cost
from privopt.siting.optimism import Trial
from privopt.siting.plan import Plan
from privopt.siting.search.geometry import distances
from privopt.siting.search.min_cost_flow import solve_transport
from privopt.siting.search.planner import Choice
from privopt.siting.search.problem import PROOF_GAP, Problem
from privopt.siting.summary import Summary


def describe(summary: Summary, problem: Problem, choice: Choice) -> Plan:
    """Work out the plan's figures afresh from its sites, taking nothing from the search."""
    sites, chosen, trial = choice.sites, choice.chosen, choice.trial
    objective, k, everywhere = problem.objective, len(sites), np.vstack([sites, problem.existing])
    own_costs = problem.travel is not None
    coreset_cost, shares = _serve(problem, everywhere, chosen)
    if own_costs:
        cost = Estimate(coreset_cost, np.nan, np.nan)
    else:
        cost = _estimate(summary, problem, everywhere, coreset_cost, trial)
    loads = shares * problem.people
    order = np.argsort(-loads[:k], kind="stable") if chosen is None else np.arange(k)
    parts = [loads[order], loads[k:]]
    if not math.isnan(cost.low):  # Then everybody goes to the nearest site.
        ends = summary.load_ends(everywhere, loads)
        parts = [
            Estimates(loads[rows], *(end[rows] for end in ends)) for rows in (order, slice(k, None))
        ]
    words = ("travel units", "travel cost") if own_costs else (problem.domain.length_unit,)
    if chosen is None:
        names = [f"new {number + 1}" for number in range(k)]
    else:
        names = [problem.candidate_names[row] for row in chosen]
    return Plan(
        sites=sites[order],
        objective=objective.name,
        cost=cost,
        measure=objective.label(*words),
        coreset_cost=coreset_cost,
        optimal=bool(choice.optimal),
        loads=parts[0],
        chosen=chosen,
        names=(*names, *(f"existing {n}" if n.isdigit() else n for n in problem.existing_names)),
        existing=problem.existing,
        existing_loads=parts[1],
        radius=objective.radius,
        quantile=objective.quantile,
        trial=trial,
    )


def _estimate(
    summary: Summary, problem: Problem, sites: Floats, coreset_cost: float, trial: Trial | None
) -> Estimate:
    """The release's estimate for the nearest site, plus any detours that capacities force."""
    nearest = estimate_cost(summary, sites, problem.objective, trial)
    if not problem.has_capacities:
        return nearest
    trips = assign(problem.domain, problem.points, sites)[1]
    detours = coreset_cost - problem.objective.of(trips, problem.shares)
    if detours <= PROOF_GAP * coreset_cost:
        return nearest
    return Estimate(nearest.value + detours, np.nan, np.nan)


def _serve(problem: Problem, everywhere: Floats, chosen: Ints | None) -> tuple[float, Floats]:
    """The cost on the coreset, and the share of the people that each site serves."""
    domain, objective, held = problem.domain, problem.objective, len(problem.existing)
    costs = None
    if problem.travel is not None and chosen is not None:
        costs = problem.travel[np.append(chosen, np.arange(-held, 0))]
    if problem.has_capacities:
        if costs is None:
            costs = distances(domain, domain.embed(everywhere), problem.points)
        rows = np.zeros(len(everywhere) - held, np.int64) if chosen is None else chosen
        limits = np.append(problem.capacity[rows], problem.existing_capacity)
        flow = solve_transport(costs**objective.power, problem.shares, limits)
        return flow.cost, flow.flows.sum(axis=1)
    if costs is None:
        labels, trips = assign(domain, problem.points, everywhere)
    else:
        labels, trips = costs.argmin(axis=0), costs.min(axis=0)
    loads = np.bincount(labels, problem.shares, len(everywhere)).astype(np.float64)
    return objective.of(trips, problem.shares), loads
