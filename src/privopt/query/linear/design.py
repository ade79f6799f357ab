"""The choice of a strategy for each axis, which is made once and kept."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from privopt.errors import InputError
from privopt.query.linear import gaussian, laplace
from privopt.query.linear.gram import Gram
from privopt.query.linear.strategy import MAX_AXIS, Norm, Strategy
from privopt.query.linear.workloads import Factor

# Measuring prefixes themselves is best only when there are far fewer than this.
FEW_NAMED = 64
# At these ranks, for each norm, BLAS starts threads that spend more time waiting than they save.
ONE_THREAD = {1: range(2048), 2: range(64, 512)}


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
            alone = min(self._factor.n_queries, self._factor.n_cells) in ONE_THREAD[norm]
            with threadpool_limits(1, "blas") if alone else nullcontext():
                self._found[norm] = self._search(norm)
        return self._found[norm]

    def _search(self, norm: Norm) -> Design:
        factor = self._factor
        if factor.separate:
            error = float(factor.gram().sum())
            return Design(Strategy(factor.n_cells, None), error, error)
        gram = Gram(factor)
        if norm == 2:
            strategy, error, bound = gaussian.optimise(gram)
            return Design(strategy, error, bound)
        few = factor.n_queries <= (FEW_NAMED if factor.named else 2 * factor.n_cells)
        queries = factor.answer(np.eye(factor.n_cells)) if few else None
        strategy = Strategy.rounded(laplace.optimise(gram, queries))
        # No column's L1 norm is below its L2 norm, so the same bound holds.
        bound = self._found[2].bound if 2 in self._found else gaussian.bound(gram)
        return Design(strategy, strategy.error(gram), bound)


def designer_for(factor: Factor) -> Designer:
    if factor.named:
        return _remembered(factor.kind, factor.n_cells)
    return Designer(factor)


@lru_cache(maxsize=2)
def _remembered(kind: Literal["ranges", "prefixes"], n_cells: int) -> Designer:
    return Designer(Factor(kind, n_cells))
