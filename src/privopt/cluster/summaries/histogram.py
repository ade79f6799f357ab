"""A noisy histogram over public cells with known radii, as a coreset with intervals.

By the triangle inequality, a cell's radius bounds the score of everybody in it. So the mean score
exceeds any value v by at most Σ people in a cell × (its highest score - v), over all people. The
signed counts give that sum without bias and with a known variance. The lower end is the same.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.summaries.tree import Z
from privopt.cluster.summaries.weights import fit_weights
from privopt.data.domains import MAX_EXTENT, Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign, farthest
from privopt.siting.estimates import KM_PER_DEGREE
from privopt.siting.summary import SavedAsFields, check_array

# Noise-free counts are given this deviation, in people, so that they can be weighed.
LEAST_DEVIATION = 1e-9
# Points are inside the domain, and radii a few times its size at most.
LARGEST = 1e3 * MAX_EXTENT


@dataclass(frozen=True, repr=False)
class Scores:
    """For each cell: the likely score of a person there, and the least and most that it can be."""

    likely: Floats
    least: Floats
    most: Floats


def score_cells(question: Question, embedded: Floats, radii: Floats, spreads: Floats) -> Scores:
    def distances(sites: Floats) -> Floats:
        return assign(question.domain, embedded, sites)[1]

    def possible(sites: Floats, lengths: Floats) -> Floats:
        return np.minimum(lengths, farthest(question.domain, sites))

    def near(lengths: Floats) -> Floats:
        return question.score(np.maximum(lengths - radii, 0))

    def most_lost(sites: Floats, lengths: Floats, others: Floats, other_lengths: Floats) -> Floats:
        """The most that a score can worsen by when `sites` take the place of `others`.

        Only people whose nearest site goes can lose, and by no more than the way to its stand-in.
        """
        sign = 1 if question.radius is None else -1
        longest = possible(sites, lengths + radii)
        far = question.score(longest)
        gaps = assign(question.domain, question.domain.embed(others), sites)[1]
        lost = sign * (far - near(other_lengths))
        if not gaps.any():
            return np.minimum(lost, 0)
        lost = np.minimum(lost, np.maximum(sign * (far - near(distances(others[gaps > 0]))), 0))
        if question.radius is None:
            return np.minimum(lost, far - near(longest + radii - gaps.max()))
        return lost

    own = distances(question.sites)
    likely = question.score(possible(question.sites, np.hypot(own, spreads)))
    if question.rival is None:
        ends = near(own), question.score(possible(question.sites, own + radii))
    else:
        rival = distances(question.rival)
        likely -= question.score(possible(question.rival, np.hypot(rival, spreads)))
        lost = most_lost(question.sites, own, question.rival, rival)
        gained = most_lost(question.rival, rival, question.sites, own)
        ends = (-gained, lost) if question.radius is None else (-lost, gained)
    return Scores(likely, np.minimum(*ends), np.maximum(*ends))


def estimate(
    scores: Scores, weights: Floats, counts: Floats, deviations: Floats, total_deviation: float
) -> Estimate:
    value = float(np.average(scores.likely, weights=weights))
    low, high = scores.least.min(), scores.most.max()
    # When there may be nobody at all, the interval opens up to every possible score.
    fewest = weights.sum() - Z * total_deviation
    if fewest > 0:
        below, above = (
            (counts @ excess + Z * np.linalg.norm(deviations * excess)) / fewest
            for excess in (value - scores.least, scores.most - value)
        )
        low, high = max(low, value - below), min(high, value + above)
    return Estimate(value, float(min(low, value)), float(max(high, value)))


@dataclass(frozen=True, repr=False, eq=False)
class HistogramSummary(SavedAsFields):
    """m cells that hold everybody between them. They may overlap in space, but share no weight.

    points: (m, d) a point for each cell, in user coordinates and inside the domain.
    counts, deviations: (m,) people plus independent noise, and that noise's standard deviation.
    radii: (m,) how far from its point a cell's people can be, in the domain's unit of length.
    spreads: (m,) how far they are likely to be, as a root mean square. It may be 0.
    weights: (m,) the best guess at each cell's people, never negative.
    total_deviation: () the noise in the sum of the weights.
    """

    method: ClassVar[str] = "histogram"

    domain: Domain
    points: Floats
    counts: Floats
    deviations: Floats
    radii: Floats
    spreads: Floats
    weights: Floats
    total_deviation: Floats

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
        return estimate(
            scores, self.weights, self.counts, self.deviations, float(self.total_deviation)
        )

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        cells = arrays["counts"].size
        shapes = {"points": (cells, domain.dimension), "total_deviation": ()}
        names = [field.name for field in fields(cls)[1:]]
        for name in names:
            signed = name in ("points", "counts")
            check_array(arrays[name], shapes.get(name, (cells,)), largest=LARGEST, signed=signed)
        if not arrays["weights"].any():
            raise ValueError("No cell has any weight.")
        return cls(domain, *(arrays[name] for name in names))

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
    return KM_PER_DEGREE * degrees
