"""What the tree releases: its last partition, with noisy counts and weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Floats
from privopt.cluster.question import Estimate, Question
from privopt.data.domains import Domain


@dataclass(frozen=True, repr=False, eq=False)
class TreeSummary:
    """m leaves in unit coordinates, each stood in for by s points.

    lower, upper: (m, d) corners. The leaves tile the domain's bounding box.
    counts: (m,) people plus independent noise of standard deviation `deviation`; may be negative.
    points, weights: (m, s, d) and (m, s), the best guess at where the people are.
    """

    method: ClassVar[str] = "tree"

    domain: Domain
    lower: Floats
    upper: Floats
    counts: Floats
    deviation: float
    points: Floats
    weights: Floats

    def weighted_points(self) -> tuple[Floats, Floats]:
        points = self.domain.from_unit(self.points.reshape(-1, self.domain.dimension))
        return self.domain.nearest_inside(points), self.weights.flatten()

    def rectangles(self) -> tuple[Floats, Floats, Floats]:
        """The leaves' lower and upper corners in user coordinates, and the people in each.

        Across the antimeridian, longitudes run on past 180, so that lower stays below upper.
        """
        center, scale = self.domain.center, self.domain.scale
        return self.lower / scale + center, self.upper / scale + center, self.weights.sum(axis=1)

    def estimate(self, question: Question) -> Estimate:
        scores = question.scores(self._embedded).reshape(self.weights.shape)
        people = self.weights.sum()
        value = float((scores * self.weights).sum() / people)
        margin = float(3 * self.deviation * np.linalg.norm(scores.mean(axis=1) - value) / people)
        return Estimate(value, value - margin, value + margin)

    @cached_property
    def _embedded(self) -> Floats:
        return self.domain.embed(self.weighted_points()[0])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(getattr(self, name)) for name in SAVED}

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        lower, upper, counts, deviation, points, weights = (arrays[name] for name in SAVED)
        return cls(domain, lower, upper, counts, float(deviation), points, weights)


SAVED = ("lower", "upper", "counts", "deviation", "points", "weights")
