import csv
import json

import numpy as np
import pandas as pd
import pytest

import privopt as po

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
        ("point,A\n1,1\n", "point 2 and site 'A'"),
        ("point,A\n1,1\n1,2\n2,1\n", "exactly one cost"),
        ("point,A\n1,1\n2,-1\n", "point 2"),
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
