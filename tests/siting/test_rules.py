"""Budgets, targets, closures, floors and capacities, against trying every choice."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from by_hand import coreset_of, cost_of, scattered, shared_out

import privopt as po
from privopt.siting.search import listed

CANDIDATES, EXISTING, RADIUS, QUANTILE = 6, 3, 4.0, 0.7
COSTS = [5.0, 3.0, 8.0, 2.0, 4.0, 6.0]
RULES = {
    "k": {"k": 2},
    "budget": {"budget": 10, "costs": COSTS},
    "budget and k": {"k": 2, "budget": 12, "costs": COSTS},
    "close": {"close": 1},
    "close and open": {"k": 2, "close": 2},
    "close and budget": {"close": 2, "budget": 9, "costs": COSTS},
    "floor": {"k": 2, "at_least": {"old": 0.9}},
    "floors and budget": {"budget": 11, "costs": COSTS, "at_least": {"old": 0.85, "young": 0.6}},
    "target": {"target": 0.85},
    "cheapest target": {"target": 0.8, "costs": COSTS},
    "target and close": {"target": 0.75, "close": 2},
    "target and floor": {"target": 0.7, "at_least": {"old": 0.9}},
}
CASES = [
    (name, objective, room)
    for name, objective, room in product(RULES, ["median", "coverage", "center"], [False, True])
    if objective == "coverage" or "target" not in RULES[name]
    if not room or (objective != "center" and "at_least" not in RULES[name])
]


@dataclass
class Case:
    """Costs that obey no geometry. With an odd seed, some pairs have no route."""

    rules: dict
    objective: str
    room: bool
    seed: int

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.offered = 0 if self.rules == RULES["close"] else CANDIDATES
        self.held = EXISTING if "close" in self.rules else self.seed // 2 % 2
        self.coreset, sites, _ = scattered(self.seed, 16, self.offered + self.held)
        self.sites, self.weights = sites, self.coreset.weights
        self.travel = rng.uniform(0, 9, (16, len(sites))).round(1)
        self.travel[rng.random(self.travel.shape) < 0.2 * (self.seed % 2)] = np.inf
        old = self.weights * (rng.random(16) < 0.4) + np.eye(16)[0]
        self.groups = {"old": old, "young": np.maximum(self.weights - old, 0)}
        self.coreset.summary.group_weights = lambda: self.groups
        self.limits = rng.uniform(0.2, 0.7, len(sites)) * self.weights.sum()

    def solve(self, **options):
        offered, options = self.offered, options | self.rules
        if self.objective == "coverage" or "at_least" in self.rules:
            options["radius"] = RADIUS
        if self.objective == "center":
            options["quantile"] = QUANTILE
        if offered:
            options["candidates"] = self.sites[:offered]
            options["capacity"] = self.limits[:offered] if self.room else None
        if self.held:
            options["existing"] = self.sites[offered:]
            options["existing_capacity"] = self.limits[offered:] if self.room else None
        return self.coreset.solve(objective=self.objective, travel=self.travel, **options)

    def rows_of(self, plan):
        return (self.sites[:, None] == plan.all_sites).all(axis=2).any(axis=1)

    def best(self):
        choices = map(np.array, product([False, True], repeat=len(self.sites)))
        return min(filter(None, map(self.judge, choices)), default=None)

    def judge(self, is_open):
        """What is minimised, in order, or None for a choice that breaks a rule."""
        rules, weights, new = self.rules, self.weights, is_open[: self.offered]
        spent = new @ np.array(rules.get("costs", np.ones(self.offered)))
        fewest = 0 if {"budget", "target"} & rules.keys() else rules.get("k", 0)
        if (
            not is_open.any()
            or not fewest <= new.sum() <= rules.get("k", np.inf)
            or (~is_open[self.offered :]).sum() != rules.get("close", 0)
            or spent > rules.get("budget", np.inf)
        ):
            return None
        costs = self.travel[:, is_open]
        trips = costs.min(axis=1)
        for label, share in rules.get("at_least", {}).items():
            if np.average(trips <= RADIUS, weights=self.groups[label]) < share:
                return None
        if self.objective == "center":
            return (float(cost_of(trips, weights, "center", quantile=QUANTILE)),)
        if self.objective == "coverage":
            cost = cost_of(trips, weights, "coverage", RADIUS)
            if self.room:
                beyond = np.column_stack([costs > RADIUS, np.ones(len(costs))])
                cost = shared_out(beyond, weights, np.append(self.limits[is_open], np.inf))
            if "target" in rules:
                return (spent, cost) if 1 - cost >= rules["target"] else None
            return (cost,)
        routed = trips < np.inf
        cost = np.average(trips[routed], weights=weights[routed])
        if self.room:
            bridged = np.minimum(costs[routed], 1e7)
            cost = shared_out(bridged, weights[routed], self.limits[is_open])
        return round(weights @ ~routed, 9), cost if cost < 10 else np.inf

    def check(self, **options):
        best = self.best()
        if best is None or (self.room and best[-1] == np.inf):
            with pytest.raises(po.InputError, match=r"No plan meets|hold at most"):
                self.solve(**options)
            return
        plan = self.solve(**options)
        assert self.judge(self.rows_of(plan)) == pytest.approx(best, abs=1e-6)
        assert plan.coreset_cost == pytest.approx(best[-1], abs=1e-6)
        assert plan.optimal
        if "costs" in self.rules:
            assert plan.spent == sum(COSTS[row] for row in plan.chosen)


def without_shakes_or_goals(goals, start, rng, deadline, work, improve=listed.improve):
    """A start that keeps the limits and little else, so that the model must do the work."""
    blind = {"floors": [], "ranked": [], "ties": [], "unserved": None}
    return improve(type(goals)(**vars(goals) | blind), start, rng, deadline, 0)


@pytest.mark.parametrize(("name", "objective", "room"), CASES)
@pytest.mark.parametrize(
    "seed", [3, *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 8))]
)
def test_the_model_matches_brute_force_from_a_poor_start(name, objective, room, seed, monkeypatch):
    monkeypatch.setattr(listed, "improve", without_shakes_or_goals)
    monkeypatch.setattr(listed, "_best_count", lambda _, __, count, *___: np.arange(count))
    Case(RULES[name], objective, room, seed).check(exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "objective", "room"), CASES)
@pytest.mark.parametrize("seed", [1, 2, 5])
def test_local_search_alone_matches_brute_force_and_claims_no_proof(name, objective, room, seed):
    case = Case(RULES[name], objective, room, seed)
    best = case.best()
    if best is None or (room and best[-1] == np.inf):
        with pytest.raises(po.InputError, match=r"The search found no plan|hold at most"):
            case.solve(exact=False)
        return
    plan = case.solve(exact=False)
    assert case.judge(case.rows_of(plan)) == pytest.approx(best, abs=1e-6)
    assert not plan.optimal


TOWNS = [[1, 1], [5, 5], [9, 9]]
NEAR = {"objective": "coverage", "radius": 1}


def test_costs_name_a_column_of_the_list(tmp_path):
    path = tmp_path / "plots.csv"
    path.write_text("name,x,y,Opening cost\nA,1,1,3\nB,5,5,9\nC,9,9,4\n")
    coreset = po.Coreset(coreset_of(TOWNS).summary, None, None)
    plots = po.read_sites(path, coreset.domain, ["x", "y"])
    plan = coreset.solve(budget=8, costs="opening cost", candidates=plots)
    assert (plan.names, plan.spent, plan.optimal) == (("A", "C"), 7, True)
    with pytest.raises(po.InputError, match="no column 'rent'"):
        coreset.solve(budget=8, costs="rent", candidates=plots)


def test_every_existing_site_stays_unless_some_are_to_close():
    coreset = coreset_of(TOWNS, [5, 1, 5])
    assert len(coreset.solve(1, candidates=[[0, 0], [2, 2]], existing=TOWNS).existing) == 3
    assert coreset.solve(close=1, existing=TOWNS).all_sites.tolist() == [[1, 1], [9, 9]]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"k": 2, "target": 0.9, **NEAR}, r"covers 66\.6% of the people, not 90%.*raise k"),
        ({"target": 0.9, "budget": 2, "costs": 1, **NEAR}, "raise the budget"),
        ({"budget": 2, "costs": 1, "capacity": 1}, "no room for about 1 .*raise the capacities"),
        ({"budget": 2, "costs": 3}, "the cheapest costs 3"),
        ({"budget": 2}, "needs opening costs"),
        ({"target": 90, **NEAR}, "such as 0.9"),
        ({"k": 1, "close": 1}, "needs existing sites"),
        ({"k": 1, "at_least": {"old": 0.5}, **NEAR}, "Release it with by="),
        ({}, "Give k"),
    ],
)
def test_a_refusal_names_the_remedy(options, remedy):
    with pytest.raises(po.InputError, match=remedy):
        coreset_of(TOWNS).solve(candidates=TOWNS, **options)


def test_opening_costs_are_read_with_their_file_s_decimal_mark(tmp_path):
    path, city = tmp_path / "plots.csv", po.Region(west=10, south=50, east=11, north=51)
    path.write_text(
        "name;lon;lat;cost;status\na;10,1;50,2;250.000;new\nb;10,3;50,8;300.000;new\n"
        "c;10,4;50,5;1;closed\n"
    )
    cs = po.coreset(np.tile([10.1, 50.2], (2000, 1)), domain=city, epsilon=1)
    plan = cs.solve(budget=500_000, candidates=po.File(path, decimal=","))
    assert (plan.names, plan.spent) == (("a",), 250_000)
    with pytest.raises(po.InputError, match=r"'250\.000' under 'cost'"):
        cs.solve(budget=500_000, candidates=path)
