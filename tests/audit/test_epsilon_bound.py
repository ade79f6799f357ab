from dataclasses import dataclass

import numpy as np
import pytest

import privopt as po
from privopt.privacy.exact import Exact
from privopt.privacy.meter import open_meter


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("budget", "measure"), [({"epsilon": 1}, "epsilon"), ({"rho": 0.1}, "rho")]
)
def test_our_noise_passes_and_half_of_it_is_caught(seeded, budget, measure):
    def noisy(count):
        with open_meter("test", **budget) as meter:
            return meter.noisy("count", Exact.proved(np.full(20_000, count), l1=8), share=1).values

    def bound(change):
        """Every cell is a run. Twice the declared change is the same as half the noise."""
        return getattr(po.audit.epsilon_from_outputs(noisy(0), noisy(change)), measure)

    assert budget[measure] / 3 < bound(8) <= budget[measure] < bound(16)


def test_the_bound_keeps_its_confidence_when_there_is_much_to_overfit(generator):
    bounds = [
        po.audit.epsilon_from_outputs(*generator.normal(size=(2, 200, 10)), confidence=0.8)
        for _ in range(30)
    ]
    assert sum(bound.epsilon > 0 for bound in bounds) <= 6


@dataclass
class Nested:
    parts: dict


@pytest.mark.parametrize(
    "shape",
    [
        bool,
        lambda bit: "yes" if bit else None,
        lambda bit: {("a", 1), bit},
        lambda bit: np.zeros(1 + bit),
        lambda bit: [np.inf, np.nan if bit else 1e300],
        lambda bit: Nested({"order": np.array(["a", "b"][:: 1 if bit else -1])}),
    ],
)
def test_randomised_response_is_measured_in_any_form(generator, shape):
    def respond(bit):
        return shape(int(bit != (generator.random() < 1 / (1 + np.e**2))))

    assert 1.3 < po.audit.epsilon(respond, 0, 1, runs=700).epsilon <= 2


@pytest.mark.parametrize(
    "hide",
    [
        lambda bit, noise: noise[:, :1] * 1000 + noise[:, 1:3] * 0.2 + [bit, 0],
        lambda bit, noise: (
            np.c_[noise[:, :1], np.abs(noise[:, 1:2]) * np.sign(noise[:, :1])] * [1, 2 * bit - 1]
        ),
        lambda bit, noise: noise * (1 + bit),
    ],
    ids=["shared noise", "matching signs", "variance"],
)
def test_a_leak_spread_over_a_vector_is_found(generator, hide):
    first, second = (hide(bit, generator.normal(size=(2000, 12))) for bit in (0, 1))
    assert po.audit.epsilon_from_outputs(first, second).epsilon > 3


def test_delta_excuses_a_rare_failure(generator):
    first, second = np.zeros(20_000), generator.random(20_000) < 0.01
    assert po.audit.epsilon_from_outputs(first, second).epsilon > 2.5
    assert po.audit.epsilon_from_outputs(first, second, delta=0.01).epsilon == 0


def test_a_mechanism_without_noise_reaches_the_ceiling_even_if_it_reuses_its_array():
    buffer = np.zeros(1)
    bound = po.audit.epsilon(lambda value: np.add(value, 0, out=buffer), 0, 1, runs=200)
    least = 0.025 ** (1 / 100)
    assert bound.epsilon == bound.ceiling == pytest.approx(np.log(least / (1 - least)))
    assert sorted(bound.hits) == [0, 100]


def test_runs_that_share_their_seeds_are_no_leak(generator):
    outputs = generator.normal(size=(1000, 30))
    assert po.audit.epsilon_from_outputs(outputs, outputs).epsilon == 0
    labels = generator.integers(3000, size=(8000, 1)) * [1, -1]
    assert po.audit.epsilon_from_outputs(labels, labels).epsilon == 0


def test_sorted_outputs_are_no_leak(generator):
    first, second = np.sort(generator.normal(size=(2, 2000)))
    assert po.audit.epsilon_from_outputs(first, second[::-1]).epsilon == 0


@pytest.mark.parametrize(
    ("mechanism", "asked", "message"),
    [
        (lambda _: object(), {}, "type object"),
        (lambda _: np.zeros(10**5), {}, "fewer runs"),
        (float, {"runs": 5}, "at least 20"),
        (float, {"confidence": 95}, "such as 0.95"),
        (float, {"delta": 1}, "delta"),
        ([1, 2], {}, "epsilon_from_outputs"),
    ],
)
def test_refusals(mechanism, asked, message):
    with pytest.raises(po.InputError, match=message):
        po.audit.epsilon(mechanism, 0, 1, **asked)
