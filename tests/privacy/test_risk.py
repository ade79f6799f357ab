import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

import privopt as po
from privopt.privacy.meter import open_meter


def best_attack(without, present):
    """The corners of the likelihood-ratio test's curve: false alarm rates and detection rates."""
    order = np.argsort(-present / without)
    return np.cumsum(without[order] / without.sum()), np.cumsum(present[order] / present.sum())


def check_bounds(risk, alarms, found):
    assert (found - alarms).max() <= risk.advantage
    for rate, detected in zip(alarms, found, strict=True):
        if 1e-9 < rate < 1 - 1e-9:
            assert detected <= risk.detection(float(rate)) + 1e-12


def statement(**budget):
    with open_meter("test", **budget) as meter:
        return meter.statement(protects="One person.")


@pytest.mark.parametrize(
    ("budget", "advantage", "detection"),
    [({"epsilon": 1, "delta": 1e-9}, 0.462, 0.0272), ({"rho": 0.014973}, 0.0864, 0.0166)],
)
def test_the_figures_match_riskcals(budget, advantage, detection):
    risk = po.risk(**budget)
    assert (risk.advantage, risk.detection()) == pytest.approx((advantage, detection), rel=4e-3)


@pytest.mark.parametrize(("scale", "group"), [(0.5, 1), (1, 1), (4, 1), (4, 3)])
def test_the_best_attack_on_discrete_gaussian_noise_stays_within_the_bounds(scale, group):
    outputs = np.arange(-10 * scale, 10 * scale + 1)
    curve = best_attack(*(np.exp(-((outputs - at) ** 2) / (2 * scale**2)) for at in (0, group)))
    check_bounds(po.risk(rho=1 / (2 * scale**2), group=group), *curve)


@pytest.mark.parametrize("releases", [1, 3, 40])
def test_repeated_randomised_response_stays_within_the_bounds(releases):
    ways = np.array([math.comb(releases, yes) for yes in range(releases + 1)], float)
    present = ways * np.exp(0.2 * np.arange(releases + 1))
    alarms, found = best_attack(present[::-1], present)
    risk = po.risk(epsilon=0.2, releases=releases)
    check_bounds(risk, alarms, found)
    assert risk.advantage < 2.1 * (found - alarms).max()
    assert risk.advantage < 0.6


def test_a_budget_with_delta_is_not_assumed_to_be_spent_as_zcdp():
    risk = po.risk(epsilon=1, delta=1e-6)
    assert risk.advantage == pytest.approx(math.tanh(0.5), abs=1e-5)
    assert risk.with_zcdp.advantage == statement(epsilon=1, delta=1e-6).risk().advantage < 0.12
    assert "fall to 55.6%" in str(risk)


def test_a_group_scales_each_kind_of_budget():
    assert po.risk(epsilon=0.5, group=4).epsilon == 2
    assert po.risk(rho=0.5, group=4).rho == 8
    approximate = po.risk(epsilon=1, delta=1e-6, group=3)
    assert approximate.delta == pytest.approx(1e-6 * (1 + math.e + math.e**2))
    assert "a group of 3 people" in str(approximate)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "budget", [{"epsilon": 1e12}, {"rho": 1e12}, {"epsilon": 60, "delta": 0.1}]
)
def test_a_vast_budget_allows_everything(budget):
    assert "at most 100% of the time" in str(po.risk(**budget, group=10**9, releases=10**9))


@pytest.mark.parametrize("scope", [{}, {"group": 4}, {"releases": 50}])
@pytest.mark.parametrize(("name", "target"), [("advantage", 0.1), ("detection", 0.05)])
@pytest.mark.parametrize("delta", [None, 1e-6])
def test_the_budget_for_a_target_meets_it_and_wastes_little(name, target, scope, delta):
    budgets = po.budget_for(**{name: target}, delta=delta, **scope)

    def reached(factor):
        risks = (
            po.risk(epsilon=budgets.epsilon * factor, delta=delta, **scope),
            po.risk(rho=budgets.rho * factor, **scope),
        )
        return [risk.to_dict()[name] for risk in risks]

    assert max(reached(1)) <= target < min(reached(1.011))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({}, "one target"),
        ({"advantage": 0.1, "detection": 0.1}, "one target"),
        ({"advantage": 10}, "advantage must be"),
        ({"detection": 0.005}, "above false_alarms"),
        ({"advantage": 1e-9}, "least budget"),
        ({"advantage": 0.1, "group": 0}, "group must be"),
    ],
)
def test_a_bad_target_is_refused(options, remedy):
    with pytest.raises(po.InputError, match=remedy):
        po.budget_for(**options)


def test_a_statement_shows_its_risk_and_does_not_store_it():
    made = statement(epsilon=1)
    assert "at most 73.2% of the time" in made.sections()["Risk"][1]
    assert "73" not in str(made.to_dict())
    assert "in one period only" in str(replace(made, per_period=True))


def test_testing_noise_has_no_bound(seeded):
    made = statement(epsilon=1)
    assert "Risk" not in made.sections()
    with pytest.raises(po.InputError, match="protects nothing"):
        made.risk()


@pytest.mark.parametrize("delta", [1e-9, 1e-3])
def test_many_releases_with_delta_add_up_as_a_root(delta):
    # The most revealing (ε, δ) mechanism: randomised response, or with chance δ the truth.
    right, kept = 1 / (1 + math.exp(-0.05)), (1 - delta) ** 100
    without, present = (binom.pmf(np.arange(101), 100, chance) for chance in (1 - right, right))
    alarms, found = best_attack(without, present)
    alarms, found = kept * alarms, 1 - kept + kept * found
    risk = po.risk(epsilon=0.05, delta=delta, releases=100)
    check_bounds(risk, alarms, found)
    assert risk.advantage < 1.3 * (found - alarms).max()
    assert po.budget_for(advantage=risk.advantage, delta=delta, releases=100).epsilon >= 0.0499
