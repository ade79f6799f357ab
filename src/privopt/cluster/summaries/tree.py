"""What the tree releases: its leaves with noisy counts and offsets, and weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.summaries.boxes import Boxes
from privopt.cluster.summaries.cells import Cells, CellSummary
from privopt.cluster.summaries.hierarchy import Hierarchy
from privopt.data.domains import Domain
from privopt.data.shapes import Area, Tilted
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.siting.summary import Shape, fingerprint

# Corners are sums of halved sides, and may round to just past the border.
BORDER_SLACK = 1e-9
# Far above any count of people, and low enough to square.
LARGEST = 1e30


@dataclass(frozen=True, repr=False, eq=False)
class _TiltedCells(Cells):
    tilts: Floats

    def within(self, area: Area) -> Cells:
        return super().within(Tilted(area, self.tilts))


@dataclass(frozen=True, repr=False, eq=False)
class TreeSummary(CellSummary):
    """m leaves and p points, in unit coordinates and in depth-first order.

    lower, upper: (m, d) corners. The leaves tile the domain's bounding box.
    counts: (m,) each leaf's people plus noise, by least squares over the levels; may be negative.
    offsets: (m, d) their summed offsets from its middle, in half-sides, plus noise.
    count_deviations, firsts, level_deviations, offset_deviation, laplace: the noise, as for
        `Hierarchy`.
    located: (m,) whether intervals use a leaf's offsets.
    people, points, weights: (m,), (p, d) and (p,), the best guess at where the people are.
    tilts: (m, d) the best guess at the slope of the density in each leaf, as for `Tilted`.
    origin: a fingerprint, by which a merge knows a release that it already holds.
    """

    method = "tree"
    largest = LARGEST

    lower: Annotated[Floats, Shape("m", "d")]
    upper: Annotated[Floats, Shape("m", "d")]
    counts: Annotated[Floats, Shape("m")]
    offsets: Annotated[Floats, Shape("m", "d")]
    count_deviations: Annotated[Floats, Shape("m", signed=False)]
    firsts: Annotated[Flags, Shape("l", "m")]
    level_deviations: Annotated[Floats, Shape("l", signed=False)]
    offset_deviation: Annotated[Floats, Shape(signed=False)]
    located: Annotated[Flags, Shape("m")]
    laplace: Annotated[Flags, Shape()]
    people: Annotated[Floats, Shape("m", signed=False)]
    points: Annotated[Floats, Shape("p", "d")]
    weights: Annotated[Floats, Shape("p", signed=False)]
    tilts: Annotated[Floats, Shape("m", "d")]
    origin: Annotated[Ints, Shape()]

    @classmethod
    def of_counts(
        cls,
        domain: Domain,
        lower: Floats,
        upper: Floats,
        counts: Floats,
        deviations: Floats | float,
        people: Floats,
        points: Floats,
        weights: Floats,
    ) -> Self:
        """From the leaves' independent counts alone. The noise may have Laplace's longer tail."""
        return cls(
            domain,
            lower=lower,
            upper=upper,
            counts=counts,
            offsets=np.zeros_like(lower),
            count_deviations=np.full(len(counts), deviations, np.float64),
            firsts=np.empty((0, len(counts)), np.bool_),
            level_deviations=np.empty(0),
            offset_deviation=np.zeros(()),
            located=np.zeros(len(counts), np.bool_),
            laplace=np.array(True),
            people=people,
            points=points,
            weights=weights,
            tilts=np.zeros_like(lower),
            origin=fingerprint({"counts": counts}),
        )

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        if "leaves" in arrays:  # Up to version 0.3, only counts were measured.
            lower, upper, counts, weights, leaves = (
                arrays[name] for name in ("lower", "upper", "counts", "weights", "leaves")
            )
            if not np.array_equal(np.unique(leaves), np.arange(len(counts))):
                raise ValueError("The points do not match the leaves.")
            people = np.bincount(leaves, weights).astype(np.float64)
            deviation, _ = arrays["deviations"]
            parts = lower, upper, counts, deviation, people, arrays["points"], weights
            arrays = cls.of_counts(domain, *parts).to_arrays() | {"origin": fingerprint(arrays)}
        return super().from_arrays(domain, arrays)

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        points = self.domain.from_unit(self.points[kept])
        return self.domain.nearest_inside(points), self.weights[kept]

    @cached_property
    def noise(self) -> Hierarchy:
        levels = self.firsts, self.level_deviations
        return Hierarchy(
            self.count_deviations, *levels, float(self.offset_deviation), bool(self.laplace)
        )

    @cached_property
    def cells(self) -> Cells:
        boxes, sums = Boxes(self.domain, self.lower, self.upper), np.c_[self.counts, self.offsets]
        even = Cells.everywhere(boxes, sums, self.noise, self.located, self.people)
        return _TiltedCells(**vars(even), tilts=self.tilts)

    def check(self) -> None:
        deviations = np.append(self.count_deviations, self.level_deviations)
        if not (self.weights.any() and self.people.any() and deviations.all()):
            raise ValueError("A weight or a deviation is out of range.")
        if (np.abs(self.tilts).sum(axis=1) > 1 + BORDER_SLACK).any():
            raise ValueError("A tilt is out of range.")
        if not self.firsts[:, 0].all() or (self.firsts[1:] > self.firsts[:-1]).any():
            raise ValueError("The levels are not nested.")
        places = np.vstack([self.lower, self.upper, self.points])
        outside = np.abs(places) > self.domain.half_widths + BORDER_SLACK
        if outside.any() or (self.lower > self.upper).any():
            raise ValueError("A leaf or a point is outside the domain.")
