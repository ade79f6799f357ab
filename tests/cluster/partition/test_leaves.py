"""The leaves' offsets, and how people are spread inside a leaf."""

from dataclasses import replace

import numpy as np
import pytest

import privopt as po
from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.cluster.partition.mechanism import CountsAndOffsets, diagonals
from privopt.data.shapes import Tilted, as_area
from privopt.data.sources.source import Chunk
from privopt.privacy.meter import UNIT


@pytest.mark.parametrize("halves", [[1.0], [0.3, 1.0], [1.0, 0.7, 0.2]])
def test_counts_and_offsets_match_plain_sums(halves):
    rng, layout = np.random.default_rng(0), Layout(np.array(halves))
    points, weights = rng.uniform(-1, 1, (500, len(halves))) * halves, rng.integers(0, UNIT, 500)
    starts = np.arange(16) << (KEY_BITS - 4)
    lower, upper = layout.boxes(starts, np.full(16, 4))
    statistic = CountsAndOffsets(layout, starts, lower, upper)
    totals = np.zeros(statistic.shape, np.int64)
    statistic.add(Chunk(points.T.copy(), weights), totals)

    inside = ((lower[:, None] <= points) & (points < upper[:, None])).all(axis=2) * weights
    offsets = (2 * points - (lower + upper)[:, None]) / (upper - lower)[:, None]
    np.testing.assert_array_equal(totals[:, 0], inside.sum(axis=1))
    expected = (inside[:, :, None] * offsets).sum(axis=1)
    np.testing.assert_allclose(totals[:, 1:] @ diagonals(len(halves)), expected, atol=UNIT / 100)


@pytest.mark.parametrize(
    ("shape", "share"),
    [
        ((0.5, 0, 1, 1), 0.5 * (1 + 0.6 / 2)),
        ((-1, -1, 0.5, 0.25), 0.125 * (1 - 0.6 / 2 + 0.3 * 3 / 4)),
        ((-1, -1, 2, 2), 1),
        ([[0, 0], [1, 0], [1, 1]], 0.5 * (1 + 0.6 / 3 + 0.3 / 3)),
        ([[0, 0], [0, 1], [1, 1]], 0.5 * (1 - 0.6 / 3 - 0.3 / 3)),
        ([[1, 0], [2, 0], [1, 1]], 0),
    ],
)
def test_a_tilted_share_is_the_integral_of_the_density(square, shape, share):
    if isinstance(shape, list):
        pytest.importorskip("shapely")
    area = Tilted(as_area(shape, square), np.array([[0.6, -0.3]]))
    assert area.overlap(np.zeros((1, 2)), np.ones((1, 2))).shares == pytest.approx([share])


@pytest.fixture
def released(seeded, square):
    points = np.random.default_rng(0).normal(0.4, 0.1, (2000, 2)).clip(0, 1)
    return po.coreset(points, domain=square, epsilon=1)


def test_the_counts_of_two_sides_add_up(released):
    sides = [released.within(side).people.value for side in ((0, 0, 0.37, 1), (0.37, 0, 1, 1))]
    assert sum(sides) == pytest.approx(released.people.value)


def test_a_tilt_that_would_give_a_negative_density_is_refused(released):
    released.summary.check()
    with pytest.raises(ValueError, match="tilt"):
        replace(released.summary, tilts=2 * released.summary.tilts).check()
