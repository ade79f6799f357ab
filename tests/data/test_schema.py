import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import privopt as po
from privopt.data.domains import RowStatus
from privopt.data.inputs import Owners
from privopt.data.schema import as_schema
from privopt.data.sources.opening import open_source, read_rows

SCHEMA = po.Schema(
    {"sex": ["F", "M"], "age": po.Bins([0, 18, 65]), "code": 3, "spent": po.Range(0, 10)}
)


def cleaned(data, schema=SCHEMA):
    columns, statuses = schema.clean(read_rows(data, schema, None, Owners(None)).values)
    return columns.T[statuses <= RowStatus.CLIPPED].tolist()


def test_files_frames_and_lists_agree(tmp_path):
    rows = [["F", 17, 0, 2.5], ["M", 18, 2, 99], ["F", 200, 1, -1], ["X", 1, 1, 1], ["F", 1, 3, 1]]
    expected = [[0, 0, 0, 2.5], [1, 1, 2, 10], [0, 1, 1, 0]]
    frame = pd.DataFrame(rows, columns=SCHEMA.names)
    frame.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text(
        "Survey\n\nSpent;CODE;Age;Sex\n2,5;0;17; f\n;;;\n99;2.0;18;M\n-1;1;200;F\n1;1;1;X\n"
    )
    for data in rows, frame, tmp_path / "a.parquet", tmp_path / "a.csv":
        assert cleaned(data) == expected


@pytest.mark.parametrize(
    ("labels", "cells", "codes"),
    [
        (["a", "A", "b"], ["a", "A", " B ", " a"], [0, 1, 2, 0]),
        (["007", "x"], np.array([7.0, 8.0, np.nan]), [0]),
        (["07", "007"], ["7", "007"], [1]),
        ([False, True], ["TRUE", "false", "1", "0"], [1, 0, 1, 0]),
        (["False", "True"], np.array([True, False]), [1, 0]),
        (["None", "?"], ["none", "?", "", "NA"], [0, 1]),
        (["yes", None], ["", "NA", None, "yes", "no"], [1, 1, 1, 0]),
        ([0.1, 1e15], np.array([0.1, 1e15], np.float32), [0, 1]),
        ([3, 1], np.array([1, 3, 0]), [1, 0]),
    ],
)
def test_a_cell_takes_the_one_label_it_resembles(labels, cells, codes):
    assert cleaned({"x": cells}, po.Schema({"x": labels})) == [[code] for code in codes]


def test_each_dropped_row_has_its_cause():
    rows = [["F", 1, 0, 0], ["F", 99, 0, 0], ["F", 1, 0.5, 0], ["", 1, 0, 0], ["X", 1, 0, 0]]
    statuses = open_source(rows, SCHEMA, None, Owners(None)).row_statuses()
    assert list(statuses) == [
        RowStatus.USABLE,
        RowStatus.CLIPPED,
        RowStatus.OUTSIDE,
        RowStatus.BLANK,
        RowStatus.TEXT,
    ]


def test_a_schema_is_read_from_json(tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(
        '{"sex": ["F", "M"], "age": {"bins": [0, 18, 65]}, "code": 3, "spent": {"range": [0, 10]}}',
        encoding="utf-16",
    )
    assert as_schema(path) == SCHEMA == po.Schema(SCHEMA.to_dict())
    assert SCHEMA.select(["age", "code"]).sizes == (2, 3)


@pytest.mark.parametrize("column", [[], "ab", 0, True, ["a", "a "], [1, "1"], [np.nan], [[1]], 2.5])
def test_an_unusable_column_is_refused(column):
    with pytest.raises(po.InputError, match="'x'"):
        po.Schema({"x": column})


def test_a_schema_is_no_domain_for_a_coreset():
    with pytest.raises(po.InputError, match="Box"):
        po.coreset(np.zeros((1, 4)), domain=SCHEMA, epsilon=1)


def test_the_order_of_columns_tells_schemas_apart():
    schema = po.Schema({"a": 2, "b": 3})
    assert schema == po.Schema(schema.to_dict())
    assert hash(schema) == hash(po.Schema(schema.to_dict()))
    assert schema != po.Schema({"b": 3, "a": 2})


def test_the_ends_of_a_range_are_numbers_however_they_are_given():
    assert cleaned(np.array([[11.0]]), po.Schema({"a": {"range": ["0", "10"]}})) == [[10]]


@pytest.mark.parametrize(
    "labels",
    [
        [Fraction(1, 2)],
        np.array(3),
        range(10**12),
        frozenset("ab"),
    ],
    ids=["unsavable", "no axis", "too many", "no order"],
)
def test_labels_that_could_not_be_matched_or_saved_are_refused(labels):
    with pytest.raises(po.InputError, match="labels"):
        po.Schema({"a": labels})


def test_a_pickled_schema_carries_no_arrow_memory():
    schema = po.Schema({"kind": ["x", "y", None]})
    cleaned({"kind": ["y"]}, schema)
    assert b"pyarrow" not in pickle.dumps(schema)
    assert pickle.loads(pickle.dumps(schema)) == schema
