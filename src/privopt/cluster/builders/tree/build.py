"""The tree's two uses: a coreset for any question, and centres for one k."""

import numpy as np

from privopt.cluster.builders.polish import PLENTY, POLISH_PART, polish, solve
from privopt.cluster.builders.tree.rounds import survey
from privopt.cluster.partition.adaptive import Detail
from privopt.cluster.summaries.tree import TreeSummary
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats

CORESET_DETAIL = Detail(leaves=2500, points=10_000, power=1)
# Leaves in the plane for k sites, interpolated. Solving takes time in proportion to k × leaves.
LEAVES = {8: 512, 32: 2048, 1000: 16_384}
POINTS_PER_LEAF = 3


def summarise(session: Session) -> TreeSummary:
    return survey(session, CORESET_DETAIL)


def centers(session: Session, k: int, power: int) -> Floats:
    domain, meter = session.domain, session.meter
    leaves = int(np.interp(k, list(LEAVES), list(LEAVES.values())) * 2 ** (domain.dimension - 2))
    detail = Detail(leaves, POINTS_PER_LEAF * leaves, power)
    plenty = session.probe.people >= PLENTY * k * meter.deviation(1.0)
    # Under pure ε, the part kept back would add more noise than the polish could make up for.
    reserve = 0.0 if plenty or meter.budget.pure else POLISH_PART
    points, weights = survey(session, detail, reserve).weighted_points()
    sites = solve(session, points, weights, k, power)
    return polish(session, points, weights, sites, power) if reserve else sites
