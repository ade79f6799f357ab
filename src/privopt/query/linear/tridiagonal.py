"""The inverse square root of a positive definite tridiagonal matrix T, without its eigenvectors.

T^-½ is (2/π) ∫ (T + t²)⁻¹ dt, and the trapezoid rule in log t has a relative error of about
4·exp(-π² / STEP) at every eigenvalue. Each (T + t²)⁻¹ is known from the pivots of T + t².
"""

import numpy as np
from scipy import linalg

from privopt.arrays import Floats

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

    def lower(self) -> Floats:
        """The lower triangle, with zeros above it."""
        count, size = self._diagonals.shape
        # Row i of `carried` holds each inverse's entry (i, j) for the latest j.
        lower, carried = np.zeros((size, size)), self._diagonals.T.copy()
        ratios = np.vstack([np.ones(count), self._ratios.T])
        for start in range(0, size, BLOCK):
            block = slice(start, start + BLOCK)
            onward = ratios[block].cumprod(axis=0)
            lower[block, :start] = _flushed(onward) @ carried[:start].T
            carried[:start] = _flushed(carried[:start] * onward[-1])
            for row in range(size)[block]:
                carried[start:row] *= ratios[row]
                lower[row, start : row + 1] = carried[start : row + 1].sum(axis=1)
        return lower


def _pivots(mains: Floats, off: Floats) -> Floats:
    """For each row of `mains`. The matrices are factored as the blocks of one."""
    offs = np.tile(np.append(off, 0), len(mains))[:-1]
    return linalg.lapack.dpttrf(mains.ravel(), offs)[0].reshape(mains.shape)


def _flushed(values: Floats) -> Floats:
    """Subnormal products would be many times slower."""
    return np.where(np.abs(values) < 1e-100, 0, values)
