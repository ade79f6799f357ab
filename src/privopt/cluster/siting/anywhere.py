"""Placing sites anywhere in the domain, when they have no capacities. Sites are embedded."""

from functools import partial

import numpy as np

from privopt.arrays import Floats, Ints, Labels
from privopt.cluster.question import assign
from privopt.cluster.siting.choice import choose
from privopt.cluster.siting.geometry import inside, recentre
from privopt.cluster.siting.problem import Problem
from privopt.cluster.siting.table import Table
from privopt.cluster.solver import Effort, solve_sites
from privopt.data.region import Region

# Chords stand in for arcs when trips are shorter than this share of the Earth's radius.
FLAT = 0.02
MAIN_AXES = 48
SMALL_CORESET = 12_000
FEW_SITES = 24
# Points times sites times swaps: about a second for each restart.
WORK = 300_000_000
MAX_STEPS = 50
TOLERANCE = 1e-6
# Each round of exchanges frees at most this many sites, and offers this many new places.
FREED = 48
OFFERS = 300
# The length of the steps offered in each round, as a share of the radius.
STEPS = (1.0, 0.6, 0.4, 0.3, 0.2, 0.6, 0.15, 0.1, 0.06, 0.04, 0.02, 0.01)
MAX_SWEEPS = 4
SHAKING = 1e7


def place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """k new sites that cost no more than the at most k in `start`."""
    domain, objective = problem.domain, problem.objective
    sites = domain.embed(inside(domain, _solve(problem, k, start, rng)))
    if len(start):
        nested = np.vstack([start, sites[len(start) :]])
        sites = min(sites, nested, key=lambda each: _cost(problem, each))
    if not objective.is_mean_distance:
        return _exchange(problem, sites, rng)
    if isinstance(domain, Region):
        trips = _trips(problem, sites)[1]
        if problem.shares @ trips**2 > (FLAT * domain.earth_radius) ** 2:
            return _descend(problem, _exchange(problem, _descend(problem, sites), rng, STEPS[:2]))
    return sites


def _solve(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """In many dimensions, search along the main axes only, and then finish in the whole space."""
    points, shares, held = problem.points, problem.shares, problem.domain.embed(problem.existing)
    solve = partial(solve_sites, weights=shares, k=k, power=problem.objective.power, rng=rng)
    effort = _effort(len(points), k + len(held))
    if points.shape[1] > 2 * MAIN_AXES:
        mean = shares @ points
        axes = _main_axes((points - mean) * np.sqrt(shares)[:, None], rng)
        flat, fixed, begun = ((each - mean) @ axes for each in (points, held, start))
        start = solve(flat, effort=effort, fixed=fixed, start=begun) @ axes.T + mean
        effort = Effort(restarts=1, swaps=0)
    return solve(points, effort=effort, fixed=held, start=start)


def _effort(points: int, sites: int) -> Effort:
    """Small coresets can afford more swaps. With many sites, swaps gain more than restarts."""
    swaps = 12 * min(max(SMALL_CORESET // points, 1), 4)
    if sites <= FEW_SITES:
        return Effort(restarts=4, swaps=swaps)
    return Effort(
        restarts=2, swaps=max(12, min(swaps * sites // 12, WORK // (points * sites), 200))
    )


def _main_axes(centred: Floats, rng: np.random.Generator) -> Floats:
    """Orthonormal columns along which the rows spread most, by subspace iteration."""
    axes = rng.standard_normal((centred.shape[1], MAIN_AXES))
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes)).Q
    return axes


def _trips(problem: Problem, sites: Floats) -> tuple[Labels, Floats]:
    everywhere = np.vstack([problem.domain.unembed(sites), problem.existing])
    return assign(problem.domain, problem.points, everywhere)


def _cost(problem: Problem, sites: Floats) -> float:
    return problem.objective.of(_trips(problem, sites)[1], problem.shares)


def _descend(problem: Problem, sites: Floats) -> Floats:
    """Recentre by the domain's own distance for as long as that gains."""
    best, least = sites, np.inf
    for _ in range(MAX_STEPS):
        labels, trips = _trips(problem, sites)
        cost = problem.objective.of(trips, problem.shares)
        if cost >= least * (1 - TOLERANCE):
            break
        best, least = sites, cost
        sites = recentre(
            problem.domain, sites, problem.points, problem.shares, labels, problem.objective.power
        )
    return best


def _exchange(
    problem: Problem, sites: Floats, rng: np.random.Generator, steps: tuple[float, ...] = STEPS
) -> Floats:
    """Let the candidate search exchange sites for places ever closer to them, and for far ones."""
    domain, sites = problem.domain, sites.copy()
    for step in np.repeat(steps, min(MAX_SWEEPS, -(-len(sites) // FREED))):
        freed = rng.permutation(len(sites))[:FREED]
        offers = domain.embed(inside(domain, _offers(problem, sites, freed, step, rng)))
        offers = np.vstack([sites[freed], offers])
        held = np.vstack([np.delete(sites, freed, axis=0), domain.embed(problem.existing)])
        table = Table.of_places(problem, offers, held)
        sites[freed] = offers[choose(table, len(freed), np.arange(len(freed)), rng, SHAKING)]
    return sites


def _offers(
    problem: Problem, sites: Floats, freed: Ints, step: float, rng: np.random.Generator
) -> Floats:
    """Places a step from a freed site, and with long steps also points that are served badly.

    Most steps lead towards the people near the edge of the site's reach, which is uphill for a
    blurred coverage. Each takes a different blur and a different random part of those people.
    """
    labels, trips = _trips(problem, sites)
    objective, points, shares = problem.objective, problem.points, problem.shares
    reach = objective.radius or (
        objective.of(trips, shares) if objective.quantile else float(shares @ trips)
    )
    reach = min(reach, float(trips.max())) or 1.0
    needs = shares * (np.minimum(trips / reach, 1.0) ** 4 + 1e-9)
    far = rng.choice(len(points), int(OFFERS * step), p=needs / needs.sum())
    offers = [points[far]]
    count = min(OFFERS // len(freed), 60)
    for site in freed:
        own = labels == site
        blurs = reach * step * rng.uniform(0.1, 1, (count, 1))
        pulls = shares[own] / (1 + ((trips[own] - reach) / blurs) ** 2) ** 2
        pulls *= rng.exponential(size=pulls.shape) ** rng.uniform(0, 4, (count, 1))
        ways = pulls @ (points[own] - sites[site])
        ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-300)
        offers.append(sites[site] + ways * reach * step * rng.uniform(0.1, 1, (count, 1)))
    return np.vstack(offers)
