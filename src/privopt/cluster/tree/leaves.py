"""What the tree releases: its last partition, with noisy counts and weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Floats, Ints
from privopt.cluster.question import Question
from privopt.cluster.summary import SavedAsFields, check_array
from privopt.cluster.tree.intervals import Evidence
from privopt.data.domains import Domain
from privopt.estimate import Estimate

SAVED = ("lower", "upper", "counts", "deviations", "points", "weights", "leaves")
# Corners are sums of halved sides, and may round to just past the border.
BORDER_SLACK = 1e-9
# Far above any count of people, and low enough to square.
LARGEST = 1e30


@dataclass(frozen=True, repr=False, eq=False)
class TreeSummary(SavedAsFields):
    """m leaves and p points, in unit coordinates and in depth-first order.

    lower, upper: (m, d) corners. The leaves tile the domain's bounding box.
    counts: (m,) each leaf's people plus independent noise; may be negative.
    deviations: the standard deviations of a count and of the sum of the weights.
    points, weights: (p, d) and (p,), the best guess at where the people are.
    leaves: (p,) each point's leaf. Every leaf has a point, though it may weigh nothing.
    """

    method: ClassVar[str] = "tree"

    domain: Domain
    lower: Floats
    upper: Floats
    counts: Floats
    deviations: Floats
    points: Floats
    weights: Floats
    leaves: Ints

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        return self._inside(self.points[kept]), self.weights[kept]

    def rectangles(self) -> tuple[Floats, Floats, Floats]:
        """The leaves' lower and upper corners in user coordinates, and the people in each.

        Across the antimeridian, longitudes run on past 180, so that lower stays below upper.
        """
        center, scale = self.domain.center, self.domain.scale
        people = np.asarray(np.bincount(self.leaves, self.weights), np.float64)
        return self.lower / scale + center, self.upper / scale + center, people

    def estimate(self, question: Question) -> Estimate:
        return self._evidence.estimate(question)

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        m, p, d = arrays["counts"].size, arrays["weights"].size, domain.dimension
        for name, shape in zip(
            SAVED, [(m, d), (m, d), (m,), (2,), (p, d), (p,), (p,)], strict=True
        ):
            dtype = np.int64 if name == "leaves" else np.float64
            check_array(arrays[name], shape, dtype, largest=LARGEST)
        tree = cls(domain, *(arrays[name] for name in SAVED))
        if not np.array_equal(np.unique(tree.leaves), np.arange(m)):
            raise ValueError("The points do not match the leaves.")
        if tree.weights.min() < 0 or tree.weights.max() == 0 or tree.deviations.min() <= 0:
            raise ValueError("A weight or a deviation is out of range.")
        outside = np.abs([tree.lower, tree.upper]) > domain.half_widths + BORDER_SLACK
        astray = (tree.points < tree.lower[tree.leaves] - BORDER_SLACK) | (
            tree.points > tree.upper[tree.leaves] + BORDER_SLACK
        )
        if outside.any() or astray.any():
            raise ValueError("A leaf is outside the domain, or a point outside its leaf.")
        return tree

    def _inside(self, unit: Floats) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(unit))

    @cached_property
    def _evidence(self) -> Evidence:
        domain = self.domain
        corners = domain.embed(domain.from_unit(np.array([self.lower, self.upper])))
        middles = domain.embed(domain.from_unit((self.lower + self.upper) / 2))
        reaches = domain.distance(np.linalg.norm(corners - middles, axis=2).max(axis=0))
        embedded = domain.embed(self._inside(self.points))
        return Evidence(
            embedded, self.weights, self.leaves, reaches[self.leaves], self.counts, *self.deviations
        )
