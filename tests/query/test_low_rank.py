import numpy as np
import pytest
from scipy import sparse

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")


def planted(rows, columns, values=(900, 600)):
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.normal(size=(size, len(values))))[0] for size in (rows, columns))
    return (u * values) @ (u if rows == columns else v).T


@pytest.mark.parametrize("method", ["power", "entries"])
@pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 4}, {"epsilon": 4, "delta": 1e-6}])
@pytest.mark.parametrize(
    ("shape", "values", "symmetric"),
    [
        ((300, 60), (900, 600), False),
        ((250, 250), (900, -600), True),
        ((60, 60), (900, 600), False),
    ],
)
def test_the_error_is_of_the_size_of_the_stated_noise(method, budget, shape, values, symmetric):
    matrix = planted(*shape, values)
    found = po.query.low_rank(
        matrix, 2, sensitivity=1, symmetric=symmetric, method=method, **budget
    )
    assert np.linalg.norm(found.toarray() - matrix, 2) < 3 * found.noise < 150
    assert found.s == pytest.approx(np.abs(values), rel=0.03)
    assert np.allclose(found.vt @ found.vt.T, np.eye(2))


def test_the_power_methods_noise_does_not_grow_like_that_on_each_entry():
    small, large = (
        po.query.low_rank(planted(size, size), 2, sensitivity=1, method="power", rho=0.5).noise
        for size in (100, 1600)
    )
    assert large < 1.5 * small


@pytest.mark.parametrize(("budget", "method"), [({"rho": 1}, "power"), ({"epsilon": 1}, "entries")])
def test_auto_takes_the_method_with_less_noise(budget, method):
    empty = sparse.csr_array((900, 900))
    assert po.query.low_rank(empty, 1, sensitivity=1, symmetric=True, **budget).method == method


def test_sparse_input_in_other_units_gives_the_same_and_is_left_alone():
    matrix, results = planted(40, 30).round(), []
    scaled = sparse.csr_matrix(matrix * 8)
    for given, sensitivity in ((matrix, 1), (scaled, 8)):
        with po.testing.seeded_noise(1):
            results.append(po.query.low_rank(given, 30, sensitivity=sensitivity, rho=1).toarray())
    assert np.allclose(results[0] * 8, results[1])
    assert np.array_equal(scaled.toarray(), matrix * 8)


def test_steps_too_small_to_sample_are_refused_before_any_charge(ledger):
    with pytest.raises(po.InputError, match="only noise"):
        po.query.low_rank(
            np.ones((60, 60)), 50, sensitivity=1, iterations=1000, epsilon=1e-4, ledger=ledger
        )
    assert not ledger.spent


@pytest.mark.parametrize(
    ("matrix", "options", "remedy"),
    [
        ([[1, 2]], {}, "2-D"),
        (np.ones((2, 3)), {"k": 3}, "from 1 to 2"),
        (np.ones((2, 3)), {"symmetric": True}, "square"),
        (np.ones((2, 3)), {"iterations": 2}, "at least 3"),
        (np.ones((2, 3)), {"sensitivity": 0}, "sensitivity"),
        (np.ones((2, 3)), {"method": "svd"}, "'power'"),
        (sparse.coo_array((10**4, 10**4)), {"method": "entries"}, "33,554,432"),
        (sparse.coo_array((10**8, 2)), {}, "16,777,216"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(matrix, options, remedy, ledger):
    with pytest.raises(po.InputError, match=remedy):
        po.query.low_rank(matrix, **{"k": 1, "sensitivity": 1} | options, ledger=ledger, share=1)
    assert not ledger.spent


def test_masked_entries_count_as_zero():
    matrix = np.ma.array(np.full((5, 4), 1e3), mask=np.arange(20).reshape(5, 4) >= 4)
    found = po.query.low_rank(matrix, 1, sensitivity=1, epsilon=1e4)
    assert found.toarray() == pytest.approx(matrix.filled(0), abs=0.1)
