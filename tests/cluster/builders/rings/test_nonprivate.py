import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.builders.rings.geometry import lengths, offsets_from_nearest, ring_cells


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_no_cell_is_wider_than_gamma_times_its_distance(dimension):
    rng, radius, gamma = np.random.default_rng(0), 0.02, 0.4
    columns = rng.laplace(0, 0.05, (dimension, 1500))
    owners, offsets = offsets_from_nearest(columns, columns.T[:3])
    cells = ring_cells(columns, owners, offsets, radius, gamma)
    widest = (cdist(columns.T, columns.T) * (cells == cells[:, None])).max(axis=1)
    assert 0.5 < (widest / (gamma * np.maximum(lengths(offsets), radius))).max() <= 1


def test_the_coreset_is_made_of_input_points_and_keeps_costs(blobs, blob_centers):
    core = po.rings.nonprivate_coreset(blobs, 3, gamma=0.3, seed=0)
    assert core.exact_weights.sum() == len(blobs) > 3 * len(core.exact_weights)
    assert set(map(tuple, core.exact_points)) <= set(map(tuple, blobs))
    for sites in (blob_centers, *np.random.default_rng(0).random((20, 3, 2))):
        claimed = core.exact_weights @ cdist(core.exact_points, sites).min(axis=1)
        assert claimed == pytest.approx(cdist(blobs, sites).min(axis=1).sum(), rel=0.03)
    assert "NOT PRIVATE" in repr(core)


@pytest.mark.parametrize(("j", "k"), [(0, 3), (1, 2), (2, 1)])
def test_flats_cost_at_most_four_times_the_planted_ones(j, k):
    rng, parts = np.random.default_rng(0), []
    for people in [6000, 20, 5][:k]:
        turn = np.linalg.qr(rng.normal(size=(4, 4)))[0]
        local = rng.normal(size=(people, 4)) * np.where(np.arange(4) < j, 1, 1e-4)
        parts.append((local @ turn + rng.normal(0, 9, 4), np.linalg.norm(local[:, j:], axis=1)))
    points, planted = map(np.concatenate, zip(*parts, strict=True))
    flats = po.rings.nonprivate_bicriteria(points, k, j=j, seed=0)
    assert flats.directions.shape[1:] == (j, 4)
    assert len(flats.exact_points) <= 6 * (8 * k) ** (j + 1) * np.log2(len(points))
    assert flats.distances(points).sum() <= 4 * planted.sum()
    assert "NOT PRIVATE" in repr(flats)


def test_distances_are_to_the_whole_flat():
    flats = po.rings.nonprivate_bicriteria([[0, 1], [2, 1]], 1, j=1)
    assert flats.distances([[50, 4], [-3, 1]]) == pytest.approx([3, 0])


@pytest.mark.parametrize(
    ("points", "options", "remedy"),
    [
        (np.zeros((9, 2)), {"k": 1, "j": 2}, "j must"),
        (np.zeros((9, 9)), {"k": 9, "j": 8}, "Lower k or j"),
        ([], {"k": 1}, "at least one row"),
        ([[np.nan]], {"k": 1}, "finite"),
    ],
)
def test_bad_requests_are_refused(points, options, remedy):
    with pytest.raises(po.InputError, match=remedy):
        po.rings.nonprivate_bicriteria(points, **options)
