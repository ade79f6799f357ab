"""Every cell is read as a label, a number or a stray, and none drops its row."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

import privopt as po
from privopt.data.binning import Binning
from privopt.data.dates import days
from privopt.measure.codes import Layout, Slots

DAY = float(np.datetime64("2026-03-01").astype(int))


@pytest.mark.parametrize(
    ("cells", "format"),
    [
        (["2026-03-01", " 2026/3/1", "2026.03.01 23:59", "20260301", "2026-03-01T01:00+09"], None),
        (["01/03/2026", "1/3/2026 14:05", "2026-03-01"], "%d/%m/%Y"),
        (["Mar 1, 2026"], "%b %d, %Y"),
        ([20260301], None),
        (pa.array([datetime.datetime(2026, 2, 28, 20)], pa.timestamp("us", "+05:30")), None),
        ([datetime.date(2026, 3, 1)], None),
        ([datetime.datetime(2026, 3, 1, 23, 59)], None),
        (pa.array([datetime.datetime(2026, 2, 28, 20)], pa.timestamp("s", "Asia/Tokyo")), None),
    ],
)
def test_a_day_has_many_spellings(cells, format):
    found, unread = days(pa.array(cells), format)
    assert (found.tolist(), unread.any()) == ([DAY] * len(cells), False)


def test_a_date_that_is_unclear_or_impossible_is_not_guessed():
    found, unread = days(pa.array(["01/03/2026", "2026-02-30", "2026-13-01", "", "NA", None]), None)
    assert np.isnan(found).all()
    assert unread.tolist() == [True] * 3 + [False] * 3
    assert days(pa.array(["30/02/2026"]), "%d/%m/%Y")[1].all()


@pytest.mark.parametrize(
    "ends", [("2026-02-01", "2026-01-01"), ("01/02/2026", "2027-01-01"), (1, 2)]
)
def test_unusable_ends_of_dates_are_refused(ends):
    with pytest.raises(po.InputError, match="year first"):
        po.Dates(*ends)


def test_every_kind_of_column_goes_through_json():
    columns = {"a": po.Dates("2026-01-01", "2026-12-31", "%d.%m.%Y"), "b": po.Labels()}
    assert po.Schema(po.Schema(columns).to_plain()) == po.Schema(columns)


@pytest.mark.parametrize("seed", range(5))
def test_slots_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    edges = np.unique([0, 5e-324, *rng.normal(seed, 10.0 ** (seed - 3), 40 * seed + 1)])
    values = np.concatenate([edges, -edges, np.nextafter(edges, -np.inf), rng.normal(seed, 9, 999)])
    wanted = np.searchsorted(edges, values, side="right") - 1
    found = Layout([Slots(0, len(edges) - 1, edges)]).find(values[None])[0]
    assert found.tolist() == np.where(wanted < 0, len(edges) + 3, wanted).tolist()


def test_bins_are_named_by_what_they_hold():
    kind, above = po.Range(0, 10), lambda value: np.nextafter(value, 11)
    edges = np.array([0, above(0), 2.5, above(10)])
    assert Binning(edges).labels(kind) == ["0", "(0, 2.5)", "[2.5, 10]"]
    whole = Binning(np.array([0, 1, 5, above(10)]), whole=True)
    assert whole.labels(kind) == ["0", "1 to 4", "5 to 10"]


def test_check_counts_each_columns_strays_and_keeps_their_rows(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("id,age,sex\n1,-1,F\n2,,X\n3,old,\n\n4,30,M\n")
    found = po.check(path, schema={"age": po.Range(0, 99), "sex": ["F", "M"]}, person="id")
    assert (found.people, found.ready) == (4, True)
    assert found.strays == {
        "age": {"(below 0)": 1, "(blank)": 1, "(other)": 1},
        "sex": {"(blank)": 1, "(other)": 1},
    }
    assert "would be dropped" not in repr(found)


@pytest.mark.parametrize(
    ("cell", "kind", "remedy"),
    [
        ("1,234", po.Range(0, 1e4), "Set decimal"),
        ("01/03/2026", po.Dates("2026-01-01", "2026-12-31"), "give Dates a format"),
        ("female", ["F", "M"], "use Labels"),
        ("5.5", (0, 10), "write Range"),
        ("5000", po.Range(0, 10), "units"),
    ],
)
@pytest.mark.usefixtures("seeded")
def test_a_column_that_cannot_be_read_stops_early_and_check_says_so(cell, kind, remedy, ledger):
    table, options = {"a": [cell] * 5000}, {"schema": {"a": kind}, "person": None}
    assert not (found := po.check(table, **options)).ready
    assert remedy in repr(found)
    for call in po.query.summarize, po.query.synthesize:
        with pytest.raises(po.UnusableDataError, match=remedy):
            call(table, **options, ledger=ledger, share=0.4)
    assert ledger.spent < 0.02
