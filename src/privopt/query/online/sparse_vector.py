"""Threshold tests on counting queries, which cost budget only when they are positive."""

from typing import Any

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import BudgetExceededError, check_count, check_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.linear.histograms import ENTRIES, CellGrid, Counted, SchemaLike
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.online.mechanism import TESTS, Holder, ThresholdTests, comparison_noise

MAX_POSITIVES = 1000


def choose_budget(meter: Meter, positives: int, *, monotone: bool) -> None:
    """Give up zCDP if the tests are then less noisy, as they are for few positives."""
    direct = comparison_noise(meter.as_epsilon(), 1, positives, monotone)[0]
    if direct < comparison_noise(meter.budget, 1, positives, monotone)[0]:
        meter.spend_as_epsilon()


@documented()
class Thresholds(Holder):
    """Tests of whether counts exceed thresholds. Made by `sparse_vector`.

    It holds the private data, so publish only its answers. It cannot be saved, copied or used
    after a fork.

    Attributes
    ----------
    positives_left : int
        How many more tests may answer True. The tests end when it is 0.
    deviation : float
        The standard deviation of the noise in each test, in people. It is about 2.8 for one
        positive at ε=1.
    {statement}

    Examples
    --------
    >>> tests = po.query.sparse_vector([20, 900, 40], positives=2, epsilon=1)
    >>> tests.exceeds([0, 1, 1], 500), tests.positives_left
    (True, 1)
    """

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

    @documented(**ENTRIES)
    def exceeds(self, query: Any, threshold: float) -> bool:
        """Test whether a count is above a threshold. The query's weights must be from 0 to 1.

        Parameters
        ----------
        {query}
        threshold : float
            A number of people.

        Returns
        -------
        bool
            Whether the noisy count is above the threshold. False is free; True uses one positive.

        Raises
        ------
        BudgetExceededError
            If no positives are left.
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


@documented(**ENTRIES)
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
    """Start testing any number of counts against thresholds, where few will be above them.

    The whole budget is charged at once.

    Parameters
    ----------
    {histogram}
    positives : int, default 1
        The tests end after this many have answered True. More positives mean more noise. The
        limit is 1,000.
    {people}
    {budget}

    Returns
    -------
    Thresholds
        Call its `~Thresholds.exceeds` for each test.

    Examples
    --------
    >>> tests = po.query.sparse_vector([20, 40, 900, 30], epsilon=1)
    >>> next(cell for cell in range(4) if tests.exceeds(np.eye(4)[cell], 500))
    2
    """
    owners = Owners(person, identifiers, unidentified)
    positives = check_count("positives", positives, MAX_POSITIVES)
    grid = CellGrid.of(data, schema, owners)
    with open_meter(TESTS, epsilon, delta, rho, ledger, share) as meter:
        choose_budget(meter, positives, monotone=True)
        return Thresholds(grid.read(data, owners, meter), meter, positives)
