import numpy as np
import pytest
from scipy import optimize

import privopt as po
from privopt.numerics.lbfgs import descend
from privopt.query.linear.gram import Gram
from privopt.query.linear.mechanism import _largest_column, _times
from privopt.query.linear.strategy import ONE, Strategy

rng = np.random.default_rng(0)
SHAPES = {
    "triangular": np.triu(rng.uniform(-0.2, 0.2, (12, 12)), 1) + np.eye(12),
    "cells and a few rows": np.vstack([np.diag(rng.uniform(0.1, 1, 12)), rng.random((3, 12))]),
    "any": rng.uniform(-1, 1, (20, 12)),
}


@pytest.mark.parametrize("real", SHAPES.values(), ids=SHAPES)
def test_each_shape_of_strategy_matches_the_pseudoinverse(real):
    strategy, columns = Strategy.rounded(real.copy()), rng.integers(-ONE, ONE, (12, 3))
    whole = strategy.matrix.astype(np.int64)
    inverse, measured = np.linalg.pinv(whole / ONE), rng.normal(size=(len(real), 3))
    covariance = inverse @ inverse.T
    assert np.array_equal(_times(strategy, columns), whole @ columns)
    assert strategy.solve(measured) == pytest.approx(inverse @ measured)
    assert strategy.covariance == pytest.approx(covariance)
    assert strategy.spread(columns) == pytest.approx(covariance @ columns)
    for norm in 1, 2:
        assert _largest_column(strategy.matrix, norm) == (np.abs(whole) ** norm).sum(axis=0).max()
    for workload in po.query.ranges(12), po.query.prefixes(12), rng.random((4, 12)):
        factor = po.query.product(workload).factors[0]
        assert strategy.error(Gram(factor)) == pytest.approx(np.vdot(factor.gram(), covariance))


def test_a_strategy_without_full_rank_is_refused():
    for real in np.triu(np.ones((3, 3)), 1), np.outer(np.ones(4), [1, 0, 1]):
        with pytest.raises(po.InputError, match="full rank"):
            Strategy(3, (real * ONE).astype(np.int32)).spread(np.eye(3))


def test_the_descent_finds_the_least_squares_in_a_box():
    matrix, wanted = rng.normal(size=(30, 20)), rng.normal(0, 3, 30)

    def objective(point):
        gap = matrix @ point - wanted
        return gap @ gap / 2, gap @ matrix

    best = optimize.lsq_linear(matrix, wanted, (0, 0.5), "bvls").x
    assert {0, 0.5} < set(best.round(9))
    assert descend(objective, np.full(20, 0.2), 0.5, 200)[1] == pytest.approx(best, abs=1e-3)
