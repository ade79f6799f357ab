import numpy as np
import pytest

import privopt as po
from privopt.cluster.builders.lsh.candidates import heavy_buckets
from privopt.cluster.builders.lsh.mechanism import RADII, Hashes
from privopt.data.inputs import Owners
from privopt.data.sources.source import Chunk
from privopt.measure.session import open_session
from privopt.privacy.meter import UNIT, open_meter
from privopt.testing import seeded_noise


def chunk_of(rows):
    columns = rows.T if rows.shape[1] > 3 else np.ascontiguousarray(rows.T)
    return Chunk(columns, np.full(len(rows), UNIT))


def around_origin(dimension, seed):
    return Hashes(np.zeros((1, dimension)), np.ones(1), np.random.default_rng(seed))


@pytest.mark.parametrize("dimension", [1, 2, 50])
def test_a_row_has_the_same_slots_wherever_it_stands(dimension):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (1000, dimension))
    hashes = Hashes(rows[:9], np.full(9, 0.5), rng)
    together = hashes.slots(chunk_of(rows))
    assert np.array_equal(hashes.slots(chunk_of(rows[:2:-1].copy())), together[:, :2:-1])
    assert np.array_equal(together[:, :9] >> hashes.bits, np.tile(np.arange(9), (RADII, 1)))


def test_near_points_collide_more_often_and_most_at_the_largest_radius():
    rows = np.outer([0, 0.05, 3], np.ones(8) / np.sqrt(8))
    slots = np.array([around_origin(8, seed).slots(chunk_of(rows)) for seed in range(300)])
    near, far = (slots[:, :, 1:] == slots[:, :, :1]).mean(axis=0).T
    assert near.min() > 0.7
    assert far[0] < 0.3
    assert far[-1] < 0.02
    assert (np.diff(near) < 0).all()


def test_heavy_buckets_are_the_clusters():
    places = np.array([[-0.8, -0.8], [0.8, -0.5], [0.0, 0.9]])
    rows, hashes = places.repeat([2000, 2000, 5], axis=0), around_origin(2, 0)
    with (
        seeded_noise(0),
        open_meter("test", epsilon=1) as meter,
        open_session(rows, po.Box([-1, -1], 1), None, Owners(None), meter) as session,
    ):
        buckets = heavy_buckets(session, hashes, meter.remaining, most=50, least=200)
    first, second, light = buckets.cells(chunk_of(places))
    assert len({first, second, light}) == 3
    assert min(first, second) > 0
    assert len(buckets.anchors) <= 1 + 2 * RADII
