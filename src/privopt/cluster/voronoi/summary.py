"""The released crowd, and the answers and intervals that it gives."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Floats
from privopt.cluster.question import Estimate, Question, assign
from privopt.cluster.voronoi.crowd import Crowd
from privopt.data.domains import Domain

NORMAL_95 = 1.96
# How far the model's variance of a cell may be out, before and for each unit of noise per person.
VARIANCE_DOUBT = 0.08
VARIANCE_DOUBT_FROM_NOISE = 1.5
# The share that may be illusory of what the sites gain from the modelled shapes of the cells.
SHAPE_DOUBT = 0.5
# Each turn about halves the shift of a cell's mean that moving its points inside has caused.
INWARD_TURNS = 5
MAX_POINT_VALUES = 2**25


@dataclass(frozen=True, repr=False, eq=False)
class VoronoiSummary:
    """A `Crowd` whose centres (m, d) and leading `axes` (p, d) are in unit coordinates.

    `deviations` is the last round's noise, in people: on a count, and on a sum in cell sizes.
    """

    domain: Domain
    centers: Floats
    axes: Floats
    cells: NDArray[np.int64]
    offsets: Floats
    weights: Floats
    spreads: Floats
    deviations: Floats

    method: ClassVar[str] = "voronoi"

    @cached_property
    def _crowd(self) -> Crowd:
        return Crowd(self.centers, self.cells, self.offsets, self.weights, self.spreads)

    @cached_property
    def _layout(self) -> tuple[Floats, Floats, Floats]:
        """Centres and points inside the domain, and each point's squared distance not drawn."""
        domain, crowd = self.domain, self._crowd
        centers = domain.nearest_inside(domain.from_unit(self.centers))
        free = domain.from_unit(self.centers[self.cells] + self.offsets @ self.axes)
        points = domain.nearest_inside(free)
        for _ in range(INWARD_TURNS):
            free += (centers - crowd.mean(points))[self.cells]
            points = domain.nearest_inside(free)
        drawn = ((points - centers[self.cells]) ** 2).sum(axis=1)
        return centers, points, np.maximum(self._variances - crowd.mean(drawn), 0)[self.cells]

    @cached_property
    def _variances(self) -> Floats:
        return self._crowd.mean(self._crowd.squares) / self.domain.scale[0] ** 2

    def weighted_points(self) -> tuple[Floats, Floats]:
        return self._layout[1].copy(), self.weights.copy()

    def estimate(self, question: Question) -> Estimate:
        """The interval adds noise to doubt about the model. See docs/voronoi.md."""
        centers, points, undrawn = self._layout
        crowd, variances = self._crowd, self._variances
        shares = crowd.counts / crowd.counts.sum()
        count_noise, sum_noise = self.deviations[:, None] / crowd.counts
        squares = self._squares(question, points) + undrawn

        def by_cell(extra: Floats) -> Floats:
            return crowd.mean(_scores(question, squares + extra[self.cells]))

        scores = by_cell(np.zeros(len(centers)))
        value = float(shares @ scores)
        doubt = variances * np.minimum(VARIANCE_DOUBT + VARIANCE_DOUBT_FROM_NOISE * sum_noise, 1)
        size_errors = np.abs(by_cell(doubt) - by_cell(-doubt)) / 2
        # A mean that is out by e moves squared distances by 2e times the way to the site.
        ways = self._squares(question, centers)
        way = np.sqrt(ways[0]) if len(ways) == 1 else np.linalg.norm(
            question.sites[assign(self.domain, self.domain.embed(centers), question.sites)[0]]
            - question.rival[assign(self.domain, self.domain.embed(centers), question.rival)[0]], axis=1)
        moved = 2 * way * np.sqrt(variances) * np.minimum(sum_noise, 1)
        nudge = np.zeros_like(squares)
        nudge[0] = moved[self.cells]
        mean_errors = crowd.mean(_scores(question, squares + nudge) - _scores(question, squares - nudge)) / 2
        noise = np.linalg.norm(shares * np.hypot(mean_errors, count_noise * (scores - value)))
        shapeless = float(shares @ _scores(question, ways + variances))
        half = NORMAL_95 * noise + shares @ size_errors + SHAPE_DOUBT * abs(shapeless - value)
        least = 0 if question.rival is None else -np.inf
        most = np.inf if question.radius is None else 1
        return Estimate(value, *np.clip([value - half, value + half], max(least, -most), most).tolist())

    def _squares(self, question: Question, points: Floats) -> Floats:
        """Squared distances to the nearest site and, in a second row, to the nearest rival."""
        placements = [question.sites] + ([] if question.rival is None else [question.rival])
        embedded = self.domain.embed(points)
        return np.array([assign(self.domain, embedded, sites)[1] ** 2 for sites in placements])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        summary = cls(domain, **arrays)
        (count, leading), dimension = summary.offsets.shape, domain.dimension
        shapes = {"centers": (len(summary.centers), dimension), "axes": (leading, dimension)}
        shapes |= {"offsets": (count, leading), "deviations": (2,)}
        sound = count * dimension <= MAX_POINT_VALUES and all(
            array.shape == shapes.get(name, (count,))
            and array.dtype == (np.int64 if name == "cells" else np.float64)
            and np.isfinite(array).all()
            for name, array in arrays.items()
        )
        if not (
            sound
            and np.array_equal(np.unique(summary.cells), np.arange(len(summary.centers)))
            and summary.weights.min() > 0
            and min(summary.spreads.min(), summary.deviations.min()) >= 0
        ):
            raise ValueError("These arrays are not a crowd.")
        return summary


def _scores(question: Question, squares: Floats) -> Floats:
    scores = question.score(np.sqrt(np.maximum(squares, 0)))
    return scores[0] - scores[1:].sum(axis=0)
