"""Which spellings of an identifier a stream takes for one person, from period to period."""

import shutil

import numpy as np
import pytest
from saved_files import SAVED

import privopt as po
from privopt.cluster.streams import stream as streams
from privopt.errors import RefusedInputError

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def create(tmp_path):
    terms = {"domain": po.Box([0], 1), "columns": ["x"], "person": "id", "epsilon": 40}
    return lambda **options: po.Stream.create(tmp_path / "s", **terms, **options)


def table(*forms):
    ids = [form.format(at) for form in forms for at in range(1, 101)]
    return {"id": ids, "x": [0.5] * len(ids)}


def gained(stream, data, **options):
    """The people that one more period adds, to the nearest fifty."""
    periods = stream.status().periods
    before = stream.coreset().weights.sum() if periods else 0
    stream.add(data, period=periods + 1, **options)
    return 50 * round((stream.coreset().weights.sum() - before) / 50)


def rules(stream):
    return " ".join(stream.status().statement.rules)


@pytest.mark.parametrize(("choice", "new"), [("exact", 100), ("folded", 0)])
def test_a_second_spelling_is_refused_until_a_choice_is_made_for_good(create, choice, new):
    stream = create()
    assert gained(stream, table("k{}Q")) == 100
    assert gained(stream, table(" k{}Q", "other {}")) == 100
    saved = stream.path.read_bytes()
    with pytest.raises(RefusedInputError, match=r"earlier period.*'folded'.*'exact'"):
        stream.add(table("K{}q"), period=3)
    assert stream.path.read_bytes() == saved
    assert gained(stream, table("K{}q"), identifiers=choice) == new
    assert gained(stream, table("k{}Q", "K{}q", "K{}Q")) == new
    assert rules(stream).count("(k7Q, K7q)") == 1
    assert "K7q) are refused" not in rules(stream)
    with pytest.raises(po.InputError, match="for good"):
        stream.add([], period=9, identifiers="exact" if choice == "folded" else "folded")


def test_folding_later_counts_the_periods_that_were_used_before(create):
    stream = create(periods_per_person=2)
    assert gained(stream, table("k{}Q")) == 100
    assert gained(stream, table("K{}q"), identifiers="folded") == 100
    assert gained(stream, table("K{}Q")) == 0


def test_a_choice_at_creation_holds_for_every_period(create):
    stream = create(identifiers="exact", unidentified="drop")
    assert gained(stream, table("k{}Q", "")) == 100
    assert gained(stream, table("k{}Q", "K{}q", "")) == 100


def test_the_statement_keeps_saying_that_rows_may_have_been_left_out(create):
    stream = create()
    stream.add(table("k{}Q", ""), period=1, unidentified="drop")
    stream.add([], period=2)
    assert rules(stream).count("Any number of rows") == 1
    assert "1%" not in rules(stream)


def test_a_choice_made_while_a_period_is_read_stops_that_period(create, monkeypatch):
    stream, period = create(), streams.Period

    def overtaken(*arguments):
        monkeypatch.setattr(streams, "Period", period)
        stream.add(table("k{}Q"), period=1, identifiers="folded")
        return period(*arguments)

    monkeypatch.setattr(streams, "Period", overtaken)
    with pytest.raises(po.InputError, match="Another process"):
        stream.add(table("K{}q"), period=2)


@pytest.mark.parametrize("choice", [None, "folded"])
def test_an_older_stream_knows_people_whose_folded_identifier_has_changed(tmp_path, choice):
    """Its one period had the people of these four forms."""
    forms = "Jose\u0301 {}", '="00{}"', "{}E+5", "k{}Q"
    stream = po.Stream(shutil.copy(SAVED / "v3.spellings.stream", tmp_path))
    with pytest.raises(po.InputError, match="without their case"):
        stream.add(table(*forms), period=2, identifiers="exact")
    assert gained(stream, table(*forms, "new {}"), identifiers=choice) == 100
    assert gained(stream, table(*forms[:3], "K{}q", "new {}")) == 0
    assert "Up to period 1: Identifiers that differ only in case" in rules(stream)
    assert "In each period: Identifiers that differ only in padding" in rules(stream)


def test_a_saved_stream_knows_how_its_people_were_spelled(tmp_path):
    """k0Q to k299Q counted in its one period, and k300Q to k399Q had only a blank row."""
    stream, rows = po.Stream(shutil.copy(SAVED / "v4.stream", tmp_path)), np.full((400, 1), 0.5)
    for other in "K0q", "K399q":
        with pytest.raises(RefusedInputError):
            stream.add(rows[:1], period=2, person=[other])
    assert gained(stream, rows, person=[f"k{at}Q" for at in range(400)]) == 100
