"""In a list of private rows, no cell decides an error."""

import numpy as np
import pytest
from private_calls import CALLS, make

import privopt as po
from privopt.errors import RefusedInputError
from privopt.testing import seeded_noise

pytestmark = pytest.mark.usefixtures("seeded")

ROWS = [[1, 0], [0, 1], [1, 0]] * 100
BOUNDED = po.lp.Program([1, 1], bounds=(0, 1), maximize=True)
ODD = ["", None, "refused", [1, 2], 1j]
RESULTS = {
    "cover": lambda rows: po.cover.max_coverage(rows, 1, epsilon=1).covered,
    "allocate": lambda rows: po.lp.allocate(rows, [50, 50], epsilon=1).prices,
    "constraints": lambda rows: (
        po.lp.solve(BOUNDED, private=po.lp.Constraints(rows, 0.5), epsilon=1).x
    ),
    "limits": lambda rows: (
        po.lp.solve(
            BOUNDED,
            private=po.lp.Constraints(np.ones((len(rows), 2)), [row[-1] for row in rows]),
            epsilon=1,
        ).x
    ),
}
TABLES = ["coreset", "KMeans", "PCA", "query.marginals", "query.synthesize", "query.distances"]


def same_result(name, rows, array):
    found = []
    for data in rows, array:
        with seeded_noise(0):
            found.append(RESULTS[name](data))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("name", RESULTS)
def test_a_cell_that_holds_no_number_is_as_nan_in_an_array(name):
    rows = [*([1, cell] for cell in ODD), *ROWS, ["1", " 1.0"]]
    same_result(name, rows, np.array([*[[1, np.nan]] * len(ODD), *ROWS, [1, 1]]))


@pytest.mark.parametrize("name", ["cover", "allocate", "constraints"])
def test_a_few_rows_of_another_length_are_blank_and_many_are_refused(name):
    same_result(name, [[1, 1, 1], "text", *ROWS], np.array([*[[np.nan] * 2] * 2, *ROWS]))
    for rows in [[1, 0], [1, 0, 1]], [1, 0, 1], ["visits.csv"]:
        with pytest.raises(RefusedInputError, match="one number for each"):
            RESULTS[name](rows)


@pytest.mark.parametrize("name", [*TABLES, *(name for name in CALLS if name.startswith("cover."))])
def test_other_calls_take_such_cells_too(name):
    first, *rest = CALLS[name].data.tolist()
    make(name, {"epsilon": 2}, ["text", [*first[1:], ""], [None, *first[1:]], *rest])


def test_a_first_row_of_text_spoils_no_other_when_some_columns_are_unused():
    rows, schema = ["text", *ROWS], {"a": 2, "b": 2}
    tables = po.query.marginals(rows, schema, [["a"]], epsilon=50)
    assert tables.total.value == pytest.approx(300, abs=2)


def test_each_owner_gets_their_answer_despite_a_blank():
    market = po.lp.allocate(ROWS, [150, 150], epsilon=5)
    assert market.bundle([9, None]).tolist() == market.bundle(np.array([9, 0])).tolist()
    order = po.cover.set_cover(ROWS, epsilon=5)
    assert order.assign([["", 1], [1, "no"], [None, 0]]).tolist() == [1, 0, -1]
