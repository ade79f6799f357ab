"""The valid histogram whose answers are nearest to noisy ones (Nikolov, Talwar and Zhang).

Valid histograms are a convex set. If the true one is in it, projecting cannot move the answers
farther from the truth, and for few people in many cells it brings them much closer.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, optimize

from privopt.arrays import Floats
from privopt.query.linear.simplex import onto_simplex
from privopt.query.linear.workloads import Factor, Workload

# Rounds stop once answers move by this part of their error.
TOLERANCE = 1e-4
# They also stop after about this many multiplications, within these numbers.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 5e10, 100, 5000
RELAXATION = 1.7
CHECK_EVERY = 10
# The pull between the two halves of a round is set so that their squared gap is this many times
# the squared step. A stronger pull stalls.
BALANCE = 300


def nearest_valid(workload: Workload, cells: Floats, total: float | None, rmse: float) -> Floats:
    """Non-negative cells that add up to `total`, if it is given."""
    if cells.size == 1:  # Isotonic regression would have nothing to fit.
        return _valid(cells, total)
    first = workload.factors[0]
    if total is not None and len(workload.factors) == 1 and first.kind in ("ranges", "prefixes"):
        return _in_order(cells, total, first.kind == "ranges")
    values, bases = zip(*map(_spectrum, workload.factors), strict=True)
    weights = reduce(np.multiply.outer, values) / workload.n_queries
    if all(basis is None for basis in bases) and np.ptp(weights) == 0:
        return _valid(cells, total)
    work = cells.size * (200 + sum(len(basis) for basis in bases if basis is not None))
    rounds = int(np.clip(WORK / work, FEWEST_ROUNDS, MOST_ROUNDS))
    # So few rounds leave more error than single precision does, unless the cells' noise far
    # exceeds the answers', as it can for a listed workload.
    ordered = all(one.separate or one.kind in ("ranges", "prefixes") for one in workload.factors)
    precision = np.float32 if ordered and rounds == FEWEST_ROUNDS else np.float64
    return _alternate(cells, total, weights / rmse**2, _turner(bases, precision), rounds)


def _valid(cells: Floats, total: float | None) -> Floats:
    return np.maximum(cells, 0) if total is None else onto_simplex(cells, total)


def _in_order(cells: Floats, total: float, all_ranges: bool) -> Floats:
    """Exactly, by isotonic regression on the running totals.

    Ranges are their differences, so for those the totals may all be shifted at no cost.
    """
    noisy = np.append(0, cells.cumsum())
    rising = optimize.isotonic_regression(noisy[1:-1]).x

    def fitted(shift: float) -> Floats:
        return np.concatenate([[0], np.clip(rising + shift, 0, total), [total]])

    def slope(shift: float) -> float:
        return float(np.mean(fitted(shift) - noisy) - shift)

    reach = total + np.abs(noisy).max() + 1
    return np.diff(fitted(optimize.brentq(slope, -reach, reach, maxiter=999) if all_ranges else 0))


def _spectrum(factor: Factor) -> tuple[Floats, Floats | None]:
    """The Gram matrix's eigenvalues, and its eigenvectors unless they are the cells."""
    if factor.separate:
        return factor.gram(), None
    values, vectors = linalg.eigh(factor.gram(), driver="evd")
    return np.maximum(values, 0), vectors


def _turner(bases: Sequence[Floats | None], precision: type) -> Callable[..., Floats]:
    """The change to the eigenbasis, or back from it."""
    rounded: list[Any] = [
        None if basis is None else basis.astype(precision, copy=False) for basis in bases
    ]

    def turned(array: Floats, back: bool = False) -> Floats:
        shape, array = array.shape, array.astype(precision, copy=False)
        # Each step moves the first axis to the end, so that no product needs a copy.
        for size, basis in zip(shape, rounded, strict=True):
            array = array.reshape(size, -1).T
            if basis is not None:
                array = array @ (basis.T if back else basis)
        return np.ascontiguousarray(array, np.float64).reshape(shape)

    return turned


def _alternate(
    cells: Floats, total: float | None, weights: Floats, turned: Callable[..., Floats], rounds: int
) -> Floats:
    """ADMM: fit the answers in the eigenbasis, make the cells valid, and carry the difference."""
    valid, carried = _valid(cells, total), np.zeros_like(cells)
    pull = float(np.exp(np.log(weights[weights > 1e-14 * weights.max()]).mean()))
    kept = weights / (weights + pull)
    for done in range(1, rounds + 1):
        near = valid - carried
        # Only differences are turned, so that rounding errs by a part of the noise.
        fit = near + turned(kept * turned(cells - near), back=True)
        moved = valid + RELAXATION * (fit - valid) + carried
        earlier, valid = valid, _valid(moved, total)
        carried = moved - valid
        if done % CHECK_EVERY == 0:
            apart, step = (float(np.vdot(weights, turned(valid - x) ** 2)) for x in (fit, earlier))
            if max(apart, step) < TOLERANCE**2:
                break
            factor = float(np.clip((apart / max(step, 1e-300) / BALANCE) ** 0.25, 0.5, 2))
            pull, carried = pull * factor, carried / factor
            kept = weights / (weights + pull)
    return valid
