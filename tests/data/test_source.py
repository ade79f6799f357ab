import numpy as np
import pytest

import privopt as po
from privopt.data.domains import RowStatus
from privopt.data.inputs import Owners
from privopt.data.sources import source
from privopt.data.sources.opening import open_source
from privopt.privacy.meter import UNIT

CITY = po.Region(west=10, south=50, east=11, north=51)


class Grid:
    shape = (8, 8)

    def add(self, chunk, totals):
        np.add.at(totals, tuple(((chunk.columns + 1) * 3.99).astype(int)), chunk.weights)


def statistics(rows, people, unidentified="refuse"):
    opened = open_source(rows, CITY, None, Owners(people, None, unidentified))
    return opened.total(Grid()), opened.statuses()


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    rows = rng.uniform((9.9, 50), (11, 51), (3000, 2))
    rows[::50] = np.nan
    return rows, rng.integers(700, size=len(rows))


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_do_not_depend_on_order_chunks_or_threads(visits, monkeypatch, threads):
    rows, people = visits
    expected = statistics(rows, people)
    order = np.random.default_rng(1).permutation(len(rows))
    monkeypatch.setattr(source, "CHUNK_VALUES", 514)
    monkeypatch.setattr(source, "thread_count", lambda: threads)
    np.testing.assert_equal(statistics(rows[order], people[order]), expected)


@pytest.mark.parametrize("spread", [0, 0.4, 2])
def test_a_person_with_100_000_rows_moves_no_more_than_one_row_can(visits, spread):
    rows, people = visits
    extra = np.random.default_rng(2).normal((10.5, 50.5), spread, (100_000, 2))
    after = statistics(np.vstack([extra, rows]), np.r_[np.full(len(extra), 9999), people])
    for with_them, without in zip(after, statistics(rows, people), strict=True):
        assert 0.99 * UNIT < np.abs(with_them - without).sum() <= UNIT


def test_rows_with_no_identifier_move_nothing(visits):
    rows, people = visits
    nobodys = statistics(np.vstack([rows, rows]).tolist(), [*people, *[None] * len(rows)], "drop")
    np.testing.assert_equal(nobodys, statistics(rows, people))


def test_weight_is_split_over_usable_rows_but_statuses_over_all():
    rows = np.array([[10.1, 50.1], [10.9, 50.9], [0, 0], [np.nan, 0], [10.5, 50.5]])
    grid, statuses = statistics(rows, ["a", "a", "a", "a", None])
    assert grid[grid > 0].tolist() == [UNIT // 2] * 2
    assert {RowStatus(status): count / UNIT for status, count in enumerate(statuses) if count} == {
        RowStatus.USABLE: 0.5,
        RowStatus.OUTSIDE: 0.25,
        RowStatus.BLANK: 0.25,
    }
