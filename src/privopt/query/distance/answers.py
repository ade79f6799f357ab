"""Mean distances from noisy counts along lines. Nothing here touches raw data."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Ball, Box, Sphere
from privopt.docstrings import documented
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, multiplier
from privopt.privacy.limits import Deviation
from privopt.privacy.release import Release
from privopt.query.distance.lines import NODES, Lines
from privopt.query.linear.strategy import Strategy

# Points are answered in blocks of this many places on lines.
BLOCK = 2**16
# Weights and places are rounded down, which moves a mean by up to this part of each line's reach.
ROUNDING = 2.0**-20


class _ByNode(NamedTuple):
    """By node, with the reach as 1. The lines' totals have been made to agree.

    sums: (k, NODES) the people's summed distance along each line.
    nearby: (k, NODES) the most people that may be between the node and the next.
    variances: of a sum, given the total. slopes: how a sum moves with the total's error.
    """

    people: float
    people_deviation: float
    sums: Floats
    nearby: Floats
    variances: Floats
    slopes: Floats


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Distances(Release):
    """The people's mean distance to any point, at no further cost. Made by `distances`.

    Each 95% interval holds on its own, and the intervals of one release tend to miss together.

    Attributes
    ----------
    domain : Box or Ball
        Where the people may be.
    metric : {"l1", "l2"}
        How distance is measured.
    counts : ndarray of shape (n_lines, 257)
        The noisy counts along each :doc:`line </methods/queries>`. They are unbiased, and may be
        negative.
    {statement}

    Examples
    --------
    >>> points = np.random.default_rng(0).random((5000, 2))
    >>> release = po.query.distances(points, domain=po.Box([0, 0], [1, 1]), metric="l1", rho=0.5)
    >>> round(release.mean([0.5, 0.5]).value, 1)
    0.5
    >>> release.means([[0, 0], [2, 1]]).shape
    (2, 3)
    """

    bounds: dict[str, Any]
    metric: Literal["l1", "l2"]
    lines: Lines
    counts: Floats
    strategy: Strategy
    noise_deviation: Deviation

    KIND = "query-distances"

    def __post_init__(self) -> None:
        lines, dimension = self.lines, self.domain.dimension
        shape = (dimension,) * 2 if lines.directions is None else lines.directions.shape
        if (*lines.reaches.shape, dimension) != shape or self.counts.shape != lines.shape:
            raise ValueError("The lines do not match the domain or the counts.")
        if not (len(self.counts) and (lines.reaches > 0).all()):
            raise ValueError("There must be lines, each with a length.")
        if self.strategy.n_cells != NODES or not np.isfinite(self.counts).all():
            raise ValueError("The counts are not finite, or do not match the strategy.")

    @cached_property
    def domain(self) -> Box | Ball:
        if "dimension" in self.bounds:
            return Sphere(**self.bounds)
        return Ball(**self.bounds) if "radius" in self.bounds else Box(**self.bounds)

    def mean(self, point: ArrayLike) -> Estimate:
        """Estimate the people's mean distance to one point.

        Parameters
        ----------
        point : array-like of shape (d,)
            The point, which may lie outside the domain.

        Returns
        -------
        Estimate
            The distance in the domain's units, with its 95% interval.
        """
        return Estimate(*self.means(np.reshape(point, (1, -1)))[0].tolist())

    def means(self, points: ArrayLike) -> Floats:
        """Estimate the people's mean distance to each of many points.

        Parameters
        ----------
        points : array-like of shape (m, d)
            The points, which may lie outside the domain.

        Returns
        -------
        ndarray of shape (m, 3)
            Each point's estimate, and the low and high ends of its 95% interval.
        """
        domain = self.domain
        units = (domain.check_points(points, "points") - domain.center) * domain.scale
        height = max(BLOCK // len(self.counts), 1)
        blocks = (self._answer(units[top : top + height]) for top in range(0, len(units), height))
        return np.vstack(list(blocks)) / domain.scale[0]

    def _answer(self, units: Floats) -> Floats:
        tables, lines = self._tables, self.lines
        places, lengths = lines.places(units), lines.weight * lines.reaches
        inside = places.clip(-1, 1)
        # Beyond the end of a line, everybody is farther by the same amount.
        beyond = np.abs(places - inside) @ lengths
        nodes = (inside + 1) * (NODES - 1) / 2
        lower = np.minimum(nodes.astype(np.int64), NODES - 2)
        part, each = nodes - lower, np.arange(len(lengths))

        def at(table: Floats) -> Floats:
            rows = np.broadcast_to(table, self.counts.shape)
            return (1 - part) * rows[each, lower] + part * rows[each, lower + 1]

        least, most = self._possible(units)
        people = max(tables.people, 1)
        mean = at(tables.sums) @ lengths / people
        value = np.clip(mean + beyond, least, most)
        deviations = multiplier(self.statement.laplace)
        fewest = people - deviations * tables.people_deviation
        if fewest <= 0:
            return np.column_stack([value, least, most])
        variance = at(tables.variances) @ lengths**2
        variance += ((at(tables.slopes) @ lengths - mean) * tables.people_deviation) ** 2
        margin = deviations * np.hypot(np.sqrt(variance) / fewest, lines.error * value)
        margin += ROUNDING * lengths.sum()
        # Interpolation overstates the distance only of people between the same two nodes.
        shares = np.clip(tables.nearby[each, lower] / fewest, 0, 1)
        overstated = (shares * part * (1 - part) * 4 / (NODES - 1)) @ lengths
        low, high = value - margin - overstated, value + margin
        return np.column_stack([value, np.maximum(low, least), np.minimum(high, most)])

    def _possible(self, units: Floats) -> tuple[Floats, Floats]:
        """Bounds on the distance from each point to anywhere in the domain."""
        order, halves = int(self.metric[1]), self.domain.half_widths
        least = np.linalg.norm(np.maximum(np.abs(units) - halves, 0), order, axis=1)
        if isinstance(self.domain, Ball):
            radius = math.sqrt(len(halves)) if order == 1 else 1
            length = np.linalg.norm(units, order, axis=1)
            outside = np.maximum(np.linalg.norm(units, axis=1) - 1, length - radius)
            return np.maximum(least, outside), length + radius
        return least, np.linalg.norm(np.abs(units) + halves, order, axis=1)

    @cached_property
    def _tables(self) -> _ByNode:
        covariance = self.noise_deviation**2 * self.strategy.spread(np.eye(NODES))
        with_total = covariance.sum(axis=0)
        moves = with_total / with_total.sum()
        totals = self.counts.sum(axis=1)
        counts = self.counts + np.outer(totals.mean() - totals, moves)
        covariance -= np.outer(moves, with_total)
        nodes = np.linspace(-1, 1, NODES)
        gaps = np.abs(nodes[:, None] - nodes)
        pairs = np.eye(NODES) + np.eye(NODES, k=-1)
        margin = 2 * np.sqrt(np.abs(np.sum(pairs * (covariance @ pairs), axis=0)))
        return _ByNode(
            people=float(totals.mean()),
            people_deviation=math.sqrt(with_total.sum() / len(totals)),
            sums=counts @ gaps,
            nearby=counts @ pairs + margin,
            variances=np.abs(np.sum(gaps * (covariance @ gaps), axis=0)),
            slopes=gaps @ moves,
        )

    def __repr__(self) -> str:
        return (
            f"<{self.metric.upper()} Distances from about {max(self._tables.people, 0):,.0f} "
            f"people; {self.statement.guarantee}>"
        )
