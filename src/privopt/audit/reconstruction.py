"""Recovering secret bits from published sums, to see how much a set of answers gives away."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse

from privopt.audit.propagation import Evidence, chances
from privopt.errors import InputError, check_choice
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.highs import minimize

# Propagation takes time in proportion to people² × (people + answers).
MAX_WORK = 2**33
MAX_CELLS = 50_000_000
MAX_PROGRAM_CELLS = 2_000_000
LARGEST = 1e50


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """A guess at each person's secret bit.

    Attributes
    ----------
    scores : ndarray of shape (n_people,)
        From 0 to 1. A higher score means that the bit is more likely to be 1.
    bits : ndarray of shape (n_people,)
        The guesses: 1 where the score is above 0.5, and otherwise 0.
    method : {"posterior", "squares", "absolute"}
        The method that was used. With "posterior", the scores are estimated probabilities.

    Examples
    --------
    >>> guess = po.audit.reconstruct([[1, 1, 0], [0, 1, 1], [1, 0, 1]], [1, 1, 2])
    >>> guess.bits.tolist(), guess.recovered([1, 0, 1])
    ([1, 0, 1], 1.0)
    """

    scores: Floats
    method: str

    @property
    def bits(self) -> Ints:
        return (self.scores > 0.5).astype(np.int64)

    def recovered(self, secret: ArrayLike) -> float:
        """Return the share of the bits that were guessed correctly.

        Parameters
        ----------
        secret : array-like of shape (n_people,)
            The true bits.

        Returns
        -------
        float
            From 0 to 1. Blind guessing gets about 0.5 of fair bits.
        """
        truth = finite("secret", secret)
        if truth.shape != self.scores.shape or not np.isin(truth, (0, 1)).all():
            raise InputError(f"secret must hold a 0 or 1 for each of {len(self.scores)} people.")
        return float(np.mean(self.bits == truth))

    def __repr__(self) -> str:
        return f"Reconstruction({len(self.scores)} bits, method={self.method!r})"


def reconstruct(
    queries: Any, answers: ArrayLike, *, method: Literal["auto", "squares", "absolute"] = "auto"
) -> Reconstruction:
    """Guess each person's secret bit from published sums.

    Each answer is taken to be a weighted sum of the bits, plus noise. Use made-up bits, to see how
    much a planned publication would give away.

    Parameters
    ----------
    queries : array-like or sparse matrix of shape (n_sums, n_people)
        Each person's weight in each sum.
    answers : array-like of shape (n_sums,)
        The published sums, which are close to ``queries @ bits``.
    method : {"auto", "squares", "absolute"}, default "auto"
        "auto" estimates the probability that each bit is 1. It learns the size of the noise, and
        discounts outliers. It falls back on "squares" if n_people² × (n_people + n_sums) is over
        2³³, or if there are over 50 million weights.
        "squares" minimises the squared error over scores from 0 to 1, and has no limit on size.
        "absolute" minimises the absolute error, and takes up to 2 million non-zero weights.

    Returns
    -------
    Reconstruction
        The guesses.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> secret, queries = rng.integers(2, size=50), rng.integers(2, size=(200, 50))
    >>> answers = queries @ secret + rng.normal(0, 0.5, 200)
    >>> po.audit.reconstruct(queries, answers).recovered(secret)
    1.0
    """
    check_choice("method", method, ("auto", "squares", "absolute"))
    if sparse.issparse(queries):
        rows = sparse.csr_array(queries, dtype=np.float64)
        finite("queries", rows.data)
    else:
        rows = finite("queries", queries)
    values = finite("answers", answers)
    if rows.ndim != 2 or 0 in rows.shape or values.shape != rows.shape[:1]:
        raise InputError(
            "queries must have a row for each answer and a column for each person, but the shapes "
            f"are {rows.shape} and {values.shape}."
        )
    if method == "absolute":
        return Reconstruction(_least_absolute(sparse.csr_array(rows), values), method)
    if method == "squares" or not can_propagate(*rows.shape):
        return Reconstruction(_least_squares(rows, values), "squares")
    dense = rows.toarray() if sparse.issparse(rows) else rows
    evidence = Evidence(dense, values, np.zeros_like(values), dense[:0], values[:0])
    return Reconstruction(chances(evidence), "posterior")


def recovery_limit(epsilon: float, delta: float | None = 0.0) -> float:
    """Return the largest share of secret bits that differential privacy lets anyone guess.

    The limit is on the average over releases. It applies if the bits are independent and equally
    likely to be 0 or 1, and if flipping one bit gives a neighbouring input.

    Parameters
    ----------
    epsilon : float
        The release's ε.
    delta : float, default 0
        The release's δ.

    Returns
    -------
    float
        (e^ε + δ) / (1 + e^ε).

    Examples
    --------
    >>> round(po.audit.recovery_limit(epsilon=1), 3)
    0.731
    """
    delta = delta or 0.0
    if not (
        isinstance(epsilon, Real) and isinstance(delta, Real) and epsilon >= 0 and 0 <= delta < 1
    ):
        raise InputError("epsilon must be at least 0, and delta from 0 to below 1.")
    return (1 + delta * math.exp(-epsilon)) / (1 + math.exp(-epsilon))


def can_propagate(answers: int, people: int) -> bool:
    return people**2 * (people + answers) <= MAX_WORK and people * answers <= MAX_CELLS


def finite(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    if not (np.abs(array) < LARGEST).all():
        raise InputError(f"{name} must be finite and below 1e50. Leave out what is missing.")
    return array


def _least_squares(rows: Any, values: Floats) -> Floats:
    scale = float((rows * rows).sum()) / rows.shape[1] or 1.0

    def error(scores: Floats) -> tuple[float, Floats]:
        residual = rows @ scores - values
        return residual @ residual / (2 * scale), rows.T @ residual / scale

    start = np.full(rows.shape[1], 0.5)
    bounds = optimize.Bounds(0, 1)
    return optimize.minimize(error, start, jac=True, method="L-BFGS-B", bounds=bounds).x


def _least_absolute(rows: Any, values: Floats) -> Floats:
    if rows.nnz > MAX_PROGRAM_CELLS:
        raise InputError(
            f"method='absolute' takes at most {MAX_PROGRAM_CELLS:,} non-zero weights. Use 'auto'."
        )
    sums, people = rows.shape
    scale = abs(rows).max() or 1.0
    identity = sparse.eye_array(sums)
    solved = minimize(
        np.r_[np.zeros(people), np.ones(2 * sums)],
        sparse.hstack([rows / scale, identity, -identity]),
        (values / scale, values / scale),
        np.r_[np.ones(people), np.full(2 * sums, np.inf)],
        solver="ipm",
    )
    if solved is None:
        raise InputError("The answers are too badly scaled for method='absolute'. Use 'auto'.")
    return solved[:people].clip(0, 1)
