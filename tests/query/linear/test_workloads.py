import numpy as np
import pytest
from scipy import sparse

import privopt as po
from privopt.query.linear import workloads
from privopt.query.linear.workloads import as_workload

q = po.query
rng = np.random.default_rng(0)


def all_ranges(cells):
    firsts, ends = np.triu_indices(cells + 1, 1)
    return (firsts[:, None] <= np.arange(cells)) & (np.arange(cells) < ends[:, None])


MATRICES = {
    "ranges": all_ranges(20),
    "steps": np.vstack([np.zeros(40), rng.normal(size=(9, 4)).repeat(10, axis=1), np.zeros(40)]),
    "dense": rng.normal(size=(30, 11)),
    "thin": rng.normal(size=(50, 300)) * (rng.random((50, 300)) < 0.02),
    "pairs": np.array([[0, 0, 0], [1, -2, 0], [0, 0, 3], [0, 0, 0]], np.int8),
    "separate": np.diag([1.0, 0, 3]),
}


def doubled(matrix):
    """CSR with every entry given as two halves, out of order."""
    half = sparse.csr_array(np.hstack([matrix, matrix]) / 2)
    return sparse.csr_array((half.data, half.indices % matrix.shape[1], half.indptr), matrix.shape)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(
    "form", [np.asfortranarray, np.ndarray.tolist, sparse.csc_matrix, sparse.coo_array, doubled]
)
def test_every_form_of_a_matrix_gives_its_arithmetic(name, form, monkeypatch):
    monkeypatch.setattr(workloads, "READ_BLOCK", 64)
    real = MATRICES[name].astype(float)
    (factor,) = as_workload(form(MATRICES[name])).factors
    root = np.random.default_rng(1).normal(size=(real.shape[1],) * 2)
    gram = factor.gram()
    assert np.allclose(np.diag(gram) if factor.separate else gram, real.T @ real)
    assert np.allclose(factor.answer(root), real @ root)
    assert np.allclose(factor.variances(root @ root.T), ((real @ root) ** 2).sum(axis=1))
    assert np.allclose(factor.variances(np.ones(len(root))), (real**2).sum(axis=1))
    assert np.allclose(factor.row(1), real[1])


def test_a_matrix_of_ranges_is_held_as_two_numbers_a_query():
    (factor,) = as_workload(all_ranges(64)).factors
    assert len(factor.entries) == 2 * factor.n_queries


def test_products_of_ranges_and_prefixes_match_their_matrices():
    parts = all_ranges(4), np.tri(3), MATRICES["pairs"]
    workload, cells = q.product(q.ranges(4), q.prefixes(3), parts[2]), rng.random(36)
    assert np.allclose(
        workload.answer(cells).ravel(), np.kron(np.kron(*parts[:2]), parts[2]) @ cells
    )
    for factor, part in zip(workload.factors, parts, strict=True):
        assert np.array_equal(factor.gram(), part.T.astype(float) @ part)


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ([[1, 2], [3]], "one entry for each cell"),
        ("ranges", "matrix of real numbers"),
        (np.ones((2, 2, 2)), "matrix of real numbers"),
        (np.ones((0, 3)), "matrix of real numbers"),
        ([[1, np.nan]], "finite"),
        (np.full((2, 9), np.inf), "finite"),
        (np.zeros((2, 9)), "all be 0"),
        (q.ranges(4097), "limit is 4,096"),
        (sparse.csr_array((1, 2**30)), "limit is 4,194,304"),
    ],
)
def test_a_bad_workload_is_refused(workload, message):
    with pytest.raises(po.InputError, match=message):
        q.plan(workload, rho=1)


@pytest.mark.parametrize("kind", [bool, np.int8, np.uint8, np.int64, np.uint64, np.float32])
@pytest.mark.parametrize("name", [*MATRICES, "vast"])
def test_exact_answers_do_not_depend_on_the_type_of_the_counts(name, kind):
    matrix = MATRICES.get(name, np.array([[1e30, 2, 1]]))
    counts = np.random.default_rng(0).integers(1, 128, matrix.shape[1]).astype(kind)
    expected = matrix.astype(float) @ counts.astype(float)
    assert as_workload(matrix).answer(counts) == pytest.approx(expected)
