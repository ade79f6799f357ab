"""More budget loses no accuracy, and intervals hold once the noise is below the rounding."""

import numpy as np
import pytest

import privopt as po

q = po.query
pytestmark = pytest.mark.usefixtures("seeded")
largest = pytest.mark.parametrize(
    "budget", [{"epsilon": 1e12}, {"epsilon": 1e12, "delta": 1e-6}, {"rho": 1e12}]
)


@largest
def test_intervals_allow_for_the_rounding_of_a_persons_weight(budget):
    rows, people, schema = np.zeros((7000, 1)), np.arange(7000) // 7, {"a": 2}
    tables = q.marginals(rows, schema, k=1, person=people, **budget)
    planned = q.plan(q.ranges(2), **budget).release(rows, schema=schema, person=people)
    for _, low, high in tables.total, next(tables.table("a").rows())[1:], planned.count(0):
        assert low <= 1000 <= high < low + 0.01


def test_online_intervals_allow_for_the_rounding_of_a_querys_weights():
    counts, queries = np.arange(8) * 1000, np.random.default_rng(0).random((20, 8))
    session, guesser = q.session(counts, epsilon=1e12), q.multiplicative_weights(counts, rho=1e12)
    for ask in lambda query: session.ask(query, rmse=1e-8), guesser.ask:
        _, low, high = np.transpose([ask(query) for query in queries])
        assert ((low <= queries @ counts) & (queries @ counts <= high)).all()


def test_distances_allow_for_the_rounding_of_places():
    points, asked = np.random.default_rng(0).beta(2, 5, (500, 1)), np.linspace(0, 1, 33)[:, None]
    _, low, high = q.distances(points, domain=po.Box(0, 1), epsilon=1e12).means(asked).T
    truth = np.abs(asked - points.T).mean(axis=1)
    assert ((low <= truth) & (truth <= high)).all()


def test_the_updates_of_multiplicative_weights_last():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(5000, rng.dirichlet(np.full(256, 0.1))).reshape(16, 16)
    guesser = q.multiplicative_weights(counts, updates=40, rho=1e12)
    for query in rng.random((300, 256)) < 0.5:
        guesser.ask(query)
    assert guesser.updates_left


@largest
def test_pca_takes_no_wider_a_radius_than_the_people_need(budget):
    rows = np.random.default_rng(0).normal(size=(1000, 3)) + 50
    for _ in range(4):
        model = po.PCA(domain=po.Box(np.zeros(3), 1e5), **budget).fit(rows)
        assert model.radius_ < 1.1 * np.linalg.norm(rows - rows.mean(axis=0), axis=1).max()


@pytest.mark.parametrize(
    ("budget", "error"),
    [({"epsilon": 1, "delta": 1e-6}, 0.3), ({"epsilon": 10}, 0.1), ({"rho": 1e12}, 0.001)],
)
def test_pca_finds_the_people_who_vary_among_rows_of_zeros(budget, error):
    rng = np.random.default_rng(0)
    rows = (rng.random((20_000, 3)) < 0.05) * rng.normal(size=(20_000, 3)) * [5, 3, 1]
    model = po.PCA(1, domain=po.Box([-30] * 3, 30), **budget)
    found = [model.fit(rows).explained_variance_[0] for _ in range(5)]
    assert found == pytest.approx([rows[:, 0].var()] * 5, rel=error)


def test_pca_reports_heavy_clipping_and_a_spread_that_rounding_hides():
    rng = np.random.default_rng(0)
    model = po.PCA(domain=po.Box([-1e4] * 2, 1e4), epsilon=1e12)
    model.fit(rng.normal(size=(1000, 2)) * [1000, 0.05])
    assert "Only 1 of the 2" in model.statement_.findings[0]
    assert f"{model.radius_:.4g} from the mean" in model.statement_.rules[-1]
    model.set_params(epsilon=1).fit(rng.lognormal(0, 2, (3000, 2)))
    assert "people were clipped" in model.statement_.findings[-1]


@largest
def test_low_rank_reaches_the_best_matrix(budget):
    matrix = np.random.default_rng(0).normal(size=(300, 300))
    found = q.low_rank(matrix, 2, sensitivity=1, **budget)
    assert found.s == pytest.approx(np.linalg.svd(matrix)[1][:2], rel=0.01)


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"epsilon": 1e12}])
@pytest.mark.parametrize("mean", [5, -0.03])
def test_loose_bounds_do_not_round_an_aggregate_away(budget, mean):
    values = np.random.default_rng(0).normal(mean, abs(mean) / 10, 5000)
    found = q.aggregate(np.mean, values, bounds=(-1e6, 1e6), **budget)
    assert found.value == pytest.approx(mean, rel=0.01)
    assert not found.statement.findings
    assert "one of the bounds" in repr(q.aggregate(np.mean, values, bounds=(6, 9), **budget))
