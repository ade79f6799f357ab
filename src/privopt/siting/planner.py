"""From a checked problem to plans: pick the search, try for a proof, and report the result."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting import capacitated
from privopt.siting.continuous import adjust, place
from privopt.siting.cost_query import assign
from privopt.siting.discrete import CostTable, choose, prove
from privopt.siting.estimates import estimate_cost
from privopt.siting.geometry import distances, inside
from privopt.siting.min_cost_flow import solve_transport
from privopt.siting.optimism import Trial, try_again
from privopt.siting.plan import Plan
from privopt.siting.problem import PROOF_GAP, Problem
from privopt.siting.summary import Summary

# A proof is tried unasked up to the first size, and on request up to the second. Pairs are points
# times sites. Choices, the ways to pick k candidates, matter only under capacities.
PROOF_PAIRS = (1_000_000, 20_000_000)
PROOF_CHOICES = (1_000, 3_000_000)
UNASKED_SECONDS = 2.0


def make_plans(summary: Summary, problem: Problem, counts: list[int]) -> list[Plan]:
    """A plan for each of the ascending numbers of new sites, each begun from the one before."""
    for k in counts:
        problem.check_count(k)
    rng, plans = np.random.default_rng(problem.seed), []
    if problem.candidates is None:
        sites = problem.points[:0]
        for k in counts:
            sites = _place(problem, k, sites, rng)
            trial = try_again(summary, partial(_place_again, problem, sites))
            plans.append(
                _describe(summary, problem, inside(problem.domain, sites), None, False, trial)
            )
        return plans
    seconds = {k: _time_for_proof(problem, len(problem.candidates), k) for k in counts}
    table, chosen = CostTable.of_candidates(problem, problem.candidates), np.empty(0, np.int64)
    for k in counts:
        chosen, optimal = _choose(problem, table, k, chosen, seconds[k], rng)
        chosen = np.sort(chosen)
        trial = try_again(summary, partial(_choose_again, problem, table, chosen))
        plans.append(
            _describe(summary, problem, problem.candidates[chosen], chosen, optimal, trial)
        )
    return plans


def _place_again(problem: Problem, sites: Floats, shares: Floats) -> Floats:
    moved = adjust(replace(problem, shares=shares), sites, np.random.default_rng(problem.seed))
    return np.vstack([problem.domain.unembed(moved), problem.existing])


def _choose_again(problem: Problem, table: CostTable, chosen: Ints, shares: Floats) -> Floats:
    assert problem.candidates is not None
    rng = np.random.default_rng(problem.seed)
    again = choose(replace(table, shares=shares), len(chosen), chosen, rng, work=0)
    return np.vstack([problem.candidates[again], problem.existing])


def _time_for_proof(problem: Problem, offered: int, k: int) -> float:
    pairs = (offered + len(problem.existing)) * len(problem.points)
    choices = math.comb(offered, k) if problem.has_capacities else 0
    if problem.exact is None and pairs <= PROOF_PAIRS[0] and choices <= PROOF_CHOICES[0]:
        return min(UNASKED_SECONDS, problem.time_limit)
    if not problem.exact:
        return 0.0
    if pairs > PROOF_PAIRS[1]:
        limit = f"{PROOF_PAIRS[1] // len(problem.points):,} candidate and existing sites here"
    elif choices > PROOF_CHOICES[1]:
        limit = f"{PROOF_CHOICES[1]:,} ways to pick k candidates with capacities"
    else:
        return problem.time_limit
    raise InputError(f"exact=True takes at most {limit}. Shorten the list, or leave exact out.")


def _place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    sites = place(problem, k, start, rng)
    if not problem.has_capacities or not capacitated.assign_places(problem, sites).prices.any():
        return sites
    starts = [sites, np.vstack([start, sites[len(start) :]])] if len(start) else [sites]
    return capacitated.search_places(problem, starts, rng)


def _choose(
    problem: Problem,
    table: CostTable,
    k: int,
    start: Ints,
    seconds: float,
    rng: np.random.Generator,
) -> tuple[Ints, bool]:
    if k == table.offered:
        return np.arange(k), True
    chosen = choose(table, k, start, rng)
    if not problem.has_capacities:
        return prove(table, chosen, seconds) if seconds else (chosen, False)
    limits = np.append(problem.capacity, problem.existing_capacity)
    options = capacitated.CapacitatedTable(table.costs, table.shares, limits, table.offered)
    nested = np.append(start, np.setdiff1d(chosen, start))[:k]
    chosen = options.search([chosen, nested] if len(start) else [chosen], rng)
    return (
        capacitated.prove_with_capacities(options, chosen, seconds) if seconds else (chosen, False)
    )


def _describe(
    summary: Summary,
    problem: Problem,
    sites: Floats,
    chosen: Ints | None,
    optimal: bool,
    trial: Trial | None,
) -> Plan:
    """Work out the plan's figures afresh from its sites, taking nothing from the search."""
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
        optimal=bool(optimal),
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
