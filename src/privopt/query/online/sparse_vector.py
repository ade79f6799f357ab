"""Threshold tests on counting queries, which cost budget only when they are positive."""

from typing import Any

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.errors import BudgetExceededError, check_count, check_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.linear.histograms import CellGrid, Counted, SchemaLike
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.online.mechanism import TESTS, Holder, ThresholdTests, comparison_noise

MAX_POSITIVES = 1000


def choose_budget(meter: Meter, positives: int, *, monotone: bool) -> None:
    """Give up zCDP if the tests are then less noisy, as they are for few positives."""
    direct = comparison_noise(meter.as_epsilon(), 1, positives, monotone)[0]
    if direct < comparison_noise(meter.budget, 1, positives, monotone)[0]:
        meter.spend_as_epsilon()


class Thresholds(Holder):
    """Made by `sparse_vector`. `deviation` is the noise in each comparison, in people."""

    def __init__(self, counted: Counted, meter: Meter, positives: int) -> None:
        super().__init__()
        self._grid = counted.grid
        self._tests = ThresholdTests(
            meter, counted.counts, meter.remaining, positives, monotone=True
        )
        self.deviation = self._tests.deviation
        self.statement = counted.statement()

    @property
    def positives_left(self) -> int:
        return self._tests.left

    def exceeds(self, query: Any, threshold: float) -> bool:
        """Whether the query's count is above the threshold, give or take `deviation`.

        query: a weight from 0 to 1 for each cell, or {column: labels} if there is a schema.
        """
        threshold = check_number("threshold", threshold, 0, MAX_PEOPLE)
        with self._turn:
            positive = self._tests.above(self._grid.query(query), threshold)
        if positive is None:
            raise BudgetExceededError(
                "All the positive answers have been given. Start again with a new budget, "
                "and more positives."
            )
        return positive

    def __repr__(self) -> str:
        return f"<Thresholds with {self._tests.left} positives left; {self.statement.guarantee}>"


def sparse_vector(
    data: Any,
    *,
    positives: int = 1,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Thresholds:
    """Test any number of counts against thresholds. The budget is charged now.

    data, schema, person, identifiers, unidentified: a histogram or table, as for `Plan.release`.
    positives: the tests end after this many have said yes.
    """
    owners = Owners(person, identifiers, unidentified)
    positives = check_count("positives", positives, MAX_POSITIVES)
    grid = CellGrid.of(data, schema, owners)
    with open_meter(TESTS, epsilon, delta, rho, ledger, share) as meter:
        choose_budget(meter, positives, monotone=True)
        return Thresholds(grid.read(data, owners, meter), meter, positives)
