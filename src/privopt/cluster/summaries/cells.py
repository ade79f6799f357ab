"""Intervals from noisy counts of people in boxes. They hold wherever in the boxes people are.

The boxes, and the noise's scale, were fixed before the noise in these counts was drawn. So a sum
over the boxes of fixed weights times counts and summed offsets has no bias, and a known variance.

Let θ be the true mean score, and U a linear bound above each person's score. Then Σ (U - θ) over
the people is at least 0, so its estimate is below -z deviations with probability at most 2.5%. The
interval's upper end is the largest θ that passes this test, which is Fieller's method for a ratio.
The lower end is the same with the score's sign changed.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Protocol

import numpy as np

from privopt.cluster.summaries.boxes import Bounds, Boxes, flat
from privopt.data.shapes import Area, Overlap
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign
from privopt.siting.summary import Summary

# Each turn settles which of the boxes on an area's border count. It takes two or three.
MAX_TURNS = 30
# An area with fewer of a coreset's points than this is better drawn from the boxes.
FEWEST_POINTS = 256
IN_AREA = "in a chosen area"
NOT_WHOLE = "A part of a coreset cannot be saved or merged. Use the whole coreset."
NOBODY = "The coreset has nobody in this area. Ask `people` how many may be there, or widen it."


Range = tuple[Floats | float, Floats | float]


class Noise(Protocol):
    """See `Hierarchy`."""

    @property
    def multiplier(self) -> float:
        """The deviations that one sum's noise exceeds, on a given side, once in 40 times."""

    def covariance(self, forms: Floats) -> Floats: ...

    def count_variances(self, groups: Ints, members: Ints, count: int) -> Floats:
        """(count,), of sums of counts. The sum `groups[i]` includes the cell `members[i]`."""

    def draw(self, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True, repr=False, eq=False)
class Cells:
    """m boxes that hold everybody between them. They may overlap in space, but share no weight.

    sums: (m, 1 + d) each box's people and their summed offsets, with noise and without bias.
    located: (m,) whether to use a box's offsets. That too was fixed before the noise.
    people: (m,) the best guess at each box's people, never negative.
    overlap: which boxes lie wholly or partly in the area that is asked about.
    """

    boxes: Boxes
    sums: Floats
    noise: Noise
    located: Flags
    people: Floats
    overlap: Overlap

    @classmethod
    def everywhere(
        cls, boxes: Boxes, sums: Floats, noise: Noise, located: Flags, people: Floats
    ) -> "Cells":
        inside = boxes.domain.meets(boxes.lower, boxes.upper)
        return cls(boxes, sums, noise, located, people, Overlap.whole(inside))

    def within(self, area: Area) -> "Cells":
        boxes, (wholly, partly, shares) = self.boxes, self.overlap
        found = area.overlap(boxes.middles - boxes.halves, boxes.middles + boxes.halves)
        overlap = Overlap(wholly & found.wholly, partly & found.partly, shares * found.shares)
        return replace(self, overlap=overlap)

    def mean(self, value: float, bounds: Bounds, shares: Range = (1.0, 1.0)) -> Estimate:
        """The interval, widened if need be to hold the best guess `value`.

        `shares` are the least and the most of each box's people that the mean is over.
        """
        shares = self._in_area(shares)
        if not np.any(shares[1]):
            return Estimate(value, value, value)
        above = self._upper_end(bounds.above, bounds.most, value, shares)
        below = self._upper_end(-bounds.below, -bounds.least, -value, shares)
        return Estimate(value, min(-below, value), max(above, value))

    def total(self, value: float, shares: Range) -> Estimate:
        """An interval for a number of people, from the least and the most of each box's."""
        forms = np.stack([flat(end, len(self.sums.T) - 1) for end in self._in_area(shares)])
        deviations = np.sqrt(np.maximum(np.diag(self.noise.covariance(forms)), 0))
        margins = np.array([-1, 1]) * self.noise.multiplier * deviations
        low, high = forms[:, :, 0] @ self.sums[:, 0] + margins
        return Estimate(float(value), float(np.clip(low, 0, value)), float(max(high, value)))

    def _in_area(self, shares: Range) -> tuple[Floats, Floats]:
        wholly, partly, _ = self.overlap
        return np.where(wholly, shares[0], 0.0), np.where(partly, shares[1], 0.0)

    def _upper_end(
        self, linear: Floats, most: Floats, start: float, shares: tuple[Floats, Floats]
    ) -> float:
        """Somebody who may or may not count does so only if that raises the mean."""
        wholly, partly = shares[0] == shares[1], shares[1] > 0
        linear = np.where((self.located & wholly)[:, None], linear, flat(most, len(linear.T) - 1))
        linear[:, 0] -= start  # Then no large numbers cancel.
        end, ceiling = start, float(most[partly].max())
        counted: Floats | None = None
        for _ in range(MAX_TURNS):
            earlier, counted = counted, np.where(most > end, shares[1], shares[0])
            if earlier is not None and (earlier == counted).all():
                break
            forms = np.stack([linear * counted[:, None], flat(counted, len(linear.T) - 1)])
            sums = forms.reshape(2, -1) @ self.sums.ravel()
            spread = self.noise.multiplier**2 * self.noise.covariance(forms)
            if (end := start + _largest_ratio(sums, spread)) >= ceiling:
                return ceiling
        return end

    def counts(self, values: Floats, boxes: Any, groups: Any) -> tuple[Floats, Floats]:
        """The ends of intervals for groups of people, whose best guesses are `values`.

        Box `boxes[i]` may hold people of group `groups[i]`, and of none that is not listed.
        """

        def end(pairs: Flags, sign: int) -> Floats:
            variances = self.noise.count_variances(groups[pairs], boxes[pairs], len(values))
            people = np.bincount(groups[pairs], self.sums[boxes[pairs], 0], len(values))
            return people + sign * self.noise.multiplier * np.sqrt(np.maximum(variances, 0))

        alone = np.bincount(boxes, minlength=len(self.sums)) == 1
        low = end((self.overlap.wholly & alone)[boxes], -1)
        high = end(self.overlap.partly[boxes], 1)
        return np.clip(low, 0, values), np.maximum(high, values)


def _largest_ratio(sums: Floats, spread: Floats) -> float:
    """The largest θ at which a - θ b, for the two `sums`, is within √spread of being positive."""
    (a, b), ((aa, ab), (_, bb)) = sums.tolist(), spread.tolist()
    if b <= 0 or b * b <= bb:  # There may be nobody.
        return math.inf
    # Written so that the products of the sums, which would cancel, never appear.
    discriminant = a * a * bb - 2 * a * b * ab + b * b * aa - (aa * bb - ab * ab)
    return (a * b - ab + math.sqrt(max(discriminant, 0))) / (b * b - bb)


class CellSummary(Summary):
    """A summary whose intervals come from its `cells`, and its values from its points."""

    @property
    @abstractmethod
    def cells(self) -> Cells: ...

    def estimate(self, question: Question) -> Estimate:
        points, weights = self._embedded_points
        value = float(weights @ question.scores(points) / weights.sum())
        return self.cells.mean(value, self.cells.boxes.bounds(question))

    def count(self) -> Estimate:
        cells = self.cells
        value = np.array([cells.people @ cells.overlap.shares])
        everywhere = np.arange(len(cells.sums))
        low, high = cells.counts(value, everywhere, np.zeros_like(everywhere))
        return Estimate(float(value[0]), float(low[0]), float(high[0]))

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        reach = self.cells.boxes.reach(sites)
        return self.cells.counts(loads, reach.boxes, reach.sites)

    def origin_mean(self, value: float, scores: Floats, counted: Floats) -> Estimate:
        least, most = self._by_box(np.where(counted > 0, scores, np.nan))
        offsets = self.cells.sums.shape[1] - 1
        bounds = Bounds.constant(np.nan_to_num(least), np.nan_to_num(most), offsets)
        return self.cells.mean(value, bounds, self._by_box(counted))

    def origin_total(self, value: float, shares: Floats) -> Estimate:
        return self.cells.total(value, self._by_box(shares))

    def _by_box(self, values: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value, but for NaN, of the origins that a box's people use."""
        if self.counts_origins:
            return values, values
        origins, starts = self._box_origins
        return np.fmin.reduceat(values[origins], starts), np.fmax.reduceat(values[origins], starts)

    @cached_property
    def _box_origins(self) -> tuple[Ints, Ints]:
        """The origins that may be nearest to somebody in each box, and where each box's begin."""
        reach = self.cells.boxes.reach(self.origin_list()[1])
        return reach.sites, np.flatnonzero(np.diff(reach.boxes, prepend=-1))

    def within(self, area: Area) -> "Summary":
        return Part(self.domain, self, area)

    def rectangles(self) -> tuple[Floats, Floats, Floats]:
        """The boxes' lower and upper corners in user coordinates, and the people in each.

        Across the antimeridian, longitudes run on past 180, so that lower stays below upper.
        """
        boxes, people = self.cells.boxes, self.cells.people * self.cells.overlap.shares
        return boxes.middles - boxes.halves, boxes.middles + boxes.halves, people

    @cached_property
    def simulated_noise(self) -> Floats:
        """Each box's noise goes to the nearest crowded point, as the weights' inference has it."""
        cells, (points, weights) = self.cells, self.weighted_points()
        noise = cells.noise.draw(np.random.default_rng(0))
        if not (held := cells.people * cells.overlap.shares > 0).any():
            return np.zeros(len(points))
        noise = noise[held]
        # Rounding can put the mean of equal weights above all of them.
        crowded = np.flatnonzero(weights >= min(noise.std(), weights.mean(), weights.max()))
        middles = self.domain.embed(cells.boxes.middles[held])
        nearest = crowded[assign(self.domain, middles, points[crowded])[0]]
        return np.bincount(nearest, noise, len(points)).astype(np.float64)

    @cached_property
    def _embedded_points(self) -> tuple[Floats, Floats]:
        points, weights = self.weighted_points()
        return self.domain.embed(points), weights


@dataclass(frozen=True, repr=False, eq=False)
class Part(CellSummary):
    """The people of a summary who are in an area."""

    whole: CellSummary
    area: Area

    @cached_property
    def cells(self) -> Cells:
        return self.whole.cells.within(self.area)

    @property
    def rectangles(self) -> Any:
        """None if the whole's boxes overlap."""
        return getattr(self.whole, "rectangles", None) and super().rectangles

    @property
    def conditions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.whole.conditions, IN_AREA)))

    def weighted_points(self) -> tuple[Floats, Floats]:
        return self._sample[:2]

    def origin_list(self) -> tuple[tuple[str, ...], Floats]:
        return self.whole.origin_list()

    def origin_rows(self) -> Ints:
        return self.whole.origin_rows()[self._sample[2]]

    def group_weights(self) -> dict[str, Floats]:
        _, weights, rows = self._sample
        scale = weights / self.whole.weighted_points()[1][rows]
        return {label: group[rows] * scale for label, group in self.whole.group_weights().items()}

    @cached_property
    def _sample(self) -> tuple[Floats, Floats, Ints]:
        """The whole's points that lie in the area, or its boxes' middles if those say more.

        With them come their weights, and the nearest of the whole's points to each.
        """
        points, weights = self.whole.weighted_points()
        rows = np.arange(len(points))
        weights = weights * self.area.overlap(points, points).partly
        cells = self.cells
        people = cells.people * cells.overlap.shares
        if not people.any():
            raise InputError(NOBODY)
        if np.count_nonzero(weights) < min(int(np.count_nonzero(people)), FEWEST_POINTS):
            middles = self.domain.embed(cells.boxes.middles)
            rows = assign(self.domain, middles, points)[0].astype(np.int64)
            points, weights = cells.boxes.middles, people
        kept, scale = weights > 0, people.sum() / weights.sum()
        return self.domain.nearest_inside(points[kept]), weights[kept] * scale, rows[kept]

    def to_arrays(self) -> NoReturn:
        raise InputError(NOT_WHOLE)

    def check(self) -> None:
        """It is never saved."""
