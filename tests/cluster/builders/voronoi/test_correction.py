from types import SimpleNamespace

import numpy as np

from privopt.cluster.builders.voronoi.correction import corrected
from privopt.cluster.summaries.particles import ParticleModel
from privopt.measure.clipped_sums import Cells


def test_clipping_does_not_move_a_skewed_cell_that_is_already_right():
    offsets = np.random.default_rng(0).exponential(size=(1000, 4))
    offsets -= offsets.mean(axis=0)
    model = ParticleModel(
        np.zeros((1, 4)), np.zeros(1000, int), offsets, np.ones(1000), np.zeros(1000)
    )
    clipped = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1)
    slacks = np.sqrt(np.maximum(1 - (clipped**2).sum(axis=1), 0))
    cells = Cells(model.counts, clipped.sum(axis=0)[None], slacks.sum(keepdims=True), 1, 1, norm=2)
    frame = SimpleNamespace(
        origin=np.zeros(4), axes=np.eye(4), variances=np.ones(4), stretch=1, effective_dimension=4
    )
    assert np.linalg.norm(clipped.mean(axis=0)) > 0.1
    assert np.linalg.norm(corrected(model, cells, np.ones(1), frame).model.centers) < 1e-6
