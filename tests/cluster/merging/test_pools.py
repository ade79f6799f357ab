import shutil
from dataclasses import replace

import numpy as np
import pytest
from saved_files import SAVED
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.pools.parts import as_pool
from privopt.cluster.pools.pool import Pool
from privopt.cluster.pools.saved import from_arrays
from privopt.cluster.streams import guided
from privopt.cluster.summaries.balls import bounding_boxes

pytestmark = pytest.mark.usefixtures("seeded")

CUBE = po.Box([1, 1, 1], 5)


def ratings(count, seed):
    return np.random.default_rng(seed).choice(5, (count, 3), p=[0.05, 0.1, 0.2, 0.4, 0.25]) + 1.0


def streamed(path, periods, domain, **budget):
    stream = po.Stream.create(path, domain=domain, person=None, **budget)
    for at, rows in enumerate(periods):
        stream.add(rows, period=at)
    return stream


def moments(pool):
    """The people and their summed places, as the sums say and as each simulation does."""
    sums = np.concatenate([pool.sums[:, :, None], pool.noise], axis=2)
    middles, halves = (pool.lower + pool.upper) / 2, (pool.upper - pool.lower) / 2
    places = middles[:, :, None] * sums[:, :1] + halves[:, :, None] * sums[:, 1:]
    return np.concatenate([sums[:, :1], places], axis=1)[pool.located].sum(axis=0)


def test_joining_boxes_keeps_the_people_their_places_and_their_noise(square, blobs):
    parts = [po.coreset(rows, domain=square, rho=1) for rows in (blobs, blobs[::9] / 2)]
    pool = Pool.of([as_pool(part.summary) for part in parts])
    small = pool.reduced(1 / 128)
    assert 64 < len(small.sums) <= 128
    assert len(small.points) == 64
    assert moments(small) == pytest.approx(moments(pool), abs=0.01)
    assert small.weights @ small.points == pytest.approx(pool.weights @ pool.points)
    other = replace(pool, sums=pool.sums[::-1], people=pool.people[::-1]).reduced(1 / 128)
    assert np.array_equal(other.lower, small.lower)
    for spoilt in {"sums": small.sums * np.nan}, {"upper": small.upper + 1}:
        with pytest.raises(ValueError, match=r"out of range|outside"):
            from_arrays(square, small.to_arrays() | spoilt)


@pytest.mark.parametrize("budget", [{"rho": 0.1}, {"epsilon": 1}])
def test_a_merge_of_one_release_has_its_interval(square, blobs, budget):
    part = po.coreset(blobs, domain=square, **budget)
    merged, sites = po.merge([part]), [[0.1, 0.9]]
    (_, low, high), (_, own_low, own_high) = merged.cost(sites), part.cost(sites)
    assert high - low == pytest.approx(own_high - own_low, rel=0.45)
    assert merged.summary.cells.noise.multiplier > (2.28 if "epsilon" in budget else 2.11)
    assert merged.summary.rectangles is None
    assert merged.within([0, 0, 1, 1]).summary.rectangles is None


@pytest.mark.parametrize("how", ["merge", "stream"])
def test_whole_numbers_are_covered(how, tmp_path):
    parts = [ratings(1000, seed) for seed in range(6)]
    if how == "merge":
        coreset = po.merge(po.coreset(rows, domain=CUBE, rho=0.1) for rows in parts)
    else:
        coreset = streamed(tmp_path / "s", parts, CUBE, rho=0.1).coreset()
    rows, sites = np.vstack(parts), np.array([[3.0, 3, 3], [4.2, 4.1, 4.3]])
    gaps, loads = cdist(rows, sites), coreset.loads(sites)
    for (_, low, high), truth, widest in [
        (coreset.cost(sites), gaps.min(axis=1).mean(), 0.4),
        (coreset.cost(sites[:1], "means"), (gaps[:, 0] ** 2).mean(), 1.5),
        (coreset.coverage(sites, 1.2), (gaps.min(axis=1) <= 1.2).mean(), 0.7),
        ((0, loads.low[0], loads.high[0]), (gaps[:, 0] < gaps[:, 1]).sum(), 3500),
        (coreset.within(po.Box([1, 1, 1], [3.5, 5, 5])).people, (rows[:, 0] < 3.5).sum(), 2500),
        (po.query.mean_of(lambda at: at[:, 0], coreset, lipschitz=1), rows[:, 0].mean(), 1.5),
    ]:
        assert low <= truth <= high < low + widest


def test_offsets_narrow_the_intervals_of_small_periods(square, tmp_path, monkeypatch):
    periods, widths = np.random.default_rng(0).normal(0.4, 0.1, (8, 500, 2)), []
    for name, worth in ("used", guided.WORTH_LOCATING), ("unused", np.inf):
        monkeypatch.setattr(guided, "WORTH_LOCATING", worth)
        coreset = streamed(tmp_path / name, periods, square, rho=0.1).coreset(last=7)
        _, low, high = coreset.cost([[0.8, 0.8]])
        widths.append(high - low)
    assert widths[0] < 0.7 * widths[1]


def test_above_three_dimensions_a_merge_is_no_surer_than_its_parts():
    domain, rng = po.Box(0, np.full(5, 50)), np.random.default_rng(0)
    parts = [po.coreset(rng.pareto(1.5, (3000, 5)), domain=domain, rho=0.1) for _ in range(2)]
    alone, sites = po.merge(parts[:1]), np.ones((1, 5))
    for objective in "median", "means":
        own, pooled = parts[0].cost(sites, objective), alone.cost(sites, objective)
        assert pooled.low <= own.low <= own.high <= pooled.high
    widths = [part.people.high - part.people.low for part in [*parts, po.merge(parts)]]
    assert widths[2] >= np.hypot(*widths[:2])
    with pytest.raises(po.InputError, match="3 dimensions"):
        alone.summary.within(None)


def test_an_earlier_merge_and_stream_join_new_releases(tmp_path):
    old, stream = po.load(SAVED / "v1-pool.coreset"), shutil.copy(SAVED / "v1.stream", tmp_path)
    rows = np.tile(old.domain.center, (5000, 1))
    merged = po.merge([old, po.coreset(rows, domain=old.domain, rho=1)])
    _, low, high = merged.coverage(rows[:1], 0.5)
    assert 0.7 < low < high < 1
    with pytest.raises(po.InputError, match="count twice"):
        po.merge([merged, old])
    assert po.merge([po.Stream(stream).coreset()]).people.low > 0


def test_a_saved_stream_of_small_periods_takes_more(tmp_path):
    """It has three periods of 300 people at (0.3, 0.6)."""
    stream = po.Stream(shutil.copy(SAVED / "v5.stream", tmp_path))
    stream.add(np.tile([0.3, 0.6], (300, 1)), period=3)
    _, low, high = stream.coreset().cost([[0.3, 0.1]])
    assert 0.4 < low < 0.5 < high < 0.6
    assert stream.coreset().people.value == pytest.approx(1200, abs=100)


def test_a_ball_s_box_reaches_round_the_earth():
    earth = po.Region(west=-180, south=-90, east=180, north=90)
    centers = earth.embed(np.array([[179.9, 0], [0, 89.9], [0, 0]]))
    lower, upper = bounding_boxes(earth, centers, np.full(3, 100.0))
    assert (upper - lower)[:, 0] / earth.scale[0] == pytest.approx([360, 360, 1.8], abs=0.05)


def test_above_three_dimensions_travel_costs_have_a_value_and_no_interval():
    rows = np.random.default_rng(0).random((2000, 4))
    merged = po.merge([po.coreset(rows, domain=po.Box([0] * 4, 1), epsilon=1)])
    travel = cdist(merged.origins.points, sites := rows[:2])
    value, *ends = merged.cost(sites, travel=travel)
    assert value == pytest.approx(cdist(rows, sites).min(axis=1).mean(), rel=0.2)
    assert np.isnan([*ends, *merged.loads(sites, travel=travel).high]).all()
