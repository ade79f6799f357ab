"""The best strategy for Gaussian noise, with a certificate.

A strategy A with columns of unit length has squared error tr(G X⁻¹), where X = AᵀA. For any weights
v ≥ 0 that add up to 1, Cauchy–Schwarz gives tr(G X⁻¹) ≥ tr(G X⁻¹) tr(V X) ≥ (tr (V^½ G V^½)^½)².
The X that attains it is V^-½ (V^½ G V^½)^½ V^-½. Weight moves to the cells where that X's diagonal
is too large, until the bound meets the error of X made feasible.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from privopt.arrays import Floats
from privopt.query.linear.gram import Gram
from privopt.query.linear.tridiagonal import InverseRoot
from privopt.weights import normalised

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
BANDED_DOUBT = 1e-6
# With a band, a round costs far less than a test of the gap, so the bound may rise until this.
BANDED_RISE = 1e-6


@dataclass(frozen=True)
class _Point:
    """Weights, as logarithms; their bound; X's diagonal; and what makes X's lower triangle."""

    logs: Floats
    bound: float
    loads: Floats
    lower: Callable[[], Floats]


def optimise(gram: Gram) -> tuple[Floats, float]:
    """A triangular strategy with unit columns, and a lower bound on any one's squared error."""
    rounds = int(np.clip(WORK / (gram.size * gram.rank**2), FEWEST_ROUNDS, MOST_ROUNDS))
    rounds, slow = (rounds, 4 * TOLERANCE) if gram.band is None else (MOST_ROUNDS, BANDED_RISE)
    point = _at(gram, np.zeros(gram.size))
    drift, power = np.zeros(gram.size), 2.0
    best, least, due = np.empty(0), np.inf, 0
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
            for error, strategy in _feasible(gram, point):
                if error < least:
                    least, best = error, strategy
            if least <= (1 + TOLERANCE) * point.bound:
                break
    return best, point.bound * gram.scale


def _at(gram: Gram, logs: Floats) -> _Point:
    logs = np.maximum(logs - logs.max(), -DEPTH)
    weights = normalised(logs)
    roots = np.sqrt(weights)
    if gram.band is not None:
        main, off = gram.band
        # The inverse's least eigenvalue is at least 1 over the trace of V^½ G V^½.
        least = 1 / (weights @ np.diag(gram.matrix))
        root = InverseRoot(main / weights, off / roots[1:] / roots[:-1], float(least))
        bound, loads = float(root.diagonal.sum() ** 2) * (1 - BANDED_DOUBT), root.diagonal / weights
        return _Point(logs, bound, loads, lambda: _scaled(root.lower(), 1 / roots))
    weighted = gram.root * roots
    # NumPy's, as the products are: SciPy has other BLAS threads, which would fight with them.
    values, vectors = np.linalg.eigh(weighted @ weighted.T)
    # An eigenvalue is known only to within this, which must not count towards the bound.
    doubt = 8 * np.finfo(float).eps * values[-1]
    trace = np.sqrt(np.maximum(values - doubt, 0)).sum()
    strategy = (vectors / np.maximum(values, doubt) ** 0.25).T @ gram.root
    loads = np.einsum("ij,ij->j", strategy, strategy)
    return _Point(logs, float(trace**2), loads, lambda: strategy.T @ strategy)


def _scaled(matrix: Floats, factors: Floats) -> Floats:
    """Multiply its rows and its columns, in place."""
    matrix *= factors
    matrix *= factors[:, None]
    return matrix


def _feasible(gram: Gram, point: _Point) -> list[tuple[float, Floats]]:
    """X with a unit diagonal, in two ways: scale each column, or scale all and fill the rest."""
    found = []
    largest = np.full(gram.size, point.loads.max())
    for loads in (point.loads, largest)[int(gram.rank < gram.size) :]:
        inner = _scaled(point.lower(), np.sqrt((1 - RIDGE) / loads))
        np.fill_diagonal(inner, 1)
        upper = linalg.cholesky(inner.T, overwrite_a=True, check_finite=False)
        half = linalg.lapack.dpotri(upper)[0].T
        error = 2 * np.vdot(half, gram.matrix) - np.diag(half) @ np.diag(gram.matrix)
        found.append((float(error), upper))
        if error <= (1 + TOLERANCE) * point.bound:
            break
    return found
