import numpy as np
import pytest
from scipy import optimize

import privopt as po
from privopt.query.linear import projection
from privopt.query.linear.projection import GramMetric

q = po.query
rng = np.random.default_rng(0)
ENDS = np.sort(rng.integers(24, size=(30, 2)))
SOME_RANGES = (ENDS[:, :1] <= np.arange(24)) & (np.arange(24) <= ENDS[:, 1:])
WORKLOADS = {
    "ranges by prefixes": q.product(q.ranges(5), q.prefixes(7)),
    "prefixes by ranges": q.product(q.ranges(7), q.prefixes(5)),
    "three axes": q.product(q.ranges(3), q.ranges(4), q.prefixes(3)),
    "short axes": q.product(q.ranges(2), q.prefixes(1), q.ranges(1), q.prefixes(2)),
    "weighted lines": q.product(q.ranges(6), np.diag([0, 1, 2])),
    "listed prefixes": q.product(np.tri(12)[::2], np.tri(4)),
    "listed ranges": q.product(SOME_RANGES, rng.random((3, 2))),
    "no runs": q.product(np.tri(4), rng.random((6, 5))),
}


def as_matrix(workload):
    cells = np.eye(np.prod(workload.shape))
    return np.column_stack([workload.answer(cell).ravel() for cell in cells])


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_the_metric_is_the_mean_squared_answer(workload):
    metric, cells = GramMetric(workload), np.random.default_rng(1).normal(size=workload.shape)
    point = metric.place(cells)
    assert metric.cells(point) == pytest.approx(cells)
    assert np.vdot(metric.summing(point.shape), point) == pytest.approx(cells.sum())
    assert metric.squared(point) == pytest.approx(np.mean(workload.answer(cells) ** 2))


@pytest.mark.parametrize("total", [None, 3.0, 500.0])
@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_every_kind_of_axis_matches_least_squares(workload, total):
    noisy, matrix = np.random.default_rng(2).normal(0.5, 2, workload.shape), as_matrix(workload)
    rows, wanted = matrix, matrix @ noisy.ravel()
    if total is not None:
        rows, wanted = np.vstack([rows, np.full(noisy.size, 1e6)]), np.append(wanted, 1e6 * total)
    valid = projection.nearest_valid(workload, noisy, total, 1.0)
    assert valid.min() >= 0
    # The nnls of SciPy 1.14 squares the condition number, which the total's row makes large.
    best = optimize.lsq_linear(rows, wanted, (0, np.inf), "bvls", tol=1e-15).x
    assert np.abs(matrix @ (valid.ravel() - best)).max() < 0.02


@pytest.mark.usefixtures("seeded")
def test_the_fewest_rounds_help_a_grid_that_is_mostly_empty(monkeypatch):
    monkeypatch.setattr(projection, "WORK", 1)
    workload, counts = q.product(q.prefixes(200), q.prefixes(200)), np.zeros((200, 200))
    counts[90:110, 60:80] = np.random.default_rng(0).poisson(50, (20, 20))
    release, truth = q.plan(workload, rho=0.5).release(counts), workload.answer(counts)
    errors = [np.linalg.norm(one.answers - truth) for one in (release.project(), release)]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("known", [True, False])
def test_a_few_queries_about_a_few_crowded_cells_keep_their_accuracy(known, monkeypatch):
    monkeypatch.setattr(projection, "MOST_ROUNDS", 1000)
    rng, counts = np.random.default_rng(0), np.zeros((60, 60))
    workload = q.product(*rng.integers(2, size=(2, 10, 60)))
    counts.flat[rng.choice(counts.size, 8)] = 100_000
    release = q.plan(workload, rho=0.5).release(counts)
    errors = release.project(counts.sum() if known else None).answers - workload.answer(counts)
    assert np.sqrt(np.mean(errors**2)) < 1.3 * release.rmse


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 1}])
def test_noise_where_no_query_looks_stays_out_of_the_answers(budget):
    rng = np.random.default_rng(0)
    workload, counts = q.product(*rng.integers(2, size=(4, 2, 7))), rng.poisson(20, (7,) * 4)
    release, truth = q.plan(workload, **budget).release(counts), workload.answer(counts)
    errors = [np.linalg.norm(one.answers - truth) for one in (release.project(), release)]
    assert errors[0] < 1.01 * errors[1]
