"""Inference from noisy counts."""

import numpy as np
import pytest

from privopt.cluster.partition.inference import PRIOR, CountTree, posterior_share
from privopt.cluster.partition.keys import Layout
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import occupied

LINE = Layout(np.ones(1))


def split_to(tree, depth):
    limits = np.where(np.arange(LINE.depth + 1) < depth, 0.0, np.inf)
    tree.grow(limits, 2**depth)
    return tree.cut(limits)


@pytest.mark.parametrize("measured", [-0.3, 0.0, 0.02, 0.4, 0.97, 1.1])
@pytest.mark.parametrize("deviation", [0.01, 0.1, 0.3])
def test_posterior_share_matches_a_fine_integral(measured, deviation):
    odds = 0.5 + 1.2 * np.tan(np.linspace(-np.pi / 2, np.pi / 2, 200_001))
    shares = (1 + np.tanh(odds / 2)) / 2
    misfits = (shares - measured) ** 2 / (2 * deviation**2)
    tails = np.minimum(shares, 1 - shares) < 0.01 * deviation
    weights = np.exp(misfits.min() - misfits) * np.where(tails, PRIOR.tails, 1)
    found = posterior_share(measured, deviation, 0.5, 1.2, PRIOR.tails)
    assert found == pytest.approx(np.average(shares, weights=weights), abs=0.1 * deviation)


def test_the_total_is_the_least_squares_fit_to_all_counts():
    tree = CountTree(LINE, Noisy(np.array([1000.0]), 30))
    tree.observe(split_to(tree, 1), Noisy(np.array([700.0, 340]), 10))
    tree.observe(split_to(tree, 2), Noisy(np.array([500.0, 190, 30, 290]), 5))
    deviations = np.repeat([30, 10, 5], [1, 2, 4])
    design = np.vstack([np.ones(4), np.repeat(np.eye(2), 2, axis=1), np.eye(4)])
    design /= deviations[:, None]
    fit = np.linalg.lstsq(design, [1000, 700, 340, 500, 190, 30, 290] / deviations)[0]
    assert tree.people == pytest.approx(fit.sum())
    assert tree.nodes["variance"][0] == pytest.approx(np.linalg.inv(design.T @ design).sum())
    np.testing.assert_allclose(tree.nodes["people"][split_to(tree, 2)], fit, atol=2)


def test_people_in_an_unmeasured_cell_lean_towards_a_crowd_next_door():
    tree = CountTree(LINE, Noisy(np.array([1020.0]), 1))
    tree.observe(split_to(tree, 2), Noisy(np.array([0.0, 1000, 20, 0]), 1))
    cells = split_to(tree, 3)
    near, far = tree.nodes["people"][cells][4:6]
    assert near > 5 * far
    assert near + far == pytest.approx(20, abs=2)


@pytest.mark.parametrize(("others", "kept"), [(0, False), (2, True)])
def test_a_faint_remote_cell_is_believed_only_in_company(others, kept):
    lower = np.concatenate([np.arange(10.0), np.arange(900.0, 1000)])[:, None]
    people = np.concatenate([np.full(10, 1e4), np.full(99, others), [2]])
    flags = occupied(lower, lower + 1, people, np.ones(110), Noisy(people, 1))
    assert flags[:10].all()
    assert flags[-1] == kept
