"""The local randomiser: exact output probabilities, the real sampler, and planted faults."""

import json
import math
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from replay import Leak, audit
from scipy import stats

import privopt as po
from privopt.cluster.local.client import respond
from privopt.cluster.local.messages import Question
from privopt.privacy import randomiser
from privopt.privacy.noise.source import NoiseSource
from privopt.privacy.randomiser import LOW, Randomiser, uniform_below

CASES = list(product([2, 4, 9, 24], ["0.0001", "0.5", "2", "20"]))


class Greedy(Randomiser):
    @property
    def high(self):
        return LOW * 9


class RoundedUp(Randomiser):
    @property
    def high(self):
        return math.ceil(LOW * math.exp(self.epsilon))


class NotPrime(Randomiser):
    @property
    def prime(self):
        return self.items


def exp_from_below(power):
    return sum(power**n / math.factorial(n) for n in range(120))


def draws_by_place(mechanism):
    """How many of the uniform draws give each place, by bisection, since places ascend."""
    wanted = np.arange(mechanism.prime + 1)
    low, high = np.zeros_like(wanted), np.full_like(wanted, mechanism.total_weight)
    while (low < high).any():
        middle = low + (high - low) // 2
        reached = (mechanism.places(middle) >= wanted) | (low == high)
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    assert (low[0], low[-1]) == (0, mechanism.total_weight)
    return low[:-1], np.diff(low).tolist()


def exact_chances(mechanism):
    """For each item, every report's probability, from running the sampler on all its draws."""
    prime, (firsts, sizes) = mechanism.prime, draws_by_place(mechanism)
    draws = {
        prime - 1: np.arange(prime - 1).repeat(prime),
        mechanism.total_weight: np.tile(firsts, prime - 1),
    }
    tables = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(randomiser, "uniform_below", lambda limit, size: draws[limit])
        for item in range(mechanism.items):
            starts, steps = mechanism.randomise(np.full(prime * (prime - 1), item))
            tables.append(Counter())
            for start, step, size in zip(starts, steps, sizes * (prime - 1), strict=True):
                tables[-1][start, step] += Fraction(size, mechanism.total_weight * (prime - 1))
    assert all(sum(table.values()) == 1 for table in tables)
    return tables


def worst_ratio(mechanism):
    tables = exact_chances(mechanism)
    rows = [[table[report] for table in tables] for report in set().union(*tables)]
    return max(max(row) / min(row) if min(row) else math.inf for row in rows)


def epsilon_at_least(first, second):
    """A lower confidence bound on ε, from two equally large samples of numbered reports."""
    size, level = max(first.max(), second.max()) + 1, 1e-7
    ours, theirs = np.bincount(first, minlength=size), np.bincount(second, minlength=size)
    least = np.nan_to_num(stats.beta.ppf(level, ours, len(first) - ours + 1))
    most = stats.beta.isf(level, theirs + 1, len(second) - theirs)
    return math.log((least / most).max())


@pytest.mark.parametrize(("items", "epsilon"), CASES)
def test_no_report_is_likelier_than_epsilon_allows(items, epsilon):
    ratio, allowed = worst_ratio(Randomiser(items, Fraction(epsilon))), Fraction(epsilon)
    assert ratio <= exp_from_below(allowed) < ratio + Fraction(1, LOW)


@pytest.mark.parametrize("fault", [Greedy, RoundedUp, NotPrime])
def test_enumeration_catches_a_planted_fault(fault):
    assert worst_ratio(fault(9, Fraction(2))) > exp_from_below(Fraction(2))


@pytest.mark.parametrize(("items", "epsilon"), CASES)
def test_counts_are_unbiased(items, epsilon):
    mechanism = Randomiser(items, Fraction(epsilon))
    mentions = np.zeros(mechanism.prime)
    for (start, step), chance in exact_chances(mechanism)[1].items():
        mentions[(start + step * np.arange(mechanism.width)) % mechanism.prime] += float(chance)
    assert mechanism.counts(mentions, 1) == pytest.approx(np.eye(mechanism.prime)[1], abs=1e-8)


@pytest.mark.parametrize(("sampler", "fits"), [(Randomiser, True), (Greedy, False)])
def test_the_real_sampler_draws_from_those_probabilities(seeded, sampler, fits):
    size, chances = 200_000, exact_chances(Randomiser(13, Fraction(2)))[5]
    starts, steps = sampler(13, Fraction(2)).randomise(np.full(size, 5))
    seen = np.bincount(starts * 13 + steps)
    pairs = [(seen[start * 13 + step], float(size * p)) for (start, step), p in chances.items()]
    assert (stats.chisquare(*zip(*pairs, strict=True)).pvalue > 1e-4) == fits


@pytest.mark.parametrize(("limit", "width"), [(7, 4), (3 * 2**60, 8)])
def test_words_past_the_last_whole_multiple_are_drawn_again(limit, width):
    end = 256**width // limit * limit
    words = iter([end, 256**width - 1, end - 1])

    class Scripted(NoiseSource):
        def random_bytes(self, count):
            return next(words).to_bytes(count, "little")

    with po.testing.noise_from(Scripted()):
        assert uniform_below(limit, 1) == [limit - 1]


@pytest.mark.parametrize("fault", [None, "bad rows skip the noise"])
@pytest.mark.parametrize(
    ("dimension", "query"),
    [
        (2, {"depths": [1, 2, 2]}),
        (4, {"centers": [[1e3] * 4, [-1e3] * 4], "radii": [1e-9, 1e3], "signs": [1, 1, -1, 1]}),
    ],
)
def test_whole_reports_hide_any_row(seeded, monkeypatch, dimension, query, fault):
    domain = po.Ball(np.zeros(dimension), 1)
    asked = json.loads(po.local.Server(domain=domain, epsilon=1, people=9).question) | query
    question = Question.from_json(json.dumps(asked), domain)
    if fault:
        honest = Randomiser.randomise

        def leaky(self, items):
            starts, steps = honest(self, items)
            return np.where(items == self.items - 1, items, starts), steps

        monkeypatch.setattr(Randomiser, "randomise", leaky)
    samples = []
    for value in (np.nan, 1e300, -0.3):
        groups, starts, steps = respond(question, np.full((100_000, dimension), value))
        samples.append((groups * 5 + starts) * 5 + steps)
    bound = max(epsilon_at_least(first, second) for first, second in product(samples, samples))
    assert bound > 1 if fault else 0.6 < bound <= 1


@pytest.mark.parametrize("dimension", [2, 4])
def test_rows_reach_a_report_or_a_coreset_only_through_the_randomiser(monkeypatch, dimension):
    domain = po.Ball(np.zeros(dimension), 1)

    def blind(question, rows):
        return respond(question, np.zeros_like(rows))

    def mechanism(value):
        question = po.local.Server(domain=domain, epsilon=1, people=9).question
        print(po.local.Client([[value] * dimension], domain=domain, epsilon=1).answer(question))
        return po.local.simulate(np.full((900, dimension), value), domain=domain, epsilon=1)

    with pytest.raises(Leak):
        audit(mechanism, 0.3, np.nan, -0.3)
    monkeypatch.setattr("privopt.cluster.local.client.respond", blind)
    assert audit(mechanism, 0.3, np.nan, 1e300, -0.3).observed["errors"] is None
