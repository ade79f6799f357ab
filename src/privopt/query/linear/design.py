"""The choice of a strategy for each axis, which is made once and kept."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from privopt.errors import InputError
from privopt.numerics.threads import one_blas_thread
from privopt.query.linear import gaussian, laplace
from privopt.query.linear.gram import Gram
from privopt.query.linear.strategy import MAX_AXIS, ONE, Norm, Strategy
from privopt.query.linear.workloads import Factor

# Measuring prefixes themselves is best only when there are far fewer than this.
FEW_NAMED = 64
# At these ranks, for each norm, BLAS starts threads that spend more time waiting than they save.
ONE_THREAD = {1: range(2048), 2: range(64, 512)}
# Where no query looks, an axis can raise the cells' noise a few thousand times, and axes multiply.
# Answers are sums of cells, so past this product, which takes that many axes, floats lose them.
MAX_NOISE_GAIN, FEWEST_AXES_TO_LIMIT = 2e12, 4


@dataclass(frozen=True)
class AxisDesign:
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
        self._found: dict[Norm, AxisDesign] = {}

    def design(self, norm: Norm) -> AxisDesign:
        if norm not in self._found:
            alone = min(self._factor.n_queries, self._factor.n_cells) in ONE_THREAD[norm]
            with one_blas_thread() if alone else nullcontext():
                self._found[norm] = self._search(norm)
        return self._found[norm]

    def noise_gain(self, norm: Norm) -> float:
        """The largest deviation of a cell under unit noise, or 1 if every cell is asked about."""
        strategy = self.design(norm).strategy
        if self._factor.named or strategy.matrix is None:
            return 1
        return math.sqrt(np.diag(strategy.covariance).max())

    def with_gain_limit(self, norm: Norm, limit: float) -> AxisDesign:
        """The design, with enough spent on each cell alone to keep within that noise gain."""
        design, alone = self.design(norm), 1 / limit
        if self.noise_gain(norm) <= limit:
            return design
        real = np.asarray(design.strategy.matrix) / ONE
        if norm == 1:
            # Its first rows measure each cell.
            real = (1 - alone) * real + alone * np.eye(*real.shape)
        else:
            inner = (1 - alone**2) * real.T @ real + alone**2 * np.eye(len(real))
            real = np.linalg.cholesky(inner).T
        strategy = Strategy.rounded(real)
        return AxisDesign(strategy, strategy.error(Gram(self._factor)), design.bound)

    def _search(self, norm: Norm) -> AxisDesign:
        factor = self._factor
        if factor.separate:
            error = float(factor.gram().sum())
            return AxisDesign(Strategy(factor.n_cells, None), error, error)
        gram = Gram(factor)
        if norm == 2:
            strategy, error, bound = gaussian.optimise(gram)
            return AxisDesign(strategy, error, bound)
        few = factor.n_queries <= (FEW_NAMED if factor.named else 2 * factor.n_cells)
        queries = factor.answer(np.eye(factor.n_cells)) if few else None
        strategy = Strategy.rounded(laplace.optimise(gram, queries))
        # No column's L1 norm is below its L2 norm, so the same bound holds.
        bound = self._found[2].bound if 2 in self._found else gaussian.bound(gram)
        return AxisDesign(strategy, strategy.error(gram), bound)


def together(designers: Sequence[Designer], norm: Norm) -> list[AxisDesign]:
    """A design for each axis of a product."""
    if len(designers) < FEWEST_AXES_TO_LIMIT:
        return [designer.design(norm) for designer in designers]
    each = [designer.noise_gain(norm) for designer in designers]
    most = max(each)
    while np.minimum(each, most).prod() > MAX_NOISE_GAIN:
        most *= 0.9
    return [designer.with_gain_limit(norm, most) for designer in designers]


def designer_for(factor: Factor) -> Designer:
    if factor.named:
        return _remembered(factor.kind, factor.n_cells)
    return Designer(factor)


@lru_cache(maxsize=2)
def _remembered(kind: Literal["ranges", "prefixes"], n_cells: int) -> Designer:
    return Designer(Factor(kind, n_cells))
