"""`people`, `within`, and the intervals of loads."""

import pickle

import numpy as np
import pytest

import privopt as po
from privopt.demo.town import TOWN, homes
from privopt.siting.cost_query import assign

PEOPLE = homes(20_000)
WEST, SOUTH, EAST, NORTH = BOUNDS = (-98.56, 38.47, -98.49, 38.53)
INSIDE = ((PEOPLE >= (WEST, SOUTH)) & (PEOPLE <= (EAST, NORTH))).all(axis=1)
CORNERS = [(WEST, SOUTH), (EAST, SOUTH), (EAST, NORTH), (WEST, NORTH)]
SITES = PEOPLE[:5]


def released(points, domain, **budget):
    with po.testing.seeded_noise(0):
        return po.coreset(points, domain=domain, **budget)


@pytest.fixture(scope="module")
def town():
    return released(PEOPLE, TOWN, epsilon=2, delta=1e-6)


def holds(estimate, truth, width):
    return estimate.low <= truth <= estimate.high < estimate.low + width * abs(truth)


def test_people_and_loads_have_intervals(town):
    assert holds(town.people, 20_000, 0.01)
    assert town.people.value == pytest.approx(town.weights.sum())
    loads, truth = town.loads(SITES), np.bincount(assign(TOWN, TOWN.embed(PEOPLE), SITES)[0])
    assert ((loads.low <= truth) & (truth <= loads.high)).all()
    assert (loads.high - loads.low).max() < 0.1 * 20_000
    plan = town.solve(3, existing=SITES[:1])
    assert plan.existing_loads.high == pytest.approx(town.loads(plan).high[3:])


def test_loads_are_still_an_array(town):
    loads = town.loads(SITES)
    assert type(loads / 2) is type(loads[:2]) is np.ndarray
    assert type(loads.sum()) is np.float64
    assert pickle.loads(pickle.dumps(loads)).low.tolist() == loads.low.tolist()


def test_every_way_to_write_an_area_agrees(town):
    shapely = pytest.importorskip("shapely")
    polygon = shapely.Polygon(CORNERS)
    feature = {"type": "Feature", "geometry": polygon.__geo_interface__, "properties": {}}
    shapes = [
        po.Region(west=WEST, south=SOUTH, east=EAST, north=NORTH),
        po.Box([WEST, SOUTH], [EAST, NORTH]),
        CORNERS,
        polygon,
        {"type": "FeatureCollection", "features": [feature]},
    ]
    expected = town.within(BOUNDS).people
    assert holds(expected, INSIDE.sum(), 0.3)
    for shape in shapes:
        assert town.within(shape).people == pytest.approx(expected, rel=1e-3)


def test_a_part_answers_every_question(town):
    part, trips = town.within(BOUNDS), assign(TOWN, TOWN.embed(PEOPLE[INSIDE]), SITES)[1]
    assert holds(part.cost(SITES), trips.mean(), 0.3)
    assert holds(part.coverage(SITES, 2), (trips <= 2).mean(), 0.6)
    assert part.loads(SITES).sum() == pytest.approx(part.people.value)
    sites = part.solve(2).sites
    assert ((sites >= (WEST, SOUTH)) & (sites <= (EAST, NORTH))).all()
    west = part.within((-99, 38, -98.52, 39)).people
    assert holds(west, (INSIDE & (PEOPLE[:, 0] <= -98.52)).sum(), 0.5)


def test_an_area_with_nobody_has_a_count_and_no_mean(town, tmp_path):
    nowhere = town.within((0, 0, 1, 1))
    assert nowhere.people == (0, 0, 0)
    assert "0 people" in repr(nowhere)
    with pytest.raises(po.InputError, match="nobody in this area"):
        nowhere.cost(SITES)
    with pytest.raises(po.InputError, match="cannot be saved"):
        town.within(BOUNDS).save(tmp_path / "part")


def test_an_area_may_cross_the_antimeridian():
    fiji = po.Region(west=175, south=-21, east=-177, north=-12)
    points = homes(20_000, fiji)
    coreset = released(points, fiji, epsilon=2)
    truth = ((points[:, 0] >= 178) | (points[:, 0] <= -179.5)).sum()
    assert holds(coreset.within((178, -21, -179.5, -12)).people, truth, 0.2)
    assert holds(coreset.within((-180, -21, -170, -12)).people, (points[:, 0] < 0).sum(), 0.2)


def test_a_crowd_on_the_border_counts_on_both_sides(square):
    coreset = released(np.full((5000, 2), 0.5), square, epsilon=10)
    for corners in (0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1):
        assert coreset.within(corners).people.high >= 5000


@pytest.mark.parametrize("longitude", [-0.3, -0.1, 0.1])
def test_rounding_does_not_part_a_polygon_from_a_crowd_on_its_border(longitude):
    shapely = pytest.importorskip("shapely")
    domain = po.Region(west=-0.5, south=40.5, east=0.3, north=40.9)
    coreset = released(np.tile([longitude, 40.63], (3000, 1)), domain, epsilon=1)
    for west, east in (-0.5, longitude), (longitude, 0.3):
        assert coreset.within(shapely.box(west, 40.5, east, 40.9)).people.high >= 2900


@pytest.mark.parametrize("shape", ["a.txt", 3, (1, 2, 3), [(0, 0), (1, 1), (2, 2)], {"type": "x"}])
def test_a_bad_shape_is_refused(town, shape):
    pytest.importorskip("shapely")
    with pytest.raises(po.InputError, match=r"Give a rectangle|Shapely geometry|no file a\.txt"):
        town.within(shape)
