import json
import struct
from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import privopt as po
from privopt.data import coordinates
from privopt.data.parsing import Marks
from privopt.data.sources.opening import read_coordinates

pytestmark = pytest.mark.usefixtures("seeded")
WORLD = po.Region(west=-180, south=-90, east=180, north=90)
KANSAS = po.Region(west=-99, south=38, east=-98, north=39)
BALL = po.Ball([0, 0, 0], 10)
HOME = [-78.5, 38.25]
WKB = struct.pack("<BIdd", 1, 1, *HOME)
BUDGET = {"epsilon": 1, "delta": 1e-6}


def outcome(data, domain=WORLD, columns=None):
    """The one row's point, or why it is dropped."""
    rows = po.check(data, domain=domain, columns=columns, person=None).rows
    (status,) = (name for name, count in rows.items() if count)
    return read_coordinates(data, domain, columns)[0].tolist() if status == "usable" else status


@pytest.mark.parametrize(
    ("longitude", "latitude", "expected"),
    [
        ("-78.5°", "38,25 º", HOME),
        ("78°30'00\"W", "38°15\u203200\u2033 n", HOME),
        ("W 78 30", "N38:15:00", HOME),
        ("-78.5 W", "38.25N", HOME),
        ("-0°30'", "0° 0' 36'' S", [-0.5, -0.01]),
        ("38.25N", "78.5W", "swapped"),
        ("78.5", "38E", "swapped"),
        ("78°75'", "38", "text"),
        ("78.5 30", "38", "text"),
        ('78°30"', "38", "text"),
        ("W78E", "38", "text"),
        ("0030.5W", "38", "text"),
    ],
)
def test_angles(longitude, latitude, expected):
    assert outcome({"lon": [longitude], "lat": [latitude]}) == expected


class Point:
    wkb = WKB


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("POINT (-78.5 38.25)", HOME),
        ("SRID=4326;Point Z(-78.5 38.25 7)", HOME),
        ("SRID=3857;POINT(-78.5 38.25)", "text"),
        ("POINT EMPTY", "blank"),
        ("LINESTRING (-78.5 38.25, 0 0)", "text"),
        (WKB, HOME),
        (WKB[:-1], "text"),
        (WKB.hex().upper(), HOME),
        (struct.pack(">BIddd", 0, 1001, *HOME, 7), HOME),
        (struct.pack("<BIIdd", 1, 2**29 + 1, 4326, *HOME), HOME),
        (struct.pack("<BIIdd", 1, 2**29 + 1, 2263, *HOME), "text"),
        (struct.pack("<BIdd", 1, 2, *HOME), "text"),
        (b"POINT (-78.5 38.25)", HOME),
        ("(38.25, -78.5)", HOME),
        ("1 Main St\nAda, KS\n(38.25,-78.5)", HOME),
        ("38,25; -78,5", HOME),
        ("38°15'00\"N 78°30'00\"W", HOME),
        ("78.5° W, 38.25° N", HOME),
        ("38 N, 78 S", "swapped"),
        ("38,25", "text"),
        ("(38.25, -78.5, 7)", "text"),
        ("[-78.5, 38.25]", HOME),
        (HOME, HOME),
        ("NULL", "blank"),
        (None, "blank"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_whole_point_in_one_cell(cell, expected, typed):
    assert outcome({"the_geom": pa.array([cell]) if typed else [cell]}) == expected


def test_python_values_of_mixed_kinds_are_each_read_alone():
    cells = [Point(), (38.25, -78.5), np.array(HOME), "POINT (-78.5 38.25)", [1], object(), None]
    frame = pd.DataFrame({"id": range(7), "where": pd.Series(cells, dtype=object)})
    rows = po.check(frame, domain=WORLD, columns="where", person="id").rows
    assert (rows["usable"], rows["text"], rows["blank"]) == (4, 2, 1)
    assert read_coordinates(frame, WORLD, "where")[:4].tolist() == [HOME] * 4


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    cells=st.lists(
        st.text("0123456789" + ".,; []()°'\"NSEW-\n", max_size=12)
        | st.binary(max_size=30)
        | st.lists(st.floats() | st.none() | st.integers(), max_size=3)
        | st.sampled_from([WKB, "POINT (1 2)", "(1, 2)", "[1 2]", np.ones(2, "f4"), None]),
        max_size=4,
    ),
    domain=st.sampled_from([WORLD, po.Box([0, 0], 9)]),
)
def test_no_cell_raises_or_changes_another(cells, domain):
    def read(some):
        table = pa.table({"point": coordinates.from_objects(some, domain)})
        return list(zip(*coordinates.read(table, domain, Marks()), strict=True))

    np.testing.assert_equal(read(cells), [read([cell])[0] for cell in cells])


def test_longitude_and_latitude_come_before_a_usual_name():
    assert outcome({"location": ["(1, 2)"], "Lon (deg)": [3], "lat [°]": [4]}) == [3, 4]
    assert outcome(pa.table({"geometry": [{"y": 4.0, "x": 3.0}]})) == [3, 4]


@pytest.mark.parametrize("person", ["id", None])
def test_a_file_of_geometries(tmp_path, person):
    path = tmp_path / "a.csv"
    path.write_text("id,WKT\n1,POINT (-98.5 38.5)\n2,\n,\n3,POINT (38.5 -98.5)\n")
    rows = po.check(path, domain=KANSAS, person=person).rows
    assert {name: count for name, count in rows.items() if count} == dict.fromkeys(
        ["usable", "blank", "swapped"], 1
    )


@pytest.mark.parametrize(
    ("system", "place"),
    [
        ("OGC:CRS84", HOME),
        ({"id": {"authority": "EPSG", "code": 4269}}, HOME),
        (None, HOME),
        ("+proj=longlat +datum=WGS84 +pm=0.25", [HOME[0] + 0.25, HOME[1]]),
        ({"type": "ProjectedCRS"}, None),
    ],
)
def test_a_declared_system_is_converted_for_a_region_alone(tmp_path, system, place):
    class GeoSeries(list):
        array = SimpleNamespace(crs=SimpleNamespace(to_json_dict=lambda: system))

        def to_wkb(self):
            return self

    geo = {"geo": json.dumps({"columns": {"geometry": {"crs": system}}})}
    pq.write_table(pa.table({"geometry": [WKB]}, metadata=geo), tmp_path / "a.parquet")
    field = {"ARROW:extension:metadata": json.dumps({"crs": system})}
    arrow = pa.table([[WKB]], pa.schema([pa.field("geometry", pa.binary(), metadata=field)]))
    for data in (tmp_path / "a.parquet", arrow, {"geometry": GeoSeries([WKB])}):
        assert outcome(data, po.Box([-99, -99], 99), "geometry") == HOME
        if place:
            assert outcome(data) == pytest.approx(place)
        else:
            with pytest.raises(po.InputError, match="no known coordinate system"):
                outcome(data)


VECTORS = [[1.0, 2.0, 0.5], [1.0, 2.0], None, [1.0, None, 3.0], [4.0, 5.0, 6.0]]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(VECTORS),
        pa.array([[9.0], *VECTORS], pa.large_list(pa.float32()))[1:],
        pa.chunked_array([VECTORS[:2], VECTORS[2:]], pa.list_view(pa.float64())),
        pl.Series(VECTORS),
        pd.Series(VECTORS),
        pd.Series([row and np.array(row, "f4") for row in VECTORS]),
        ["[1, 2, 5e-1]", "[1, 2]", "", "[1,,3]", "[4. 5.\n 6.]"],
    ],
    ids=["list", "slice", "chunks", "polars", "lists", "arrays", "text"],
)
def test_a_vector_of_another_length_is_only_an_unusable_row(column):
    rows = po.check({"v": column}, domain=BALL, columns="v", person=None).rows
    assert (rows["usable"], rows["text"], rows["blank"]) == (2, 1, 2)
    assert read_coordinates({"v": column}, BALL, "v")[::4].tolist() == VECTORS[::4]


def test_vectors_of_a_fixed_size_are_read_where_they_lie():
    given = np.arange(12, dtype="f4")
    table = pa.table({"v": pa.FixedSizeListArray.from_arrays(given, 3)})[1:]
    values, _ = coordinates.read(table, BALL, Marks())
    assert np.shares_memory(values, given)
    assert values.tolist() == given.reshape(4, 3)[1:].tolist()


def test_one_column_of_numbers_is_not_a_point():
    with pytest.raises(po.InputError, match="a column for each axis"):
        outcome({"lon": np.ones(1)}, columns="lon")


@pytest.mark.parametrize(("domain", "middle"), [(BALL, [1, 2, 3]), (KANSAS, [-98.5, 38.5])])
def test_a_release_from_one_column_serves_like_any_other(tmp_path, domain, middle):
    points = np.random.default_rng(0).normal(middle, 0.05, (4000, len(middle)))
    frame = pd.DataFrame({"id": range(4000), "v": list(points)})
    options = {"domain": domain, "columns": "v", "person": "id", **BUDGET}
    po.coreset(frame, **options).save(tmp_path / "a.release")
    coreset = po.load(tmp_path / "a.release")
    plan = coreset.solve(1)
    np.testing.assert_allclose(plan.sites, [middle], atol=0.2)
    po.write_sites(tmp_path / "sites.csv", plan, domain, coreset.columns)
    assert coreset.cost(tmp_path / "sites.csv").value == coreset.cost(plan).value
    assert coreset.cost(frame[:2]).value == coreset.cost(points[:2]).value
    model = po.KMeans(2, **options).fit(frame)
    assert model.predict(frame[["v"]]).tolist() == model.predict(points).tolist()


DAYS = [date(2026, 3, 1), date(2026, 3, 2), date(2026, 3, 1)]
# In New York. Two are on the next day in UTC.
TIMES = [datetime(2026, 3, 1, 23), datetime(2026, 3, 2), datetime(2026, 3, 1, 21, 5, 0, 7)]


@pytest.mark.parametrize("labels", [["2026-03-01", "2026-03-02"], DAYS[:2]], ids=["text", "dates"])
@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        TIMES,
        pa.array(DAYS),
        pa.array(TIMES).dictionary_encode(),
        np.array(DAYS, "M8[D]"),
        pl.Series(TIMES),
        pd.Series(TIMES).dt.tz_localize("America/New_York"),
        ["2026/3/1", "2026-03-02T00:00:00Z", "2026-03-01 9:30"],
    ],
    ids=["dates", "times", "arrow", "dictionary", "numpy", "polars", "zoned", "text"],
)
def test_a_date_or_a_time_on_it_takes_its_label(column, labels):
    codes = read_coordinates({"day": column}, po.Schema({"day": labels}), None)
    assert codes.ravel().tolist() == [0, 1, 0]


def test_dates_in_a_workbook_are_counted_and_asked_for(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet().write_column(0, 0, ["day", *DAYS])
    schema = {"day": pd.date_range("2026-03-01", periods=2)}
    tables = po.query.marginals(tmp_path / "a.xlsx", schema, k=1, person=None, epsilon=50)
    assert [round(tables.count({"day": day}).value) for day in (DAYS[0], "2026-03-02")] == [2, 1]
