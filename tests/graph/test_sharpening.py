import numpy as np
import pytest

from privopt.graph.cut_methods.block_model import by_block
from privopt.graph.cut_methods.blocks import sharpened

# Two tight blocks of 50, and a loose one of 200 whose vertices have few edges.
BLOCKS = np.repeat([0, 1, 2], [50, 50, 200])
LINKS = np.array([[30.0, 1, 4], [1, 30, 4], [1, 1, 4]])[BLOCKS]


def test_weight_leaves_the_background_and_none_is_lost():
    links = sharpened(LINKS, BLOCKS, faint=10, leeway=100)
    between = by_block(links, BLOCKS)
    assert links.min() >= 0
    assert links.sum() == pytest.approx(LINKS.sum())
    assert between == pytest.approx(between.T)
    assert np.trace(between[:2, :2]) > 1.15 * 3000
    assert between[0, 1:].sum() < 0.7 * 250


def test_degrees_drift_no_further_than_the_leeway():
    drift = sharpened(LINKS, BLOCKS, faint=10, leeway=1).sum(axis=1) - LINKS.sum(axis=1)
    assert 0.3 < abs(drift).max() < 2


def test_nothing_moves_if_every_vertex_is_clear():
    assert sharpened(LINKS, BLOCKS, faint=5, leeway=100) == pytest.approx(LINKS)
