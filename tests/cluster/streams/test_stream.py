import datetime
import os
import sqlite3
import stat
import uuid
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import privopt as po
from privopt.cluster.streams.periods import Block, covering, pair_to_join

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def create(tmp_path, square):
    def create(name="s", **options):
        budget = {} if options.keys() & {"epsilon", "share"} else {"rho": 0.03}
        return po.Stream.create(tmp_path / name, **{"domain": square, **budget, **options})

    return create


def group(center, count, seed=0):
    return np.random.default_rng(seed).normal(center, 0.02, (count, len(center)))


def people(stream, last=None):
    return stream.coreset(last).weights.sum()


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
    _, low, high = whole.cost([new])
    assert low < np.linalg.norm(np.vstack(periods) - new, axis=1).mean() < high < 2 * low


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
def test_blocks_are_few_and_windows_nearly_exact(recent):
    blocks = []
    for periods in range(1, 600):
        blocks.append(Block(periods - 1, 1, ""))
        while (at := pair_to_join(blocks, recent)) is not None:
            blocks[at : at + 2] = [Block(blocks[at].start, 2 * blocks[at].length, "")]
        assert len(blocks) <= recent + 4 * np.log2(periods)
        for last in range(1, periods + 1, 1 + periods // 40):
            held = periods - covering(blocks, last)[0].start
            assert last <= held < 4 / 3 * last
            assert held == last or last > recent


def test_joined_blocks_lose_nobody_and_leave_nothing_behind(create):
    stream = create(person=None, recent=1, epsilon=30)
    for at in range(13):
        status = stream.add(group([0.5, 0.5], 500 if at % 2 else 20, at), period=at)
    assert status.windows == (1, 2, 3, 5, 7, 9, 13)
    assert people(stream) == pytest.approx(3140, abs=30)
    assert people(stream, last=4) == pytest.approx(1060, abs=30)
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
        ({"columns": ["x"]}, "Name 2 columns"),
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
        ("UPDATE records SET content = zeroblob(144) WHERE name = 'people 0'", "damaged"),
        ("DELETE FROM records WHERE name = 'people 0'", "damaged"),
        ("PRAGMA user_version = 3", "newer"),
    ]:
        with closing(sqlite3.connect(stream.path)) as database, database:
            database.execute(change)
        with pytest.raises(po.InputError, match=words):
            stream.add([[0.5, 0.5]], period=2, person=[1])
    with pytest.raises(po.InputError, match="no stream at"):
        po.Stream(tmp_path / "missing")
