"""The released particles, and the histogram of distances that checks them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.summaries.drawing import Drawing, best_guess, estimate, load_shares
from privopt.cluster.summaries.particles import ParticleModel
from privopt.cluster.summaries.tail import Tail
from privopt.cluster.summaries.tree import LARGEST
from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign
from privopt.siting.summary import Shape, Summary

# Moving points inside the domain shifts their cell's mean. Each turn undoes about half of that.
INWARD_TURNS = 4
MAX_POINT_VALUES = 2**25
# Distances are measured from the cells that keep this much of their weight. Anybody in the other
# cells then shows in the tail.
CREDIBLE = 0.9
# In deviations: about 99%, since the loads' intervals multiply this one by another.
PEOPLE_MARGIN = 2.8
# Without the histogram, the weights add up to the probe's count. That has 2% of the budget for up
# to three noisy values, and the last round's counts have at most 22%.
PROBE_OVER_COUNT_NOISE = 22 / 2 * 3**0.5
UNMEASURED = {"knots": np.empty(0), "knot_counts": np.empty(0), "knot_deviation": np.array(0.0)}


@dataclass(frozen=True, repr=False, eq=False)
class VoronoiSummary(Summary):
    """A `ParticleModel` whose centres (m, d) and leading `axes` (p, d) are in unit coordinates.

    `deviations` is the last round's noise, in people: on a count, and on a sum in cell sizes.
    `knot_counts` are the people at each of `knots` from the nearest of the `credible_centers`.
    Files of version 0.3.0 have no knots. Nothing bounds their tail, so any answer is possible.
    """

    centers: Annotated[Floats, Shape("m", "d")]
    credibility: Annotated[Floats, Shape("m")]
    axes: Annotated[Floats, Shape("p", "d")]
    cells: Annotated[Ints, Shape("n")]
    offsets: Annotated[Floats, Shape("n", "p")]
    weights: Annotated[Floats, Shape("n")]
    spreads: Annotated[Floats, Shape("n")]
    deviations: Annotated[Floats, Shape(2)]
    knots: Annotated[Floats, Shape("b", signed=False)]
    knot_counts: Annotated[Floats, Shape("b")]
    knot_deviation: Annotated[Floats, Shape(signed=False)]

    method = "voronoi"

    @cached_property
    def _model(self) -> ParticleModel:
        return ParticleModel(self.centers, self.cells, self.offsets, self.weights, self.spreads)

    @cached_property
    def _means(self) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(self.centers))

    @cached_property
    def _points(self) -> Floats:
        free = self.domain.from_unit(self.centers[self.cells] + self.offsets @ self.axes)
        for _ in range(INWARD_TURNS):
            free += (self._means - self._model.mean(self.domain.nearest_inside(free)))[self.cells]
        return self.domain.nearest_inside(free)

    @cached_property
    def _drawing(self) -> Drawing:
        """The points, scattered by the variance that they lack. That would mislead a solver."""
        model, points = self._model, self._points
        variances = model.variances / self.domain.scale[0] ** 2
        lacking = variances - model.mean(((points - self._means[self.cells]) ** 2).sum(axis=1))
        deviations = np.sqrt(np.maximum(lacking, 0) / self.domain.dimension)[self.cells, None]
        scatter = deviations * np.random.default_rng(0).choice([-1, 1], points.shape)
        cells = self._means, variances, self.credibility, self.deviations
        return Drawing(self.domain, model, points + scatter, scatter, *cells)

    @cached_property
    def _credible(self) -> Ints:
        return np.flatnonzero(self.credibility >= CREDIBLE * self.credibility.max())

    @cached_property
    def credible_centers(self) -> Floats:
        """In user coordinates."""
        return self._means[self._credible]

    @cached_property
    def _tail(self) -> Tail | None:
        """None if it was not measured, or there may be nobody."""
        if not len(self.knots) or not self.count().low:
            return None
        points = self.domain.embed(self._drawing.points)
        nearest, distances = assign(self.domain, points, self.credible_centers)
        return Tail.compare(
            self.knots / self.domain.scale[0],
            self.knot_counts,
            float(self.knot_deviation),
            self._credible[nearest],
            distances,
            self.weighted_points()[1],
        )

    def weighted_points(self) -> tuple[Floats, Floats]:
        return self._points, self.weights * self.credibility[self.cells]

    def estimate(self, question: Question) -> Estimate:
        if self._tail is not None:
            return estimate(self._drawing, self._tail, question)
        low, high = question.score_range()
        return Estimate(float(np.clip(best_guess(self._drawing, question), low, high)), low, high)

    def count(self) -> Estimate:
        value = float(self.weighted_points()[1].sum())
        if len(self.knots):
            people, deviation = self.knot_counts.sum(), self.knot_deviation * len(self.knots) ** 0.5
        else:
            people, deviation = value, PROBE_OVER_COUNT_NOISE * self.deviations[0]
        low, high = people - PEOPLE_MARGIN * deviation, people + PEOPLE_MARGIN * deviation
        return Estimate(value, float(np.clip(low, 0, value)), float(max(high, value)))

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        _, fewest, most = self.count()
        low, high = (0, 1) if self._tail is None else load_shares(self._drawing, self._tail, sites)
        return np.minimum(low * fewest, loads), np.maximum(high * most, loads)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        absent = {} if len(self.knots) else UNMEASURED
        return {name: array for name, array in super().to_arrays().items() if name not in absent}

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        measured = arrays.keys() & UNMEASURED.keys()
        return super().from_arrays(domain, arrays if measured else arrays | UNMEASURED)

    def check(self) -> None:
        if not (
            len(self.cells) * self.domain.dimension <= MAX_POINT_VALUES
            and np.array_equal(np.unique(self.cells), np.arange(len(self.centers)))
            and min(self.weights.min(), self.credibility.min()) > 0
            and self.credibility.max() <= LARGEST
            and min(self.spreads.min(), self.deviations.min()) >= 0
            and len(self.knots) != 1
            and not self.knots[:1].any()
            and (np.diff(self.knots) > 0).all()
        ):
            raise ValueError("These arrays are not a model.")
