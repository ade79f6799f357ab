"""The tree's two uses: a coreset for any question, and centres for one k."""

import numpy as np

from privopt.cluster.builders.polish import polish
from privopt.cluster.builders.tree.rounds import survey
from privopt.cluster.partition.adaptive import Detail
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.sources.source import Source
from privopt.measure.probe import Probe
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.privacy.meter import Meter

CORESET_DETAIL = Detail(leaves=2500, points=10_000, power=1)
# Leaves in the plane for k sites, interpolated. Solving takes time in proportion to k × leaves.
LEAVES = {8: 512, 32: 2048, 1000: 16_384}
POINTS_PER_LEAF = 3
# The part of the budget that is kept for polishing.
POLISH_PART = 0.3
# With this many deviations of people to a site, polishing gains too little to be worth a pass.
PLENTY = 5000


def summarise(source: Source, meter: Meter, probe: Probe) -> TreeSummary:
    return survey(source, meter, probe, CORESET_DETAIL)


def centers(source: Source, meter: Meter, probe: Probe, k: int, power: int) -> Floats:
    domain = source.domain
    leaves = int(np.interp(k, list(LEAVES), list(LEAVES.values())) * 2 ** (domain.dimension - 2))
    detail = Detail(leaves, POINTS_PER_LEAF * leaves, power)
    plenty = probe.people >= PLENTY * k * meter.deviation(1.0)
    # Under pure ε, the part kept back would add more noise than the polish could make up for.
    reserve = 0.0 if plenty or meter.budget.pure else POLISH_PART
    points, weights = survey(source, meter, probe, detail, reserve).weighted_points()
    # With many sites, good and bad luck even out within one restart.
    effort = Effort(restarts=4 if k <= 64 else 2, swaps=8)
    embedded = solve_sites(
        domain.embed(points), weights, k, power=power, rng=meter.public_rng, effort=effort
    )
    sites = domain.unembed(embedded)
    return polish(source, meter, points, weights, sites, power) if reserve else sites
