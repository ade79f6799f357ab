"""The one integer program, for any goals. This module is imported only when it is needed.

It is a Benders decomposition. With y marking the open rows, a point scores at least
t - Σ_j y_j · max(t - score_j, 0), whatever its threshold t up to its fallback, and exactly that
when t is its score. A loss has a variable for each group of points, bounded by sums of these cuts,
and one more for what capacities add. So the model's size does not grow with the coreset.
"""

import time

import highspy
import numpy as np
from numpy.typing import ArrayLike

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.highs import quiet_highs, run
from privopt.siting.search.goals import ABSOLUTE, Goals, is_better, slack
from privopt.siting.search.losses import Loss
from privopt.siting.search.problem import PROOF_GAP

MAX_GROUPS = 500
# Under capacities the cut on the whole loss does the work, and few groups halve a proof's time.
GROUPS_WITH_CAPACITIES = 10


def best_choice(goals: Goals, chosen: Ints, deadline: float) -> tuple[Ints, bool]:
    """A choice no worse than this one, which keeps the limits, and whether it is proven best.

    Goals are settled in turn, each holding those before it. If the floors or capacities cannot be
    met, the choice is one that comes nearest.
    """
    for rank, goal in enumerate([None, *goals.ranked], start=1):
        if goals.levels(chosen)[rank] > ABSOLUTE:
            chosen, proven = _settle(goals, rank, chosen, deadline)
            if not proven:
                return chosen, False
        if goal is goals.unserved and not goals.allow(chosen):
            break
    return chosen, True


def _settle(goals: Goals, rank: int, chosen: Ints, deadline: float) -> tuple[Ints, bool]:
    """Add cuts until the model's optimum meets the best choice.

    The linear relaxation comes first, and usually settles the matter. A choice is judged by
    `goals` and never by the solver, so its tolerances cannot let one break a constraint.
    """
    best = goals.levels(chosen)
    model, visited = _Model(goals, rank, best), set[bytes]()
    model.cut(model.values_at(chosen), every=True)
    while True:
        values, bound = model.solve(chosen, deadline - time.monotonic())
        if len(values):
            trial = model.rounded(values)
            if is_better(levels := goals.levels(trial), best):
                chosen, best = trial, levels
        if bound >= (1 - PROOF_GAP) * best[rank] or bound == -np.inf:
            return chosen, bound > -np.inf
        added = model.cut(values)
        if not model.whole:
            if not added:
                model.make_whole()
        elif not added or trial.tobytes() in visited:
            model.exclude(trial)
        else:
            visited.add(trial.tobytes())


class _Model:
    """Minimises the level of this rank, keeping those before it at their `best`."""

    def __init__(self, goals: Goals, rank: int, best: list[float]) -> None:
        self._goals, self._table, self.whole = goals, goals.table, False
        self._highs = quiet_highs(mip_rel_gap=PROOF_GAP / 4, mip_abs_gap=0.0)
        self._opening = self._columns(self._table.offered, 1.0)
        # Points that share their nearest candidate fall in the same few groups.
        nearest = self._table.costs[: self._table.offered].argmin(axis=0)
        size = -(-len(nearest) // (GROUPS_WITH_CAPACITIES if goals.has_capacities else MAX_GROUPS))
        self._groups = np.argsort(np.argsort(nearest, kind="stable")) // size
        self._count = int(self._groups.max()) + 1
        self._losses: dict[Loss, tuple[Ints, float]] = {}
        for values, low, high in goals.limits:
            self._require(self._opening, values, low, high)

        # Each level is a list of columns, and the worth of a unit of each.
        shortfalls = self._columns(len(goals.floors), np.inf if rank == 1 else 0.0)
        units = np.empty(len(shortfalls))
        for at, (floor, loss) in enumerate(goals.floors):
            columns, units[at] = self._loss(loss, 1 - floor.share + best[1])
            signs = np.append(np.ones(len(columns)), -1.0)
            allowed = (1 - floor.share + ABSOLUTE) / units[at]
            self._require(np.append(columns, shortfalls[at]), signs, -np.inf, allowed)
        columns, worth = shortfalls, units
        for at, goal in enumerate(goals.ranked[: rank - 1], start=2):
            if isinstance(goal, Loss):
                columns, unit = self._loss(goal, best[at])
                worth = np.full(len(columns), unit)
            else:
                columns, worth, unit = self._opening, goal, 1.0
            if at < rank:
                self._require(columns, worth / unit, -np.inf, (best[at] + slack(best[at])) / unit)
        self._unit = best[rank] / self._count
        self._highs.changeColsCost(len(columns), columns.astype(np.int32), worth / self._unit)
        self._shortfalls = shortfalls

    def values_at(self, chosen: Ints) -> Floats:
        values = np.zeros(self._highs.getNumCol())
        values[chosen] = 1.0
        for loss, (columns, unit) in self._losses.items():
            paid = np.bincount(self._groups, loss.paid(chosen))
            values[columns] = np.append(paid, max(loss.of(chosen) - paid.sum(), 0.0)) / unit
        for column, (floor, loss) in zip(self._shortfalls, self._goals.floors, strict=True):
            columns, unit = self._losses[loss]
            values[column] = max(values[columns].sum() - (1 - floor.share) / unit, 0.0)
        return values

    def cut(self, values: Floats, *, every: bool = False) -> bool:
        """Add the cuts that these values break, and say whether there were any."""
        opening, rows = values[self._opening].clip(0, 1), self._highs.getNumRow()
        opening, least = opening.round() if self.whole else opening, PROOF_GAP / 4
        for loss, (columns, unit) in self._losses.items():
            weights = loss.weights / unit
            # No point need score more than twice the whole loss, which keeps huge numbers out.
            thresholds = np.minimum(loss.thresholds(opening), 2 * self._count / (weights + 1e-300))
            levels = np.bincount(self._groups, weights * thresholds)
            slopes = np.column_stack(
                [
                    np.bincount(
                        self._groups, weights * np.maximum(thresholds - loss.scores(row), 0)
                    )
                    for row in self._table.costs[: self._table.offered]
                ]
            )
            broken = every | (levels - slopes @ opening - values[columns[:-1]] > least)
            self._require(
                np.column_stack([np.tile(self._opening, (self._count, 1)), columns[:-1]])[broken],
                np.column_stack([slopes, np.ones(self._count)])[broken],
                levels[broken],
                np.inf,
            )
            if loss.limits is not None:
                level, savings = loss.capacity_cut(opening)
                lacking = (level - savings @ opening) / unit - values[columns].sum()
                if every or lacking > least * self._count:
                    entries = np.append(np.minimum(savings, level) / unit, np.ones(len(columns)))
                    if level > 0:
                        self._require(
                            np.append(self._opening, columns), entries, level / unit, np.inf
                        )
        return bool(self._highs.getNumRow() > rows)

    def exclude(self, chosen: Ints) -> None:
        """Rule out a choice that has been judged, and that the cuts do not keep away."""
        signs = 2 * self._table.opening(chosen) - 1
        self._require(self._opening, signs, -np.inf, len(chosen) - 1)

    def make_whole(self) -> None:
        kinds = np.full(len(self._opening), highspy.HighsVarType.kInteger.value, np.uint8)
        self._highs.changeColsIntegrality(len(kinds), self._opening.astype(np.int32), kinds)
        self.whole = True

    def solve(self, known: Ints, seconds: float) -> tuple[Floats, float]:
        """The best values found, if any, and a bound on the level, which is -inf if unfinished."""
        highs = self._highs
        if seconds <= 0:
            return np.empty(0), -np.inf
        if self.whole:
            start = self.values_at(known)
            highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
        run(highs, seconds, whole=self.whole)
        info, status = highs.getInfo(), highs.getModelStatus()
        if status == highspy.HighsModelStatus.kInfeasible and self.whole:
            return np.empty(0), np.inf  # Every choice that might have won has been excluded.
        found = info.primal_solution_status == highspy.kSolutionStatusFeasible
        values = np.array(highs.getSolution().col_value if found else [])
        finished = found and status == highspy.HighsModelStatus.kOptimal
        return values, info.objective_function_value * self._unit if finished else -np.inf

    def rounded(self, values: Floats) -> Ints:
        opening = values[self._opening]
        return np.sort(np.argsort(-opening)[: round(opening.sum())])

    def _columns(self, count: int, high: float) -> Ints:
        first = self._highs.getNumCol()
        self._highs.addVars(count, np.zeros(count), np.full(count, high))
        return np.arange(first, first + count)

    def _loss(self, loss: Loss, size: float) -> tuple[Ints, float]:
        """Its columns and their unit, in which a group loses about 1, to suit the tolerances."""
        if loss not in self._losses:
            detours = 0.0 if loss.limits is None else np.inf
            columns = np.append(self._columns(self._count, np.inf), self._columns(1, detours))
            size = size if size > ABSOLUTE else 1 / len(self._groups)
            self._losses[loss] = columns, size / self._count
        return self._losses[loss]

    def _require(
        self, columns: ArrayLike, values: ArrayLike, low: float | Floats, high: float | Floats
    ) -> None:
        """Add low <= Σ values · x[columns] <= high, for one row or for several."""
        indices, entries = np.atleast_2d(np.asarray(columns, np.int32), values)
        used, zeros = entries != 0, np.zeros(len(indices))
        lengths = used.sum(axis=1)
        starts = (np.cumsum(lengths) - lengths).astype(np.int32)
        self._highs.addRows(
            len(zeros), zeros + low, zeros + high, used.sum(), starts, indices[used], entries[used]
        )
