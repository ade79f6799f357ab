"""Choosing k of the candidates when sites have no capacities, by exchanging one at a time.

One pass over the points prices a candidate against every open site at once, from each point's
nearest and second nearest (after Schubert and Rousseeuw's FasterPAM). Runs of points that are all
too far from the candidate are skipped. Random exchanges then shake the result out of local optima.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from privopt.numerics.arrays import Flags, Floats, Ints, Singles
from privopt.numerics.compiling import kernel
from privopt.siting.cost_query import assign
from privopt.siting.objective import Objective
from privopt.siting.search.geometry import distances
from privopt.siting.search.problem import Problem

# Entries computed at a time, so that the double-precision temporaries stay in the cache.
BLOCK = 200_000
RUN = 32
MAX_SHAKES = 200
LARGEST_SHAKE = 5
# Exchanges that gain less than this share of the cost may be rounding errors.
LEAST_GAIN = 1e-9
MAX_PASSES = 100
# Under coverage, distance breaks ties. It steers across plateaus, and gives spare sites a use.
TIE_BREAK = 1e-6
# Entries of the table that a search may read: about half a second.
WORK = 2e8
MAX_TIGHTENINGS = 40
# A missing route stands for this many of the longest, until a search that ranks it exactly.
DETOUR = 1000


@dataclass(frozen=True)
class CostTable:
    """`costs` has a row for each of the `offered` candidates, then each site that is held open.

    Costs are divided by a common scale, as is the objective's radius, and raised to its power.
    They are infinite where there is no route.
    """

    costs: Singles
    offered: int
    shares: Floats
    objective: Objective
    scale: float = 1.0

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
    def of_lists(cls, problem: Problem) -> Self:
        """The candidates are offered, and so are the existing sites if some are to close."""
        travel, sites = problem.travel, problem.listed
        offered = len(sites) - (0 if problem.rules.close else len(problem.existing))
        if travel is None:
            return cls.of_places(problem, *np.split(problem.domain.embed(sites), [offered]))
        # Very large costs must not make the small ones vanish.
        shortest = travel.min(axis=1, where=travel > 0, initial=np.inf)
        shortest = shortest[shortest < np.inf]
        scale = float(np.quantile(shortest, 0.25, method="lower")) if len(shortest) else 1.0

        def read(rows: slice) -> Floats:
            costs = np.array(travel[rows], np.float64)
            return np.minimum(costs, 1e15 * scale, out=costs, where=costs < np.inf)

        return cls._filled(problem, read, offered, len(sites) - offered, scale)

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
        table = cls(costs, offered, problem.shares, objective, scale)
        return replace(table, objective=replace(objective, radius=table.radius(objective.radius)))

    def radius(self, given: float | None) -> float | None:
        """Scaled and rounded as the costs were, so that a cost equal to it stays within it."""
        if given is None:
            return None
        return float(np.float32(min(given / self.scale, 1e15) ** self.objective.power))

    @cached_property
    def reach(self) -> tuple[Flags, float, bool]:
        """The points that some site reaches, the largest cost, and whether those lack any route."""
        routes = self.costs < np.inf
        reachable, longest = routes.any(axis=0), self.costs.max(where=routes, initial=0.0)
        return np.asarray(reachable), float(longest), bool((reachable & ~routes.all(axis=0)).any())

    @cached_property
    def bridged(self) -> Self:
        """With a cost in place of each missing route, for the searches that need one."""
        reachable, longest, gaps = self.reach
        if reachable.all() and not gaps:
            return self
        costs = np.minimum(self.costs, np.float32(DETOUR * (longest or 1.0)))
        radius = self.objective.radius
        objective = replace(self.objective, radius=radius and min(radius, longest))
        return replace(self, costs=costs, objective=objective)

    def opening(self, chosen: Ints) -> Floats:
        return np.bincount(chosen, minlength=self.offered).astype(np.float64)

    def rows(self, chosen: Ints) -> Ints:
        """The rows of all the open sites."""
        return np.append(chosen, np.arange(self.offered, len(self.costs)))

    def fallback(self) -> Singles:
        """What each point pays without the candidates: never less than with one of them."""
        held = self.costs[self.offered :]
        return held.min(axis=0) if len(held) else self.costs.max(axis=0)


class SwapSearch:
    def __init__(self, table: CostTable, rng: np.random.Generator) -> None:
        self._costs, self._shares, self._rng = table.costs[: table.offered], table.shares, rng
        self._fallback = table.fallback()
        self._worst = float(self._fallback.max()) or 1.0
        self._floors = np.minimum.reduceat(self._costs, range(0, len(self._shares), RUN), axis=1)

    def served(self, chosen: Ints) -> Floats:
        """Each point's cost to its nearest open site."""
        return np.minimum(self._costs[chosen].min(axis=0), self._fallback, dtype=np.float64)

    def filled(self, start: Ints, k: int) -> Ints:
        """`start`, with other candidates drawn at random to make k."""
        closed = np.ones(len(self._costs), np.bool_)
        closed[start] = False
        return np.append(start, self._rng.choice(np.flatnonzero(closed), k - len(start), False))

    def improve(self, chosen: Ints, radius: float | None, work: float) -> Ints:
        """Lower the mean cost or, given a radius, the share beyond it.

        Shaking stops once about `work` entries of the table have been read.
        """
        k = len(chosen)
        largest = min(LARGEST_SHAKE, k, len(self._costs) - k)
        best, chosen, _ = self._descend(chosen.copy(), radius)
        for shake in range(MAX_SHAKES if k > 1 and largest else 0):
            if work <= 0:
                break
            count = 1 + shake % largest
            trial = self.filled(self._rng.permutation(chosen), k + count)[count:]
            cost, trial, spent = self._descend(trial, radius)
            work -= spent
            if cost < best:
                best, chosen = cost, trial
        return chosen

    def _descend(self, chosen: Ints, radius: float | None) -> tuple[float, Ints, int]:
        slope, step = (1.0, np.inf) if radius is None else (TIE_BREAK / self._worst, radius)
        order = self._rng.permutation(len(self._costs))
        cost, spent = _descend(
            self._costs, self._floors, self._fallback, self._shares, chosen, order, slope, step
        )
        return cost, chosen, spent


@kernel
def _descend(
    costs: Singles,
    floors: Singles,
    fallback: Singles,
    shares: Floats,
    chosen: Ints,
    order: Ints,
    slope: float,
    step: float,
) -> tuple[float, int]:
    """Exchange sites in `chosen`, in place, and return the total score and the entries read.

    A cost x scores slope · x, plus 1 if it is above `step`. Slot k stands for the fallback.
    """
    offered, count = costs.shape
    k = len(chosen)
    nearest, runner_up = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
    least, second = np.empty(count, np.float32), np.empty(count, np.float32)
    ceilings = np.empty(floors.shape[1], np.float32)
    losses, changes = np.empty(k + 1), np.empty(k + 1)
    changed, total, spent, idle = 0, 0.0, 0, 0  # Every point starts in slot 0, so all are ranked.
    for turn in range(MAX_PASSES * offered):
        if changed >= 0:
            total = 0.0
            losses.fill(0.0)
            ceilings.fill(0.0)
            for row in range(count):
                first, last = changed, changed + 1
                if nearest[row] == changed or runner_up[row] == changed:
                    first, last = 0, k
                    nearest[row] = runner_up[row] = k
                    least[row] = second[row] = fallback[row]
                for slot in range(first, last):
                    cost = costs[chosen[slot], row]
                    if cost < least[row]:
                        runner_up[row], second[row] = nearest[row], least[row]
                        nearest[row], least[row] = slot, cost
                    elif cost < second[row]:
                        runner_up[row], second[row] = slot, cost
                now = slope * least[row] + (least[row] > step)
                total += shares[row] * now
                losses[nearest[row]] += shares[row] * (
                    slope * second[row] + (second[row] > step) - now
                )
                ceilings[row // RUN] = max(ceilings[row // RUN], second[row])
                spent += 4 + last - first
            changed, idle = -1, 0
        idle += 1
        if idle > offered:
            break
        candidate, gain = order[turn % offered], 0.0
        for slot in range(k + 1):
            changes[slot] = losses[slot]
        for run in range(len(ceilings)):
            if floors[candidate, run] >= ceilings[run]:
                continue
            spent += RUN
            for row in range(run * RUN, min(count, (run + 1) * RUN)):
                cost = costs[candidate, row]
                if cost < second[row]:
                    kept = max(cost, least[row])
                    gain += shares[row] * (slope * (kept - cost) + (cost <= step < kept))
                    changes[nearest[row]] -= shares[row] * (
                        slope * (np.float64(second[row]) - kept) + (kept <= step < second[row])
                    )
        spent += k + len(ceilings)
        closing, is_open = 0, False
        for slot in range(k):
            is_open |= chosen[slot] == candidate
            if changes[slot] < changes[closing]:
                closing = slot
        if not is_open and changes[closing] - gain < -LEAST_GAIN * total - 1e-13 * losses[closing]:
            chosen[closing], changed = candidate, closing
    return total, spent


def choose(
    table: CostTable, k: int, start: Ints, rng: np.random.Generator, work: float = WORK
) -> Ints:
    """The best choice that local search finds. It is no worse than the rows in `start`."""
    search = SwapSearch(table, rng)
    chosen = search.filled(start, k)
    if table.objective.quantile is None:
        return search.improve(chosen, table.objective.radius, work)

    def reach(choice: Ints) -> float:
        return table.objective.of(search.served(choice), table.shares)

    if len(start) < k:
        chosen = min(chosen, search.improve(chosen, None, 0), key=reach)
    # Covering more people just inside the present radius shortens it. Plain descents do most of
    # that, and shaking is kept for when they stall.
    for _ in range(MAX_TIGHTENINGS):
        radius = reach(chosen)
        trial = search.improve(chosen, just_below(radius), 0)
        if reach(trial) >= radius and work > 0:
            trial, work = search.improve(chosen, just_below(radius), work / 2), work / 2
        if reach(trial) >= radius:
            break
        chosen = trial
    return chosen


def just_below(radius: float) -> float:
    return float(np.nextafter(np.float32(radius), np.float32(0)))
