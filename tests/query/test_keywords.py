"""Keywords find each topic's own words, from any form of input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from messages import BALL, CORNERS, TOPICS, fitted, messages, with_person

import privopt as po
from privopt.data.sources import grouping
from privopt.query.words import release

pytestmark = pytest.mark.usefixtures("seeded")

TABLE = messages()
VECTORS = np.array(TABLE["embedding"])
BUDGET = {"epsilon": 2, "delta": 1e-6}
LABELS = {"topic": list(TOPICS)}


@pytest.fixture(scope="module")
def model():
    with po.testing.seeded_noise(0):
        return fitted(TABLE)


def keywords(data=TABLE, text="message", **options):
    with po.testing.seeded_noise(1):
        return po.query.keywords(data, text, **{"by": LABELS, "person": "user", **BUDGET} | options)


def check_topics(words, groups):
    assert [sorted(words.top(group)) for group in groups] == list(TOPICS.values())


@pytest.mark.parametrize("labels", [list(TOPICS), po.Labels()])
def test_each_label_gets_its_own_words_and_none_that_all_use(labels):
    words = keywords(by={"topic": labels})
    check_topics(words, TOPICS)
    assert words.top(None) == []
    assert not words.statement.findings


def test_every_form_of_the_same_rows_gives_the_same_words(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(TABLE), "m.parquet", row_group_size=700)
    pd.DataFrame(TABLE).drop(columns="embedding").to_csv("m.csv", index=False)
    np.save("m.npy", VECTORS)
    first = keywords(by=model)
    check_topics(first, model.predict(CORNERS))
    monkeypatch.setattr(grouping, "RUN_BYTES", 2**12)
    for other in (
        keywords("m.parquet", by=model),
        keywords(pd.DataFrame(TABLE)[::-1], by=model),
        keywords(pl.DataFrame(TABLE).rename({"embedding": "e"}), by=model, columns=["e"]),
        keywords(by=model, person=TABLE["user"]),
        keywords("m.csv", by=model, vectors="m.npy"),
        keywords(TABLE["message"], None, by=model, vectors=VECTORS, person=TABLE["user"]),
    ):
        assert other.words == first.words


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, pa.array])
def test_bare_texts_beside_a_bare_array(kind):
    model = po.KMeans(3, domain=BALL, epsilon=50).fit(VECTORS)
    words = po.query.keywords(kind(TABLE["message"]), by=model, vectors=VECTORS, **BUDGET)
    check_topics(words, model.predict(CORNERS))
    with pytest.raises(po.InputError, match="Pass those points as vectors"):
        keywords(by=model)


def test_clusters_of_a_table():
    model = po.KMeans(3, domain=LABELS, person="user", epsilon=50).fit(TABLE)
    check_topics(keywords(by=model), model.predict(LABELS))


def test_one_person_makes_no_keyword_however_much_they_write():
    table = with_person(TABLE, [(0, f"secret {at}") for at in range(5000)])
    check_topics(keywords(table, epsilon=50), TOPICS)
    assert "secret" in keywords(table, person=None, epsilon=50).top("cards")


def test_counts_are_of_parts_of_people():
    table = {"user": [*range(400)] * 2, "side": [0, 1] * 400, "message": ["a b c a", "d"] * 400}
    [row] = keywords(table, by={"side": 2}, epsilon=1e4).to_rows(1)[:1]
    assert row["count"] == pytest.approx(200 / 3**0.5, rel=1e-3)
    assert row["lift"] == pytest.approx(1 + 3**-0.5, rel=1e-2)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("person", ["user", None])
def test_a_row_with_no_usable_vector_counts_nowhere(model, apart, person):
    lost = (np.array(TABLE["topic"]) == "logins")[:, None]
    vectors = np.where(lost, np.nan, VECTORS)
    table = TABLE | {"embedding": vectors.tolist()}
    words = keywords(table, by=model, person=person, vectors=vectors if apart else None, epsilon=9)
    assert "pin" not in {row["word"] for row in words.to_rows()}
    assert "was dropped" in words.statement.findings[0]
    assert "No word stands out in 1 of the 3 groups" in repr(words)


@pytest.mark.parametrize("rows", [0, 10])
def test_too_few_people_give_no_words_and_say_so(rows):
    words = keywords(pa.table(TABLE)[:rows])
    assert words.top("cards") == []
    assert "No word stands out in any group" in repr(words)
    assert list(words.to_pandas()) == ["topic", "rank", "word", "score", "count", "lift"]


def test_the_commonest_words_are_kept_where_the_cells_run_out(monkeypatch):
    monkeypatch.setattr(release, "MAX_CELLS", 4 * 4)
    table = {"side": [0, 1] * 900, "message": ["a b", "c d", "a b e", "c d f"] * 450}
    words = keywords(table, by={"side": 3}, person=None)
    assert {row["word"] for row in words.to_rows()} == {*"abcd"}


def test_tables_and_questions(tmp_path):
    words = keywords()
    frame = words.to_pandas(1)
    assert frame.word.tolist() == [words.top(topic, 1)[0] for topic in TOPICS]
    words.to_csv(tmp_path / "words.csv", 1)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "words.csv"), frame)
    assert ", ".join(words.top("cards")) in words._repr_html_()
    for question, message in (
        (["loans"], "has no label"),
        ([["cards", "logins"]], "one group at a time"),
        (["cards", 0], "n must be"),
    ):
        with pytest.raises(po.InputError, match=message):
            words.top(*question)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": None}, "needs a delta"),
        ({"by": None}, "Set by"),
        ({"by": np.zeros(3000)}, "give a fitted KMeans"),
        ({"by": "topic"}, "Set by"),
        ({"by": {"topic": 2**15}}, "from 2 to"),
        ({"by": po.KMeans(3)}, "has been fitted"),
        ({"text": None}, "set text"),
        ({"text": "user"}, "a column of its own"),
        ({"text": "topic"}, "a column of its own"),
        ({"text": "body"}, "body"),
        ({"vectors": VECTORS}, "vectors are for clusters"),
        ({"by": ..., "vectors": VECTORS[1:]}, "one vector for each row"),
        ({"by": ..., "vectors": VECTORS[:, 1:]}, "3 columns"),
    ],
)
def test_a_bad_request_names_its_remedy_and_costs_nothing(options, message, model, tmp_path):
    options = options | {"by": model} if options.get("by") is ... else options
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=9, delta=1e-6)
    with pytest.raises(po.InputError, match=message):
        keywords(**options, ledger=ledger)
    assert ledger.spent == 0
