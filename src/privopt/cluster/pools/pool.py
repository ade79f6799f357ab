"""What every pool has: weighted points, a total, and simulations of its noise.

Public simulations of independent noise add up as the noise does, so they keep its correlations
when cells are joined. A sum of Gaussian noise, over the root mean square of the same sum in each
simulation, has Student's distribution.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from privopt.cluster.summaries.cells import CellSummary
from privopt.cluster.summaries.histogram import LARGEST
from privopt.numerics.arrays import Flags, Floats, Ints, Singles
from privopt.numerics.bisection import group_points, summing
from privopt.numerics.estimate import Estimate, interval, multiplier
from privopt.siting.cost_query import Question
from privopt.siting.summary import Shape

# The number of simulations, and by what factor Student's 97.5% point then exceeds the Gaussian's.
DRAWS = 16
STUDENT = 1.082
# A pool keeps this many coordinates, within these numbers of points.
VALUES = 2**19
FEWEST_POINTS, MOST_POINTS = 1024, 8192


class Simulated:
    """A `Noise`, from (m, 1 + d, DRAWS) simulations of that in m cells' counts and offsets."""

    def __init__(self, draws: Singles, laplace: bool) -> None:
        self._draws = draws.astype(np.float64)
        self.multiplier = STUDENT * multiplier(laplace)

    def covariance(self, forms: Floats) -> Floats:
        sums = forms.reshape(len(forms), -1) @ self._draws.reshape(-1, DRAWS)
        return sums @ sums.T / DRAWS

    def count_variances(self, groups: Ints, members: Ints, count: int) -> Floats:
        sums = [np.bincount(groups, draw, count) for draw in self._draws[members, 0].T]
        return np.square(sums).mean(axis=0)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._draws[:, 0] @ rng.normal(0, DRAWS**-0.5, DRAWS)


class Groups(NamedTuple):
    """Points joined at their means. `add` sums each group's rows, and `lost` is its variance."""

    add: Any
    lost: Floats
    arrays: dict[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class Pool(CellSummary):
    """p weighted points, which give the values. A subclass adds the cells that give the intervals.

    points: (p, e) in embedded coordinates.
    weights: (p,) the best guess at each point's people.
    spreads: (p,) the root mean square distance of those from it, in the domain's unit.
    totals, total_deviation: but for noise of this deviation, the number of people lies between the
        two totals.
    laplace: whether any of the noise may have Laplace's longer tail.
    origins: a fingerprint of each release or stream that the pool holds.
    """

    method = "pool"
    largest = LARGEST
    rectangles = None  # type: ignore[assignment]  # The cells overlap, so they make no map.

    points: Annotated[Floats, Shape("p", "e")]
    weights: Annotated[Floats, Shape("p", signed=False)]
    spreads: Annotated[Floats, Shape("p", signed=False)]
    totals: Annotated[Floats, Shape(2)]
    total_deviation: Annotated[Floats, Shape(signed=False)]
    laplace: Annotated[Flags, Shape()]
    origins: Annotated[Ints, Shape("r")]

    @staticmethod
    def of(pools: Sequence["Pool"]) -> "Pool":
        """The union of pools on one domain, whose noise is independent."""
        joins: dict[str, Any] = {
            "totals": sum,
            "total_deviation": np.linalg.norm,
            "laplace": any,
            "origins": lambda parts: np.unique(np.concatenate(parts)),
        }
        arrays = {
            name: np.asarray(joins.get(name, np.concatenate)([vars(pool)[name] for pool in pools]))
            for name in (field.name for field in fields(pools[0])[1:])
        }
        return type(pools[0])(pools[0].domain, **arrays)

    @abstractmethod
    def reduced(self, part: float = 1.0) -> Self:
        """Join neighbours until at most this part of the usual number of them is left."""

    def weighted_points(self) -> tuple[Floats, Floats]:
        kept = self.weights > 0
        points = self.domain.unembed(self.points[kept])
        return self.domain.nearest_inside(points), self.weights[kept]

    def count(self) -> Estimate:
        value, deviation = float(self.weights.sum()), float(self.total_deviation)
        fewest, most = (interval(total, deviation, bool(self.laplace)) for total in self.totals)
        return Estimate(value, min(max(fewest.low, 0.0), value), max(most.high, value))

    def check(self) -> None:
        if not self.weights.any() or not self.origins.size:
            raise ValueError("No point has any weight, or the pool has no origin.")

    def _value(self, question: Question) -> float:
        return float(self.weights @ question.scores(self._scattered) / self.weights.sum())

    @cached_property
    def _scattered(self) -> Floats:
        """The points, with their spread put back. That would mislead a solver."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], self.points.shape)
        return self.points + signs * self.spreads[:, None] / np.sqrt(self.points.shape[1])

    def _grouped(self, part: float, unseen: Floats | float = 0.0) -> Groups | None:
        """None if the points are few enough. Each may hold `unseen` people beyond its weight."""
        most = int(part * np.clip(VALUES // self.domain.dimension, FEWEST_POINTS, MOST_POINTS))
        if len(self.points) <= most:
            return None
        # The padding gives a place to a group in which nobody is thought to be.
        masses = self.weights + 1e-6 * unseen + 1e-15 * self.weights.sum()
        groups = group_points(self.points, masses + unseen, most)
        add = summing(groups)
        shares = masses / (add @ masses)[groups]
        points = add @ (shares[:, None] * self.points)
        lost = add @ (shares * ((self.points - points[groups]) ** 2).sum(axis=1))
        spreads = np.sqrt(add @ (shares * self.spreads**2) + lost)
        arrays = {"points": points, "weights": add @ self.weights, "spreads": spreads}
        return Groups(add, lost, arrays)
