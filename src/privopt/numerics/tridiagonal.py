"""The inverse square root of a positive definite tridiagonal matrix T, without its eigenvectors.

T^-½ is (2/π) ∫ (T + t²)⁻¹ dt, and the trapezoid rule in log t has a relative error of about
4·exp(-π² / STEP) at every eigenvalue. Each (T + t²)⁻¹ is known from the pivots of T + t².
"""

import numpy as np
from scipy import linalg

from privopt.numerics.arrays import Floats

STEP = 0.5
# The rule goes this far in log t beyond the spectrum, and leaves out exp(-MARGIN) of the integral.
MARGIN = 17
BLOCK = 64


class InverseRoot:
    """`diagonal` takes linear time. No eigenvalue of T may be below `least`."""

    def __init__(self, main: Floats, off: Floats, least: float) -> None:
        most = main.max() + 2 * np.abs(off).max()
        nodes = np.exp(np.arange(np.log(least) / 2 - MARGIN, np.log(most) / 2 + MARGIN, STEP))
        shifted = main + nodes[:, None] ** 2
        down, up = _pivots(shifted, off), _pivots(shifted[:, ::-1], off[::-1])[:, ::-1]
        # In an inverse, entry (i, j) is entry (i, i) times the ratios from i to j - 1.
        self._ratios = -off / up[:, 1:]
        down[:, :-1] += off * self._ratios
        self._diagonals = 2 / np.pi * STEP * nodes[:, None] / down
        self.diagonal: Floats = self._diagonals.sum(axis=0)

    def factor(self, ridge: float) -> Floats:
        """The lower Cholesky factor of the root plus `ridge` times its diagonal, in square time.

        Left of a diagonal block, the root's rows are `onward` times something that they all
        share, and so are the factor's: `carried`, which has a row for each earlier column.
        """
        count, size = self._diagonals.shape
        lower, carried = np.zeros((size, size)), np.zeros((size, count))
        ratios, inner = np.vstack([np.ones(count), self._ratios.T]), np.zeros((count, count))
        for start in range(0, size, BLOCK):
            block = slice(start, start + BLOCK)
            onward = _flushed(ratios[block].cumprod(axis=0))
            lower[block, :start] = onward @ carried[:start].T
            # Row i of `entries` holds each inverse's entry (i, j) for the latest j.
            entries = self._diagonals[:, block].T.copy()
            own = np.diag(ridge * self.diagonal[block])
            for row, ratio in enumerate(ratios[block]):
                entries[:row] *= ratio
                own[row, : row + 1] += entries[: row + 1].sum(axis=1)
            shared, last = onward @ inner, onward[-1]
            lower[block, block] = corner = np.linalg.cholesky(own - shared @ onward.T)
            carried[:start] = _flushed(carried[:start] * last)
            carried[block] = _flushed(np.linalg.solve(corner, entries - shared * last))
            inner = _flushed(inner * np.outer(last, last) + carried[block].T @ carried[block])
        return lower


def _pivots(mains: Floats, off: Floats) -> Floats:
    """For each row of `mains`. The matrices are factored as the blocks of one."""
    offs = np.tile(np.append(off, 0), len(mains))[:-1]
    return linalg.lapack.dpttrf(mains.ravel(), offs)[0].reshape(mains.shape)


def _flushed(values: Floats) -> Floats:
    """Subnormal products would be many times slower."""
    return np.where(np.abs(values) < 1e-100, 0, values)
