import sqlite3
from contextlib import closing

import numpy as np
import pytest

import privopt as po
from privopt.cluster.streams import counts

pytestmark = pytest.mark.usefixtures("seeded")


def version(stream):
    with closing(sqlite3.connect(stream.path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("budget", [{"rho": 500}, {"epsilon": 300}])
def test_each_person_is_counted_once_across_restarts_and_epochs(
    budget, tmp_path, square, monkeypatch
):
    monkeypatch.setattr(counts, "EPOCH", 3)
    stream = po.Stream.create(tmp_path / "s", domain=square, count_share=0.2, **budget)
    assert stream.running_counts() == {}
    for period in range(7):
        people = np.arange(30) // 2 + 10 * period
        po.Stream(stream.path).add(np.full((30, 2), 0.5), period=period, person=people)
    totals = stream.running_counts()
    assert list(totals) == list("0123456")
    assert [total.value for total in totals.values()] == pytest.approx(range(15, 76, 10), abs=0.6)
    assert totals["6"].high - totals["6"].low > 1.4 * (totals["0"].high - totals["0"].low)
    assert stream.running_counts() == totals
    assert version(stream) == 5
    assert "Running counts of people take 20%" in repr(stream.status().statement)


def test_counts_once_given_survive_a_repeat_and_an_add_cut_short(tmp_path, square, monkeypatch):
    stream = po.Stream.create(tmp_path / "s", domain=square, rho=1, person=None, count_share=0.2)
    stream.add([], period=1)
    given = stream.running_counts()
    with pytest.raises(po.InputError):
        po.Stream(stream.path).add([], period=1)
    with monkeypatch.context() as patch:
        patch.setattr("privopt.cluster.streams.stream._updated", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            stream.add([], period=2)
    assert stream.running_counts() == given
    stream.add([], period=2)
    assert stream.running_counts()["1"] == given["1"]


@pytest.mark.parametrize(
    "budget", [{"epsilon": 0.1}, {"rho": 1e-4}, {"epsilon": 1e12}, {"rho": 1e12}]
)
def test_no_count_is_below_zero_at_any_budget(budget, tmp_path, square):
    stream = po.Stream.create(tmp_path / "s", domain=square, person=None, count_share=0.1, **budget)
    for period in range(6):
        stream.add([], period=period)
    assert all(0 <= low <= value <= high for value, low, high in stream.running_counts().values())


def test_a_stream_without_counts_refuses_them(tmp_path, square):
    stream = po.Stream.create(tmp_path / "s", domain=square, rho=1, person=None)
    assert b"count_share" not in stream.path.read_bytes()
    with pytest.raises(po.InputError, match="count_share"):
        stream.running_counts()


@pytest.mark.parametrize(
    "options", [{"count_share": 1}, {"per_period": True}, {"periods_per_person": 2}]
)
def test_bad_terms_leave_no_file(options, tmp_path, square):
    with pytest.raises(po.InputError, match="count_share"):
        po.Stream.create(tmp_path / "s", domain=square, rho=1, **{"count_share": 0.1, **options})
    assert not list(tmp_path.iterdir())
