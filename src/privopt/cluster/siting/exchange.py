"""Free placement by way of the candidate search, for costs that recentring cannot lower.

Each round offers a fresh list of places, ever closer to the present sites, and keeps the best.
"""

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.cluster.siting.choice import choose
from privopt.cluster.siting.geometry import inside
from privopt.cluster.siting.problem import Problem
from privopt.cluster.siting.table import Table

# Each round of exchanges frees at most this many sites, and offers this many places near
# them. Rounds with long steps also offer far places, and shake harder.
FREED = 48
OFFERS = 240
FAR_OFFERS = 600
# The length of the steps offered in each round, as a share of the radius.
STEPS = (1.0, 0.6, 0.4, 0.3, 0.2, 0.6, 0.15, 0.1, 0.06, 0.04, 0.02, 0.01)
MAX_SWEEPS = 4
SHAKING = 1e8


def exchange(
    problem: Problem, sites: Floats, rng: np.random.Generator, steps: tuple[float, ...] = STEPS
) -> Floats:
    """Embedded sites that cost no more than those given."""
    domain, sites = problem.domain, sites.copy()
    for step in np.repeat(steps, min(MAX_SWEEPS, -(-len(sites) // FREED))):
        freed = rng.permutation(len(sites))[:FREED]
        offers = domain.embed(inside(domain, _offers(problem, sites, freed, step, rng)))
        offers = np.vstack([sites[freed], offers])
        held = np.vstack([np.delete(sites, freed, axis=0), domain.embed(problem.existing)])
        table = Table.of_places(problem, offers, held)
        work = SHAKING * step**3
        sites[freed] = offers[choose(table, len(freed), np.arange(len(freed)), rng, work)]
    return sites


def _offers(
    problem: Problem, sites: Floats, freed: Ints, step: float, rng: np.random.Generator
) -> Floats:
    """Places a step from a freed site, and with long steps also points that are served badly.

    Most steps lead towards the people near the edge of the site's reach, which is uphill for a
    blurred coverage. Each takes a different blur and a different random part of those people.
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
        blurs = reach * step * rng.uniform(0.1, 1, (count, 1))
        pulls = shares[own] / (1 + ((trips[own] - reach) / blurs) ** 2) ** 2
        pulls *= rng.exponential(size=pulls.shape) ** rng.uniform(0, 4, (count, 1))
        ways = pulls @ (points[own] - sites[site])
        ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-300)
        offers.append(sites[site] + ways * reach * step * rng.uniform(0.1, 1, (count, 1)))
    return np.vstack(offers)
