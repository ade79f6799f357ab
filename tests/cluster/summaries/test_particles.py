import numpy as np
import pytest

from privopt.cluster.builders.voronoi.correction import _slacks
from privopt.cluster.summaries.particles import Crowd, _blended


def crowd_of(dimension, count=3):
    rng = np.random.default_rng(0)
    return Crowd(
        rng.normal(size=(count, dimension)),
        rng.permutation(600) % count,
        rng.normal(size=(600, min(dimension, 32))),
        rng.random(600),
        rng.random(600),
    )


@pytest.mark.parametrize("norm", [1, 2])
def test_slacks_agree_with_numpy(norm):
    crowd, radii, moved = crowd_of(5), np.array([1.0, 2, 4]), np.array([0.5, 0, 1])
    scales = np.array([0.3, 1, 2])
    squares = np.outer(crowd.squares, scales**2) + moved[crowd.cells, None]
    lengths = np.minimum(np.sqrt(squares) / radii[crowd.cells, None], 1)
    expected = crowd.mean((1 - lengths**norm) ** (1 / norm))
    assert _slacks(crowd, radii, scales, moved, norm) == pytest.approx(expected, abs=1e-6)


def test_blending_agrees_with_numpy():
    rng, offsets = np.random.default_rng(0), crowd_of(5).offsets
    (chosen, others), mixing = rng.integers(600, size=(2, 30)), rng.uniform(-1, 1, (30, 1))
    mixed = np.sqrt(1 - mixing**2) * offsets[chosen] + mixing * offsets[others]
    expected = np.vstack([run - run.mean(axis=0) for run in np.split(mixed, [8])])
    found = _blended(offsets, chosen, others, mixing.ravel(), np.array([8, 22]))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("count", [25, 90])
def test_a_sketch_keeps_the_directions_in_which_centres_differ_most(count):
    crowd = crowd_of(80, count)
    weighted = (crowd.centers - crowd.average(crowd.centers)) * np.sqrt(crowd.counts)[:, None]
    most = np.linalg.svd(weighted[:, 32:], compute_uv=False)[:16]
    assert np.linalg.norm(crowd.sketch(weighted)[:, 32:]) == pytest.approx(np.linalg.norm(most))
