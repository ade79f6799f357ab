"""The released crowd, as weighted points inside the domain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Floats, Ints
from privopt.cluster.question import Question
from privopt.cluster.summary import SavedAsFields, check_array
from privopt.cluster.voronoi.crowd import Crowd
from privopt.cluster.voronoi.intervals import Drawing, estimate
from privopt.data.domains import Domain
from privopt.estimate import Estimate

# Moving points inside the domain shifts their cell's mean. Each turn undoes about half of that.
INWARD_TURNS = 4
MAX_POINT_VALUES = 2**25


@dataclass(frozen=True, repr=False, eq=False)
class VoronoiSummary(SavedAsFields):
    """A `Crowd` whose centres (m, d) and leading `axes` (p, d) are in unit coordinates.

    `deviations` is the last round's noise, in people: on a count, and on a sum in cell sizes.
    """

    domain: Domain
    centers: Floats
    credibility: Floats
    axes: Floats
    cells: Ints
    offsets: Floats
    weights: Floats
    spreads: Floats
    deviations: Floats

    method: ClassVar[str] = "voronoi"

    @cached_property
    def _crowd(self) -> Crowd:
        return Crowd(self.centers, self.cells, self.offsets, self.weights, self.spreads)

    @cached_property
    def _means(self) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(self.centers))

    @cached_property
    def _points(self) -> Floats:
        free = self.domain.from_unit(self.centers[self.cells] + self.offsets @ self.axes)
        for _ in range(INWARD_TURNS):
            free += (self._means - self._crowd.mean(self.domain.nearest_inside(free)))[self.cells]
        return self.domain.nearest_inside(free)

    @cached_property
    def _drawing(self) -> Drawing:
        """The points, scattered by the variance that they lack. That would mislead a solver."""
        crowd, points = self._crowd, self._points
        variances = crowd.variances / self.domain.scale[0] ** 2
        lacking = variances - crowd.mean(((points - self._means[self.cells]) ** 2).sum(axis=1))
        deviations = np.sqrt(np.maximum(lacking, 0) / self.domain.dimension)[self.cells, None]
        scatter = deviations * np.random.default_rng(0).choice([-1, 1], points.shape)
        cells = self._means, variances, self.credibility, self.deviations
        return Drawing(crowd, points + scatter, scatter, *cells)

    def weighted_points(self) -> tuple[Floats, Floats]:
        return self._points, self.weights * self.credibility[self.cells]

    def estimate(self, question: Question) -> Estimate:
        return estimate(self._drawing, question)

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        summary = cls(domain, **arrays)
        (count, leading), cells = summary.offsets.shape, len(summary.centers)
        shapes = {
            "centers": (cells, domain.dimension),
            "credibility": (cells,),
            "axes": (leading, domain.dimension),
            "offsets": (count, leading),
            "deviations": (2,),
        }
        for name, array in arrays.items():
            check_array(
                array, shapes.get(name, (count,)), np.int64 if name == "cells" else np.float64
            )
        if not (
            count * domain.dimension <= MAX_POINT_VALUES
            and np.array_equal(np.unique(summary.cells), np.arange(cells))
            and min(summary.weights.min(), summary.credibility.min()) > 0
            and min(summary.spreads.min(), summary.deviations.min()) >= 0
        ):
            raise ValueError("These arrays are not a crowd.")
        return summary
