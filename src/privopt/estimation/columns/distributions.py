"""Finding where a numeric column's people are, from loose bounds, and choosing bins to suit them.

Each round counts everybody in cells, and then divides the cells that hold many at round numbers.
Cells follow from earlier noisy counts alone, and the meter composes the rounds.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

from privopt.data.binning import LARGEST_WHOLE, Binning, holds_whole_numbers, just_above
from privopt.data.schema import Dates, Numeric
from privopt.estimation.columns import ticks
from privopt.measure.codes import Layout, SlotCounts
from privopt.measure.columns import TableSession
from privopt.numerics.arrays import Flags, Floats

# There are more rounds than the least while some cell holds the part CROWDED of a column's people.
ROUNDS, MOST_ROUNDS, CROWDED = 3, 6, 0.25
# A round aims for noise of this part of the people, and takes no less than LEAST_SHARE.
NOISE, LEAST_SHARE = 0.001, 0.002
# The first cells: this many even ones, and three for each of the largest powers of ten.
FIRST_CELLS, DECADES = 5, 6
# A count is clear at so many deviations, by the meter's norm. One empty cell in 10,000 seems so.
CLEAR = {1: 6.0, 2: 3.7}
# A cell is divided into at most MOST_PIECES, which should each hold the part FINEST of the people.
MOST_PIECES, FINEST = 20, 0.01
# In choosing which bin to halve, a person whom its even spread misplaces counts this many times.
UNEVEN = 8


class Distribution:
    """Noisy counts of one column's numbers, in cells from each of `edges` up to the next.

    A whole number stands for the cell from itself up to the next.
    """

    def __init__(self, kind: Numeric, whole: bool, norm: int) -> None:
        bounds = np.array([kind.low, just_above(kind.high)])
        self.kind, self.whole, self._clear = (
            kind,
            whole and holds_whole_numbers(bounds),
            CLEAR[norm],
        )
        dates = isinstance(kind, Dates)
        self._ticks = partial(ticks.ticks, whole=self.whole, dates=dates)
        self.roundest = partial(ticks.roundest, whole=self.whole, dates=dates)
        self._bounds, self.edges = bounds, np.ceil(bounds) if self.whole else bounds
        self.counts, self.variances = np.zeros(1), np.full(1, np.inf)

    def first_cells(self) -> Floats:
        low, high = self.edges
        cuts = self._ticks(low, high, FIRST_CELLS)
        if not isinstance(self.kind, Dates):
            cuts = np.append(cuts, ticks.magnitudes(low, high, DECADES))
        return self._with(
            cuts, spikes=np.array([0, low, high - 1 if self.whole else self.kind.high])
        )

    def next_cells(self) -> Floats:
        """Cut the cells that hold many, or are wide beside the spread, and try each for a spike."""
        deviations, widths = np.sqrt(self.variances), np.diff(self.edges)
        least = np.maximum(FINEST * self.people, self._clear * deviations)
        pieces = np.where(self.counts > CROWDED * self.people, MOST_PIECES, self.counts / least)
        low, middle, high = self.quantiles(np.array([0.1, 0.5, 0.9]))
        steps = (high - low) * 4.0 ** np.arange(-1, 4)
        cuts, spikes = [], []
        for at in np.flatnonzero(self.clear & self._divisible):
            start, end = self.edges[at : at + 2]
            if pieces[at] >= 2:
                cuts += self._ticks(start, end, min(pieces[at], MOST_PIECES) / 1.5).tolist()
            for step in steps[4 * steps < widths[at]]:
                near, side = (start, 1) if start >= middle else (end, -1)
                ends = sorted([near + side * step, near + 2 * side * step])
                cut = self.roundest(ends[0], ends[1], near)
                cuts += [] if cut is None else [cut]
            spikes += [start] * bool(self.counts[at] > least[at])
        return self._with(np.array(cuts), np.array(spikes))

    def observe(self, edges: Floats, counts: Floats, deviation: float) -> None:
        """Take in the counts of finer cells, by least squares with those that they divide."""
        parents = np.searchsorted(self.edges, edges[:-1], side="right") - 1
        parts, sums = np.bincount(parents), np.bincount(parents, counts)
        # The part of the way from the new sum to the old count.
        trust = parts * deviation**2 / (parts * deviation**2 + self.variances)
        self.counts = counts + (trust * (self.counts - sums) / parts)[parents]
        self.edges, self.variances = edges, deviation**2 * (1 - trust / parts)[parents]
        vars(self).pop("_below", None)

    def counted_by(self, edges: Floats) -> Floats:
        """The same cells, with the column's own ends."""
        return np.concatenate([self._bounds[:1], edges[1:-1], self._bounds[1:]])

    @property
    def clear(self) -> Flags:
        return self.counts > np.maximum(self._clear * np.sqrt(self.variances), 0.5)

    @property
    def crowded(self) -> bool:
        return bool((self.clear & self._divisible & (self.counts > CROWDED * self.people)).any())

    @property
    def people(self) -> float:
        return float(self._below[-1])

    @property
    def extent(self) -> tuple[float, float]:
        """From the first cell that stands out to the end of the last, or all if none does."""
        seen = np.flatnonzero(self.clear)
        return tuple(self.edges[[seen[0], seen[-1] + 1] if len(seen) else [0, -1]].tolist())

    def quantiles(self, shares: Floats) -> Floats:
        """For shares strictly between 0 and 1."""
        below = self._below
        cells = np.searchsorted(below, shares * self.people) - 1
        parts = (shares * self.people - below[cells]) / np.diff(below)[cells]
        values = self.edges[cells] + parts * np.diff(self.edges)[cells]
        return np.floor(values) if self.whole else values

    def binning(self, bins: int) -> Binning:
        """About this many bins: the spikes, the tails, and then halves of the worst one in turn."""
        low, high = self.extent
        spiked = ~self._divisible & self.clear & (self.counts > self.people / bins / 2)
        cuts = np.unique([low, high, *self.edges[:-1][spiked], *self.edges[1:][spiked]]).tolist()
        halves = [self._halved(*pair) for pair in pairwise(cuts)]
        while len(halves) < bins and max(halves)[0] > 0:
            at = max(range(len(halves)), key=halves.__getitem__)
            cuts.insert(at + 1, halves[at][1])
            halves[at : at + 1] = (
                self._halved(*cuts[at : at + 2]),
                self._halved(*cuts[at + 1 : at + 3]),
            )
        edges = self.counted_by(np.unique([*self.edges[[0, -1]], *cuts]))
        return Binning(edges, self.whole, (bool(low > self.edges[0]), bool(high < self.edges[-1])))

    def _halved(self, low: float, high: float) -> tuple[float, float]:
        """What a cut in this bin is worth, and where it should be."""
        points = self.edges[(self.edges >= low) & (self.edges <= high)]
        points = np.unique([low, *points, high])
        below = np.interp(points, self.edges, self._below)
        below -= below[0]
        gaps = np.abs(below - below[-1] * (points - low) / (high - low))
        start, middle, end = np.interp(np.array([0.3, 0.5, 0.7]) * below[-1], below, points)
        cut = self.roundest(start, end, near=middle) if start < end else None
        if UNEVEN * gaps.max() > 3 * below[-1]:
            cut = points[gaps.argmax()]
        if cut is None and len(points) > 2:
            cut = points[1:-1][np.abs(points[1:-1] - middle).argmin()]
        if cut is None or not low < cut < high:
            return 0.0, low
        return float(below[-1] + UNEVEN * gaps.max()), float(cut)

    @cached_property
    def _below(self) -> Floats:
        """The people below each edge. Noise outside the extent is left out."""
        low, high = self.extent
        inside = (self.edges[:-1] >= low) & (self.edges[:-1] < high)
        if not self.clear.any():
            return (self.edges - low) / (high - low)
        sums = np.cumsum(self.counts[inside])
        total = max(sums[-1], self.counts.max())
        rising = np.clip(isotonic_regression(sums[:-1]).x if len(sums) > 1 else [], 0, total)
        return np.interp(self.edges, [low, *self.edges[1:][inside]], [0, *rising, total])

    @property
    def _divisible(self) -> Flags:
        return self.edges[1:] > self._after(self.edges[:-1])

    def _after(self, values: Floats) -> Floats:
        return values + 1 if self.whole else just_above(values)

    def _with(self, cuts: Floats, spikes: Floats) -> Floats:
        cuts = np.concatenate([cuts, spikes, self._after(spikes)])
        kept = (cuts > self.edges[0]) & (cuts < self.edges[-1])
        if self.whole:
            kept &= (cuts == np.floor(cuts)) & (np.abs(cuts) < LARGEST_WHOLE)
        return np.union1d(self.edges, cuts[kept])


def find_distributions(
    table: TableSession, fields: Sequence[int], most: float
) -> dict[int, Distribution]:
    """For these numeric fields of a probed table. It takes up to the share `most` of the budget."""
    meter, floor = table.meter, table.meter.remaining - most
    found = {at: Distribution(table.kinds[at], table.whole[at], meter.norm) for at in fields}  # type: ignore[arg-type]
    needed = (meter.deviation(1) / (NOISE * table.people)) ** meter.norm
    each = min(
        max(needed, LEAST_SHARE / max(len(found), 1)), most / (ROUNDS + 1) / max(len(found), 1)
    )
    cells = {at: distribution.first_cells() for at, distribution in found.items()}
    for done in range(1, MOST_ROUNDS + 1):
        if not cells or meter.remaining - each * len(cells) < floor - 1e-9:
            break
        layout = Layout([table.slots(at, found[at].counted_by(own)) for at, own in cells.items()])
        exact = table.total(SlotCounts(layout))
        noisy = meter.noisy("where each column's numbers lie", exact, share=each * len(cells))
        for (at, edges), counts in zip(cells.items(), layout.split(noisy.values), strict=True):
            found[at].observe(edges, counts[: len(edges) - 1], noisy.deviation)
        unsettled = (at for at in cells if done < ROUNDS or found[at].crowded)
        cells = {at: found[at].next_cells() for at in unsettled}
    return found
