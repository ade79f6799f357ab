import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import privopt as po
from privopt.data.inputs import Owners, Unstated, kind_of
from privopt.data.sources.opening import open_source, read_coordinates, read_rows

BOX = po.Box([0, 0], [9, 9])
COLUMNS = {"Who": [7, 8, 7, None], "b": ["2", "4,5", "x", "1"], "a": [1.0, None, 5.0, 1.0]}
FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "categories": lambda columns: pd.DataFrame(columns).astype("category"),
    "indexed": lambda columns: pd.DataFrame(columns).set_index("Who"),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).cast({"b": pl.Categorical}),
    "arrow": pa.table,
    "batch": pa.record_batch,
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame_reads_alike(make):
    rows = read_rows(make(COLUMNS), BOX, ["a", "b"], Owners("who"))
    np.testing.assert_equal(rows.values, [[1, 2], [np.nan, 4.5], [5, np.nan], [1, 1]])
    assert rows.people.tolist() == [0, 1, 0, -1]
    assert rows.has_text.tolist() == [False, False, True, False]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_an_empty_frame_is_ordinary(make):
    assert read_rows(make({"a": [], "b": [], "c": []}), BOX, None, Owners("c")).values.shape == (
        0,
        2,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_float_arrays_are_not_copied(dtype, order):
    points = np.ones((1_000_000, 2), dtype, order)
    open_source(points[:9], BOX, None, Owners(Unstated.PERSON)).statuses()
    tracemalloc.start()
    open_source(points, BOX, None, Owners(Unstated.PERSON))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 20


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2], (3.0, "4")],
        np.array([[1, 2], [3, 4]]),
        np.array([[1, 2], [3, 4]], ">f8"),
        np.array([[1, 2], [3, 4]], np.float16),
        np.array([[1, "2"], [3.0, 4]], object),
        np.array([["1", "2"], ["3", "4"]]),
        np.array([(1, 2), (3, 4)], [("a", int), ("b", float)]),
        pd.DataFrame([[1, 2], [3, 4]]),
    ],
)
def test_other_arrays(data):
    assert read_coordinates(data, BOX, None).tolist() == [[1, 2], [3, 4]]


def test_masked_values_are_blank():
    data = np.ma.masked_equal([[1, 2], [3, 4]], 3)
    np.testing.assert_equal(read_coordinates(data, BOX, None), [[1, 2], [np.nan, 4]])


def test_a_ragged_row_spoils_only_itself():
    rows = read_rows([[1, 2], [1], None, [1, 2, 3], [3, 4]], BOX, None, Owners(None))
    assert rows.has_text.tolist() == [False, True, True, True, False]
    assert rows.values[[0, 4]].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_identifiers_beside_an_array(make):
    assert read_rows(np.ones((3, 2)), BOX, None, Owners(make(["x", "y", "x"]))).people.tolist() == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("data", "columns", "person", "message"),
    [
        (COLUMNS, ["a", "b"], Unstated.PERSON, "Set person"),
        ("visits.csv", ["a", "b"], Unstated.PERSON, "Set person"),
        ("no such file.csv", ["a", "b"], None, "There is no file"),
        (COLUMNS, ["a", "c"], None, "does not have the column 'c'. "),
        (COLUMNS, None, None, "set columns"),
        (COLUMNS, "ab", None, "the column 'ab'"),
        (COLUMNS, ["a", "b", "c"], None, "must name 2"),
        (COLUMNS, ["a", "b"], "a", "different columns"),
        ({"a": [1], "b": [1, 2]}, None, None, "same length"),
        ({"a": np.zeros(1, "M8[s]"), "b": [1]}, None, None, "dates"),
        (np.ones((137, 3)), None, None, "2 columns"),
        (np.ones((137, 2)), None, "who", "each row's identifier"),
        (np.ones((137, 2)), None, [1, 2], "one identifier for each row"),
        (np.ones((137, 2), complex), None, None, "real numbers"),
        (None, None, None, "data must be"),
    ],
)
def test_mistakes_name_the_remedy_and_no_count(data, columns, person, message):
    with pytest.raises(po.InputError, match=message) as caught:
        open_source(data, BOX, columns, Owners(person))
    assert "137" not in str(caught.value)


def test_a_release_with_numbered_columns_can_be_saved(square, blobs, tmp_path):
    frame, path = pd.DataFrame(blobs), tmp_path / "a.coreset"
    po.coreset(frame, columns=np.arange(2), person=None, domain=square, epsilon=1).save(path)
    assert po.load(path).columns == ("0", "1")


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        ("a.csv", "file"),
        (po.File("a.csv"), "file"),
        *((make(COLUMNS), "frame") for make in (dict, pd.DataFrame, pl.LazyFrame, pa.table)),
        (np.zeros(2, [("a", float)]), "frame"),
        *((make([1, 2]), "array") for make in (np.array, pd.Series, pl.Series, pa.array)),
        ([(1, 2)], "rows"),
        (type("DataFrame", (), {"mapInArrow": None})(), "spark"),
    ],
)
def test_the_kind_of_an_input(data, kind):
    assert kind_of(data) == kind


@pytest.mark.parametrize("name", ["chunks", "dtype"])
def test_a_columns_name_does_not_make_a_frame_an_array(name):
    frame = pd.DataFrame({name: [1.0], "a": [2.0]})
    assert read_coordinates(frame, BOX, ["a", name]).tolist() == [[2, 1]]


def test_columns_need_an_order(tmp_path):
    frame, path = pd.DataFrame({"a": [1.0], "b": [2.0]}), tmp_path / "sites.csv"
    po.write_sites(path, frame, BOX, frame.columns)
    assert po.read_sites(path, BOX, frame.columns).points.tolist() == [[1, 2]]
    assert read_coordinates(frame, BOX, {"b": 0, "a": 0}.keys()).tolist() == [[2, 1]]
    with pytest.raises(po.InputError, match="no order"):
        read_coordinates(frame, BOX, {"a", "b"})
    with pytest.raises(po.InputError, match="no order"):
        po.read_sites(path, BOX, {"a", "b"})
