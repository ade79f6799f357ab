"""Figures from one column's noisy histogram in one group, each with its 95% interval.

Every figure is a sum of the cells, or a ratio of two sums. A ratio's interval holds each value that
a test on such a sum would not reject (Fieller), so it stays right where the denominator is noisy.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.data.binning import as_dates
from privopt.data.schema import Label
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.estimate import Estimate, figure_text


class CappedEstimate(Estimate):
    """For values that were first moved to within `capped`, a low and a high end."""

    capped: tuple[float, float]

    def __repr__(self) -> str:
        return f"{Estimate(*self)!r}, of values capped at {self.capped[0]} and {self.capped[1]}"


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """One column's cells, and the noisy `counts` in them for each group.

    values: the number that each cell stands for, if it is `numeric`. It is infinite out of bounds.
    step: 0 if a cell holds only its own value. Else a number is split between the two values around
        it, and this is 1 for whole numbers or -1 for any.
    caps: where a mean caps the values.
    extras: how many of the last cells are for blanks and other strays.
    """

    name: str
    labels: tuple[Label, ...]
    values: Floats
    numeric: Flags
    counts: Floats
    step: int
    caps: tuple[float, float]
    extras: int
    dates: bool

    def __post_init__(self) -> None:
        cells = (len(self.labels),)
        if {self.values.shape, self.numeric.shape, self.counts.shape[1:]} != {cells}:
            raise ValueError("A column's arrays must have a place for each cell.")
        if not (0 <= self.extras < cells[0] and np.isfinite([*self.caps, self.counts.sum()]).all()):
            raise ValueError("A column's figures must be finite.")

    @cached_property
    def bounds(self) -> tuple[float, float]:
        finite = self.values[self.numeric & np.isfinite(self.values)]
        return float(finite.min()), float(finite.max())

    @property
    def caps_text(self) -> str:
        ends = as_dates(self.caps) if self.dates else [figure_text(end, 12) for end in self.caps]
        return f"{ends[0]} and {ends[1]}"

    @cached_property
    def order(self) -> np.ndarray:
        """The numeric cells, by rising value."""
        cells = np.flatnonzero(self.numeric)
        return cells[np.argsort(self.values[cells], kind="stable")]

    @cached_property
    def spans(self) -> tuple[Floats, Floats]:
        """In that order, the least and greatest number that adds to each cell."""
        values, (low, high) = self.values[self.order], self.bounds
        if not self.step:
            return values, values
        before, after = np.append(-np.inf, values[:-1]), np.append(values[1:], np.inf)
        lows = np.floor(before) + 1 if self.step == 1 else np.nextafter(before, np.inf)
        highs = np.ceil(after) - 1 if self.step == 1 else np.nextafter(after, -np.inf)
        lows, highs = np.minimum(lows, values), np.maximum(highs, values)
        return (
            np.where(values == -np.inf, values, lows.clip(low, high)),
            np.where(values == np.inf, values, highs.clip(low, high)),
        )


@dataclass(frozen=True)
class GroupCells:
    """One group's cells, moved by least squares to add up to its size.

    variance: of each cell's own noise, before that.
    reach: half an interval's width, in deviations.
    slack: the most weight that rounding may have lost or moved.
    """

    column: ColumnCounts
    counts: Floats
    variance: float
    size_variance: float
    reach: float
    slack: float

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

    def quantile(self, share: float) -> Estimate:
        """The interval holds each cell at which the running total might first reach the share."""
        column, cells = self.column, len(self.counts)
        counts, (lows, highs) = self.counts[column.order], column.spans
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
        value = np.clip(column.values[column.order[at]], *column.bounds)
        if column.step:
            # A cell's people are taken to lie halfway to the values on either side.
            start, end = (value + np.clip([lows[at], highs[at]], *column.bounds)) / 2
            part = 1 - gaps[at] / counts[at] if counts[at] > 0 else 0.5
            value = start + np.clip(part, 0, 1) * (end - start)
        value = np.clip(np.rint(value) if column.step == 1 else value, lows[first], highs[last])
        low, high = column.bounds
        ends = min(lows[first], high), max(highs[last], low)
        return Estimate(float(np.clip(value, low, high)), *map(float, ends))

    def _covariance(self, one: Floats, other: Floats) -> float:
        """Of two sums. The noise about the cells' mean is uncorrelated with that in the size."""
        means = float(one.mean()), float(other.mean())
        own = self.variance * float((one - means[0]) @ (other - means[1]))
        return own + self.size_variance * means[0] * means[1]
