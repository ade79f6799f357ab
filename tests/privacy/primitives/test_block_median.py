from itertools import product

import numpy as np
import pytest
from meters import new_meter
from scipy.special import softmax

import privopt as po
from privopt.privacy.primitives.block_median import block_median, median_scores


def test_one_vote_moves_each_score_by_at_most_one():
    scores = {votes: median_scores(np.array(votes), 3) for votes in product(range(4), repeat=4)}
    moves = [abs(scores[votes] - scores[(0, *votes[1:])]).max() for votes in scores]
    assert max(moves) == 1


def test_choices_and_blocks_have_their_stated_distributions():
    votes, blocks = np.array([0, 1, 1, 3]), []

    def vote(draws):
        blocks.append(draws)
        return votes

    with po.testing.seeded_noise(0):
        chosen = [block_median(new_meter(epsilon=1.5), vote, 2, 4, 3) for _ in range(3000)]
    expected = softmax(0.75 * np.array([-3, -2, -4, -3]))
    assert np.bincount(chosen) / 3000 == pytest.approx(expected, abs=0.025)
    assert np.bincount(np.array(blocks) @ [4, 1]) / 3000 == pytest.approx(1 / 16, abs=0.015)
