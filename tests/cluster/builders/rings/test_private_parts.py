import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import privopt as po
from privopt.numerics.clustering import solve_sites

pytestmark = pytest.mark.usefixtures("seeded")
ROOMY = {"epsilon": 20, "delta": 1e-6}


def cube(dimension):
    return po.Box(np.zeros(dimension), 1)


def towns(dimension, people=20_000):
    """Three towns of very different sizes and widths."""
    rng = np.random.default_rng(dimension)
    town = rng.choice(3, people, p=[0.85, 0.12, 0.03])
    middles, widths = np.array([0.2, 0.55, 0.9]), np.array([0.01, 0.04, 0.003])
    return rng.normal(middles[town, None], widths[town, None], (people, dimension)).clip(0, 1)


def cost(points, sites, power, weights=1):
    return (weights * KDTree(sites).query(points)[0] ** power).sum()


def best(points, k, power):
    return solve_sites(points, np.ones(len(points)), k, power=power, rng=np.random.default_rng(0))


@pytest.mark.parametrize("budget", [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 4}], ids=str)
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_net_meets_every_heavy_box(dimension, budget):
    points, fraction = towns(dimension), 0.1
    net = po.rings.weak_net(points, fraction, domain=cube(dimension), **budget).points
    assert len(net) <= 20**dimension
    # The smallest cubes around people that hold the fraction are the hardest to meet.
    for middle in points[:100]:
        reach = np.quantile(np.abs(points - middle).max(axis=1), fraction)
        assert np.abs(net - middle).max(axis=1).min() <= reach


def test_the_net_finds_one_city_in_the_world():
    points = np.random.default_rng(0).normal([-74, 40.7], 0.1, (20_000, 2))
    world = po.Region(west=-180, south=-90, east=180, north=90)
    net = po.rings.weak_net(points, 0.5, domain=world, epsilon=1).points
    quantiles = np.quantile(points, [1 / 8, 7 / 8], axis=0)
    assert np.array([net.min(axis=0), net.max(axis=0)]) == pytest.approx(quantiles, abs=0.02)


@pytest.mark.parametrize("dimension", [1, 2])
def test_bicriteria_centres_cost_at_most_four_times_the_best(dimension):
    # One net cannot find the small, far town, which would cost far more than the bound.
    rng = np.random.default_rng(0)
    points = rng.normal(np.repeat([0.1, 0.9], [19_900, 100])[:, None], 3e-4, (20_000, dimension))
    bound, domain = 4 * cost(points, np.outer([0.1, 0.9], np.ones(dimension)), 1), cube(dimension)
    centers = po.rings.bicriteria(points, 2, domain=domain, epsilon=200, delta=1e-6).points
    assert cost(points, centers, 1) <= bound
    assert cost(points, po.rings.weak_net(points, 1 / 16, domain=domain, **ROOMY).points, 1) > bound
    assert len(centers) <= 32**dimension * np.log2(len(points))


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("gamma", [0.1, 0.5])
def test_every_cost_is_within_gamma_plus_an_additive_error(dimension, gamma):
    points, rng = towns(dimension), np.random.default_rng(0)
    release = po.rings.ring_coreset(points, 3, gamma=gamma, domain=cube(dimension), rho=1e4)
    placements = [best(points, 3, 1), *rng.random((10, 3, dimension)), *rng.choice(points, (10, 3))]
    noise = 3 * np.linalg.norm(release.summary.deviations)
    for power in (1, 2):
        for sites in placements:
            true = cost(points, sites, power)
            error = abs(cost(release.points, sites, power, release.weights) - true)
            assert error <= gamma * true + noise * dimension ** (power / 2)


def test_intervals_on_a_line_grow_geometrically():
    points = np.random.default_rng(0).laplace(0.5, 0.002, (20_000, 1))
    cells = po.rings.ring_coreset(points, 1, gamma=0.25, domain=cube(1), **ROOMY).summary
    distances = np.abs(cells.points[:, 0] - 0.5)
    outer = np.sort(distances[(distances > 0.04) & (cells.points[:, 0] > 0.5)])
    assert (outer[-1] / outer[0]) ** (1 / (len(outer) - 1)) == pytest.approx(1.25, abs=0.15)


@pytest.mark.parametrize("budget", [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}], ids=str)
def test_the_method_clusters_and_its_coreset_answers(budget, blobs, blob_centers, square, tmp_path):
    options = {"domain": square, "method": "rings", **budget}
    for kind in (po.KMeans, po.KMedian):
        found = kind(3, **options).fit(blobs).cluster_centers_
        assert cdist(blob_centers, found).min(axis=1).max() < 0.015
    po.coreset(blobs, **options).save(tmp_path / "rings.coreset")
    release = po.load(tmp_path / "rings.coreset")
    assert release.weights.sum() == pytest.approx(len(blobs), rel=0.03)
    sites = release.solve(3).sites
    _, low, high = release.cost(sites)
    assert low <= cost(blobs, sites, 1) / len(blobs) <= high
    assert release.compare(sites, sites[:2]).verdict == "a is better"


def test_its_coreset_draws_a_report(blobs, square, tmp_path):
    po.coreset(blobs, domain=square, epsilon=0.1, method="rings").report(tmp_path / "a.html", k=3)
    assert "<html" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("objective", ["median", "means"])
def test_the_exponential_mechanism_finds_an_exact_coreset(objective, square):
    places = np.array([[1, 1], [3, 7], [7, 5]]) / 8
    points = places.repeat([2000, 1000, 1000], axis=0)
    release = po.rings.exponential_coreset(
        points, 2, objective, side=4, size=4, domain=square, epsilon=2
    )
    assert release.points == pytest.approx(places)
    assert release.weights == pytest.approx([2000, 1000, 1000], rel=0.02)


@pytest.mark.parametrize(
    ("name", "arguments", "dimension", "remedy"),
    [
        ("weak_net", {"fraction": 0.001}, 3, "fraction must be from"),
        ("weak_net", {"fraction": 2}, 1, "fraction must be from"),
        ("bicriteria", {"k": 2}, 4, "at most 3 columns"),
        ("bicriteria", {"k": 0}, 2, "whole number"),
        ("ring_coreset", {"k": 2, "gamma": 1e-3}, 2, "gamma must be from"),
        ("exponential_coreset", {"k": 2, "side": 4, "size": 8}, 2, "Lower side"),
        ("exponential_coreset", {"k": 2, "side": 900, "size": 900}, 4000, "Lower side"),
        ("exponential_coreset", {"k": 5, "side": 2, "size": 2}, 2, "Raise side"),
        ("exponential_coreset", {"k": 1, "side": 1, "size": 2}, 99, "at least 2"),
    ],
)
def test_requests_out_of_reach_are_refused_unread(name, arguments, dimension, remedy, unreadable):
    with pytest.raises(po.InputError, match=remedy):
        getattr(po.rings, name)(unreadable, **arguments, domain=cube(dimension), epsilon=1)
