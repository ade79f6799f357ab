"""A noisy histogram over public cells with known radii, as a coreset with intervals.

By the triangle inequality, a cell's radius bounds the score of everybody in it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from privopt.cluster.summaries.intervals import Z, bounded_mean, independent_noise, score_cells
from privopt.cluster.summaries.weights import fit_weights
from privopt.data.domains import MAX_EXTENT, Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question
from privopt.siting.summary import Shape, Summary

# Noise-free counts are given this deviation, in people, so that they can be weighed.
LEAST_DEVIATION = 1e-9
# Points are inside the domain, and radii a few times its size at most.
LARGEST = 1e3 * MAX_EXTENT


@dataclass(frozen=True, repr=False, eq=False)
class HistogramSummary(Summary):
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
            trust = variance / (variance + total[1] ** 2)
            people, variance = people + trust * (total[0] - people), trust * total[1] ** 2
        people = max(people, 1.0)
        if weights is None:
            weights = fit_weights(points, counts, deviations, radii, people)
        # Moving a point into a convex domain takes it no farther from anybody there.
        inside = domain.nearest_inside(domain.from_unit(points))
        lengths = _unit_lengths(domain, inside, radii)
        return cls(
            domain,
            inside,
            np.array(counts, np.float64),
            deviations,
            radii * lengths,
            spreads * lengths,
            weights * (people / weights.sum()),
            np.array(np.sqrt(variance)),
        )

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        return self.points[kept], self.weights[kept]

    def estimate(self, question: Question) -> Estimate:
        scores = score_cells(question, self._embedded, self.radii, self.spreads)
        value = float(np.average(scores.likely, weights=self.weights))
        fewest = self.weights.sum() - Z * float(self.total_deviation)
        margin = independent_noise(self.deviations)
        return bounded_mean(value, scores.least, scores.most, self.counts, margin, fewest)

    def count(self) -> Estimate:
        raise NotImplementedError

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        return 0 * loads, 0 * loads + np.inf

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
