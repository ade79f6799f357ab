import json

import numpy as np
import pytest

from privopt.demo import postcodes
from privopt.demo.town import homes, site_lists


def test_the_postcodes_tile_the_land_and_hold_their_people_and_the_sites():
    shapely, files = pytest.importorskip("shapely"), postcodes.postcode_files(10)
    areas, [land] = (
        np.array(
            [shapely.geometry.shape(f["geometry"]) for f in json.loads(files[name])["features"]]
        )
        for name in ("postcodes.geojson", "boundary.geojson")
    )
    assert len(land.interiors) == 1
    assert land.is_valid
    assert shapely.area(areas).sum() == pytest.approx(land.area)
    places = homes(2000)
    places = places[shapely.contains_xy(land, places)]
    assert shapely.contains_xy(areas[postcodes.postcode_of(places)], places).mean() > 0.995
    assert shapely.contains_xy(land, np.vstack([postcodes.plots(), site_lists()["existing"]])).all()


def test_one_postcode_has_no_road():
    unrouted = np.isinf(postcodes.drive_minutes(postcodes.plots()))
    assert unrouted.any(axis=1).sum() == unrouted.all(axis=1).sum() == 1
