from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import privopt as po
from privopt.query.linear.mechanism import exact_product
from privopt.query.linear.strategy import ONE, Strategy

pytestmark = pytest.mark.usefixtures("seeded")
q = po.query
rng = np.random.default_rng(0)
GRID = np.linspace(0, 1, 40)
AWKWARD = {
    "wide": rng.random((5, 30)) < 0.4,
    "ill-conditioned": np.abs(GRID[:, None] - GRID),
    "uneven": rng.random((20, 20)) * np.logspace(-4, 0, 20),
    "idle cells": np.hstack([np.tri(6), np.zeros((6, 3))]),
    "tiny": 1e-30 * np.tri(8),
    "one cell": np.array([[2.0]]),
}


def test_all_ranges_on_1024_cells_reach_the_optimum():
    plan = q.plan(q.ranges(1024), rho=0.5)
    assert 3.492 < plan.lower_bound <= plan.rmse < 3.516


def test_laplace_strategies_match_the_published_search():
    assert q.plan(q.ranges(256), epsilon=1).rmse < 8.08
    assert q.plan(q.prefixes(256), epsilon=1).rmse < 7.41
    assert q.plan(np.ones(50), epsilon=1).rmse == pytest.approx(np.sqrt(2), rel=2e-3)


@pytest.mark.parametrize("workload", AWKWARD.values(), ids=AWKWARD)
def test_the_bound_is_tight_and_answers_are_unbiased(workload):
    plan = q.plan(workload, rho=0.5)
    assert plan.lower_bound <= plan.rmse <= 1.001 * plan.lower_bound
    counts = np.arange(workload.shape[1]) % 3 * 10**8
    for release in plan.release(counts), q.plan(workload, epsilon=1).release(counts):
        assert (np.abs(release.answers - workload @ counts) <= 6 * release.deviations).all()


def test_the_bound_matches_a_known_optimum():
    """All two-way marginals of sizes 2, 3 and 4 have a total squared error of 50.8504."""
    tables = [
        np.kron(np.kron(*parts[:2]), parts[2])
        for left_out in (2, 3, 4)
        for parts in [[np.ones((1, n)) if n == left_out else np.eye(n) for n in (2, 3, 4)]]
    ]
    plan = q.plan(np.vstack(tables), rho=0.5)
    assert 26 * plan.lower_bound**2 == pytest.approx(50.8504, abs=1e-4)


def test_epsilon_with_delta_takes_the_better_noise():
    few = q.plan(q.ranges(32), epsilon=1, delta=1e-6)
    assert (few.noise, few.rmse) == ("laplace", q.plan(q.ranges(32), epsilon=1).rmse)
    assert few.release(np.zeros(32)).statement.delta is None
    wide = q.plan(q.product(*[q.prefixes(64)] * 3), epsilon=1, delta=1e-6)
    assert wide.noise == "gaussian"


@pytest.mark.parametrize("budget", [{"rho": 0.1}, {"epsilon": 0.5}])
def test_predicted_errors_match_measured_ones(budget):
    workload = q.product(q.prefixes(40), sparse.identity(200), [[1, 1], [1, -1]])
    counts, plan = np.random.default_rng(1).poisson(5, workload.shape), q.plan(workload, **budget)
    releases = [plan.release(counts) for _ in range(5)]
    errors = np.array(releases) - workload.answer(counts)
    assert releases[0].rmse == pytest.approx(plan.rmse, rel=1e-6)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(plan.rmse, rel=0.04)
    assert np.allclose(errors.std(axis=(0, 2)), releases[0].deviations[:, 0], rtol=0.15)
    value, _, high = releases[0].count(slice(7), 3)
    assert value == pytest.approx(releases[0].answers[6, 3, 0])
    assert 1.959 < (high - value) / releases[0].deviations[6, 3, 0] < 2.121


def test_the_product_is_exact_at_the_largest_counts():
    first, second = (rng.integers(-ONE, ONE + 1, shape, np.int32) for shape in [(5, 4), (3, 3)])
    counts = rng.integers(2**62 // 24, size=(4, 2, 3))
    found = exact_product(counts, [Strategy(4, first), Strategy(2, None), Strategy(3, second)])
    whole = np.kron(np.kron(first.astype(object), np.eye(2, dtype=int)), second.astype(object))
    exact = whole @ counts.ravel().astype(object) * Fraction(1, ONE**2)
    assert np.abs(found.ravel().astype(object) - exact).max() < 0.500001


def test_a_table_counts_each_person_once(tmp_path):
    schema = po.Schema({"age": po.Bins([0, 18, 65, 120]), "sex": ["F", "M"]})
    table = pd.DataFrame({"sex": list("FFMMx"), "who": [1, 1, 2, 3, 4], "age": [9, 30, 70, 70, 5]})
    table.to_csv(tmp_path / "people.csv", index=False)
    plan = q.plan(q.product(q.ranges(3), np.eye(2)), rho=1e10)
    for data in table, tmp_path / "people.csv":
        release = plan.release(data, schema=schema, person="who")
        assert np.allclose(release.histogram, [[0.5, 0], [0.5, 0], [0, 2]], atol=1e-3)
    assert release.ask({"sex": "F", "age": ["[0, 18)"]}).value == pytest.approx(0.5, abs=1e-3)
    with pytest.raises(po.InputError, match="no label 'f'"):
        release.ask({"sex": "f"})
    with pytest.raises(po.InputError, match="each of the 3 x 2 cells"):
        release.ask(np.ones((2, 3)))
    with pytest.raises(po.InputError, match="in that order"):
        plan.release(table, schema=schema.select(["sex", "age"]), person="who")
    with pytest.raises(po.UnusableDataError):
        plan.release(table.assign(sex="female"), schema=schema, person="who")


@pytest.mark.parametrize(
    "data", [[1, 2], [1, 2, -1], [0.2, 0.3, 0.5], [1, 2, np.nan], [2**33] * 3, "a.csv", ["1"] * 3]
)
def test_a_bad_histogram_costs_nothing(data, ledger):
    with pytest.raises(po.InputError):
        q.plan(q.ranges(3), rho=0.01).release(data, ledger=ledger)
    assert ledger.spent == 0


def test_each_release_charges_the_ledger_and_planning_does_not(ledger):
    plan = q.plan(q.ranges(3), ledger=ledger, share=0.4)
    assert ledger.spent == 0
    assert plan.release([1, 2, 3]).rmse == pytest.approx(plan.rmse, rel=1e-6)
    plan.release([1, 2, 3])
    assert ledger.spent == pytest.approx(0.8)
    with pytest.raises(po.BudgetExceededError):
        plan.release([1, 2, 3])


@pytest.mark.parametrize("total", [0, 40])
@pytest.mark.parametrize(
    "workload",
    [
        q.ranges(12),
        q.prefixes(12),
        q.product(np.eye(12)),
        q.product(np.diag(np.arange(12))),
        q.product(q.ranges(4), q.prefixes(3)),
        q.product(rng.random((5, 12))),
    ],
)
def test_projection_finds_the_nearest_valid_histogram(workload, total):
    counts = np.zeros(12)
    counts[3] = total
    release = q.plan(workload, rho=0.01).release(counts)
    valid, truth = release.project(total), workload.answer(counts)
    matrix = np.column_stack([workload.answer(cell).ravel() for cell in np.eye(12)])
    heavy = np.vstack([matrix, np.full(12, 1e6)]), np.append(release.answers, 1e6 * total)
    best = matrix @ optimize.nnls(*heavy)[0]
    assert valid.histogram.min() >= 0
    assert valid.histogram.sum() == pytest.approx(total)
    assert np.abs(valid.answers.ravel() - best).max() < 0.01 * release.rmse
    assert np.linalg.norm(valid.answers - truth) < np.linalg.norm(release.answers - truth)


def test_projection_uses_the_noisy_total_only_if_it_was_measured():
    release = q.plan(np.eye(50), rho=0.1).release(np.arange(50) // 48 * 500)
    assert release.project().count() == pytest.approx(release.count().value)
    partial = q.plan([[1, -1, 0], [0, 1, -1]], rho=0.1)
    for release in (partial.release([50, 20, 0]) for _ in range(6)):
        assert np.allclose(release.project().answers, release.answers, atol=0.05)


def test_releases_are_saved_whole(tmp_path):
    release = q.plan(q.product(q.ranges(5), np.tri(16), np.eye(2)), rho=1).release(np.ones(160))
    for one in release.project(), release:
        one.save(tmp_path / "x.release")
        loaded = po.load(tmp_path / "x.release")
        assert np.array_equal(loaded.answers, one.answers)
        assert loaded.count(slice(1, 3)) == one.count(slice(1, 3))
    assert np.array_equal(loaded.deviations, release.deviations)


@pytest.mark.parametrize(
    "spans", [(), (-1,), (slice(1, 5), 2), (slice(None, None, 2), slice(1, 3))]
)
@pytest.mark.parametrize("workload", [q.product(q.ranges(6), np.eye(3)), q.prefixes(18)])
def test_a_box_is_counted_as_its_weights_are(workload, spans):
    people, box = np.random.default_rng(0).integers([6, 3], size=(500, 2)), np.zeros((6, 3))
    box[spans] = 1
    release = q.plan(workload, rho=1).release(people, schema={"a": 6, "b": 3})
    assert release.count(*spans) == pytest.approx(release.ask(box))
    assert release.project().count(*spans) == pytest.approx(release.project().ask(box))


@pytest.mark.parametrize("budget", [{"rho": 0.5}, {"epsilon": 1}])
def test_summing_over_many_axes_keeps_the_stated_error(budget):
    workload = q.product(*[np.ones((1, 3))] * 7, np.eye(2))
    plan, counts = q.plan(workload, **budget), np.full(workload.shape, 5)
    releases = [plan.release(counts) for _ in range(60)]
    errors = [release.answers - workload.answer(counts) for release in releases]
    assert np.std(errors) == pytest.approx(plan.rmse, rel=0.3)
    assert plan.rmse < 1.2 * plan.lower_bound
    total, asked = releases[0].count(), releases[0].ask(np.ones(workload.shape))
    assert asked == pytest.approx(total, abs=0.1)
