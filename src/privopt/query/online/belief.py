"""Least squares, one noisy measurement at a time. It sees only noisy values."""

import numpy as np

from privopt.arrays import Floats

# A query is in the span if no weight is missed by this part of the largest. Measurements are
# rounded far more finely.
IN_SPAN = 2.0**-24


class Belief:
    """The best unbiased estimate of the histogram, within the span of what has been measured.

    Its coordinates in an orthonormal basis have the mean `_mean` and the covariance F Fᵀ. Keeping
    F, and not the covariance, stops rounding from making a variance negative.
    """

    def __init__(self, n_cells: int) -> None:
        self._rows = np.zeros((1, n_cells))
        self._mean, self._root = np.zeros(0), np.zeros((0, 0))

    @property
    def rank(self) -> int:
        return len(self._mean)

    def split(self, query: Floats) -> tuple[Floats, Floats | None]:
        """The query's coordinates in the span, and what is left of it, if anything."""
        basis = self._rows[: self.rank]
        known = basis @ query
        new = query - known @ basis
        if np.abs(new).max() <= IN_SPAN * np.abs(query).max():
            return known, None
        # Once more, since the subtraction leaves a trace of the span behind.
        trace = basis @ new
        return known + trace, new - trace @ basis

    def estimate(self, known: Floats) -> tuple[float, float]:
        """The value and variance of the query with these coordinates."""
        spread = known @ self._root
        return float(known @ self._mean), float(spread @ spread)

    def observe(self, known: Floats, new: Floats | None, value: float, deviation: float) -> None:
        """Take in a query as `split` gave it. The direction of `new` becomes the last axis."""
        surprise, spread = value - known @ self._mean, known @ self._root
        if new is None:
            # Potter's square-root form of the Kalman update.
            variance = spread @ spread + deviation**2
            gain = self._root @ spread / variance
            self._mean = self._mean + gain * surprise
            self._root -= np.outer(gain / (1 + deviation / np.sqrt(variance)), spread)
            return
        length = np.linalg.norm(new)
        if self.rank == len(self._rows):
            self._rows = np.vstack([self._rows, np.zeros_like(self._rows)])
        self._rows[self.rank] = new / length
        self._root = np.pad(self._root, (0, 1))
        self._root[-1] = np.append(-spread, deviation) / length
        self._mean = np.append(self._mean, surprise / length)
