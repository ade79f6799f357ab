"""Least squares, one noisy measurement at a time. It sees only noisy values."""

from typing import NamedTuple

import numpy as np

from privopt.numerics.arrays import Floats

# A query is in the span if no weight is missed by this part of the largest. Measurements are
# rounded far more finely.
IN_SPAN = 2.0**-24
# The basis is read in blocks of about this many entries, which stay in the cache for a second use.
BLOCK, FEWEST_ROWS = 2**16, 8
# A new direction is cleaned again if this many random sums of the basis find more than TRACE of it.
PROBES, TRACE = 4, 1e-12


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
