"""A workload's Gram matrix G = WᵀW, which is all that the choice of a strategy depends on."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from privopt.numerics.arrays import Floats
from privopt.query.linear.workloads import Factor

# Rows that are checked at a time, so that they stay in the cache.
BLOCK = 64

# A symmetric tridiagonal matrix: its diagonal, and the one beside it.
Band = tuple[Floats, Floats]


class Gram:
    """Scaled to a mean diagonal of 1. Ranges and prefixes, in any form, have a tridiagonal
    inverse, the `band`, which makes products and eigenvectors cheaper by a factor of n.
    """

    def __init__(self, factor: Factor) -> None:
        self.size, self._factor = factor.n_cells, factor
        self.band: Band | None
        if factor.named and self.size >= 3:
            # The inverse takes second differences. Prefixes leave its first end free.
            place, main = np.arange(1.0, self.size + 1), np.full(self.size, 2.0)
            diagonal = place[::-1] * (place if factor.kind == "ranges" else 1)
            main[0] -= factor.kind == "prefixes"
            self.scale = float(diagonal.mean())
            unit = self.scale / (self.size + 1 if factor.kind == "ranges" else 1)
            self.band = main * unit, np.full(self.size - 1, -unit)
        else:
            diagonal = np.diag(whole := factor.gram())
            self.scale = float(diagonal.mean())
            self.matrix = np.ascontiguousarray(whole / self.scale)
            self.band = _inverse_band(self.matrix)
        self.diagonal: Floats = diagonal / self.scale

    @cached_property
    def matrix(self) -> Floats:
        return self._factor.gram() / self.scale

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
            low = 2 * self.rank < self.size
            return rows @ self.root.T @ self.root if low else rows @ self.matrix
        return linalg.lapack.dptsv(*self.band, rows.T)[2].T


def _inverse_band(gram: Floats) -> Band | None:
    """The inverse, if it is tridiagonal.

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
