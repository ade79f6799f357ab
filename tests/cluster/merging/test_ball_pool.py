from dataclasses import replace

import numpy as np
import pytest

import privopt as po
from privopt.cluster.pools.parts import as_pool

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def pool():
    rows = np.random.default_rng(0).normal(0, 0.2, (3000, 5))
    return as_pool(po.coreset(rows, domain=po.Box([-1] * 5, 1), rho=0.1).summary)


def test_people_moved_to_their_groups_mean_may_be_misplaced(pool):
    exact = replace(pool, slacks=0 * pool.slacks)
    assert np.median(exact.reduced(0.05).slacks) > 1e-3


def test_a_point_whose_people_noise_may_hide_passes_on_its_slack(pool):
    empty = np.arange(len(pool.counts)) % 2 == 0
    doubtful = replace(pool, counts=pool.counts * ~empty, slacks=100.0 * empty)
    assert np.median(doubtful.reduced(0.05).slacks) > 1
