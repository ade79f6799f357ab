"""Among many equal towns, a solver picks those that the noise has flattered."""

import numpy as np

import privopt as po

TOWNS = np.stack(np.meshgrid(*[np.arange(0.5, 16)] * 2), -1).reshape(-1, 2) + 0.123
PEOPLE, DOMAIN, CHOSEN = TOWNS.repeat(400, axis=0), po.Box([0, 0], 16), 40


def test_a_plan_allows_for_its_optimism_and_bare_sites_cannot():
    held = []
    for seed in range(8):
        with po.testing.seeded_noise(seed):
            coreset = po.coreset(PEOPLE, domain=DOMAIN, epsilon=5, delta=1e-6)
        plan = coreset.solve(CHOSEN, "coverage", radius=0.8, candidates=TOWNS, exact=False)
        assert plan.cost == coreset.cost(plan, "coverage", radius=0.8)
        lows = [coreset.coverage(sites, 0.8).low for sites in (plan, plan.sites)]
        held.append(np.array(lows) <= CHOSEN / len(TOWNS))
    as_plan, as_sites = np.sum(held, axis=0)
    assert as_plan >= 7
    assert as_sites <= 3


def test_a_plan_is_like_any_other_sites_to_another_release(blobs, square):
    first, second = (po.coreset(blobs, domain=square, epsilon=1) for _ in range(2))
    plan = first.solve(7)
    assert second.cost(plan) == second.cost(plan.sites)
    assert first.compare(plan, plan) == (0, 0, 0)
