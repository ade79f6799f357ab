"""Budgets, saving and --json behave alike in every command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from saved_files import RELEASES, SAVED

import privopt as po
from privopt.cli import app

BUDGET_OPTIONS = {"--epsilon", "--delta", "--rho", "--ledger", "--share"}
ROWS = "rows.csv --one-row-per-person"
GRAPH = "edges.csv --n-vertices 30"
SPENDING = {
    "release": f"{ROWS} --columns a,b --box 0:2",
    "cover": "members.csv --sets sets.csv --person person -k 1",
    "marginals": f"{ROWS} --schema schema.json -k 1",
    "synthesize": f"{ROWS} --schema schema.json --method tree",
    "summarize": f"{ROWS} --schema schema.json",
    "cluster": f"{ROWS} --schema schema.json -k 2",
    "lp release": f"{ROWS} --by a=0,1",
    "lp solve": "plan.lp --private rhs --sensitivity 1",
    "graph vertex-cover": GRAPH,
    "graph count": GRAPH,
    "graph release": GRAPH,
}
OTHERS = {
    "place": "city.coreset -k 1",
    "cost": "city.coreset sites.csv",
    "compare": "city.coreset sites.csv sites.csv",
    "coverage": "city.coreset sites.csv --radius 1",
    "people": "city.coreset",
    "loads": "city.coreset sites.csv",
    "breakdown": "zones.coreset sites.csv --by age",
    "report": "city.coreset -k 1 -o page.html",
    "profiles": "summary.release",
    "statement": "city.coreset",
    "points": "city.coreset -o points.csv",
    "merge": "[co]*.coreset -o both.coreset",
    "graph cut": "cuts.release side.txt",
    "graph synthesize": "cuts.release -o made.csv",
    "stream create": "new.stream --one-row-per-person --columns a --box 0:2 --epsilon 1",
    "stream add": "old.stream --period 3 --empty",
    "stream coreset": "old.stream -o all.coreset",
    "stream counts": "old.stream",
    "stream show": "old.stream",
    "demo": "",
    "check": f"{ROWS} --columns a,b --box 0:2",
    "preview": "--people 1000 -k 1 --epsilon 1",
    "risk": "--epsilon 1",
    "ledger create": "new.ledger --epsilon 1",
    "ledger show": "year.ledger",
    "audit epsilon": "rows.csv rows.csv --columns a",
    "audit reconstruct": "sums.csv",
    "leakage vertex-cover": f"{GRAPH} --bits 4",
    "leakage matching-cover": GRAPH,
    "leakage cover-size": GRAPH,
    "leakage k-center": "rows.csv --columns a,b -k 1 --as coordinates",
    "leakage max-e3sat": "formula.cnf",
}
SLOW = {"demo", "preview", "report"}


def commands(command=None, name=""):
    """Each command's name, and its options."""
    command = command or app.program()
    if not hasattr(command, "commands"):
        return {name: {option for each in command.params for option in each.opts}}
    parts = (commands(each, f"{name} {word}".strip()) for word, each in command.commands.items())
    return {name: options for part in parts for name, options in part.items()}


@pytest.fixture
def as_json(tmp_path, monkeypatch, capsys, ledger, seeded):
    """Run a command among small inputs, and parse all that it writes to standard output."""
    monkeypatch.chdir(tmp_path)
    texts = {
        "rows.csv": "a,b\n" + "0,1\n1,1\n" * 300,
        "schema.json": '{"a": 2, "b": 2}',
        "members.csv": "person,set\n" + "".join(f"{at},x\n" for at in range(600)),
        "sets.csv": "set\nx\ny\n",
        "plan.lp": "Maximize\n obj: a\nSubject To\n north: a <= 900\nEnd\n",
        "edges.csv": "".join(f"{a},{b}\n" for a, b in np.argwhere(np.tri(30, k=-1))),
        "sites.csv": "lon,lat\n10.5,50.5\n",
        "side.txt": "a\nb\n",
        "sums.csv": "answer,p,q\n1,1,0\n1,1,1\n",
        "formula.cnf": "p cnf 3 1\n1 2 3 0\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    for name, saved in {
        "city.coreset": "v1-tree.coreset",
        "other.coreset": "v1-histogram.coreset",
        "zones.coreset": "v1-zones.coreset",
        "cuts.release": "v1-graph-pairs.release",
        "summary.release": "v1-query-summary.release",
        "old.stream": "v2.stream",
    }.items():
        shutil.copy(SAVED / saved, name)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            app.run([*command.split(), "--json"])
        printed = capsys.readouterr()
        assert stop.value.code == 0, printed.err
        return json.loads(printed.out, parse_constant=pytest.fail)

    return run


def test_no_command_is_left_out_and_all_that_spend_take_the_same_budget():
    found = commands()
    assert found.keys() == SPENDING.keys() | OTHERS.keys()
    spending = {name for name, options in found.items() if "--ledger" in options}
    assert spending == {*SPENDING, "stream create"}
    assert all(found[name] >= BUDGET_OPTIONS for name in spending)


def test_every_question_takes_the_same_people_and_travel():
    found = commands()
    questions = "place", "cost", "compare", "coverage", "loads", "breakdown"
    for name in *questions, "people", "points", "report":
        assert found[name] >= {"--where", "--within"}
    for name in questions:
        assert found[name] >= {"--travel", "--travel-unit", "--travel-cost", "--ignore-capacities"}


@pytest.mark.parametrize("name", SPENDING)
def test_a_command_keeps_a_release_that_it_cannot_save(name, as_json, run, monkeypatch):
    def full(path, release):
        raise OSError(28, "No space left on device", str(path))

    monkeypatch.setattr("privopt.privacy.release.write_release", full)
    code, said = run(f"{name} {SPENDING[name]} --epsilon 1 --delta 1e-6 -o made.release")
    [rescued] = Path().glob("rescued-*")
    assert code == 1
    assert rescued.name in said
    assert po.load(rescued).statement.epsilon == 1


@pytest.mark.parametrize("name", SPENDING)
def test_a_command_that_spends_charges_saves_and_states(name, as_json, ledger, run):
    command = f"{name} {SPENDING[name]} -o out.release"
    assert "has no default" in run(command)[1]
    paid = "--ledger year.ledger --share 0.6"
    assert "Cannot write" in run(f"{command.replace('out.', 'absent/out.')} {paid}")[1]
    assert ledger.spent == 0
    printed = as_json(f"{command} {paid}")
    statement = po.load("out.release").statement
    assert ledger.spent == pytest.approx(0.6)
    assert printed["guarantee"] == statement.guarantee
    assert po.Statement.from_dict(printed["statement"]) == statement
    assert "Nothing was charged" in run(f"{command} {paid}")[1]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in OTHERS],
)
def test_every_other_command_prints_json(name, as_json):
    assert as_json(f"{name} {OTHERS[name]}").keys()


@pytest.mark.parametrize("name", RELEASES)
def test_statement_opens_every_kind(name, as_json, run):
    shutil.copy(RELEASES[name], "saved")
    statement = po.load("saved").statement
    assert as_json("statement saved")["guarantee"] == statement.guarantee
    assert run("statement saved") == (0, f"{statement}\n")
