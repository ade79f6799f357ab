"""Keys and counting passes, against plain NumPy."""

import numpy as np
import pytest

import privopt as po
from privopt.cluster.partition.counts import PASS_CELLS, CellCounter
from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.cluster.partition.mechanism import FineCounts
from privopt.data.inputs import Owners
from privopt.data.sources.source import Chunk, MemorySource, RawRows
from privopt.measure.session import Session
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed

SHAPES = [[1.0], [1.0, 1.0], [0.3, 1.0], [1.0, 0.0], [1.0, 0.7, 0.01]]


def scattered(halves, count=3000):
    """(n, d) points at many scales around one spot, so that deep cells hold some."""
    rng = np.random.default_rng(0)
    offsets = rng.uniform(-0.6, 0.6, (count, len(halves))) * 0.5 ** rng.integers(0, 9, (count, 1))
    return (0.3 + offsets) * halves


def partition(keys, most):
    """Halve every cell that holds more than `most` of the keys."""
    done, waiting = [], [(0, 0)]
    while waiting:
        start, depth = waiting.pop()
        length = 1 << (KEY_BITS - depth)
        if ((start <= keys) & (keys < start + length)).sum() > most:
            waiting += [(start + length // 2, depth + 1), (start, depth + 1)]
        else:
            done.append((start, depth))
    return np.array(done).T.copy()


class Noiseless:
    def noisy(self, what, exact, *, share):
        return unsealed(exact) / exact.sensitivity(1)


class Watched(MemorySource):
    passes = 0

    def total(self, statistic):
        self.passes += 1
        return super().total(statistic)


@pytest.mark.parametrize("halves", SHAPES)
def test_counts_match_the_boxes_whether_or_not_a_pass_is_reused(halves):
    halves = np.array(halves)
    layout, points = Layout(halves), scattered(halves)
    source = Watched(RawRows(points), po.Box(-halves, halves))
    counter = CellCounter(Session(source, Noiseless(), None, Owners(None)), layout)
    for most in (3000, 1000, 6, 300, 5):
        starts, depths = partition(layout.keys(points.T.copy()), most)
        lower, upper = layout.boxes(starts, depths)
        inside = ((lower[:, None] <= points) & (points <= upper[:, None])).all(axis=2)
        np.testing.assert_array_equal(counter.noisy(starts, depths, 0.1), inside.sum(axis=1))
    assert source.passes == 2


@pytest.mark.parametrize("halves", SHAPES)
def test_corners_take_the_first_and_last_keys(halves):
    layout = Layout(np.array(halves))
    corners = np.outer(halves, [-2, -1, 1, 2])
    last = 2**KEY_BITS - 2 ** (KEY_BITS - layout.depth)
    assert layout.keys(corners).tolist() == [0, 0, last, last]


def test_each_level_halves_the_longest_side():
    assert Layout(np.array([0.2, 1.0])).axes[:6].tolist() == [1, 1, 1, 0, 1, 0]


def test_totals_do_not_depend_on_chunks_or_their_order():
    rng, layout = np.random.default_rng(1), Layout(np.ones(2))
    columns = scattered(np.ones(2)).T.copy()
    weights = rng.integers(0, UNIT, columns.shape[1])
    statistic = FineCounts.below(layout, *partition(layout.keys(columns), 40), PASS_CELLS)
    whole, pieces = np.zeros((2, *statistic.shape), np.int64)
    statistic.add(Chunk(columns, weights), whole)
    for rows in np.split(rng.permutation(len(weights)), [0, 1, 700]):
        statistic.add(Chunk(columns[:, rows].copy(), weights[rows]), pieces)
    np.testing.assert_array_equal(whole, pieces)
    assert whole.sum() == weights.sum()


def test_cells_out_of_order_are_refused():
    halves = np.ones(2)
    layout, points = Layout(halves), scattered(halves)
    source = MemorySource(RawRows(points), po.Box(-halves, halves))
    counter = CellCounter(Session(source, Noiseless(), None, Owners(None)), layout)
    starts, depths = partition(layout.keys(points.T.copy()), 1000)
    with pytest.raises(ValueError, match="counted twice"):
        counter.noisy(starts[::-1], depths[::-1], 0.1)
