"""A workload's Gram matrix G = WᵀW, which is all that the choice of a strategy depends on."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from privopt.arrays import Floats

# Rows that are checked at a time, so that they stay in the cache.
BLOCK = 64


class Gram:
    """Scaled to a mean diagonal of 1. Ranges and prefixes, in any form, have a tridiagonal
    inverse, which makes products and eigenvectors cheaper by a factor of n.
    """

    def __init__(self, matrix: Floats) -> None:
        self.size = len(matrix)
        self.scale = float(np.trace(matrix)) / self.size
        self.matrix: Floats = np.ascontiguousarray(matrix / self.scale)
        self.band = _inverse_band(self.matrix)

    @cached_property
    def root(self) -> Floats:
        """B, with as many rows as G's rank, such that BᵀB = G."""
        upper, order, rank, _ = linalg.lapack.dpstrf(self.matrix)
        return np.triu(upper[:rank])[:, np.argsort(order)]

    @property
    def rank(self) -> int:
        return self.size if self.band is not None else len(self.root)

    def times(self, rows: Floats) -> Floats:
        """(k, n) rows times G."""
        if self.band is None:
            return rows @ self.matrix
        return linalg.lapack.dptsv(*self.band, rows.T)[2].T


def _inverse_band(gram: Floats) -> tuple[Floats, Floats] | None:
    """The inverse's diagonal and the one beside it, if it has no others.

    G is then the covariance of a Markov chain, which its own two diagonals determine.
    """
    own, beside = np.diag(gram), np.diag(gram, 1)
    minors = own[:-1] * own[1:] - beside**2
    if len(gram) < 3 or (minors <= 1e-9 * own[:-1] * own[1:]).any():
        return None
    off = -beside / minors
    main = (1 - np.append(0, off * beside) - np.append(off * beside, 0)) / own
    inverse = sparse.diags_array([off, main, off], offsets=[-1, 0, 1], format="csr")
    for top in range(0, len(gram), BLOCK):
        product = inverse[top : top + BLOCK] @ gram
        product.flat[top :: len(gram) + 1] -= 1
        if not np.abs(product).max() < 1e-7:
            return None
    return main, off
