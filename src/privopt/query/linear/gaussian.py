"""The best strategy for Gaussian noise, with a certificate.

A strategy A with columns of unit length has squared error tr(G X⁻¹), where X = AᵀA. For any weights
v ≥ 0 that add up to 1, Cauchy–Schwarz gives tr(G X⁻¹) ≥ tr(G X⁻¹) tr(V X) ≥ (tr (V^½ G V^½)^½)².
The X that attains it is V^-½ (V^½ G V^½)^½ V^-½. Weight moves to the cells where that X's diagonal
is too large, until the bound meets the error of X made feasible.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import linalg

from privopt.numerics.arrays import Floats
from privopt.numerics.multiplicative_weights import normalised
from privopt.numerics.tridiagonal import InverseRoot
from privopt.query.linear.gram import Gram
from privopt.query.linear.strategy import Strategy

# The gap in squared error at which to stop.
TOLERANCE = 4e-4
# Each cell is also measured alone with this part of the budget, so that X has full rank.
RIDGE = 1e-6
# Rounds stop after about this many multiplications, within these numbers.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 2e10, 6, 300
# No weight falls below exp(-DEPTH) of the largest, which keeps the eigenvalues accurate.
DEPTH = 18
MOMENTUM = 0.8
# The band and its root are each good to 1e-7. Their error must not count towards the bound.
BANDED_ERROR = 1e-6
# With a band, a round costs far less than a test of the gap, so the bound may rise until this.
BANDED_RISE = 1e-6


# A feasible X's scaled error, and what makes its strategy and gives that strategy's own error.
_Candidate = tuple[float, Callable[[], tuple[Strategy, float]]]


@dataclass(frozen=True)
class _Point:
    """Weights, as logarithms; their bound; X's diagonal; and ways to give X a unit diagonal."""

    logs: Floats
    bound: float
    loads: Floats
    feasible: Callable[[], Iterator[_Candidate]]


def optimise(gram: Gram) -> tuple[Strategy, float, float]:
    """A triangular strategy with unit columns, its squared error, and a bound on any other's."""
    best: list[_Candidate] = []
    for point in _settled(gram):
        for candidate in point.feasible():
            best = [min([*best, candidate], key=itemgetter(0))]
            if best[0][0] <= (1 + TOLERANCE) * point.bound:
                return *best[0][1](), point.bound * gram.scale
    return *best[0][1](), point.bound * gram.scale


def bound(gram: Gram) -> float:
    """The bound alone."""
    return next(_settled(gram)).bound * gram.scale


def _settled(gram: Gram) -> Iterator[_Point]:
    """The points at which the bound has all but stopped rising, and the last."""
    rounds = int(np.clip(WORK / (gram.size * gram.rank**2), FEWEST_ROUNDS, MOST_ROUNDS))
    rounds, slow = (rounds, 4 * TOLERANCE) if gram.band is None else (MOST_ROUNDS, BANDED_RISE)
    point = _at(gram, np.zeros(gram.size))
    drift, power, due = np.zeros(gram.size), 2.0, 0
    for done in range(1, rounds + 1):
        step = power * np.log(np.maximum(point.loads / point.loads.max(), 1e-9))
        trial = _at(gram, point.logs + step + MOMENTUM * drift)
        rise = trial.bound / point.bound - 1
        if rise >= 0:
            drift, point = (trial.logs - point.logs) * (done > 2), trial
        else:
            # Without momentum, a power of 1 never lowers the bound.
            power, drift = (power if drift.any() else 1.0), np.zeros(gram.size)
        if done == rounds or ((rise if gram.band is None else abs(rise)) < slow and done >= due):
            due = done + done // 4
            yield point


def _at(gram: Gram, logs: Floats) -> _Point:
    logs = np.maximum(logs - logs.max(), -DEPTH)
    weights = normalised(logs)
    roots = np.sqrt(weights)
    if gram.band is not None:
        main, off = gram.band
        # The inverse's least eigenvalue is at least 1 over the trace of V^½ G V^½.
        least = 1 / (weights @ gram.diagonal)
        root = InverseRoot(main / weights, off / roots[1:] / roots[:-1], float(least))
        bound = float(root.diagonal.sum() ** 2) * (1 - BANDED_ERROR)
        return _Point(logs, bound, root.diagonal / weights, partial(_banded, gram, root))
    weighted = gram.root * roots
    # Rounds use NumPy alone: SciPy has other BLAS threads, which would fight with its own.
    values, vectors = np.linalg.eigh(weighted @ weighted.T)
    # An eigenvalue is known only to within this, which must not count towards the bound.
    rounding = 8 * np.finfo(float).eps * values[-1]
    trace = np.sqrt(np.maximum(values - rounding, 0)).sum()
    sizes = np.sqrt(np.maximum(values, rounding))
    rows = (vectors / np.sqrt(sizes)).T @ gram.root
    loads = np.einsum("ij,ij->j", rows, rows)
    return _Point(logs, float(trace**2), loads, partial(_general, gram, rows, sizes, loads))


def _banded(gram: Gram, root: InverseRoot) -> Iterator[_Candidate]:
    upper = root.factor(RIDGE).T
    upper /= np.sqrt((1 + RIDGE) * root.diagonal)
    strategy, error = _rounded(gram, upper)
    yield error / gram.scale, lambda: (strategy, error)


def _general(gram: Gram, rows: Floats, sizes: Floats, loads: Floats) -> Iterator[_Candidate]:
    """X is rowsᵀ rows, and G is rowsᵀ diag(sizes) rows. Scale each column, or all and fill up."""

    def unit_diagonal(scaled: Floats) -> Floats:
        inner = scaled.T @ scaled
        np.fill_diagonal(inner, 1)
        return inner

    def finished(scaled: Floats) -> tuple[Strategy, float]:
        return _rounded(gram, linalg.cholesky(unit_diagonal(scaled).T, overwrite_a=True))

    if gram.rank == gram.size:
        each = rows * np.sqrt((1 - RIDGE) / loads)
        error = np.vdot(gram.root.T, np.linalg.solve(unit_diagonal(each), gram.root.T))
        yield float(error), partial(finished, each)
    # By Woodbury's identity, this error needs no matrix with more rows than G's rank.
    shrink = (1 - RIDGE) / loads.max()
    filled = rows * np.sqrt(shrink / (1 - shrink * loads))
    left = np.diag(np.linalg.inv(np.eye(len(rows)) + filled @ filled.T))
    yield float(sizes @ (1 - left) / shrink), partial(finished, rows * np.sqrt(shrink))


def _rounded(gram: Gram, upper: Floats) -> tuple[Strategy, float]:
    strategy = Strategy.rounded(upper)
    return strategy, strategy.error(gram)
