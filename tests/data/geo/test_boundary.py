"""A boundary as a domain, against Shapely's own answers."""

import pickle
import sys

import geopandas as gp
import numpy as np
import pytest
import shapely
from lakeside import FEET, ISLAND, LAKE, LAND, on_land, residents

import privopt as po
from privopt.data.domains import RowStatus

pytestmark = pytest.mark.usefixtures("seeded")
COUNTY = po.Region.from_geometry(LAND)
BUDGET = {"epsilon": 1, "delta": 1e-6}
ANYWHERE = np.random.default_rng(1).uniform((-74.1, 40.55), (-73.75, 40.85), (20_000, 2))


def distances(domain, points, sites):
    gaps = domain.embed(points)[:, None] - domain.embed(np.asarray(sites))
    return domain.distance(np.linalg.norm(gaps, axis=2).min(axis=1))


def test_rows_in_the_water_are_dropped():
    clear = ANYWHERE[~shapely.dwithin(LAND.boundary, shapely.points(ANYWHERE), 1e-6)]
    assert np.array_equal(COUNTY.clean(clear)[1] == RowStatus.USABLE, on_land(clear))
    odd = np.array([[np.nan, 40.7], [np.inf, 0], [40.61, -74.0], [1e300, 1e300], [-74.05, 40.6]])
    assert [RowStatus(each).name for each in COUNTY.clean(odd)[1]] == [
        *("BLANK", "BLANK", "SWAPPED", "OUTSIDE", "USABLE")
    ]


def test_a_tolerance_moves_rows_to_the_shore():
    region = po.Region.from_geometry(LAND, tolerance=0.5)
    rows = np.array([[-73.95, 40.737], [-73.95, 40.73], [-73.95, 40.598]])
    columns, statuses = region.clean(rows)
    assert list(statuses) == [RowStatus.CLIPPED, RowStatus.OUTSIDE, RowStatus.CLIPPED]
    assert shapely.distance(LAND, shapely.points(region.from_unit(columns.T[::2]))).max() < 1e-6


def test_the_nearest_place_inside_is_on_land_even_when_rounded():
    moved = COUNTY.nearest_inside(ANYWHERE)
    assert on_land(moved.round(5)).all()
    stretch = np.array([np.cos(np.radians(40.7)), 1])
    least = shapely.distance(
        shapely.transform(LAND, stretch.__mul__), shapely.points(ANYWHERE * stretch)
    )
    assert np.linalg.norm((moved - ANYWHERE) * stretch, axis=1) == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("method", ["tree", "rings", "lsh"])
def test_no_point_or_site_is_in_the_lake(method):
    people = residents(3000)
    assert LAKE.contains(shapely.Point(people.mean(axis=0)))
    release = po.coreset(people, domain=COUNTY, method=method, **BUDGET)
    assert on_land(release.points).all()
    assert on_land(release.solve(1).sites).all()
    assert release.within(LAKE).people.value < 1
    if method == "tree":  # Nor is the lake's noise moved ashore.
        assert release.people.value == pytest.approx(release.weights.sum())
    model = po.KMeans(1, domain=COUNTY, method=method, **BUDGET).fit(people)
    assert on_land(model.cluster_centers_).all()


def test_merges_and_streams_keep_the_boundary(tmp_path):
    stream = po.Stream.create(tmp_path / "a.stream", domain=COUNTY, person=None, **BUDGET)
    for period in range(2):
        stream.add(residents(1000, period), period=period)
    parts = [po.coreset(residents(1000, seed), domain=COUNTY, **BUDGET) for seed in range(2)]
    for release in (po.merge(parts), po.Stream(tmp_path / "a.stream").coreset()):
        assert release.domain == COUNTY
        assert on_land(release.points).all()
        assert release.people.low < 2000 < release.people.high
    with pytest.raises(po.InputError, match="domain"):
        po.merge([parts[0], po.coreset(residents(1000), domain=COUNTY.rectangle, **BUDGET)])


def test_intervals_hold_on_a_crowded_shore():
    people, east = residents(2000), shapely.box(-73.94, 40, -73, 41)
    sites = np.array([[-73.95, 40.7], [-74.0, 40.65]])
    lengths = distances(COUNTY, people, sites)
    truths = [lengths.mean(), (lengths < 4).mean(), 2000, (people[:, 0] > -73.94).sum()]
    held = []
    for _ in range(20):
        release = po.coreset(people, domain=COUNTY, **BUDGET)
        found = release.cost(sites), release.coverage(sites, 4), release.people
        ends = np.array([*found, release.within(east).people])
        held.append((ends[:, 1] <= truths) & (truths <= ends[:, 2]))
    assert np.sum(held, axis=0).min() >= 17


def test_a_district_that_follows_the_shore_loses_nobody_to_the_water():
    islanders = np.random.default_rng(0).uniform(ISLAND.bounds[:2], ISLAND.bounds[2:], (300, 2))
    release = po.coreset(np.vstack([residents(2000), islanders]), domain=COUNTY, **BUDGET)
    assert release.within(LAND).people == pytest.approx(release.people)
    assert release.within(ISLAND).people.value == pytest.approx(300, abs=40)


def test_a_release_with_a_boundary_opens_without_the_extra(tmp_path, monkeypatch):
    region = po.Region.from_geometry(LAND, unit="mi", tolerance=0.1)
    release = po.coreset(residents(1000), domain=region, **BUDGET)
    release.save(tmp_path / "a.coreset")
    for name in ("shapely", "pyproj", "pyogrio"):
        monkeypatch.setitem(sys.modules, name, None)
    opened = po.load(tmp_path / "a.coreset")
    assert opened.domain == region == pickle.loads(pickle.dumps(region)) != COUNTY
    assert np.array_equal(opened.solve(2).sites, release.solve(2).sites)
    for call in (lambda: po.Region.from_file(tmp_path / "a.coreset"), lambda: opened.within(LAKE)):
        with pytest.raises(po.InputError, match=r"pip install 'privopt\[geo\]'"):
            call()


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.shp.zip", "a.geojson", "a.parquet"])
def test_every_format_and_system_gives_the_same_area(tmp_path, name):
    frame = gp.GeoDataFrame(geometry=list(LAND.geoms), crs=4326).segmentize(1e-3).to_crs(FEET)
    frame = frame.to_frame("geometry")
    (frame.to_parquet if name.endswith("parquet") else frame.to_file)(tmp_path / name)
    shape = po.Region.from_file(tmp_path / name).boundary.shape
    assert shape.symmetric_difference(LAND).area < 1e-5 * LAND.area


def test_a_boundary_may_cross_the_antimeridian():
    region = po.Region.from_geometry([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 0.5)])
    people = np.repeat([[179.5, 0.7], [-179.5, 0.2], [-179.5, 0.8]], 500, axis=0)
    release = po.coreset(people, domain=region, **BUDGET)
    assert np.sort(release.solve(2).sites[:, 0]) == pytest.approx([-179.5, 179.5], abs=0.02)
    assert release.within((-179.9, 0, -179, 1)).people.value == pytest.approx(500, abs=40)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        (shapely.Point(0, 0), {}, "needs polygons"),
        (shapely.box(9e5, 1e5, 1e6, 2e5), {}, "set crs"),
        (LAND, {"crs": "EPSG:0"}, "no known coordinate system"),
        (gp.GeoSeries([LAND], crs=4326), {"crs": FEET}, "declares"),
        (LAND, {"unit": "ft"}, "unit"),
        (LAND, {"tolerance": -1}, "tolerance"),
        (3, {}, "Shapely geometry"),
    ],
)
def test_a_bad_boundary_is_refused(shape, options, message):
    with pytest.raises(po.InputError, match=message):
        po.Region.from_geometry(shape, **options)


@pytest.mark.parametrize("method", ["tree", "rings"])
def test_miles_are_the_same_release_in_another_unit(method):
    sites, answers = [[-74.0, 40.65], [-73.9, 40.75]], []
    for unit, km in (("km", 1), ("mi", 1.609344)):
        region = po.Region.from_geometry(LAND, unit=unit)
        with po.testing.seeded_noise(0):
            release = po.coreset(residents(2000), domain=region, method=method, **BUDGET)
        answers.append([km * np.array(release.cost(sites)), release.coverage(sites, 3 / km)])
    assert np.array(answers[1]) == pytest.approx(np.array(answers[0]), rel=1e-6)
