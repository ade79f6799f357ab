import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from messages import TOPICS, messages

import privopt as po

CHATS = messages()
POINTS = "cluster chats.parquet --person user --columns embedding --sphere 3 -k 3"
NAMED = f"{POINTS} --text message"
BUDGET = "--epsilon 5 --delta 1e-6"


@pytest.fixture(autouse=True)
def files(tmp_path, seeded):
    axes = dict(zip("xyz", np.transpose(CHATS["embedding"]), strict=True))
    pq.write_table(pa.table(CHATS | axes), tmp_path / "chats.parquet")


def as_json(text):
    """A note about compiling may follow it."""
    return json.JSONDecoder().raw_decode(text)[0]


def saved_rows(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("space", ["embedding --sphere 3", "x,y,z --ball 0:1", "x,y,z --box -1:1"])
def test_topics_have_their_sizes_and_words_in_every_output(run, space):
    command = NAMED.replace("embedding --sphere 3", space)
    code, text = run(f"{command} {BUDGET} -o a.csv -o a.html -o a.release")
    found, rows = po.load("a.release"), saved_rows("a.csv")
    labels = found.predict("chats.parquet")
    assert (code, len(rows)) == (0, 3)
    for at, row in enumerate(rows):
        words = TOPICS[CHATS["topic"][labels.tolist().index(at)]]
        assert sorted(row["keywords"].split(", ")) == words
        assert float(row["low"]) <= (labels == at).sum() / 2 <= float(row["high"])
        assert row["keywords"] in text
        assert f"<bdi>{words[0]}</bdi>" in Path("a.html").read_text()
    assert (found.statement.epsilon, found.statement.delta) == (5, 1e-6)
    assert run("profiles a.release -o a.csv -o a.html")[0] == 0
    assert saved_rows("a.csv") == rows


def test_clusters_of_points_need_no_text_or_delta_and_make_groups(run):
    printed = as_json(run(f"{POINTS} --epsilon 5 -o a.release -o a.html --json")[1])
    assert (np.shape(printed["centers"]), printed["keywords"]) == ((3, 3), None)
    assert "Keywords" not in Path("a.html").read_text()
    again = run("summarize chats.parquet --person user --clusters a.release --epsilon 9 --json")[1]
    sizes = [row["value"] for row in as_json(again)["figures"][:3]]
    assert sizes == pytest.approx([row["people"] for row in printed["figures"]], abs=30)


@pytest.mark.parametrize(("budget", "spent"), [("--share 1", 1), ("--share 0.3", 0.3), (BUDGET, 1)])
def test_a_ledger_pays_for_both_parts(run, budget, spent):
    ledger = po.Ledger.create("a.ledger", epsilon=5, delta=1e-6)
    paid = f"--ledger a.ledger {budget} --label May --text-part 0.25"
    assert run(f"{NAMED} {paid} -o a.release")[0] == 0
    charges, statement = ledger.balance().to_dict()["charges"], po.load("a.release").statement
    assert [each["share"] for each in charges] == pytest.approx([0.75 * spent, spent / 4], 0.01)
    assert {each["label"] for each in charges} == {"May"}
    assert ledger.spent <= spent
    assert statement.ledger.share == pytest.approx(ledger.spent)
    assert sum(step.share for step in statement.steps) == pytest.approx(1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{NAMED} --share 0.6", "Nothing was charged"),
        (f"{NAMED} --epsilon 0.1", "need a delta"),
        (f"{POINTS} --text absent --share 0.1", "'absent'"),
        (f"{POINTS} --text user --share 0.1", "not in --person"),
        (f"{POINTS} --text-part 0.5 --share 0.1", "needs --text"),
        (f"{NAMED} --text-part 1 --share 0.1", "from 0.01"),
        (f"{NAMED} -k 1 --share 0.1", "2 or more"),
        (f"{NAMED} --columns x,y --share 0.1", "3 dimensions, not 2"),
        (f"{NAMED} --schema s.json --share 0.1", "Give one of --schema"),
        (f"{NAMED.replace('--sphere 3', '--schema s.json')} --share 0.1", "not --schema"),
        (f"{NAMED.replace('--columns embedding', '')} --share 0.1", "needs --columns"),
        (f"{NAMED} --share 0.1 -o chats.parquet", "is read by this command"),
    ],
)
def test_a_slip_is_refused_before_anything_is_spent(run, command, message):
    ledger = po.Ledger.create("a.ledger", epsilon=5, delta=1e-6)
    po.query.summarize([[0]], {"a": 2}, ledger=ledger, share=0.5)
    code, text = run(f"{command} --ledger a.ledger")
    assert code != 0
    assert message in text
    assert ledger.spent == pytest.approx(0.5)


def test_clusters_that_were_paid_for_outlast_a_failure_of_their_keywords(run, monkeypatch):
    def fail(*_, **__):
        raise po.LedgerError("The ledger is locked.")

    monkeypatch.setattr(po.query, "keywords", fail)
    assert run(f"{NAMED} {BUDGET} -o a.release")[0] != 0
    [rescued] = Path().glob("rescued-*")
    assert po.load(rescued, kind=po.Centers).keywords is None


def test_words_stay_text_in_the_page_and_the_table(run):
    run(f"{POINTS} {BUDGET} -o a.release")
    replace(po.load("a.release"), keywords=(("=1+1",), ("<b id=x>",), ())).save("a.release")
    assert run("profiles a.release -o a.csv -o a.html")[0] == 0
    assert saved_rows("a.csv")[0]["keywords"] == "'=1+1"
    page = Path("a.html").read_text()
    assert "&lt;b id=x&gt;" in page
    assert "No word stands out" in page
