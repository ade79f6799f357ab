import numpy as np
import pytest
from scipy.spatial.distance import cdist

from privopt.cluster.builders.voronoi.mechanism import CenterDistances
from privopt.data.sources.source import Chunk
from privopt.privacy.meter import UNIT

KNOTS = np.array([0, 0.5, 1, 2, 4])


def totals_of(rows, weights, centers):
    totals = np.zeros(len(KNOTS), np.int64)
    CenterDistances(centers, KNOTS).add(Chunk(rows.T.copy(), weights), totals)
    return totals


def test_the_knots_keep_the_weight_and_the_mean_distance():
    rng = np.random.default_rng(0)
    rows, centers = rng.uniform(-1, 1, (500, 4)), rng.uniform(-1, 1, (3, 4))
    weights = rng.integers(UNIT, size=500)
    totals = totals_of(rows, weights, centers)
    assert totals.sum() == weights.sum()
    assert totals @ KNOTS == pytest.approx(weights @ cdist(rows, centers).min(axis=1), rel=1e-5)


@pytest.mark.parametrize("distance", [0, 0.3, 0.5, 4, 9])
@pytest.mark.parametrize("weight", [0, 1, 7, UNIT])
def test_a_row_adds_just_its_weight_even_beyond_the_last_knot(distance, weight):
    totals = totals_of(np.eye(1, 4) * distance, np.array([weight]), np.zeros((1, 4)))
    assert np.abs(totals).sum() == weight
