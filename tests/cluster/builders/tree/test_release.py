"""The tree through the public interface, on generated data."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

import privopt as po
from privopt.cluster.summaries.tree import TreeSummary

pytestmark = pytest.mark.usefixtures("seeded")
BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}]


def groups(dimension, each=3000, spread=0.03):
    """People in four groups within the unit cube, and the groups' centres."""
    centers = np.array([[0.1, 0.3, 0.6], [0.35, 0.8, 0.2], [0.6, 0.2, 0.3], [0.85, 0.6, 0.7]])
    centers = centers[:, :dimension]
    return np.random.default_rng(0).normal(centers.repeat(each, axis=0), spread), centers


def excess(points, sites, best):
    ours, least = (np.mean(cKDTree(given).query(points)[0] ** 2) for given in (sites, best))
    return ours / least - 1


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_sites_are_nearly_as_good_as_the_true_centres(dimension, budget):
    points, centers = groups(dimension)
    options = {"domain": po.Box([0] * dimension, 1), **budget}
    released = po.coreset(points, **options)
    assert excess(points, released.solve(4, "means").sites, centers) < 0.02
    assert released.weights.sum() == pytest.approx(len(points), rel=0.02)
    for estimator in (po.KMeans, po.KMedian):
        model = estimator(4, **options).fit(points)
        assert excess(points, model.cluster_centers_, centers) < 0.005
        assert sum(step.share for step in model.statement_.steps) == 1


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_town_is_found_inside_the_whole_world(budget):
    world = po.Region(west=-180, south=-90, east=180, north=90)
    points, centers = (0.1 * values + [151, -34] for values in groups(2))
    model = po.KMeans(4, domain=world, **budget).fit(points)
    assert excess(*map(world.embed, (points, model.cluster_centers_, centers))) < 0.01


def test_a_small_far_group_keeps_its_site():
    points, centers = groups(2)
    points = np.vstack([points, 700 + points[:300]])
    model = po.KMeans(5, domain=po.Box([0, 0], 1000), **BUDGETS[0]).fit(points)
    assert excess(points, model.cluster_centers_, [*centers, 700 + centers[0]]) < 0.1


@pytest.mark.parametrize("budget", BUDGETS)
def test_small_towns_far_apart_are_each_pinned_down(budget):
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 1, (6, 2))
    points = rng.normal(centers.repeat([20_000, 3000, 2000, 1500, 1000, 1000], axis=0), 3e-4)
    released = po.coreset(points, domain=po.Box([0, 0], 1), **budget)
    near = np.linalg.norm(released.points[:, None] - centers, axis=2).min(axis=1) < 1.5e-3
    assert released.weights[near].sum() > 0.97 * len(points)


def test_points_stay_inside_a_ball():
    points = np.random.default_rng(0).normal(size=(5000, 3))
    released = po.coreset(points, domain=po.Ball([0, 0, 0], 1), epsilon=1)
    assert np.linalg.norm(released.points, axis=1).max() <= 1 + 1e-12


def test_rectangles_tile_a_region_across_the_antimeridian():
    region = po.Region(west=179.5, south=0, east=-179.5, north=1)
    released = po.coreset(groups(2)[0] + [179.5, 0], domain=region, epsilon=1)
    lower, upper, people = released.summary.rectangles()
    assert (upper - lower).min() > 0
    assert (upper - lower).prod(axis=1).sum() == pytest.approx(1)
    assert people.sum() == pytest.approx(released.weights.sum())
    assert people[lower[:, 0] > 179.999].sum() == pytest.approx(6000, rel=0.03)


@pytest.mark.parametrize("epsilon", [1e-3, 1, 1e4])
@pytest.mark.parametrize(
    "points", [np.empty((0, 2)), np.array([[0, 1], [np.nan, 1]]), np.ones((5000, 2))]
)
@pytest.mark.parametrize("domain", [po.Box([0, 0], 1), po.Box([0, 1], 1)])
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_an_ordinary_release(points, domain, epsilon):
    released = po.coreset(points, domain=domain, epsilon=epsilon)
    sites = po.KMeans(3, domain=domain, epsilon=epsilon).fit(points).cluster_centers_
    value, low, high = released.cost(sites)
    assert 0 <= low <= value <= high < 3
    assert sites.shape == (3, 2)
    TreeSummary.from_arrays(domain, released.summary.to_arrays())


def test_a_loaded_release_gives_the_same_answers(blobs, blob_centers, square, tmp_path):
    released = po.coreset(blobs, domain=square, epsilon=1)
    released.save(tmp_path / "saved")
    loaded = po.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.points, released.points)
    assert loaded.cost(blob_centers) == released.cost(blob_centers)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("lower", lambda array: array[:, :1]),
        ("upper", lambda array: array + 1),
        ("counts", lambda array: array * np.nan),
        ("counts", lambda array: array[1:]),
        ("count_deviations", lambda array: -array),
        ("points", lambda array: array + 2),
        ("points", lambda array: array.astype(np.float32)),
        ("weights", lambda array: -array),
        ("weights", lambda array: 0 * array),
        ("weights", lambda array: array[0]),
        ("weights", lambda array: 1e200 * array),
        ("tilts", lambda array: array + 2),
        ("located", lambda array: array.astype(np.float64)),
    ],
)
def test_arrays_that_no_release_holds_are_refused(blobs, square, name, spoil):
    arrays = po.coreset(blobs, domain=square, epsilon=0.2).summary.to_arrays()
    with pytest.raises(ValueError, match=r"shape|leaves|range|outside"):
        TreeSummary.from_arrays(square, arrays | {name: spoil(arrays[name])})
