import numpy as np
import pytest
from by_hand import coreset_of, every_choice, scattered, shared_out
from scipy.spatial.distance import cdist

import privopt as po
from privopt.siting.search import capacitated as capacity
from privopt.siting.search.min_cost_flow import solve_transport


@pytest.mark.parametrize("seed", range(6))
def test_search_and_proof_match_brute_force(seed, monkeypatch):
    coreset, candidates, existing = scattered(seed, points=16, candidates=7)
    existing, power, k = existing[: seed % 2], 1 + seed % 3 // 2, 3 + seed // 4
    limits = np.random.default_rng(seed).uniform(0.2, 0.5, 7 + len(existing))
    limits *= coreset.weights.sum()
    costs = cdist(coreset.points, np.vstack([candidates, existing])) ** power
    best = min(
        shared_out(costs[:, choice], coreset.weights, limits[choice])
        for choice in every_choice(7, k, len(existing))
    )
    options = {
        "objective": ["median", "means"][power - 1],
        "candidates": candidates,
        "existing": existing,
        "capacity": limits[:7],
        "existing_capacity": limits[7:] if len(existing) else None,
    }
    plan = coreset.solve(k, exact=False, **options)
    assert plan.coreset_cost == pytest.approx(best, 1e-6)
    assert (plan.loads <= limits[plan.chosen] + 1e-6).all()
    assert (plan.existing_loads <= limits[7:] + 1e-6).all()
    assert plan.loads.sum() + plan.existing_loads.sum() == pytest.approx(coreset.weights.sum())

    monkeypatch.setattr(capacity.CapacitatedTable, "search", lambda *_: np.argsort(-limits[:7])[:k])
    proven = coreset.solve(k, exact=True, **options)
    assert proven.optimal
    assert proven.coreset_cost == pytest.approx(best, 1e-6)


def test_free_sites_crowd_where_one_cannot_cope():
    coreset = coreset_of([[1, 1], [9, 9], [9, 8]], [200, 50, 50])
    plan = coreset.solve(3, capacity=100)
    assert plan.loads == pytest.approx([100, 100, 100])
    assert plan.cost.value == pytest.approx(50 / 300, abs=0.01)


def test_capacities_add_only_their_detours_to_the_estimate(monkeypatch):
    coreset, sites = coreset_of([[1, 1]], [100]), [[1, 2], [1, 5]]
    # As in many dimensions, where people lie farther out than the coreset's points.
    nearest = po.Estimate(7, 6, 8)
    monkeypatch.setattr(coreset.summary, "estimate", lambda _: nearest)
    assert coreset.solve(2, candidates=sites, capacity=101).cost == nearest
    full = coreset.solve(2, candidates=sites, capacity=60).cost
    assert full.value == pytest.approx(7 + 0.4 * 3)
    assert np.isnan([full.low, full.high]).all()


def test_a_sampled_search_keeps_the_limits_on_the_whole_coreset():
    rng = np.random.default_rng(0)
    coreset = coreset_of(rng.beta(1, 4, (2500, 2)) * 10)
    plan, unlimited = coreset.solve(4, capacity=630), coreset.solve(4)
    costs = cdist(unlimited.sites, coreset.points)
    left_in_place = solve_transport(costs, coreset.weights / 2500, np.full(4, 630 / 2500)).cost
    assert plan.loads.max() <= 630 + 1e-6 < unlimited.loads.max()
    assert unlimited.coreset_cost < plan.coreset_cost < left_in_place


def test_one_capacity_also_limits_existing_sites():
    coreset = coreset_of([[1, 1]], [100])
    plan = coreset.solve(1, existing=[[1, 1]], candidates=[[1, 2], [1, 5]], capacity=60)
    assert (plan.existing_loads[0], plan.loads[0]) == pytest.approx((60, 40))


def test_capacities_apply_to_own_travel_costs():
    coreset = coreset_of([[1, 1], [2, 2]], [10, 10])
    travel = [[1, 2, 9], [1, 4, 3]]
    plan = coreset.solve(2, candidates=np.ones((3, 2)), travel=travel, capacity=10)
    assert plan.chosen.tolist() == [0, 1]
    assert plan.cost.value == pytest.approx(1.5)
