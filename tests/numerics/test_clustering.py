from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from privopt.numerics.clustering import Effort, solve_sites


def solve(points, weights, k, power, **options):
    return solve_sites(points, weights, k, power=power, rng=np.random.default_rng(0), **options)


def cost(points, weights, sites, power):
    return weights @ cdist(points, sites).min(axis=1) ** power


@pytest.mark.parametrize("power", [1, 2])
def test_one_site_matches_a_general_minimiser(power):
    rng = np.random.default_rng(0)
    points, weights = rng.exponential(size=(200, 5)), rng.random(200)
    best = minimize(lambda site: cost(points, weights, [site], power), np.ones(5)).fun
    assert cost(points, weights, solve(points, weights, 1, power), power) <= best * (1 + 1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_means_match_the_best_of_all_partitions(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.random((8, 2)), rng.uniform(1, 5, 8)
    members = np.eye(3)[list(product(range(3), repeat=8))] * weights[:, None]
    sums, masses = np.einsum("pnk,nd->pkd", members, points), members.sum(axis=1) + 1e-300
    best = weights @ (points**2).sum(axis=1) - ((sums**2).sum(axis=2) / masses).sum(axis=1).max()
    assert cost(points, weights, solve(points, weights, 3, 2), 2) == pytest.approx(best, 1e-5)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-60), (0, 1e60)])
def test_every_cluster_gets_a_site_at_any_origin_and_scale(shift, scale):
    middles = np.array(list(product(range(6), repeat=2)), dtype=float)
    points = np.repeat(middles, 20, axis=0) + np.random.default_rng(0).normal(0, 0.05, (720, 2))
    sites = (solve(points * scale + shift, np.ones(720), 36, 1) - shift) / scale
    assert cdist(middles, sites).min(axis=1).max() < 0.1


def test_fixed_sites_serve_people_and_weightless_points_do_not_count():
    points, weights = np.array([[0.0], [10.0], [1e6]]), np.array([9.0, 1.0, 0.0])
    assert solve(points, weights, 1, 2, fixed=np.array([[0.5]])) == pytest.approx(10)


def test_the_first_restart_begins_from_the_start():
    points = np.array([[0.0, 0], [0, 1], [3, 0], [3, 1]])
    trapped = np.array([[1.5, 0], [1.5, 1]])
    sites = solve(points, np.ones(4), 2, 2, start=trapped, effort=Effort(restarts=1, swaps=0))
    assert sites == pytest.approx(trapped)
    assert cost(points, np.ones(4), solve(points, np.ones(4), 2, 2, start=trapped), 2) < 1.001
