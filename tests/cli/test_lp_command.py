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


def parsed(text):
    """The JSON, without the notes on standard error that follow it."""
    return json.JSONDecoder().raw_decode(text)[0]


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
        "bounds --sensitivity 1 --columns a",
        "rhs --private objective --sensitivity 0.5 --sensitivity 0.01",
        "rows --sensitivity 0.001 --inequalities --public-zeros",
        "columns --sensitivity 0.001 --columns b --low 0 --high 1",
        "constraints --rows s* --unsatisfied 500",
    ],
)
def test_every_part_gives_json(run, part):
    code, text = run(f"{SOLVE} {part} --json")
    assert (code, parsed(text)["column_names"]) == (0, ["a", "b"])
    assert parsed(text)["x"][0] == pytest.approx(900, abs=30)


def test_a_solution_that_leaves_out_many_people_says_so(run):
    rows = "".join(f" p{at}: a {'>= 9' if at % 2 else '<= 1'}\n" for at in range(1000))
    Path("plan.lp").write_text(f"Maximize\n obj: a\nSubject To\n{rows}Bounds\n a <= 10\nEnd\n")
    code, text = run(f"{SOLVE} constraints")
    assert (code, "leaves out a large share" in text) == (0, True)
    result = parsed(run(f"{SOLVE} constraints --json")[1])
    assert (result["status"], result["left_out"] > 0.4) == ("partial", True)


def test_capacities_are_counted_from_a_table(run):
    rows = "".join(f"{at};{'North' if at < 300 else 'south'}\n" for at in range(400))
    Path("people.csv").write_text("id;depot\n" + rows)
    _, text = run(f"{SOLVE} rhs --counts people.csv --by depot --person id --json")
    assert parsed(text)["x"] == pytest.approx([286, 86], abs=14)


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
        ("bounds --sensitivity 1 --side top", "side must be"),
        ("rhs --private rhs --sensitivity 1", "Pick each once"),
        ("rhs --private bounds --sensitivity 1 --low 0", "for one private part"),
        ("rhs --private constraints --sensitivity 1", "Give it alone"),
        ("rhs --sensitivity 1 --sensitivity 2", "once for each"),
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
    assert (code, parsed(text)["status"]) == (3, "stopped")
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


def test_the_constant_is_shown_and_saved_only_if_it_is_declared_public(run):
    Path("plan.lp").write_text(PLAN.replace("2 b\n", "2 b + 70000\n", 1))
    for declared, constant in (("", 0), ("--public-constant", 70000)):
        text = run(f"{SOLVE} rhs --sensitivity 1 {declared} -o plan.release")[1]
        solution = po.load("plan.release")
        assert solution.objective - solution.x @ [3, 2] == pytest.approx(constant, abs=1e-6)
        assert ("  the objective's constant" in text) == bool(declared)
        assert ("without any constant" in text) != bool(declared)


@pytest.mark.parametrize(
    ("part", "shown", "hidden"),
    [
        ("rhs --rows north --sensitivity 1", "upper bounds of a, b\n", "sides of north"),
        ("bounds --private objective --sensitivity 1", "sides of north, south\n", "of a, b"),
        ("constraints --rows south", "coefficients in north\n", "south"),
    ],
)
def test_what_is_public_is_shown_before_any_budget_is_spent(run, part, shown, hidden):
    code, text = run(f"lp solve plan.lp --private {part}")
    assert code == 1
    assert "has no default" in text
    assert shown in text
    assert hidden not in text


RELEASE = "lp release orders.csv --person id --epsilon 1 --delta 1e-6"


@pytest.fixture
def _orders(run):
    rows = "".join(f"p{at},{'north' if at < 300 else 'south'},{at % 2}\n" for at in range(400))
    Path("orders.csv").write_text("id,depot,week\n" + rows)
    Path("depots.csv").write_text("town,depot\nAsh,north\nElm,south\n")


@pytest.mark.usefixtures("_orders")
@pytest.mark.parametrize(
    ("by", "name", "true"),
    [
        ("--by depot=north,south", "north", 300),
        ("--by depot --names depots.csv", "south", 100),
        ("--by depot=north,south --by week=0,1", ("north", "1"), 150),
    ],
)
def test_demand_is_printed_and_written_in_full(run, by, name, true):
    for _ in range(2):  # The second replaces the files of the first.
        code, text = run(f"{RELEASE} {by} -o demand.csv -o demand.release")
        assert code == 0
    demand = po.load("demand.release")
    assert true - 30 < demand.low[name] <= true <= demand.high[name] < true + 30
    assert str(demand.low[name]) in text
    assert f"{demand.low[name]},{demand.high[name]}" in Path("demand.csv").read_text()


@pytest.mark.usefixtures("_orders")
@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--by depot", "Without --names"),
        ("--by depot --names orders.csv", "holds the private rows"),
        ("--by depot=north --names depots.csv", "only the name of a column"),
        ("--by depot --names depots.csv -o depots.csv", "read by this command"),
        ("--by depot=north --amount week", "set most"),
    ],
)
def test_a_mistake_in_a_release_costs_nothing(run, ledger, more, cause):
    code, text = run(f"{RELEASE} {more} --ledger {ledger.path}")
    assert (code, ledger.spent) == (1, 0)
    assert cause in text
