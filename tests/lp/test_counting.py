from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import privopt as po
from privopt.lp import Counts, Objective, Program, Rhs, Rows

pytestmark = pytest.mark.usefixtures("seeded")
TABLE = {
    "who": ["ann", "ann", "bob", "cy", "dee", None],
    "depot": ["north", "south", "North", "south", "moon", "south"],
    "good": ["a", "b", "a", "b", "a", "b"],
    "kg": [1, 3, 99, -2, 1, 1],
}
NAMES = {"row_names": ["north", "south"], "column_names": ["a", "b"]}
# What the program holds in the private places must play no part.
PROGRAM = Program([1, 1], np.eye(2), [777, 777], maximize=True, **NAMES)


def counted(private, program=PROGRAM, epsilon=1e9):
    return po.lp.solve(program, private=private, epsilon=epsilon)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, [1.5, 1.5]),
        ({"most": 5}, [2, 2]),
        ({"amount": "kg", "most": 10}, [11, 3]),
        ({"scale": [-2, 4], "offset": 10}, [7, 16]),
    ],
)
def test_a_person_adds_no_more_than_the_limit(more, expected):
    solution = counted(Rhs(counts=Counts(TABLE, "depot", person="who", **more)))
    assert solution.x == pytest.approx(expected, abs=1e-4)
    assert "promise" not in str(solution.statement)


def stock(counts, **budget):
    """The least stock that meets each depot's demand."""
    program = Program([1, 1], ranges=(np.eye(2), [0, 0], [np.inf] * 2), **NAMES)
    return po.lp.solve(program, private=Rhs(counts=counts), **budget)


def orders(amounts, depots=("north", "north"), people=5000):
    who = np.arange(people).repeat(len(amounts))
    return {"who": who, "depot": list(depots) * people, "kg": list(amounts) * people}


@pytest.mark.parametrize("form", ["frame", "file", "identifiers", "array"])
def test_a_person_within_the_cap_counts_in_full(form, tmp_path):
    table = pd.DataFrame(orders([9, 1]))
    table.to_csv(tmp_path / "orders.csv")
    data, person = {
        "frame": (table, "who"),
        "file": (tmp_path / "orders.csv", "who"),
        "identifiers": (table, table["who"].to_numpy()),
        "array": (table[["depot", "kg"]].to_numpy(), table["who"].to_numpy()),
    }[form]
    solution = stock(
        Counts(data, "depot", person=person, amount="kg", most=10), epsilon=1, delta=1e-6
    )
    assert 50_000 <= solution.x[0] < 50_400
    assert all("would not show" in finding for finding in solution.statement.findings)


@pytest.mark.parametrize("amounts", [(0.1, 0.2), (0.1, 1e-9), (0.07, 0.11)])
def test_rounding_breaks_no_guarantee_on_either_side(amounts):
    counts = Counts(orders(amounts), "depot", person="who", amount="kg", most=0.3)
    demand, solution = 5000 * sum(amounts), stock(counts, epsilon=1e12)
    assert counted(Rhs(counts=counts), epsilon=1e12).x[0] <= demand <= solution.x[0] < demand + 1e-5
    assert all("would not show" in finding for finding in solution.statement.findings)


def test_a_cap_that_binds_keeps_proportions_and_is_reported(tmp_path):
    table = orders([30, 10], ["north", "south"])
    solution = stock(Counts(table, "depot", person="who", amount="kg", most=10), epsilon=10)
    assert solution.x == pytest.approx([37_500, 12_500], abs=40)
    (finding,) = solution.statement.findings
    assert "above most=10" in finding
    assert int(finding.split()[1].replace(",", "")) == pytest.approx(5000, abs=50)
    solution.save(tmp_path / "stock.release")
    assert "each person's total capped at 10" in str(po.load(tmp_path / "stock.release").guarantee)


def test_rows_that_are_each_a_person_are_capped_too():
    counts = Counts(orders([30, 4]), "depot", person=None, amount="kg", most=10)
    solution = stock(counts, epsilon=1e6)
    assert solution.x[0] == pytest.approx(70_000)
    assert "About 5,000 people" in solution.statement.findings[0]


def test_a_guarantee_names_clipping_only_where_there_may_be_some():
    [dropping] = counted(Rhs(counts=Counts(TABLE, "depot", person=None))).guarantee.clipping
    assert "known label" in dropping
    assert not counted(Rhs(1)).guarantee.clipping
    assert "clipped to their bounds" in str(counted(Rhs(1, bounds=(800, None))).guarantee)


def test_a_file_that_capped_each_row_says_so():
    old = po.load(Path(__file__).parents[1] / "saved" / "v1-lp-solution-split.release")
    assert "t rows capped at 1/t" in str(old.guarantee)


def test_picked_rows_keep_the_order_given():
    counts = Counts(TABLE, "depot", person="who", offset=[10, 20])
    assert counted(Rhs(rows=["south", "north"], counts=counts)).x == pytest.approx([21.5, 11.5])
    counts = Counts(TABLE, "depot", person="who")
    assert counted(Rhs(rows="north", counts=counts)).x == pytest.approx([2, 777], abs=1e-4)


def test_costs_and_coefficients_are_counted_too():
    costs = Objective(counts=Counts(np.array([0, 1, 1, 1])))
    assert counted(costs, Program([9, 0], [[1, 1]], [1], maximize=True)).x.tolist() == [0, 1]
    rows = Rows(counts=Counts(TABLE, ["depot", "good"], person="who"))
    assert counted(rows).x == pytest.approx([777 / 1.5, 777 / 1.5], rel=1e-5)


def test_an_empty_table_leaves_capacities_of_zero():
    solution = po.lp.solve(PROGRAM, private=Rhs(counts=Counts(np.empty(0))), epsilon=1, delta=1e-6)
    assert solution.x.tolist() == [0, 0]


def test_a_wrong_column_stops_at_the_probe():
    table = {"depot": ["elsewhere"] * 5000}
    with pytest.raises(po.UnusableDataError, match="label"):
        po.lp.solve(PROGRAM, private=Rhs(counts=Counts(table, "depot", person=None)), epsilon=1)


@pytest.mark.parametrize(
    ("private", "cause"),
    [
        (lambda: Rhs(counts=Counts(TABLE, "depot")), "Set person"),
        (lambda: Rhs(counts=Counts(TABLE, person="who")), "Set by"),
        (lambda: Rows(counts=Counts(TABLE, "depot", person="who")), "two columns"),
        (lambda: Rhs(counts=Counts(TABLE, "depot", person="who", amount="kg")), "set most"),
        (lambda: Rhs(1, counts=Counts(TABLE, "depot", person="who")), "one or the other"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(ledger, private, cause):
    with pytest.raises(po.InputError, match=cause):
        po.lp.solve(PROGRAM, private=private(), ledger=ledger, share=0.5)
    assert ledger.spent == 0
