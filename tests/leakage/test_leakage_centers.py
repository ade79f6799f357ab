import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po


def radius(distances, centers):
    return distances[list(centers)].min(axis=0).max()


def least_radius(distances, k):
    return min(radius(distances, each) for each in combinations(range(len(distances)), k))


def test_ratio_and_leakage_hold_for_every_placing_on_a_line():
    outputs = set()
    for places in product([0, 1, 3, 7], repeat=4):
        distances = np.abs(np.subtract.outer(places, places))
        result = po.leakage.k_center(places, 2)
        assert len(result.centers) == 2
        assert radius(distances, result.centers) <= 2 * least_radius(distances, 2)
        outputs.add(tuple(result.centers))
    assert math.log2(len(outputs)) == pytest.approx(result.bits)
    assert po.leakage.k_center(range(9), 1, bits=0).centers.tolist() == [0]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_distances_give_the_same_centres_as_points(metric):
    for points in np.random.default_rng(0).normal(size=(20, 9, 3)):
        distances = cdist(points, points, metric)
        centers = po.leakage.k_center(points, 3, metric=metric).centers.tolist()
        assert centers == sorted(po.leakage.k_center(distances, 3, metric="precomputed").centers)
        assert radius(distances, centers) <= 2 * least_radius(distances, 3)


def test_coordinates_depend_only_on_the_set_of_points():
    generator = np.random.default_rng(1)
    points = generator.integers(3, size=(12, 2)).astype(float)
    result = po.leakage.k_center(points, 3, output="coordinates")
    again = generator.permutation(np.vstack([points, np.where(points == 0, -0.0, points)]))
    same = po.leakage.k_center(again, 3, output="coordinates")
    assert same.centers.tobytes() == result.centers.tobytes()
    assert cdist(result.centers, points).min(0).max() <= 2 * least_radius(cdist(points, points), 3)
    assert "protects nobody" in result.statement


def test_repeated_points_give_fewer_coordinates():
    assert po.leakage.k_center([1, 1, 1], 2, output="coordinates").centers.tolist() == [[1]]


def test_a_file_may_have_a_title_and_empty_rows(tmp_path):
    (path := tmp_path / "points.csv").write_text("Homes\nX;Y\n0;0\n;\n\n0,5;0\n9;9\n")
    assert po.leakage.k_center(path, 2, columns=["x", "y"]).centers.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("points", "asked", "message"),
    [
        (range(100), {"bits": 3}, "7 bits.*0.015·n"),
        (range(9), {"output": "coordinates", "eta": 1.9}, "eta below 2"),
        (range(9), {"output": "coordinates", "bits": 50}, "Ω"),
        ([0, 1, np.nan], {}, "^A point lacks"),
        ([[0, 1], [2, 0]], {"metric": "precomputed"}, "symmetric"),
        (np.ma.array([0, 1, 9], mask=[0, 0, 1]), {}, "^A point lacks"),
        (np.array([0, 1j, 9]), {}, "real numbers"),
        ([0, 10**400], {}, "real numbers"),
        ([0], {}, "k must be"),
        ("homes.csv", {}, "columns"),
    ],
)
def test_refusals(points, asked, message):
    with pytest.raises(po.InputError, match=message):
        po.leakage.k_center(points, 2, **asked)
