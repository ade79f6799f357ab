import json
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("command", "text", "answer"),
    [
        ("vertex-cover in.txt --n-vertices 8 --bits 4", "0 1\n1 2\n", "0\n1\n"),
        ("matching-cover in.txt --vertices 1:3", "source,target\n3,2\n2,1\n", "1\n2\n"),
        ("cover-size in.txt --n-vertices 6", "0 1\n2 3\n4 5\n", "6\n"),
        ("k-center in.txt --columns x,y -k 1 --as coordinates", "x,y\n2,2\n1,0\n", "1.0,0.0\n"),
        ("max-e3sat in.txt", "p cnf 3 1\n-1 -2 -3 0\n", "-1\n-2\n-3\n"),
    ],
)
def test_each_leakage_command_answers_and_warns(run, command, text, answer):
    Path("in.txt").write_text(text)
    status, printed = run(f"leakage {command}")
    assert status == 0
    assert printed.startswith(f"{answer}Guaranteed ratio")
    assert "not differential privacy" in printed
    assert json.loads(run(f"leakage {command} --json")[1])["differentially_private"] is False
    for _ in range(2):
        printed = run(f"leakage {command} --json -o out.json")[1]
        assert json.loads(Path("out.json").read_text()) == json.loads(printed)


@pytest.mark.parametrize(
    "command",
    [
        "leakage cover-size in.csv --n-vertices 2",
        "leakage vertex-cover in.csv --n-vertices 2 --bits 1",
        "audit epsilon in.csv in.csv",
        "audit reconstruct in.csv",
    ],
)
@pytest.mark.parametrize(
    ("output", "message"),
    [("in.csv", "JSON"), ("mine.json", "not written by"), ("no/out.json", "Cannot write")],
)
def test_a_destination_is_checked_before_reading(run, command, output, message):
    Path("in.csv").write_text("junk")
    Path("mine.json").write_text('{"kind": "mine"}')
    assert message in run(f"{command} -o {output}")[1]
    assert Path("in.csv").read_text() == "junk"
    assert Path("mine.json").read_text() == '{"kind": "mine"}'


@pytest.mark.parametrize("spell", [str, lambda value: "high" if value > 0.5 else "low"])
def test_a_refuted_claim_sets_the_exit_status(run, spell):
    for count, noise in enumerate(np.random.default_rng(0).laplace(0, 0.3, (2, 1000))):
        Path(f"{count}.csv").write_text("\n".join(["out", *map(spell, noise + count)]))
    status, printed = run("audit epsilon 0.csv 1.csv --claimed 1 --json -o out.json")
    assert (status, json.loads(printed)["refuted"]) == (3, True)
    assert json.loads(Path("out.json").read_text())["refuted"]
    assert run("audit epsilon 0.csv 1.csv --claimed 3.4")[0] == 0


def test_an_unclear_number_is_not_taken_for_a_label(run):
    Path("0.csv").write_text('a,b\n"1,234",1\n')
    assert "set decimal" in run("audit epsilon 0.csv 0.csv --columns a,b")[1]


@pytest.mark.parametrize("text", ["Test runs\n\nout\n1\n2\n", "out,note\n1,a\n2,b\n"])
def test_a_header_or_a_second_column_is_not_taken_for_outputs(run, text):
    Path("0.csv").write_text(text)
    assert "Set columns" in run("audit epsilon 0.csv 0.csv")[1]


def test_reconstruction_matches_the_secret_by_name(run):
    Path("sums.csv").write_text("Sums\nann;bo;cy;Answer\n1;1;;1,1\n;1;1;0,9\n\n1;0;1;2,1\n")
    Path("secret.csv").write_text("person,bit\nBo,0\ncy,1\nann,1\n")
    assert "100.0%" in run("audit reconstruct sums.csv --secret secret.csv -o out.json")[1]
    found = json.loads(Path("out.json").read_text())
    assert (found["bits"], found["recovered"]) == ([1, 0, 1], 1)
    Path("secret.csv").write_text("person,bit\nbo,0\n")
    assert "each person" in run("audit reconstruct sums.csv --secret secret.csv")[1]
