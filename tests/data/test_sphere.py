"""A Sphere scales rows, wherever they are read, and never the points that are found from them."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.methods import METHODS
from privopt.data.domains import RowStatus

pytestmark = [pytest.mark.usefixtures("seeded"), pytest.mark.filterwarnings("error")]
BUDGET = {"epsilon": 20, "delta": 1e-6}


def vectors(dimension, count=3000):
    """Two wide groups of directions, and the same rows at lengths from 1e-200 to 1e200."""
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.6 / dimension**0.5, (count, dimension))
    rows[:, 0] += np.where(np.arange(count) % 3, 1, -1)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return units, units * 10 ** rng.uniform(-200, 200, (count, 1))


@pytest.mark.parametrize("dimension", [2, 7])
@pytest.mark.parametrize("length", [5e-324, 1e-170, 1e-130, 1, 1e160, 4e307])
def test_a_row_of_any_length_is_scaled_and_not_called_clipped(dimension, length):
    row = np.r_[3.0, np.zeros(dimension - 2), -4]
    columns, statuses = po.Sphere(dimension).clean(row[None] * length)
    assert columns[:, 0] == pytest.approx(row / 5, abs=1e-15)
    assert statuses.tolist() == [RowStatus.USABLE]


def test_a_row_with_no_direction_is_blank():
    rows = np.array([[0, -0.0], [np.nan, 1], [1, np.nan], [np.inf, 1], [0, 2]], np.float32)
    columns, statuses = po.Sphere(2).clean(rows)
    assert columns.T.tolist() == [[0, 0]] * 4 + [[0, 1]]
    assert statuses.tolist() == [RowStatus.BLANK] * 4 + [RowStatus.USABLE]
    with pytest.raises(po.UnusableDataError, match="only zeros"):
        po.coreset(np.zeros((3000, 2)), domain=po.Sphere(2), **BUDGET)


@pytest.mark.parametrize("dimension", [0, 2.5, "3", [0, 0], 10**6])
def test_a_bad_dimension_is_refused(dimension):
    with pytest.raises(po.InputError, match="dimension"):
        po.Sphere(dimension)


@pytest.mark.parametrize(
    ("method", "dimension"), [*((name, 3) for name in METHODS), ("voronoi", 6), ("voronoi", 30)]
)
def test_centres_are_the_means_of_directions(method, dimension):
    units, rows = vectors(dimension)
    model = po.KMeans(2, domain=po.Sphere(dimension), method=method, **BUDGET).fit(rows)
    labels = model.predict(rows)
    means = np.array([units[labels == at].mean(axis=0) for at in range(2)])
    assert np.linalg.norm(means, axis=1).max() < 0.92
    assert np.linalg.norm(model.cluster_centers_ - means, axis=1).max() < 0.05
    assert np.allclose(model.transform(rows), cdist(units, model.cluster_centers_))
    assert model.predict(rows[:1] * 0).tolist() == [-1]
    assert not model.statement_.findings


def test_a_summary_places_rows_by_their_directions():
    # Unscaled, a short row would be nearest the shorter centre whatever its direction.
    units, _ = vectors(6)
    units[::3] = -np.eye(6)[0]
    table = pa.table({"v": list(units * 1e-3)})
    options = {"columns": "v", "person": None, **BUDGET}
    model = po.KMeans(2, domain=po.Sphere(6), **options).fit(table)
    sizes = po.query.summarize(table, by=model, **options).sizes
    assert sorted(sizes) == pytest.approx([1000, 2000], abs=10)


@pytest.mark.parametrize(("method", "dimension"), [("tree", 2), ("lsh", 3), ("voronoi", 6)])
def test_a_coreset_is_saved_merged_and_judges_sites(method, dimension, tmp_path):
    (units, rows), sphere = vectors(dimension), po.Sphere(dimension)
    first, second = (po.coreset(rows, domain=sphere, method=method, **BUDGET) for _ in range(2))
    first.save(tmp_path / "a.coreset")
    loaded, sites = po.load(tmp_path / "a.coreset"), np.eye(2, dimension) / 2
    assert loaded.domain == sphere != po.Ball(np.zeros(dimension), 1)
    for each in loaded, po.merge([loaded, second]):
        _, low, high = each.cost(sites)
        assert low <= cdist(units, sites).min(axis=1).mean() <= high < low + 0.5


def test_distances_and_components_are_of_directions(tmp_path):
    (units, rows), sphere = vectors(4), po.Sphere(4)
    po.query.distances(rows, domain=sphere, **BUDGET).save(tmp_path / "a.release")
    assert po.load(tmp_path / "a.release").mean([0] * 4).value == pytest.approx(1, abs=0.05)
    model = po.PCA(2, domain=sphere, **BUDGET).fit(rows)
    assert model.mean_ == pytest.approx(units.mean(axis=0), abs=0.02)
    assert np.allclose(model.transform(rows), model.transform(units))


def test_a_stream_keeps_its_sphere(tmp_path):
    po.Stream.create(tmp_path / "a.stream", domain=po.Sphere(4), person=None, **BUDGET)
    stream = po.Stream(tmp_path / "a.stream")
    stream.add(vectors(4)[1], period=1)
    assert stream.coreset().cost([[0] * 4]).value == pytest.approx(1, abs=0.1)
