import numpy as np
import pytest
from by_hand import shared_out

from privopt.siting.search.min_cost_flow import solve_transport


@pytest.mark.parametrize("seed", range(40))
def test_matches_linear_programming_from_any_prices(seed):
    rng = np.random.default_rng(seed)
    sites, points = rng.integers(1, 9), rng.integers(1, 40)
    costs = rng.integers(0, 4, (sites, points)) / 3 if seed % 2 else rng.random((sites, points))
    shares = rng.dirichlet(np.full(points, 0.3)) if seed % 3 else np.full(points, 1 / points)
    limits = rng.dirichlet(np.ones(sites)) * rng.choice([1, 1.05, 3])
    flow = solve_transport(costs, shares, limits, rng.random(sites) * (seed % 4))
    assert flow.cost == pytest.approx(shared_out(costs.T, shares, limits), abs=1e-6)
    assert flow.flows.min() >= 0
    assert flow.flows.sum(axis=0) == pytest.approx(shares, abs=1e-12)
    spare = limits - flow.flows.sum(axis=1)
    assert spare.min() > -1e-11
    assert flow.prices @ spare == pytest.approx(0, abs=1e-9)


def test_sites_that_hold_nobody_or_everybody():
    flow = solve_transport(np.array([[0.0], [1.0], [2.0]]), np.ones(1), np.array([0, 0.25, np.inf]))
    assert flow.flows[:, 0] == pytest.approx([0, 0.25, 0.75])
