"""A map of the people that draws each next partition, and learns from its noisy counts.

It sees no data, so it serves whoever supplies the counts: the meter, or people's own reports.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from privopt.cluster.partition.inference import CountTree
from privopt.cluster.partition.keys import Layout
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.domains import Domain
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import BULK, occupied, quantile

# Halving a cell with fewer people than this many deviations would find only noise, and
# scatter a thin background into false clumps.
FEWEST_TO_HALVE = 1.7
# In cells below the usual size that may rise, as this power of the size falls. Halving them
# matters little to a distance, and adds noise to the count of every area that holds them.
RISE = 0.6
FEWEST_POINTS = 256
POINTS_PER_LEAF = 4
# How far the mean offset of a leaf's people may be from what its surroundings suggest.
OFFSET_SPREAD = 0.4


@dataclass(frozen=True)
class Detail:
    """About how many leaves and points to make. They even out people × size^power.

    By people alone, a small, far group would stay in one large cell.
    """

    leaves: int
    points: int
    power: float


class AdaptivePartition:
    def __init__(self, domain: Domain, total: Noisy, fewest_if_small: float = 0.0) -> None:
        """FEWEST_TO_HALVE rises, in small cells, to at most `fewest_if_small`."""
        self._fewest_if_small = max(fewest_if_small, FEWEST_TO_HALVE)
        self._domain, self.layout = domain, Layout(domain.half_widths)
        # The latest partition, its counts, and which of its cells are not taken to be empty.
        self._cells: Ints = np.zeros(1, np.int64)
        self._counts = total
        self._occupied: Flags = np.ones(1, np.bool_)
        self._tree = CountTree(self.layout, total)
        self._planned = self._cells
        self._totals = [_total(total)]

    @property
    def people(self) -> float:
        return self._tree.people

    def plan(self, cells: int, power: float, deviation: float) -> Floats:
        """Draw up to about this many cells for counts with this noise, and return their limits."""
        sizes = self.layout.diagonals
        usual = quantile(sizes[self.leaves("depth")], self._importance(0), BULK)
        fewest = FEWEST_TO_HALVE * np.maximum(usual / sizes, 1) ** RISE
        fewest = np.minimum(fewest, self._fewest_if_small)
        limits = np.maximum(self._limits(cells, power), fewest * deviation)
        self._tree.grow(limits, cells)
        self._planned = self._tree.cut(limits)
        return limits

    def coarser(self, cells: int, power: float, limits: Floats) -> tuple[Ints, Floats]:
        """About this many nodes, each a run of those that `limits` drew, and their own limits."""
        limits = np.maximum(self._limits(cells, power), limits)
        return self._tree.cut(limits), limits

    def starts(self, nodes: Ints) -> Ints:
        return self._tree.nodes["start"][nodes]

    def record(self, nodes: Ints, counts: Noisy) -> None:
        """Counts of a coarser partition, for the next `observe` to draw on."""
        self._tree.record(nodes, counts)
        self._totals.append(_total(counts))

    def planned(self, field: str) -> Any:
        """A field of the tree's nodes, for the cells to be counted next."""
        return self._tree.nodes[field][self._planned]

    def observe(self, counts: Noisy) -> None:
        self._cells, self._counts = self._planned, counts
        self._tree.observe(self._cells, counts)
        self._totals.append(_total(counts))
        lower, upper = self.layout.boxes(self.leaves("start"), self.leaves("depth"))
        deviations = np.sqrt(self.leaves("variance"))
        self._occupied = occupied(lower, upper, self.leaves("people"), deviations, counts)

    def observe_total(self, total: Noisy) -> None:
        self._tree.observe(np.zeros(1, np.int64), total)
        self._totals.append(_total(total))

    def summary(self, detail: Detail, offsets: Noisy | None = None) -> TreeSummary:
        """With the intervals of the last counts alone. `offsets` are as for `TreeSummary`."""
        tree, layout = self._tree, self.layout
        # One point a leaf would misjudge distances. When noise has kept the leaves few, more
        # points would only make questions slower.
        count = max(POINTS_PER_LEAF * len(self._cells), FEWEST_POINTS)
        limits = self._limits(count := min(count, detail.points), detail.power)
        if count > len(self._cells):
            tree.grow(limits, count)
        ends = tree.cut(np.zeros(layout.depth + 1))
        starts, depths, people = (tree.nodes[name][ends] for name in ("start", "depth", "people"))
        leaves = np.searchsorted(self.leaves("start"), starts, side="right") - 1
        weights = people * self._occupied[leaves]
        lower, upper = layout.boxes(self.leaves("start"), self.leaves("depth"))
        # In a leaf that lies outside the domain, as in a lake, there is only noise.
        inside = weights * self._domain.meets(lower, upper)[leaves]
        weights = inside if inside.any() else weights
        middles, halves = (lower + upper) / 2, np.maximum((upper - lower) / 2, 1e-200)
        places = (np.add(*layout.boxes(starts, depths)) / 2 - middles[leaves]) / halves[leaves]
        firsts = np.searchsorted(leaves, np.arange(len(lower)))
        if offsets is not None:
            places = _moved(places, people, leaves, firsts, offsets)
        points = middles[leaves] + places * halves[leaves]
        tilts = _tilts(_means(places, people, firsts))
        # The tree's own total runs high: it trusts a cell's later counts less if noise got that
        # cell halved. Over many merged releases that adds up, so each round's plain sum is used
        # instead.
        totals, variances = np.array(self._totals).T
        total, deviation = np.average(totals, weights=1 / variances), (1 / variances).sum() ** -0.5
        weights *= max(total, deviation) / weights.sum()
        people = np.bincount(leaves, weights).astype(np.float64)
        if len(points) > detail.points:
            firsts = np.searchsorted(starts, self.starts(tree.cut(limits)))
            points, weights = _means(points, weights, firsts), np.add.reduceat(weights, firsts)
        counts = self._counts.values, self._counts.deviation
        even = TreeSummary.of_counts(self._domain, lower, upper, *counts, people, points, weights)
        return replace(even, tilts=tilts)

    def leaves(self, field: str) -> Any:
        """A field of the tree's nodes, for the cells last counted."""
        return self._tree.nodes[field][self._cells]

    def crowded_part(self, limits: Floats, power: float) -> float:
        """The part of people × size^power in cells that are over their limit and can be halved."""
        depths, importance = self.leaves("depth"), self._importance(power)
        crowded = (self.leaves("people") > limits[depths]) & (depths < self.layout.depth)
        return float(importance[crowded].sum() / importance.sum())

    def _importance(self, power: float) -> Floats:
        sizes = self.layout.diagonals[self.leaves("depth")]
        return self.leaves("people") * self._occupied * sizes**power

    def _limits(self, cells: int, power: float) -> Floats:
        """People allowed in a cell of each depth, for about this many cells of equal importance.

        A halving divides the importance, people × size^power, by 2^(1 + power / d). That gives the
        number of cells into which each of today's would fall.
        """
        sizes, importance = self.layout.diagonals**power, self._importance(power)
        exponent = 1 + power / self.layout.dimension
        # Cells end up between half their limit and all of it, which takes 1 / ln 2 times as many.
        return ((importance ** (1 / exponent)).sum() / (cells * np.log(2))) ** exponent / sizes


def _total(counts: Noisy) -> tuple[float, float]:
    """The sum of independent counts, and its variance."""
    return counts.values.sum(), len(counts.values) * counts.deviation**2


def _means(points: Floats, weights: Floats, firsts: Ints) -> Floats:
    weights = weights + 1e-200
    sums = np.add.reduceat(points * weights[:, None], firsts)
    return sums / np.add.reduceat(weights, firsts)[:, None]


def _moved(places: Floats, people: Floats, leaves: Ints, firsts: Ints, offsets: Noisy) -> Floats:
    """Draw each leaf's points towards one of its sides, until their mean is the posterior mean.

    `places` are the points' offsets from their leaves' middles, in half-sides.
    """
    prior, counts = _means(places, people, firsts), np.add.reduceat(people, firsts)[:, None]
    innovation = offsets.values.reshape(prior.shape) - counts * prior
    steps = counts * innovation / (counts**2 + (offsets.deviation / OFFSET_SPREAD) ** 2)
    sides = np.where(steps < 0, -1.0, 1.0)
    parts = np.minimum(steps / (sides - prior), 1)
    return places + parts[leaves] * (sides[leaves] - places)


def _tilts(means: Floats) -> Floats:
    """The density 1 + t · u has the mean offset t / 3. It is kept from falling below 0."""
    return means / np.maximum(np.abs(means).sum(axis=1, keepdims=True), 1 / 3)
