import datetime
import os
import shutil
import sqlite3
import stat
import uuid
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from saved_files import SAVED

import privopt as po
from privopt.cluster.streams.periods import Block, pair_to_join, windows

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def create(tmp_path, square):
    def create(name="s", **options):
        budget = {} if options.keys() & {"epsilon", "share"} else {"rho": 0.03}
        return po.Stream.create(tmp_path / name, **{"domain": square, **budget, **options})

    return create


def group(center, count, seed=0):
    return np.random.default_rng(seed).normal(center, 0.02, (count, len(center)))


def people(stream, last=None, **options):
    return stream.coreset(last, **options).weights.sum()


@pytest.mark.parametrize(("dimension", "count"), [(1, 300), (2, 300), (2, 5000), (6, 3000)])
def test_it_follows_people_who_move(create, dimension, count, tmp_path):
    stream = create(domain=po.Box(0, np.ones(dimension)), person=None)
    old, new = np.full(dimension, 0.2), np.full(dimension, 0.7)
    periods = [group(old if at < 3 else new, count, at) for at in range(6)]
    for at, rows in enumerate(periods):
        po.Stream(stream.path).add(rows, period=at)
    stream.coreset().save(tmp_path / "all")
    whole, window = po.load(tmp_path / "all"), stream.coreset(last=3)
    assert np.sort(whole.solve(2).sites, axis=0) == pytest.approx(np.array([old, new]), abs=0.015)
    assert window.solve(1).sites[0] == pytest.approx(new, abs=0.015)
    assert window.weights.sum() == pytest.approx(3 * count, rel=0.12)
    assert "3 of the stream's 6 periods, from 3 to 5" in str(window.statement)
    value, low, high = whole.cost([new])
    assert abs(value - np.linalg.norm(np.vstack(periods) - new, axis=1).mean()) < high - low < low


@pytest.mark.parametrize("budget", [{"epsilon": 1e12}, {"rho": 1e12}])
def test_the_largest_budget_finds_the_people(create, budget):
    stream, centers = create(person=None, **budget), np.array([[0.2, 0.2], [0.7, 0.7]])
    for at, rows in enumerate([[], group(centers[0], 200), group(centers[1], 200), []]):
        stream.add(rows, period=at)
    assert stream.coreset().loads(centers) == pytest.approx([200, 200], abs=1)
    assert stream.coreset().coverage(centers, 0.08).value > 0.98


def test_many_small_periods_resolve_what_none_could_alone(create):
    stream, centers = create(person=None), np.array([[0.3, 0.3], [0.33, 0.3], [0.8, 0.6]])
    rng = np.random.default_rng(0)
    for at in range(60):
        stream.add(rng.normal(centers.repeat(25, axis=0), 0.004), period=at)
    assert stream.coreset().coverage(centers, radius=0.015).value > 0.75
    assert not stream.coreset().statement.findings


@pytest.mark.parametrize("dimension", [2, 5])
def test_empty_periods_are_ordinary_and_add_nobody(create, dimension):
    stream = create(domain=po.Box(0, np.ones(dimension)), person=None)
    stream.add(np.empty((0, dimension)), period=0)
    assert "Too few people" in str(stream.coreset().statement)
    stream.add(group(np.full(dimension, 0.3), 4000), period=1)
    for at in range(2, 12):
        stream.add([], period=at)
    assert people(stream) == pytest.approx(4000, abs=250)
    assert stream.coreset(last=2).solve(3).sites.shape == (3, dimension)


@pytest.mark.parametrize(
    ("options", "counted", "words"),
    [
        ({}, 1, "counts in the first period"),
        ({"periods_per_person": 2}, 2, "each of the first 2 periods"),
        ({"per_period": True}, 3, "PER PERIOD ONLY"),
    ],
)
def test_people_who_return(create, options, counted, words):
    stream, rows = create(epsilon=20, person="who", **options), group([0.5, 0.5], 1000)
    numbers = np.arange(1000)
    for at, who in enumerate([numbers, [f" 00{number}" for number in numbers], numbers * 1.0]):
        stream.add({"x": rows[:, 0], "y": rows[:, 1], "who": who}, period=at)
    assert people(stream) == pytest.approx(1000 * counted, abs=40)
    assert words in str(stream.coreset().statement)
    with pytest.raises(po.InputError, match="by the column 'who'"):
        stream.add(rows, period=3, person=numbers)


def test_a_window_that_lacks_the_regulars_is_refused_or_named(create):
    stream, regulars = create(epsilon=20), group([0.2, 0.2], 2000)
    stream.add(regulars, period=1, person=np.arange(2000))
    assert people(stream, last=1) == pytest.approx(2000, abs=30)
    stream.add(np.vstack([regulars, group([0.8, 0.8], 500)]), period=2, person=np.arange(2500))
    with pytest.raises(po.InputError, match="newcomers=True"):
        stream.coreset(last=1)
    new, whole = stream.coreset(last=1, newcomers=True), stream.coreset(last=2)
    assert new.weights.sum() == pytest.approx(500, abs=30)
    assert new.statement.findings[0].startswith("NEWCOMERS ONLY")
    assert whole.coverage([[0.2, 0.2]], 0.2).value == pytest.approx(0.8, abs=0.02)
    assert not whole.statement.findings


def test_windows_hold_everybody_until_somebody_could_be_past_the_cap(create):
    stream, rows = create(epsilon=40, periods_per_person=2), group([0.5, 0.5], 500)
    for at in range(2):
        stream.add(rows, period=at, person=np.arange(500))
    assert people(stream, last=1) == pytest.approx(500, abs=30)
    assert "counted once in each" in stream.coreset().statement.findings[0]
    stream.add([], period=2, person=[])  # The refusal must not show whether anybody came back.
    for last in 1, 2:
        with pytest.raises(po.InputError, match="their first 2 periods"):
            stream.coreset(last)
    assert people(stream, last=2, newcomers=True) == pytest.approx(500, abs=30)
    assert "up to 2 times" in stream.coreset().statement.findings[0]


def test_newcomers_need_a_stream_that_can_tell(create):
    stream = create(per_period=True)
    stream.add([], period=1, person=[])
    for newcomers, words in (True, "who is new"), ("no", "True or False"):
        with pytest.raises(po.InputError, match=words):
            stream.coreset(last=1, newcomers=newcomers)


@pytest.mark.parametrize("options", [{"count_share": 0.2}, {"periods_per_person": 2}])
def test_a_person_counts_once_they_have_a_usable_row(create, options):
    stream, rows = create(epsilon=40, **options), group([0.5, 0.5], 1000)
    blank = np.where(np.arange(1000)[:, None] < 400, np.nan, rows)
    for at, period in enumerate([blank] * 3 + [rows] * 3):
        po.Stream(stream.path).add(period, period=at, person=np.arange(1000))
    assert people(stream) == pytest.approx(1000 * options.get("periods_per_person", 1), abs=40)
    if "count_share" in options:
        totals = [total.value for total in stream.running_counts().values()]
        assert totals == pytest.approx([600] * 3 + [1000] * 3, abs=5)


def test_lost_rows_are_still_reported_after_a_clean_period(create):
    stream, rows = create(person=None, epsilon=100), group([0.5, 0.5], 1000)
    for at, blanks in enumerate([300, 400, 0]):
        stream.add(np.where(np.arange(1000)[:, None] < blanks, np.nan, rows), period=at)
    (finding,) = stream.coreset().statement.findings
    assert finding.startswith("In period 1: About 40% of the data has a blank")


def test_periods_too_small_to_stand_out_count_together(create):
    stream = create(domain=po.Box(0, np.ones(5)), person=None, recent=1)
    old, new = np.full(5, 0.2), np.full(5, 0.7)
    stream.add(group(old, 1000), period=0)
    for at in range(1, 15):
        stream.add(group(new, 70, at), period=at)
    assert stream.coreset().loads([old, new]) == pytest.approx([1000, 980], rel=0.3)
    assert people(stream, last=1) > 10


def test_an_earlier_stream_takes_the_new_rule_and_shuts_out_earlier_readers(tmp_path):
    stream = po.Stream(shutil.copy(SAVED / "v1.stream", tmp_path))
    before, rows = people(stream), np.full((3000, 2), [10.9, 50.9])
    who = np.arange(3000) + 10**6
    stream.add(np.where(who[:, None] % 3, rows, np.nan), period=2, person=who)
    rules = " ".join(stream.add(rows, period=3, person=who).statement.rules)
    assert people(stream) - before == pytest.approx(3000, abs=200)
    assert rules.count("A person counts in") == rules.count("Up to period 1, even an") == 1
    assert "a usable row, and in no other" in rules
    with closing(sqlite3.connect(stream.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (5,)


def test_a_saved_stream_knows_who_has_missed_a_period(tmp_path):
    """People 0 to 299 counted in its one period, and 300 to 399 had only a blank row."""
    stream = po.Stream(shutil.copy(SAVED / "v3.stream", tmp_path))
    rows = np.where(np.arange(400)[:, None] < 350, 0.5, np.nan)
    assert not stream.add(rows, period=2, person=np.arange(400)).statement.findings[1:]
    assert "In period 1" in stream.status().statement.findings[0]
    assert people(stream) == pytest.approx(350, abs=5)


def test_a_uuid_is_one_person_as_text_as_bytes_and_in_its_own_type(create):
    stream, rng = create(epsilon=20), np.random.default_rng(0)
    keys = [uuid.UUID(bytes=rng.bytes(16), version=4) for _ in range(500)]
    raw = [key.bytes for key in keys]
    for at, who in enumerate([pa.array(raw, pa.uuid()), list(map(str, keys)), raw, keys]):
        stream.add(group([0.5, 0.5], 500), period=at, person=who)
    assert people(stream) == pytest.approx(500, abs=40)


def test_identifiers_are_required_and_kept_out_of_sight(create, tmp_path):
    stream, rows = create(), group([0.5, 0.5], 50)
    with pytest.raises(po.InputError, match="who returns"):
        stream.add(rows, period=1)
    stream.add(rows, period=1, person=["MARGUERITE"] * 50)
    assert b"MARGUERITE" not in stream.path.read_bytes()
    assert os.name != "posix" or stat.S_IMODE(stream.path.stat().st_mode) == 0o600


def test_asking_again_draws_no_noise(create, tmp_path):
    stream = create(person=None)
    for at in range(3):
        stream.add(group([0.5, 0.5], 500, at), period=at)
    before = stream.path.read_bytes()
    stream.coreset().save(tmp_path / "a")
    po.Stream(stream.path).coreset().save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert stream.path.read_bytes() == before


@pytest.mark.parametrize(
    ("first", "refused", "later"),
    [
        (9, "09", 10),
        ("2027-W09", "2027-w8", "2027-W10"),
        (datetime.date(2027, 1, 31), "2027-1-31", datetime.date(2027, 2, 1)),
    ],
)
def test_periods_come_once_and_in_order(create, unreadable, first, refused, later):
    stream = create(person=None)
    stream.add([], period=first)
    for period in first, refused:
        with pytest.raises(po.InputError, match="already reached"):
            stream.add(unreadable, period=period)
    for period in "January", -1, 1.5, None, True:
        with pytest.raises(po.InputError, match="period must be"):
            stream.add(unreadable, period=period)
    assert stream.add([], period=later).periods == 2


@pytest.mark.parametrize("recent", [1, 12])
def test_blocks_are_few_and_the_windows_kept_are_close_together(recent):
    blocks = []
    for periods in range(1, 600):
        blocks.append(Block(periods - 1, 1, ""))
        while (at := pair_to_join(blocks, recent)) is not None:
            blocks[at : at + 2] = [Block(blocks[at].start, 2 * blocks[at].length, "")]
        assert len(blocks) <= recent + 4 * np.log2(periods)
        kept = windows(blocks)
        for last in range(1, periods + 1, 1 + periods // 40):
            next_kept = min(length for length in kept if length >= last)
            assert next_kept < 4 / 3 * last
            assert next_kept == last or last > recent


def test_joined_blocks_lose_nobody_and_leave_nothing_behind(create):
    stream = create(person=None, recent=1, epsilon=30)
    for at in range(13):
        status = stream.add(group([0.5, 0.5], 500 if at % 2 else 20, at), period=at)
    assert status.windows == (1, 2, 3, 5, 7, 9, 13)
    assert people(stream) == pytest.approx(3140, abs=30)
    assert people(stream, last=5) == pytest.approx(1060, abs=30)
    assert people(stream, last=99) == people(stream)
    with pytest.raises(po.InputError, match="windows kept: 1 to 3, 5, 7, 9, 13"):
        stream.coreset(last=4)
    with closing(sqlite3.connect(stream.path)) as database:
        names = [name.split() for (name,) in database.execute("SELECT name FROM records")]
    assert {int(name[1]) for name in names if name[1:]} == {0, 4, 6, 8, 10, 11, 12}


def test_a_ledger_is_charged_once(create, ledger, tmp_path):
    stream = create(person=None, ledger=ledger, share=0.6)
    assert ledger.spent == pytest.approx(0.6)
    stream.add([], period=1)
    assert "Charged 60%" in str(stream.coreset().statement)
    with pytest.raises(po.BudgetExceededError):
        create("other", ledger=ledger, share=0.6)
    with pytest.raises(po.InputError, match="never replaces"):
        create(ledger=ledger, share=0.1)
    assert not (tmp_path / "other").exists()
    assert ledger.spent == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"per_period": True, "ledger": True}, "no such bound"),
        ({"per_period": "no"}, "True or False"),
        ({"periods_per_person": 0}, "whole number"),
        ({"periods_per_person": 2, "person": None}, "neither"),
        ({"periods_per_person": 5000, "epsilon": 0.1}, "only noise"),
        ({"person": [1, 2]}, "column's name"),
        ({"columns": ["x", "y", "z"]}, "Name 2 columns"),
        ({"domain": None}, "public bounds"),
    ],
)
def test_bad_terms_are_refused(create, ledger, tmp_path, options, words):
    with pytest.raises(po.PrivoptError, match=words):
        create(**options | ({"ledger": ledger} if "ledger" in options else {}))
    assert not (tmp_path / "s").exists()


def test_a_stream_is_never_overwritten_or_misread(create, tmp_path):
    stream = create()
    stream.add(group([0.5, 0.5], 9), period=1, person=np.arange(9))
    with pytest.raises(po.InputError, match="is a stream"):
        stream.coreset().save(stream.path)
    for change, words in [
        ("UPDATE records SET content = zeroblob(144) WHERE name = 'exact people 0'", "damaged"),
        ("DELETE FROM records WHERE name = 'exact people 0'", "damaged"),
        ("PRAGMA user_version = 6", "newer"),
    ]:
        with closing(sqlite3.connect(stream.path)) as database, database:
            database.execute(change)
        with pytest.raises(po.InputError, match=words):
            stream.add([[0.5, 0.5]], period=2, person=[1])
    with pytest.raises(po.InputError, match="no stream at"):
        po.Stream(tmp_path / "missing")
