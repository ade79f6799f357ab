"""What each kind of cover achieves."""

import math

import numpy as np
import pytest
import scipy.sparse
from covering import covered, plain_greedy, towns
from meters import new_meter
from scipy.optimize import linprog

import privopt as po
from privopt.cover.greedy import enough
from privopt.cover.mechanism import Members
from privopt.data.sources.incidence import Incidence

pytestmark = pytest.mark.usefixtures("seeded")

MATRIX = towns()
COSTS = np.random.default_rng(1).uniform(1, 20, 40)
BUDGETS = [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}, {"rho": 0.5}]


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("k", [3, 12, 33])
def test_max_coverage_nearly_matches_greedy(k, budget):
    result = po.cover.max_coverage(MATRIX, k=k, **budget)
    assert len(set(result.sets)) == k
    assert covered(MATRIX, result.sets) >= 0.97 * covered(MATRIX, plain_greedy(MATRIX)[:k])


@pytest.mark.parametrize(
    ("k", "budget", "mechanism"),
    [
        (8, {"epsilon": 1}, "exponential"),
        (9, {"epsilon": 1}, "subsampled-greedy"),
        (12, {"epsilon": 1, "delta": 1e-6}, "exponential"),
        (33, {"rho": 0.5}, "subsampled-greedy"),
    ],
)
def test_few_picks_divide_the_budget_and_many_share_a_sample(k, budget, mechanism):
    assert po.cover.max_coverage(MATRIX, k, **budget).statement.steps[0].mechanism == mechanism


def test_with_no_noise_each_pick_is_a_best_one():
    left = MATRIX.toarray()
    for chosen in po.cover.max_coverage(MATRIX, 30, epsilon=1e6).sets:
        assert left[:, chosen].sum() == left.sum(axis=0).max()
        left = left[~left[:, chosen]]


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 0.02}])
def test_the_interval_holds_the_people_covered(budget):
    results = [po.cover.max_coverage(MATRIX, 2, **budget) for _ in range(200)]
    held = [r.covered.low <= covered(MATRIX, r.sets) <= r.covered.high for r in results]
    assert 0.9 <= np.mean(held) <= 0.99


@pytest.mark.parametrize("costs", [None, COSTS])
def test_an_ordering_serves_everybody_at_about_the_cost_of_greedy(costs):
    taken = po.cover.set_cover(MATRIX, costs=costs, epsilon=1).assign(MATRIX)
    assert MATRIX.toarray()[np.arange(len(taken)), taken].all()
    prices = np.ones(40) if costs is None else costs
    assert prices[np.unique(taken)].sum() <= 1.2 * prices[plain_greedy(MATRIX, costs)].sum()


def test_with_too_few_people_an_ordering_puts_free_and_cheap_sets_first():
    costs = np.random.default_rng(0).permutation(np.repeat([0, 1, 100], 10))
    order = po.cover.set_cover(np.zeros((0, 30)), costs=costs, epsilon=1).sets
    assert (np.diff(costs[order]) >= 0).all()


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("fraction", [0.3, 0.9])
def test_a_partial_cover_reaches_its_fraction_with_few_sets(fraction, budget):
    result = po.cover.partial_cover(MATRIX, fraction, costs=COSTS, **budget)
    assert result.reached
    assert covered(MATRIX, result.sets) >= fraction * 6000
    assert covered(MATRIX, result.sets[:-1]) < (fraction + 0.04) * 6000
    assert result.cost == pytest.approx(COSTS[result.sets].sum())


def test_a_fraction_just_out_of_reach_is_seldom_claimed():
    matrix = np.zeros((1000, 12))
    matrix[:499, 0] = 1
    results = [po.cover.partial_cover(matrix, 0.5, confidence=0.9, epsilon=1) for _ in range(60)]
    assert sum(result.reached for result in results) <= 12
    missed = next(result for result in results if not result.reached)
    assert len(missed.sets) == 12
    assert "short of" in repr(missed)


def margins_of(people, fraction):
    """Each set in turn holds this many people of its own. The last number are in none."""
    starts, n_sets = np.append(0, np.cumsum(people[:-1])), len(people) - 1
    incidence = Incidence(starts, np.arange(starts[-1]), people.sum())
    return Members(n_sets, incidence, None).margins(np.arange(n_sets), fraction)


def test_many_prefixes_that_just_fall_short_pass_no_more_often_than_one():
    margins = margins_of(np.r_[4999, np.zeros(300, np.int64), 4000, 1001], 0.5)
    lengths = [enough(new_meter(epsilon=1), margins, 0.9) for _ in range(400)]
    assert 20 <= sum(length < 302 for length in lengths) <= 56


def test_the_margin_for_safety_is_small_however_many_sets_there_are():
    margins = margins_of(np.r_[np.full(300, 10), np.zeros(3000, np.int64)], 0.9)
    lengths = [enough(new_meter(epsilon=1), margins, 0.95) for _ in range(40)]
    assert 270 <= np.median(lengths) <= 276


def optimum(costs):
    rows = np.unique(MATRIX.toarray(), axis=0).astype(float)
    return linprog(costs, A_ub=-rows, b_ub=-np.ones(len(rows))).fun


@pytest.mark.parametrize("costs", [np.ones(40), COSTS])
def test_a_fractional_cover_is_cheap_and_lacks_no_more_than_its_bound(costs):
    result = po.cover.fractional_cover(MATRIX, costs=costs, epsilon=2)
    lack = np.maximum(1 - MATRIX @ result.x, 0).round(9)
    assert result.cost == pytest.approx(costs @ result.x)
    assert result.cost <= 1.3 * optimum(costs)
    assert lack.sum() <= optimum(np.ones(40)) * (math.log(40) + 8) / 2
    assert result.uncovered.low <= np.count_nonzero(lack) <= result.uncovered.high


def test_fractions_beat_whole_sets_where_they_can():
    """Everybody is in two of seven sets: halves cost 3.5, and whole sets 6."""
    pairs = [np.isin(range(7), [a, b]) for a in range(7) for b in range(a)]
    matrix = scipy.sparse.csr_array(np.repeat(pairs, 1000, axis=0))
    result = po.cover.fractional_cover(matrix, alpha=0.1, epsilon=1)
    assert (matrix @ result.x).min() >= 1 - 1e-9
    assert result.cost <= 4.2


def test_the_dense_method_covers_most_people():
    matrix = towns(30_000)
    result = po.cover.fractional_cover(matrix, method="dense", epsilon=2, delta=1e-6)
    assert np.mean(matrix @ result.x >= 1 - 1e-9) > 0.97
    assert result.cost <= 1.8 * optimum(np.ones(40))
