"""The subsampled greedy primitive: its calibration, its sample and its draws."""

import decimal
import math
from collections import Counter
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.primitives import greedy
from privopt.privacy.primitives.sample import Sample, hashes
from privopt.testing import SeededNoise

KEY = bytes(range(16))


@pytest.mark.parametrize("epsilon", [Fraction(1, 3), Fraction(10**9)])
def test_calibration_ignores_the_callers_decimal_context(epsilon):
    expected = greedy.calibrate(epsilon)
    with decimal.localcontext(Emax=5, traps=[decimal.Inexact, decimal.Underflow]):
        assert greedy.calibrate(epsilon) == expected


def test_the_hash_gives_the_published_vectors():
    """By the length of the message 00 01 02 ..., on both sides of each word's end."""
    vectors = {
        0: 0x726FDB47DD0E0E31,
        1: 0x74F839C593DC67FD,
        4: 0xCF2794E0277187B7,
        7: 0xAB0200F58B01D137,
        8: 0x93F5F5799A932462,
        9: 0x9E0082DF0BA9E4B0,
        15: 0xA129CA6149BE45E5,
        16: 0x3F2ACC7F57C29BDB,
        63: 0x958A324CEB064572,
    }
    text = np.concatenate([np.arange(length, dtype=np.uint8) for length in vectors])
    assert hashes(KEY, np.cumsum([0, *vectors]), text).tolist() == list(vectors.values())


def test_numbers_are_sampled_as_their_bytes_are_and_at_the_stated_rate():
    sample, count = Sample(KEY, 2**62), 40_000
    kept = sample.keeps_numbers(count)
    text = np.arange(count, dtype="<u4").view(np.uint8)
    assert np.array_equal(kept, sample.keeps(4 * np.arange(count + 1), text))
    assert kept.mean() == pytest.approx(1 / 4, abs=0.01)
    assert (kept & Sample(KEY[::-1], 2**62).keeps_numbers(count)).mean() < 0.07
    assert KEY.hex() not in repr(sample)


@pytest.mark.parametrize("epsilon", [Fraction(1, 10**6), Fraction(1, 10), 1, 30, 10**12])
def test_calibration_is_tight_and_on_the_safe_side(epsilon):
    threshold, scale = greedy.calibrate(Fraction(epsilon))
    eta = float(np.logaddexp(0, float(epsilon)))
    assert UNIT / scale <= eta
    assert (scale - 1) * eta < UNIT
    assert threshold < 2**64
    assert threshold / 2**64 == pytest.approx(-math.expm1(-epsilon), rel=1e-9)


def order_probabilities(people, epsilon):
    """Of every order of three sets, over every sample of the people."""
    threshold, scale = greedy.calibrate(epsilon)
    p, found = threshold / 2**64, Counter()
    for coins, order in product(product([0, 1], repeat=len(people)), permutations(range(3))):
        chance = math.prod(p if coin else 1 - p for coin in coins)
        left = [sets for sets, coin in zip(people, coins, strict=True) if coin]
        for at, chosen in enumerate(order):
            weights = [math.exp(UNIT / scale * sum(j in s for s in left)) for j in order[at:]]
            chance *= weights[0] / sum(weights)
            left = [sets for sets in left if chosen not in sets]
        found[order] += chance
    return np.array(list(found.values()))


@pytest.mark.parametrize("epsilon", [Fraction(1, 10), Fraction(1), Fraction(3)])
def test_every_ordering_is_within_epsilon_by_enumeration(epsilon):
    kinds = [{0}, {1}, {2}, {0, 1}, {1, 2}, {0, 1, 2}]
    worst = 0
    for others in ([], [{0}], [{0}] * 5, [{0, 1}, {1, 2}, {2}]):
        without = order_probabilities(others, epsilon)
        for person in kinds:
            ratios = order_probabilities([*others, person], epsilon) / without
            worst = max(worst, np.abs(np.log(ratios)).max())
    assert epsilon / 2 < worst <= epsilon


class Loose:
    """Fixed scores behind bounds that overstate some of them."""

    def __init__(self, scores, slack, draws):
        self.scores, self.slack, self.draws = scores, slack, draws

    def offer(self):
        return self.scores + self.slack if self.draws else None

    def score(self, option):
        return int(self.scores[option])

    def take(self, option):
        self.draws -= 1
        return option


def test_draws_follow_the_scores_whatever_the_bounds(seeded):
    scores, slack = np.array([0, 1, 2, -1, 0.5]), np.array([2, 0, 0.3, 1, 0])

    def start(sample, scale):
        return Loose((scores * scale).astype(np.int64), (slack * scale).astype(np.int64), 4000)

    with open_meter("test", epsilon=1) as meter:
        taken = greedy.subsampled_greedy(meter, "test", start, share=1)
    expected = 4000 * np.exp(scores) / np.exp(scores).sum()
    assert chisquare(np.bincount(taken), expected).pvalue > 0.001


def test_options_below_the_floor_keep_their_exact_weight():
    """With three options the floor is 5 below the top, and the last is raised to it."""
    random_bytes = SeededNoise(0).random_bytes
    draws = Counter(greedy._propose(np.array([0, -5, -9]), 1, random_bytes) for _ in range(12_000))
    weights = np.exp([0, -5, -5])
    seen = [draws[0, 0], draws[1, -5], draws[2, -5]]
    assert chisquare(seen, 12_000 * weights / weights.sum()).pvalue > 0.001
    coins = [greedy._two_over_e(random_bytes) for _ in range(5000)]
    assert np.mean(coins) == pytest.approx(2 / math.e, abs=0.02)
