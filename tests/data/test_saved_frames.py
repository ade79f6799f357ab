"""A data frame means the same once it is saved, or `check` gives a remedy that works."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import privopt as po
from privopt.data.sources.opening import read_coordinates


def codes(data, column):
    schema = po.Schema({"v": column})
    return schema.clean(read_coordinates(data, schema, None))[0][0].tolist()


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_a_short_float_on_an_edge_is_in_the_bin_above(tmp_path, kind):
    values = np.array([0.7, 0.9, np.nextafter(kind(0.7), kind(0)), 0.1], kind)
    frame, bins = pd.DataFrame({"v": values}), po.Bins([0, 0.1, 0.7, 0.9, 1e99])
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, tmp_path / "a.parquet"):
        assert codes(data, bins) == [2, 3, 1, 1]
    assert po.Schema({"v": bins}).clean(values[:, None])[0].tolist() == [[2, 3, 1, 1]]


@pytest.mark.parametrize("labels", [["2026-01", "2026-02"], ["2026Q1", "2026Q2"]])
def test_periods_match_their_names(tmp_path, labels):
    frame = pd.DataFrame({"v": [*map(pd.Period, labels), None]})
    frame.to_parquet(tmp_path / "a.parquet")
    table = pa.table(frame)
    # As Arrow reads the file before pandas has registered its types.
    metadata = {
        "ARROW:extension:name": "pandas.period",
        "ARROW:extension:metadata": table.schema.types[0].__arrow_ext_serialize__(),
    }
    bare = pa.table(
        [table[0].chunk(0).storage], pa.schema([pa.field("v", "int64", True, metadata)])
    )
    for data in (frame, tmp_path / "a.parquet", table, bare):
        assert codes(data, [*labels, None]) == [0, 1, 2]


def test_dates_in_json_need_iso(tmp_path):
    frame, path = pd.DataFrame({"v": pd.to_datetime(["2026-03-01"])}), tmp_path / "a.jsonl"
    path.write_text('{"v": 1772323200000}')
    assert 'date_format="iso"' in repr(po.check(path, person=None, schema={"v": ["2026-03-01"]}))
    frame.to_json(path, orient="records", lines=True, date_format="iso")
    assert codes(path, ["2026-02-28", "2026-03-01"]) == [1]


def test_tuples_that_became_lists(tmp_path):
    frame = pd.DataFrame({"location": [(50.5, 10.5), (50.5, 20.5)]})
    options = {"person": None, "domain": po.Region(west=10, south=50, east=11, north=51)}
    frame.to_parquet(tmp_path / "a.parquet")
    assert "tuples as two columns, or as CSV" in repr(po.check(tmp_path / "a.parquet", **options))
    frame.to_csv(tmp_path / "a.csv")
    found = po.check(tmp_path / "a.csv", **options)
    assert found.rows["usable"] == 1
    assert found.examples["outside"][0].endswith("""'1,"(50.5, 20.5)"'""")


def test_a_column_of_vectors_needs_its_dimension():
    with pytest.raises(po.InputError, match="--dimensions"):
        po.check(pa.table({"v": [[0.1, 0.2]]}), columns="v", person=None, domain=po.Ball([0], 1))
