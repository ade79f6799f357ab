import json
from pathlib import Path

import pandas as pd
import pytest
from districts import AREA, distances, residents
from patients import SCHEMA, patients

import privopt as po

ROWS = patients(2000)
DATA = "people.csv --schema schema.json --person id --epsilon 1e5 --delta 1e-6"


@pytest.fixture(autouse=True)
def files(tmp_path, seeded):
    ROWS.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "schema.json").write_text(json.dumps(po.Schema(SCHEMA).to_plain()))


def figure(text, field="value", **wanted):
    [row] = [row for row in json.loads(text)["figures"] if wanted.items() <= row.items()]
    return row[field]


def test_a_summary_is_printed_and_saved_as_a_table_a_page_and_a_release(run):
    code, text = run(f"summarize {DATA} --by ward=east,west -o a.csv -o a.html -o a.release")
    assert (code, text.split()[:2]) == (0, ["east", "west"])
    [size] = pd.read_csv("a.csv").query("ward == 'east' and figure == 'people'").value
    assert size == pytest.approx((ROWS.ward == "east").sum(), abs=0.1)
    assert figure(
        run("profiles a.release --json")[1], ward="east", figure="people"
    ) == pytest.approx(size)
    assert run("profiles a.release -o a.html -o a.csv --title Wards")[0] == 0
    assert "<h1>Wards</h1>" in Path("a.html").read_text()


def test_a_column_of_the_schema_makes_groups(run):
    text = run(f"summarize {DATA} --by sex --json")[1]
    day = figure(text, "date", sex="F", column="admitted", figure="median")
    assert abs(pd.Timestamp(day) - ROWS[ROWS.sex == "F"].admitted.median()).days < 10


def test_clusters_are_found_and_then_make_groups(run):
    found = run(f"cluster {DATA} -k 2 --columns bill,age,sex -o a.release --json")[1]
    assert json.loads(found)["columns"] == ["bill", "age", "sex"]
    again = run(f"summarize {DATA} --columns stay --clusters a.release --json")[1]
    sizes = [figure(text, cluster=0, figure="people") for text in (found, again)]
    assert sizes == pytest.approx([(po.load("a.release").predict(ROWS) == 0).sum()] * 2, abs=0.1)


@pytest.mark.parametrize("planned", [False, True])
def test_sites_make_groups(run, planned):
    (rows := residents()).to_csv("homes.csv", index=False)
    po.coreset(rows, domain=AREA, person="id", epsilon=1).save("a.coreset")
    Path("sites.csv").write_text("name,lon,lat\nA,10.1,50.2\nB,10.4,50.8\n")
    if planned:
        assert run("place a.coreset -k 2 --candidates sites.csv -o plan.csv")[0] == 0
    sites = f"--sites {'plan' if planned else 'sites'}.csv --coreset a.coreset"
    text = run(f"summarize homes.csv --person id --epsilon 1e6 {sites} --json")[1]
    truth = distances(AREA, rows, [[10.1, 50.2], [10.4, 50.8]]).mean()
    assert figure(text, site="(all)", figure="mean") == pytest.approx(truth, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by ward", "one with its labels"),
        ("--by sex --clusters a.release", "Give one of"),
        ("--sites sites.csv", "needs --coreset"),
        ("--zone postcode", "needs --sites"),
        ("--title Wards", "needs -o"),
        ("-o people.csv", "is read by this command"),
        ("-o mine.csv", "not written by this command"),
        ("-o mine.html", "is not a report"),
    ],
)
def test_a_slip_costs_nothing_and_loses_nothing(run, ledger, options, message):
    for name in "mine.csv", "mine.html":
        Path(name).write_text("mine\n")
    command = f"summarize people.csv --schema schema.json --person id --ledger {ledger.path}"
    code, text = run(f"{command} --share 0.5 {options}")
    assert (code, message in text, ledger.spent) == (1, True, 0)
