"""Strategies as integer matrices, so that privacy never depends on an optimiser."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from privopt.arrays import Floats
from privopt.errors import InputError
from privopt.query.linear import gaussian, laplace
from privopt.query.linear.gram import Gram
from privopt.query.linear.workloads import Factor

BITS = 20
ONE = 2**BITS
# Planning takes cubic time in the cells of an axis. Exact sums in measure.py rely on this too.
MAX_AXIS = 4096

Norm = Literal[1, 2]


@dataclass(frozen=True, repr=False, eq=False)
class Strategy:
    """What is measured along one axis: `matrix / ONE`, of full rank, or each cell if None."""

    n_cells: int
    matrix: NDArray[np.int32] | None

    def __post_init__(self) -> None:
        if self.matrix is not None:
            rows, cells = self.matrix.shape
            if not self.n_cells == cells <= min(rows, MAX_AXIS) or np.abs(self.matrix).max() > ONE:
                raise ValueError("A strategy has the wrong shape or range.")

    @classmethod
    def rounded(cls, real: Floats) -> Self:
        whole = np.rint(real * ONE).astype(np.int32)
        each_cell = np.count_nonzero(whole) == len(whole) == whole.shape[1]
        return cls(whole.shape[1], None if each_cell else whole)

    @property
    def n_rows(self) -> int:
        return self.n_cells if self.matrix is None else len(self.matrix)

    def largest_column(self, norm: Norm) -> int:
        """The largest sum of |entry|^norm in a column, exactly."""
        if self.matrix is None:
            return ONE**norm
        return int((np.abs(self.matrix, dtype=np.int64) ** norm).sum(axis=0).max())

    @cached_property
    def covariance(self) -> Floats:
        """Of the cells' estimates under noise of variance 1. Just the diagonal, for None."""
        if self.matrix is None:
            return np.ones(self.n_cells)
        real = self.matrix / ONE
        triangular = len(real) == self.n_cells and not np.tril(self.matrix, -1).any()
        upper, singular = (real, 0) if triangular else linalg.lapack.dpotrf(real.T @ real)
        half, failed = linalg.lapack.dpotri(upper)
        if singular or failed:
            raise InputError("A strategy lacks full rank, so its file is damaged. Use a good copy.")
        return half + np.triu(half, 1).T

    def spread(self, columns: Floats) -> Floats:
        """The covariance times (n, k) columns."""
        return columns if self.matrix is None else self.covariance @ columns

    def solve(self, measured: Floats) -> Floats:
        """The least-squares cells for (rows, k) measurements."""
        if self.matrix is None:
            return measured
        real = self.matrix / ONE
        cells = self.covariance @ (real.T @ measured)
        # The normal equations lose digits that large counts need. One more round restores them.
        return cells + self.covariance @ (real.T @ (measured - real @ cells))

    def error(self, gram: Floats) -> float:
        """The queries' total variance under noise of variance 1."""
        if self.matrix is None:
            return float(gram.sum() if gram.ndim == 1 else np.trace(gram))
        return float(np.vdot(gram, self.covariance))


@dataclass(frozen=True)
class Design:
    """A strategy, its queries' total variance under unit noise, and a bound on any other's."""

    strategy: Strategy
    error: float
    bound: float


class Designer:
    """Finds a factor's strategies when they are first needed."""

    def __init__(self, factor: Factor) -> None:
        if factor.n_cells > MAX_AXIS and not factor.separate:
            raise InputError(
                f"An axis has {factor.n_cells:,} cells, and the limit is {MAX_AXIS:,}. Use wider "
                "bins, or give the workload as a query.product of one matrix for each column."
            )
        self._factor = factor
        self._found: dict[Norm, Design] = {}

    def design(self, norm: Norm) -> Design:
        if norm not in self._found:
            self._found[norm] = self._search(norm)
        return self._found[norm]

    def _search(self, norm: Norm) -> Design:
        factor, gram = self._factor, self._factor.gram()
        if factor.separate:
            return Design(Strategy(factor.n_cells, None), float(gram.sum()), float(gram.sum()))
        if norm == 2:
            real, bound = gaussian.optimise(Gram(gram))
        else:
            few = factor.n_queries <= 2 * factor.n_cells
            queries = factor.answer(np.eye(factor.n_cells)) if few else None
            # No column's L1 norm is below its L2 norm, so the same bound holds.
            real, bound = laplace.optimise(Gram(gram), queries), self.design(2).bound
        strategy = Strategy.rounded(real)
        return Design(strategy, strategy.error(gram), bound)


def designer_for(factor: Factor) -> Designer:
    if factor.kind in ("ranges", "prefixes"):
        return _remembered(factor.kind, factor.n_cells)
    return Designer(factor)


@lru_cache(maxsize=2)
def _remembered(kind: Literal["ranges", "prefixes"], n_cells: int) -> Designer:
    return Designer(Factor(kind, n_cells))
