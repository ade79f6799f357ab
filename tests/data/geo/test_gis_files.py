"""People, sites and zones in GIS formats and in other coordinate systems."""

import json
import sqlite3
from contextlib import closing

import geopandas as gp
import numpy as np
import pandas as pd
import pytest
import shapely
from lakeside import FEET, LAND, residents

import privopt as po
from privopt.data.formats import features

COUNTY = po.Region.from_geometry(LAND)
NAMES = ["a.gpkg", "a.shp", "a.shp.zip", "a.geojson", "a.parquet"]
PLACES = residents(600)
TABLE = pd.DataFrame(
    {
        "patient": [f"p{at // 2}" for at in range(600)],
        "band": ["young", "old", "old"] * 200,
        "need": np.arange(600) % 4 / 2,
    }
)
PEOPLE = gp.GeoDataFrame(TABLE, geometry=shapely.points(PLACES), crs=4326)
PLAIN = TABLE.assign(lon=PLACES[:, 0], lat=PLACES[:, 1])
IN_FEET = pd.concat([TABLE, PEOPLE.to_crs(FEET).get_coordinates()], axis=1)
HALVES = gp.GeoDataFrame(
    {"code": ["01", "02"], "name": ["West", "East"], "capacity": [5.0, None]},
    geometry=[shapely.box(-74.1, 40.6, -73.95, 40.8), shapely.box(-73.95, 40.6, -73.8, 40.8)],
    crs=4326,
)
REQUESTS = {
    "plain": {"domain": COUNTY},
    "groups": {"domain": COUNTY, "by": {"band": ["young", "old"]}, "weight": "need", "most": 2},
    "zones": {"domain": po.Zones(HALVES, id="code"), "by": {"band": ["young", "old"]}},
}


def saved(frame, path, **options):
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_file)(path, **options)
    return path


def release(data, **options):
    options = {"domain": COUNTY, "person": "patient", "epsilon": 2, "delta": 1e-6} | options
    with po.testing.seeded_noise(0):
        return po.coreset(data, **options)


def assert_same(one, other):
    assert one.points == pytest.approx(other.points, abs=1e-7)
    assert one.weights == pytest.approx(other.weights, abs=1e-3)
    assert one.domain.crs is None


def rows(data, **options):
    found = po.check(data, **{"domain": COUNTY, "person": "patient"} | options)
    assert found.refusal is None
    return {name: count for name, count in found.rows.items() if count}


@pytest.mark.parametrize("system", ["EPSG:4326", FEET])
@pytest.mark.parametrize("name", [*NAMES, None])
def test_every_format_and_system_gives_the_same_release(tmp_path, monkeypatch, name, system):
    monkeypatch.setattr(features, "BATCH_ROWS", 250)
    frame = PEOPLE.to_crs(system)
    data = saved(frame, tmp_path / name) if name else frame
    for request in REQUESTS.values():
        assert_same(release(data, **request), release(PLAIN, **request))
        assert rows(data, **request) == {"usable": 600}


@pytest.mark.parametrize("request_", REQUESTS.values(), ids=REQUESTS)
def test_crs_names_the_system_of_plain_coordinates(tmp_path, request_):
    IN_FEET.to_csv(tmp_path / "a.csv", index=False)
    text = TABLE.assign(geometry=PEOPLE.to_crs(FEET).geometry.to_wkt(rounding_precision=-1))
    for data in (IN_FEET, tmp_path / "a.csv", text):
        assert_same(release(data, crs=FEET, **request_), release(PLAIN, **request_))


def test_crs_works_for_arrays_and_estimators():
    feet = IN_FEET[["x", "y"]].to_numpy()
    assert_same(release(feet, crs=2263, person=None), release(PLACES, person=None))
    models = []
    for data, crs in ((feet, FEET), (PLACES, None), (PEOPLE.to_crs(FEET), None)):
        with po.testing.seeded_noise(0):
            model = po.KMeans(2, domain=COUNTY, crs=crs, person=None, epsilon=2).fit(data)
        models.append(np.append(model.cluster_centers_, model.predict(data)))
    assert np.ptp(models, axis=0).max() < 1e-6


def test_a_stream_takes_crs(tmp_path):
    found = []
    for at, (data, crs) in enumerate(((IN_FEET, FEET), (PLAIN, None))):
        with po.testing.seeded_noise(0):
            stream = po.Stream.create(
                tmp_path / f"{at}", domain=COUNTY, person="patient", epsilon=2
            )
            stream.add(data, period=1, crs=crs)
        found.append(stream.coreset())
    assert_same(*found)


def test_rows_of_a_layer_may_name_their_zone(tmp_path):
    frame = PEOPLE.assign(code=np.where(PLACES[:, 0] < -73.95, "01", "02"))
    request = REQUESTS["zones"]
    for name in NAMES:
        found = release(saved(frame, tmp_path / name), zone="code", **request)
        assert_same(found, release(PLAIN, **request))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (PEOPLE, {"crs": FEET}, "declares its coordinate system"),
        (IN_FEET, {"crs": "feet"}, "no known coordinate system"),
        (IN_FEET, {"crs": FEET, "domain": po.Box([0, 0], 1)}, "crs needs a Region"),
        (IN_FEET, {}, "set crs"),
    ],
)
def test_a_wrong_system_is_refused(data, options, message):
    with pytest.raises(po.PrivoptError, match=message):
        release(data, **options)


def test_a_file_with_several_layers_needs_one_named(tmp_path):
    path = saved(PEOPLE, tmp_path / "a.gpkg", layer="people")
    saved(HALVES, path, layer="halves")
    with pytest.raises(po.InputError, match="Set layer to one of"):
        release(path)
    assert_same(release(po.File(path, layer="people")), release(PLAIN))
    assert po.Zones(path, id="code", layer="halves") == REQUESTS["zones"]["domain"]
    assert po.read_sites(po.File(path, layer="halves"), COUNTY).names == ("West", "East")


def test_no_cell_of_a_geopackage_raises_or_changes_another_row(tmp_path):
    path = saved(PEOPLE.to_crs(FEET), tmp_path / "a.gpkg", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as database, database:
        shape = database.execute("select geom from a").fetchone()[0]
        huge = shape[:-16] + np.array([1e308, -1e308]).tobytes()
        area = shape[:8] + LAND.wkb
        cells = [None, b"", b"GP\0\xff" + bytes(9), "secret", 7, shape[:-3], area, huge]
        for at, cell in enumerate(cells, 1):
            database.execute("update a set geom = ? where fid = ?", (cell, at))
    assert rows(path)["usable"] == 600 - len(cells)
    assert_same(release(path, person=None), release(PLAIN[len(cells) :], person=None))


def test_no_feature_of_geojson_raises_or_changes_another_row(tmp_path):
    content = json.loads(PEOPLE.to_json())
    odd = [[], ["a", "b"], [10**400, 1], [[1, 2]], None, {"a": 1}, [float("nan"), 1], "secret"]
    shapes = [{"type": "Point", "coordinates": each} for each in odd]
    shapes += [None, 3, {"type": []}, {"type": "MultiPoint", "coordinates": [{"a": 1}]}]
    for feature, shape in zip(content["features"], shapes, strict=False):
        feature["geometry"] = shape
        feature["properties"] |= {"band": shape, "need": shape}
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    for request in REQUESTS.values():
        found = release(tmp_path / "a.geojson", person=None, **request)
        assert_same(found, release(PLAIN[len(shapes) :], person=None, **request))


@pytest.mark.parametrize("name", NAMES)
def test_the_gate_judges_the_identifiers_of_a_layer(tmp_path, name):
    blank = PEOPLE.assign(patient=TABLE.patient.where(TABLE.index > 50))
    twice = PEOPLE.assign(patient=[*TABLE.patient[:-1], "P0"])
    for at, frame in enumerate((blank, twice)):
        with pytest.raises(po.RefusedInputError) as refusal:
            release(saved(frame, tmp_path / f"{at}{name}"))
        assert "P0" not in str(refusal.value)


@pytest.mark.parametrize("name", [*NAMES[:-1], "a.dbf"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, name):
    path = saved(PEOPLE, tmp_path / name.replace(".dbf", ".shp"))
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(po.RefusedInputError):
        release(path)
    with pytest.raises(po.InputError):
        po.Zones(path, id="patient")


@pytest.mark.parametrize("name", [*NAMES, "a.fgb", None])
def test_sites_and_zones_come_from_any_layer(tmp_path, name):
    frame = HALVES.set_geometry(HALVES.segmentize(1e-3)).to_crs(FEET)
    options = {"SPATIAL_INDEX": "NO"} if name == "a.fgb" else {}
    source = saved(frame, tmp_path / name, **options) if name else frame
    middles = np.array([[-74.025, 40.7], [-73.875, 40.7]])
    zones = po.Zones(source, id="code", unit="mi")
    assert (zones.ids, zones.length_unit) == (("01", "02"), "mi")
    assert zones.points == pytest.approx(middles, abs=1e-5)
    plan = release(PLAIN).solve(1, candidates=frame[:1], existing=[[-73.9, 40.65]])
    assert (plan.names[0], plan.sites[0]) == ("West", pytest.approx(middles[0], abs=1e-5))
    if name:
        sites = po.read_sites(source, COUNTY)
        assert (sites.names, list(sites.capacity)) == (("West", "East"), [5, np.inf])
        assert sites.columns["code"] == ("01", "02")
        assert sites.points == pytest.approx(middles, abs=1e-4)


def test_zones_in_an_undeclared_encoding_are_refused(tmp_path):
    text = HALVES.assign(code=["é", "è"]).to_json(ensure_ascii=False)
    (tmp_path / "a.geojson").write_text(text, "cp1252")
    with pytest.raises(po.InputError, match="as UTF-8"):
        po.Zones(tmp_path / "a.geojson", id="code")


def test_sites_and_zones_take_crs(tmp_path):
    IN_FEET[:6:2].to_csv(path := tmp_path / "a.csv", index=False)
    assert po.read_sites(path, COUNTY, crs=FEET).points == pytest.approx(PLACES[:6:2])
    for source in (path, IN_FEET[:6:2]):
        assert po.Zones(source, id="patient", crs=FEET).points == pytest.approx(PLACES[:6:2])


def test_zones_in_miles_are_saved_so(tmp_path):
    zones = po.Zones(HALVES, id="code", unit="mi")
    release(PLAIN, domain=zones).save(tmp_path / "a.coreset")
    assert po.load(tmp_path / "a.coreset").domain == zones != REQUESTS["zones"]["domain"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("first", ["features", "name"])
def test_geojson_called_json_may_have_its_members_in_any_order(tmp_path, first, indent):
    content = {first: "visits " * 200} | json.loads(PEOPLE.to_json())
    content["type"] = content.pop("type")
    (tmp_path / "a.json").write_text(json.dumps(content, indent=indent))
    assert_same(release(tmp_path / "a.json"), release(PLAIN))


def test_json_lines_with_a_column_called_features_are_no_geojson(tmp_path):
    PLAIN.assign(features=[[{"type": "ramp"}]] * 600).iloc[:, ::-1].to_json(
        tmp_path / "a.json", orient="records", lines=True
    )
    assert_same(release(tmp_path / "a.json"), release(PLAIN))
