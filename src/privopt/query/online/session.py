"""Online answers that reuse earlier ones by least squares, and pay only for what is lacking.

Whether and what to measure follows from the queries alone. The measurements go through
privacy/primitives/cellwise.py, which has the proof, and the rest is least squares on their results.
"""

import math
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import BudgetExceededError, InputError, check_number
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.estimate import Estimate
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.primitives.cellwise import LARGEST_WEIGHT
from privopt.privacy.storage import FilePath
from privopt.query.intervals import estimate_of
from privopt.query.linear.design import Designer
from privopt.query.linear.histograms import ENTRIES, CellGrid, Counted, SchemaLike
from privopt.query.linear.strategy import MAX_AXIS
from privopt.query.linear.workloads import as_workload, check_cells
from privopt.query.online.mechanism import HistogramFilter, Holder

# A query is in the span if no weight is missed by this part of the largest. Measurements are
# rounded far more finely.
IN_SPAN = 2.0**-24
# The basis is read in blocks of about this many entries, which stay in the cache for a second use.
BLOCK, FEWEST_ROWS = 2**16, 8
# A new direction is cleaned again if this many random sums of the basis find more than TRACE of it.
PROBES, TRACE = 4, 1e-12
PURPOSE = "online answers"
MAX_CELLS = 2**20
# The most independent queries, and the most that their number times the cells may be.
MAX_RANK, MAX_STORED = 4096, 2**26
# An error this little above the one asked for is only rounding. So a budget that pays for a query
# exactly is enough for it.
SLACK = 1 + 1e-6
LARGEST_SCALE = 2**50


class Split(NamedTuple):
    """A query's part within the span, and what is left of it, if anything.

    spread: the part's error, as weights on independent errors of variance 1.
    """

    value: float
    spread: Floats
    new: Floats | None

    @property
    def variance(self) -> float:
        return float(self.spread @ self.spread)


class LeastSquares:
    """The best unbiased estimate of the histogram, within the span of what has been measured.

    Its coordinates in an orthonormal basis have the mean `_mean` and the covariance F Fᵀ. Keeping
    F, and not the covariance, stops rounding from making a variance negative.
    """

    def __init__(self, n_cells: int) -> None:
        self.rank = 0
        # These have room for more than `rank` directions.
        self._rows, self._mean, self._root = np.zeros((1, n_cells)), np.zeros(1), np.zeros((1, 1))
        self._probes, self._rng = np.zeros((PROBES, n_cells)), np.random.default_rng(0)

    def split(self, query: Floats) -> Split:
        new = query.copy()
        known = self._take_span(new)
        inside = np.abs(new).max() <= IN_SPAN * np.abs(query).max()
        # The subtraction leaves a trace of the span behind, which matters if little else is left.
        if not inside and np.linalg.norm(self._probes @ new) > TRACE * np.linalg.norm(new):
            known += self._take_span(new)
        value, spread = (
            known @ self._mean[: self.rank],
            known @ self._root[: self.rank, : self.rank],
        )
        return Split(float(value), spread, None if inside else new)

    def observe(self, split: Split, value: float, deviation: float) -> tuple[float, float]:
        """Take in a measurement of a query. Return the query's estimate and its variance."""
        rank, innovation = self.rank, value - split.value
        if split.new is None:
            # Potter's square-root form of the Kalman update.
            variance, root = split.variance + deviation**2, self._root[:rank, :rank]
            gain = root @ split.spread / variance
            self._mean[:rank] += gain * innovation
            root -= np.outer(gain / (1 + deviation / np.sqrt(variance)), split.spread)
            trust = split.variance / variance
            return split.value + trust * innovation, trust * deviation**2
        if rank == len(self._rows):
            self._rows = np.pad(self._rows, ((0, rank), (0, 0)))
            self._mean, self._root = np.pad(self._mean, (0, rank)), np.pad(self._root, (0, rank))
        length = np.linalg.norm(split.new)
        self._rows[rank], self._mean[rank] = split.new / length, innovation / length
        self._root[rank, : rank + 1] = np.append(-split.spread, deviation) / length
        self._probes += np.outer(self._rng.standard_normal(PROBES), self._rows[rank])
        self.rank += 1
        return value, deviation**2

    def _take_span(self, query: Floats) -> Floats:
        """Subtract its part within the span, in place, and return that part's coordinates."""
        basis, known = self._rows[: self.rank], np.empty(self.rank)
        height = max(BLOCK // len(query), FEWEST_ROWS)
        for top in range(0, self.rank, height):
            block = slice(top, top + height)
            known[block] = basis[block] @ query
            query -= known[block] @ basis[block]
        return known


class _Option(NamedTuple):
    query: Floats
    weights: Ints
    scale: int
    unit: float


@documented()
class Session(Holder):
    """Answers to linear queries, one at a time, that reuse earlier answers. Made by `session`.

    It holds the private data, so publish only its answers. It cannot be saved, copied or used
    after a fork.

    Attributes
    ----------
    spent : float
        The fraction of the budget used, from 0 to 1. Each cell has the whole budget to itself, and
        this is the figure for the cell that has used most.
    answers : ndarray
        The unbiased answer to each query so far, before clipping. Use these to add or subtract.
    {statement}

    Examples
    --------
    >>> session = po.query.session([300, 500], rho=0.5)
    >>> first, second = session.ask([1, 0], rmse=2), session.ask([0, 1], rmse=2)
    >>> round(session.spent, 2), round(session.ratio(), 1)
    (0.25, 1.0)
    """

    def __init__(self, counted: Counted, meter: Meter) -> None:
        super().__init__()
        self._grid, (self._n_cells,) = counted.grid, counted.counts.shape
        self._filter = HistogramFilter(meter, PURPOSE, counted.counts)
        self._known = LeastSquares(self._n_cells)
        self._asked: list[tuple[Labels, Floats]] = []
        self._answers: list[float] = []
        self._variance = 0.0
        self.statement = counted.statement()

    @property
    def spent(self) -> float:
        """The part of the budget used by the cell that has used most."""
        return float(self._filter.spent.max())

    @property
    def answers(self) -> Floats:
        """The unbiased answer to each query so far, in order, before it was clipped."""
        return np.array(self._answers)

    @documented(**ENTRIES)
    def ask(self, query: Any, *, rmse: float) -> Estimate:
        """Answer a query to the accuracy that you choose.

        The answer is free if the earlier measurements already give that accuracy. Otherwise the
        session measures only what is lacking.

        Parameters
        ----------
        {query}
        rmse : float
            The largest standard deviation to accept. For a count, it is in people.

        Returns
        -------
        Estimate
            The answer, with its 95% interval. It is clipped to what is possible, so a count is
            never below 0.

        Raises
        ------
        BudgetExceededError
            If the query would take any cell past the budget. Nothing is spent, and the refusal
            depends only on the queries.
        """
        given = self._grid.query(query)
        # Worked with a largest weight of 1, since the squares of tiny ones would vanish.
        size = float(np.abs(given).max()) or 1.0
        weights = given / size
        wanted = (min(check_number("rmse", rmse, 1e-50, 1e50) / size, 1e50) * SLACK) ** 2
        with self._turn:
            split = self._known.split(weights)
            value, variance = split.value, split.variance
            if split.new is not None or variance > wanted * SLACK:
                options = self._options(weights, split.new, variance, wanted)
                value, variance = self._measure(options, split)
            if len(weights) <= MAX_AXIS:
                places = np.flatnonzero(given != 0)
                self._asked.append((places.astype(np.int32), given[places]))
            self._variance += variance * size**2
            self._answers.append(value * size)
        # Fractions are measured rounded, and taken as known if nearly so.
        slack = IN_SPAN * abs(value) * size if (weights % 1).any() else 0
        return estimate_of(value * size, math.sqrt(variance) * size, self.statement, weights, slack)

    def ratio(self) -> float:
        """Measure how much accuracy was lost by not knowing the queries in advance.

        The histogram may have up to 4,096 cells.

        Returns
        -------
        float
            The root mean square error of the answers given, divided by that of a `plan` for the
            same queries and the budget spent. No bound on it is promised.
        """
        check_cells(self._n_cells, MAX_AXIS)
        if not self.spent:
            raise InputError("Nothing has been measured yet. Ask a query first.")
        places, entries = zip(*self._asked, strict=True)
        listed = np.concatenate(entries), np.concatenate(places), np.cumsum([0, *map(len, places)])
        asked = sparse.csr_array(listed, shape=(len(places), self._n_cells))
        factor = as_workload(asked).factors[0]
        error = Designer(factor).design(1 if self._filter.laplace else 2).error
        used = self.spent * self._filter.amount
        return math.sqrt(
            self._variance / error * (used**2 / 2 if self._filter.laplace else 2 * used)
        )

    def _options(
        self, query: Floats, new: Floats | None, variance: float, wanted: float
    ) -> list[_Option]:
        """Top up a known query. Measure a new one whole, or only the part that is new."""
        if new is None:
            return [self._rounded(query, wanted / (1 - wanted / variance))]
        most = min(MAX_RANK, MAX_STORED // len(query))
        if self._known.rank >= most:
            raise InputError(
                f"A session on this many cells holds {most:,} independent queries. Ask for "
                "combinations of the earlier ones, or use query.plan."
            )
        rest = [self._rounded(new, wanted - variance)] if 0 < variance < wanted else []
        return [self._rounded(query, wanted), *rest]

    def _rounded(self, query: Floats, variance: float) -> _Option:
        unit = LARGEST_WEIGHT / np.abs(query).max()
        scale = min(max(math.sqrt(variance) / self._filter.per_scale * unit, 1), LARGEST_SCALE)
        return _Option(query, np.rint(query * unit).astype(np.int64), int(scale), unit)

    def _measure(self, options: list[_Option], split: Split) -> tuple[float, float]:
        """Take the option that strains the budget least. Return the query's value and variance."""

        def strain(option: _Option) -> tuple[bool, float]:
            after = self._filter.spent + self._filter.costs(option.weights, option.scale)
            # A high power stands in for the largest, and also spares cells that are nearly so.
            return after.max() > 1, float(np.sum(np.square(after**2)))

        (too_much, _), best = min(((strain(one), one) for one in options), key=itemgetter(0))
        if too_much:
            raise BudgetExceededError(
                f"That accuracy costs more than the query's cells have left ({self.spent:.0%} of "
                "the budget is spent in the busiest cell). Nothing was spent. Allow a larger rmse."
            )
        noisy = self._filter.answer(best.weights, best.scale) / best.unit
        deviation = best.scale * self._filter.per_scale / best.unit
        if best.query is not split.new:
            return self._known.observe(split, noisy, deviation)
        self._known.observe(Split(0, np.zeros_like(split.spread), split.new), noisy, deviation)
        return split.value + noisy, split.variance + deviation**2

    def __repr__(self) -> str:
        return f"<Session with {self.spent:.1%} spent; {self.statement.guarantee}>"


@documented(**ENTRIES)
def session(
    data: Any,
    *,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Session:
    """Start answering linear queries one at a time, each as accurately as you ask.

    The budget covers all the answers, and is charged at once. Another session on the same people
    spends another budget. If the queries are known in advance, `plan` is more accurate.

    Parameters
    ----------
    {histogram}
    {people}
    {budget}

    Returns
    -------
    Session
        Call its `~Session.ask` for each query.

    Examples
    --------
    >>> survey = {"smokes": ["no", "no", "no", "yes"] * 200}
    >>> session = po.query.session(survey, schema={"smokes": ["no", "yes"]}, person=None, rho=0.5)
    >>> round(session.ask({"smokes": "yes"}, rmse=3).value, -2)
    200.0
    """
    owners = Owners(person, identifiers, unidentified)
    grid = CellGrid.of(data, schema, owners, MAX_CELLS)
    with open_meter(PURPOSE, epsilon, delta, rho, ledger, share) as meter:
        return Session(grid.read(data, owners, meter), meter)
