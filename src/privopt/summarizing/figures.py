"""Figures from one column's noisy histogram in one group, each with its 95% interval.

Every figure is a sum of the cells, or a ratio of two sums. A ratio's interval holds each value that
a test on such a sum would not reject (Fieller), so it stays right where the denominator is noisy.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.data.binning import as_dates
from privopt.data.schema import Label
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, figure_text
from privopt.privacy.limits import LARGEST_FIGURE


class CappedEstimate(Estimate):
    """For values that were first moved to within `capped`, a low and a high end."""

    capped: tuple[float, float]

    def __repr__(self) -> str:
        return f"{Estimate(*self)!r}, of values capped at {self.capped[0]} and {self.capped[1]}"


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """The noisy `counts` of one column's `labels` in each group. The last `extras` are strays.

    order: the cells that hold numbers, rising. Each runs from one of `lows` to one of `highs`.
    knots: for means, the low cap, the ends of where most people are, and the high cap.
    split: for a numeric column, the weight at each different knot, and that with no number.
    narrowed: whether the caps are inside the schema's bounds.
    fractions: in a `whole` column, the most weight with a fraction that could have gone unseen.
    binding: whether people could be seen beyond the low cap, and beyond the high one.
    """

    name: str
    labels: tuple[Label, ...]
    counts: Floats
    extras: int
    order: Ints
    lows: Floats
    highs: Floats
    whole: bool
    dates: bool
    knots: Floats
    split: Floats | None
    narrowed: bool
    fractions: float = 0.0
    binding: tuple[bool, bool] = (False, False)

    def __post_init__(self) -> None:
        cells = len(self.labels)
        if (
            self.counts.shape[1:] != (cells,)
            or {self.lows.shape, self.highs.shape, self.order.shape} != {(self.order.size,)}
            or not ((self.order >= 0) & (self.order < cells)).all()
            or any(LARGEST_FIGURE < abs(end) < np.inf for end in (*self.lows, *self.highs))
            or self.knots.shape != (4,)
            or not 0 <= self.extras < cells
            or (
                self.split is not None
                and self.split.shape != (len(self.counts), len({*self.knots}) + 1)
            )
            or not np.abs([*self.knots, *np.hstack(self.histograms).flat]).max() <= LARGEST_FIGURE
        ):
            raise ValueError("A column's figures do not match its labels.")

    @property
    def caps(self) -> tuple[float, float]:
        return float(self.knots[0]), float(self.knots[-1])

    @property
    def beyond_caps(self) -> tuple[Ints, Ints]:
        """The bins that are within bounds but below the low cap, and those above the high one."""
        bins, (low, high) = self.order[1:-1] if self.narrowed else self.order[:0], self.caps
        lows, highs = self.lows[1 : len(bins) + 1], self.highs[1 : len(bins) + 1]
        return bins[highs < low], bins[(lows >= high) & (highs > high)]

    @property
    def histograms(self) -> list[Floats]:
        """Each has a row for each group, which adds up to its size."""
        return [self.counts] if self.split is None else [self.counts, self.split]

    @property
    def values(self) -> tuple[Floats, Floats]:
        """For the last of those: each cell's number, and 1 if it has a number."""
        if self.split is not None:
            knots = np.unique(self.knots)
            return np.append(knots, 0), np.append(np.ones(len(knots)), 0)
        values, present = np.zeros((2, len(self.labels)))
        values[self.order], present[self.order] = self.lows, 1
        return values, present

    @property
    def caps_text(self) -> str:
        ends = as_dates(self.caps) if self.dates else [figure_text(end, 12) for end in self.caps]
        return f"{ends[0]} and {ends[1]}"


@dataclass(frozen=True)
class GroupCells:
    """One group's cells, moved by least squares to add up to its size.

    variance: of each cell's own noise, before that.
    reach: half an interval's width, in deviations.
    slack: the most weight that rounding may have lost or moved.
    """

    counts: Floats
    variance: float
    size_variance: float
    reach: float
    slack: float

    def within_caps(self, column: ColumnCounts, mean: bool) -> Estimate:
        """The mean or the total. A tail may be mostly noise, but it can only lead outwards.

        So each end of the interval leaves out the tail on the other side, and the value has only
        as much of a tail as stands out from its noise.
        """
        (values, present), (least, low, high, most) = column.values, column.knots

        def figure(start: float, end: float) -> Estimate:
            if not mean:
                return self.total(values.clip(start, end) * present)
            # From the low cap, since dates and years would otherwise lose digits.
            tops = (values.clip(start, end) - least) * present
            return Estimate(*np.add(self.ratio(tops, present, 0, most - least), least).tolist())

        value, lower, upper = figure(low, high).value, figure(least, high), figure(low, most)
        for tail, sign in (((low - values) * present, -1), ((values - high) * present, 1)):
            beyond, _, top = self.total(np.maximum(tail, 0))
            if beyond > top - beyond > 0:
                kept = beyond - (top - beyond) ** 2 / beyond
                value += sign * kept / (max(float(present @ self.counts), 1e-9) if mean else 1)
        signs = -np.inf if least < 0 else 0, np.inf if most > 0 else 0
        ends = min(lower.low, value), max(upper.high, value)
        # The interval moves in with its value, so that a wild draw does not read as a certain end.
        limits = (least, most) if mean else signs
        moved = np.clip(value, *limits) - value
        return Estimate(*np.clip(np.add([value, *ends], 0 if mean else moved), *limits).tolist())

    def total(self, weights: Floats) -> Estimate:
        value = float(weights @ self.counts)
        margin = self.reach * math.sqrt(self._covariance(weights, weights))
        margin += self.slack * float(np.abs(weights).max())
        return Estimate(value, value - margin, value + margin)

    def ratio(self, tops: Floats, bottoms: Floats, low: float, high: float) -> Estimate:
        """For a ratio that is known to be from `low` to `high`."""
        bottom, squared = float(bottoms @ self.counts), self.reach**2
        value = float(tops @ self.counts) / bottom if bottom > 0 else (low + high) / 2
        lead = bottom**2 - squared * self._covariance(bottoms, bottoms)
        if bottom <= 0 or lead <= 0:
            return Estimate(min(max(value, low), high), low, high)
        # About the value itself, so that nothing large cancels.
        gaps = tops - value * bottoms
        lean = -squared * self._covariance(gaps, bottoms)
        root = math.sqrt(lean**2 + lead * squared * self._covariance(gaps, gaps))
        margin = root / lead + self.slack * (high - low) / bottom
        # The interval moves in with its value, so that a wild draw does not read as a certain end.
        inside = min(max(value, low), high)
        ends = inside + lean / lead - margin, inside + lean / lead + margin
        return Estimate(*np.clip([inside, *ends], low, high).tolist())

    def quantile(self, column: ColumnCounts, share: float) -> Estimate:
        """The interval holds each cell at which the running total might first reach the share."""
        cells = len(self.counts)
        counts, lows, highs = self.counts[column.order], column.lows, column.highs
        running, ranks = np.cumsum(counts), np.arange(1, len(counts) + 1)
        sums = ranks - share * len(counts)
        squares = ranks * (1 - share) ** 2 + (len(counts) - ranks) * share**2
        variances = self.variance * (squares - sums**2 / cells)
        margins = self.reach * np.sqrt(variances + self.size_variance * (sums / cells) ** 2)
        margins += self.slack
        gaps = running - share * running[-1]
        short = np.flatnonzero(gaps[:-1] < margins[:-1])
        first = int(np.append(gaps[:-1] >= -margins[:-1], True).argmax())
        last = max(short[-1] + 1 if len(short) else 0, first)
        at = int(np.clip(np.count_nonzero(gaps < 0), first, last))
        start, end = lows[at], highs[at]
        if math.isinf(end - start):
            found = end if np.isfinite(end) else start
        else:
            part = np.clip(1 - gaps[at] / counts[at], 0, 1) if counts[at] > 0 else 0.5
            found = start + part * (end - start + column.whole)
            found = np.clip(np.floor(found) if column.whole else found, start, end)
        high = highs[last]
        if column.split is not None and column.whole and 0 < last < len(counts) - 1:
            # Unseen fractions above the bin's last whole number could hold the quantile.
            doubtful = column.fractions and gaps[last] - margins[last] < column.fractions
            high = max(high, min(high + 1, lows[-1])) if doubtful else high
        return Estimate(float(found), float(lows[first]), float(high))

    def _covariance(self, one: Floats, other: Floats) -> float:
        """Of two sums. The noise about the cells' mean is uncorrelated with that in the size."""
        means = float(one.mean()), float(other.mean())
        own = self.variance * float((one - means[0]) @ (other - means[1]))
        return own + self.size_variance * means[0] * means[1]
