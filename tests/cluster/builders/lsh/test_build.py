import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.testing import seeded_noise

BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 3}]


def blobs(dimension, people=20_000, k=5):
    rng = np.random.default_rng(dimension)
    middles = rng.uniform(-0.8, 0.8, (k, dimension))
    rows = rng.normal(middles[rng.integers(k, size=people)], 0.03)
    return rows, middles, po.Box(-np.ones(dimension), 1)


def cost(rows, sites, power=2):
    return (cdist(rows, sites).min(axis=1) ** power).mean()


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("dimension", [1, 2, 12])
@pytest.mark.parametrize(("estimator", "power"), [(po.KMeans, 2), (po.KMedian, 1)])
def test_separate_clusters_are_found(estimator, power, dimension, budget):
    rows, middles, box = blobs(dimension)
    with seeded_noise(0):
        model = estimator(5, domain=box, method="lsh", **budget).fit(rows)
    assert cost(rows, model.cluster_centers_, power) < 1.1 * cost(rows, middles, power)


def test_the_median_is_not_the_mean():
    rows = np.random.default_rng(0).exponential(1, (20_000, 1))
    with seeded_noise(0):
        model = po.KMedian(1, domain=po.Box([0], 20), method="lsh", rho=1).fit(rows)
    assert model.cluster_centers_.item() == pytest.approx(np.log(2), abs=0.1)


@pytest.mark.parametrize("people", [0, 3, 5000])
def test_people_in_one_place_still_get_k_centres(people):
    with seeded_noise(0):
        model = po.KMeans(7, domain=po.Ball([0, 0], 1), method="lsh", epsilon=1e6)
        centers = model.fit(np.full((people, 2), 0.3)).cluster_centers_
    assert centers.shape == (7, 2)
    assert np.linalg.norm(centers, axis=1).max() <= 1 + 1e-9
    assert not people or cost(np.full((1, 2), 0.3), centers, 1) < 1e-3


@pytest.mark.parametrize("dimension", [2, 12])
def test_a_saved_coreset_solves_and_its_intervals_cover(dimension, tmp_path):
    rows, middles, box = blobs(dimension)
    with seeded_noise(0):
        po.coreset(rows, domain=box, method="lsh", **BUDGETS[0]).save(tmp_path / "saved")
    released = po.load(tmp_path / "saved")
    assert released.weights.sum() == pytest.approx(len(rows), rel=0.02)
    assert cost(rows, released.solve(5, "means").sites) < 1.15 * cost(rows, middles)
    for sites in (middles, middles[:2], middles + 0.1):
        estimate, truth = released.cost(sites), cost(rows, sites, 1)
        assert estimate.low <= truth <= estimate.high
        assert estimate.value == pytest.approx(truth, rel=0.1)
        reached = released.coverage(sites, truth)
        assert reached.low <= (cdist(rows, sites).min(axis=1) <= truth).mean() <= reached.high


def test_the_parts_make_the_paper_s_algorithm_under_one_ledger(tmp_path):
    rows, middles, box = blobs(6)
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=4, delta=1e-6)
    usual = {"domain": box, "ledger": ledger}
    with seeded_noise(0):
        found = po.lsh.candidates(rows, 30, share=0.5, **usual)
        choice = po.lsh.local_search(rows, found.points, 5, share=0.25, **usual)
        released = po.lsh.coreset_around(rows, found.points[choice.chosen], share=0.25, **usual)
    assert len(found.points) <= 30
    # The poster's goal: a candidate within about a cluster's own size of each cluster.
    assert cdist(middles, found.points).min(axis=1).max() < 0.03 * np.sqrt(6)
    assert cost(rows, released.points) < 2 * cost(rows, middles)
    truth = np.bincount(cdist(rows, released.points).argmin(axis=1))
    assert released.weights == pytest.approx(truth, rel=0.02)
    assert released.statement.ledger.spent == pytest.approx(1)


def test_a_misspelt_argument_is_refused():
    with pytest.raises(TypeError, match="epsilom"):
        po.lsh.candidates(np.zeros((1, 1)), 3, domain=po.Box([0], 1), epsilom=1)
