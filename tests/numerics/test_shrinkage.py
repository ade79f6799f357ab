import numpy as np
import pytest

from privopt.numerics.shrinkage import shrunk_counts, shrunk_shifts


def test_counts_keep_a_good_prediction_but_follow_one_clear_exception():
    truth = np.append(np.full(60, 200.0), 900)
    noisy = truth + np.random.default_rng(0).normal(0, 80, 61)
    counts, _ = shrunk_counts(noisy, np.full(61, 80.0), np.full(61, 200.0))
    assert np.abs(counts - truth)[:-1].mean() < 20
    assert counts[-1] == pytest.approx(900, abs=200)


def test_emptied_cells_keep_next_to_nobody():
    truth = np.tile([0.0, 2000], 30)
    noisy = truth + np.random.default_rng(0).normal(0, 20, 60)
    counts, _ = shrunk_counts(noisy, np.full(60, 20.0), np.full(60, 1000.0))
    assert 0 < np.median(counts[::2]) < 2


@pytest.mark.parametrize("size", [0.2, 2.0])
def test_shrunk_shifts_beat_both_the_noisy_ones_and_none(size):
    rng = np.random.default_rng(0)
    variances = np.tile(np.geomspace(10, 0.1, 20), (40, 1))
    truth = rng.normal(0, size * np.sqrt(variances))
    noisy = truth + rng.normal(size=truth.shape)
    error = np.linalg.norm(shrunk_shifts(noisy, np.ones(40), variances) - truth)
    assert error < 0.95 * min(np.linalg.norm(noisy - truth), np.linalg.norm(truth))


@pytest.mark.parametrize("deviation", [1e-3, 1e-7])
def test_a_precise_count_of_nobody_outweighs_any_prediction(deviation):
    truth = np.tile([0.0, 2000], 30)
    counts, _ = shrunk_counts(truth, np.full(60, deviation), np.full(60, 1000.0))
    assert counts == pytest.approx(truth, abs=0.01)
