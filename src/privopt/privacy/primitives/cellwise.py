"""Noisy linear measurements of a histogram over time, accounted for one cell at a time.

Neighbours: one person added or removed, who puts weights w ≥ 0, adding up to at most 1, in the
cells. They move a measurement q·x by at most Σ w|q|. Its cost to them, ε = |change| / scale or
ρ = change² / (2 scale²), is convex in the change, so it is at most the w-weighted mean of what it
would cost a person wholly in each cell. Each cell's costs are added up, whether or not anybody is
there, and a measurement that would take any past the budget is refused. That is a privacy filter
for every pair of neighbours, and holds for measurements chosen from earlier answers and for counts
that arrive later (Feldman and Zrnic, "Individual Privacy Accounting via a Rényi Filter").

In fixed point the sum is rounded down, so it moves by less than Σ w|q| + 1. That is a mean of the
|q| + 1 and of 1, and every cell in the measurement is charged for |q| + 1, even where q is 0. Cells
outside it are charged nothing. So a caller may measure only some of the cells only if each person
is in a single cell, as in a counter: a measurement without that cell then does not move at all.
"""

import numpy as np

from privopt.errors import BudgetExceededError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import TICKS, UNIT, Meter, Spender
from privopt.privacy.noise.samplers import MAX_SCALE
from privopt.privacy.noise.source import active_source
from privopt.privacy.statement import Step

# With fewer than 2^34 people, weights up to this keep a measurement within 62 bits.
LARGEST_WEIGHT = 2**28
# Far more than the rounding error of the few operations in `costs`.
MARGIN = 1 + 1e-12


class CellFilter(Spender):
    """Takes all that a meter has left, and lets each cell spend that much.

    Counts are whole people or, if `split`, in fixed point with UNIT for a person. `spent` has
    each cell's use of the budget, in TICKS, and is updated in place. It starts as zeros.
    """

    def __init__(self, meter: Meter, what: str, spent: Ints, *, split: bool) -> None:
        super().__init__()
        self.laplace = meter.budget.pure
        self.amount = float(meter.budget.amount) * meter.remaining
        meter.noisy(what, Exact.proved(np.empty(0, np.int64), l1=1), share=meter.remaining)
        self._what, self._split, self._source = what, split, active_source.get()
        self._spent = spent

    @property
    def spent(self) -> Floats:
        """The part of the budget that each cell has used. It is public."""
        return self._spent / TICKS

    def costs(self, weights: Ints, scale: int) -> Floats:
        """The part of the budget that a measurement would take from each cell, rounded up."""
        ratios = (np.abs(weights, dtype=np.float64) + self._split) / scale
        costs = (ratios if self.laplace else ratios**2 / 2) / self.amount
        return np.ceil(np.minimum(costs * MARGIN, 2) * TICKS) / TICKS

    def measure(self, weights: Ints, counts: Ints, scale: int, first: int = 0) -> int:
        """weights · counts, in people, plus noise. Both are for the cells from `first` on."""
        if weights.dtype != np.int64 or counts.dtype != np.int64:
            raise TypeError("A measurement takes int64 weights and counts: floats are not exact.")
        # Not np.abs, under which the least int64 stays negative.
        largest = max(int(weights.max()), -int(weights.min()))
        if largest > LARGEST_WEIGHT or not 1 <= scale <= MAX_SCALE:
            raise OverflowError("A measurement's weights or scale are out of range.")
        with self._turn():
            cells = slice(first, first + len(weights))
            spent = self._spent[cells] + (self.costs(weights, scale) * TICKS).astype(np.int64)
            if spent.max() > TICKS:
                raise BudgetExceededError("A cell has too little budget left for this measurement.")
            self._spent[cells] = spent
        exact = people_weighted(weights, counts) if self._split else int(weights @ counts)
        noise = "laplace" if self.laplace else "gaussian"
        step = Step(self._what, noise, largest + self._split, scale, 0.0)
        return int(self._source.answer(step, np.array([exact], np.int64))[0])


def people_weighted(weights: Ints, counts: Ints) -> int:
    """weights · counts / UNIT, rounded down, exactly. The products alone could overflow."""
    wholes, parts = np.divmod(counts, UNIT)
    carries, rests = np.divmod(weights * parts, UNIT)
    return int(weights @ wholes + carries.sum() + rests.sum() // UNIT)
