"""MWEM (Hardt, Ligett and McSherry): in each round, measure the query that the guess gets worst.

The steps are the meter's: a first guess, and then a selection and a measurement in each round.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from privopt.data.inputs import Person, Unstated
from privopt.errors import check_count
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.linear.answers import Histogram
from privopt.query.linear.histograms import CellGrid, SchemaLike
from privopt.query.linear.workloads import Factor, Workload, as_workload
from privopt.query.online.fitting import first_fit
from privopt.query.online.mechanism import counting, errors, one_of
from privopt.query.online.pmw import MAX_CELLS

MAX_QUERIES = 2**24
MAX_ROUNDS = 1000
MOST_BY_DEFAULT = 200
# Of each round. Selection must beat the best of many queries' noise.
SELECTION_SHARE = 0.6
ROUNDS_FACTOR = 0.6
# With this part of its entries not zero, a matrix is faster held whole, in single precision.
FULL = 1 / 8


def mwem(
    workload: Any,
    data: Any,
    *,
    rounds: int | None = None,
    schema: SchemaLike | None = None,
    person: Person = Unstated.PERSON,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Histogram:
    """A non-negative histogram that fits a workload of counting queries.

    workload: as for `plan`, with entries of -1, 0 or 1.
    data, schema, person: a histogram or a table, as for `Plan.release`.
    rounds: how many queries to measure. By default it follows from the noisy number of people.
    """
    queries, grid = as_workload(workload), CellGrid.of(data, schema, person, MAX_CELLS)
    grid.check_fits(queries.shape)
    queries.check_listable(MAX_QUERIES)
    answers_of = counting(queries)
    rounds = None if rounds is None else check_count("rounds", rounds, MAX_ROUNDS)
    with open_meter("MWEM", epsilon, delta, rho, ledger, share) as meter:
        counted = grid.read(data, person, meter)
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
