from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.lsh.metrics import DistanceTable
from privopt.cluster.lsh.search import SwapCosts
from privopt.data.inputs import open_source
from privopt.privacy.meter import UNIT
from privopt.testing import seeded_noise

BOX = po.Box([0, 0], 10)
RNG = np.random.default_rng(0)
SITES = RNG.uniform(0, 10, (12, 2))
PEOPLE = RNG.normal(SITES[[1, 4, 9]].repeat(1500, axis=0), 0.1).clip(0, 10)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("power", [1, 2])
def test_swap_costs_match_the_definition(k, power):
    table, chosen = np.random.default_rng(1).random((200, 7)), np.array([5, 0, 2][:k])
    source = open_source(table, po.Box(np.zeros(7), 1), None, None)
    totals = source.total(SwapCosts(DistanceTable(7, None), chosen, power)) / UNIT
    for slot, entrant in np.ndindex(k, 7):
        swapped = [*np.delete(chosen, slot), entrant]
        expected = (table[:, swapped].min(axis=1) ** power).sum()
        assert totals[slot, entrant] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("variant", ["exponential", "counts"])
@pytest.mark.parametrize("objective", ["median", "means"])
def test_the_occupied_candidates_are_chosen(variant, objective):
    with seeded_noise(0):
        choice = po.lsh.local_search(
            PEOPLE, SITES, 3, domain=BOX, objective=objective, variant=variant, rho=10
        )
    assert choice.chosen.tolist() == [1, 4, 9]
    assert sum(step.share for step in choice.statement.steps) == 1


def test_the_paper_s_variant_takes_k_log_n_swaps_and_one_last_choice():
    with seeded_noise(0):
        steps = po.lsh.local_search(PEOPLE, SITES, 3, domain=BOX, epsilon=5).statement.steps
    assert [step.mechanism for step in steps[1:]] == ["exponential"] * (26 + 1)


@pytest.mark.parametrize("variant", ["exponential", "counts"])
def test_a_table_serves_a_metric_that_is_not_euclidean(variant):
    stops = np.arange(12)
    ring = np.minimum((stops[:, None] - stops) % 12, (stops - stops[:, None]) % 12)
    table = ring[np.repeat([11, 0, 1, 6], [900, 300, 900, 2000])]
    best = min(table[:, pair].min(axis=1).sum() for pair in combinations(stops, 2))
    options = {"between": ring} if variant == "counts" else {}
    with seeded_noise(0):
        choice = po.lsh.local_search_in_table(table, 2, bound=6, variant=variant, rho=1, **options)
    assert table[:, choice.chosen].min(axis=1).sum() == best
    assert "12 candidates" in choice.statement.public[0]


def test_a_frequent_traveller_counts_once_in_a_table():
    frame = pd.DataFrame({"who": [0] * 500 + list(range(1, 101)), "a": [0] * 500 + [9] * 100})
    frame["b"] = 9 - frame["a"]
    with seeded_noise(0):
        choice = po.lsh.local_search_in_table(
            frame, 1, bound=9, columns=["a", "b"], person="who", epsilon=5
        )
    assert choice.chosen.tolist() == [1]


def test_candidates_may_lie_across_the_antimeridian_or_outside():
    region = po.Region(west=179, south=60, east=-179, north=61)
    sites = [[179.2, 60.5], [-179.4, 60.5], [-178.9, 60.5], [-170, 60.5]]
    rows = np.tile([-179.05, 60.5], (2000, 1))
    with seeded_noise(0):
        assert po.lsh.local_search(rows, sites, 1, domain=region, rho=10).chosen.tolist() == [2]


def test_every_candidate_can_be_chosen():
    for variant in ("exponential", "counts"):
        choice = po.lsh.local_search(PEOPLE[:9], SITES[:2], 2, domain=BOX, variant=variant, rho=1)
        assert choice.chosen.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 13}, "only 12 candidates"),
        ({"objective": "center"}, "objective must be"),
        ({"variant": "greedy"}, "variant must be"),
        ({"rounds": 0}, "rounds must be"),
        ({"bound": 0}, "bound must be"),
        ({"variant": "counts"}, "Give between"),
        ({"variant": "counts", "between": np.ones((3, 3))}, "12 × 12"),
        ({"distances": [1, 2]}, "2-D array"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_spent(options, message, tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=1)
    usual = {"distances": cdist(PEOPLE, SITES), "k": 2, "bound": 15, "ledger": ledger, "share": 1}
    with pytest.raises(po.InputError, match=message):
        po.lsh.local_search_in_table(**usual | options)
    assert ledger.balance().spent == 0
