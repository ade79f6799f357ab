"""Among many equal towns, a solver picks those that the noise has flattered."""

import numpy as np

import privopt as po

TOWNS = np.stack(np.meshgrid(*[np.arange(0.5, 16)] * 2), -1).reshape(-1, 2) + 0.123
PEOPLE, DOMAIN, CHOSEN = TOWNS.repeat(400, axis=0), po.Box([0, 0], 16), 40


def test_a_plan_allows_for_its_optimism_and_so_do_its_bare_sites():
    held = []
    for seed in range(8):
        with po.testing.seeded_noise(seed):
            coreset = po.coreset(PEOPLE, domain=DOMAIN, epsilon=5, delta=1e-6)
        plan = coreset.solve(CHOSEN, "coverage", radius=0.8, candidates=TOWNS, exact=False)
        assert plan.cost == coreset.cost(plan, "coverage", radius=0.8)
        assert coreset.coverage(plan.sites[::-1], 0.8) == coreset.coverage(plan, 0.8)
        unaware = po.Coreset(coreset.summary, coreset.statement, None)
        lows = [each.coverage(plan.sites, 0.8).low for each in (coreset, unaware)]
        held.append(np.array(lows) <= CHOSEN / len(TOWNS))
    allowing, not_allowing = np.sum(held, axis=0)
    assert allowing >= 7
    assert not_allowing <= 3


def test_a_plan_is_like_any_other_sites_to_another_release(blobs, square):
    first, second = (po.coreset(blobs, domain=square, epsilon=1) for _ in range(2))
    plan = first.solve(7)
    assert second.cost(plan) == second.cost(plan.sites)
    assert first.compare(plan, plan) == (0, 0, 0)
