"""Rounds of noisy counts, each on a partition drawn from the rounds before it.

Every round counts the whole domain, so no cell's share of the budget goes unused. Partitions and
shares follow from earlier noisy counts alone, and the meter composes the rounds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.arrays import Flags, Floats, Ints
from privopt.cluster.tree.cascade import Cascade
from privopt.cluster.tree.counts import Counter
from privopt.cluster.tree.doubt import believed
from privopt.cluster.tree.keys import Layout
from privopt.cluster.tree.leaves import TreeSummary
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter, Noisy

# The first round has about FIRST_CELLS cells. It is repeated, ever closer in, while MOST people
# turn out to be in cells that hold CROWDED times what was expected, for up to ZOOM_SHARE in all.
FIRST_CELLS = 64
FIRST_SHARE = 0.06
CROWDED = 6
MOST = 0.75
ZOOM_SHARE = 0.3
# What each later round takes of the budget that is left, before the last takes the rest. By the
# meter's norm: Laplace noise grows faster as a budget is divided, so it gets fewer rounds.
MIDDLE_PARTS = {1: (0.3,), 2: (0.07, 0.1, 0.15, 0.24)}
# Halving a cell with fewer people than this many deviations would find only noise.
FEWEST_TO_HALVE = 1.7


@dataclass(frozen=True)
class Detail:
    """About how many leaves and points to make. They even out people × size^power."""

    leaves: int
    points: int
    power: float


def survey(
    source: Source, meter: Meter, census: Census, detail: Detail, reserve: float = 0.0
) -> TreeSummary:
    """Spend all that the meter has left, but for the part `reserve` of it."""
    kept = meter.remaining * reserve
    state = _Survey(source, meter, census)
    state.zoom()
    parts = (*MIDDLE_PARTS[meter.norm], 1.0)
    stages = np.geomspace(FIRST_CELLS, detail.leaves, len(parts) + 1)[1:]
    for part, cells in zip(parts, stages, strict=True):
        state.count(int(cells), detail.power, (meter.remaining - kept) * part)
    return state.summary(detail)


class _Survey:
    def __init__(self, source: Source, meter: Meter, census: Census) -> None:
        self._domain, self._meter = source.domain, meter
        self._layout = Layout(source.domain.half_widths)
        self._counter = Counter(source, meter, self._layout)
        # The latest partition, its counts, and which of its cells are not taken to be empty.
        self._cells: Ints = np.zeros(1, np.int64)
        self._counts = Noisy(np.array([census.people]), census.deviation)
        self._believed: Flags = np.ones(1, np.bool_)
        self._cascade = Cascade(self._layout, self._counts)

    def zoom(self) -> None:
        """Find the people, however small a corner of the domain they fill."""
        meter, cascade = self._meter, self._cascade
        share, floor = FIRST_SHARE, meter.remaining - ZOOM_SHARE
        # Many people show up through much noise, which leaves more for the later rounds.
        while share > 1e-3 and meter.deviation(share / 2) < cascade.people / FIRST_CELLS / 4:
            share /= 2
        while meter.remaining - share > floor:
            limits = self.count(FIRST_CELLS, 0, share)
            people, depths = self._leaves("people"), self._leaves("depth")
            crowded = (people > CROWDED * limits[depths]) & (depths < self._layout.depth)
            if people[crowded].sum() < MOST * cascade.people:
                break

    def count(self, cells: int, power: float, share: float) -> Floats:
        """Run a round on up to about this many cells, and return the limits that drew them."""
        fewest = FEWEST_TO_HALVE * self._meter.deviation(share)
        limits = np.maximum(self._limits(cells, power), fewest)
        self._cascade.grow(limits, cells)
        self._cells = self._cascade.cut(limits)
        self._counts = self._counter.noisy(self._leaves("start"), self._leaves("depth"), share)
        self._cascade.observe(self._cells, self._counts)
        self._believed = self._believe()
        return limits

    def summary(self, detail: Detail) -> TreeSummary:
        cascade, layout = self._cascade, self._layout
        # When noise has kept the leaves few, more points would add nothing.
        count = max(detail.points * len(self._cells) // detail.leaves, 4 * FIRST_CELLS)
        count = min(count, detail.points)
        cascade.grow(self._limits(count, detail.power), count)
        ends = cascade.cut(np.zeros(layout.depth + 1))
        starts, depths, people = (
            cascade.nodes[name][ends] for name in ("start", "depth", "people")
        )
        leaves = np.searchsorted(self._leaves("start"), starts, side="right") - 1
        weights = people * self._believed[leaves]
        lower, upper = layout.boxes(self._leaves("start"), self._leaves("depth"))
        return TreeSummary(
            self._domain,
            lower=lower,
            upper=upper,
            counts=self._counts.values,
            deviations=np.array([self._counts.deviation, cascade.nodes["variance"][0] ** 0.5]),
            points=np.add(*layout.boxes(starts, depths)) / 2,
            weights=weights * (cascade.people / weights.sum()),
            leaves=leaves,
        )

    def _leaves(self, field: str) -> Any:
        return self._cascade.nodes[field][self._cells]

    def _limits(self, cells: int, power: float) -> Floats:
        """People allowed in a cell of each depth, for about this many cells of equal importance.

        A halving divides the importance, people × size^power, by 2^(1 + power / d). That gives the
        number of cells into which each of today's would fall.
        """
        sizes = self._layout.diagonals**power
        importance = self._leaves("people") * self._believed * sizes[self._leaves("depth")]
        exponent = 1 + power / self._layout.dimension
        # Cells end up between half their limit and all of it, which takes 1 / ln 2 times as many.
        return ((importance ** (1 / exponent)).sum() / (cells * np.log(2))) ** exponent / sizes

    def _believe(self) -> Flags:
        lower, upper = self._layout.boxes(self._leaves("start"), self._leaves("depth"))
        deviations = np.sqrt(self._leaves("variance"))
        return believed(lower, upper, self._leaves("people"), deviations, self._counts)
