import numpy as np
import pytest
from scipy import stats

from privopt.privacy.noise.normals import BLOCK, Normals


@pytest.mark.parametrize("bits", [3, 32])
def test_they_are_standard_normal(bits):
    # With few bits the rejection step matters: without it, magnitudes are 5% too large.
    normals = Normals((1, BLOCK + 5000), np.random.default_rng(0).bytes, bits)
    values = np.array(normals.finer(0, 1), float) / 2 ** (bits + 8)
    assert stats.kstest(values, "norm").pvalue > 0.001
    assert np.abs(values).mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.006)


def test_a_fraction_is_kept_with_the_chance_that_the_proof_needs():
    normals, k, count = Normals((1, 1), np.random.default_rng(0).bytes, bits=1), 3, 6000
    # Here the first coin is certain, as k + 1 is σ².
    kept = [place for place in range(1, count + 1) if normals._keep(place, k)]
    fractions = [int.from_bytes(normals._digits(place, 2)) / 2**16 for place in kept]
    mass = stats.norm.sf(k / 2) - stats.norm.sf((k + 1) / 2)
    assert stats.binomtest(len(kept), count, 2 * mass / stats.norm.pdf(k / 2)).pvalue > 0.001
    assert stats.kstest(fractions, stats.truncnorm(k / 2, (k + 1) / 2, -k, 2).cdf).pvalue > 0.001


def test_more_digits_never_change_earlier_ones():
    normals = Normals((2, 200), np.random.default_rng(0).bytes, bits=3)
    short, long = np.array(normals.finer(1, 1)), np.array(normals.finer(1, 3))
    assert (np.trunc(long / 2**16) == short).all()
    assert (np.trunc(long / 2**24) == normals.rough[1] * 8).all()
