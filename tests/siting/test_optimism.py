"""Among many equal towns, a solver picks those that the noise has flattered."""

from dataclasses import replace

import numpy as np
import pytest
from districts import centres, residents

import privopt as po
from privopt.siting.search import discrete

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


@pytest.fixture(scope="module")
def by_zone():
    zones = po.Zones(centres(10), id="code")
    with po.testing.seeded_noise(0):
        return po.coreset(residents(side=10), person="id", domain=zones, zone="code", epsilon=1)


@pytest.mark.parametrize("elsewhere", [np.inf, 9], ids=["no route", "a long route"])
def test_a_plan_among_equal_zones_holds_the_truth(by_zone, monkeypatch, elsewhere):
    """Each site is near only its own zone, so the three with the most noise are chosen."""
    monkeypatch.setattr(discrete, "MAX_SHAKES", 0)
    summary, rng, held = by_zone.summary, np.random.default_rng(0), []
    travel = np.where(np.eye(100), 1, elsewhere)
    options = {"candidates": summary.domain.points, "travel": travel}
    for _ in range(100):
        counts = rng.laplace(50, summary.deviation / 2**0.5, (1, 100))
        coreset = po.Coreset(replace(summary, counts=counts), None, None)
        plan = coreset.solve(3, "coverage", radius=2, exact=False, **options)
        held.append([plan.cost.high >= 0.97, np.mean(plan.loads.low[1:] <= 50)])
    assert np.mean(held, axis=0).min() >= 0.93


def test_new_sites_alone_and_views_get_the_allowance_too(by_zone):
    plan = by_zone.solve(6, existing=[[10.1, 50.1]])
    unaware = po.Coreset(by_zone.summary, None, None)
    assert by_zone.cost(plan.all_sites) == plan.cost != unaware.cost(plan.all_sites)
    assert by_zone.cost(plan.sites) != unaware.cost(plan.sites)
    south = (10, 50, 11, 50.5)
    assert by_zone.within(south).cost(plan.all_sites) == by_zone.within(south).cost(plan)
    assert by_zone.within(south).cost(plan) != unaware.within(south).cost(plan.all_sites)
