import csv
import json
from pathlib import Path

import numpy as np
import pytest

import privopt as po

DATA = "people.csv --schema schema.json --person id --rho 1e6"


@pytest.fixture(autouse=True)
def files(tmp_path, seeded):
    rows = "".join(f"{at};{'@cat' if at % 4 else 'dog'};{at % 4 * 20}\n" for at in range(400))
    (tmp_path / "people.csv").write_text(f"id;Pet;count\n{rows}")
    schema = {"pet": ["@cat", "dog"], "count": {"bins": [0, 18, 120]}}
    (tmp_path / "schema.json").write_text(json.dumps(schema))


def read(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_marginals_are_printed_with_intervals_and_the_guarantee(run):
    code, text = run(f"marginals {DATA} --table pet,count")
    assert code == 0
    assert "@cat [18, 120) 300.0 300.0 300.0" in " ".join(text.split())
    assert "Guarantee: NOT PRIVATE" in text
    result = json.loads(run(f"marginals {DATA} -k 1 --columns pet --json")[1])
    assert [table["counts"] for table in result["tables"]] == [pytest.approx([300, 100], abs=0.1)]


def test_marginals_are_saved_and_their_labels_stay_text(run):
    assert run(f"marginals {DATA} -k 1 -o out.csv -o out.release")[0] == 0
    rows = read("out.csv")
    assert [(row["_table"], row["pet"], row["count"]) for row in rows[::3]] == [
        ("pet", "'@cat", ""),
        ("count", "", "[18, 120)"),
    ]
    saved = po.load("out.release").count({"pet": "@cat"})
    assert float(rows[0]["_low"]) == pytest.approx(saved.low, abs=1e-4)


def test_no_count_is_shown_below_zero_and_the_unbiased_ones_remain(run):
    command = f"marginals {DATA} --table pet,count"
    Path("schema.json").write_text(json.dumps({"pet": ["@cat", "dog", *"abcd"], "count": 61}))
    code, text = run(f"{command} -o out.csv -o out.release")
    counts = po.load("out.release").table("pet", "count").counts.ravel()
    assert code == 0
    assert counts.min() < 0
    assert "subtract their 'raised'" in " ".join(text.split())
    names = "_count", "_low", "_high", "_raised"
    written = np.array([[float(row[name]) for name in names] for row in read("out.csv")])
    assert written.min() == 0
    assert written[:, 0] - written[:, 3] == pytest.approx(counts, abs=np.abs(counts).min() / 2)
    table = json.loads(run(f"{command} --json")[1])["tables"][0]
    assert np.min([table[name] for name in ("counts", "low", "high", "raised")]) == 0


def test_synthetic_rows_are_written_and_their_labels_stay_text(run):
    code, text = run(f"synthesize {DATA} --rows 40 -o out.csv -o out.release --json")
    assert (code, json.loads(text)["rows"]) == (0, 40)
    kinds = [(row["pet"], int(row["count"]) >= 18) for row in read("out.csv")]
    assert (kinds.count(("'@cat", True)), kinds.count(("dog", False))) == (30, 10)
    assert po.load("out.release").people == pytest.approx(400, abs=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("marginals", "either -k"),
        ("marginals --table pet,size", "no column 'size'"),
        ("marginals -k 1 -o people.csv", "read by this command"),
        ("marginals -k 2 --schema large.json", "too many to print"),
        ("marginals -k 2 --schema large.json -o out.csv", "Save the release"),
        ("synthesize", "Add -o"),
        ("synthesize -o other.csv", "other.csv exists"),
        ("synthesize -o missing/out.csv", "Cannot write"),
        ("synthesize -o out.xlsx", "a .csv file"),
        ("synthesize -o out.csv --rows 0", "rows"),
        ("synthesize -o out.csv --columns size", "no column 'size'"),
    ],
)
def test_a_slip_costs_nothing(run, ledger, command, message):
    Path("other.csv").write_text("pet,count\ndog,3\n")
    Path("large.json").write_text('{"pet": 4000, "count": 4000}')
    name, _, rest = command.partition(" ")
    data = DATA.replace("--rho 1e6", f"--ledger {ledger.path.name} --share 0.5")
    code, text = run(f"{name} {data} {rest}")
    assert (code, ledger.spent) == (1, 0)
    assert message in text


def test_check_takes_a_schema(run):
    Path("dogs.json").write_text('{"pet": ["dog"], "count": 100}')
    code, text = run("check people.csv --schema dogs.json --person id")
    assert (code, "In 'pet': 300 (other)" in text) == (0, True)
    code, text = run("check people.csv --schema dogs.json --columns count --person id --json")
    assert (code, json.loads(text)["people"]) == (0, 400)
    assert "one of --region" in run("check people.csv --schema dogs.json --box 0:1 --person id")[1]
