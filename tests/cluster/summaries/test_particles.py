import numpy as np
import pytest

from privopt.cluster.builders.voronoi.correction import _slacks
from privopt.cluster.summaries.particles import ParticleModel, _blended


def model_of(dimension, count=3):
    rng = np.random.default_rng(0)
    return ParticleModel(
        rng.normal(size=(count, dimension)),
        rng.permutation(600) % count,
        rng.normal(size=(600, min(dimension, 32))),
        rng.random(600),
        rng.random(600),
    )


@pytest.mark.parametrize("norm", [1, 2])
def test_slacks_agree_with_numpy(norm):
    model, radii, moved = model_of(5), np.array([1.0, 2, 4]), np.array([0.5, 0, 1])
    scales = np.array([0.3, 1, 2])
    squares = np.outer(model.squares, scales**2) + moved[model.cells, None]
    lengths = np.minimum(np.sqrt(squares) / radii[model.cells, None], 1)
    expected = model.mean((1 - lengths**norm) ** (1 / norm))
    assert _slacks(model, radii, scales, moved, norm) == pytest.approx(expected, abs=1e-6)


def test_blending_agrees_with_numpy():
    rng, offsets = np.random.default_rng(0), model_of(5).offsets
    (chosen, others), mixing = rng.integers(600, size=(2, 30)), rng.uniform(-1, 1, (30, 1))
    mixed = np.sqrt(1 - mixing**2) * offsets[chosen] + mixing * offsets[others]
    expected = np.vstack([run - run.mean(axis=0) for run in np.split(mixed, [8])])
    found = _blended(offsets, chosen, others, mixing.ravel(), np.array([8, 22]))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("count", [25, 90])
def test_a_sketch_keeps_the_directions_in_which_centres_differ_most(count):
    model = model_of(80, count)
    weighted = (model.centers - model.average(model.centers)) * np.sqrt(model.counts)[:, None]
    most = np.linalg.svd(weighted[:, 32:], compute_uv=False)[:16]
    assert np.linalg.norm(model.sketch(weighted)[:, 32:]) == pytest.approx(np.linalg.norm(most))
