"""Rounds of noisy counts, each on a partition drawn from the rounds before it.

Every round counts the whole domain, so no cell's share of the budget goes unused. Partitions and
shares follow from earlier noisy counts alone, and the meter composes the rounds.
"""

import numpy as np

from privopt.cluster.partition.adaptive import Atlas, Detail
from privopt.cluster.partition.counts import CellCounter
from privopt.cluster.summaries.tree import TreeSummary
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy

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
# A small, far group takes many rounds to pin down. So up to CHASES more come before the last, each
# for CHASE_PART, while UNSETTLED of the cost is in cells that hold PACKED times what was expected.
CHASES = 5
CHASE_PART = 0.1
UNSETTLED = 0.15
PACKED = 4


def survey(session: Session, detail: Detail, reserve: float = 0.0) -> TreeSummary:
    """Spend all that the meter has left, but for the part `reserve` of it."""
    meter, state = session.meter, _Survey(session)
    kept = meter.remaining * reserve
    state.zoom()
    parts, chase = MIDDLE_PARTS[meter.norm], (meter.remaining - kept) * CHASE_PART
    stages = np.geomspace(FIRST_CELLS, detail.leaves, len(parts) + 2)[1:-1].astype(int).tolist()
    for part, cells in zip(parts, stages, strict=True):
        limits = state.count(cells, detail.power, (meter.remaining - kept) * part)
    for _ in range(CHASES if meter.norm == 1 else 0):
        if state.atlas.crowded_part(PACKED * limits, detail.power) < UNSETTLED:
            break
        limits = state.count(stages[-1], detail.power, chase)
    state.count(detail.leaves, detail.power, meter.remaining - kept)
    return state.atlas.summary(detail)


class _Survey:
    def __init__(self, session: Session) -> None:
        self._meter, probe = session.meter, session.probe
        self.atlas = Atlas(session.domain, Noisy(np.array([probe.people]), probe.deviation))
        self._counter = CellCounter(session, self.atlas.layout)

    def zoom(self) -> None:
        """Find the people, however small a corner of the domain they fill."""
        meter, atlas = self._meter, self.atlas
        share, floor = FIRST_SHARE, meter.remaining - ZOOM_SHARE
        # Many people show up through much noise, which leaves more for the later rounds.
        while share > 1e-3 and meter.deviation(share / 2) < atlas.people / FIRST_CELLS / 4:
            share /= 2
        while meter.remaining - share > floor:
            limits = self.count(FIRST_CELLS, 0, share)
            if atlas.crowded_part(CROWDED * limits, 0) < MOST:
                break

    def count(self, cells: int, power: float, share: float) -> Floats:
        """Run a round on up to about this many cells, and return the limits that drew them."""
        atlas = self.atlas
        limits = atlas.plan(cells, power, self._meter.deviation(share))
        atlas.observe(self._counter.noisy(atlas.planned("start"), atlas.planned("depth"), share))
        return limits
