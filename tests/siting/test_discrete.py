import numpy as np
import pytest
from by_hand import OBJECTIVES, coreset_of, cost_of, every_choice, scattered
from scipy.spatial.distance import cdist

from privopt.siting.search import listed


def least(costs, weights, candidates, k, objective):
    choices = every_choice(candidates, k, costs.shape[1] - candidates)
    return min(
        cost_of(costs[:, choice].min(axis=1), weights, objective, **OBJECTIVES[objective])
        for choice in choices
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("seed", range(6))
def test_search_matches_brute_force(objective, seed):
    coreset, candidates, existing = scattered(seed)
    k, existing = 1 + seed % 4, existing[: seed % 3]
    options = {"candidates": candidates, "existing": existing, **OBJECTIVES[objective]}
    plan = coreset.solve(k, objective, exact=False, **options)
    costs = cdist(coreset.points, np.vstack([candidates, existing]))
    assert plan.coreset_cost == pytest.approx(least(costs, coreset.weights, 9, k, objective), 1e-5)
    assert np.array_equal(plan.sites, candidates[plan.chosen])
    assert len(set(plan.chosen)) == k
    assert not plan.optimal


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("seed", range(5))
def test_the_proof_finds_the_optimum_from_a_poor_start(objective, seed, monkeypatch):
    # Costs that obey no geometry leave a gap below the optimum, which only branching closes.
    monkeypatch.setattr(listed, "choose", lambda table, k, start, rng: np.arange(k))
    coreset, candidates, existing = scattered(seed, points=25, candidates=11)
    existing = existing[: seed % 3]
    travel = np.random.default_rng(seed).integers(0, 14, (25, 11 + len(existing)))
    options = {"candidates": candidates, "existing": existing, **OBJECTIVES[objective]}
    plan = coreset.solve(3, objective, travel=travel, exact=True, **options)
    assert plan.optimal
    assert plan.coreset_cost == pytest.approx(least(travel, coreset.weights, 11, 3, objective))


def test_a_proof_over_groups_of_points_matches_brute_force(monkeypatch):
    monkeypatch.setattr(listed, "choose", lambda table, k, start, rng: np.arange(k))
    coreset, candidates, _ = scattered(0, points=3000)
    plan = coreset.solve(4, candidates=candidates, exact=True)
    best = least(cdist(coreset.points, candidates), coreset.weights, 9, 4, "median")
    assert plan.optimal
    assert plan.coreset_cost == pytest.approx(best, 1e-5)


@pytest.mark.parametrize("capacity", [None, 500])
def test_a_proof_out_of_time_is_not_claimed(capacity):
    coreset, candidates, _ = scattered(0)
    plan = coreset.solve(3, candidates=candidates, capacity=capacity, exact=True, time_limit=1e-9)
    assert not plan.optimal
    assert plan.k == 3


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("no_route", [1e4, 1e9, 1e99])
def test_huge_costs_for_missing_routes_do_not_hide_small_ones(objective, no_route, exact):
    coreset, candidates, _ = scattered(1)
    rng = np.random.default_rng(1)
    travel = np.where(rng.random((40, 9)) < 0.2, no_route, rng.uniform(0, 9, (40, 9)))
    travel[np.arange(40), rng.integers(0, 9, 40)] = 0
    options = {"candidates": candidates, "travel": travel, **OBJECTIVES[objective]}
    plan = coreset.solve(4, objective, exact=exact, **options)
    assert plan.coreset_cost == pytest.approx(least(travel, coreset.weights, 9, 4, objective))
    assert plan.coreset_cost < 81
    assert plan.optimal == exact


def test_a_cost_equal_to_the_radius_is_covered():
    coreset = coreset_of([[1, 1], [2, 2], [3, 3]], [5, 1, 0])
    travel = [[0.1, 0.7], [0.7, 0.0], [0.7, 0.0]]
    plan = coreset.solve(1, "coverage", radius=0.1, candidates=[[0, 0], [9, 9]], travel=travel)
    assert plan.chosen.tolist() == [0]
    assert plan.cost.value == pytest.approx(1 / 6)


def test_spare_sites_under_coverage_go_near_people():
    coreset = coreset_of([[1, 1], [3, 3]])
    candidates = [[9, 9], [1, 1], [9, 0], [3, 3], [0, 9]]
    assert coreset.solve(2, "coverage", radius=50, candidates=candidates).chosen.tolist() == [1, 3]


def test_repeated_candidates_are_chosen_once_each():
    plan = coreset_of([[1, 1]]).solve(3, candidates=[[1, 1]] * 4)
    assert len(set(plan.chosen)) == 3
    assert plan.optimal
