import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.summaries.voronoi import VoronoiSummary

pytestmark = pytest.mark.usefixtures("seeded")
BUDGET = {"epsilon": 1, "delta": 1e-6}


def groups(people, dimension, k):
    rng = np.random.default_rng(0)
    centers = rng.uniform(-0.7, 0.7, (k, dimension))
    return centers[np.arange(people) % k] + rng.normal(0, 0.08, (people, dimension)), centers


def cube(dimension, half=1):
    return po.Box(np.full(dimension, -half), half)


def cost(rows, sites, power=2):
    return (cdist(rows, sites).min(axis=1) ** power).mean()


@pytest.mark.parametrize("delta", [1e-6, None])
@pytest.mark.parametrize("dimension", [4, 12, 70])
@pytest.mark.parametrize(("estimator", "power"), [(po.KMeans, 2), (po.KMedian, 1)])
def test_centres_cost_about_what_the_true_ones_do(estimator, power, dimension, delta):
    rows, truth = groups(30_000, dimension, 5)
    model = estimator(5, domain=cube(dimension), epsilon=2, delta=delta).fit(rows)
    assert cost(rows, model.cluster_centers_, power) < 1.03 * cost(rows, truth, power)
    assert sum(step.share for step in model.statement_.steps) == 1


@pytest.mark.parametrize("half", [100, 1e6])
def test_loose_bounds_cost_little(half):
    rows, truth = groups(30_000, 8, 5)
    found = po.KMeans(5, domain=cube(8, half), **BUDGET).fit(rows + half / 3).cluster_centers_
    assert cost(rows, found - half / 3) < 1.02 * cost(rows, truth)


def test_a_small_far_group_gets_a_centre():
    rows, _ = groups(40_000, 8, 4)
    rows /= 10
    rows[:150] += 0.8
    model, middle = po.KMeans(5, domain=cube(8), **BUDGET), rows[:150].mean(axis=0)[None]
    gaps = [cdist(model.fit(rows).cluster_centers_, middle).min() for _ in range(7)]
    assert np.median(gaps) < 0.2


@pytest.mark.parametrize("delta", [1e-6, None])
@pytest.mark.parametrize("dimension", [5, 45])
@pytest.mark.parametrize(("people", "value"), [(0, 0.0), (2, 0.3), (5000, 0.3), (5000, 1.0)])
def test_nobody_or_one_place_gives_an_ordinary_release(people, value, dimension, delta):
    rows, budget = np.full((people, dimension), value), {"epsilon": 1, "delta": delta}
    centers = po.KMeans(6, domain=cube(dimension), **budget).fit(rows).cluster_centers_
    assert centers.shape == (6, dimension)
    assert np.abs(centers).max() <= 1
    if people > 1000:
        assert cost(rows, centers) < 0.01
    release = po.coreset(rows, domain=cube(dimension), **budget)
    estimate = release.cost(centers)
    assert 0 <= estimate.low <= estimate.value <= estimate.high < np.inf


@pytest.fixture(scope="module", params=[6, 50])
def released(request):
    rows, truth = groups(20_000, request.param, 5)
    with po.testing.seeded_noise(0):
        return rows, truth, po.coreset(rows, domain=cube(request.param), **BUDGET)


def test_a_coreset_is_people_inside_the_domain_and_can_be_solved(released):
    rows, truth, release = released
    assert np.abs(release.points).max() <= 1
    assert release.weights.min() >= 0
    assert release.weights.sum() == pytest.approx(len(rows), rel=0.02)
    assert cost(rows, release.solve(5, "means").sites) < 1.05 * cost(rows, truth)


def test_intervals_hold_the_truth(released):
    rows, truth, release = released
    distances, radius = cdist(rows, truth).min(axis=1), 0.085 * rows.shape[1] ** 0.5
    for estimate, exact, tolerance in [
        (release.cost(truth), distances.mean(), 0.1),
        (release.cost(truth[:2], "means"), cost(rows, truth[:2]), 0.05),
        (release.compare(truth[:3], truth), cost(rows, truth[:3], 1) - distances.mean(), 0.05),
        (release.coverage(truth, radius), (distances <= radius).mean(), 0.3),
    ]:
        assert estimate.low <= exact <= estimate.high
        assert estimate.value == pytest.approx(exact, rel=tolerance)


def test_a_saved_coreset_answers_alike(released, tmp_path):
    _, truth, release = released
    release.save(tmp_path / "saved")
    opened = po.load(tmp_path / "saved")
    assert np.array_equal(opened.points, release.points)
    assert opened.cost(truth) == release.cost(truth)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("cells", lambda cells: cells + 1),
        ("weights", np.negative),
        ("offsets", lambda offsets: offsets * np.nan),
        ("axes", lambda axes: axes[1:]),
        ("knots", np.flip),
        ("knot_counts", lambda counts: counts[1:]),
        ("credibility", lambda values: values.astype(np.float32)),
    ],
)
def test_damaged_arrays_are_refused(released, name, damage):
    summary = released[2].summary
    arrays = summary.to_arrays()
    with pytest.raises(ValueError, match=r"not a model|An array has"):
        VoronoiSummary.from_arrays(summary.domain, arrays | {name: damage(arrays[name])})


def test_a_cloud_in_very_many_dimensions_keeps_its_size():
    rows = np.random.default_rng(0).normal(0.03, 0.02, (1000, 200))
    release = po.coreset(rows, domain=po.Ball(np.zeros(200), 1), rho=1)
    middle = rows.mean(axis=0)[None]
    assert release.cost(middle).value == pytest.approx(cost(rows, middle, 1), rel=0.05)


def test_a_coreset_keeps_many_groups_apart_beyond_the_leading_axes():
    rows, truth = groups(32_000, 100, 32)
    sites = po.coreset(rows, domain=cube(100), **BUDGET).solve(32, "means").sites
    assert cost(rows, sites) < 1.1 * cost(rows, truth)
