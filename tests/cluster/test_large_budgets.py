"""Accuracy must not fall as the budget grows, up to the largest that is allowed."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
HUGE = [{"epsilon": 1e7}, {"rho": 1e12}, {"epsilon": 1e12, "delta": 1e-6}]
METHODS = [("tree", 2), ("rings", 2), ("lsh", 8), ("voronoi", 8), ("voronoi", 48)]


def groups(dimension, spread):
    rng = np.random.default_rng(0)
    centers = rng.uniform(-0.6, 0.6, (5, dimension))
    rows = rng.normal(centers.repeat([2000, 1000, 500, 300, 200], axis=0), spread)
    return rows, centers, po.Box(np.full(dimension, -1), 1)


def cost(rows, sites):
    return cdist(rows, sites).min(axis=1).mean()


@pytest.mark.parametrize("budget", HUGE)
@pytest.mark.parametrize(("method", "dimension"), METHODS)
def test_separate_groups_are_found_and_their_cost_is_covered(method, dimension, budget):
    rows, centers, domain = groups(dimension, 0.05)
    request = {"domain": domain, "method": method, **budget}
    plan = po.coreset(rows, **request).solve(5)
    assert plan.cost.low <= cost(rows, plan.sites) <= plan.cost.high
    fitted = [model(5, **request).fit(rows).cluster_centers_ for model in (po.KMeans, po.KMedian)]
    for sites in (plan.sites, *fitted):
        assert cost(rows, sites) < 1.02 * cost(rows, centers)


def test_people_at_a_few_exact_places_are_released_there():
    rows, centers, domain = groups(8, 0)
    assert po.coreset(rows, domain=domain, rho=1e12).cost(centers).value < 2.5e-4
