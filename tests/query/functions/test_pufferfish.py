import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom

import privopt as po
from privopt.query.functions.mechanism import farthest_move

pytestmark = pytest.mark.usefixtures("seeded")
# How many of four friends have flu, if the first has not and if they have.
FLU = [([0.5, 0.25, 0.25, 0, 0], [0, 0.25, 0.25, 0.25, 0.25])]


def release(pairs=FLU, value=2, **options):
    return po.query.pufferfish(value, pairs, **{"secrets": "Who has flu.", "epsilon": 1} | options)


def test_the_distance_is_the_farthest_move_between_sorted_samples():
    rng = np.random.default_rng(0)
    for samples in np.sort(rng.integers(-9, 9, (100, 2, 7))):
        sides = [
            [(int(at), Fraction(int(n), 7)) for at, n in zip(*counted, strict=True)]
            for counted in (np.unique(sample, return_counts=True) for sample in samples)
        ]
        assert farthest_move(*sides) == np.abs(samples[0] - samples[1]).max()


@pytest.mark.parametrize(
    ("pairs", "distance"),
    [
        (FLU, 2),
        ([({0: 0.1, 1: 0.2, 50: 0.7}, {0: 0.3, 50: 0.7})], 1),
        ([({0: Fraction(1, 3), 9: Fraction(2, 3)}, {1: Fraction(2, 6), 9: Fraction(2, 3)})], 1),
        ([({0: 1}, {0: 1, 80: Fraction(1, 10**400)})], 80),
        ([({0.25: 1}, {0.5: 1}), ({-1.5: 1}, {0: 1})], 1.5),
        ([([*binom.pmf(range(200), 199, 0.3), 0], [0, *binom.pmf(range(200), 199, 0.3)])], 1),
    ],
)
def test_the_noise_follows_the_largest_distance(pairs, distance):
    assert release(pairs, epsilon=0.5).deviation == pytest.approx(math.sqrt(2) * distance / 0.5)


def test_outputs_under_the_two_secrets_are_within_epsilon_of_each_other():
    scale, outputs = release().deviation / math.sqrt(2), np.linspace(-20, 20, 161)
    first, second = np.array(FLU[0]) @ np.exp(-np.abs(np.arange(5)[:, None] - outputs) / scale)
    assert 0.5 < np.abs(np.log(first / second)).max() <= 1


def test_the_value_is_kept_even_outside_the_models():
    assert release(value=-37.25, epsilon=1e9).value == pytest.approx(-37.25)


def test_the_statement_says_what_it_is():
    statement = replace(release().statement, private=True)
    sections = statement.sections()
    assert statement.guarantee == "Pufferfish privacy with epsilon=1, NOT differential privacy"
    assert sections["Protects"][0] == "Who has flu."
    assert "do not add up" in sections["Ledger"][0]
    assert "knows everything" not in str(statement)
    with pytest.raises(po.InputError, match="groups or repeats"):
        statement.risk(releases=2)


def test_a_ledger_is_refused_and_left_alone(ledger):
    with pytest.raises(po.InputError, match="Leave out ledger"):
        release(ledger=ledger)
    assert not ledger.spent


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"delta": 1e-6}, "epsilon alone"),
        ({"secrets": ""}, "in words"),
        ({"pairs": []}, "pairs of distributions"),
        ({"pairs": ([0.5, 0.5], [1, 0])}, "pairs of distributions"),
        ({"pairs": [([0.5], [1])]}, "add up to 1"),
        ({"pairs": [([2, -1], [1])]}, "Each probability"),
        ({"value": "2"}, "one number"),
    ],
)
def test_a_bad_request_is_refused(options, remedy):
    with pytest.raises(po.InputError, match=remedy):
        release(**options)
