"""Threshold tests on counting queries, which cost budget only when they are positive.

A query's weights are from 0 to 1, so one person moves each by at most UNIT, all in the same
direction. privacy/primitives/sparse_vector.py has the proof.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from privopt.data.inputs import Person, Unstated
from privopt.errors import BudgetExceededError, InputError, check_count, check_number
from privopt.numerics.arrays import Floats
from privopt.privacy.accounting.budget import Budget, pure_epsilon
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.primitives.cellwise import people_weighted
from privopt.privacy.primitives.sparse_vector import SparseVector, noise_scales
from privopt.privacy.storage import FilePath
from privopt.query.linear.histograms import MAX_PEOPLE, Counted, Layout, SchemaLike
from privopt.query.online.holder import Holder

PURPOSE = "threshold tests"
MAX_POSITIVES = 1000


class Tests:
    """Up to `positives` positives, in as many separate runs as gives the least noise.

    Within a run ε is divided among the positives. Between runs ρ is, which is cheaper.
    """

    def __init__(self, meter: Meter, share: float, positives: int, *, monotone: bool) -> None:
        self.deviation, runs = noise(meter.budget, share, positives, monotone)
        self._runs = [
            SparseVector(
                meter,
                PURPOSE,
                sensitivity=UNIT,
                share=share / runs,
                positives=positives // runs,
                monotone=monotone,
            )
            for _ in range(runs)
        ]
        self.left = positives

    def above(self, margin: int) -> bool:
        run = next(run for run in self._runs if run.positives_left)
        positive = run.first_above(np.array([margin], np.int64)) is not None
        self.left -= positive
        return positive


def noise(budget: Budget, share: float, positives: int, monotone: bool) -> tuple[float, int]:
    """The least standard deviation of a comparison, in people, and the runs that give it."""

    def deviation(runs: int) -> float:
        cost = budget.amount * Fraction(share) / runs
        epsilon = cost if budget.pure else pure_epsilon(cost)
        return math.hypot(*noise_scales(epsilon, UNIT, positives // runs, monotone)) / UNIT

    return min((deviation(runs), runs) for runs in range(1, positives + 1) if not positives % runs)


def choose_budget(meter: Meter, positives: int, *, monotone: bool) -> None:
    """Give up zCDP if the tests are then less noisy, as they are for few positives."""
    direct = noise(meter.as_epsilon(), 1, positives, monotone)[0]
    if direct < noise(meter.budget, 1, positives, monotone)[0]:
        meter.spend_as_epsilon()


def counting_query(counted: Counted, query: Any) -> tuple[Floats, int]:
    """The query's weights, and its exact, private value in fixed point."""
    weights = counted.layout.query(query)
    if weights.min() < 0 or weights.max() > 1:
        raise InputError("A query's weights must be from 0 to 1. Shift and scale them to fit.")
    return weights, people_weighted(np.rint(weights * UNIT).astype(np.int64), counted.counts)


class Thresholds(Holder):
    """Made by `sparse_vector`. `deviation` is the noise in each comparison, in people."""

    def __init__(self, counted: Counted, meter: Meter, positives: int) -> None:
        super().__init__()
        self._counted = counted
        self._tests = Tests(meter, meter.remaining, positives, monotone=True)
        self.deviation = self._tests.deviation
        self.statement = counted.statement(meter)

    @property
    def positives_left(self) -> int:
        return self._tests.left

    def exceeds(self, query: Any, threshold: float) -> bool:
        """Whether the query's count is above the threshold, give or take `deviation`.

        query: a weight from 0 to 1 for each cell, or {column: labels} if there is a schema.
        """
        bar = round(check_number("threshold", threshold, 0, MAX_PEOPLE) * UNIT)
        exact = counting_query(self._counted, query)[1]
        with self._turn:
            if not self._tests.left:
                raise BudgetExceededError(
                    "All the positive answers have been given. Start again with a new budget, "
                    "and more positives."
                )
            return self._tests.above(exact - bar)

    def __repr__(self) -> str:
        return f"<Thresholds with {self._tests.left} positives left; {self.statement.guarantee}>"


def sparse_vector(
    data: Any,
    *,
    positives: int = 1,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Thresholds:
    """Test any number of counts against thresholds. The budget is charged now.

    data, schema, person: a histogram or a table, as for `Plan.release`.
    positives: the tests end after this many have said yes.
    """
    positives = check_count("positives", positives, MAX_POSITIVES)
    layout = Layout.of(data, schema, person)
    with open_meter(
        PURPOSE, epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        choose_budget(meter, positives, monotone=True)
        return Thresholds(layout.read(data, meter), meter, positives)
