"""Multiplicative weights on a histogram: online (PMW), and in rounds over a workload (MWEM).

PMW (Hardt and Rothblum) tests each query by the sparse vector for whether a guess, which is public,
is far from the truth. If it is, the query is measured with fresh noise, and the guess learns from
it. Tests and measurements are interleaved, and compose as they would in turn (privacy/account.py).

MWEM (Hardt, Ligett and McSherry) selects and measures, in each round, the query that the guess gets
worst. Its steps are the meter's own.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import BudgetExceededError, check_count, check_number
from privopt.numerics.arrays import Floats, Ints, Labels, Singles
from privopt.numerics.compiling import kernel
from privopt.numerics.estimate import Estimate
from privopt.privacy.exact import Exact
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.intervals import estimate_of
from privopt.query.linear.answers import Histogram
from privopt.query.linear.histograms import ENTRIES, CellGrid, Counted, SchemaLike
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.linear.workloads import Factor, Workload, as_workload
from privopt.query.online.mechanism import (
    HistogramFilter,
    Holder,
    ThresholdTests,
    counting,
    errors,
    one_of,
)
from privopt.query.online.sparse_vector import MAX_POSITIVES, choose_budget

# The parts of the budget that buy the first guess.
TOTAL_SHARE, MARGINS_SHARE = 0.03, 0.12
FLOOR = 0.2
# After each measurement, all of them are gone through again, until about WORK cells have been
# visited. Starting on a query costs as much as OVERHEAD cells.
MOST_SWEEPS, WORK, OVERHEAD = 20, 4_000_000, 2000
# At the fit, a query's cells are scaled by exp(TRUST × its residual, in deviations). Noisy answers
# contradict each other, and following them all the way would drive weights to nothing.
TRUST = 1.0
# A query within this many deviations of that balance is left alone.
CLOSE = 0.1
LONGEST_STEP = 2.0
# Weights of -1, 0 and 1 are held as whole blocks of this many cells, on which arithmetic is
# vectorised, unless they fill less than this part of those blocks. Others are listed by cell.
LANES, THIN = 64, 1 / 8
# No cell's part of the people falls below this, so that it can always grow again.
LEAST = 1e-200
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
MAX_QUERIES = 2**24
MAX_ROUNDS = 1000
MOST_BY_DEFAULT = 200
# Of each round. Selection must beat the best of many queries' noise.
SELECTION_SHARE = 0.6
ROUNDS_FACTOR = 0.6
# With this part of its entries not zero, a matrix is faster held whole, in single precision.
FULL = 1 / 8


class _Queries(NamedTuple):
    """Query i has the places and entries from starts[i] to starts[i + 1]. The rest are spare."""

    starts: Ints
    places: Labels
    entries: NDArray[Any]

    def extended(self, kept: Ints, values: Floats) -> "_Queries":
        starts, places, entries = self
        start, end = starts[-1], starts[-1] + len(kept)
        if end > len(places):
            places = np.resize(places, end + end // 4)
            entries = np.resize(entries, (len(places), *entries.shape[1:]))
        places[start:end], entries[start:end] = kept, values[kept]
        return _Queries(np.append(starts, end), places, entries)


class FittedHistogram:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people, self.cells, self._cost = people, people * prior, 0
        # Each query is in one of these, and empty in the other. A sweep waits on memory, so their
        # entries are small.
        self._blocks, self._listed = (
            _Queries(np.zeros(1, np.int64), np.empty(0, np.int32), entries)
            for entries in (np.empty((0, LANES), np.int8), np.empty(0, np.float32))
        )
        # A row for each query: its answer and noise, as parts of the people, its rate, and whether
        # any weight is negative.
        self._measured = np.empty((0, 4))

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        weights = _in_blocks(query)
        used = weights != 0
        blocks, count = np.flatnonzero(used.any(axis=1)), int(np.count_nonzero(used))
        listed = count < THIN * LANES * len(blocks) or (query != np.rint(query)).any()
        none = blocks[:0]
        self._blocks = self._blocks.extended(none if listed else blocks, weights)
        self._listed = self._listed.extended(np.flatnonzero(used) if listed else none, query)
        row = answer / self.people, deviation / self.people, 0, query.min() < 0
        self._measured = np.vstack([self._measured, row])
        self._cost += count + OVERHEAD
        masses = _in_blocks(np.maximum(self.cells / self.people, LEAST))
        for _ in range(min(1 + WORK // self._cost, MOST_SWEEPS)):
            if _sweep(*self._blocks, *self._listed, self._measured, masses):
                break
        self.cells = masses.ravel()[: len(query)] * (self.people / masses.sum())


def _in_blocks(values: Floats) -> Floats:
    return np.append(values, np.zeros(-len(values) % LANES)).reshape(-1, LANES)


@kernel
def _sweep(
    starts: Ints,
    blocks: Labels,
    entries: NDArray[np.int8],
    firsts: Ints,
    cells: Labels,
    weights: Singles,
    measured: Floats,
    masses: Floats,
) -> bool:
    """Step towards each answer, the latest first. Return whether none needed it."""
    settled, whole = True, masses.sum()
    sums, flat = np.empty(LANES), masses.reshape(masses.size)
    for query in range(len(measured) - 1, -1, -1):
        target, noise, rate = measured[query, 0], measured[query, 1], measured[query, 2]
        own = range(np.uint64(starts[query]), np.uint64(starts[query + 1]))
        listed = range(np.uint64(firsts[query]), np.uint64(firsts[query + 1]))
        first = second = 0.0
        if len(own):
            sums[:] = 0
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    sums[lane] += masses[block, lane] * entries[at, lane]
            first = second = sums.sum()
        for at in listed:
            part = flat[np.uint32(cells[at])] * weights[at]
            first += part
            second += part * weights[at]
        mean, give = first / whole, noise / TRUST
        gap = target - mean - give * rate
        if abs(gap) <= CLOSE * noise:
            continue
        if len(own) and measured[query, 3]:
            sums[:] = 0
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    sums[lane] += masses[block, lane] * entries[at, lane] ** 2
            second = sums.sum()
        # Newton's step: the answer's slope in the rate is the variance of the weights.
        step = gap / max(second / whole - mean * mean + give, abs(gap) / LONGEST_STEP)
        measured[query, 2], settled = rate + step, False
        rise, fall = np.exp(step), np.exp(-step)
        if len(own):
            whole += (second + first) / 2 * (rise - 1) + (second - first) / 2 * (fall - 1)
        for at in own:
            block = np.uint32(blocks[at])
            for lane in range(LANES):
                sign = entries[at, lane]
                masses[block, lane] *= rise if sign > 0 else fall if sign < 0 else 1.0
        for at in listed:
            cell, weight = np.uint32(cells[at]), weights[at]
            factor = rise if weight == 1 else fall if weight == -1 else np.exp(step * weight)
            whole += flat[cell] * (factor - 1)
            flat[cell] *= factor
        if not 1e-3 < whole < 1e3:
            whole = masses.sum()
            for at in range(len(flat)):
                flat[at] /= whole
            whole = 1.0
    return settled


def first_fit(meter: Meter, counts: Exact) -> FittedHistogram:
    """Start from the noisy total and each axis's noisy margin, taken as independent."""
    prior, axes = np.ones(1), tuple(range(len(counts.shape)))
    total = meter.noisy("the number of people", counts.sum(axes).reshape(1), share=TOTAL_SHARE)
    for axis in axes:
        exact = counts.sum(axes[:axis] + axes[axis + 1 :])
        margin = meter.noisy("margins", exact, share=MARGINS_SHARE / len(axes))
        # A cell that may be empty must still be able to grow.
        guess = np.maximum(margin.values - margin.deviation, 0) + FLOOR * margin.deviation
        prior = np.outer(prior, guess / guess.sum()).ravel()
    return FittedHistogram(prior, max(float(total.values[0]), 1.0))


@documented()
class Guesser(Holder):
    """Rough answers from a guess at the histogram. Made by `multiplicative_weights`.

    It holds the private data, so publish only its answers. It cannot be saved, copied or used
    after a fork.

    Attributes
    ----------
    histogram : ndarray
        The current guess. It may be published, and stays readable after the last update.
    tolerance : float
        The error, in people, above which the guess is corrected.
    updates_left : int
        How many more corrections may be made. The answers end when it is 0.
    {statement}

    Examples
    --------
    >>> guesser = po.query.multiplicative_weights([[4000, 0], [0, 4000]], rho=0.5)
    >>> round(guesser.ask([[1, 0], [0, 0]]).value, -3)
    4000.0
    """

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

    @documented(**ENTRIES)
    def ask(self, query: Any) -> Estimate:
        """Answer a query whose weights are from 0 to 1.

        The answer comes from the guess, unless a noisy test finds the guess wrong by more than
        `tolerance`. Then the query is measured, and the guess is corrected with one update.

        Parameters
        ----------
        {query}

        Returns
        -------
        Estimate
            The answer, at least 0, with its 95% interval.

        Raises
        ------
        BudgetExceededError
            If no updates are left.
        """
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


@documented(**ENTRIES)
def multiplicative_weights(
    data: Any,
    *,
    updates: int | None = None,
    tolerance: float | None = None,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Guesser:
    """Start giving rough answers to very many counting queries, one at a time.

    It suits a histogram with more cells than people, up to 262,144 cells. The whole budget is
    charged at once.

    Parameters
    ----------
    {histogram}
    updates : int, optional
        The answers end after the guess has been corrected this many times, up to 1,000. The
        default follows from the noisy number of people.
    tolerance : float, optional
        The error, in people, that calls for a correction. By default it starts just above the
        noise, and widens so that the updates last.
    {people}
    {budget}

    Returns
    -------
    Guesser
        Call its `~Guesser.ask` for each query.

    Examples
    --------
    >>> rows = np.random.default_rng(0).integers(10, size=(20_000, 2))
    >>> guesser = po.query.multiplicative_weights(rows, schema={"age": 10, "pay": 10}, rho=0.5)
    >>> round(guesser.ask({"age": [3, 4], "pay": range(5)}).value, -3)
    2000.0
    """
    owners = Owners(person, identifiers, unidentified)
    if updates is not None:
        updates = check_count("updates", updates, MAX_POSITIVES)
    if tolerance is not None:
        tolerance = check_number("tolerance", tolerance, 0, MAX_PEOPLE)
    grid = CellGrid.of(data, schema, owners, MAX_CELLS)
    with open_meter(PURPOSE, epsilon, delta, rho, ledger, share) as meter:
        if updates is not None:
            choose_budget(meter, updates, monotone=False)
        return Guesser(grid.read(data, owners, meter), meter, updates, tolerance)


@documented(**ENTRIES)
def mwem(
    workload: Any,
    data: Any,
    *,
    rounds: int | None = None,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Histogram:
    """Fit a non-negative histogram to a workload of counting queries, by the MWEM algorithm.

    Each round measures the query that the fit gets most wrong. In the
    :doc:`benchmarks </benchmarks/queries>`, `plan` with `Answers.project` is more accurate.

    Parameters
    ----------
    workload : Workload, array or sparse matrix
        The queries, as for `plan`, with entries of -1, 0 or 1.
    {histogram}
    rounds : int, optional
        How many queries to measure, up to 1,000. The default follows from the noisy number of
        people.
    {people}
    {budget}

    Returns
    -------
    Histogram
        The fitted counts.

    Examples
    --------
    >>> fitted = po.query.mwem(po.query.ranges(4), [0, 3000, 5000, 0], rho=0.5)
    >>> round(fitted.count(slice(0, 2)), -3)
    3000.0
    """
    owners = Owners(person, identifiers, unidentified)
    queries, grid = as_workload(workload), CellGrid.of(data, schema, owners, MAX_CELLS)
    grid.check_fits(queries.shape)
    queries.check_listable(MAX_QUERIES)
    answers_of = counting(queries)
    rounds = None if rounds is None else check_count("rounds", rounds, MAX_ROUNDS)
    with open_meter("MWEM", epsilon, delta, rho, ledger, share) as meter:
        counted = grid.read(data, owners, meter)
        exact, shape = answers_of(counted.counts), [factor.n_queries for factor in queries.factors]
        fit = first_fit(meter, counted.counts.reshape(*max(grid.shape, queries.shape, key=len)))
        answer = _answerer(queries, fit.cells)
        for left in range(rounds or _rounds(meter, fit.people, queries.n_queries), 0, -1):
            guesses = np.rint(answer(fit.cells) * UNIT).astype(np.int64).ravel()
            part = SELECTION_SHARE * meter.remaining / left
            worst = meter.select("the worst queries", errors(exact, guesses), share=part)
            part = (meter.remaining - part * (left - 1)) / left
            noisy = meter.noisy("their answers", one_of(exact, worst), share=part)
            rows = map(Factor.row, queries.factors, map(int, np.unravel_index(worst, shape)))
            query = reduce(np.multiply.outer, rows).ravel()
            fit.learn(query, noisy.values[0], noisy.deviation)
        cells = fit.cells.reshape(queries.shape)
        return Histogram(queries, cells, grid.schema, statement=counted.statement())


def _answerer(queries: Workload, first: Floats) -> Callable[[Floats], Floats]:
    """What gives the answers of each guess in turn. The guesses are public."""
    factor, *others = queries.factors
    if others or factor.kind != "cells" or factor.rows.nnz < FULL * math.prod(factor.rows.shape):
        return queries.answer
    matrix, answers = factor.rows.astype(np.float32).toarray(), queries.answer(first)

    def answer(cells: Floats) -> Floats:
        # Only the change is rounded, so the answers err by a tiny part of how far they move.
        nonlocal first, answers
        first, answers = cells, answers + matrix @ (cells - first).astype(np.float32)
        return answers

    return answer


def _rounds(meter: Meter, people: float, n_queries: int) -> int:
    """The guess's error falls about as 1 / T, and the noise rises as T, or √T under zCDP."""
    signal = people / meter.deviation(meter.remaining) / math.log(n_queries + 1)
    balanced = ROUNDS_FACTOR * signal ** (1 / 2 if meter.budget.pure else 2 / 3)
    return int(np.clip(balanced, 1, min(MOST_BY_DEFAULT, n_queries)))
