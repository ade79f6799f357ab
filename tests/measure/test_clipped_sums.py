import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.data.sources.source import Chunk, MemorySource, RawRows
from privopt.measure.clipped_sums import CellTotals
from privopt.measure.clipping import clipped_rows
from privopt.measure.labelling import finder, labeller
from privopt.numerics.nearest import as_columns, nearest
from privopt.privacy.meter import UNIT


def totals(rows, statistic):
    return MemorySource(RawRows(rows), po.Box(-np.ones(rows.shape[1]), 1)).total(statistic)


def chunk_of(rows):
    return Chunk(rows.T, np.full(len(rows), UNIT))


@pytest.mark.parametrize("dimension", [1, 5, 33])
def test_nearest_agrees_with_all_pairs(dimension):
    rng = np.random.default_rng(dimension)
    points, centers = rng.normal(size=(700, dimension)), rng.normal(size=(9, dimension))
    labels, best, second = nearest(as_columns(points), centers)
    squares = cdist(points, centers, "sqeuclidean")
    assert np.array_equal(labels, squares.argmin(axis=1))
    assert np.c_[best, second] == pytest.approx(np.sort(squares)[:, :2], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("dimension", [2, 7, 20])
def test_cell_totals_agree_with_numpy(dimension, norm):
    rng = np.random.default_rng(0)
    rows, centers = rng.uniform(-1, 1, (900, dimension)), rng.uniform(-1, 1, (5, dimension))
    radii, reaches = rng.uniform(0.3, 1.5, 5), np.full(4, 0.65 * dimension**0.5)
    distances = cdist(rows, centers[:4])
    cells = np.where(distances.min(axis=1) > reaches[0], 4, distances.argmin(axis=1))
    residuals = (rows - centers[cells]) / radii[cells, None]
    lengths = np.linalg.norm(residuals, ord=norm, axis=1)
    slacks = np.maximum(1 - lengths**norm, 0) ** (1 / norm)
    each = np.c_[residuals / np.maximum(lengths, 1)[:, None], slacks, np.ones(900)]
    expected = np.array([each[cells == cell].sum(axis=0) for cell in range(5)])
    assert expected[4, -1] > 0
    found = totals(rows, CellTotals(centers, radii, reaches, norm)) / UNIT
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("radius", [1e-300, 1e-3, 1.0, 1e9])
def test_a_clipped_row_never_passes_its_limit(radius, norm):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 50)) * 10.0 ** rng.integers(-6, 6, (500, 1))
    rows[:3, 0] = np.nan, np.inf, -np.inf
    limits = rng.integers(0, 5000, 500)
    clipped = clipped_rows(rows, np.zeros(50), radius, limits, norm).astype(np.int64)
    assert ((np.abs(clipped) ** norm).sum(axis=1) <= limits**norm).all()


def test_labels_by_product_are_nearly_the_nearest_and_ignore_other_rows():
    rng = np.random.default_rng(0)
    rows, centers = rng.normal(size=(1000, 100)), rng.normal(size=(20, 100))
    rows[:50] *= 1e3
    label = labeller(centers, smallest_radius=10)
    labels, distances = label(chunk_of(rows)), cdist(rows, centers)
    assert (distances[np.arange(1000), labels] <= 1.002 * distances.min(axis=1)).all()
    assert np.array_equal(labels, [label(chunk_of(row[None]))[0] for row in rows])


def test_one_far_centre_does_not_blur_the_near_ones():
    rng = np.random.default_rng(0)
    centers = np.vstack([rng.normal(0, 1e-4, (6, 100)), np.ones(100)])
    rows = centers + rng.normal(0, 1e-5, centers.shape)
    assert np.array_equal(labeller(centers, smallest_radius=1e-4)(chunk_of(rows)), np.arange(7))


@pytest.mark.parametrize("reach", [np.inf, 0.7])
@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("dimension", [2, 7])
def test_short_and_long_rows_get_the_same_sums_whatever_their_neighbours(
    dimension, norm, reach, monkeypatch
):
    rng = np.random.default_rng(0)
    rows, centers = rng.uniform(-1, 1, (900, dimension)), rng.uniform(-1, 1, (7, dimension))
    rows[0], radii = np.nan, np.array([1e-12, 1e-3, 0.1, 0.5, 2.0, 1e9, 1.0])
    statistic = CellTotals(centers, radii, np.full(6, reach), norm)
    short = totals(rows, statistic)
    assert np.array_equal(short, sum(totals(part, statistic) for part in np.split(rows, 100)))
    monkeypatch.setattr("privopt.measure.clipped_sums.SHORT_ROW", 0)
    assert np.array_equal(short, totals(rows, statistic))


@pytest.mark.parametrize("scales", [(1, 1), (1e-3, 1e-3), (1, 0), (0, 0)])
@pytest.mark.parametrize("outlier", [False, True])
def test_shortlists_find_the_nearest_and_ignore_other_rows(scales, outlier):
    rng = np.random.default_rng(0)
    centers = rng.uniform(-0.5, 0.5, (200, 2)) * scales
    centers[-1] += 0.5 * outlier
    rows = np.vstack([rng.uniform(-1, 1, (3000, 2)), rng.normal(centers, 1e-4), [[1, -1]]])
    find, distances = finder(centers), cdist(rows, centers)
    labels, squares = find(as_columns(rows))
    least = pytest.approx(distances.min(axis=1), rel=1e-6, abs=1e-7)
    assert distances[np.arange(len(rows)), labels] == least
    assert np.sqrt(squares) == least
    assert np.array_equal(labels[::20], [find(as_columns(row[None]))[0][0] for row in rows[::20]])
