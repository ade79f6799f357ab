import math
from dataclasses import replace

import numpy as np
import pytest

import privopt as po

pytestmark = [pytest.mark.usefixtures("seeded"), pytest.mark.filterwarnings("error")]


def answer(**budget):
    return po.query.evaluate(sum, [5], caps=9, lipschitz=1, **budget)


def test_gaussian_answers_are_weighted_by_inverse_variance():
    value, low, high = po.query.combine([0, 10], noise="gaussian", deviation=[1, 2])
    assert (value, high - low) == pytest.approx((2, 2 * 1.959964 * math.sqrt(0.8)))


@pytest.mark.parametrize(
    "budgets",
    [
        [{"epsilon": 1}],
        [{"epsilon": 1}] * 2,
        [{"epsilon": 0.3}, {"epsilon": 2}, {"epsilon": 1}],
        [{"epsilon": 1}, {"rho": 0.1}, {"epsilon": 3}, {"rho": 2}],
        [{"epsilon": 5}, {"rho": 1e-4}],
    ],
)
def test_it_agrees_with_summing_the_likelihood_on_a_grid(budgets):
    answers, grid = [answer(**budget) for budget in budgets], np.linspace(-40, 50, 180_001)
    gaps = [(np.abs(grid - one.value) / one.deviation, one.noise) for one in answers]
    density = np.exp(-sum(z * 2**0.5 if kind == "laplace" else z**2 / 2 for z, kind in gaps))
    density /= density.sum()
    expected = [grid @ density, *np.interp([0.05, 0.95], np.cumsum(density), grid)]
    assert po.query.combine(answers, confidence=0.9) == pytest.approx(expected, abs=2e-3)


def test_for_laplace_noise_it_beats_the_mean_and_the_median_and_its_intervals_hold():
    trials = np.random.default_rng(0).laplace(size=(1500, 10))
    found = np.array([po.query.combine(row, noise="laplace", deviation=2**0.5) for row in trials])
    assert found[:, 0].var() < np.median(trials, axis=1).var() < trials.mean(axis=1).var()
    assert np.mean((found[:, 1] < 0) & (found[:, 2] > 0)) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("values", "middle"), [([-1e15, 3, 3, 3, 1e12], 3), ([0, 1e9], 5e8), ([1e30] * 3, 1e30)]
)
def test_ties_and_far_answers_do_no_harm(values, middle):
    found = po.query.combine(values, noise="laplace", deviation=1)
    assert found.value == pytest.approx(middle, rel=1e-5)


def test_a_copy_of_a_release_is_refused(tmp_path):
    first = answer(epsilon=1)
    first.save(tmp_path / "a.release")
    with pytest.raises(po.InputError, match="twice"):
        po.query.combine([first, answer(epsilon=1), po.load(tmp_path / "a.release")])
    same_value = replace(answer(epsilon=1), value=first.value)
    assert po.query.combine([first, same_value]).value == pytest.approx(first.value)


@pytest.mark.parametrize(
    ("answers", "options", "remedy"),
    [
        ([], {}, "at least one"),
        ([1, 2], {"deviation": 1}, "noise='laplace'"),
        ([1, 2], {"noise": "laplace", "deviation": [1, 2, 3]}, "for all or for each"),
        ([1, 2], {"noise": "laplace", "deviation": 0}, "positive"),
        ([1, np.nan], {"noise": "laplace", "deviation": 1}, "finite"),
        ([1, 2], {"noise": "laplace", "deviation": 1, "confidence": 95}, "confidence"),
    ],
)
def test_a_bad_request_is_refused(answers, options, remedy):
    with pytest.raises(po.InputError, match=remedy):
        po.query.combine(answers, **options)
