import numpy as np
import pulp
import pytest

import privopt as po
from privopt.lp import Counts, release

pytestmark = pytest.mark.usefixtures("seeded")

BUDGET = {"epsilon": 1, "delta": 1e-6}
TRUE = {"north": 600, "south": 3, "west": 0}
ORDERS = {"id": np.arange(604), "depot": ["north"] * 600 + ["south"] * 3 + ["elsewhere"]}
COUNTS = Counts(ORDERS, "depot", person=None)


def test_the_bounds_always_hold_and_are_no_wider_than_the_noise_needs():
    for _ in range(30):
        demand = release(COUNTS, TRUE, **BUDGET)
        for name, true in TRUE.items():
            assert 0 <= demand.low[name] <= true <= demand.high[name] < true + 28
        assert demand.high["north"] - demand.low["north"] == pytest.approx(27.8, abs=0.2)
    assert (demand.confidence, list(demand.value)) == (1, list(TRUE))
    assert type(demand.low["north"]) is float
    assert demand.value["north"] != 600


def test_bounds_are_certain_on_a_ledger_and_say_when_they_are_not(ledger):
    assert release(COUNTS, TRUE, ledger=ledger, share=0.5).confidence == 1
    assert "Except with probability 1e-06" in release(COUNTS, TRUE, epsilon=1).message
    likely = release(COUNTS, TRUE, confidence=0.9, **BUDGET)
    assert likely.high["north"] - likely.low["north"] < 8


def test_amounts_are_capped_and_scaled_and_the_result_says_so():
    orders = {"id": [7, 7, 8], "depot": ["a", "b", "a"], "kg": [30, 10, 2]}
    counts = Counts(orders, "depot", person="id", amount="kg", most=10, scale=-2, offset=100)
    demand = release(counts, ["a", "b"], epsilon=1e6, delta=1e-6)
    assert demand.value == pytest.approx({"a": 81, "b": 95}, abs=0.01)
    assert "capped at 10" in repr(demand)


@pytest.mark.parametrize(
    ("by", "true"),
    [("week", {9: 1, 4: 2}), (["shop", "week"], {("7", 9): 1, ("b", 4): 2, ("7", 4): 0})],
)
def test_names_keep_their_types_in_a_saved_file(by, true, tmp_path):
    counts = Counts({"shop": ["7", "b", "b"], "week": [9, 4, 4]}, by, person=None)
    release(counts, true, epsilon=1e6, delta=1e-6).save(tmp_path / "a.release")
    assert po.load(tmp_path / "a.release").value == pytest.approx(true, abs=0.01)


@pytest.mark.parametrize(
    ("counts", "names", "more", "cause"),
    [
        (ORDERS, TRUE, {}, "must be a po.lp.Counts"),
        (COUNTS, "north", {}, "public list"),
        (COUNTS, [], {}, "public list"),
        (COUNTS, [1.5], {}, "public list"),
        (COUNTS, ["a", ("a", "b")], {}, "public list"),
        (COUNTS, ORDERS["depot"], {}, "repeat"),
        (COUNTS, [("a", "b")], {}, "Set by"),
        (COUNTS, TRUE, {"confidence": 2}, "confidence"),
    ],
)
def test_a_mistake_costs_nothing(counts, names, more, cause, ledger):
    with pytest.raises(po.InputError, match=cause):
        release(counts, names, ledger=ledger, share=0.5, **more)
    assert ledger.spent == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_demand_as_a_bound_in_a_pulp_file_does_not_come_back(suffix, tmp_path):
    model = pulp.LpProblem("sales", pulp.LpMinimize)
    sold = model.add_variable("sold", 0, 600)
    model += 600 - sold
    model += sold <= 1000, "stock"
    path = tmp_path / f"sales.{suffix}"
    (model.writeLP if suffix == "lp" else model.writeMPS)(str(path))
    solution = po.lp.solve(path, private=po.lp.Bounds(1), **BUDGET)
    assert 572 < solution.x[0] < 600
    assert solution.objective == -solution.x[0]
