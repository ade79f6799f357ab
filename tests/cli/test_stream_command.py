import json

import numpy as np
import pytest

CREATE = "stream create s --columns x,y --person id --box 0:1 --epsilon 1 --delta 1e-6"


@pytest.fixture
def files(run, blobs, seeded):
    table = np.column_stack([blobs, np.arange(len(blobs))])
    for name, rows in ("a.csv", table[:4000]), ("b.csv", table[2000:]):
        np.savetxt(name, rows, "%g", ",", header="x,y,id", comments="")


@pytest.mark.usefixtures("files")
def test_a_stream_from_start_to_report(run):
    assert "lifetime" in run(CREATE)[1]
    assert "no periods yet" in run("stream coreset s -o all")[1]
    assert run("stream add s a.csv --period 2027-01")[0] == 0
    assert "already reached" in run("stream add s b.csv --period 2027-01")[1]
    assert "or --empty" in run("stream add s --period 2027-02")[1]
    assert run("stream add s --empty --period 2027-02")[0] == 0
    added = json.loads(run("stream add s b.csv --period 2027-03 --json")[1])
    assert (added["periods"], added["latest"], added["windows"]) == (3, "2027-03", [1, 2, 3])
    assert json.loads(run("stream show s --json")[1]) == added
    whole = json.loads(run("stream coreset s -o all --json")[1])
    assert whole["people"] == pytest.approx(6000, abs=200)
    assert "--newcomers" in run("stream coreset s --last 2 -o late")[1]
    said = run("stream coreset s --last 2 --newcomers -o late")[1]
    assert "from 2027-02 to 2027-03" in said
    assert "NEWCOMERS ONLY" in said
    assert run("stream coreset s -o s")[0] == 1
    assert run("report all -k 3 -o page.html")[0] == 0


@pytest.mark.usefixtures("files")
def test_merge(run):
    for name in "ab":
        run(f"release {name}.csv --columns x,y --person id --box 0:1 --epsilon 1 -o {name}")
    assert "disjoint people" in run("merge a b --disjoint -o both")[1]
    assert "budgets are added" in run("merge a b -o both")[1]
    for flag, epsilon in ("", 2), ("--disjoint", 1):
        assert (
            json.loads(run(f"merge a b {flag} -o both --json")[1])["statement"]["epsilon"]
            == epsilon
        )
    assert json.loads(run("merge a b -o both --json")[1])["people"] == pytest.approx(8000, abs=200)
    assert "a holds the same release" in run("merge both a -o more")[1]
    assert "is read by this command" in run("merge a b -o a")[1]


@pytest.mark.usefixtures("files")
def test_running_counts(run):
    run(f"{CREATE} --count-share 0.1")
    run("stream add s a.csv --period 1")
    run("stream add s b.csv --period 2")
    counts = json.loads(run("stream counts s --json")[1])["counts"]
    assert [row["value"] for row in counts] == pytest.approx([4000, 6000], abs=120)
    assert f"2: {counts[1]['value']:,.0f} people so far" in run("stream counts s")[1]
