"""Noisy counts by zone. Every mean is a ratio of two sums of them, so its interval is exact.

A table of costs gives everybody in zone i one score sᵢ, and counts a share cᵢ of them (0 if they
have no route). The true mean θ solves Σ cᵢ (sᵢ - θ) nᵢ = 0. With noisy counts in place of the nᵢ,
that sum is pure noise, of variance σ² Σ cᵢ² (sᵢ - θ)², whatever the table and wherever in their
zones people live. The interval is every θ that this makes plausible. A view sums fewer zones or
groups, and weights change only σ. For scores that depend on the noise, see siting/optimism.py.

Values and intervals use the signed counts. Clipping those at 0 would put people in every empty
zone. Only the weighted points, which guide a solver, are made non-negative.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.groups.summary import GroupSummary
from privopt.cluster.summaries.boxes import Bounds, Boxes
from privopt.cluster.summaries.cells import IN_AREA, NOBODY, Cells, Range
from privopt.cluster.summaries.hierarchy import Hierarchy
from privopt.cluster.summaries.tree import LARGEST
from privopt.cluster.summaries.weights import divide
from privopt.data.domains import Domain
from privopt.data.inputs import Counting
from privopt.data.shapes import Area, Overlap
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS, Estimate
from privopt.siting.cost_query import Question
from privopt.siting.summary import fingerprint

# By the Cornish–Fisher expansion, the 97.5% point of a sum of Laplace draws with weights w is this
# many deviations, times Σw⁴ / (Σw²)², above the Gaussian's. That errs on the wide side.
KURTOSIS_ALLOWANCE = 0.207
# The weight of a coreset whose noisy total is not positive, as a part of the noise in one count.
NEXT_TO_NOBODY = 1e-9
# One draw of simulated noise judges a solver's optimism too roughly for intervals with no slack.
DRAWS = 4


class ZoneCells(Cells):
    """Boxes of no size, in which everybody has the same score."""

    noise: Hierarchy

    def mean(self, value: float, bounds: Bounds, shares: Range = (1.0, 1.0)) -> Estimate:
        """The signed counts give the value, in place of the caller's guess."""
        counted = self._in_area(shares)[1]
        if not (kept := counted > 0).any():
            raise InputError(NOBODY)
        scores, counts = (bounds.least + bounds.most)[kept] / 2, (counted * self.sums[:, 0])[kept]
        if counts.sum() > 0:
            value = float(scores @ counts / counts.sum())
        value = float(np.clip(value, scores.min(), scores.max()))
        squares = (counted[kept] * (scores - value)) ** 2
        concentration = float(((squares / (squares.sum() or 1)) ** 2).sum())
        noise = copy(self.noise)
        allowance = KURTOSIS_ALLOWANCE * concentration
        noise.multiplier = min(GAUSSIAN_DEVIATIONS + allowance, noise.multiplier)
        return Cells.mean(replace(self, noise=noise), value, bounds, shares)


@dataclass(frozen=True, repr=False, eq=False)
class ZoneSummary(GroupSummary):
    """g groups and m zones.

    kept: (m,) the zones that a view holds.
    counts: (g, m) each group's people in each zone, plus independent noise; may be negative.
    deviation, laplace: that noise.
    releases: a fingerprint of each release that was added up.
    """

    method = "zones"
    counts_origins = True

    domain: Zones
    kept: Flags
    counts: Floats
    deviation: float
    laplace: bool
    releases: Ints

    @classmethod
    def of_counts(
        cls, zones: Zones, counting: Counting, counts: Floats, deviation: float, laplace: bool
    ) -> Self:
        everything = np.ones(counting.groups, np.bool_), np.ones(len(zones.ids), np.bool_)
        releases = fingerprint({"counts": counts})[None]
        return cls(zones, counting, *everything, counts, deviation, laplace, releases)

    @classmethod
    def from_saved(
        cls, domain: Domain, details: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Self:
        zones = Zones.from_listing(domain, details["zones"])
        counting = Counting.parse(**details["counting"])
        counts, deviation, laplace, releases = (
            arrays[name] for name in ("counts", "deviation", "laplace", "releases")
        )
        forms = [(array.dtype.char, array.shape) for array in (counts, deviation, laplace)]
        if forms != [("d", (counting.groups, len(zones.ids))), ("d", ()), ("?", ())]:
            raise ValueError("An array has the wrong shape or type.")
        made = cls.of_counts(zones, counting, counts, float(deviation), bool(laplace))
        summary = replace(made, releases=releases)
        summary.check()
        return summary

    def check(self) -> None:
        if not (np.abs(self.counts).max() <= LARGEST and 1 / LARGEST <= self.deviation <= LARGEST):
            raise ValueError("A count or the deviation is out of range.")
        if self.releases.dtype != np.int64 or self.releases.ndim != 1 or not self.releases.size:
            raise ValueError("The releases are not listed.")

    def details(self) -> dict[str, Any]:
        return super().details() | {"zones": self.domain.listing()}

    def _arrays(self) -> dict[str, NDArray[Any]]:
        names = "counts", "deviation", "laplace", "releases"
        return {name: np.asarray(getattr(self, name)) for name in names}

    @property
    def is_whole(self) -> bool:
        return super().is_whole and bool(self.kept.all())

    def _widened(self) -> Self:
        return replace(super()._widened(), kept=np.ones_like(self.kept))

    @property
    def basis(self) -> str:
        return f", from each zone's point{super().basis}"

    @property
    def conditions(self) -> tuple[str, ...]:
        return super().conditions + (() if self.kept.all() else (IN_AREA,))

    def within(self, area: Area) -> Self:
        """The zones whose points are in the area."""
        points = self.domain.points
        return replace(self, kept=self.kept & area.overlap(points, points).partly)

    def origin_list(self) -> tuple[tuple[str, ...], Floats]:
        return self.domain.ids, self.domain.points

    def origin_rows(self) -> Ints:
        if not self.kept.any():
            raise InputError(NOBODY)
        return np.flatnonzero(self.cells.people)

    def origin_counts(self) -> Floats:
        return np.where(self.kept, self.cells.sums[:, 0], np.nan)

    def weighted_points(self) -> tuple[Floats, Floats]:
        rows = self.origin_rows()
        return self.domain.points[rows], self.cells.people[rows]

    @cached_property
    def cells(self) -> Cells:
        units, kept = self._units, self.kept
        sums = np.c_[self._signed, np.zeros_like(units)]
        deviations = np.full(len(sums), self.deviation * self.chosen.sum() ** 0.5)
        return ZoneCells(
            Boxes(self.domain, units, units),
            sums,
            Hierarchy.flat(deviations, self.laplace),
            np.zeros(len(sums), np.bool_),
            self._people(self._signed),
            Overlap.whole(kept),
        )

    def estimate(self, question: Question) -> Estimate:
        scores = question.scores(self._embedded_zones)
        guess = float(np.average(scores[self.origin_rows()], weights=self.weighted_points()[1]))
        return self.cells.mean(guess, Bounds.constant(scores, scores, self.domain.dimension))

    @cached_property
    def simulated_noise(self) -> Floats:
        return self.simulated_draws[0]

    @cached_property
    def simulated_draws(self) -> list[Floats]:
        """Sites also gain from avoiding zones that noise has emptied, so those draws count too."""
        return [self._at_points(draw) for draw in self._zone_draws]

    @cached_property
    def simulated_weights(self) -> list[Floats]:
        """Made from the signed counts, as the real weights were."""
        counts, least = self._signed, self.weighted_points()[1] / 1000
        moved = (counts + sign * draw for draw in self._zone_draws for sign in (1, -1))
        return [self._at_points(self._people(each)) + least for each in moved]

    @cached_property
    def _signed(self) -> Floats:
        """(m,) the chosen groups' noisy count in each zone."""
        return self.counts[self.chosen].sum(axis=0)

    @cached_property
    def _zone_draws(self) -> list[Floats]:
        """A group's zone has the same draws in every view."""
        rng = np.random.default_rng(0)
        draw, scale = (rng.laplace, 0.5**0.5) if self.laplace else (rng.normal, 1)
        draws = (draw(0, scale * self.deviation, self.counts.shape) for _ in range(DRAWS))
        return [each[self.chosen].sum(axis=0) * self.kept for each in draws]

    def _weights_of(self, groups: Flags) -> Floats:
        return self._at_points(self._people(self.counts[groups].sum(axis=0)))

    def _at_points(self, amounts: Floats) -> Floats:
        """A zone that has no weight gives its amount to the nearest that has some."""
        return np.bincount(self._nearest_point, amounts, len(self.origin_rows())).astype(np.float64)

    @cached_property
    def _nearest_point(self) -> Ints:
        from scipy.spatial import KDTree

        rows, places = self.origin_rows(), self._embedded_zones
        nearest = KDTree(places[rows]).query(places)[1]
        nearest[rows] = np.arange(len(rows))  # Two zones may share a place.
        return nearest

    def _people(self, counts: Floats) -> Floats:
        """(m,) non-negative, and with about the signed counts' sum over any large area."""
        counts, people = counts[self.kept], np.zeros(len(self.kept))
        if len(counts):
            total = max(float(counts.sum()), NEXT_TO_NOBODY * self.deviation)
            people[self.kept] = divide(self._units[self.kept], counts, np.ones(len(counts)), total)
        return people

    @cached_property
    def _units(self) -> Floats:
        return np.ascontiguousarray(self.domain.clean(np.array(self.domain.points))[0].T)

    @cached_property
    def _embedded_zones(self) -> Floats:
        return self.domain.embed(self.domain.points)


def added(summaries: Sequence[ZoneSummary]) -> ZoneSummary:
    """Whole releases on the same zones, as one. Their noise is independent, and adds up."""
    first = summaries[0]
    if any(summary.counting != first.counting for summary in summaries):
        raise InputError("Merge only releases on zones with the same by, weight and most.")
    return replace(
        first,
        counts=sum(summary.to_arrays()["counts"] for summary in summaries),  # type: ignore[arg-type]
        deviation=float(np.linalg.norm([summary.deviation for summary in summaries])),
        laplace=any(summary.laplace for summary in summaries),
        releases=np.concatenate([summary.releases for summary in summaries]),
    )
