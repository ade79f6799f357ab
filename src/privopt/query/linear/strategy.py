"""Strategies as integer matrices, so that privacy never depends on an optimiser."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.query.linear.gram import Gram

BITS = 20
ONE = 2**BITS
# Planning takes cubic time in the cells of an axis. Exact sums in mechanism.py need this too.
MAX_AXIS = 4096
# A strategy that measures each cell alone with at least this weight, and has few other rows, is
# inverted by Woodbury's identity. Lighter cells would lose it too many digits.
LIGHTEST = ONE // 64
BLOCK = 256

Norm = Literal[1, 2]


@dataclass(frozen=True, repr=False, eq=False)
class Strategy:
    """What is measured along one axis: `matrix / ONE`, of full rank, or each cell if None."""

    n_cells: int
    matrix: NDArray[np.int32] | None

    def __post_init__(self) -> None:
        if self.matrix is not None:
            rows, cells = self.matrix.shape
            in_range = self.matrix.min() >= -ONE and self.matrix.max() <= ONE
            if not (self.n_cells == cells <= min(rows, MAX_AXIS) and in_range):
                raise ValueError("A strategy has the wrong shape or range.")

    @classmethod
    def rounded(cls, real: Floats) -> Self:
        """It overwrites `real`."""
        real *= ONE
        whole = np.rint(real, out=real).astype(np.int32)
        each_cell = np.count_nonzero(whole) == len(whole) == whole.shape[1]
        return cls(whole.shape[1], None if each_cell else whole)

    @property
    def n_rows(self) -> int:
        return self.n_cells if self.matrix is None else len(self.matrix)

    @cached_property
    def covariance(self) -> Floats:
        """Of the cells' estimates under noise of variance 1. Just the diagonal, for None."""
        if self.matrix is None:
            return np.ones(self.n_cells)
        if self._low_rank is not None:
            variances, saved = self._low_rank
            return np.diag(variances) - saved.T @ saved
        half = linalg.lapack.dpotri(self._upper)[0] * ONE**2
        return half + np.triu(half, 1).T

    def spread(self, columns: Floats) -> Floats:
        """The covariance times (n, k) columns."""
        if self.matrix is None:
            return columns
        if self._low_rank is not None:
            variances, saved = self._low_rank
            return variances[:, None] * columns - saved.T @ (saved @ columns)
        return linalg.cho_solve((self._upper, False), columns * ONE**2, check_finite=False)

    def solve(self, measured: Floats) -> Floats:
        """The least-squares cells for (rows, k) measurements."""
        if self.matrix is None:
            return measured
        if self.triangular:
            return linalg.blas.dtrsm(ONE, self._upper, measured)
        cells = self.spread(self.floats.T @ measured / ONE)
        # The normal equations lose digits that large counts need. One more round restores them.
        return cells + self.spread(self.floats.T @ (measured - self.floats @ cells / ONE) / ONE)

    def error(self, gram: Gram) -> float:
        """The queries' total variance under noise of variance 1."""
        if self.matrix is None:
            error: Any = gram.size
        elif self._low_rank is not None:
            variances, saved = self._low_rank
            error = variances @ gram.diagonal - np.vdot(saved, gram.times(saved))
        elif gram.band is None:
            error = np.sum(linalg.blas.dtrsm(ONE, self._upper, gram.root, side=1) ** 2)
        else:
            # A plan may never be released, so it keeps no floats: they are large.
            upper = self.matrix.astype(np.float64) if self.triangular else self._upper.copy()
            rows = linalg.lapack.dtrtri(upper, overwrite_c=True)[0].T
            blocks = (rows[top : top + BLOCK] for top in range(0, len(rows), BLOCK))
            error = ONE**2 * sum(np.einsum("ij,ij", block, gram.times(block)) for block in blocks)
        return float(error) * gram.scale

    @cached_property
    def floats(self) -> Floats:
        return np.asarray(self.matrix, np.float64, order="F" if self.triangular else "C")

    @cached_property
    def triangular(self) -> bool:
        return self.n_rows == self.n_cells and linalg.bandwidth(self.matrix)[0] == 0

    @cached_property
    def _upper(self) -> Floats:
        """The triangular R for which RᵀR is `matrix`ᵀ `matrix`."""
        whole = self.floats
        upper, singular = (whole, 0) if self.triangular else linalg.lapack.dpotrf(whole.T @ whole)
        if singular or not np.diag(upper).all():
            raise InputError("A strategy lacks full rank, so its file is damaged. Use a good copy.")
        return upper

    @cached_property
    def _low_rank(self) -> tuple[Floats, Floats] | None:
        """v and S, for which the covariance is diag(v) - SᵀS, if S has few rows."""
        if self.matrix is None or not 0 < self.n_rows - self.n_cells <= self.n_cells / 4:
            return None
        alone, rest = self.matrix[: self.n_cells], self.matrix[self.n_cells :]
        weights = np.diag(alone).astype(np.float64)
        if np.count_nonzero(alone) > self.n_cells or weights.min() < LIGHTEST:
            return None
        rows = rest / weights
        lower = np.linalg.cholesky(np.eye(len(rows)) + rows @ rows.T)
        return (ONE / weights) ** 2, np.linalg.inv(lower) @ rows * (ONE / weights)
