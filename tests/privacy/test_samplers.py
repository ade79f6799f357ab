import io
import math

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import stats

from privopt.privacy.noise import samplers
from privopt.privacy.noise.samplers import (
    MAX_SCALE,
    discrete_gaussian,
    discrete_laplace,
    exponential_choice,
)
from privopt.privacy.noise.source import NoiseSource
from privopt.privacy.statement import Step

LOG_MASS = {
    discrete_gaussian: lambda x: -(x**2) / 2,
    discrete_laplace: lambda x: -abs(x),
}
both = pytest.mark.parametrize("sample", LOG_MASS, ids=["gaussian", "laplace"])


@pytest.fixture
def random_bytes():
    return np.random.default_rng(0).bytes


def fit(counts, log_masses):
    """The chi-square p-value, with the rare outcomes pooled into one."""
    expected = np.exp(log_masses) * counts.sum() / np.exp(log_masses).sum()
    rare = expected < 30
    bins = np.unique(np.where(rare, -1, np.arange(len(counts))), return_inverse=True)[1]
    return stats.chisquare(np.bincount(bins, counts), np.bincount(bins, expected)).pvalue


@both
@pytest.mark.parametrize("scale", [1, 2, 3, 7, 128, 257])
def test_draws_follow_the_exact_distribution(sample, scale, random_bytes):
    support = np.arange(-30 * scale, 30 * scale + 1)
    counts = np.bincount(sample(scale, 300_000, random_bytes) - support[0], minlength=len(support))
    assert fit(counts, LOG_MASS[sample](support / scale)) > 1e-3
    assert fit(counts, LOG_MASS[sample](support / scale / 1.06)) < 1e-6


@both
@pytest.mark.parametrize("scale", [2**24 + 1, 10**12, MAX_SCALE - 1, MAX_SCALE])
def test_large_scales_are_right_in_their_high_and_low_bits(sample, scale, random_bytes):
    draws = sample(scale, 50_000, random_bytes)
    limit = stats.norm if sample is discrete_gaussian else stats.laplace
    assert stats.kstest(draws / scale, limit.cdf).pvalue > 1e-3
    assert stats.chisquare(np.bincount(draws % 256)).pvalue > 1e-3
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4 / math.sqrt(len(draws))


@both
@pytest.mark.parametrize("scale", [0, -1, MAX_SCALE + 1])
def test_a_scale_out_of_range_is_refused(sample, scale, random_bytes):
    with pytest.raises(OverflowError, match="out of range"):
        sample(scale, 1, random_bytes)


@both
def test_draws_agree_with_opendp(sample, random_bytes):
    dp.enable_features("contrib")
    vectors = dp.vector_domain(dp.atom_domain(T="i64"))
    if sample is discrete_gaussian:
        theirs = dp.m.make_gaussian(vectors, dp.l2_distance(T="i64"), scale=2.0)
    else:
        theirs = dp.m.make_laplace(vectors, dp.l1_distance(T="i64"), scale=2.0)
    pair = theirs([0] * 15_000), sample(2, 100_000, random_bytes)
    table = [np.bincount(np.clip(draws, -5, 5) + 5) for draws in pair]
    # OpenDP takes no seed, so the threshold is one that chance does not reach.
    assert stats.chi2_contingency(table).pvalue > 1e-9


@pytest.mark.parametrize(
    ("scores", "scale"),
    [([0, 1], 1), ([5, 5, 5], 2), ([-9, 0, 3, 4, 11], 4), ([2**61, 2**61 - 2**52], MAX_SCALE)],
)
def test_selection_follows_the_exponential_mechanism(scores, scale, random_bytes):
    scores = np.array(scores)
    counts = np.bincount(exponential_choice(scores, scale, 100_000, random_bytes))
    assert fit(counts, (scores - scores.max()) / scale) > 1e-3


def test_selection_copes_with_one_option_and_with_huge_gaps(random_bytes):
    assert not exponential_choice(np.array([7]), 1, 10, random_bytes).any()
    assert exponential_choice(np.array([1 - 2**62, 2**62 - 1]), 1, 100, random_bytes).all()


@pytest.mark.parametrize(
    "sample",
    [*LOG_MASS, lambda *arguments: exponential_choice(np.arange(9) * 400, *arguments)],
    ids=["gaussian", "laplace", "selection"],
)
def test_running_out_of_bytes_changes_no_draw(sample, random_bytes, monkeypatch):
    stream = random_bytes(10**6)
    plentiful = sample(1000, 2000, io.BytesIO(stream).read)
    monkeypatch.setattr(samplers, "MAX_POOL", 1)
    assert np.array_equal(sample(1000, 2000, io.BytesIO(stream).read), plentiful)


def test_forked_processes_draw_different_noise(forks):
    source, results = NoiseSource(), forks.SimpleQueue()

    def draw():
        step = Step("zeros", "gaussian", 1, 2**40, 1.0)
        results.put((*source.answer(step, np.zeros(4, np.int64)).tolist(), source.public_seed()))

    draw()
    for _ in range(3):
        child = forks.Process(target=draw)
        child.start()
        child.join()
        assert child.exitcode == 0
    draw()
    assert len({value for _ in range(5) for value in results.get()}) == 25
