import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import privopt as po
from privopt.cli.app import program, run
from privopt.cli.support import progress
from privopt.demo.town import TOWN, town_files
from privopt.numerics.compiling import kernel

TABLE = "visits.csv --person patient_id --region -98.65,38.4,-98.35,38.6"
RELEASE = f"release {TABLE} --epsilon 1 --delta 1e-6"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    for name, text in town_files(3000).items():
        (folder / name).write_text(text, newline="")
    with po.testing.seeded_noise(0):
        coreset = po.coreset(folder / "visits.csv", person="Patient ID", domain=TOWN, rho=0.05)
    coreset.save(folder / "town.coreset")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def privopt(town, tmp_path, monkeypatch, capfd, seeded):
    """Run a command line in a folder that holds the town's files."""
    monkeypatch.chdir(tmp_path)
    for name, content in town.items():
        Path(name).write_bytes(content)

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            run(shlex.split(line))
        out, err = capfd.readouterr()
        assert stop.value.code == status, err
        return json.loads(out) if "--json" in line else SimpleNamespace(out=out, err=err)

    return command


def test_help_imports_no_numerical_library():
    script = (
        "import atexit, sys; from privopt.cli import main; sys.argv[1:] = ['--help']; "
        "atexit.register(lambda: print({'numpy', 'numba'} & set(sys.modules))); main()"
    )
    out = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert "release" in out
    assert out.endswith("set()\n")


def test_release_charges_the_ledger_and_states_what_it_did(privopt):
    ledger = po.Ledger.create("year.ledger", epsilon=3, delta=1e-6)
    result = privopt(f"release {TABLE} --ledger year.ledger --share 0.6 -o town.coreset --json")
    assert result["people"] == pytest.approx(2900, rel=0.05)
    assert result["statement"] == privopt("statement town.coreset --json")["statement"]
    privopt(f"release {TABLE} --ledger year.ledger --share 0.6 -o again.coreset", 1)
    assert ledger.spent == pytest.approx(0.6)
    assert not Path("again.coreset").exists()


@pytest.mark.parametrize(
    ("option", "domain"),
    [
        ("--box -1:1", po.Box([-1, -1], [1, 1])),
        ("--box -1:1,0:5", po.Box([-1, 0], [1, 5])),
        ("--ball 0:2", po.Ball([0, 0], 2)),
        ("--ball -1,1:2", po.Ball([-1, 1], 2)),
    ],
)
def test_boxes_and_balls(privopt, option, domain):
    Path("a.csv").write_text('"a, b",c\n0,0\n')
    line = f"""release a.csv --columns '"a, b", c' --one-row-per-person {option} --rho 1 -o x"""
    assert "Too few people" in privopt(line).out
    assert po.load("x").domain == domain


@pytest.mark.parametrize(
    "output", ["visits.csv", "./visits.csv", "year.ledger", "existing.csv", "missing/x", "."]
)
def test_a_bad_output_is_refused_before_anything_is_spent_or_lost(privopt, output):
    ledger = po.Ledger.create("year.ledger", epsilon=3, delta=1e-6)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    privopt(f"{RELEASE} --ledger year.ledger -o {output}", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert ledger.spent == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"release {TABLE} -o x", "epsilon"),
        (f"release {TABLE} --epsilon nan -o x", "epsilon"),
        (f"{RELEASE} --columns latitude,longitude -o x", "swapped"),
        (f"{RELEASE} --one-row-per-person -o x", "either --person"),
        (f"{RELEASE} --box 0:1 -o x", "one of --region"),
        (f"{RELEASE} --encoding klingon -o x", "no text encoding"),
        ("release visits.csv --person id --region 1,2,3 --epsilon 1 -o x", "four numbers"),
        ("release visits.csv --person id --box 0:1 --rho 1 -o x", "--dimensions"),
        (
            "release visits.csv --person id --ball 0,0:1 --columns a,b,c --rho 1 -o x",
            "2 dimensions",
        ),
        (f"{RELEASE} -o x.csv", "x.coreset"),
        (f"{RELEASE} -o x/y", "folder that exists"),
        ("place nothing -k 3", "nothing"),
        ("place visits.csv -k 3", "not a privopt release"),
        ("place town.coreset -k 5..3", "rising range"),
        ("place town.coreset -k 0", "from 1"),
        ("place town.coreset -k 1..999999999", "from 1"),
        ("place town.coreset -k 2..3 -o x.csv", "one plan"),
        ("place town.coreset -k 2 -o x.xlsx", ".csv or .geojson"),
        ("place town.coreset -k 2 --existing existing.csv -o existing.csv", "read by this"),
        ("place town.coreset -k 2 --travel existing.csv", "needs --candidates"),
        ("cost town.coreset existing.csv --objective coverage", "radius"),
    ],
)
def test_a_mistake_is_one_message(privopt, line, message):
    result = privopt(line, 1)
    last = result.err.replace(progress.COMPILING, "").strip()
    assert last.startswith("Error: ")
    assert message in last
    assert "\n" not in last
    assert not result.out
    assert not list(Path().glob("x*"))


@pytest.mark.parametrize("command", ["place town.coreset -k 2", "points town.coreset"])
def test_sites_replace_only_an_earlier_output(privopt, town, command):
    Path("map.geojson").write_text('{"features": [{"properties": {"name": "Mine"}}]}')
    for name in "visits.csv", "existing.csv", "map.geojson":
        assert "not written by this command" in privopt(f"{command} -o {name}", 1).err
    assert Path("visits.csv").read_bytes() == town["visits.csv"]
    for name in 2 * ["new.csv", "new.geojson"]:
        privopt(f"{command} -o {name}")


def test_one_range_can_stand_for_unnamed_columns(privopt):
    Path("a.csv").write_text("a,b,id,c\n0,0,1,0\n")
    privopt("release a.csv --person id --box -1:1 --dimensions 3 --rho 1 -o x")
    assert po.load("x").domain == po.Box([-1] * 3, 1)


def test_a_release_says_how_it_read_the_region(privopt):
    assert "west=-98.65, south=38.4, east=-98.35" in privopt(f"{RELEASE} -o x").out


def test_questions_repeat_that_there_are_too_few_people(privopt):
    po.coreset([[-98.5, 38.5]], domain=TOWN, epsilon=1).save("few")
    for line in "place few -k 2", "cost few existing.csv", "coverage few existing.csv --radius 1":
        assert "Too few people" in privopt(line).err
    assert "Too few" not in privopt("cost town.coreset existing.csv").err


def test_a_list_of_k(privopt):
    plans = privopt("place town.coreset --k 5,2 --json")["plans"]
    assert [plan["k"] for plan in plans] == [2, 5]


def test_a_planted_string_appears_nowhere(privopt, caplog, monkeypatch):
    with Path("visits.csv").open("ab") as file:
        file.write(b"Canary;Canary\xff;Canary;1\nCanary\n1;2;3;4;Canary\n")
    result = privopt(f"{RELEASE} -o x")
    assert "Canary" not in result.out + result.err + caplog.text + Path("x").read_text("latin-1")

    monkeypatch.setattr("privopt.data.parsing.numbers", lambda *_: float("Canary"))
    failure = privopt(f"{RELEASE} -o x", 1).err
    assert "ValueError" in failure
    assert "Canary" not in failure


def test_saved_sites_cost_what_place_said(privopt):
    plan = privopt("place town.coreset -k 3 --existing existing.csv -o a.csv -o a.geojson --json")
    assert plan["names"] == ["new 1", "new 2", "new 3", "Clinic 1", "Clinic 2"]
    for name in "a.csv", "a.geojson":
        assert privopt(f"cost town.coreset {name} --json")["value"] == pytest.approx(
            plan["cost"]["value"]
        )
    assert "Too close to call" in privopt("compare town.coreset a.csv a.geojson").out
    assert "a.csv is better" in privopt("compare town.coreset existing.csv a.csv").out


def test_coverage_is_the_rest_of_its_cost(privopt):
    within = privopt("coverage town.coreset existing.csv --radius 3 --json")
    beyond = privopt("cost town.coreset existing.csv --objective coverage --radius 3 --json")
    assert 0.1 < within["value"] == pytest.approx(1 - beyond["value"])


@pytest.mark.parametrize("objective", ["means", "coverage --radius 2", "center --quantile 0.9"])
def test_a_range_of_k(privopt, objective):
    plans = privopt(f"place town.coreset -k 2..3 --objective {objective} --json")["plans"]
    assert [(plan["k"], plan["objective"]) for plan in plans] == [
        (k, objective.split()[0]) for k in (2, 3)
    ]


def test_capacities_come_from_the_list_and_else_from_the_option(privopt):
    Path("c.csv").write_text(
        "name,lon,lat,capacity\nSmall\x1b[2J,-98.5,38.5,100\nBig,-98.4,38.4,\n"
    )
    line = "place town.coreset -k 2 --candidates c.csv"
    assert privopt(f"{line} --capacity 5000 --json")["loads"][0] == pytest.approx(100)
    assert "\x1b" not in privopt(line).out
    privopt(f"{line} --capacity 200", 1)
    assert "95% interval" in privopt(line).out
    line += " --objective coverage --radius 3"
    assert privopt(f"{line} --json")["loads"][0] == pytest.approx(100)
    assert privopt(f"{line} --ignore-capacities --json")["loads"][0] > 1000


def test_travel_costs_for_the_exported_points_steer_the_choice(privopt):
    privopt("points town.coreset -o points.csv")
    points = np.genfromtxt("points.csv", delimiter=",", names=True)
    assert points["longitude"].tolist() == po.load("town.coreset").points[:, 0].tolist()
    rows = "".join(f"{point:.0f},9,2\n" for point in points["point"])
    Path("minutes.csv").write_text(f"point,Clinic 1,Clinic 2\n{rows}")
    plan = privopt("place town.coreset -k 1 --candidates existing.csv --travel minutes.csv --json")
    assert plan["names"] == ["Clinic 2"]
    assert plan["cost"] == pytest.approx({"value": 2, "low": 2, "high": 2})
    rows = "".join(f"{n:.0f},Clinic 1,3,9\n{n:.0f},Clinic 2,9,2\n" for n in points["point"])
    Path("pairs.csv").write_text(f"a,b,minutes,distance\n{rows}")
    named = "--travel pairs.csv --travel-origin a --travel-site b --travel-cost minutes"
    plan = privopt(f"place town.coreset -k 1 --candidates existing.csv {named} --json")
    assert plan["names"] == ["Clinic 1"]


def test_check_says_it_is_not_private_and_fails_on_unusable_data(privopt):
    assert privopt(f"check {TABLE}").out.startswith("NOT PRIVATE")
    swapped = privopt(f"check {TABLE} --columns latitude,longitude --json", 1)
    assert (swapped["private"], swapped["rows"]["usable"]) == (False, 0)


def test_demo_is_near_the_truth_and_keeps_other_files(privopt):
    plan = privopt("demo --json")["plan"]
    assert plan["cost"]["value"] == pytest.approx(plan["truth"], rel=0.02)
    assert "visits.csv exists" in privopt("demo --save .", 1).err


def test_waiting_is_explained(capfd, monkeypatch, tmp_path):
    progress._say_once.cache_clear()
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.001)
    (tmp_path / "new_loops.py").write_text("def add(x):\n    return x + 1\n")
    add = kernel(runpy.run_path(str(tmp_path / "new_loops.py"))["add"])
    with progress.working("Adding"):
        assert add(1) + add(1.0) == 4
    shown = capfd.readouterr().err
    assert shown.count(progress.COMPILING) == 1
    assert "Adding (" in shown


@pytest.mark.parametrize("line", ["place", RELEASE])
def test_a_missing_argument_is_a_usage_error(privopt, line):
    assert "Missing" in privopt(line, 2).err


@pytest.mark.parametrize("command", ["", "place", "stream add", "graph release"])
def test_help_gives_a_flag_no_value(privopt, command):
    shown = privopt(f"{command} -h").out
    assert "Show this message" in shown
    assert "bool" not in shown.lower()


def test_help_rewraps_every_paragraph():
    text = program("lp").commands["lp"].commands["solve"].help
    assert "\n\n" in text
    assert "\n" not in text.replace("\n\n", "")


def test_a_paid_release_is_not_replaced_by_another_command(privopt, town):
    Path("edges.txt").write_text("0 1\n")
    count = "graph count edges.txt --n-vertices 2 --epsilon 1 -o"
    merge = "merge north -o"
    Path("north").write_bytes(town["town.coreset"])
    po.Stream.create("s", domain=TOWN, person=None, epsilon=1).add([], period=1)
    for line in count, merge, "stream coreset s -o":
        assert "would be lost" in privopt(f"{line} town.coreset", 1).err
    assert Path("town.coreset").read_bytes() == town["town.coreset"]
    for line in 2 * [f"{count} edges", f"{merge} all", "stream coreset s -o so-far"]:
        privopt(line)
    assert "would be lost" in privopt(f"{RELEASE} -o edges", 1).err
