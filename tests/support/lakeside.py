"""A simulated county with a lake and an island, and people who crowd the lake's shore."""

import numpy as np
import shapely

LAKE = shapely.Point(-73.95, 40.70).buffer(0.04, quad_segs=8)
ISLAND = shapely.box(-73.82, 40.62, -73.80, 40.64)
MAINLAND = shapely.Polygon([(-74.05, 40.6), (-73.85, 40.6), (-73.83, 40.8), (-74.03, 40.78)])
LAND = MAINLAND.difference(LAKE).union(ISLAND)
FEET = "EPSG:2263"


def residents(count, seed=0):
    """(count, 2) longitudes and latitudes. Their mean and median are in the lake."""
    points = np.random.default_rng(seed).normal((-73.95, 40.70), 0.03, (4 * count + 50, 2))
    return points[on_land(points)][:count]


def on_land(points):
    return shapely.contains_xy(LAND, *np.asarray(points).T)
