"""Jointly private allocation."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import minimize

import privopt as po
from privopt.lp.allocation_agents import Agents
from privopt.privacy.meter import UNIT

pytestmark = pytest.mark.usefixtures("seeded")

VALUES = np.random.default_rng(0).random((8000, 4)) * [1, 0.9, 0.6, 0.5]
SUPPLY = np.array([900.0, 1500, 1200, 2000])
BUDGETS = [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}]


def dual_bound(values, supply, prices):
    """No allocation within capacity has more welfare than this, whatever the prices."""
    return np.maximum(values - prices, 0).max(axis=1).sum() + supply @ prices


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("values", [VALUES, VALUES * 1e-5, VALUES * 3e6, VALUES[[7] * 8000]])
def test_welfare_is_near_the_optimum_in_any_units_and_with_ties(values, budget):
    market = po.lp.allocate(values, SUPPLY, **budget)
    bundles = market.bundle(values)
    assert (bundles.sum(axis=0) <= SUPPLY).all()
    assert bundles.min() >= 0
    assert bundles.sum(axis=1).max() <= 1 + 1e-12
    assert (bundles * values).sum() >= 0.96 * dual_bound(values, SUPPLY, market.prices)
    assert market.used == pytest.approx(bundles.sum(axis=0), abs=25)


@pytest.mark.parametrize("budget", BUDGETS)
def test_capacity_holds_as_often_as_stated_and_no_more(budget):
    values = np.ones((400, 1))
    markets = [po.lp.allocate(values, [200], confidence=0.75, **budget) for _ in range(100)]
    over = np.mean([400 * market.bundle([1])[0] > 200 for market in markets])
    assert 0.05 <= over <= 0.35


def test_a_response_is_the_best_one():
    rng = np.random.default_rng(1)
    for values in rng.random((12, 5)):
        prices, softness = rng.random(5), rng.choice([0.05, 0.5])
        best = minimize(
            lambda x, gain=values - prices, soft=softness: soft * x @ x / 2 - gain @ x,
            np.zeros(5),
            bounds=[(0, 1)] * 5,
            constraints={"type": "ineq", "fun": lambda x: 1 - x.sum()},
            tol=1e-12,
        )
        demand = Agents.of(values[None]).demand(prices, softness)
        assert demand / UNIT == pytest.approx(best.x, abs=1e-4)


def test_a_bundle_needs_only_the_saved_release_and_the_agents_own_values(tmp_path):
    market = po.lp.allocate(VALUES, SUPPLY, rho=0.1)
    market.save(tmp_path / "a.release")
    loaded, bundles = po.load(tmp_path / "a.release"), market.bundle(VALUES[:50])
    assert all(np.array_equal(loaded.bundle(list(VALUES[i])), bundles[i]) for i in range(50))
    assert np.array_equal(loaded.bundle(scipy.sparse.csr_array(VALUES[:50])).toarray(), bundles)
    assert (tmp_path / "a.release").stat().st_size < 30_000
    assert "4 goods" in repr(loaded)


def test_a_good_with_no_supply_or_no_value_goes_to_nobody(tmp_path):
    values = np.tile([9, 1, np.nan, -1], (500, 1))
    market = po.lp.allocate(scipy.sparse.coo_array(values), [0, 900, 900, 900], epsilon=2)
    market.save(tmp_path / "a.release")
    assert po.load(tmp_path / "a.release").bundle(values[0]) == pytest.approx(
        [0, 1, 0, 0], abs=0.02
    )


def test_small_capacities_are_pointed_out():
    assert po.lp.allocate(VALUES[:50], [5, 5, 5, 5], epsilon=1).statement.findings
    assert not po.lp.allocate(VALUES[:50], SUPPLY, epsilon=1).statement.findings


@pytest.mark.parametrize(
    ("values", "supply", "options", "remedy"),
    [
        (VALUES, [1, 2], {}, "2 columns"),
        ({"a": [1]}, [1], {}, "to_numpy"),
        ([[1, 2], [1]], [1, 2], {}, "one row for each agent"),
        (VALUES, -SUPPLY, {}, "from 0 up"),
        (VALUES, [], {}, "from 0 up"),
        (VALUES, [1, 2, 3, np.nan], {}, "finite"),
        (VALUES, SUPPLY, {"confidence": 99}, "below 1"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(values, supply, options, remedy, ledger):
    before = ledger.balance()
    with pytest.raises(po.InputError, match=remedy):
        po.lp.allocate(values, supply, ledger=ledger, share=0.5, **options)
    assert ledger.balance() == before


def test_a_saved_market_keeps_giving_the_same_bundles():
    market = po.load(Path(__file__).parents[1] / "saved" / "v1-lp-market.release")
    assert market.bundle([0.9, 0.1]) == pytest.approx([0.963832, 0], abs=1e-6)
