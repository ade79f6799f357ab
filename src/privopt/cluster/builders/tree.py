"""The builder for up to three dimensions: rounds of noisy counts on an adaptive partition.

Every round counts the whole domain, so no cell's share of the budget goes unused. Partitions and
shares follow from earlier noisy counts alone, and the meter composes the rounds.
"""

import numpy as np

from privopt.cluster.builders.polish import PLENTY, POLISH_PART, polish, solve
from privopt.cluster.partition.adaptive import AdaptivePartition, Detail
from privopt.cluster.partition.counts import CellCounter
from privopt.cluster.partition.counts import first_pass as first_pass
from privopt.cluster.partition.leaves import measure_leaves
from privopt.cluster.summaries.tree import TreeSummary
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimates, Noisy
from privopt.numerics.nearest import snapped
from privopt.siting.estimates import estimate_loads

# A coreset has about LEAF_SCALE × (people / noise)^LEAF_EXPONENT leaves. The limits keep questions
# and solving quick.
LEAF_SCALE, LEAF_EXPONENT = 35, 0.6
MOST_LEAVES, MOST_POINTS = 2**15, 10_000
# Leaves in the plane for k sites, interpolated. Solving takes time in proportion to k × leaves.
LEAVES = {8: 512, 32: 2048, 1000: 16_384}
POINTS_PER_LEAF = 3
# The first round has about FIRST_CELLS cells. It is repeated, ever closer in, while MOST people
# turn out to be in cells that hold CROWDED times what was expected, for up to ZOOM_SHARE in all.
# Under loose bounds the later rounds would otherwise be spent on finding the people.
FIRST_CELLS = 64
FIRST_SHARE = 0.06
CROWDED = 6
MOST = 0.75
ZOOM_SHARE = 0.3
# What each later round takes of the budget that is left, before the last takes the rest. By the
# meter's norm: Laplace noise grows faster as a budget is divided, so it gets fewer rounds.
MIDDLE_PARTS = {1: (0.27,), 2: (0.07, 0.1, 0.15, 0.24)}
# The same for a coreset. Its intervals cannot use these rounds, so they get less.
DRAWING_PARTS = {1: (0.09, 0.21), 2: (0.03, 0.04, 0.05, 0.06, 0.08)}
# Under pure ε a coreset has no coarser counts to quieten the sum of many leaves. So its smallest
# cells are halved only if they hold this many deviations of people.
FEWEST_IF_SMALL = {1: 6.0, 2: 0.0}
# A small, far group takes many rounds to pin down. So up to CHASES more come before the last, each
# for CHASE_PART, while UNSETTLED of the cost is in cells that hold PACKED times what was expected.
CHASES = 5
CHASE_PART = 0.1
UNSETTLED = 0.15
PACKED = 4


def summarise(session: Session) -> TreeSummary:
    """Adaptive rounds draw the leaves. The rest of the budget then measures them, all at once."""
    meter = session.meter
    state = _Rounds(session, FEWEST_IF_SMALL[meter.norm])
    state.zoom()
    signal = state.partition.people / meter.deviation(1.0)
    leaves = int(min(LEAF_SCALE * signal**LEAF_EXPONENT, MOST_LEAVES))
    detail = Detail(max(leaves, FIRST_CELLS), MOST_POINTS, power=1)
    state.refine(detail, DRAWING_PARTS[meter.norm], kept=0.0)
    return measure_leaves(session, state.partition, detail)


def sized_centers(session: Session, k: int, power: int) -> tuple[Floats, Estimates]:
    """The sizes come from the last round's counts, so they take no budget and no pass."""
    domain, meter = session.domain, session.meter
    leaves = int(np.interp(k, list(LEAVES), list(LEAVES.values())) * 2 ** (domain.dimension - 2))
    detail = Detail(leaves, POINTS_PER_LEAF * leaves, power)
    plenty = session.probe.people >= PLENTY * k * meter.deviation(1.0)
    # Under pure ε, the part kept back would add more noise than the polish could make up for.
    reserve = 0.0 if plenty or meter.budget.pure else POLISH_PART
    summary = run_rounds(session, detail, reserve)
    points, weights = summary.weighted_points()
    sites = solve(session, points, weights, k, power)
    if reserve:
        sites = polish(session, points, weights, sites, power)
    sites = snapped(domain.nearest_inside(sites))
    return sites, estimate_loads(summary, sites)


def run_rounds(session: Session, detail: Detail, reserve: float = 0.0) -> TreeSummary:
    """Spend all that the meter has left, but for the part `reserve` of it."""
    meter, state = session.meter, _Rounds(session)
    kept = meter.remaining * reserve
    state.zoom()
    state.refine(detail, MIDDLE_PARTS[meter.norm], kept)
    state.count(detail.leaves, detail.power, meter.remaining - kept)
    return state.partition.summary(detail)


class _Rounds:
    def __init__(self, session: Session, fewest_if_small: float = 0.0) -> None:
        self._meter, probe = session.meter, session.probe
        total = Noisy(np.array([probe.people]), probe.deviation)
        self.partition = AdaptivePartition(session.domain, total, fewest_if_small)
        self._counter = CellCounter(session, self.partition.layout)

    def zoom(self) -> None:
        """Find the people, however small a corner of the domain they fill."""
        meter, partition = self._meter, self.partition
        share, floor = FIRST_SHARE, meter.remaining - ZOOM_SHARE
        # Many people show up through much noise, which leaves more for the later rounds.
        while share > 1e-3 and meter.deviation(share / 2) < partition.people / FIRST_CELLS / 4:
            share /= 2
        while meter.remaining - share > floor:
            limits = self.count(FIRST_CELLS, 0, share)
            if partition.crowded_part(CROWDED * limits, 0) < MOST:
                break

    def refine(self, detail: Detail, parts: tuple[float, ...], kept: float) -> None:
        """Rounds on ever more cells, each for its part of what is left above the share `kept`."""
        meter = self._meter
        chase = (meter.remaining - kept) * CHASE_PART
        stages = np.geomspace(FIRST_CELLS, detail.leaves, len(parts) + 2)[1:-1].astype(int).tolist()
        for part, cells in zip(parts, stages, strict=True):
            limits = self.count(cells, detail.power, (meter.remaining - kept) * part)
        for _ in range(CHASES if meter.norm == 1 else 0):
            if self.partition.crowded_part(PACKED * limits, detail.power) < UNSETTLED:
                break
            limits = self.count(stages[-1], detail.power, chase)

    def count(self, cells: int, power: float, share: float) -> Floats:
        """Run a round on up to about this many cells, and return the limits that drew them."""
        partition = self.partition
        limits = partition.plan(cells, power, self._meter.deviation(share))
        starts, depths = partition.planned("start"), partition.planned("depth")
        partition.observe(self._counter.noisy(starts, depths, share))
        return limits
