from itertools import combinations, product

import numpy as np
import pytest
from by_hand import OBJECTIVES, coreset_of, cost_at, cost_of, scattered
from pyproj import Geod
from scipy.spatial.distance import cdist

import privopt as po
from privopt.siting.search import continuous

WORLD = po.Region(west=-180, south=-90, east=180, north=90)


def geodesic_km(points, sites):
    pairs = np.array([[*point, *site] for point in points for site in sites])
    return Geod(ellps="WGS84").inv(*pairs.T)[2].reshape(len(points), -1) / 1000


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("seed", range(2))
def test_free_sites_match_the_best_pair_on_a_grid(objective, seed):
    coreset, _, existing = scattered(seed, points=25)
    existing, goal = existing[:seed], OBJECTIVES[objective]
    grid = cdist(list(product(np.linspace(0.5, 9.5, 10), repeat=2)), coreset.points)
    held = cdist(existing, coreset.points).min(axis=0, initial=np.inf)
    best = min(
        cost_of(np.minimum(np.minimum(*pair), held), coreset.weights, objective, **goal)
        for pair in combinations(grid, 2)
    )
    plan = coreset.solve(2, objective, existing=existing, **goal)
    assert cost_at(coreset, plan.all_sites, objective, **goal) <= best + 1e-9
    assert plan.coreset_cost == pytest.approx(cost_at(coreset, plan.all_sites, objective, **goal))
    assert np.array_equal(plan.existing, existing)


def test_center_finds_the_middle_of_a_lopsided_ring():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = 5 + 3 * np.column_stack([np.cos(angles), np.sin(angles)])
    plan = coreset_of(ring, [100] + [5] * 11).solve(1, "center", quantile=0.99)
    assert plan.coreset_cost == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize("objective", ["median", "means"])
def test_a_site_for_the_whole_world_is_best_by_geodesic_distance(objective):
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.uniform(-180, 180, 30), rng.uniform(-60, 80, 30)])
    weights = rng.uniform(1, 9, 30)
    grid = list(product(range(-180, 180, 6), range(-87, 90, 6)))
    best = min(cost_of(trips, weights, objective) for trips in geodesic_km(grid, points))
    plan = coreset_of(points, weights, WORLD).solve(1, objective)
    reached = cost_of(geodesic_km(plan.sites, points)[0], weights, objective)
    assert reached <= best * 1.0005
    assert plan.coreset_cost == pytest.approx(reached, rel=0.005)


@pytest.mark.parametrize(
    "options",
    [{}, {"capacity": 30}, {"objective": "coverage", "radius": 80}, {"objective": "center"}],
)
def test_sites_cross_the_antimeridian(options):
    region = po.Region(west=177, south=-20, east=-177, north=-15)
    points = np.random.default_rng(0).normal([180, -17], 0.3, (50, 2))
    points[:, 0] -= 360 * (points[:, 0] > 180)
    sites = coreset_of(points, domain=region).solve(2, **options).sites
    assert (np.abs(np.abs(sites) - [179.5, 17]) <= [0.5, 1]).all()


@pytest.mark.parametrize("objective", ["median", "means", "center"])
def test_sites_stay_in_a_band_whose_middle_is_the_pole(objective):
    band = po.Region(west=-180, south=60, east=180, north=70)
    points = [[longitude, 65] for longitude in range(-180, 180, 20)]
    assert 60 <= coreset_of(points, domain=band).solve(1, objective).sites[0, 1] <= 70


@pytest.mark.parametrize("objective", ["median", "means"])
def test_clusters_in_many_dimensions_are_found(objective):
    rng = np.random.default_rng(0)
    middles = rng.uniform(-0.5, 0.5, (6, 150))
    points = np.repeat(middles, 40, axis=0) + rng.normal(0, 0.05, (240, 150))
    coreset = coreset_of(points, domain=po.Box(-np.ones(150), 1))
    plan = coreset.solve(5, objective, existing=middles[:1])
    assert plan.coreset_cost < cost_at(coreset, middles, objective)
    assert plan.loads == pytest.approx([40] * 5)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("weight", [0, 3])
def test_more_sites_than_points(objective, weight):
    plan = coreset_of([[2, 3]], [weight]).solve(3, objective, **OBJECTIVES[objective])
    assert plan.sites.shape == (3, 2)
    assert plan.coreset_cost == pytest.approx(0, abs=1e-6)
    assert plan.loads.sum() == weight


@pytest.mark.parametrize("objective", ["median", "means"])
def test_searching_on_groups_is_as_good_as_on_every_point(objective, monkeypatch):
    rng = np.random.default_rng(0)
    towns = rng.uniform(1, 9, (12, 2))
    points = rng.normal(towns[rng.geometric(0.3, 2500) % 12], 0.2).clip(0, 10)
    coreset = coreset_of(points, rng.uniform(1, 9, len(points)))
    grouped = coreset.solve(5, objective, existing=towns[:1])
    monkeypatch.setattr("privopt.siting.search.continuous.GROUPED_SITES", 0)
    whole = coreset.solve(5, objective, existing=towns[:1])
    assert grouped.coreset_cost == pytest.approx(whole.coreset_cost, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"objective": "coverage", "radius": 0.6}])
def test_a_long_sweep_searches_briefly_and_loses_little(options, monkeypatch):
    coreset = coreset_of(np.random.default_rng(0).uniform(0, 10, (600, 2)))
    alone = coreset.solve(36, **options).coreset_cost
    efforts, solve = [], continuous.solve_sites

    def watched(*arguments, effort, **named):
        efforts.append(effort)
        return solve(*arguments, effort=effort, **named)

    monkeypatch.setattr(continuous, "solve_sites", watched)
    assert coreset.sweep(range(30, 37), **options)[-1].coreset_cost < 1.05 * alone
    assert [effort.restarts * effort.swaps > 10 for effort in efforts] == [True] + [False] * 6
