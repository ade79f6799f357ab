"""Placing sites anywhere in the domain, when they have no capacities. Sites are embedded."""

from dataclasses import replace
from functools import partial

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.siting.exchange import STEPS, exchange
from privopt.cluster.siting.geometry import inside, main_axes, recentre
from privopt.cluster.siting.problem import GROUPS, Problem
from privopt.cluster.solver import Effort, solve_sites
from privopt.data.region import Region

# The solver measures chords, not arcs. As trips grow past these shares of the Earth's radius, that
# first shifts the sites a little, and then can favour the wrong layout.
FLAT = 0.02
CURVED = 0.3
MAIN_AXES = 48
SMALL_CORESET = 12_000
FEW_SITES = 24
GROUPED_SITES = 16
GROUPED_DIMENSIONS = 3
DESCENT = Effort(restarts=1, swaps=0)
# Points times sites times swaps: about a second for each restart.
WORK = 300_000_000
MAX_STEPS = 50
TOLERANCE = 1e-6


def place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """k new sites that cost no more than the at most k in `start`."""
    domain, objective = problem.domain, problem.objective
    sites = domain.embed(inside(domain, _solve(problem, k, start, rng)))
    if len(start):
        nested = np.vstack([start, sites[len(start) :]])
        sites = min(
            sites,
            nested,
            key=lambda each: problem.objective.of(problem.trips(each)[1], problem.shares),
        )
    if not objective.is_mean_distance:
        return exchange(problem, sites, rng)
    if isinstance(domain, Region):
        trips = problem.trips(sites)[1]
        bend = np.sqrt(problem.shares @ trips**2) / domain.earth_radius
        if bend > CURVED:
            sites = exchange(problem, _descend(problem, sites), rng, STEPS[:2])
        if bend > FLAT:
            sites = _descend(problem, sites)
    return sites


def _solve(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """Search along the main axes, or on groups of points, where that does; finish on the whole."""
    points, shares, held = problem.points, problem.shares, problem.domain.embed(problem.existing)
    solve = partial(solve_sites, weights=shares, k=k, power=problem.objective.power, rng=rng)
    sites = k + len(held)
    effort = _effort(len(points), sites)
    if points.shape[1] > 2 * MAIN_AXES:
        mean = shares @ points
        axes = main_axes((points - mean) * np.sqrt(shares)[:, None], MAIN_AXES, rng)
        flat, fixed, begun = ((each - mean) @ axes for each in (points, held, start))
        start = solve(flat, effort=effort, fixed=fixed, start=begun) @ axes.T + mean
        effort = DESCENT
    elif _groups_will_do(problem, sites):
        means, masses = problem.groups
        effort = replace(effort, swaps=effort.swaps + sites)
        start = solve(means, weights=masses, effort=effort, fixed=held, start=start)
        effort = DESCENT
    return solve(points, effort=effort, fixed=held, start=start)


def _groups_will_do(problem: Problem, sites: int) -> bool:
    """With more sites or dimensions, the groups are coarse enough to favour a worse layout."""
    return (
        problem.objective.is_mean_distance
        and sites <= GROUPED_SITES
        and problem.domain.dimension <= GROUPED_DIMENSIONS
        and len(problem.points) >= 2 * GROUPS
    )


def _effort(points: int, sites: int) -> Effort:
    """Small coresets can afford more swaps. With many sites, swaps gain more than restarts."""
    swaps = 12 * min(max(SMALL_CORESET // points, 1), 4)
    if sites <= FEW_SITES:
        return Effort(restarts=4, swaps=swaps)
    return Effort(
        restarts=2, swaps=max(12, min(swaps * sites // 12, WORK // (points * sites), 200))
    )


def _descend(problem: Problem, sites: Floats) -> Floats:
    """Recentre by the domain's own distance for as long as that gains."""
    best, least = sites, np.inf
    for _ in range(MAX_STEPS):
        labels, trips = problem.trips(sites)
        cost = problem.objective.of(trips, problem.shares)
        if cost >= least * (1 - TOLERANCE):
            break
        best, least = sites, cost
        sites = recentre(
            problem.domain, sites, problem.points, problem.shares, labels, problem.objective.power
        )
    return best
