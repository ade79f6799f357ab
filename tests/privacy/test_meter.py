import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replay import cost_of

import privopt as po
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter, open_meter

ZEROS = np.zeros(3, np.int64)
each_kind = pytest.mark.parametrize("kind", ["epsilon", "rho"])


def steps_of(meter):
    return meter.statement(protects="one person").steps


@each_kind
@pytest.mark.usefixtures("seeded")
def test_noise_is_centred_and_has_the_stated_deviation(kind):
    meter = Meter(parse_budget(**{kind: 0.5}))
    noisy = meter.noisy("counts", Exact.proved(np.full((200, 500), 7 * UNIT), l1=UNIT), share=0.25)
    assert noisy.deviation == pytest.approx({"epsilon": 8 * math.sqrt(2), "rho": 2}[kind])
    assert noisy.deviation == pytest.approx(meter.deviation(0.25))
    assert noisy.values.shape == (200, 500)
    assert noisy.values.std() == pytest.approx(noisy.deviation, rel=0.015)
    assert noisy.values.mean() == pytest.approx(7, abs=0.015 * noisy.deviation)


@each_kind
@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    amount=st.floats(0.01, 1e6),
    share=st.floats(1e-3, 0.5),
    sensitivity=st.integers(1, 2**33),
    monotone=st.booleans(),
)
def test_scales_are_the_least_that_the_share_pays_for(kind, amount, share, sensitivity, monotone):
    meter = Meter(parse_budget(**{kind: amount}))
    meter.noisy("sum", Exact.proved(ZEROS, l1=np.int64(sensitivity)), share=share)
    meter.select("best", Exact.proved(ZEROS, linf=sensitivity, monotone=monotone), share=share)
    assert steps_of(meter)[1].sensitivity == sensitivity * (1 if monotone else 2)
    for step in steps_of(meter):
        paid = meter.budget.amount * Fraction(step.share)
        cost = cost_of(step, pure=meter.budget.pure)
        assert step.share <= share
        assert cost <= paid
        assert cost * step.scale**meter.norm > paid * (step.scale - 1) ** meter.norm


@pytest.mark.parametrize("share", [0.7, 0, -0.1, 1e-15])
def test_a_step_that_does_not_fit_is_refused_and_not_recorded(share):
    meter = Meter(parse_budget(epsilon=1))
    meter.noisy("first", Exact.proved(ZEROS, l1=1), share=0.4)
    with pytest.raises(po.BudgetExceededError):
        meter.noisy("second", Exact.proved(ZEROS, l1=1), share=share)
    assert [step.what for step in steps_of(meter)] == ["first"]


def test_the_remaining_share_can_be_spent_exactly():
    meter = Meter(parse_budget(rho=1))
    for share in (0.1, 1 / 3, 0.07):
        meter.noisy("part", Exact.proved(ZEROS, l1=1), share=share)
    meter.noisy("rest", Exact.proved(ZEROS, l1=1), share=meter.remaining)
    assert meter.remaining == 0
    assert sum(Fraction(step.share) for step in steps_of(meter)) == 1


def test_inexact_statistics_and_sensitivities_are_refused():
    with pytest.raises(TypeError, match="int64"):
        Exact.proved(np.zeros(3), l1=1)
    with pytest.raises(TypeError, match="integer"):
        Exact.proved(ZEROS, l1=1.5)
    for bounds in ({"l1": 0}, {"l1": 1, "l2": 0}, {}):
        with pytest.raises(ValueError, match="positive"):
            Exact.proved(ZEROS, **bounds)


def test_a_meter_spends_nothing_after_its_release_ends():
    with open_meter("test", epsilon=1) as meter:
        meter.noisy("first", Exact.proved(ZEROS, l1=1), share=0.1)
    with pytest.raises(po.BudgetExceededError):
        meter.noisy("late", Exact.proved(ZEROS, l1=1), share=0.1)


def test_seeded_noise_repeats_says_so_and_ends_with_its_block():
    def run():
        meter = Meter(parse_budget(epsilon=1))
        values = meter.noisy("counts", Exact.proved(ZEROS, l1=UNIT), share=1).values
        return values.tolist(), meter.public_rng.random(), meter.statement(protects="").guarantee

    with po.testing.seeded_noise(1):
        first = run()
    with po.testing.seeded_noise(1):
        assert run() == first
    assert "NOT PRIVATE" in first[2]
    assert all(real != seeded for real, seeded in zip(run(), first, strict=True))


def test_steps_in_a_portion_treat_it_as_their_whole_budget():
    meter, exact = Meter(parse_budget(epsilon=1)), Exact.proved(np.zeros(1, np.int64), l1=UNIT)
    with meter.portion(0.25):
        assert (meter.remaining, meter.deviation(1)) == (1, pytest.approx(4 * 2**0.5))
        meter.noisy("", exact, share=0.5)
        with pytest.raises(po.BudgetExceededError):
            meter.noisy("", exact, share=0.6)
    assert meter.remaining == 0.875
