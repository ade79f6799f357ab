"""The simulated town as a planner knows it: by postcode, with a lake, age bands and drive times.

A postcode is the area nearer to its post office than to any other, and so is the lake. Places are
in the town's own units, in which a step east is as long as a step north.
"""

import json
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree, Voronoi

from privopt.demo.town import DISTRICTS, TOWN, homes, site_lists
from privopt.numerics.arrays import Floats, Ints

AGE_BANDS = ("under 18", "18-64", "65+")
LAKE, LAKE_RADIUS = np.array([0.42, -0.1]), 0.25
# The postcode here has a ferry and no road, so a router finds no way from it.
FERRY = np.array([0.55, -0.33])
KM_PER_UNIT = 13.07
MINUTES_TO_PARK = 2


@cache
def _offices() -> Floats:
    """Close together where many people live. The lake's middle is last."""
    rng = np.random.default_rng(0)
    offered = np.vstack(
        [_units(homes(260, seed=1)), rng.uniform(-1, 1, (90, 2)) * TOWN.half_widths]
    )
    offered = offered[np.linalg.norm(offered - LAKE, axis=1) > LAKE_RADIUS]
    crowded = KDTree(offered).query_pairs(0.03, output_type="ndarray")[:, 1]
    kept = np.delete(offered, crowded, axis=0)
    return np.vstack([kept[np.lexsort(kept.round(1).T)], LAKE])


@cache
def _areas() -> Voronoi:
    """Mirror images of the offices end each area at the town's edge."""
    offices = _offices()
    mirrors = [
        np.where(np.arange(2) == axis, 2 * side * TOWN.half_widths - offices, offices)
        for axis in (0, 1)
        for side in (-1, 1)
    ]
    return Voronoi(np.vstack([offices, *mirrors]))


def _units(places: Floats) -> Floats:
    return (places - TOWN.center) * TOWN.scale


def postcode_of(places: Floats) -> Ints:
    """Each place's row in `postcodes()`. Whoever would live in the lake lives beside it."""
    return KDTree(_offices()[:-1]).query(_units(places))[1]


def postcodes() -> list[str]:
    return [f"{1001 + row:05}" for row in range(len(_offices()) - 1)]


def age_bands(places: Floats, rng: np.random.Generator) -> Ints:
    """Each person's row in AGE_BANDS. More of the old live far from the centre."""
    remoteness = np.linalg.norm(_units(places) - DISTRICTS[0, :2], axis=1)
    draws = rng.random(len(places))
    return (draws > 0.2) * 1 + (draws > 0.94 - 0.4 * remoteness**2)


def plots() -> Floats:
    """The town's candidates that are on land and have a road."""
    places = site_lists()["candidates"]
    area = KDTree(_offices()).query(_units(places))[1]
    return places[(area != len(postcodes())) & (area != _ferry())]


def drive_minutes(sites: Floats) -> Floats:
    """(postcodes, sites). Roads join neighbouring postcodes, and the long ones are faster."""
    offices, pairs = _offices()[:-1], _areas().ridge_points
    start, end = pairs[(pairs < len(offices)).all(axis=1) & (pairs != _ferry()).all(axis=1)].T
    roads = coo_array((_minutes(offices[start], offices[end]), (start, end)), (len(offices),) * 2)
    nearest = postcode_of(sites)
    between = dijkstra(roads, directed=False, indices=nearest).T
    return (between + _minutes(offices[nearest], _units(sites)) + MINUTES_TO_PARK).round(1)


def _minutes(start: Floats, end: Floats) -> Floats:
    km = KM_PER_UNIT * np.linalg.norm(start - end, axis=1)
    return 60 * km / np.minimum(18 + 8 * km, 60)


def _ferry() -> int:
    return int(KDTree(_offices()).query(FERRY)[1])


def _ring(area: int) -> list[list[float]]:
    """An area's corners in degrees, anticlockwise and back to the first."""
    areas = _areas()
    corners = areas.vertices[areas.regions[areas.point_region[area]]]
    east, north = (corners - areas.points[area]).T
    ring = TOWN.from_unit(corners[np.argsort(np.arctan2(north, east))]).round(5).tolist()
    return [*ring, ring[0]]


def _layer(polygons: list[tuple[dict[str, str], list[Any]]]) -> str:
    features = [
        {
            "type": "Feature",
            "properties": own,
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for own, rings in polygons
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"


def _visits(people: int) -> str:
    """Some postcodes are blank or from out of town, and a few ages were not recorded."""
    rng, places = np.random.default_rng(2), homes(people)
    codes = np.array(postcodes())[postcode_of(places)]
    bands = np.array(AGE_BANDS)[ages := age_bands(places, rng)]
    flaws = rng.random(people)
    codes[flaws < 0.01], codes[flaws > 0.99], bands[np.abs(flaws - 0.5) < 0.01] = "", "09999", ""
    patients = np.repeat(np.arange(people), rng.geometric(np.array([0.6, 0.6, 0.25])[ages]))
    cells = [
        f"{at + 1},{code},{band}\n"
        for at, (code, band) in enumerate(zip(codes.tolist(), bands.tolist(), strict=True))
    ]
    return "patient,postcode,age band\n" + "".join(cells[at] for at in rng.permutation(patients))


def postcode_files(people: int) -> dict[str, str]:
    """The text of the second tutorial's files, by name."""
    codes, offered, existing = postcodes(), plots(), site_lists()["existing"]
    names = [f"Plot {at + 1}" for at in range(len(offered))]
    prices = 10_000 * np.round(70 - 40 * np.linalg.norm(_units(offered), axis=1))
    listed = zip(names, *offered.T, prices, strict=True)
    minutes = drive_minutes(np.vstack([offered, existing]))
    names = names + [f"Clinic {at + 1}" for at in range(len(existing))]
    trips = (
        f"{codes[row]},{names[site]},{'' if np.isinf(time) else time}\n"
        for (row, site), time in np.ndenumerate(minutes)
    )
    west, south, east, north = TOWN.west, TOWN.south, TOWN.east, TOWN.north
    edge = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "visits-by-postcode.csv": _visits(people),
        "postcodes.geojson": _layer([({"code": c}, [_ring(at)]) for at, c in enumerate(codes)]),
        "boundary.geojson": _layer([({"name": "Town"}, [edge, _ring(len(codes))[::-1]])]),
        "plots.csv": "name,longitude,latitude,cost\n"
        + "".join(f"{name},{x},{y},{price:.0f}\n" for name, x, y, price in listed),
        "drive-times.csv": "origin,site,minutes\n" + "".join(trips),
    }
