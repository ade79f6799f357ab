"""A noisy histogram over public cells with known radii, as a coreset with intervals.

By the triangle inequality, a cell's radius bounds the score of everybody in it. The kind of noise
is not recorded, so the intervals allow for Laplace's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from privopt.cluster.summaries.balls import Balls
from privopt.cluster.summaries.cells import Cells, CellSummary
from privopt.cluster.summaries.hierarchy import Hierarchy
from privopt.cluster.summaries.weights import fit_weights, inverse_variance_mean
from privopt.data.domains import FEW_DIMENSIONS, MAX_EXTENT, Domain
from privopt.data.region import Region
from privopt.data.shapes import Area
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, interval
from privopt.siting.cost_query import Question, assign, farthest
from privopt.siting.summary import Shape, Summary

# Noise-free counts are given this deviation, in people, so that they can be weighed.
LEAST_DEVIATION = 1e-9
# Points are inside the domain, and radii a few times its size at most.
LARGEST = 1e3 * MAX_EXTENT


@dataclass(frozen=True, repr=False, eq=False)
class HistogramSummary(CellSummary):
    """m cells that hold everybody between them. They may overlap in space, but share no weight.

    points: (m, d) a point for each cell, in user coordinates and inside the domain.
    counts, deviations: (m,) people plus independent noise, and that noise's standard deviation.
    radii: (m,) how far from its point a cell's people can be, in the domain's unit of length.
    spreads: (m,) how far they are likely to be, as a root mean square. It may be 0.
    weights: (m,) the best guess at each cell's people, never negative.
    total_deviation: () the noise in the sum of the weights.
    """

    method = "histogram"
    largest = LARGEST
    rectangles = None  # type: ignore[assignment]  # The cells overlap, so they make no map.

    points: Annotated[Floats, Shape("m", "d")]
    counts: Annotated[Floats, Shape("m")]
    deviations: Annotated[Floats, Shape("m", signed=False)]
    radii: Annotated[Floats, Shape("m", signed=False)]
    spreads: Annotated[Floats, Shape("m", signed=False)]
    weights: Annotated[Floats, Shape("m", signed=False)]
    total_deviation: Annotated[Floats, Shape(signed=False)]

    @classmethod
    def from_cells(
        cls,
        domain: Domain,
        points: Floats,
        counts: Floats,
        deviations: Floats | float,
        radii: Floats | float,
        *,
        spreads: Floats | float = 0.0,
        total: tuple[float, float] | None = None,
        weights: Floats | None = None,
    ) -> Self:
        """From points, radii and spreads in *unit* coordinates. One number serves for every cell.

        total: an independent estimate of the number of people, and its deviation, which may be 0.
        weights: the builder's own guess at how the people divide, if it knows more than the counts.
        """
        deviations, radii, spreads = (
            np.full(len(counts), values, np.float64) for values in (deviations, radii, spreads)
        )
        deviations = np.maximum(deviations, LEAST_DEVIATION)
        people, variance = float(counts.sum()), float(deviations @ deviations)
        if total is not None:
            people, variance = inverse_variance_mean(people, variance, total[0], total[1] ** 2)
        people = max(people, 1.0)
        if weights is None:
            weights = fit_weights(points, counts, deviations, radii, people)
        # Moving a point into a convex domain takes it no farther from anybody there. Moving it
        # ashore may, so its radius grows by that way.
        convex = domain.rectangle if isinstance(domain, Region) else domain
        near, inside = (each.nearest_inside(domain.from_unit(points)) for each in (convex, domain))
        moves = domain.distance(np.linalg.norm(domain.embed(inside) - domain.embed(near), axis=1))
        lengths = _unit_lengths(domain, near, radii)
        return cls(
            domain,
            inside,
            np.array(counts, np.float64),
            deviations,
            radii * lengths + moves,
            spreads * lengths,
            weights * (people / weights.sum()),
            np.array(np.sqrt(variance)),
        )

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        return self.points[kept], self.weights[kept]

    @cached_property
    def cells(self) -> Cells:
        noise = Hierarchy.flat(self.deviations, laplace=True)
        balls = Balls.around(self.domain, self._embedded, self.radii)
        return balls.cells(self.counts, noise, self.weights)

    def estimate(self, question: Question) -> Estimate:
        def likely(sites: Floats) -> Floats:
            lengths = np.hypot(assign(self.domain, self._embedded, sites)[1], self.spreads)
            return question.score(np.minimum(lengths, farthest(self.domain, sites)))

        scores = likely(question.sites) - (0 if question.rival is None else likely(question.rival))
        value = float(np.average(scores, weights=self.weights))
        return self.cells.mean(value, self.cells.boxes.bounds(question))

    def count(self) -> Estimate:
        value, low, high = interval(self.weights.sum(), float(self.total_deviation), laplace=True)
        return Estimate(value, max(low, 0.0), high)

    def within(self, area: Area) -> Summary:
        if self.domain.dimension > FEW_DIMENSIONS:
            return Summary.within(self, area)
        return super().within(area)

    def check(self) -> None:
        if not self.weights.any():
            raise ValueError("No cell has any weight.")

    @cached_property
    def _embedded(self) -> Floats:
        return self.domain.embed(self.points)


def _unit_lengths(domain: Domain, points: Floats, radii: Floats) -> Floats | float:
    """The longest that one unit can be, in the domain's unit of length, within each cell."""
    if not isinstance(domain, Region):
        return float(1 / domain.scale[0])
    # Degrees of longitude are longest on the side of the cell that faces the equator.
    latitudes = np.maximum(np.abs(points[:, 1]) - radii / domain.scale[1], 0)
    degrees = np.maximum(np.cos(np.radians(latitudes)) / domain.scale[0], 1 / domain.scale[1])
    return domain.degree_length * degrees
