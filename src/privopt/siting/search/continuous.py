"""Placing sites anywhere in the domain, when they have no capacities. Sites are embedded.

Each round offers a fresh list of places, ever closer to the present sites, and keeps the best.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.clustering import Effort, solve_sites
from privopt.siting.search.discrete import CostTable, choose
from privopt.siting.search.geometry import main_axes, moved_inside, recentre
from privopt.siting.search.problem import GROUPS, Problem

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
# Each round of exchanges frees at most this many sites, and offers this many places near
# them. Rounds with long steps also offer far places, and shake harder.
FREED = 48
OFFERS = 240
FAR_OFFERS = 600
# The length of the steps offered in each round, as a share of the radius.
STEPS = (1.0, 0.6, 0.4, 0.3, 0.2, 0.6, 0.15, 0.1, 0.06, 0.04, 0.02, 0.01)
ADJUSTING_STEPS, ADJUSTING_SWAPS = (0.6, 0.15), 4
MAX_SWEEPS = 4
SHAKING = 1e8


def place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """k new sites that cost no more than the at most k in `start`."""
    domain, objective = problem.domain, problem.objective
    steps = ADJUSTING_STEPS if _mostly_placed(k + len(problem.existing), len(start)) else STEPS
    sites = _settle(problem, _solve(problem, k, start, rng), rng, steps)
    if len(start):
        nested = np.vstack([start, sites[len(start) :]])
        sites = min(sites, nested, key=partial(_cost, problem))
    if not objective.is_mean_distance:
        return exchange(problem, sites, rng, steps)
    if isinstance(domain, Region):
        trips = problem.trips(sites)[1]
        bend = np.sqrt(problem.shares @ trips**2) / domain.earth_radius
        if bend > CURVED:
            sites = exchange(problem, _descend(problem, sites), rng, STEPS[:2])
        if bend > FLAT:
            sites = _descend(problem, sites)
    return sites


def adjust(problem: Problem, sites: Floats, rng: np.random.Generator) -> Floats:
    """A short search from sites that were placed for much the same people."""
    if not problem.objective.is_mean_distance:
        return exchange(problem, sites, rng, ADJUSTING_STEPS)
    held, power = problem.domain.embed(problem.existing), problem.objective.power
    effort = Effort(restarts=1, swaps=min(len(sites), ADJUSTING_SWAPS))
    moved = solve_sites(
        problem.points,
        problem.shares,
        len(sites),
        power=power,
        rng=rng,
        effort=effort,
        fixed=held,
        start=sites,
    )
    return _settle(problem, moved, rng, ADJUSTING_STEPS)


def _cost(problem: Problem, sites: Floats) -> float:
    return problem.objective.of(problem.trips(sites)[1], problem.shares)


def _settle(
    problem: Problem, sites: Floats, rng: np.random.Generator, steps: tuple[float, ...]
) -> Floats:
    """Move sites into the domain. The nearest shore may be a poor place, so then search on."""
    domain = problem.domain
    moved = moved_inside(domain, sites)
    shift = np.abs(moved - domain.embed(domain.unembed(sites))).max()
    if (
        not problem.objective.is_mean_distance
        or shift <= TOLERANCE * np.ptp(problem.points, axis=0).max()
    ):
        return moved
    return _descend(problem, exchange(problem, _descend(problem, moved), rng, steps))


def _solve(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    """Search along the main axes, or on groups of points, where that does; finish on the whole."""
    points, shares, held = problem.points, problem.shares, problem.domain.embed(problem.existing)
    solve = partial(solve_sites, weights=shares, k=k, power=problem.objective.power, rng=rng)
    sites = k + len(held)
    effort = _effort(len(points), sites, len(start))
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


def _mostly_placed(sites: int, begun: int) -> bool:
    """A sweep's short searches add up, and do about as well as a full one at its last k."""
    return sites > FEW_SITES and 2 * begun > sites


def _effort(points: int, sites: int, begun: int) -> Effort:
    """Small coresets can afford more swaps. With many sites, swaps gain more than restarts."""
    swaps = 12 * min(max(SMALL_CORESET // points, 1), 4)
    if sites <= FEW_SITES:
        return Effort(restarts=4, swaps=swaps)
    swaps = max(12, min(swaps * sites // 12, WORK // (points * sites), 200))
    if _mostly_placed(sites, begun):
        return Effort(restarts=1, swaps=max(ADJUSTING_SWAPS, swaps * (sites - begun) // sites))
    return Effort(restarts=2, swaps=swaps)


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


def exchange(
    problem: Problem, sites: Floats, rng: np.random.Generator, steps: tuple[float, ...]
) -> Floats:
    """Embedded sites that cost no more than those given."""
    domain, sites = problem.domain, sites.copy()
    for step in np.repeat(steps, min(MAX_SWEEPS, -(-len(sites) // FREED))):
        freed = rng.permutation(len(sites))[:FREED]
        offers = moved_inside(domain, _offers(problem, sites, freed, step, rng))
        offers = np.vstack([sites[freed], offers])
        held = np.vstack([np.delete(sites, freed, axis=0), domain.embed(problem.existing)])
        table = CostTable.of_places(problem, offers, held)
        work = SHAKING * step**3
        sites[freed] = offers[choose(table, len(freed), np.arange(len(freed)), rng, work)]
    return sites


def _offers(
    problem: Problem, sites: Floats, freed: Ints, step: float, rng: np.random.Generator
) -> Floats:
    """Places a step from a freed site, and with long steps also points that are served badly.

    Most steps lead towards the people near the edge of the site's reach, which is the gradient of
    a smoothed coverage. Each has its own bandwidth, and its own random part of those people.
    """
    labels, trips = problem.trips(sites)
    objective, points, shares = problem.objective, problem.points, problem.shares
    reach = objective.radius or (
        objective.of(trips, shares) if objective.quantile else float(shares @ trips)
    )
    reach = float(np.clip(reach, 1e-6 * trips.max(), trips.max())) or 1.0
    needs = shares * (np.minimum(trips / reach, 1.0) ** 4 + 1e-9)
    far = rng.choice(len(points), int(FAR_OFFERS * step**2), p=needs / needs.sum())
    offers = [points[far]]
    count = min(OFFERS // len(freed), 60)
    for site in freed:
        own = labels == site
        bandwidths = reach * step * rng.uniform(0.1, 1, (count, 1))
        pulls = shares[own] / (1 + ((trips[own] - reach) / bandwidths) ** 2) ** 2
        pulls *= rng.exponential(size=pulls.shape) ** rng.uniform(0, 4, (count, 1))
        ways = pulls @ (points[own] - sites[site])
        ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-300)
        offers.append(sites[site] + ways * reach * step * rng.uniform(0.1, 1, (count, 1)))
    return np.vstack(offers)
