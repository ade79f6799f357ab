"""Square zones, and people in them who have an age band and a need."""

import numpy as np
import pandas as pd

import privopt as po

BANDS = {"age": ["young", "old"]}
AREA = po.Region(west=10, south=50, east=11, north=51)


def centres(side=6):
    """The zones' table. Identifiers have leading zeros."""
    lon, lat = (np.indices((side, side)).reshape(2, -1) + 0.5) / side + [[10], [50]]
    return pd.DataFrame({"code": [f"{at:06}" for at in range(side**2)], "lon": lon, "lat": lat})


def squares(side=6):
    import geopandas
    import shapely

    table, half = centres(side), 0.5 / side
    shapes = shapely.box(table.lon - half, table.lat - half, table.lon + half, table.lat + half)
    return geopandas.GeoDataFrame(table[["code"]], geometry=shapes, crs=4326)


def residents(count=3000, side=6, seed=0):
    """One row each, at their zone's point. The old live in the south, and the east is empty."""
    rng, table = np.random.default_rng(seed), centres(side)
    rows = table.iloc[rng.integers(side**2 // 2, size=count)].reset_index(drop=True)
    ages = np.where(rng.random(count) < np.where(rows.lat < 50.5, 0.6, 0.1), "old", "young")
    ages = np.where(rng.random(count) < 0.1, rng.choice(["", "unknown"], count), ages)
    return rows.assign(id=np.arange(count), age=ages, need=rng.integers(1, 5, count) * 1.0)


def distances(domain, rows, sites):
    gaps = domain.embed(rows[["lon", "lat"]].to_numpy())[:, None] - domain.embed(np.array(sites))
    return domain.distance(np.linalg.norm(gaps, axis=2).min(axis=1))
