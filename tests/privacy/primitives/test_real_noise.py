import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import chisquare

import privopt as po
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import Meter
from privopt.privacy.primitives import real_noise
from privopt.privacy.primitives.real_noise import RealNoise, on_lattice, truncated_laplace
from privopt.testing import SeededNoise

ONE, MILLIONTH = Fraction(1), Fraction(1, 10**6)


def law(scale, reach):
    weights = np.exp(-np.abs(np.arange(-reach, reach + 1)) / scale)
    return weights / weights.sum()


@pytest.mark.parametrize(("scale", "reach"), [(3, 7), (50, 2), (1, 1)])
def test_truncated_draws_follow_their_law(scale, reach):
    draws = truncated_laplace(scale, reach, 50_000, SeededNoise(0).random_bytes)
    assert chisquare(np.bincount(draws + reach), 50_000 * law(scale, reach)).pvalue > 1e-3


@pytest.mark.parametrize("epsilon", [Fraction(1, 4), ONE, Fraction(3)])
@pytest.mark.parametrize("delta", [Fraction(1, 10), Fraction(1, 1000)])
def test_delta_holds_for_every_shift_in_two_dimensions(epsilon, delta):
    change = 12
    scale = math.ceil(change / epsilon)
    single = np.pad(law(scale, real_noise._reach(scale, epsilon, delta)), change)
    joint = np.outer(single, single)
    shifted = (np.roll(joint, (first, change - first), (0, 1)) for first in range(change + 1))
    worst = max(np.maximum(joint - math.exp(epsilon) * other, 0).sum() for other in shifted)
    assert 0.7 * delta < worst <= delta


@pytest.mark.parametrize("kind", ["laplace", "truncated", "gaussian"])
@pytest.mark.parametrize("sensitivity", [1e-30, 1e-12, 0.3, 1e30])
@pytest.mark.parametrize("epsilon", [Fraction(1, 10**4), ONE, Fraction(10**12)])
def test_the_scale_covers_the_move_on_the_lattice(kind, sensitivity, epsilon):
    count, power = 16, 2 if kind == "gaussian" else 1
    noise = RealNoise.calibrated(kind, sensitivity, count, epsilon, MILLIONTH)
    before = np.full(count, 0.499 * noise.step)
    after = before + sensitivity / count ** (1 / power) * (1 - 1e-15)
    moves = on_lattice(after, noise.step) - on_lattice(before, noise.step)
    assert sum(int(move) ** power for move in moves) <= (noise.scale * epsilon) ** power
    assert noise.scale < 2**46


@pytest.mark.parametrize("value", [0.1, -1e9, 1e-300, 2.0**-29, 1e200, -1e308])
def test_what_is_released_is_the_exact_sum_rounded_once(value):
    noise = RealNoise.calibrated("laplace", 1e-12, 50, ONE, MILLIONTH)
    released = noise.add(np.full(50, value), SeededNoise(0).random_bytes)
    draws = noise.add(np.zeros(50), SeededNoise(0).random_bytes) / noise.step
    whole = round(Fraction(max(value, -real_noise.LARGEST)) / Fraction(noise.step))
    assert released.tolist() == [float(whole + int(draw)) * noise.step for draw in draws]


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("kind", ["laplace", "truncated", "gaussian"])
def test_the_noise_costs_what_is_charged_and_keeps_its_bound(kind):
    def release(value):
        meter = Meter(parse_budget(epsilon=1, delta=1e-6))
        if kind != "gaussian":
            meter.spend_as_epsilon(delta=kind == "truncated")
        values = np.full(20_000, value)
        return real_noise.add_noise(meter, "x", values, kind, sensitivity=3e-9, share=1, risk=0.01)

    (first, reach), (second, _) = release(1.0), release(1 + 3e-9)
    assert reach / 2 < np.abs(first - 1).max() <= reach
    found = po.audit.epsilon_from_outputs(first, second, delta=1e-6)
    if kind == "gaussian":
        assert 0.005 < found.rho <= 0.02436
    else:
        assert 0.8 < found.epsilon <= 1


@pytest.mark.parametrize(("kind", "budget"), [("gaussian", {}), ("truncated", {"delta": 1e-6})])
def test_noise_that_the_budget_does_not_pay_for_is_refused(kind, budget):
    meter = Meter(parse_budget(epsilon=1, **budget))
    with pytest.raises(ValueError, match="needs"):
        real_noise.add_noise(meter, "x", np.zeros(1), kind, sensitivity=1, share=1, risk=0.1)
