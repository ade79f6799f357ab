"""Finding where a numeric column's people are, from loose bounds, and choosing bins to suit them.

Each round counts everybody in cells, and then divides the cells that hold many at round numbers.
Cells follow from earlier noisy counts alone, and the meter composes the rounds.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from privopt.data.binning import LARGEST_WHOLE, Binning, holds_whole_numbers, just_above
from privopt.data.schema import Dates, Numeric
from privopt.estimation.columns import ticks
from privopt.measure.codes import Layout, SlotCounts
from privopt.measure.columns import TableSession
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.compiling import inlined, kernel
from privopt.numerics.estimate import tail_deviations

# There are more rounds than the least while some cell holds the part CROWDED of a column's people.
# With fine cells, that part is COARSE.
ROUNDS, MOST_ROUNDS, CROWDED, COARSE = 3, 6, 0.25, 0.05
# A round aims for noise of this part of the people, and takes at least LEAST_SHARE a column.
NOISE, LEAST_SHARE = 0.001, 0.0005
# Noise above this part hides the tails. There are then fewer rounds, but at least two.
ROUGH_NOISE = 0.008
# The first cells: this many even ones, and three for each of the largest powers of ten.
FIRST_CELLS, DECADES = 5, 6
# With this many deviations of people they are finer, with about 70 for each power of ten.
FINE_SIGNAL, FINE_CELLS = 900, 150
# A count is clear at so many deviations, by the meter's norm. One empty cell in 10,000 seems so.
CLEAR = {1: 6.0, 2: 3.7}
# How often any of a round's empty cells, or runs of one length, is taken to hold people. One that
# is far out would move a mean's caps there, and so multiply its noise.
FALSE_EXTENT_RISK = 0.002
# Cells at an end are empty if their sum is below this many deviations.
EMPTY = 1.0
# A cell is divided into at most MOST_PIECES, which should each hold the part FINEST of the people.
MOST_PIECES, FINEST = 20, 0.01
# A cell stands alone if it has this part of the people in a stretch twice as wide.
ALONE = 0.9
# In choosing which bin to halve, a person whom its even spread misplaces counts this many times.
UNEVEN = 8
# A bin in which that is so for this part of the people is cut where it is worst.
LOPSIDED = 0.4
# A tail is cut from this near its start to this far, in distances from the median to that start.
TAIL_CUTS = (1 / 8, 4)


class Distribution:
    """Noisy counts of one column's numbers, in cells from each of `edges` up to the next.

    A whole number stands for the cell from itself up to the next.
    """

    def __init__(self, kind: Numeric, whole: bool, norm: int) -> None:
        bounds = np.array([kind.low, just_above(kind.high)])
        self.kind, self.whole = kind, whole and holds_whole_numbers(bounds)
        self._clear, self._laplace = CLEAR[norm], norm == 1
        dates = self._dates = isinstance(kind, Dates)
        self._ticks = partial(ticks.ticks, whole=self.whole, dates=dates)
        self.roundest = partial(ticks.roundest, whole=self.whole, dates=dates)
        self._bounds, self.edges = bounds, np.ceil(bounds) if self.whole else bounds
        self.counts, self.variances = np.zeros(1), np.full(1, np.inf)
        self._seen: list[float] = []
        self.least_seen = np.inf  # The fewest people that stand out in one round.

    def first_cells(self, fine: bool) -> Floats:
        """Round numbers over several magnitudes, and the likely spikes."""
        low, high = self.edges
        cuts = self._ticks(low, high, FINE_CELLS if fine else FIRST_CELLS)
        if not self._dates:
            cuts = np.append(cuts, ticks.magnitudes(low, high, DECADES, fine))
        return self._with(cuts, np.array([0, low, high - 1 if self.whole else self.kind.high]))

    def next_cells(self) -> Floats:
        """Cut the cells that hold many, or are wide beside the spread, and try each for a spike."""
        self._merge_fringes()
        deviations, widths = np.sqrt(self.variances), np.diff(self.edges)
        least = np.maximum(FINEST * self.people, self._clear * deviations)
        pieces = np.where(self.crowded(CROWDED), MOST_PIECES, self.counts / least)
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
        self.least_seen = self._clear * deviation
        self._see_runs()
        self._forget()

    def counted_by(self, edges: Floats) -> Floats:
        """The same cells, with the column's own ends."""
        return np.concatenate([self._bounds[:1], edges[1:-1], self._bounds[1:]])

    @property
    def clear(self) -> Flags:
        return self.counts > np.maximum(self._clear * np.sqrt(self.variances), 0.5)

    def crowded(self, part: float) -> Flags:
        """The cells that could be divided, and hold this part of the people or stand alone.

        One that stands alone is often a code, such as 999 for "unknown".
        """
        halves = np.diff(self.edges) / 2
        starts, ends = self.edges[:-1] - halves, self.edges[1:] + halves
        wider = np.interp(ends, self.edges, self._below) - np.interp(
            starts, self.edges, self._below
        )
        least = max(FINEST * self.people, 2 * self.least_seen)
        alone = (np.diff(self._below) > ALONE * wider) & (self.counts > least)
        return self.clear & self._divisible & (alone | (self.counts > part * self.people))

    @property
    def people(self) -> float:
        return float(self._below[-1])

    @cached_property
    def extent(self) -> tuple[float, float]:
        """All that ever stood out, less the cells at each end that together seem to be empty."""
        if not self._seen:
            return self.edges[0], self.edges[-1]
        cells = np.arange(*np.searchsorted(self.edges, [min(self._seen), max(self._seen)]))
        for _ in range(2):
            sums, noise = self.counts[cells].cumsum(), np.sqrt(self.variances[cells].cumsum())
            empty = (sums < np.maximum(EMPTY * noise, 0.01)) & (self.clear[cells].cumsum() == 0)
            cells = cells[np.flatnonzero(empty[:-1]).max(initial=-1) + 1 :][::-1]
        return self.edges[cells[0]], self.edges[cells[-1] + 1]

    def quantiles(self, shares: Floats) -> Floats:
        """For shares strictly between 0 and 1."""
        below = self._below
        cells = np.searchsorted(below, shares * self.people) - 1
        parts = (shares * self.people - below[cells]) / np.diff(below)[cells]
        values = self.edges[cells] + parts * np.diff(self.edges)[cells]
        return np.floor(values) if self.whole else values

    def binning(self, bins: int, more: Sequence[float] = ()) -> Binning:
        """About this many bins: the spikes, the tails, and then halves of the worst one in turn.

        more: further edges, beyond the extent.
        """
        low, high = self.extent
        spiked = ~self._divisible & self.clear & (self.counts > self.people / bins / 2)
        cut = np.append(spiked, False) | np.append(False, spiked) | np.isin(self.edges, self.extent)
        _halve(self.edges, self._below, ticks.roundness(self.edges, self._dates), cut, bins)
        edges = self.counted_by(np.unique([*self.edges[[0, -1]], *self.edges[cut], *more]))
        return Binning(edges, self.whole, (bool(low > self.edges[0]), bool(high < self.edges[-1])))

    def tail_edges(self, count: int) -> list[float]:
        """Up to this many round edges in each tail, at growing distances.

        A tail starts with the cell in which the people beyond become too few to divide. A later
        count, with less noise, can place them between these edges.
        """
        if not self._seen:
            return []
        part = min(self.least_seen / self.people, 0.1)
        *outer, median = self.quantiles(np.array([part, 1 - part, 0.5]))
        cells = (np.searchsorted(self.edges, outer, side="right") - 1).clip(0, len(self.counts) - 1)
        edges = []
        for end, side in zip(self.edges[np.add(cells, (1, 0))], (-1, 1), strict=True):
            scale = max(abs(end - median), float(np.ptp(self.extent)) / 10)
            for step in side * scale * np.geomspace(*TAIL_CUTS, count):
                low, high = sorted([end + 0.8 * step, end + 1.2 * step])
                if self.kind.low < low and high < self.kind.high:
                    edges.append(self.roundest(low, high, end + step))
        return [edge for edge in edges if edge is not None]

    def even_binning(self, bins: int) -> Binning:
        """At least this many equal steps across the extent, such as months."""
        cuts = self._ticks(*self.extent, bins)
        return Binning(self.counted_by(np.r_[self.edges[0], cuts, self.edges[-1]]), self.whole)

    def _see_runs(self) -> None:
        """Note the runs of 1, 2, 4... cells that stand out. Thinly spread people need a long one.

        Short runs go first, and a run may not overlap what has been seen. Otherwise a crowd at one
        end of a long run would vouch for the empty cells at its other end.
        """
        sums, variances = (np.append(0, np.cumsum(own)) for own in (self.counts, self.variances))
        risk = FALSE_EXTENT_RISK / len(self.counts)
        single, normal = tail_deviations(risk, self._laplace), tail_deviations(risk, laplace=False)
        for run in 2 ** np.arange(len(self.counts).bit_length()):
            # A sum of Laplace noise nears the normal distribution about this fast.
            deviations = normal + (single - normal) / np.sqrt(run)
            noise = np.sqrt(variances[run:] - variances[:-run])
            clear = sums[run:] - sums[:-run] > np.maximum(deviations * noise, 0.5)
            starts, ends = self.edges[:-run][clear], self.edges[run:][clear]
            low, high = min(self._seen, default=np.inf), max(self._seen, default=-np.inf)
            outside = (ends <= low) | (starts >= high)
            self._seen += [*starts[outside], *ends[outside]]

    def _merge_fringes(self) -> None:
        """People just outside the extent may be too thinly spread to show, but in one cell."""
        if not self._seen:
            return
        (low, high), edges = self.extent, self.edges
        spread = np.ptp(self.quantiles(np.array([0.1, 0.9])))
        fringes = (edges > low - spread) & (edges < low), (edges > high) & (edges < high + spread)
        kept = np.ones(len(edges), np.bool_)
        kept[np.flatnonzero(fringes[0])[1:]] = kept[np.flatnonzero(fringes[1])[:-1]] = False
        starts = np.flatnonzero(kept)[:-1]
        self.counts = np.add.reduceat(self.counts, starts)
        self.edges, self.variances = edges[kept], np.add.reduceat(self.variances, starts)
        self._seen = [low, high]
        self._forget()

    def _forget(self) -> None:
        for name in ("extent", "_below"):
            vars(self).pop(name, None)

    @cached_property
    def _below(self) -> Floats:
        """The people below each edge. Noise outside the extent is left out."""
        low, high = self.extent
        inside = (self.edges[:-1] >= low) & (self.edges[:-1] < high)
        if not self._seen:
            return (self.edges - low) / (high - low)
        sums = np.cumsum(self.counts[inside])
        total = max(sums[-1], self.counts.max(), 1e-9)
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


@kernel
def _halve(edges: Floats, below: Floats, roundness: Floats, cut: Flags, bins: int) -> None:
    """Mark more edges as `cut`, until there are this many bins between them or none can be."""
    for _ in range(bins + 1 - cut.sum()):
        best, chosen, first = 0.0, -1, -1
        for last in range(len(edges)):
            if cut[last] and 0 <= first < last - 1:
                worth, at = _best_cut(edges, below, roundness, first, last)
                best, chosen = (worth, at) if worth > best else (best, chosen)
            first = last if cut[last] else first
        if chosen >= 0:
            cut[chosen] = True


@inlined
def _best_cut(
    edges: Floats, below: Floats, roundness: Floats, first: int, last: int
) -> tuple[float, int]:
    """The roundest edge near the bin's median or, if it is very uneven, where it is most so."""
    people, width = below[last] - below[first], edges[last] - edges[first]
    gap, score, uneven, middle = 0.0, -np.inf, first + 1, first + 1
    for at in range(first + 1, last):
        part = (below[at] - below[first]) / max(people, 1e-300)
        off = abs(part - (edges[at] - edges[first]) / width)
        gap, uneven = (off, at) if off > gap else (gap, uneven)
        own = roundness[at] - abs(part - 0.5) - 1e3 * max(abs(part - 0.5) - 0.2, 0)
        score, middle = (own, at) if own > score else (score, middle)
    return people * (1 + UNEVEN * gap), uneven if gap > LOPSIDED else middle


def find_distributions(
    table: TableSession, fields: Sequence[int], most: float, spikes: bool
) -> dict[int, Distribution]:
    """For these numeric fields of a probed table. It takes up to the share `most` of the budget.

    spikes: whether to look for small ones. That takes further passes over a large table.
    """
    meter, kinds = table.meter, list[Any](table.kinds)
    found = {at: Distribution(kinds[at], table.whole[at], meter.norm) for at in fields}
    if not found:
        return found
    needed = max((meter.deviation(1) / (NOISE * table.people)) ** meter.norm, LEAST_SHARE)
    rough = (meter.deviation(1) / (ROUGH_NOISE * table.people)) ** meter.norm
    affordable = np.clip(most / len(found) // rough, 2, ROUNDS + 1)
    each, floor = min(needed, most / len(found) / affordable), meter.remaining - most
    fine = table.people >= FINE_SIGNAL * meter.deviation(each)
    rounds = 1 if fine and not spikes else ROUNDS
    cells = {at: distribution.first_cells(fine) for at, distribution in found.items()}
    for done in range(1, MOST_ROUNDS + 1):
        if not cells or meter.remaining - each * len(cells) < floor - 1e-9:
            break
        layout = Layout([table.slots(at, found[at].counted_by(own)) for at, own in cells.items()])
        exact = table.total(SlotCounts(layout))
        noisy = meter.noisy("where each column's numbers lie", exact, share=each * len(cells))
        for (at, edges), counts in zip(cells.items(), layout.split(noisy.values), strict=True):
            found[at].observe(edges, counts[: len(edges) - 1], noisy.deviation)
        crowded = COARSE if fine else CROWDED
        unsettled = (at for at in cells if done < rounds or found[at].crowded(crowded).any())
        cells = {at: found[at].next_cells() for at in unsettled}
    return found
