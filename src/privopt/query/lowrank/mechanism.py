"""The exact values behind two ways to measure a matrix's leading singular vectors.

Neighbours: one entry changes by at most the sensitivity, and in a square matrix its mirror image
may too. Entries are clipped and rounded one by one, to LEVELS per sensitivity, so each moves by at
most LEVELS + 1.

- Noisy entries: two entries move in a square matrix, and one in any other or in the upper triangle
  that stands for a symmetric one.
- The power method: each step releases A·X or Aᵀ·X, exactly, for an integer matrix X computed from
  earlier noisy steps. A change of c in entry (i, j) adds c times row j of X to row i of the
  product. So the sensitivity is LEVELS + 1 times the norm of X's longest row, or of its two longest
  together. That is small when the singular vectors are spread out, however large A is.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact, ceiling_root, require

LEVELS = 2**12
BASIS_LEVELS = 2**16
# One sensitivity, in the values that are measured.
ONE = LEVELS * BASIS_LEVELS
# With these, a product stays below 2^(12 + 20) · 2^16 · √(2^24) = 2^60.
LARGEST_ENTRY = 2**20
MAX_SIDE = 2**24


def check_shape(matrix: Any) -> tuple[int, int]:
    is_matrix = sparse.issparse(matrix) or isinstance(matrix, np.ndarray)
    if not is_matrix or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("matrix must be a 2-D NumPy array or SciPy sparse matrix of real numbers.")
    if min(matrix.shape) < 1 or max(matrix.shape) > MAX_SIDE:
        raise InputError(f"matrix must have 1 to {MAX_SIDE:,} rows and columns.")
    return int(matrix.shape[0]), int(matrix.shape[1])


class PrivateMatrix:
    """The private matrix, of which a neighbour changes `moved` entries."""

    def __init__(self, matrix: Any, sensitivity: float, symmetric: bool) -> None:
        self._whole, self.symmetric = _on_lattice(matrix, sensitivity, symmetric), symmetric
        self.shape: tuple[int, int] = self._whole.shape
        self.moved = 2 if self.shape[0] == self.shape[1] and not symmetric else 1

    def each(self) -> Exact:
        """All of them, or the lower triangle of a symmetric matrix."""
        whole = self._whole.toarray() if sparse.issparse(self._whole) else self._whole
        if self.symmetric:
            whole = whole[np.tri(self.shape[0], dtype=bool)]
        # Finer steps, as the noise's scale is a whole number of them.
        l1, l2 = (math.ceil((LEVELS + 1) * self.moved**power) * BASIS_LEVELS for power in (1, 0.5))
        return Exact.proved(whole * BASIS_LEVELS, l1=l1, l2=l2)

    def times(self, basis: Floats, norm: int, *, transposed: bool = False) -> Exact:
        require((np.linalg.norm(basis, axis=0) <= 1 + 1e-6).all(), "columns of length at most 1")
        whole = np.rint(basis * BASIS_LEVELS).astype(np.int64)
        sizes = np.sort((np.abs(whole) ** norm).sum(axis=1))
        size = max(int(sizes[-2:].sum() if self.shape[0] == self.shape[1] else sizes[-1]), 1)
        product = self._sides[transposed] @ whole
        if norm == 1:
            return Exact.proved(product, l1=(LEVELS + 1) * size)
        return Exact.proved(product, l2=(LEVELS + 1) * ceiling_root(size))

    @cached_property
    def _sides(self) -> tuple[Any, Any]:
        # SciPy's product of integers is several times as quick as NumPy's.
        rows = sparse.csr_array(self._whole)
        return rows, rows.T


def _on_lattice(matrix: Any, sensitivity: float, symmetric: bool) -> Any:
    """The matrix in whole numbers, sparse if it was."""

    def rounded(values: Any) -> Ints:
        levels = np.asarray(values).astype(np.float64)
        levels /= sensitivity
        levels.clip(-LARGEST_ENTRY, LARGEST_ENTRY, out=levels)
        levels[np.isnan(levels)] = 0
        levels *= LEVELS
        return np.rint(levels, out=levels).astype(np.int64)

    with np.errstate(all="ignore"):
        if not sparse.issparse(matrix):
            entries = rounded(np.ma.filled(matrix, 0))
            return np.triu(entries) + np.triu(entries, 1).T if symmetric else entries
        stored = sparse.csr_array(matrix.astype(np.float64))
        stored.sum_duplicates()
        stored.data = rounded(stored.data)
    return (sparse.triu(stored) + sparse.triu(stored, 1).T).tocsr() if symmetric else stored
