import numpy as np
import pytest
from pyproj import Geod

import privopt as po
from privopt.data.domains import RowStatus

EDGES = {
    "city": (-74.3, 40.5, -73.7, 41.0),
    "equator": (30, -1, 32, 1),
    "continent": (-25, 34, 45, 72),
    "antimeridian": (175, -21, -177, -12),
    "north pole": (-180, 85, 180, 90),
    "south pole": (20, -90, 160, -88),
    "world": (-180, -90, 180, 90),
}


def region(*edges):
    return po.Region(**dict(zip(("west", "south", "east", "north"), edges, strict=True)))


@pytest.mark.parametrize("edges", EDGES.values(), ids=EDGES)
@pytest.mark.parametrize("reach", [1e-4, 2])
def test_distances_are_within_half_a_percent_of_geodesic(edges, reach):
    domain, rng = region(*edges), np.random.default_rng(0)
    start = rng.uniform(-1, 1, (5000, 2))
    end = np.clip(start + rng.uniform(-reach, reach, start.shape), -1, 1)
    a, b = (
        domain.from_unit(unit * domain.half_widths).clip((-180, -90), (180, 90))
        for unit in (start, end)
    )
    measured = domain.distance(np.linalg.norm(domain.embed(a) - domain.embed(b), axis=1))
    geodesic = Geod(ellps="WGS84").inv(*a.T, *b.T)[2] / 1000
    np.testing.assert_allclose(measured, geodesic, rtol=0.005, atol=1e-9)
    np.testing.assert_allclose(domain.unembed(domain.embed(a)), a, atol=1e-8)


def test_rows_across_the_antimeridian():
    fiji = region(*EDGES["antimeridian"])
    rows = np.array([[178, -18], [-179, -18], [181, -18], [0, -18], [-18, 178], [538, -18.0]])
    rows.flags.writeable = False
    columns, statuses = fiji.clean(rows)
    assert statuses.tolist() == [RowStatus.USABLE] * 3 + [
        RowStatus.OUTSIDE,
        RowStatus.SWAPPED,
        RowStatus.OUTSIDE,
    ]
    np.testing.assert_allclose(fiji.from_unit(columns.T[:3])[:, 0], [178, -179, -179])
    np.testing.assert_allclose(fiji.nearest_inside(np.array([[-170.0, 0]])), [[-177, -12]])


@pytest.mark.parametrize(
    "edges", [(0, 2, 1, 1), (0, 0, 1, 91), (5, 0, 5, 1), (-200, 0, 1, 1), (0, 0, np.nan, 1)]
)
def test_bad_edges_are_refused(edges):
    with pytest.raises(po.InputError):
        region(*edges)


def test_an_array_of_swapped_sites_is_refused():
    city = po.Region(west=-74.3, south=40.5, east=-73.7, north=41)
    assert city.check_points([[-74, 40.7], [-75, 42]], "sites").shape == (2, 2)
    with pytest.raises(po.InputError, match="look swapped"):
        city.check_points([[-74, 40.7], [40.7, -74]], "sites")


def test_a_site_just_outside_is_kept_though_its_mirror_image_is_inside():
    wide = po.Region(west=0, south=0, east=50, north=40)
    assert wide.check_points([10, 41], "sites").tolist() == [[10, 41]]
