import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import privopt as po
from privopt.query.functions.mechanism import filtered

pytestmark = pytest.mark.usefixtures("seeded")
shapes = array_shapes(max_dims=1, max_side=40) | array_shapes(min_dims=2, max_dims=3, max_side=5)
tables = arrays(np.int64, shapes, elements=st.integers(-30, 30) | st.integers(-(2**40), 2**40))
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def whole_filter(function, shape, slope):
    caps = tuple(side - 1 for side in shape)
    values = [filtered(function, point, caps, slope) for point in np.ndindex(shape)]
    return np.reshape(values, shape)


@repeatable
@given(tables, st.integers(1, 9))
def test_any_function_comes_out_lipschitz(table, slope):
    output = whole_filter(lambda x: int(table[x]) if table[x] % 7 else None, table.shape, slope)
    for axis in range(table.ndim):
        assert np.abs(np.diff(output, axis=axis)).max(initial=0) <= slope


@repeatable
@given(tables, st.integers(1, 9))
def test_a_lipschitz_function_is_unchanged(table, slope):
    """Every Lipschitz function is the lower envelope of cones on some table."""
    points = np.array(list(np.ndindex(table.shape)))
    cones = table.ravel() + slope * np.abs(points[:, None] - points).sum(axis=2)
    honest = cones.min(axis=1).reshape(table.shape)
    honest -= honest[tuple((side - 1) // 2 for side in table.shape)]
    assert np.array_equal(whole_filter(lambda x: int(honest[x]), table.shape, slope), honest)


@pytest.mark.parametrize(
    ("function", "constant"),
    [
        (lambda x: 0.1 * x[0] - 0.1 * x[1], 0.1),
        (lambda x: 1e9 + math.hypot(*x), 1),
        (lambda x: np.array([x.max() / 3]), 1 / 3),
    ],
)
def test_rounding_errors_do_not_count_against_an_honest_function(function, constant):
    counts = np.array([123_456, 7])
    found = po.query.evaluate(function, counts, caps=[10**6, 50], lipschitz=constant, epsilon=1e9)
    assert found.value == pytest.approx(np.ravel(function(counts))[0], abs=1e-6)


@pytest.mark.parametrize(
    ("budget", "noise", "deviation"),
    [
        ({"epsilon": 1}, "laplace", 3 * math.sqrt(2)),
        ({"epsilon": 1, "delta": 1e-6}, "laplace", 3 * math.sqrt(2)),
        ({"rho": 0.5}, "gaussian", 3),
    ],
)
def test_the_noise_is_the_least_that_the_budget_allows_and_intervals_hold(budget, noise, deviation):
    runs = [po.query.evaluate(sum, [4, 99], caps=9, lipschitz=3, **budget) for _ in range(500)]
    assert (runs[0].noise, runs[0].deviation) == (noise, pytest.approx(deviation))
    covered = [run.estimate(0.8).low < 13 < run.estimate(0.8).high for run in runs]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"function": lambda x: x[5]}, r"at \[4, 4\]"),
        ({"function": lambda x: x}, "one finite number"),
        ({"function": "sum"}, "callable"),
        ({"counts": [1.5, 2]}, "integer type"),
        ({"caps": [9]}, "one for each count"),
        ({"caps": 2.5}, "Each cap"),
        ({"counts": [1] * 7, "caps": 1000}, "1,048,576 calls"),
        ({"lipschitz": 0}, "lipschitz"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(options, remedy, ledger):
    request = {"function": sum, "counts": [1, 2], "caps": 9, "lipschitz": 1} | options
    with pytest.raises(po.InputError, match=remedy):
        po.query.evaluate(**request, ledger=ledger, share=0.5)
    assert not ledger.spent


def test_a_ledger_is_charged_its_share(ledger):
    po.query.evaluate(sum, [1], caps=9, lipschitz=1, ledger=ledger, share=0.5)
    assert ledger.spent == pytest.approx(0.5)
