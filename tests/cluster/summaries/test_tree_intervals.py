"""Intervals against the raw data's answers."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.spatial import cKDTree

import privopt as po
from privopt.numerics.clustering import Effort, solve_sites

pytestmark = pytest.mark.usefixtures("seeded")
SITES = np.array([[0.3, 0.3], [0.6, 0.7]])


def towns(count):
    """Towns of very different sizes, some of them a single address."""
    rng = np.random.default_rng(0)
    town = np.minimum(rng.zipf(1.4, count), 60) - 1
    spreads = rng.choice([0, 0.01, 0.05], 60)[town, None]
    return np.clip(rng.normal(rng.uniform(0.1, 0.9, (60, 2))[town], spreads), 0, 1)


def distances(points, sites):
    return cKDTree(sites).query(points)[0]


@pytest.mark.parametrize("budget", [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 0.1}])
def test_intervals_cover_fixed_and_optimised_placements(square, budget):
    points, rng, covered = towns(8000), np.random.default_rng(1), defaultdict(list)
    for _ in range(40):
        released = po.coreset(points, domain=square, **budget)
        rival = rng.random((5, 2))
        best = solve_sites(
            released.points, released.weights, 8, power=1, rng=rng, effort=Effort(1, 1)
        )
        for name, sites in {"fixed": rng.choice(points, 3), "best": best}.items():
            true = distances(points, sites)
            answers = [
                (released.cost(sites), true),
                (released.cost(sites, "means"), true**2),
                (released.coverage(sites, 0.05), true <= 0.05),
                (released.compare(sites, rival), true - distances(points, rival)),
            ]
            for kind, (estimate, scores) in enumerate(answers):
                covered[name, kind].append(estimate.low <= scores.mean() <= estimate.high)
    assert min(np.mean(flags) for flags in covered.values()) >= 0.9


@pytest.fixture
def released(seeded, square):
    return po.coreset(towns(100_000), domain=square, epsilon=1, delta=1e-6)


def test_intervals_are_narrow_with_many_people(released):
    value, low, high = released.cost(SITES)
    assert high - low < 0.02 * value


def test_values_are_plain_weighted_means(released):
    gaps = distances(released.points, SITES)
    for estimate, scores in (
        (released.cost(SITES), gaps),
        (released.coverage(SITES, 0.2), gaps <= 0.2),
    ):
        assert estimate.value == pytest.approx(np.average(scores, weights=released.weights))


def test_comparisons_are_paired(released):
    assert tuple(released.compare(SITES, SITES)) == (0, 0, 0)
    alone, nudged = released.cost(SITES), released.compare(SITES, SITES + 0.002)
    assert 0 < nudged.high - nudged.low < (alone.high - alone.low) / 3


def test_with_nobody_the_interval_spans_the_domain(square):
    released = po.coreset(np.empty((0, 2)), domain=square, epsilon=1)
    assert released.coverage(SITES, 0.2)[1:] == (0, 1)
