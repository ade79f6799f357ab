"""A last private step that moves each site by what the coreset got wrong about its people.

`measure_cells` gives each site's noisy sum of clipped residuals. The same sum over the coreset is
subtracted, so the bias of clipping cancels, and the difference drives one damped Newton step.
"""

import numpy as np

from privopt.data.domains import Domain
from privopt.measure.clipped_sums import measure_cells
from privopt.measure.labelling import NearestCounts
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.numerics.nearest import as_columns, nearest

# The part of the budget that is kept for polishing, which places sites more finely than leaves.
POLISH_PART = 0.3
# With this many deviations of people to a site, polishing gains too little to be worth a pass.
PLENTY = 5000
# The clipping radius for each power, in root-mean-square residuals.
RADII = {1: 0.5, 2: 1.5}
# A site with this many deviations of people takes half a step. Full steps scatter light sites.
DAMPING = 5.0
# The counts go unused.
COUNT_PART = 0.01


def solve(session: Session, points: Floats, weights: Floats, k: int, power: int) -> Floats:
    """The k sites to polish, for a coreset's points. Both are in user coordinates."""
    domain, rng = session.domain, session.meter.public_rng
    # With many sites, good and bad luck even out within one restart.
    effort = Effort(restarts=4 if k <= 64 else 2, swaps=8)
    sites = solve_sites(domain.embed(points), weights, k, power=power, rng=rng, effort=effort)
    return domain.unembed(sites)


def polish(session: Session, points: Floats, weights: Floats, sites: Floats, power: int) -> Floats:
    """Spend all that the meter has left. Points and sites are in user coordinates."""
    domain, meter, k = session.domain, session.meter, len(sites)
    points, sites = unit_inside(domain, points), unit_inside(domain, sites)
    labels = nearest(as_columns(points), sites)[0]
    residuals = points - sites[labels]
    lengths = np.linalg.norm(residuals, ord=meter.norm, axis=1)

    def by_site(values: Floats) -> Floats:
        return np.asarray(np.bincount(labels, weights * values, k), np.float64)

    people = np.maximum(by_site(np.ones(len(points))), 1e-9)
    radii = RADII[power] * np.sqrt(by_site(lengths**2) / people) + 1e-12
    clipped = np.maximum(lengths, radii[labels])
    expected = np.column_stack([by_site(axis / clipped) for axis in residuals.T])
    # How fast the sum changes as the people move. A clipped residual only turns.
    stiffness = by_site((1 - (lengths > radii[labels]) / domain.dimension) / clipped)
    measured = measure_cells(
        session,
        sites,
        radii,
        meter.remaining,
        what="pull on each site",
        count_part=COUNT_PART,
        # One pass over few people would not repay compiling a quicker rule.
        rule=NearestCounts(sites),
    )
    damped = stiffness + DAMPING * measured.sum_deviation / radii
    return domain.from_unit(sites + (measured.sums - expected) / damped[:, None])


def unit_inside(domain: Domain, points: Floats) -> Floats:
    return np.ascontiguousarray(domain.to_unit(domain.nearest_inside(points)))
