import numpy as np
import pytest

from privopt.numerics.multiplicative_weights import (
    Weights,
    capped,
    learning_rate,
    normalised,
    regret,
)


def test_weights_survive_huge_gains():
    weights = Weights((2, 2))
    assert weights.average == pytest.approx(np.full((2, 2), 0.25))
    weights.update(np.array([[1e6], [-1e6]]), 1)
    assert weights.current == pytest.approx(np.array([[0.5, 0.5], [0, 0]]))


def test_regret_holds_against_an_adversary():
    size, rounds = 20, 500
    weights, earned, totals = Weights(size), 0, np.zeros(size)
    for _ in range(rounds):
        gains = 3.0 * (weights.current < np.median(weights.current) + 1e-12 * np.arange(size))
        earned += gains @ weights.current
        totals += gains
        weights.update(gains, learning_rate(size, rounds, 3))
    assert 0 < (totals.max() - earned) / rounds <= regret(size, rounds, 3)


@pytest.mark.parametrize("spread", [0, 1, 30, 2000])
@pytest.mark.parametrize("total", [0.5, 1, 7, 39.5])
def test_a_newcomer_moves_capped_weights_by_at_most_its_own(spread, total):
    logs = spread * np.random.default_rng(0).normal(size=41)
    before, after = capped(logs[:-1], total), capped(logs, total)
    assert before.sum() == pytest.approx(total)
    assert after.max() <= 1
    assert np.abs(before - after[:-1]).sum() == pytest.approx(after[-1], abs=1e-9)


def test_counts_stand_for_repeated_entries():
    logs, counts = np.array([5.0, 900, 0, -1]), np.array([2, 0, 3, 4])
    each = capped(np.repeat(logs, counts), 4)
    assert np.repeat(capped(logs, 4, counts), counts) == pytest.approx(each)
    assert capped(logs, 9, counts).tolist() == [1, 1, 1, 1]
    assert capped(logs, 1) == pytest.approx(normalised(logs))
