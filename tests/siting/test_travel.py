"""Travel costs in every question. The noise is negligible unless a test is about intervals."""

import numpy as np
import pandas as pd
import pytest
from districts import AREA, BANDS, centres, residents
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import privopt as po

TABLE, ROWS = centres(), residents()
ZONES = po.Zones(TABLE, id="code")
SITES = pd.DataFrame({"name": [*"ABCD"], "lon": [10.2, 10.3, 10.4, 10.9], "lat": 50.5})
# A's roads are slow and D's quick, whatever the distance. Two zones have no route at all.
MINUTES = pd.DataFrame(
    np.random.default_rng(0).uniform(1, 9, (len(TABLE), 4)) * [3, 1.5, 1.5, 1],
    pd.Index(TABLE.code, name="origin"),
    [*"ABCD"],
).iloc[2:]
PAIRS = MINUTES.reset_index().melt("origin", var_name="site", value_name="minutes")
DRIVE = po.Travel(PAIRS, unit="min")


def release(seed=0, epsilon=1e4, **options):
    with po.testing.seeded_noise(seed):
        return po.coreset(ROWS, person="id", domain=ZONES, zone="code", epsilon=epsilon, **options)


def listed(names):
    return SITES[SITES.name.isin([*names])]


def trips(names, rows=ROWS):
    """Each person's minutes, or NaN."""
    return MINUTES[[*names]].min(axis=1).reindex(rows.code).to_numpy()


def near(value):
    return pytest.approx(value, rel=1e-3, abs=1e-3)


@pytest.fixture(scope="module")
def exact():
    return release(by=BANDS)


@pytest.mark.parametrize("gap", [None, np.nan, np.inf, 99999])
def test_a_missing_route_is_left_out_of_the_mean_and_reported(exact, gap):
    table = MINUTES if gap is None else MINUTES.reindex(TABLE.code.rename("origin"), fill_value=gap)
    plan = exact.solve(2, candidates=SITES, travel=po.Travel(table, unit="min"))
    true = trips(plan.names)
    assert plan.cost == near([np.nanmean(true)] * 3)
    assert plan.unreachable == near([np.isnan(true).mean()] * 3)
    assert exact.coverage(plan, 4) == near([np.mean(true <= 4)] * 3)
    assert exact.unreachable(plan) == plan.unreachable
    assert "(min), among people who can reach a site" in plan.measure
    assert "Cannot reach a site" in repr(plan)


def test_a_table_is_read_by_its_labels(exact, tmp_path):
    shuffled = MINUTES.iloc[::-1, ::-1]
    shuffled.to_csv(tmp_path / "wide.csv")
    PAIRS.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", sep=";", index=False)
    for travel in shuffled, PAIRS, tmp_path / "wide.csv", tmp_path / "long.csv":
        plan = exact.solve(1, candidates=SITES, travel=travel)
        assert (plan.names, plan.cost.value) == (("D",), near(np.nanmean(trips("D"))))


def test_two_columns_that_could_be_the_cost_are_refused(tmp_path):
    both = PAIRS.rename(columns={"minutes": "Total_Minutes"}).assign(distance=1.0)
    both.to_csv(tmp_path / "od.csv", index=False)
    with pytest.raises(po.InputError, match="'Total_Minutes', 'distance'"):
        po.read_travel(tmp_path / "od.csv", 2, ["A"])
    with pytest.raises(po.InputError, match="cost="):
        po.Travel(both)
    assert np.array_equal(po.Travel(both, cost="Total_Minutes").costs, DRIVE.costs)


def test_sites_that_the_table_cannot_find_are_refused(exact):
    with pytest.raises(po.InputError, match="lacks the site 'E'"):
        exact.cost(SITES.replace("A", "E"), travel=DRIVE)
    with pytest.raises(po.InputError, match="bare coordinates"):
        exact.cost([[10.2, 50.5]], travel=DRIVE)


def test_questions_use_a_plans_travel_costs(exact):
    slow, quick = (exact.solve(1, candidates=listed(name), travel=DRIVE) for name in "AD")
    assert exact.cost(quick) == quick.cost
    gap = np.nanmean(trips("A") - trips("D"))
    for comparison in (
        exact.compare(slow, quick),
        exact.compare(listed("A"), quick),
        exact.compare(listed("A"), listed("D"), travel=DRIVE),
    ):
        assert (comparison.value, comparison.verdict) == (near(gap), "b is better")
    assert exact.compare(slow.sites, quick.sites).verdict == "a is better"
    with pytest.raises(po.InputError, match="in min and the other in distance"):
        exact.compare(quick, exact.solve(1, candidates=SITES))
    both = exact.solve(2, candidates=listed("AD"), travel=DRIVE)
    loads = MINUTES[["A", "D"]].idxmin(axis=1).reindex(ROWS.code).value_counts()[["A", "D"]]
    assert exact.loads(both).tolist() == both.loads.tolist() == near(loads.tolist())


def test_a_lower_mean_that_leaves_people_out_is_not_called_better(exact):
    table = MINUTES.assign(A=np.where(np.arange(len(MINUTES)) < 3, 0.5, np.nan))
    comparison = exact.compare(listed("A"), listed("D"), travel=table)
    assert comparison.high < 0
    assert comparison.verdict == "b reaches more people"


@pytest.mark.parametrize("travel", [None, DRIVE])
def test_questions_keep_to_capacities(exact, travel):
    sites = listed("AD").assign(capacity=[1500, 1600])
    plan = exact.solve(2, candidates=sites, travel=travel)
    assert plan.cost.low > exact.cost(listed("AD"), travel=travel).high
    assert exact.cost(plan) == plan.cost == near(exact.cost(sites, travel=travel))
    assert (exact.loads(plan) <= sites.capacity + 1e-6).all()
    assert exact.compare(plan, listed("AD")).verdict == "b is better"
    # The young take up room too, so the old cannot all go to their nearest site.
    parts = [exact.where(age=age).loads(sites, travel=travel) for age in ("young", "old", None)]
    assert np.sum(parts, axis=0) == near(np.asarray(plan.loads))


def test_a_lists_status_and_cost_columns_are_honoured(exact):
    sites = SITES.assign(status=["Existing", "candidate", "candidate", "closed"])
    plan = exact.solve(1, candidates=sites, travel=DRIVE)
    assert plan.names[1:] == ("A",)
    assert plan.names[0] == SITES.name[plan.chosen[0]] != "D"
    assert exact.cost(sites, travel=DRIVE).value == near(np.nanmean(trips("A")))
    plan = exact.solve(budget=5, candidates=SITES.assign(cost=[4, 2, 3, 9]), travel=DRIVE)
    assert (plan.names, plan.spent) == (("B", "C"), 5)


def test_closures_targets_and_floors_take_travel_costs(exact):
    plan = exact.solve(close=3, existing=SITES, travel=DRIVE)
    assert (plan.names, plan.closed.names) == (("D",), ("A", "B", "C"))
    assert exact.cost(plan).value == near(np.nanmean(trips("D")))
    options = {"objective": "coverage", "radius": 9, "candidates": SITES, "travel": DRIVE}
    assert exact.solve(target=0.8, **options).names == ("D",)
    plan = exact.solve(1, at_least={"old": 0.7}, **options)
    assert exact.where(age="old").coverage(plan, 9).value >= 0.7


def test_a_breakdown_is_in_the_tables_unit(exact):
    plan = exact.solve(2, candidates=SITES, travel=DRIVE)
    table, old = exact.breakdown(plan, by="age", radius=4), ROWS[ROWS.age == "old"]
    true = trips(plan.names, old)
    figures = table.to_pandas().loc["old", ["cost", "coverage", "unreachable"]].tolist()
    assert figures == near([np.nanmean(true), np.mean(true <= 4), np.isnan(true).mean()])
    assert "mean travel cost (min)" in repr(table)
    assert "within 4 min" in repr(table)
    assert repr(exact.breakdown(listed(plan.names), by="age", radius=4, travel=DRIVE)) == repr(
        table
    )


def test_sites_with_too_little_room_have_a_coverage_but_no_mean(exact):
    plan = exact.solve(2, "coverage", radius=5, candidates=SITES, travel=DRIVE, capacity=600)
    table = exact.breakdown(plan, by="age").to_pandas()
    assert table.coverage["(all)"] == near(1200 / len(ROWS))
    assert "cost" not in table
    with pytest.raises(po.InputError, match="hold at most 1,200,"):
        exact.cost(plan)


def test_a_list_with_too_little_room_is_broken_down_by_coverage(exact):
    small = SITES.assign(capacity=100)
    table = exact.breakdown(small, by="age", radius=5, travel=DRIVE)
    assert table.fields == ("group", "people", "coverage")
    assert table.rows[-1].coverage == exact.coverage(small, 5, travel=DRIVE)
    assert "within 5 min" in repr(table)
    with pytest.raises(po.InputError, match="hold at most 400,"):
        exact.breakdown(small, by="age", travel=DRIVE)


def test_a_table_by_zone_serves_a_later_release(exact):
    plan = exact.solve(2, candidates=SITES, travel=DRIVE)
    assert release(1).cost(plan).value == near(plan.cost.value)


def test_a_table_by_point_serves_only_its_own_release():
    first, second = (po.coreset(ROWS, person="id", domain=AREA, epsilon=e) for e in (1, 2))
    minutes = np.abs(first.points[:, None] - SITES[["lon", "lat"]].to_numpy()).sum(axis=2)
    plan = first.solve(2, candidates=SITES, travel=minutes)
    assert plan.cost.low < plan.cost.value < plan.cost.high
    assert "from the nearest coreset point" in plan.measure
    with pytest.raises(po.InputError, match="another release"):
        second.cost(plan)


def test_intervals_on_zones_are_neither_short_nor_long():
    """For a group, by weight, and with missing routes."""
    old = ROWS[ROWS.age == "old"]
    true, need, sites = trips("BC", old), old.need.to_numpy(), listed("BC")
    routed = ~np.isnan(true)
    truths = [
        np.average(true[routed], weights=need[routed]),
        np.average(true <= 5, weights=need),
        np.average(~routed, weights=need),
        np.average((true - trips("D", old))[routed], weights=need[routed]),
    ]
    figures = []
    for seed in range(100):
        view = release(seed, 1, by=BANDS, weight="need", most=4).where(age="old")
        figures.append(
            [
                view.cost(sites, travel=DRIVE),
                view.coverage(sites, 5, travel=DRIVE),
                view.unreachable(sites, travel=DRIVE),
                view.compare(sites, listed("D"), travel=DRIVE),
            ]
        )
    values, lows, highs = np.transpose(figures, (2, 0, 1))
    assert ((lows <= truths) & (truths <= highs)).mean(axis=0).min() >= 0.9
    assert (highs - lows).mean(axis=0) / (values - truths).std(axis=0) == pytest.approx(4, abs=0.8)


@pytest.mark.parametrize("options", [{}, {"delta": 1e-6}, {"by": BANDS}])
def test_intervals_on_a_tree_hold_for_people_who_start_from_the_nearest_point(options):
    rng, held = np.random.default_rng(0), []
    sites, square = rng.uniform(1, 9, (12, 2)), po.Box([0, 0], [10, 10])
    for seed in range(10):
        homes = (sites[rng.integers(6, size=4000)] + rng.normal(0.5, 0.7, (4000, 2))).clip(0, 10)
        rows = pd.DataFrame(homes, columns=["x", "y"]).assign(age=rng.choice(BANDS["age"], 4000))
        with po.testing.seeded_noise(seed):
            cs = po.coreset(
                rows, columns=["x", "y"], person=None, domain=square, epsilon=1, **options
            )
        # A river at x = 5 takes 6 minutes to cross, and the far north has no roads.
        points = cs.points
        table = 2 * cdist(points, sites) + 6 * ((points[:, :1] > 5) != (sites[:, 0] > 5))
        table[points[:, 1] > 8.5] = np.inf
        plan = cs.solve(3, candidates=sites, travel=table, time_limit=0.2)
        chosen = cdist(plan.sites, sites).argmin(axis=1)
        minutes = table[:, chosen].min(axis=1)[KDTree(points).query(homes)[1]]
        routed = np.isfinite(minutes)
        truths = minutes[routed].mean(), (minutes <= 4).mean(), 1 - routed.mean()
        found = cs.cost(plan), cs.coverage(plan, 4), cs.unreachable(plan)
        held += [each.low <= true <= each.high for each, true in zip(found, truths, strict=True)]
    assert np.mean(held) >= 0.95
