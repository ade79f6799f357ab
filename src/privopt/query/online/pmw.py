"""Private multiplicative weights (Hardt and Rothblum): answer from a guess, and pay to correct it.

Each query is tested by the sparse vector for whether the guess, which is public, is far from the
truth. One person moves that distance by at most UNIT. If it is far, the query is measured with
fresh noise, also of sensitivity UNIT, and the guess learns from it. The tests and measurements are
interleaved, and compose as they would in turn (see privacy/account.py).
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
from privopt.privacy.primitives.cellwise import CellFilter
from privopt.privacy.storage import FilePath
from privopt.query.intervals import estimate_of
from privopt.query.linear.histograms import MAX_PEOPLE, Counted, Layout, SchemaLike
from privopt.query.online.fitting import first_fit
from privopt.query.online.holder import Holder
from privopt.query.online.sparse_vector import MAX_POSITIVES, Tests, choose_budget, counting_query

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
        self._counted = counted
        self._fit = first_fit(meter, counted.counts.reshape(counted.layout.shape))
        if updates is None:
            signal = self._fit.people / meter.deviation(1)
            updates = int(np.clip(math.sqrt(signal), FEWEST_UPDATES, MAX_POSITIVES))
        self._tests = Tests(meter, TEST_SHARE * meter.remaining, updates, monotone=False)
        self._filter = CellFilter(meter, "corrections", np.zeros_like(counted.counts), split=True)
        each = self._filter.amount / updates / (1 + 1e-6)
        self._scale = math.ceil(UNIT / (each if self._filter.laplace else math.sqrt(2 * each)))
        self._updates, self._tolerance = updates, tolerance
        self._corrections: list[float] = []
        self._typical = 0.0
        self.statement = counted.statement(meter)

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
        return self._fit.cells.reshape(self._counted.layout.shape).copy()

    def ask(self, query: Any) -> Estimate:
        """query: a weight from 0 to 1 for each cell, or {column: labels} if there is a schema."""
        weights, exact = counting_query(self._counted, query)
        whole = np.rint(weights * UNIT).astype(np.int64)
        rounding = np.abs(weights - whole / UNIT).max() * self._fit.people + 1 / UNIT
        with self._turn:
            if not self._tests.left:
                raise BudgetExceededError(
                    "All the updates have been used. Read further answers off `histogram`, "
                    "unchecked, or start again with more updates or a larger tolerance."
                )
            guess = float(weights @ self._fit.cells)
            if not self._tests.above(
                abs(exact - round(guess * UNIT)) - round(self.tolerance * UNIT)
            ):
                margin = self.tolerance + UNNOTICED * self._tests.deviation
                return estimate_of(guess, 0, self.statement, weights, margin + rounding)
            answer = self._filter.measure(whole, self._counted.counts, self._scale) / UNIT
            deviation = self._scale / UNIT * (math.sqrt(2) if self._filter.laplace else 1)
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
    layout = Layout.of(data, schema, person, MAX_CELLS)
    with open_meter(
        PURPOSE, epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        if updates is not None:
            choose_budget(meter, updates, monotone=False)
        return Guesser(layout.read(data, meter), meter, updates, tolerance)
