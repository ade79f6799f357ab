"""Private multiplicative weights (Hardt and Rothblum): answer from a guess, and pay to correct it.

Each query is tested by the sparse vector for whether the guess, which is public, is far from the
truth. If it is, the query is measured with fresh noise, and the guess learns from it. The tests and
measurements are interleaved, and compose as they would in turn (see privacy/account.py).
"""

import math
from typing import Any

import numpy as np

from privopt.data.inputs import Person, Unstated
from privopt.errors import BudgetExceededError, check_count, check_number
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.intervals import estimate_of
from privopt.query.linear.histograms import CellGrid, Counted, SchemaLike
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.online.fitting import first_fit
from privopt.query.online.mechanism import HistogramFilter, Holder, ThresholdTests
from privopt.query.online.sparse_vector import MAX_POSITIVES, choose_budget

PURPOSE = "multiplicative weights"
MAX_CELLS = 2**18
# Of what is left after the first guess. Measurements need less, having no threshold to clear.
TEST_SHARE = 0.8
# By default the guess may at first be out by this many of a test's deviations. Noise alone then
# calls for an update in about one test in 200.
TOLERANCE = 4
# An error this many deviations past the tolerance passes its test at most one time in 20.
UNNOTICED = 2
FEWEST_UPDATES = 10


class Guesser(Holder):
    """Made by `multiplicative_weights`."""

    def __init__(
        self, counted: Counted, meter: Meter, updates: int | None, tolerance: float | None
    ) -> None:
        super().__init__()
        self._grid = counted.grid
        self._fit = first_fit(meter, counted.counts.reshape(*self._grid.shape))
        if updates is None:
            signal = self._fit.people / meter.deviation(1)
            updates = int(np.clip(math.sqrt(signal), FEWEST_UPDATES, MAX_POSITIVES))
        share = TEST_SHARE * meter.remaining
        self._tests = ThresholdTests(meter, counted.counts, share, updates, monotone=False)
        self._filter = HistogramFilter(meter, "corrections", counted.counts)
        each = self._filter.amount / updates / (1 + 1e-6)
        self._scale = math.ceil(UNIT / (each if self._filter.laplace else math.sqrt(2 * each)))
        self._updates, self._tolerance = updates, tolerance
        self._corrections: list[float] = []
        self._typical = 0.0
        self.statement = counted.statement()

    @property
    def tolerance(self) -> float:
        """Errors below this, in people, are let pass. By default it widens as updates are used."""
        if self._tolerance is not None:
            return self._tolerance
        widening = math.sqrt(self._updates / max(self._tests.left, 1))
        # At a large budget the guess's own error is far above the noise, and would use an update
        # on every query. The corrections so far, which are public, show its size.
        return max(TOLERANCE * self._tests.deviation * widening, self._typical * (widening - 1))

    @property
    def updates_left(self) -> int:
        return self._tests.left

    @property
    def histogram(self) -> Floats:
        """The current guess, which may be published."""
        return self._fit.cells.reshape(self._grid.shape).copy()

    def ask(self, query: Any) -> Estimate:
        """query: a weight from 0 to 1 for each cell, or {column: labels} if there is a schema."""
        weights = self._grid.query(query)
        with self._turn:
            guess = float(weights @ self._fit.cells)
            if (wrong := self._tests.above(weights, self.tolerance, guess)) is None:
                raise BudgetExceededError(
                    "All the updates have been used. Read further answers off `histogram`, "
                    "unchecked, or start again with more updates or a larger tolerance."
                )
            whole = np.rint(weights * UNIT).astype(np.int64)
            rounding = np.abs(weights - whole / UNIT).max() * self._fit.people + 1 / UNIT
            if not wrong:
                margin = self.tolerance + UNNOTICED * self._tests.deviation
                return estimate_of(guess, 0, self.statement, weights, margin + rounding)
            answer = self._filter.answer(whole, self._scale) / UNIT
            deviation = self._scale / UNIT * self._filter.per_scale
            self._fit.learn(weights, answer, deviation)
            self._corrections.append(abs(answer - guess))
            self._typical = float(np.median(self._corrections))
        return estimate_of(answer, deviation, self.statement, weights, rounding)

    def __repr__(self) -> str:
        return f"<Guesser with {self._tests.left} updates left; {self.statement.guarantee}>"


def multiplicative_weights(
    data: Any,
    *,
    updates: int | None = None,
    tolerance: float | None = None,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Guesser:
    """Answer any number of counting queries, one at a time. The budget is charged now.

    data, schema, person: a histogram or a table, as for `Plan.release`.
    updates: the answers end after the guess has been corrected this many times. By default
        it follows from the noisy number of people.
    tolerance: the error, in people, that calls for a correction. By default it starts just above
        the noise, and widens so that the updates last.
    """
    if updates is not None:
        updates = check_count("updates", updates, MAX_POSITIVES)
    if tolerance is not None:
        tolerance = check_number("tolerance", tolerance, 0, MAX_PEOPLE)
    grid = CellGrid.of(data, schema, person, MAX_CELLS)
    with open_meter(PURPOSE, epsilon, delta, rho, ledger, share) as meter:
        if updates is not None:
            choose_budget(meter, updates, monotone=False)
        return Guesser(grid.read(data, person, meter), meter, updates, tolerance)
