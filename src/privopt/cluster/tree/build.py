"""The tree's two uses: a coreset for any question, and centres for one k."""

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.solver import Effort, solve_sites
from privopt.cluster.tree.leaves import TreeSummary
from privopt.cluster.tree.polish import polish
from privopt.cluster.tree.survey import Detail, survey
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter

CORESET_DETAIL = Detail(leaves=2500, points=10_000, power=1)
LEAVES_PER_SITE = 64
POINTS_PER_LEAF = 3
POLISH_PART = 0.3
# With this many deviations of people to a site, polishing gains too little to be worth a pass.
PLENTY = 5000
EFFORT = Effort(restarts=4, swaps=8)


def summarise(source: Source, meter: Meter, census: Census) -> TreeSummary:
    return survey(source, meter, census, CORESET_DETAIL)


def centers(source: Source, meter: Meter, census: Census, k: int, power: int) -> Floats:
    domain = source.domain
    leaves = int(np.clip(LEAVES_PER_SITE * k * 2 ** (domain.dimension - 2), 512, 16_384))
    detail = Detail(leaves, POINTS_PER_LEAF * leaves, power)
    reserve = POLISH_PART if census.people < PLENTY * k * meter.deviation(1.0) else 0.0
    points, weights = survey(source, meter, census, detail, reserve).weighted_points()
    embedded = solve_sites(
        domain.embed(points), weights, k, power=power, rng=meter.public_rng, effort=EFFORT
    )
    sites = domain.unembed(embedded)
    return polish(source, meter, points, weights, sites, power) if reserve else sites
