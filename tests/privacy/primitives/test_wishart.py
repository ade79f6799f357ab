import numpy as np
import pytest
from meters import new_meter
from scipy import stats

import privopt as po
from privopt.privacy.noise.normals import Normals
from privopt.privacy.primitives.wishart import floor_with_noise, noisy_wishart

pytestmark = pytest.mark.usefixtures("seeded")


def release(exact, trace, epsilon):
    return noisy_wishart(new_meter(epsilon=epsilon), "", np.array(exact), trace=trace, share=1)


@pytest.mark.parametrize("bits", [3, 10, 32])
def test_the_rounding_is_that_of_the_real_numbers(bits):
    rng = np.random.default_rng(0)
    exact, normals = rng.integers(1000, size=(20, 20)), Normals((20, 42), rng.bytes, bits)
    found = floor_with_noise(exact + 7 * 2**58, 7, normals) - 2**58
    real = np.array([normals.finer(row, 8) for row in range(20)], float) / 2 ** (bits + 64)
    first, second = np.hsplit(real, 2)
    expected = np.floor(exact / 7 + first @ first.T - second @ second.T)
    assert (found == expected[np.triu_indices(20)]).all()


def test_in_one_dimension_it_is_laplace_noise():
    values = np.array([release([[0]], 1000, 0.5).values.item() for _ in range(2000)])
    # Rounded down to multiples of half the scale, which is 2.
    counts = np.histogram(values, edges := [-np.inf, *range(-6, 7), np.inf])[0]
    assert stats.chisquare(counts, 2000 * np.diff(stats.laplace.cdf(edges, scale=2))).pvalue > 0.01


def test_the_noise_is_centred_and_as_large_as_stated():
    noisy = release(np.full((200, 200), 3000), 1000, 2)
    above = noisy.values[np.triu_indices(200, 1)]
    assert (noisy.values == noisy.values.T).all()
    assert above.mean() == pytest.approx(3, abs=0.1)
    assert above.std() == pytest.approx(noisy.deviation, rel=0.02)


@pytest.mark.parametrize(("trace", "caught"), [(2000, False), (500, True)])
def test_an_audit_finds_more_than_epsilon_only_if_the_trace_is_understated(trace, caught):
    first, second = (
        np.array([release(np.full((2, 2), entry), trace, 1).values.sum() for _ in range(1500)])
        for entry in (0, 1000)
    )
    assert (po.audit.epsilon_from_outputs(first, second).epsilon > 1) == caught


def test_it_refuses_a_zcdp_meter():
    with pytest.raises(TypeError, match="pure"):
        noisy_wishart(new_meter(rho=1), "", np.zeros((1, 1), np.int64), trace=1, share=1)
