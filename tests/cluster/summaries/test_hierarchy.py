"""The quick least squares agree with the textbook's."""

import numpy as np
import pytest

from privopt.cluster.summaries.hierarchy import Hierarchy
from privopt.numerics.estimate import multiplier

LEAVES = 12
FIRSTS = np.array([np.isin(np.arange(LEAVES), starts) for starts in ([0, 1, 4, 6, 11], [0, 6])])
OWN, COARSE = np.linspace(1, 3, LEAVES), np.array([2.0, 0.5])
NOISE = Hierarchy(OWN, FIRSTS, COARSE, offsets=4.0, laplace=False)
SUMS = [np.eye(level.sum())[level.cumsum() - 1].T for level in FIRSTS]
DESIGN = np.vstack([np.eye(LEAVES), *SUMS])
PRECISIONS = np.concatenate([OWN, np.repeat(COARSE, [5, 2])]) ** -2
COVARIANCE = np.linalg.inv(DESIGN.T * PRECISIONS @ DESIGN)


def test_the_counts_are_the_least_squares():
    measured = np.random.default_rng(0).normal(size=len(DESIGN))
    own, *coarser = np.split(measured, [LEAVES, LEAVES + 5])
    expected = COVARIANCE @ DESIGN.T @ (PRECISIONS * measured)
    assert NOISE.consistent(own, coarser) == pytest.approx(expected)


def test_the_variances_are_theirs():
    rng = np.random.default_rng(0)
    forms, members = rng.normal(size=(2, LEAVES, 3)), rng.random((4, LEAVES)) < 0.5
    counts, slopes = forms[:, :, 0], forms[:, :, 1:].reshape(2, -1)
    expected = counts @ COVARIANCE @ counts.T + 16 * slopes @ slopes.T
    assert NOISE.covariance(forms) == pytest.approx(expected)
    variances = NOISE.count_variances(*np.nonzero(members), len(members))
    assert variances == pytest.approx(np.diag(members @ COVARIANCE @ members.T))
    draws = np.array([NOISE.draw(rng) for _ in range(3000)])
    assert (members @ draws.T).var(axis=1) == pytest.approx(variances, rel=0.1)


@pytest.mark.parametrize("weights", [[1], [1, 0.3], [1, 1], [1, 0.5, 0.5], [1] * 30])
def test_a_sum_of_laplace_noise_stays_within_the_multiplier(weights):
    """By inverting the characteristic function, so that no draw is needed."""
    scales = np.array(weights) / np.linalg.norm(weights) / np.sqrt(2)
    t = np.arange(0.0005, 400, 0.001)
    function = (1 / (1 + np.outer(t, scales) ** 2)).prod(axis=1)
    assert 2 / np.pi * (np.sin(t * multiplier(True)) / t * function).sum() * 0.001 >= 0.95
