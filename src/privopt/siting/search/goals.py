"""Every question about listed sites, as linear limits on the choice and goals in rank order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.siting.search.discrete import CostTable
from privopt.siting.search.losses import Loss, exchanged_totals
from privopt.siting.search.problem import Problem
from privopt.siting.search.rules import Floor

# Levels that differ by less than these are equal but for rounding.
ABSOLUTE, RELATIVE = 1e-12, 1e-10
ANY_ROUTE = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Goals:
    """The offered rows are the candidates, and then any existing sites that may close.

    limits: (values, low, high), for the sum of the open rows' values.
    floors: each with the loss that it bounds. Their total shortfall is the first goal.
    ranked: the other goals, each a loss or a price for each row. A later one only breaks ties.
    ties: more of those, on which no proof is spent.
    unreached, unserved: among `ranked`, if routes or room can lack. The two must end up equal.
    """

    table: CostTable
    shares: Floats
    limits: list[tuple[Floats, float, float]]
    floors: list[tuple[Floor, Loss]]
    ranked: list[Loss | Floats]
    ties: list[Loss | Floats]
    prices: Floats
    unreached: Loss | None = None
    unserved: Loss | None = None

    @classmethod
    def of(cls, problem: Problem, table: CostTable, k: int | None, shares: Floats) -> Self:
        """The shares may differ from the problem's, and groups then change in step."""
        rules, objective = problem.rules, table.objective
        new = (np.arange(table.offered) < len(problem.candidate_names)).astype(np.float64)
        prices = new.copy()
        if rules.costs is not None:
            prices[: len(rules.costs)] = rules.costs / (rules.budget or rules.costs.max() or 1.0)
        limits = [(new, 0.0 if rules.k_is_a_limit else k or 0.0, k or new.sum())]
        if rules.close:
            staying = len(problem.existing) - rules.close
            limits.append((1 - new, staying, staying))
        if rules.budget is not None:
            limits.append((prices, 0.0, 1.0))
        if rules.close == len(problem.existing):
            limits.append((new, 1.0, np.inf))

        room = problem.limits if problem.has_capacities else None
        reachable, longest, gaps = table.reach
        # Going unserved must cost more than any chain of moves that would make room.
        ceiling = (longest or 1.0) * (1 if room is None else len(room) + 1)
        travel = Loss(table, shares * reachable, None, float(np.float32(ceiling)))
        beyond = Loss(table, shares, objective.radius, limits=room)
        floors = []
        for floor in rules.floors:
            weights = floor.weights * shares / problem.shares
            floors.append((floor, Loss(table, weights / weights.sum(), table.radius(rules.radius))))
        if rules.target is not None:
            floors.append((Floor("the people", shares, rules.target), beyond))

        ranked: list[Loss | Floats] = [] if rules.target is None else [prices]
        ties: list[Loss | Floats] = [prices] if rules.k_is_a_limit else []
        if objective.radius is not None:
            return cls(table, shares, limits, floors, [*ranked, beyond], [travel, *ties], prices)
        routes = Loss(table, travel.weights, ANY_ROUTE)
        unreached = routes if gaps else None
        unserved = None if room is None else replace(routes, limits=room)
        ranked = [loss for loss in (unreached, unserved, replace(travel, limits=room)) if loss]
        return cls(table, shares, limits, floors, ranked, ties, prices, unreached, unserved)

    @property
    def has_capacities(self) -> bool:
        return any(isinstance(goal, Loss) and goal.limits is not None for goal in self.ranked)

    def within(self, radius: float) -> Self:
        """The same, but for leaving the fewest people beyond this radius."""
        return replace(self, ranked=[Loss(self.table, self.shares, radius)])

    def levels(self, chosen: Ints) -> list[float]:
        """The excess over the limits, the shortfall from the floors, and then each goal."""
        return self._levels(lambda values: values[chosen].sum(), lambda loss: loss.of(chosen))

    def standing(self, chosen: Ints) -> list[float]:
        """The levels without their rounding errors, and with any quantile as the first goal."""
        table, levels = self.table, [round(level, 12) for level in self.levels(chosen)]
        if table.objective.quantile is not None:
            costs = table.costs[table.rows(chosen)].min(axis=0, initial=np.inf)
            levels.insert(2, table.objective.of(costs.astype(np.float64), self.shares))
        return levels

    def exchanges(self, chosen: Ints) -> list[Floats]:
        """The levels after each exchange, laid out as in `Loss.exchanges`."""
        return self._levels(
            lambda values: exchanged_totals(values, chosen), lambda loss: loss.exchanges(chosen)
        )

    def turned_away(self, chosen: Ints) -> float:
        """The share of people who must have a place, and for whom there is no room."""
        if self.unserved is None:
            return 0.0
        return self.unserved.of(chosen) - (self.unreached.of(chosen) if self.unreached else 0.0)

    def allow(self, chosen: Ints) -> bool:
        return max(*self.levels(chosen)[:2], self.turned_away(chosen) / 100) <= ABSOLUTE

    def _levels(self, total: Callable[[Floats], Any], lost: Callable[[Loss], Any]) -> list[Any]:
        lost, excess = cache(lost), 0.0
        for values, low, high in self.limits:
            used = total(values)
            excess = excess + np.abs(used - np.clip(used, low, high))
        shortfalls = (np.maximum(lost(loss) - 1 + floor.share, 0) for floor, loss in self.floors)
        goals = [*self.ranked, *self.ties]
        return [
            excess,
            sum(shortfalls, 0 * excess),
            *(lost(goal) if isinstance(goal, Loss) else total(goal) for goal in goals),
        ]


def slack(level: float) -> float:
    return ABSOLUTE + RELATIVE * abs(level)


def is_better(levels: list[float], than: list[float]) -> bool:
    differences = (
        new - old for new, old in zip(levels, than, strict=True) if abs(new - old) > slack(old)
    )
    return next(differences, 0.0) < 0
