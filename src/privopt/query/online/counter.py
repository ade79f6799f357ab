"""Continual counting: a noisy running total after every step."""

import numpy as np

from privopt.docstrings import documented
from privopt.errors import BudgetExceededError, check_count
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.primitives.continual_counter import SquareRoot, Tree
from privopt.privacy.storage import FilePath
from privopt.query.intervals import estimate_of
from privopt.query.online.mechanism import Holder, RunningTotal

PURPOSE = "running totals"
# A step takes time in proportion to the steps before it.
MAX_STEPS = 2**16
ONE_EVENT = (
    "Adding or removing one event, which adds 1 to one step's count. "
    "Somebody with k events is protected only as a group of k."
)


@documented()
class Counter(Holder):
    """A noisy running total of events. Made by `counter`.

    It holds the private data, so publish only its answers. It cannot be saved, copied or used
    after a fork.

    Attributes
    ----------
    n_steps : int
        The most steps that it can take.
    steps : int
        The number of steps so far.
    totals : ndarray of shape (steps,)
        The unbiased total after each step, which may be negative. Use these to add or subtract.
    deviations : ndarray of shape (n_steps,)
        The standard deviation of the total after each step. It is known in advance.
    {statement}

    Examples
    --------
    >>> admissions = po.query.counter(7, rho=0.5)
    >>> shown = [admissions.add(count) for count in (200, 0, 300)]
    >>> np.diff(admissions.totals).round(-2).astype(int).tolist()
    [0, 300]
    """

    def __init__(self, n_steps: int, meter: Meter) -> None:
        super().__init__()
        tree = Tree(n_steps, float(meter.as_epsilon().amount))
        rough = SquareRoot.rough_deviation(n_steps, float(meter.budget.amount))
        if meter.budget.epsilon is not None and tree.deviations.max() < rough:
            meter.spend_as_epsilon()
        self._running = RunningTotal(meter, PURPOSE, n_steps, tree)
        self.n_steps, self.steps, self._totals = n_steps, 0, np.zeros(n_steps)
        public = f"The {n_steps:,} steps, and when each one ends."
        self.statement = meter.statement(protects=ONE_EVENT, public=(public,))

    @property
    def deviations(self) -> Floats:
        """The standard deviation of the total after each step, which depends on no data."""
        return self._running.encoder.deviations.copy()

    @property
    def totals(self) -> Floats:
        """The unbiased total after each step so far, which may be negative."""
        return self._totals[: self.steps].copy()

    def add(self, count: int) -> Estimate:
        """Add the next step's events, and get the total so far.

        Parameters
        ----------
        count : int
            The exact number of events in this step.

        Returns
        -------
        Estimate
            The total, at least 0, with its 95% interval.

        Raises
        ------
        BudgetExceededError
            If all the steps have been taken.
        """
        with self._turn:
            step = self.steps
            if (total := self._running.add(step, count)) is None:
                raise BudgetExceededError(
                    f"The counter has had all its {self.n_steps:,} steps. Start another for the "
                    "later events only, and add its `totals` to this one's last."
                )
            self._totals[step] = total
            self.steps += 1
        return estimate_of(total, self._running.encoder.deviations[step], self.statement)

    def __repr__(self) -> str:
        return f"<Counter at step {self.steps:,} of {self.n_steps:,}; {self.statement.guarantee}>"


@documented()
def counter(
    n_steps: int,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Counter:
    """Start a running total of events. The budget covers every step, and is charged at once.

    It protects one event, so somebody with k events is protected only as a group of k. End each
    step by the clock, and add the empty steps too.

    Parameters
    ----------
    n_steps : int
        The most steps that there will be, up to 65,536.
    {budget}

    Returns
    -------
    Counter
        Call its `~Counter.add` at the end of each step.

    See Also
    --------
    privopt.Stream : Running counts of people, which survive a restart.

    Examples
    --------
    >>> admissions = po.query.counter(365, epsilon=1, delta=1e-6)
    >>> round(admissions.add(2000).value, -3)
    2000.0
    """
    n_steps = check_count("n_steps", n_steps, MAX_STEPS)
    with open_meter(PURPOSE, epsilon, delta, rho, ledger, share) as meter:
        return Counter(n_steps, meter)
