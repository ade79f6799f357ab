import numpy as np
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


def counted(private, program=PROGRAM):
    return po.lp.solve(program, private=private, epsilon=1e9)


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
    assert solution.x == pytest.approx(expected, abs=1e-5)
    assert "promise" not in str(solution.statement)


def test_picked_rows_keep_the_order_given():
    counts = Counts(TABLE, "depot", person="who", offset=[10, 20])
    assert counted(Rhs(rows=["south", "north"], counts=counts)).x == pytest.approx([21.5, 11.5])
    counts = Counts(TABLE, "depot", person="who")
    assert counted(Rhs(rows="north", counts=counts)).x == pytest.approx([1.5, 777])


def test_costs_and_coefficients_are_counted_too():
    costs = Objective(counts=Counts(np.array([0, 1, 1, 1])))
    assert counted(costs, Program([9, 0], [[1, 1]], [1], maximize=True)).x.tolist() == [0, 1]
    rows = Rows(counts=Counts(TABLE, ["depot", "good"], person="who"))
    assert counted(rows).x == pytest.approx([777 / 1.5, 777 / 1.5])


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
