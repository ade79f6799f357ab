import json

import numpy as np
import pytest
from by_hand import OBJECTIVES, coreset_of, scattered

import privopt as po
from privopt.siting.search import listed, problem

THREE = [[1, 1], [5, 5], [9, 9]]


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("goal", [*OBJECTIVES, "capacity"])
def test_cost_does_not_rise_with_k(goal, listed):
    coreset, candidates, _ = scattered(2, points=30)
    options = {"capacity": 300} if goal == "capacity" else {"objective": goal, **OBJECTIVES[goal]}
    plans = coreset.sweep([6, 3, 5, 4, 4], candidates=candidates if listed else None, **options)
    costs = [plan.coreset_cost for plan in plans]
    assert [plan.k for plan in plans] == [3, 4, 5, 6]
    assert (np.diff(costs) <= 1e-6).all()
    assert costs[-1] < costs[0]


def test_loads_follow_their_sites_busiest_first():
    plan = coreset_of(THREE, [10, 30, 20]).solve(2, existing=[[9, 9]])
    assert plan.sites == pytest.approx(np.array([[5, 5], [1, 1]]), abs=1e-3)
    assert plan.loads == pytest.approx([30, 10])
    assert plan.existing_loads == pytest.approx([20])


def test_a_plan_is_plain_json():
    plan = coreset_of(THREE).solve(1, candidates=THREE[:2], travel=[[1, 2]] * 3)
    saved = json.loads(json.dumps(plan.to_dict(), allow_nan=False))
    assert saved["cost"] == {"value": 1, "low": None, "high": None}
    assert (saved["k"], saved["chosen"], saved["optimal"]) == (1, [0], True)
    assert "travel" in saved["measure"]


def test_the_same_seed_gives_the_same_plan():
    coreset = scattered(0, points=300)[0]
    first, second = (coreset.solve(9, "coverage", radius=1, seed=4) for _ in range(2))
    assert np.array_equal(first.sites, second.sites)


@pytest.mark.parametrize(
    ("k", "options", "words"),
    [
        (0, {}, "whole number from 1"),
        (2.5, {}, "whole number from 1"),
        (True, {}, "whole number from 1"),
        (2001, {}, "to 2000"),
        (4, {"candidates": THREE}, "only 3 candidates"),
        (1, {"objective": "mean"}, "objective must be one of"),
        (1, {"objective": "coverage"}, "needs a radius"),
        (1, {"objective": "coverage", "radius": -1}, "positive"),
        (1, {"objective": "coverage", "radius": np.nan}, "finite"),
        (1, {"objective": "center", "quantile": 1}, "belongs to one person"),
        (1, {"radius": 2}, "belongs to the objective 'coverage'"),
        (1, {"quantile": 0.5}, "belongs to the objective 'center'"),
        (1, {"candidates": [[1, 2, 3]]}, "candidates must have"),
        (1, {"existing": [[1, np.nan]]}, "existing must be finite"),
        (1, {"travel": [[1]] * 3}, "travel needs a list of candidates"),
        (1, {"candidates": THREE[:2], "travel": np.ones((2, 3))}, r"shape \(3, 2\)"),
        (1, {"candidates": THREE, "travel": -np.ones((3, 3))}, "negative"),
        (1, {"candidates": THREE, "travel": np.full((3, 3), np.inf)}, "no route"),
        (1, {"exact": True}, "needs a list of candidates"),
        (1, {"exact": "yes"}, "True, False or None"),
        (1, {"time_limit": 0}, "positive"),
        (1, {"seed": -1}, "seed"),
        (2, {"capacity": 100}, "at most 200, but the coreset has about 300"),
        (2, {"candidates": THREE, "capacity": [100, 10, 150]}, "at most 250,"),
        (2, {"capacity": [200, 200]}, "unless there are candidates"),
        (2, {"capacity": np.nan}, "counts people"),
        (2, {"capacity": "many"}, "counts people"),
        (201, {"capacity": 100}, "at most 200 sites"),
        (2, {"capacity": 200, "objective": "center"}, "'median' or 'means'"),
        (2, {"existing_capacity": 5}, "needs existing sites"),
        (1, {"candidates": THREE, "capacity": [9] * 3, "existing": THREE}, "existing_capacity too"),
    ],
)
def test_bad_requests_name_the_remedy(k, options, words):
    with pytest.raises(po.InputError, match=words):
        coreset_of(THREE, [100] * 3).solve(k, **options)


@pytest.mark.parametrize("ks", [[], 5, range(1, 300), range(1, 10**12)])
def test_a_sweep_needs_a_short_list_of_k(ks):
    with pytest.raises(po.InputError, match="k"):
        coreset_of(THREE).sweep(ks)


def test_sizes_past_the_limits_are_refused():
    coreset = coreset_of(np.ones((20_000, 2)))
    with pytest.raises(po.InputError, match="at most 5,000 candidate"):
        coreset.solve(1, candidates=np.ones((problem.MAX_PAIRS // 20_000 + 1, 2)))
    with pytest.raises(po.InputError, match="exact=True takes at most"):
        coreset.solve(1, candidates=np.ones((listed.PROOF_PAIRS[1] // 19_000, 2)), exact=True)


@pytest.mark.parametrize("columns", [None, ["age", "income"]])
def test_a_plan_on_a_box_is_read_back_under_its_own_columns(
    blobs, square, columns, tmp_path, seeded
):
    rows = blobs if columns is None else dict(zip(columns, blobs.T, strict=True))
    coreset = po.coreset(rows, columns=columns, person=None, domain=square, epsilon=1)
    (plan := coreset.solve(3)).to_file(path := tmp_path / "plan.csv")
    assert ",".join(columns or ["x1", "x2"]) in path.read_text()
    assert coreset.loads(path) == pytest.approx(plan.loads, rel=0.01)


def test_the_loads_of_a_weighted_plan_are_saved_as_weights(blobs, square, tmp_path, seeded):
    coreset = po.coreset(blobs, domain=square, weight=1, most=1, epsilon=1)
    (plan := coreset.solve(3)).to_file(path := tmp_path / "plan.csv")
    assert "x1,x2,name,status,weight," in path.read_text()
    assert coreset.loads(path) == pytest.approx(plan.loads, rel=0.01)
