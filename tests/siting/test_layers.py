"""A plan's layers, as GeoPandas reads them."""

import geopandas as gp
import numpy as np
import pandas as pd
import pytest
import shapely
from lakeside import LAKE, LAND, on_land, residents

import privopt as po
from privopt.siting.cost_query import assign
from privopt.siting.export.catchments import nearest_areas

COUNTY, PEOPLE = po.Region.from_geometry(LAND), residents(1500)
TABLE = pd.DataFrame(PEOPLE, columns=["lon", "lat"]).assign(band="old", need=2)
SITES = pd.DataFrame({"name": ["=West", "Été"], "lon": [-74.0, -73.9], "lat": 40.7})
STRIPS = gp.GeoDataFrame(
    {"code": [*"abcd"]},
    geometry=[shapely.box(x, 40.6, x + 0.05, 40.8) for x in (-74.05, -74.0, -73.95, -73.9)],
    crs=4326,
)


def release(domain=COUNTY, seed=0, **options):
    with po.testing.seeded_noise(seed):
        return po.coreset(TABLE, domain=domain, person=None, epsilon=1, delta=1e-6, **options)


def layers(plan, folder):
    plan.to_file(path := folder / "plan.gpkg")
    found = [gp.read_file(path, layer=name) for name in ("sites", "catchments", "density")]
    assert all(layer.crs == "EPSG:4326" and layer.is_valid.all() for layer in found)
    return found


def holders(catchments, points):
    """The name of the one catchment that holds each point."""
    holds = np.array([shapely.contains_xy(area, *points.T) for area in catchments.geometry])
    assert (holds.sum(axis=0) == 1).all()
    return catchments.name.to_numpy()[holds.argmax(axis=0)]


@pytest.mark.parametrize(("unit", "metres"), [("km", 1000), ("mi", 1609.344)])
def test_the_layers_have_the_plan_s_figures(tmp_path, unit, metres):
    coreset = release(po.Region.from_geometry(LAND, unit=unit))
    plan = coreset.solve(2, existing=SITES[:1])
    sites, catchments, density = layers(plan, tmp_path)
    assert np.array_equal(sites.get_coordinates(), plan.all_sites)
    for layer in (sites, catchments):
        assert list(layer.name) == ["new 1", "new 2", "=West"]
        assert list(layer.status) == ["new", "new", "existing"]
        assert list(layer.people) == [*plan.loads, *plan.existing_loads]
        assert [*layer.low[:2], *layer.high[:2]] == [*plan.loads.low, *plan.loads.high]
    nearest = assign(COUNTY, COUNTY.embed(PEOPLE), plan.all_sites)[0]
    assert list(holders(catchments, PEOPLE)) == [plan.names[site] for site in nearest]
    for layer in (catchments, density):
        assert layer.union_all().symmetric_difference(LAND).area < 1e-4 * LAND.area
    assert density.people.sum() == pytest.approx(coreset.people.value)
    areas = density.to_crs("+proj=cea +ellps=WGS84").area / metres**2
    assert list(density[f"people_per_{unit}2"] * areas) == pytest.approx(list(density.people), 1e-3)


@pytest.mark.parametrize("limit", ["travel", "capacity"])
def test_catchments_follow_travel_costs_and_capacities(tmp_path, limit):
    coreset = release()
    if limit == "travel":  # Everybody's quicker site is the one across the lake.
        west = coreset.points[:, :1] < -73.95
        plan = coreset.solve(2, candidates=SITES, travel=np.where(west, [9, 1], [1, 9]))
    else:
        plan = coreset.solve(2, candidates=SITES.assign(capacity=[200, 2000]))
    catchments = layers(plan, tmp_path)[1]
    assert list(holders(catchments, coreset.points)) == [plan.names[at] for at in plan.assigned]
    assert catchments.union_all().intersection(LAKE).area < 1e-4 * LAKE.area


def test_zones_go_whole_to_a_site_or_to_none(tmp_path):
    coreset = release(po.Zones(STRIPS, id="code"))
    _, catchments, density = layers(coreset.solve(2, candidates=SITES), tmp_path)
    assert list(catchments.bounds.minx) == pytest.approx([-74.05, -73.95])
    assert list(density.zone) == [*"abcd"]
    assert list(density.people) == list(coreset.weights)
    minutes = pd.DataFrame([[1, 5], [5, 1], [1, 5]], pd.Index([*"bcd"], name="origin"), SITES.name)
    plan = coreset.solve(2, candidates=SITES, travel=po.Travel(minutes))
    areas = layers(plan, tmp_path)[1].geometry
    assert areas[0].equals(STRIPS[1::2].union_all())
    assert areas[1].equals(STRIPS.geometry[2])


def test_releases_without_areas_have_points_for_their_density(tmp_path):
    centres = pd.DataFrame({"code": [*"abc"], "lon": [-74.0, -73.95, -73.9], "lat": 40.7})
    on_points = release(po.Zones(centres, id="code"))
    for coreset in (
        po.merge([release(), release(seed=1)]),
        release(by={"band": ["old"]}),
        on_points,
        on_points.within((-74.1, 40, -73.92, 41)),
    ):
        density = layers(coreset.solve(2), tmp_path)[2]
        assert np.array_equal(density.get_coordinates(), coreset.points)
        assert list(density.people) == list(coreset.weights)


def test_weights_are_not_called_people(tmp_path):
    for layer in layers(release(weight="need", most=2).solve(2), tmp_path):
        assert layer.weight.sum() == pytest.approx(3000, rel=0.05)
        assert "people" not in layer


@pytest.mark.parametrize("name", ["a.shp", "a.fgb", "a.parquet", "a.geojson", "a.gpkg"])
def test_the_sites_of_any_format_are_read_back(tmp_path, name):
    plan = release().solve(2, candidates=SITES)
    plan.to_file(path := tmp_path / name)
    frame = gp.read_parquet(path) if name == "a.parquet" else gp.read_file(path, layer=0)
    assert frame.crs.equals("EPSG:4326", ignore_axis_order=True)
    assert list(frame.people) == pytest.approx(list(plan.loads), abs=0.5)
    sites = po.read_sites(path, COUNTY)
    assert (sites.names, sites.points.tolist()) == (plan.names, plan.sites.tolist())


def test_layers_are_cut_at_the_antimeridian(tmp_path):
    region = po.Region(west=179, south=0, east=-179, north=1)
    people = np.repeat([[179.5, 0.5], [-179.2, 0.5]], 500, axis=0)
    with po.testing.seeded_noise(0):
        plan = po.coreset(people, domain=region, epsilon=1).solve(2)
    for layer in layers(plan, tmp_path)[1:]:
        assert shapely.area(layer.geometry.array).sum() == pytest.approx(2)
        assert list(layer.total_bounds) == pytest.approx([-180, 0, 180, 1])


def test_other_data_is_never_replaced(tmp_path):
    plan = release().solve(1)
    assert on_land(plan.sites).all()
    STRIPS.to_file(path := tmp_path / "county.gpkg")
    before = path.read_bytes()
    with pytest.raises(po.InputError, match="would be lost"):
        plan.to_file(path)
    assert path.read_bytes() == before
    with pytest.raises(po.InputError, match="must end in"):
        plan.to_file(tmp_path / "plan.kml")


def test_borders_are_where_distances_on_the_earth_are_equal():
    region, rng = po.Region(west=-20, south=30, east=20, north=70), np.random.default_rng(0)
    places, probes = np.split(rng.uniform((-20, 30), (20, 70), (2030, 2)), [30])
    areas = nearest_areas(region, np.vstack([places, places[:1]]), np.arange(31), 31)
    nearest = assign(region, region.embed(probes), places)[0]
    assert shapely.contains_xy(areas[nearest], *probes.T).mean() > 0.998
    assert (shapely.area(areas).sum(), areas[30].area) == (pytest.approx(1600), 0)


def test_a_layer_that_is_named_in_a_saved_plan_is_the_one_that_is_read(tmp_path):
    plan = release().solve(2)
    plan.to_file(path := tmp_path / "plan.gpkg")
    plots = gp.GeoDataFrame({"name": ["Mill"]}, geometry=[shapely.Point(-74.0, 40.7)], crs=4326)
    plots.to_file(path, layer="plots")
    assert po.read_sites(path, COUNTY).names == plan.names
    assert po.read_sites(po.File(path, layer="plots"), COUNTY).names == ("Mill",)


def test_layers_with_a_plans_names_are_not_taken_for_a_plan(tmp_path):
    area = gp.GeoDataFrame(geometry=[shapely.box(-74.1, 40.6, -73.9, 40.8)], crs=4326)
    for name in ("sites", "catchments", "density"):
        area.to_file(tmp_path / "mine.gpkg", layer=name)
    with pytest.raises(po.InputError, match="layer"):
        po.Region.from_file(tmp_path / "mine.gpkg")
