"""The bound that makes a single-precision product exact, and so each label its row's alone."""

import numpy as np
import pytest

from privopt.data.sources.source import Chunk
from privopt.measure import labelling
from privopt.measure.labelling import CENTER_LENGTH, ROW_LENGTH, _whole_rows, labeller

# Single precision holds every whole number up to this.
EXACT = 2**24


def test_the_longest_row_and_centre_give_a_score_that_single_precision_holds():
    assert ROW_LENGTH * CENTER_LENGTH + CENTER_LENGTH**2 / 2 < EXACT


@pytest.mark.parametrize("dimension", [24, 4096])
def test_rows_of_any_size_become_whole_and_no_longer_than_the_limit(dimension):
    rng = np.random.default_rng(0)
    ways = np.vstack([rng.normal(size=dimension), np.ones(dimension), np.eye(1, dimension)])
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    lengths = [*(ROW_LENGTH + np.arange(-40, 40, 0.5)), *np.geomspace(1, 1e300, 100)]
    odd = np.outer([np.nan, np.inf, -np.inf], np.ones(dimension))
    rows = np.vstack([odd, *(length * ways for length in lengths)])
    whole = _whole_rows(rows, np.zeros(dimension), 1.0).astype(np.float64)
    assert np.array_equal(whole, np.rint(whole))
    assert 0.99 * ROW_LENGTH < np.linalg.norm(whole, axis=1).max() <= ROW_LENGTH


@pytest.mark.parametrize("dimension", [24, 1000])
def test_scores_are_exact_for_rows_in_line_with_the_farthest_centres(dimension, monkeypatch):
    """Such rows meet Cauchy-Schwarz with equality, and no partial sum is larger."""
    ways = np.random.default_rng(0).normal(size=(8, dimension))
    centers = np.vstack([ways, -ways]) / np.tile(np.linalg.norm(ways, axis=1), 2)[:, None]
    rows = np.vstack([length * centers for length in (1, 2.99, 3.01, 1e3, 1e12)])
    seen = {}

    def whole_rows(*arguments):
        seen["rows"] = _whole_rows(*arguments)
        return seen["rows"]

    monkeypatch.setattr(labelling, "_whole_rows", whole_rows)
    monkeypatch.setattr(labelling, "_pick_highest", lambda *given: seen.update(scores=given[:2]))
    label = labeller(centers, smallest_radius=0.5)
    # The products with unit rows are the rounded centres themselves.
    label(Chunk(np.eye(dimension) / (CENTER_LENGTH - 1), np.ones(dimension, np.int64)))
    assert np.array_equal(seen["rows"], np.eye(dimension))
    targets = seen["scores"][0].astype(np.int64)
    assert 0.98 * CENTER_LENGTH < np.linalg.norm(targets, axis=1).max() <= CENTER_LENGTH

    label(Chunk(rows.T, np.ones(len(rows), np.int64)))
    (products, halves), whole = seen["scores"], seen["rows"].astype(np.int64)
    exact = targets @ whole.T - (targets**2).sum(axis=1, keepdims=True) // 2
    assert np.array_equal(products - halves[:, None], exact)
    assert 0.8 * EXACT < np.abs(exact).max() < EXACT
