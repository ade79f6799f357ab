import csv
import json

import numpy as np
import pandas as pd
import pytest

import privopt as po
from privopt.data.public.audit_files import read_outputs, read_secret, read_sums
from privopt.data.public.sites import cell_numbers
from privopt.siting.lists import as_sites

CITY = po.Region(west=10, south=50, east=11, north=51)
POINTS = [[10.125, 50.5], [10.25, 50.75]]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="sites.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "lon,lat\n10.125,50.5\n10.25,50.75\n",
        "10.125,50.5\n\n10.25,50.75",
        "10,125;50,5\n10,25;50,75",
        "\ufeffProposal\n\nLatitude;X;Longitude \n50,5;1;10,125\n;;\n50,75;2;10,25\n",
        "n\teast\tnorth\n1\t10.125\t50.5\n2\t10.25\t50.75\n",
        ",lng,lat\n0,10.125,50.5\n1,10.25,50.75\n",
    ],
)
def test_lists_as_people_save_them(saved, text):
    sites = po.read_sites(saved(text), CITY, ["east", "north"])
    assert np.asarray(sites).tolist() == POINTS
    assert (sites.names, sites.capacity) == (("1", "2"), None)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_names_and_capacities(tmp_path, suffix):
    frame = pd.DataFrame(POINTS, columns=["lon", "lat"]).assign(Name=["é", "b"], Capacity=[9, None])
    path = tmp_path / f"sites.{suffix}"
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path)
    sites = po.read_sites(path, CITY)
    assert (sites.points.tolist(), sites.names) == (POINTS, ("é", "b"))
    assert sites.capacity.tolist() == [9, np.inf]


def test_a_box_matches_columns_by_name_and_never_by_guess(saved):
    box = po.Box(0, [99, 99])
    assert po.read_sites(saved("latitude,longitude\n1,2"), box, ["lon", "lat"]).points.tolist() == [
        [2, 1]
    ]
    assert po.read_sites(saved("name,p,q\nA,1,2"), box).points.tolist() == [[1, 2]]
    with pytest.raises(po.InputError, match="'age', 'income'"):
        po.read_sites(saved("p,q\n1,2"), box, ["age", "income"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "lon,lat\n10.5,50.5\n\n10.5,north\n", "line 4: 'north' is not a number"),
        ("a.csv", "lon,lat\n10,5,50,5\n", "line 2 has more cells"),
        ("a.csv", "lon;lat;capacity\n10,5;50,5;12.000\n", "'12.000' is not a number"),
        ("a.csv", "lon,lat\n", "no sites"),
        ("a.csv", "10.5,50.5\n50.5,10.5\n", "line 2: longitude and latitude look swapped"),
        ("a.csv", "x,y\n500000,5600000\n", "degrees"),
        ("a.csv", "0,1\n10.5,50.5\n", "may be a header"),
        ("a.geojson", '{"type": "Polygon"}', "must be a Point"),
        ("a.geojson", "[1", "not GeoJSON"),
    ],
)
def test_mistakes_say_where(saved, name, text, message):
    with pytest.raises(po.InputError, match=message):
        po.read_sites(saved(text, name), CITY)


@pytest.mark.parametrize("name", ["out.csv", "out.geojson"])
def test_written_sites_read_back(tmp_path, name):
    names = ('Café, "new"', "=1+1")
    po.write_sites(tmp_path / name, POINTS, CITY, properties={"name": names})
    sites = po.read_sites(tmp_path / name, CITY)
    assert (sites.points.tolist(), sites.names) == (POINTS, names)


def test_text_stays_text_and_json_stays_strict(tmp_path):
    properties = {"@name": ["=cmd()", " -2"], "people": [-1.5, np.nan]}
    for name in "a.csv", "a.geojson":
        po.write_sites(tmp_path / name, POINTS, CITY, properties=properties)
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert [header[2], rows[0][2], rows[1][2], rows[0][3]] == ["'@name", "'=cmd()", "' -2", "-1.5"]
    feature = json.loads((tmp_path / "a.geojson").read_text())["features"][1]
    assert feature["properties"] == {"@name": " -2", "people": None}


@pytest.mark.parametrize(
    "text",
    [
        "Minutes\nPoint;South;North;Unused\n2;4;3;0\n\n1;2,5;1;0\n",
        "to,from,minutes\nnorth,1,1\nsouth,1,2.5\nnorth,2,3\nsouth,2,4\nwest,2,0\n",
    ],
)
def test_travel_costs_wide_or_long(saved, text):
    assert po.read_travel(saved(text), 2, ["North", "South"]).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("point,A\n0,1\n1,1\n", "run from 1 to 2"),
        ("point,A\n1,1\n", "lacks the point 2"),
        ("point,A\n1,1\n1,2\n2,1\n", "exactly one cost"),
        ("point,A\n1,1\n2,-1\n", "origin '2' and site 'A'"),
        ("point,B\n1,1\n2,1\n", "every site's name"),
    ],
)
def test_travel_mistakes(saved, text, message):
    with pytest.raises(po.InputError, match=message):
        po.read_travel(saved(text), 2, ["A"])


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Clinic,Latitude (deg),Longitude [°],Capacity", "Elm"),
        ("Clinic name,lat,lon,Floors", "Elm"),
        ("Clinic,lat,lon,Floors", "1"),
    ],
)
def test_headers_in_peoples_own_words(saved, header, name):
    sites = po.read_sites(saved(f"{header}\nElm,50.5,10.125,3\n"), CITY)
    assert sites.points.tolist() == POINTS[:1]
    assert sites.names == (name,)


def geojson(*properties, at=POINTS, **more):
    features = [
        {"geometry": {"type": "Point", "coordinates": point}, "properties": given, **more}
        for point, given in zip(at, properties, strict=False)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize("column", ["Capacity (people)", "max_capacity", "CAP"])
def test_capacities_and_names_in_every_format(saved, column):
    records = [{"clinic_name": "N", column: "1 000"}, {"clinic_name": "S", column: None}]
    frame = pd.DataFrame(records).assign(lon=[10.125, 10.25], lat=[50.5, 50.75])
    for given in (
        saved(frame.to_csv(index=False)),
        saved(frame.to_json(orient="records"), "a.json"),
        saved(geojson(*records, id=0), "a.geojson"),
        frame,
    ):
        sites = as_sites(given, "sites", CITY, None)
        assert (sites.points.tolist(), sites.names) == (POINTS, ("N", "S"))
        assert sites.capacity.tolist() == [1000, np.inf]


@pytest.mark.parametrize(
    "columns", ["Capacity used,x1", "Capacity (%),x1", "Kapazität,x1", "capacity,max capacity"]
)
def test_a_doubtful_capacity_is_refused(saved, columns):
    with pytest.raises(po.InputError, match="unclear whether to take capacities"):
        po.read_sites(saved(f"lon,lat,{columns}\n10.5,50.5,1,2\n"), CITY)


def test_a_frames_text_does_not_turn_thousands_into_a_fraction():
    frame = pd.DataFrame({"lon": [10.5], "lat": [50.5], "capacity": [12.125]})
    assert as_sites(frame, "sites", CITY, None).capacity.tolist() == [12.125]
    with pytest.raises(po.InputError, match=r"'12\.000'"):
        as_sites(frame.assign(capacity="12.000"), "sites", CITY, None)


@pytest.mark.parametrize(
    ("domain", "near", "far"),
    [
        (CITY, "20,50.5", "-10.5,50.5"),
        (po.Box([0, 0], [3, 4]), "17,0", "19,0"),
        (po.Ball([0, 0], 1), "0,6.9", "0,7.1"),
    ],
)
def test_a_site_may_lie_outside_but_not_far(saved, domain, near, far):
    assert len(po.read_sites(saved(f"x,y\n{near}\n"), domain)) == 1
    with pytest.raises(po.InputError, match=r"line 3: this site lies .* outside"):
        po.read_sites(saved(f"x,y\n{near}\n{far}\n"), domain)


def test_a_national_list_serves_a_region_if_any_site_is_near(saved):
    assert len(po.read_sites(saved("x,y\n10.5,59\n10.5,61\n"), CITY)) == 2
    with pytest.raises(po.InputError, match=r"line 2: this site lies .* outside"):
        po.read_sites(saved("x,y\n10.5,61\n"), CITY)


def test_degrees_do_not_pass_for_the_corner_of_a_box_of_metres(saved):
    path, metres = saved(geojson({}), "a.geojson"), po.Box([0, 0], 10_000)
    assert len(po.read_sites(path, po.Box([10, 50], [11, 51]))) == 1
    with pytest.raises(po.InputError, match="in degrees"):
        po.read_sites(path, metres)
    assert len(po.read_sites(saved(geojson({}, at=[[500, 900]]), "a.geojson"), metres)) == 1


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("a.csv", "name,lon,lat\nZ?rich,10.5,50.5", lambda path: po.read_sites(path, CITY)),
        ("a.geojson", geojson({"name": "Z?rich"}), lambda path: po.read_sites(path, CITY)),
        ("a.csv", "point,site,cost\n1,Z?rich,2", lambda path: po.read_travel(path, 1, ["Zürich"])),
        ("a.csv", "out\nZ?rich", lambda path: read_outputs(po.File(path), ["out"])),
        ("a.csv", "sum,Z?e\n1,1", lambda path: read_sums(po.File(path), "sum")),
        ("a.csv", "person,bit\nZ?e,1", lambda path: read_secret(po.File(path), ["Zoe"])),
    ],
)
def test_a_name_that_did_not_decode_is_refused(saved, name, text, read):
    with pytest.raises(po.InputError, match="encoding="):
        read(saved(text.replace("?", "\ufffd"), name))


PAIRS = "1,North,10\n1,South,20\n2,North,30\n2,South,40\n"
TWO_COSTS = "point,site,Total_Minutes,distance\n" + PAIRS.replace("\n", ",7\n")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("InputID,TargetID,Distance\n" + PAIRS, {}),
        ("from_id,to_id,travel_time_p50\n" + PAIRS, {}),
        ("point,site,Travel time (min)\n" + PAIRS, {}),
        ("OriginID,DestinationID,Total_Cost,Name\n" + PAIRS.replace("\n", ",1 - North\n"), {}),
        (",South,North\n1,20,10\n2,40,30\n", {}),
        ("a,b,c\n" + PAIRS, {"origin": "a", "site": "b", "cost": "c"}),
        (",a,North,South\n1,2,30,40\n2,1,10,20\n", {"origin": "a"}),
        (TWO_COSTS, {"cost": "total minutes"}),
    ],
)
def test_travel_costs_as_routing_tools_export_them(saved, text, columns):
    costs = po.read_travel(saved(text), 2, ["North", "South"], **columns)
    assert costs.tolist() == [[10, 20], [30, 40]]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (TWO_COSTS, {}, "'Total_Minutes', 'distance'. Name one"),
        (TWO_COSTS, {"cost": "hours"}, "'hours'"),
        (TWO_COSTS, {"cost": "point"}, "three different"),
        (",a,North,South\n1,2,30,40\n2,1,10,20\n", {}, "set origin"),
    ],
)
def test_travel_columns_are_never_guessed(saved, text, columns, message):
    with pytest.raises(po.InputError, match=message):
        po.read_travel(saved(text), 2, ["North", "South"], **columns)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("geometry", "POINT ({0} {1})"),
        ("location", '"({1}, {0})"'),
        ("place", '"[{0}, {1}]"'),
        ("location,lat,lon", "Main St,{1}° N,{0}°E"),
    ],
)
def test_sites_are_written_as_private_points_are(saved, header, form):
    rows = [f"{name},{form.format(*point)}" for name, point in zip("ab", POINTS, strict=True)]
    path = saved("\n".join([f"name,{header}", *rows]))
    sites = po.read_sites(path, CITY, ["place"] if header == "place" else None)
    assert (sites.points.tolist(), sites.names) == (POINTS, ("a", "b"))


def test_a_site_that_is_no_point_is_quoted(saved):
    for text, problem in [("wkt\nMain St", "not a point"), ("lon,lat\n50.5 N,10.5 E", "swapped")]:
        with pytest.raises(po.InputError, match=f"line 2: .* {problem}"):
            po.read_sites(saved(text), CITY)
    assert len(po.read_sites(saved("Location,Kassel\nlon,lat\n10.5,50.5"), CITY)) == 1


@pytest.mark.parametrize("column", ["opening cost", "cost", "Price (EUR)"])
def test_costs_are_not_taken_for_names(saved, column):
    frame = pd.DataFrame(POINTS, columns=["lon", "lat"]).assign(**{column: [300, 200]})
    for given in frame, saved(frame.to_csv(index=False)):
        sites = as_sites(given, "candidates", CITY, None)
        assert (sites.names, sites.columns[column]) == (("1", "2"), ("300", "200"))


def test_a_price_is_read_as_in_any_table(saved):
    text = "name,lon,lat,cost\nMill,10.1,50.5,250.000 €\nFord,10.2,50.5,$900.50\n"
    path = saved(text)
    unclear, clear = cell_numbers(po.read_sites(path, CITY).columns["cost"])
    assert np.isnan(unclear)
    assert clear == 900.5
    assert cell_numbers(po.read_sites(po.File(path, decimal=","), CITY).columns["cost"])[0] == 250e3
