"""The table of costs from sites to coreset points, in single precision to halve its size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from privopt.arrays import Floats, Singles
from privopt.cluster.question import assign
from privopt.cluster.siting.geometry import distances
from privopt.cluster.siting.objective import Objective
from privopt.cluster.siting.problem import Problem

# Entries computed at a time, so that the double-precision temporaries stay in the cache.
BLOCK = 200_000


@dataclass(frozen=True)
class Table:
    """`costs` has a row for each of the `offered` candidates, then each site that is held open.

    Costs are divided by a common scale, as is the objective's radius, and raised to its power.
    """

    costs: Singles
    offered: int
    shares: Floats
    objective: Objective

    @classmethod
    def of_places(cls, problem: Problem, offered: Floats, held: Floats) -> Self:
        """The table for embedded sites. Without capacities, one row stands for all those held."""
        domain, points, sites = problem.domain, problem.points, np.vstack([offered, held])
        scale = max(np.abs(sites - points[0]).max(), np.abs(points - points[0]).max())
        merged = len(held) > 1 and not (problem.has_capacities and problem.candidates is not None)
        rows = sites[: len(offered) + 1] if merged else sites
        table = cls._filled(
            problem,
            lambda block: distances(domain, rows[block], points),
            len(offered),
            len(rows) - len(offered),
            scale,
        )
        if merged:
            trips = assign(domain, points, domain.unembed(held))[1]
            table.costs[-1] = (trips / (scale or 1.0)) ** problem.objective.power
        return table

    @classmethod
    def of_candidates(cls, problem: Problem, candidates: Floats) -> Self:
        travel, embed = problem.travel, problem.domain.embed
        if travel is None:
            return cls.of_places(problem, embed(candidates), embed(problem.existing))
        # Very large costs stand for missing routes, and must not make the real ones vanish.
        shortest = travel.min(axis=1, where=travel > 0, initial=np.inf)
        scale = min(float(np.quantile(shortest, 0.25, method="lower")), travel.max())
        return cls._filled(
            problem,
            lambda rows: np.minimum(travel[rows], 1e15 * scale),
            len(candidates),
            len(problem.existing),
            scale,
        )

    @classmethod
    def _filled(
        cls,
        problem: Problem,
        read: Callable[[slice], Floats],
        offered: int,
        held: int,
        scale: float,
    ) -> Self:
        objective, scale = problem.objective, float(scale) or 1.0
        costs = np.empty((offered + held, len(problem.shares)), np.float32)
        step = max(16, BLOCK // len(problem.shares))
        for start in range(0, len(costs), step):
            rows = slice(start, start + step)
            costs[rows] = (read(rows) / scale) ** objective.power
        if objective.radius is not None:
            # Rounded as the costs were, so that a cost equal to the radius stays within it.
            radius = np.float32(min(objective.radius / scale, 1e30))
            objective = replace(objective, radius=float(radius))
        return cls(costs, offered, problem.shares, objective)

    def fallback(self) -> Singles:
        """What each point pays without the candidates: never less than with one of them."""
        held = self.costs[self.offered :]
        return held.min(axis=0) if len(held) else self.costs.max(axis=0)
