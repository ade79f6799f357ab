import json
from pathlib import Path

import pytest

import privopt as po

PLAN = """Maximize
 obj: 3 a + 2 b
Subject To
 north: a <= 900
 south: b <= 500
Bounds
 a <= 1000
 b <= 1000
End
"""
SOLVE = "lp solve plan.lp --epsilon 1 --delta 1e-6 --private"


@pytest.fixture(autouse=True)
def plan(run, seeded):
    Path("plan.lp").write_text(PLAN)


def test_a_value_is_printed_without_the_error_of_floating_point(run):
    Path("plan.lp").write_text(PLAN.replace("a <= 900", "3 a <= 0.3"))
    text = run(f"{SOLVE} rhs --sensitivity 1 --rows south -o plan.release")[1]
    assert 0 < abs(po.load("plan.release").x[0] - 0.1) < 1e-15
    assert "0.1" in text.split()


def test_a_solution_is_printed_in_full_and_saved(run):
    code, text = run(f"{SOLVE} rhs --sensitivity 1 --rows south -o plan.release")
    a, b = po.load("plan.release").x.tolist()
    assert (code, a) == (0, 900)
    assert 470 < b < 500
    assert float(text.split()[text.split().index("b") + 1]) == pytest.approx(b, rel=1e-14)
    assert "With certainty" in text
    assert "promise" in run("statement plan.release")[1]


@pytest.mark.parametrize(
    "part",
    [
        "objective --sensitivity 0.01 --columns a",
        "rows --sensitivity 0.001 --inequalities --public-zeros",
        "columns --sensitivity 0.001 --columns b --low 0 --high 1",
        "constraints --rows s* --unsatisfied 500",
    ],
)
def test_every_part_gives_json(run, part):
    code, text = run(f"{SOLVE} {part} --json")
    assert (code, json.loads(text)["column_names"]) == (0, ["a", "b"])
    assert json.loads(text)["x"][0] == pytest.approx(900, abs=30)


def test_a_solution_that_leaves_out_many_people_says_so(run):
    rows = "".join(f" p{at}: a {'>= 9' if at % 2 else '<= 1'}\n" for at in range(1000))
    Path("plan.lp").write_text(f"Maximize\n obj: a\nSubject To\n{rows}Bounds\n a <= 10\nEnd\n")
    code, text = run(f"{SOLVE} constraints")
    assert (code, "leaves out a large share" in text) == (0, True)
    result = json.loads(run(f"{SOLVE} constraints --json")[1])
    assert (result["status"], result["left_out"] > 0.4) == ("partial", True)


def test_capacities_are_counted_from_a_table(run):
    rows = "".join(f"{at};{'North' if at < 300 else 'south'}\n" for at in range(400))
    Path("people.csv").write_text("id;depot\n" + rows)
    _, text = run(f"{SOLVE} rhs --counts people.csv --by depot --person id --json")
    assert json.loads(text)["x"] == pytest.approx([286, 86], abs=14)


def test_no_solution_has_an_exit_code_of_its_own(run):
    Path("plan.lp").write_text(PLAN.replace("Bounds", " need: a >= 800\nBounds"))
    code, text = run(f"{SOLVE} rhs --sensitivity 100")
    assert code == 3
    assert "less room than the noise needs" in text


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("objective --sensitivity high", "No private method"),
        ("objective --sensitivity 1 --rows north", "--rows does not apply"),
        ("rhs --sensitivity one", "Set sensitivity"),
        ("rhs --sensitivity 1 --rows east", "no row named"),
        ("rhs --sensitivity 1 --person id", "--counts"),
        ("rhs --sensitivity 1 -o plan.lp", "read by this command"),
    ],
)
def test_a_mistake_costs_nothing(run, ledger, more, cause):
    code, text = run(f"{SOLVE} {more} --ledger {ledger.path}")
    assert (code, ledger.spent) == (1, 0)
    assert cause in text


def test_a_time_limit_that_leaves_no_point_says_so(run):
    rows = " north: 2 a + 3 b + c <= 5000\n south: 4 a + b + 2 c <= 7000\n"
    Path("plan.lp").write_text(f"Max\n o: 5 a + 4 b + 3 c\nst\n{rows}General\n a b c\nEnd\n")
    code, text = run(f"{SOLVE} rhs --sensitivity 1 --time-limit 0 --json")
    assert (code, json.loads(text)["status"]) == (3, "stopped")
    assert not list(Path().glob("rescued-*"))
    assert run(f"{SOLVE} rhs --sensitivity 1 --time-limit 0")[0] == 3
    [rescued] = Path().glob("rescued-*.release")
    assert po.load(rescued).intervals.shape == (2, 2)


def test_an_interrupted_solve_is_saved(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("privopt.lp.solver.run", interrupted)
    assert run(f"{SOLVE} rhs --sensitivity 1 -o plan.release")[0] == 130
    assert po.load("plan.release").intervals.shape == (2, 2)
