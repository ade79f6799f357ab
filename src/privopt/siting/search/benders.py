"""Proofs of optimality with HiGHS. This module is imported only when one is attempted."""

import time

import highspy
import numpy as np
from numpy.typing import ArrayLike

from privopt.numerics.arrays import Floats, Ints, Singles
from privopt.numerics.highs import quiet_highs, run
from privopt.siting.search.problem import PROOF_GAP

MAX_GROUPS = 500


class _Model:
    """Minimise over k open candidates, the first columns, and further non-negative columns."""

    def __init__(self, offered: int, k: int, prices: Floats, deadline: float) -> None:
        self._offered, self._k, self._deadline = offered, k, deadline
        self._highs = highs = quiet_highs(mip_rel_gap=PROOF_GAP / 4, mip_abs_gap=0.0)
        columns = np.arange(offered + len(prices), dtype=np.int32)
        highs.addVars(len(columns), np.zeros(len(columns)), np.where(columns < offered, 1, np.inf))
        highs.changeColsCost(len(prices), columns[offered:], prices)
        self.require(columns[None, :offered], 1.0, k, k)

    def require(
        self, columns: ArrayLike, values: ArrayLike, low: float | Floats, high: float | Floats
    ) -> None:
        """Add low <= Σ values · x[columns] <= high for each row of the 2-d `columns`."""
        indices, entries = np.broadcast_arrays(np.asarray(columns, np.int32), np.asarray(values))
        used, zeros = entries != 0, np.zeros(len(indices))
        lengths = used.sum(axis=1)
        starts = (np.cumsum(lengths) - lengths).astype(np.int32)
        self._highs.addRows(
            len(zeros), zeros + low, zeros + high, used.sum(), starts, indices[used], entries[used]
        )

    def make_whole(self) -> None:
        kinds = np.full(self._offered, highspy.HighsVarType.kInteger.value, np.uint8)
        self._highs.changeColsIntegrality(len(kinds), np.arange(len(kinds), dtype=np.int32), kinds)

    def solve(self, known: Floats | None = None) -> tuple[Floats, bool]:
        """The best values found, which may be none, and whether they are optimal."""
        highs, left = self._highs, self._deadline - time.monotonic()
        if left <= 0:
            return np.empty(0), False
        if known is not None:
            highs.setSolution(len(known), np.arange(len(known), dtype=np.int32), known)
        run(highs, left, whole=known is not None)
        found = highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
        values = np.array(highs.getSolution().col_value if found else [])
        return values, highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

    def opened(self, values: Floats) -> Ints:
        return np.argsort(-values[: self._offered])[: self._k]


def best_choice(
    costs: Singles, fallback: Singles, shares: Floats, chosen: Ints, deadline: float
) -> tuple[Ints, bool]:
    """Minimise Σ share · (the least of the fallback and the open rows), by Benders decomposition.

    With y marking the open candidates, a point pays at least t - Σ_j y_j · max(t - cost_j, 0),
    whatever its threshold t up to the fallback, and exactly that when t is what it pays. Sums of
    these cuts over groups of points are added until the model's optimum meets the best choice.
    So the model's size does not grow with the coreset. The linear relaxation comes first, and
    usually settles the matter.
    """
    offered, order = len(costs), np.argsort(costs.argmin(axis=0), kind="stable")
    costs, fallback, shares = costs[:, order], fallback[order], shares[order]
    starts = np.arange(0, len(shares), -(-len(shares) // MAX_GROUPS))

    def paid(choice: Ints) -> Floats:
        return shares * np.minimum(costs[choice].min(axis=0), fallback)

    def marked(choice: Ints) -> Floats:
        return np.bincount(choice, minlength=offered).astype(np.float64)

    if not paid(chosen).any():
        return chosen, True
    # A group costs about 1, which suits the solver's tolerances.
    shares = shares * len(starts) / paid(chosen).sum()
    model = _Model(offered, len(chosen), np.ones(len(starts)), deadline)
    columns = np.column_stack(
        [np.tile(np.arange(offered), (len(starts), 1)), offered + np.arange(len(starts))]
    )
    opening, bounds, whole = marked(chosen), np.full(len(starts), -1.0), False
    while True:
        # No point pays more than everyone does now, and so missing routes put no huge numbers in.
        thresholds = np.minimum(_thresholds(costs, fallback, opening), 2 * len(starts) / shares)
        levels = np.add.reduceat(shares * thresholds, starts)
        slopes = np.array(
            [np.add.reduceat(shares * np.maximum(thresholds - row, 0), starts) for row in costs]
        ).T
        shortfall = levels - slopes @ opening - bounds
        cut = shortfall > PROOF_GAP / 4
        if whole and not cut.any():
            return chosen, False
        model.require(
            columns[cut], np.column_stack([slopes[cut], np.ones(cut.sum())]), levels[cut], np.inf
        )
        if not whole and not cut.any():
            model.make_whole()
            whole = True
        known = np.append(marked(chosen), np.add.reduceat(paid(chosen), starts))
        values, finished = model.solve(known if whole else None)
        if len(values):
            chosen = min(chosen, model.opened(values), key=lambda choice: paid(choice).sum())
        opening, bounds = values[:offered], values[offered:]
        if not finished or bounds.sum() >= (1 - PROOF_GAP) * paid(chosen).sum():
            return chosen, finished


def _thresholds(costs: Singles, fallback: Singles, opening: Floats) -> Floats:
    """For each point, the cost at which the part-open candidates, nearest first, add up to one."""
    support = np.flatnonzero(opening > 1e-9)
    near = costs[support].T
    order = np.argsort(near, axis=1)
    last = (np.cumsum(opening[support][order], axis=1)[:, :-1] < 1 - 1e-7).sum(axis=1)
    rows = np.arange(len(near))
    return np.minimum(near[rows, order[rows, last]], fallback, dtype=np.float64)
