"""Zones, groups, travel costs and saved plans, from the command line."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import privopt as po
from privopt.cli import app
from privopt.demo.postcodes import AGE_BANDS, postcode_files
from privopt.demo.town import TOWN, town_files

pyogrio = pytest.importorskip("pyogrio")

VISITS = "visits-by-postcode.csv --person patient --zone postcode"
ZONES = f"{VISITS} --zones postcodes.geojson --zone-id code"
BY = "--by 'age band=under 18,18-64,65+'"
DRIVE = "--travel drive-times.csv --travel-unit min"
PLACE = "place zones --no-exact --candidates plots.csv --existing existing.csv"
OLD = "--where 'age band=65+'"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    for name, text in (town_files(4000) | postcode_files(4000)).items():
        (folder / name).write_text(text, newline="")
    zones = po.Zones(folder / "postcodes.geojson", id="code")
    table = {"person": "patient", "zone": "postcode", "by": {"age band": AGE_BANDS}}
    with po.testing.seeded_noise(0):
        visits = folder / "visits-by-postcode.csv"
        po.coreset(visits, domain=zones, **table, epsilon=1).save(folder / "zones")
        tree = po.coreset(folder / "visits.csv", person="Patient ID", domain=TOWN, epsilon=0.5)
    tree.save(folder / "tree")
    return folder


@pytest.fixture
def privopt(town, tmp_path, monkeypatch, capsys, seeded):
    """A command's JSON if it is asked for, or else all that it prints."""
    monkeypatch.chdir(shutil.copytree(town, tmp_path / "town"))

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            app.run(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return json.loads(out) if "--json" in line else out + err

    return command


def ends(figure):
    return pytest.approx([figure[end] for end in ("value", "low", "high")], rel=1e-7)


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_release_by_zone_in_groups_and_by_weight(privopt):
    assert "212 zones for about" in privopt(f"release {ZONES} {BY} --unit mi --epsilon 50 -o a")
    rows = [row for row in table("visits-by-postcode.csv") if row["postcode"] not in ("", "09999")]
    for label in "65+", "":
        people = privopt(f"people a --where 'age band={label}' --json")
        truth = len({row["patient"] for row in rows if row["age band"] == label})
        assert people["value"] == pytest.approx(truth, abs=3)
    assert privopt("coverage a existing.csv --radius 1 --json")["unit"] == "mi"
    privopt(f"release {ZONES} --weight 1 --most 100 --epsilon 1000 -o b")
    counted = privopt("people b --json")
    assert (counted["counted"], counted["value"]) == ("rows", pytest.approx(len(rows), abs=10))


def test_a_boundary_and_a_coordinate_system(privopt):
    east, north = pytest.importorskip("pyproj").Proj("EPSG:32614")(-98.5, 38.5)
    Path("xy.csv").write_text("x,y\n" + f"{east},{north}\n" * 500)
    data = "xy.csv --one-row-per-person --columns x,y --boundary boundary.geojson"
    privopt(f"check {data}", 1)
    assert privopt(f"check {data} --crs EPSG:32614 --json")["people"] == 500
    privopt(f"release {data} --crs EPSG:32614 --epsilon 10 -o a")
    assert po.load("a").domain == po.Region.from_file("boundary.geojson")
    assert privopt("people a --within -98.51,38.49,-98.49,38.51 --json")["value"] > 490


def test_check_shows_a_slip_in_the_labels(privopt):
    assert privopt(f"check {ZONES} {BY} --json")["unlisted"] == {"age band": 0}
    shown = privopt(f"check {ZONES} --by 'age band=under 18,18-64,65 +'")
    assert "have a label of 'age band' that is not listed" in shown
    assert "a zone that is not listed" in shown


def test_questions_give_the_figures_of_the_library(privopt):
    north, drive = (-98.65, 38.5, -98.35, 38.6), po.Travel("drive-times.csv", unit="min")
    view = po.load("zones").where({"age band": "65+"}).within(north)
    among = f"{OLD} --within {','.join(map(str, north))}"
    asked = f"zones existing.csv {among} {DRIVE} --json"
    assert view.people == ends(privopt(f"people zones {among} --json"))
    assert view.cost("existing.csv", travel=drive) == ends(privopt(f"cost {asked}"))
    covered = privopt(f"coverage {asked} --radius 9")
    assert view.coverage("existing.csv", 9, travel=drive) == ends(covered)
    assert covered["unit"] == "min"
    loads, rows = view.loads("existing.csv", travel=drive), privopt(f"loads {asked}")["rows"]
    assert [row["people_high"] for row in rows] == loads.high.tolist()
    assert "Only age band=65+ and within" in privopt(f"cost zones existing.csv {among}")


@pytest.mark.parametrize(
    ("options", "goal", "name"),
    [
        (f"-k 4 {DRIVE}", "", "plan.csv"),
        (f"-k 3 {DRIVE} --capacity 900", "", "plan.gpkg"),
        (f"-k 3 {DRIVE} --capacity 500", "--objective coverage --radius 10", "plan.geojson"),
        ("-k 2 --capacity 200", OLD, "plan.parquet"),
        (f"--budget 1e6 --close 1 {DRIVE}", "", "plan.csv"),
    ],
)
def test_a_saved_plan_gives_the_plans_own_figures(privopt, options, goal, name):
    for _ in range(2):  # The second replaces the first.
        plan = privopt(f"{PLACE} {options} {goal} -o {name} --json")
    Path("town").mkdir()
    for path in name, "drive-times.csv":  # They can be moved together.
        shutil.move(path, "town")
    later = privopt(f"cost zones town/{name} {goal} --json")
    assert list(plan["cost"].values()) == ends(later)
    assert (later["measure"], later["names"]) == (plan["measure"], plan["names"])
    loads = privopt(f"loads zones town/{name} {goal if goal == OLD else ''} --json")["rows"]
    assert [row["people"] for row in loads] == pytest.approx(plan["loads"] + plan["existing_loads"])


@pytest.mark.parametrize("release", ["zones", "tree"])
def test_a_saved_plan_keeps_its_allowance_for_being_chosen_when_rearranged(privopt, release):
    cost = privopt(f"place {release} -k 12 -o plan.csv --json")["cost"]
    header, *rows = Path("plan.csv").read_text().splitlines()
    Path("plan.csv").write_text("\n".join([header.upper(), *sorted(rows)]))
    assert list(cost.values()) == ends(privopt(f"cost {release} plan.csv --json"))
    bare = po.load(release).cost(po.read_sites("plan.csv", TOWN).points)
    assert bare.high < cost["high"]


def test_a_plan_whose_travel_costs_are_gone_or_changed_is_refused(privopt):
    plan = privopt(f"{PLACE} -k 2 {DRIVE} -o plan.csv -o plan.shp --json")
    assert "as it does in a shapefile" in privopt("cost zones plan.shp", 1)
    assert "another release" in privopt("cost tree plan.csv", 1)
    assert "(min)" in privopt("compare zones existing.csv plan.csv --json")["measure"]
    shutil.move("drive-times.csv", "moved.csv")
    assert "is not there" in privopt("cost zones plan.csv", 1)
    assert privopt("cost zones plan.csv --travel moved.csv --json")["measure"] == plan["measure"]
    assert "(km)" in privopt("cost zones plan.csv --straight --json")["measure"]
    Path("drive-times.csv").write_text(Path("moved.csv").read_text().replace(".", ""))
    assert "has changed" in privopt("cost zones plan.csv", 1)
    assert "(min)" not in privopt("cost zones plan.csv --travel drive-times.csv --json")["measure"]


def test_budgets_targets_and_floors(privopt):
    assert 1e6 < privopt(f"{PLACE} --budget 1.5e6 --costs cost --json")["spent"] <= 1.5e6
    plan = privopt(f"{PLACE} {DRIVE} --objective coverage --radius 12 --target 0.8 --json")
    assert plan["coreset_cost"] <= 0.2
    assert "Closed: Clinic 2" in privopt("place zones --close 1 --existing existing.csv")
    assert "65+" in privopt(f"{PLACE} -k 1 {DRIVE} --at-least 65+=0.99 --radius 5", 1)


@pytest.mark.parametrize("line", ["place b -k 2", "loads b existing.csv", "points b"])
def test_a_saved_table_of_weights_says_so_and_replaces_no_private_one(privopt, line):
    privopt(f"release {ZONES} --weight 1 --most 5 --epsilon 1 -o b")
    for header in ("patient,zone,weight", "id,name,status,weight"):
        Path("private.csv").write_text(f"{header}\n")
        privopt(f"{line} -o private.csv", 1)
        assert Path("private.csv").read_text() == f"{header}\n"
    privopt(f"{line} -o out.csv")
    privopt(f"{line} -o out.csv", int(line == "points b"))
    assert {"weight", "people"} & set(pd.read_csv("out.csv").columns) == {"weight"}


def test_a_breakdown_by_group_or_district(privopt):
    line = "breakdown zones existing.csv --radius 3"
    for _ in range(2):
        result = privopt(f"{line} --by 'age band' -o ages.csv --json")
    expected = po.load("zones").breakdown("existing.csv", by="age band", radius=3).to_rows()
    assert result["rows"] == expected
    saved = table("ages.csv")
    assert [row["group"] for row in saved[:3]] == list(AGE_BANDS)
    assert float(saved[2]["coverage_low"]) == expected[2]["coverage_low"]
    Path("map.geojson").write_text(Path("boundary.geojson").read_text().replace("Town", "=1+1"))
    privopt(f"{line} --districts map.geojson --district-id name {OLD} -o areas.csv")
    district = table("areas.csv")[0]
    assert (district["group"], district["among"]) == ("'=1+1", "Only age band=65+.")
    assert float(district["people"]) == pytest.approx(expected[2]["people"])


@pytest.mark.slow
def test_a_report_on_zones_says_whom_it_is_about(privopt):
    privopt(f"{PLACE} -k 1 {DRIVE} -o plan.csv")
    privopt(f"report zones --sites plan.csv --straight {OLD} -o page.html")
    assert "only those whose age band is 65+." in Path("page.html").read_text(encoding="utf-8")


def test_points_lists_every_zone(privopt):
    privopt("points zones -o zones.csv")
    assert tuple(row["zone"] for row in table("zones.csv")) == po.load("zones").domain.ids


def test_no_output_replaces_a_file_from_elsewhere(privopt):
    point = np.array([pytest.importorskip("shapely").Point(-98.5, 38.5).wkb], object)
    kind = {"layer": "sites", "geometry_type": "Point", "crs": "EPSG:4326"}
    pyogrio.raw.write("mine.gpkg", point, [np.array([1])], ["name"], driver="GPKG", **kind)
    Path("mine.parquet").write_text("private")
    lines = [f"place zones -k 1 -o {name}" for name in ("mine.gpkg", "mine.parquet")]
    for line in *lines, "loads zones existing.csv -o visits.csv":
        before = Path(line.split()[-1]).read_bytes()
        assert "not written by this command" in privopt(line, 1)
        assert Path(line.split()[-1]).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"release {VISITS} --zones postcodes.geojson --rho 1 -o x", "Give --zone-id"),
        (f"release {ZONES} --region 0,0,1,1 --rho 1 -o x", "Give one of"),
        (f"release {ZONES} --by 'age band' --rho 1 -o x", "a column and its labels"),
        (f"release {ZONES} --weight 1 --rho 1 -o x", "--weight needs --most"),
        (f"release {ZONES} --tolerance 1 --rho 1 -o x", "--tolerance needs --boundary"),
        ("place zones", "Give -k"),
        (f"{PLACE} -k 1 --at-least 65+", "a label and a share"),
        ("cost zones existing.csv --travel-unit min", "--travel-unit needs --travel"),
        (f"cost zones existing.csv {DRIVE} --straight", "not both"),
        ("people zones --where 'age band=old'", "Choose from"),
        ("people tree --where age=old", '--by "age=A,B"'),
        ("people zones --within 1,2,3", "west,south,east,north"),
        ("breakdown zones existing.csv", "Give either --by"),
        ("breakdown zones existing.csv --by postcodes.geojson", "give --districts"),
    ],
)
def test_a_mistake_names_its_remedy(privopt, line, message):
    assert message in privopt(line, 1)
    assert not Path("x").exists()


@pytest.mark.parametrize("name", ["plan.csv", "plan.geojson", "plan.gpkg"])
def test_python_and_the_commands_read_each_others_plans(privopt, name):
    coreset, drive = po.load("zones"), po.Travel("drive-times.csv", unit="min")
    plan = coreset.solve(2, candidates="plots.csv", travel=drive, exact=False)
    Path("out").mkdir()
    plan.to_file(path := f"out/{name}")
    expected = coreset.coverage(plan, 10)
    assert expected == ends(privopt(f"coverage zones {path} --radius 10 --json"))
    for saved in path, po.read_sites(path, coreset.domain):
        assert coreset.coverage(saved, 10) == pytest.approx(expected)
        assert coreset.breakdown(saved, by="age band").headings[2] == plan.measure
    assert coreset.unit(po.read_sites(path, coreset.domain).points) == "km"


def test_a_plan_whose_travel_costs_were_in_no_file_needs_them_again(privopt):
    coreset = po.load("zones")
    drive = po.Travel(pd.read_csv("drive-times.csv", dtype=str), unit="min")
    plan = coreset.solve(2, candidates="plots.csv", travel=drive, exact=False)
    plan.to_file("plan.csv")
    with pytest.raises(po.InputError, match="travel="):
        coreset.cost("plan.csv")
    assert coreset.cost("plan.csv", travel=drive) == pytest.approx(plan.cost)


def test_an_earlier_plan_brings_its_travel_costs_and_closed_sites_are_saved(privopt):
    privopt(f"{PLACE} -k 2 {DRIVE} -o plan.csv")
    plan = privopt("place zones --close 1 --existing plan.csv -o less.csv -o less.gpkg --json")
    assert plan["unit"] == "min"
    assert [row["name"] for row in table("less.csv") if row["status"] == "closed"] == plan["closed"]
    for name in "less.csv", "less.gpkg":
        assert list(plan["cost"].values()) == ends(privopt(f"cost zones {name} --json"))
    assert privopt("place zones --close 1 --existing plan.csv --straight --json")["unit"] == "km"


def test_candidates_beside_open_sites_are_not_open(privopt):
    rows = "name,lon,lat,status\nA,-98.5,38.5,{}\nB,-98.4,38.45,candidate\n"
    for status, names in ("existing", ["A"]), ("candidate", ["A", "B"]):
        Path("all.csv").write_text(rows.format(status))
        result = privopt("cost zones all.csv --json")
        assert (result["names"], len(result["loads"])) == (names, len(names))


def test_a_coordinate_system_leaves_a_list_in_degrees_alone(privopt):
    line = "cost zones existing.csv --json"
    assert privopt(f"{line} --crs EPSG:3419") == privopt(line)


def test_a_misspelt_origin_is_refused(privopt):
    first = po.load("zones").domain.ids[5]
    Path("typo.csv").write_text(Path("drive-times.csv").read_text().replace(first, "Z9"))
    assert "has 'Z9'" in privopt("cost zones existing.csv --travel typo.csv", 1)


def test_room_that_is_kept_for_a_group_says_so(privopt):
    plan = privopt(f"{PLACE} -k 2 {OLD} --capacity 1100 -o plan.csv --json")
    assert "if nobody else uses the sites" in plan["measure"]
    assert list(plan["cost"].values()) == ends(privopt(f"cost zones plan.csv {OLD} --json"))
    coreset, lists = po.load("zones"), {"candidates": "plots.csv", "existing": "existing.csv"}
    own = coreset.where({"age band": "65+"}).solve(2, capacity=1100, exact=False, **lists)
    shared = coreset.breakdown(own, by="age band").rows[2].cost
    assert shared.value > 1.05 * own.cost.value
    assert shared == pytest.approx(coreset.breakdown("plan.csv", by="age band").rows[2].cost)


def test_coverage_under_capacities_says_that_people_are_turned_away(privopt):
    plan = privopt(f"{PLACE} -k 1 --objective coverage --radius 9 --capacity 500 --json")
    assert plan["measure"].startswith("share of people with no room at a site within 9 km")


def test_who_is_better_off_under_each_plan(privopt):
    privopt(f"{PLACE} -k 2 {DRIVE} -o plan.csv")
    result = privopt("compare zones existing.csv plan.csv --better-off --json")
    assert result["a"]["better_off"]["high"] == 0
    new = sum(privopt("cost zones plan.csv --json")["loads"][:2]) / po.load("zones").people.value
    assert result["b"]["better_off"]["value"] == pytest.approx(new, abs=0.01)


def test_a_report_on_a_saved_plan_has_its_candidates_and_districts(privopt):
    privopt(f"{PLACE} --budget 1e6 {DRIVE} -o plan.csv")
    areas = "--districts boundary.geojson --district-id name"
    privopt(f"report zones --sites plan.csv --versus existing.csv {areas} -o page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    data = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
    costs = {row["name"]: float(row["cost"]) for row in table("plots.csv")}
    assert {site["name"]: site["cost"] for site in data["sites"] if site["cost"]} == costs
    assert (data["unit"], data["districts"][0]["name"]) == ("min", "Town")
    assert 'id="verdict">Plan A is better' in page


def test_too_many_candidates_for_a_cell_are_left_out_of_a_saved_plan(privopt):
    coreset = po.load("zones")
    places = np.random.default_rng(0).uniform((-98.6, 38.4), (-98.4, 38.6), (900, 2))
    plan = coreset.solve(1, candidates=places, exact=False)
    plan.to_file("plan.csv")
    assert len(table("plan.csv")[0]["privopt"]) < 32_767
    assert coreset.cost("plan.csv") == pytest.approx(plan.cost)
