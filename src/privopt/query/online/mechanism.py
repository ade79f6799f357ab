"""What the online mechanisms compute from their private counts.

Neighbours: one person added or removed, who moves all cells of a histogram the same way, by at most
UNIT in L1. So they move the answer to a query with weights from -1 to 1 by at most UNIT, and so too
its distance from a public guess. privacy/primitives/ has the proofs of the sparse vector and of the
filter on cells.
"""

import math
import threading
from collections.abc import Callable
from fractions import Fraction
from numbers import Real
from typing import NoReturn

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.accounting.budget import Budget, pure_epsilon
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.cellwise import CellFilter, people_weighted
from privopt.privacy.primitives.continual_counter import SquareRoot, Tree
from privopt.privacy.primitives.sparse_vector import SparseVector, noise_scales
from privopt.privacy.statement import Statement
from privopt.privacy.unsealing import unsealed
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.linear.workloads import Factor, Workload

TESTS = "threshold tests"


class Holder:
    """Holds private data and a budget that is paid for. Only its answers may be published."""

    statement: Statement

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"A {type(self).__name__} holds private data and a budget, so it cannot be copied or "
            "pickled. Keep its answers instead."
        )


class HistogramFilter(CellFilter):
    """Measurements of one histogram. A noise scale times `per_scale` is a standard deviation."""

    def __init__(self, meter: Meter, what: str, histogram: Exact) -> None:
        self._counts = _cells(histogram)
        super().__init__(meter, what, np.zeros_like(self._counts), split=True)
        self.per_scale = math.sqrt(2) if self.laplace else 1.0

    def answer(self, weights: Ints, scale: int) -> int:
        return self.measure(weights, self._counts, scale)


class ThresholdTests:
    """Up to `positives` positives, in as many separate runs as gives the least noise.

    Within a run ε is divided among the positives. Between runs ρ is, which is cheaper.

    monotone: test counts, which a person moves all the same way, and not their errors.
    """

    def __init__(
        self, meter: Meter, histogram: Exact, share: float, positives: int, *, monotone: bool
    ) -> None:
        self._counts, self._monotone, self.left = _cells(histogram), monotone, positives
        self.deviation, runs = comparison_noise(meter.budget, share, positives, monotone)
        share, each = share / runs, positives // runs
        self._runs = [
            SparseVector(
                meter, TESTS, sensitivity=UNIT, share=share, positives=each, monotone=monotone
            )
            for _ in range(runs)
        ]

    def above(self, weights: Floats, threshold: float, guess: float = 0) -> bool | None:
        """Whether the query's count, or its distance from `guess`, is noisily above the threshold.

        None if no positives are left.
        """
        if not 0 <= weights.min() <= weights.max() <= 1:
            raise InputError("A query's weights must be from 0 to 1. Shift and scale them to fit.")
        if not self.left:
            return None
        count = people_weighted(np.rint(weights * UNIT).astype(np.int64), self._counts)
        tested = count if self._monotone else abs(count - round(guess * UNIT))
        margin = np.array([tested - round(threshold * UNIT)], np.int64)
        run = next(run for run in self._runs if run.positives_left)
        positive = run.first_above(margin) is not None
        self.left -= positive
        return positive


def comparison_noise(
    budget: Budget, share: float, positives: int, monotone: bool
) -> tuple[float, int]:
    """The least standard deviation of a comparison, in people, and the runs that give it."""

    def deviation(runs: int) -> float:
        cost = budget.amount * Fraction(share) / runs
        epsilon = cost if budget.pure else pure_epsilon(cost)
        return math.hypot(*noise_scales(epsilon, UNIT, positives // runs, monotone)) / UNIT

    return min((deviation(runs), runs) for runs in range(1, positives + 1) if not positives % runs)


class RunningTotal:
    """Neighbours: one event added or removed, which changes one step's count by 1.

    The steps are the filter's cells.
    """

    def __init__(self, meter: Meter, what: str, n_steps: int, tree: Tree) -> None:
        self._counts, spent = np.zeros((2, n_steps), np.int64)
        self._filter = CellFilter(meter, what, spent, split=False)
        self.encoder = tree if meter.budget.pure else SquareRoot(n_steps, self._filter.amount)

    def add(self, step: int, count: int) -> float | None:
        """The noisy total after this step, or None if it is past the last."""
        if not isinstance(count, Real | np.bool_) or not 0 <= count < MAX_PEOPLE or count % 1:
            raise InputError("Add one step's count at a time, as a whole number from 0.")
        if step == len(self._counts):
            return None
        self._counts[step] = count
        if self._counts.sum() >= MAX_PEOPLE:
            raise InputError(f"A counter holds fewer than {MAX_PEOPLE:,} events in all.")
        return self.encoder.total(step, self._counts, self._filter)


def counting(queries: Workload) -> Callable[[Exact], Exact]:
    """What gives a histogram's answers, which are exact as the entries are -1, 0 or 1."""
    if not all(map(_is_counting, queries.factors)):
        raise InputError("mwem needs a workload of -1, 0 and 1. For other weights, use query.plan.")
    return lambda histogram: Exact.proved(queries.answer(_cells(histogram)).ravel(), linf=UNIT)


def errors(answers: Exact, guesses: Ints) -> Exact:
    return Exact.proved(np.abs(unsealed(answers) - guesses), linf=answers.linf)


def one_of(answers: Exact, at: int) -> Exact:
    return Exact.proved(unsealed(answers).ravel()[[int(at)]], l1=answers.linf)


def _is_counting(factor: Factor) -> bool:
    if factor.entries is None:
        return True
    # A row's steps add up to 0, so one running sum gives every row's entries, negated.
    entries = factor.entries.cumsum() if factor.kind == "totals" else factor.entries
    return bool(np.isin(entries, (-1, 0, 1)).all() and (factor.entries % 1 == 0).all())


def _cells(histogram: Exact) -> Ints:
    if histogram.l1 != UNIT or not histogram.monotone:
        raise TypeError("This takes a histogram of people.")
    return unsealed(histogram)
