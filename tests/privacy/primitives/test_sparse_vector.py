import copy
import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from meters import new_meter

import privopt as po
from privopt.privacy.primitives.sparse_vector import SparseVector, above_threshold, noise_scales


def chance(margins, answers, scales):
    """The exact probability of these answers, summed over the bar."""
    bar, test = scales
    heights = np.arange(60 * bar)
    density = (1 - np.exp(-1 / bar)) * np.exp(-heights / bar)
    for margin, positive in zip(margins, answers, strict=False):
        over = np.exp(-np.maximum(heights - bar - margin + test, 0) / test)
        density = density * (over if positive else 1 - over)
    return density.sum()


def outcomes(length, positives):
    every = itertools.product([False, True], repeat=length)
    return {answers[: np.searchsorted(np.cumsum(answers), positives) + 1] for answers in every}


@pytest.mark.parametrize("positives", [1, 2])
@pytest.mark.parametrize("monotone", [False, True])
def test_no_outcome_tells_neighbours_apart_by_more_than_epsilon(positives, monotone):
    step = 20
    scales = noise_scales(Fraction(1), step, positives, monotone)
    moves = np.array(list(itertools.product([0, step] if monotone else [-step, step], repeat=4)))
    moves = np.vstack([moves, moves - step // 4]) if monotone else moves
    worst = 0
    for margins, move in itertools.product([[0, 0, -150, -150], [30, -9, 200, 0], [0] * 4], moves):
        for answers in outcomes(4, positives):
            one, other = chance(margins, answers, scales), chance(margins + move, answers, scales)
            worst = max(worst, abs(np.log(one / other)))
    assert 0.6 < worst <= 1 + 1e-9


def test_answers_follow_the_enumerated_distribution(seeded):
    margins, runs = np.array([-3, 2, -6]), 2000
    batch, turns = Counter(), Counter()
    for _ in range(runs):
        batch[above_threshold(new_meter(epsilon=1), "", margins, sensitivity=2, share=1)] += 1
        tests = SparseVector(new_meter(epsilon=1), "", sensitivity=2, share=1, positives=2)
        answers = (tests.first_above(one) == 0 for one in margins[:, None] if tests.positives_left)
        turns[tuple(answers)] += 1
    batch = {
        tuple(at == i for i in range(3 if at is None else at + 1)): n for at, n in batch.items()
    }
    for positives, seen in enumerate([batch, turns], 1):
        for answers in outcomes(3, positives):
            expected = runs * chance(
                margins, answers, noise_scales(Fraction(1), 2, positives, False)
            )
            assert abs(seen[answers] - expected) < 4 * np.sqrt(expected)


def test_it_stops_after_its_positives_and_cannot_be_copied(seeded):
    tests = SparseVector(new_meter(rho=0.5), "", sensitivity=1, share=1)
    with pytest.raises(TypeError, match="copy"):
        copy.copy(tests)
    assert tests.first_above(np.array([-1000, -1000])) is None
    assert tests.first_above(np.array([-1000, 1000, 1000])) == 1
    with pytest.raises(po.BudgetExceededError):
        tests.first_above(np.array([-1000]))
