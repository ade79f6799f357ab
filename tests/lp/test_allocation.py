"""Jointly private allocation."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.optimize import minimize

import privopt as po
from privopt.lp.allocation.mechanism import AgentDemand, _Agents
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed

pytestmark = pytest.mark.usefixtures("seeded")

VALUES = np.random.default_rng(0).random((8000, 4)) * [1, 0.9, 0.6, 0.5]
SUPPLY = np.array([900.0, 1500, 1200, 2000])
BUDGETS = [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}]
CERTAIN = {"epsilon": 1, "delta": 1e-6, "confidence": 1}


def dual_bound(values, supply, prices):
    """No allocation within capacity has more welfare than this, whatever the prices."""
    return np.maximum(values - prices, 0).max(axis=1).sum() + supply @ prices


@pytest.mark.parametrize("budget", [*BUDGETS, CERTAIN])
@pytest.mark.parametrize("values", [VALUES, VALUES * 1e-5, VALUES * 3e6, VALUES[[7] * 8000]])
def test_welfare_is_near_the_optimum_in_any_units_and_with_ties(values, budget):
    market = po.lp.allocate(values, SUPPLY, **budget)
    bundles = market.bundle(values)
    assert (bundles.sum(axis=0) <= SUPPLY).all()
    assert bundles.min() >= 0
    assert bundles.sum(axis=1).max() <= 1 + 1e-12
    exact = po.lp.allocate(values, SUPPLY, rho=1e6).prices
    assert (bundles * values).sum() >= 0.96 * dual_bound(values, SUPPLY, exact)
    assert market.used == pytest.approx(bundles.sum(axis=0), abs=25)


@pytest.mark.parametrize("budget", BUDGETS)
def test_capacity_holds_as_often_as_stated_and_no_more(budget):
    values = np.ones((400, 1))
    markets = [po.lp.allocate(values, [200], confidence=0.75, **budget) for _ in range(100)]
    over = np.mean([400 * market.bundle([1])[0] > 200 for market in markets])
    assert 0.05 <= over <= 0.35


@pytest.mark.parametrize("budget", BUDGETS)
def test_by_default_a_capacity_is_all_but_never_exceeded(budget):
    market = po.lp.allocate(np.ones((400, 1)), [200], **budget)
    assert market.confidence == 0.999999
    assert 170 < market.used[0] < 195


@pytest.mark.parametrize("side", [-1, 1])
def test_certainty_holds_at_either_end_of_the_noise(side, monkeypatch):
    monkeypatch.setattr(
        "privopt.privacy.primitives.real_noise.truncated_laplace",
        lambda scale, reach, count, _: np.full(count, side * reach),
    )
    market = po.lp.allocate(VALUES, [300, 300, 300, 300], **CERTAIN)
    spare = 300 - market.bundle(VALUES).sum(axis=0)
    assert spare.min() >= 0
    assert side == 1 or spare.min() < 1e-6
    assert "always" in repr(market)
    assert (market.statement.delta, market.statement.rho) == (1e-6, None)


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 1}])
def test_certainty_needs_a_delta(budget):
    with pytest.raises(po.InputError, match="Set delta"):
        po.lp.allocate(VALUES, SUPPLY, confidence=1, **budget)


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_few_agents_are_never_priced_out(budget):
    markets = [po.lp.allocate(VALUES[:100], SUPPLY, **budget) for _ in range(10)]
    assert min(market.bundle(VALUES[:100]).sum() for market in markets) > 99


def test_goods_smaller_than_the_margin_are_still_mostly_given_out():
    market = po.lp.allocate(VALUES, [10] * 4, epsilon=1, delta=1e-6)
    given = market.bundle(VALUES).sum(axis=0)
    assert ((given > 7) & (given <= 10)).all()


def test_a_small_market_finds_the_scale_of_its_values():
    markets = [po.lp.allocate(VALUES[:2500], [300] * 4, epsilon=1) for _ in range(9)]
    assert np.median([market.prices[0] for market in markets]) > 0.3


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
        demand = _Agents.of(values[None]).demand(prices, softness)
        assert demand / UNIT == pytest.approx(best.x, abs=1e-4)


def test_a_shortlist_gives_the_same_demand_as_all_the_values():
    rng = np.random.default_rng(2)
    values = rng.random((500, 6)) - 0.2
    agents, shortlist = _Agents.of(values), AgentDemand(values, None, np.ones(6), None)
    prices = np.array([0.5] * 5 + [np.inf])
    for step in np.repeat([0.1, 0.002, 0.3, 0.005], 15):
        prices = np.maximum(prices + step * rng.normal([1, 0, 0, 0, -1, 0]), 0)
        assert np.array_equal(unsealed(shortlist.at(prices, 0.01)), agents.demand(prices, 0.01))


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


GOODS = dict(zip(["north", "south", "mall", "docks"], SUPPLY, strict=True))
NAMES = [f"a{number:05}" for number in range(8000)]
WIDE = pd.DataFrame(VALUES, columns=list(GOODS)).assign(who=NAMES)
LONG = WIDE.melt("who", var_name="place", value_name="worth")


@pytest.mark.parametrize("shape", ["wide", "long", "file"])
def test_a_table_gives_each_agent_what_an_array_would(shape, tmp_path):
    options = {"person": "who"} | ({} if shape == "wide" else {"good": "place", "value": "worth"})
    table = WIDE[::-1] if shape == "wide" else LONG
    if shape == "file":
        LONG.to_csv(table := tmp_path / "values.csv", sep=";", index=False)
    po.lp.allocate(table, GOODS, **options, **CERTAIN).save(tmp_path / "a.release")
    market = po.load(tmp_path / "a.release")
    found = market.bundles(table, **options).to_pandas()
    found = found.pivot(index="who", columns=options.get("good", "good"), values="share")
    found = found.reindex(index=NAMES, columns=list(GOODS)).fillna(0).to_numpy()
    assert found == pytest.approx(market.bundle(VALUES), abs=1e-6)
    assert (found.sum(axis=0) <= SUPPLY).all()
    assert (found * VALUES).sum() >= 0.95 * dual_bound(VALUES, SUPPLY, market.prices)


def test_repeats_blanks_and_strangers_in_a_table():
    market = po.lp.allocate(WIDE, pd.Series(GOODS), person=None, rho=1)
    table = {
        "who": ["007", 7, 7.0, None, "Bo", "Bo", "Bo", "Cy"],
        "good": ["north", "NORTH ", "mall", "north", "moon", "south", "docks", "north"],
        "value": [0.1, 5, 3, 9, 9, None, 4, "lots"],
    }
    found = market.bundles(table, person="who", good="good").to_pylist()
    assert [(row["who"], row["good"]) for row in found] == [("007", "north"), ("Bo", "docks")]
    assert found[0]["share"] == market.bundle({"north": 5, "mall": 3})["north"] > 0.9
    assert market.bundles(WIDE[:0], person="who").num_rows == 0
    assert market.bundles(WIDE[:9], person=None).column_names == ["row", "good", "share"]
    with pytest.raises(po.InputError, match="only the market's goods"):
        market.bundle({"moon": 1})


def test_a_table_of_mostly_unlisted_goods_stops_at_the_probe():
    with pytest.raises(po.UnusableDataError, match="not listed"):
        po.lp.allocate(LONG, {"x": 9}, person="who", good="place", value="worth", epsilon=1)


def test_small_capacities_are_pointed_out():
    assert po.lp.allocate(VALUES[:50], [5, 5, 5, 5], epsilon=1).statement.findings
    assert not po.lp.allocate(VALUES[:50], SUPPLY, epsilon=1).statement.findings


@pytest.mark.parametrize(
    ("values", "supply", "options", "remedy"),
    [
        (VALUES, [1, 2], {}, "2 columns"),
        ({"a": [1]}, {"a": 1}, {}, "Set person"),
        ({"a": [1]}, [1], {"person": None}, "by column name"),
        ({"a": [1]}, {"a": 1}, {"person": None, "good": "a"}, "Set person"),
        ({"a": [1]}, {"a": 1}, {"person": "a", "good": "a"}, "three different"),
        ({"a": [1]}, {"b": 1}, {"person": None}, "Check the names"),
        (VALUES, SUPPLY, {"person": np.arange(8000)}, "merge each agent"),
        ([[1, 2], [1]], [1, 2], {}, "row for each agent"),
        (VALUES, -SUPPLY, {}, "from 0 up"),
        (VALUES, [], {}, "from 0 up"),
        (VALUES, [1, 2, 3, np.nan], {}, "finite"),
        (VALUES, SUPPLY, {"confidence": 99}, "0.5 to 1"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(values, supply, options, remedy, ledger):
    before = ledger.balance()
    with pytest.raises(po.InputError, match=remedy):
        po.lp.allocate(values, supply, ledger=ledger, share=0.5, **options)
    assert ledger.balance() == before


def test_values_too_large_to_tell_apart_are_refused():
    with pytest.raises(po.UnusableDataError, match="larger unit"):
        po.lp.allocate(VALUES * 1e12, SUPPLY, epsilon=1)
