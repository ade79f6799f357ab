from dataclasses import replace

import numpy as np
import pytest

from privopt.cluster.builders.voronoi.running_means import RunningMeans


def measured(means, sizes, deviation=1e-6):
    """Cells after one round, from people at these means."""
    means, sizes = np.array(means, float), np.array(sizes, float)
    cells = RunningMeans.start(means, 1, sizes.sum())
    sums = (means - cells.centers) * sizes[:, None]
    return replace(cells, sizes=sizes).updated(sizes, sums, deviation, 1).shrunk(None)


def test_the_stated_error_is_that_of_the_running_mean():
    rng, sizes = np.random.default_rng(0), np.full(50, 100.0)
    truth = rng.normal(size=(50, 200))
    cells = RunningMeans.start(truth, 1, sizes.sum())
    for deviation in 40, 30, 20, 20, 10:
        sums = rng.normal((truth - cells.centers) * sizes[:, None], deviation)
        cells = cells.updated(sizes, sums, deviation, 0.8).shrunk(None)
    assert np.mean((cells.means - truth) ** 2) == pytest.approx(cells.errors.mean(), rel=0.05)


def test_merging_takes_the_cheapest_pair_and_not_the_nearest():
    cells = measured([[10, 0], [10, 1], [0, 10], [1.2, 10]], [1000, 1000, 400, 400])
    merged = cells.merged(1)
    assert sorted(merged.sizes) == pytest.approx([800, 1000, 1000])
    assert merged.centers[merged.sizes.argmin()] == pytest.approx([0.6, 10])


@pytest.mark.parametrize("count", [1, 7, 300, 500])
def test_resizing_keeps_the_people_and_their_mean(count):
    rng = np.random.default_rng(0)
    cells = measured(rng.normal(size=(300, 5)), rng.uniform(100, 200, 300))
    resized = cells.resized(count, np.ones(5), rng)
    assert len(resized) == count
    assert resized.sizes.sum() == pytest.approx(cells.sizes.sum())
    assert resized.sizes @ resized.means == pytest.approx(cells.sizes @ cells.means)
