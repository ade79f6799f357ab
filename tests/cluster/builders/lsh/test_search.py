from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.builders.lsh.mechanism import Regrets, SwapCosts
from privopt.data.inputs import Owners
from privopt.data.sources.opening import open_source
from privopt.measure.metrics import DistanceTable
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
    source = open_source(table, po.Box(np.zeros(7), 1), None, Owners(None))
    totals = source.total(SwapCosts(Regrets(DistanceTable(7, None), power), chosen, 0.5)) / UNIT
    paid = np.minimum((table**power - table.min(axis=1, keepdims=True) ** power) / 0.5, 1)
    for slot, entrant in np.ndindex(k + 1, 7):
        swapped = [*chosen[:slot], *chosen[slot + 1 :], entrant]
        assert totals[slot, entrant] == pytest.approx(paid[:, swapped].min(axis=1).sum(), abs=1e-4)


@pytest.mark.parametrize("variant", ["exponential", "counts"])
@pytest.mark.parametrize("objective", ["median", "means"])
def test_the_occupied_candidates_are_chosen(variant, objective):
    with seeded_noise(0):
        choice = po.lsh.local_search(
            PEOPLE, SITES, 3, domain=BOX, objective=objective, variant=variant, rho=10
        )
    assert choice.chosen.tolist() == [1, 4, 9]
    assert sum(step.share for step in choice.statement.steps) == 1


@pytest.mark.parametrize(
    ("options", "swaps"),
    [
        ({"epsilon": 5, "variant": "exponential"}, 3),
        ({"epsilon": 0.03, "variant": "exponential"}, 0),
        ({"epsilon": 5, "rounds": 26}, 26),
    ],
)
def test_the_paper_s_variant_makes_the_swaps_that_it_can_afford(options, swaps):
    with seeded_noise(0):
        steps = po.lsh.local_search(PEOPLE, SITES, 3, domain=BOX, **options).statement.steps
    assert {step.mechanism for step in steps[1:]} == {"exponential"}
    assert sum(step.what == "swaps" for step in steps) == swaps
    assert sum(step.share for step in steps) == 1


def towns():
    """Eight towns that fill a tenth of BOX's width, and 80 candidates among them."""
    rng = np.random.default_rng(2)
    people = rng.normal(rng.uniform(4, 5, (8, 2)).repeat(600, axis=0), 0.03)
    return people, np.vstack([people[::120], rng.uniform(4, 5, (40, 2))])


@pytest.mark.parametrize(
    ("call", "epsilon", "most"),
    [
        ("default", 0.3, 1.15),
        ("exponential", 3, 1.6),
        ("table", 3, 1.6),
        ("default", 1e12, 1.1),
        ("exponential", 1e12, 1.02),
        ("table", 1e12, 1.02),
    ],
)
def test_the_choice_is_near_the_best_within_loose_bounds(call, epsilon, most):
    people, sites = towns()
    table, request = cdist(people, sites), {"objective": "means", "epsilon": epsilon}
    one_each = (table**2).reshape(8, 600, -1).sum(axis=1).min(axis=1).sum()

    def cost():
        if call == "table":
            choice = po.lsh.local_search_in_table(table, 8, bound=1e5, **request)
        else:
            options = {} if call == "default" else {"variant": call}
            choice = po.lsh.local_search(people, sites, 8, domain=BOX, **options, **request)
        return (table[:, choice.chosen].min(axis=1) ** 2).sum()

    # A random choice costs about ten times as much as the best site for each town.
    with seeded_noise(0):
        assert np.median([cost() for _ in range(5)]) < most * one_each


def test_clipped_openings_leave_little_for_swaps_to_mend():
    rng = np.random.default_rng(0)
    people = rng.normal(rng.uniform(1, 9, (16, 2)).repeat(100, axis=0), 0.15)
    sites = np.vstack([people[::20], rng.uniform(1, 9, (20, 2))])
    request = {"domain": BOX, "objective": "means", "rounds": 1, "rho": 1e6}
    with seeded_noise(0):
        choices = [po.lsh.local_search(people, sites, 16, **request).chosen for _ in range(30)]
    costs = [(cdist(people, sites[chosen]).min(axis=1) ** 2).mean() for chosen in choices]
    assert np.mean(costs) < 0.063


def test_a_swap_keeps_the_site_of_a_small_far_group():
    people = np.repeat([[1, 1], [1.2, 1], [9, 9]], [2000, 2000, 30], axis=0)
    for seed in range(5):
        with seeded_noise(seed):
            choice = po.lsh.local_search(
                people, people[[0, 2000, -1]], 2, domain=BOX, objective="means", rounds=2, rho=1e6
            )
        assert 2 in choice.chosen


@pytest.mark.parametrize("options", [{}, {"between": np.where(np.eye(3), 0, np.inf)}])
def test_an_infinite_distance_counts_as_the_bound(options):
    rows = [[np.inf, np.inf, 1], [5, 1, 5], [np.inf] * 3]
    table = np.repeat(rows, [1000, 300, 2000], axis=0)
    with seeded_noise(0):
        choice = po.lsh.local_search_in_table(table, 1, bound=60, epsilon=5, **options)
    assert choice.chosen.tolist() == [2]
    assert not choice.statement.findings
    assert "infinite distance counts as the bound" in str(choice.statement.rules)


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
        for variant in ("counts", "exponential"):
            choice = po.lsh.local_search(rows, sites, 1, domain=region, variant=variant, rho=10)
            assert choice.chosen.tolist() == [2]


@pytest.mark.parametrize("variant", ["exponential", "counts"])
@pytest.mark.parametrize(
    ("home", "sites"), [([20, 70], [[20, 65], [30, 70]]), ([179, 0], [[170, 0], [-179, 0]])]
)
def test_a_large_region_is_searched_by_distances_on_the_earth(home, sites, variant):
    world = po.Region(west=-180, south=-90, east=180, north=90)
    with seeded_noise(0):
        choice = po.lsh.local_search(
            np.tile(home, (2000, 1)), sites, 1, domain=world, variant=variant, epsilon=1
        )
    assert choice.chosen.tolist() == [1]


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
        ({"between": np.full((12, 12), np.nan)}, "12 × 12"),
        ({"between": "near"}, "12 × 12"),
        ({"between": np.ones((12, 12)), "rounds": 3}, "Give between"),
        ({"distances": [1, 2]}, "2-D array"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_spent(options, message, tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=1)
    usual = {"distances": cdist(PEOPLE, SITES), "k": 2, "bound": 15, "ledger": ledger, "share": 1}
    with pytest.raises(po.InputError, match=message):
        po.lsh.local_search_in_table(**usual | options)
    assert ledger.balance().spent == 0


def test_an_infinite_distance_in_a_text_file_counts_as_the_bound(tmp_path):
    path = tmp_path / "minutes.csv"
    path.write_text("a,b,c\n" + "inf,Infinity,1\n" * 1000 + "5,1,5\n" * 300)
    with seeded_noise(0):
        choice = po.lsh.local_search_in_table(
            path, 1, bound=60, columns=list("abc"), person=None, epsilon=5
        )
    assert choice.chosen.tolist() == [2]


@pytest.mark.parametrize("named", [True, False])
def test_a_frame_of_distances_between_candidates_is_read_by_its_labels(named):
    rng, names = np.random.default_rng(0), [f"U{at}" for at in range(12)]
    sites = rng.random((12, 2))
    table = pd.DataFrame(cdist(rng.random((3000, 2)) ** 3, sites), columns=names)
    between = pd.DataFrame(cdist(sites, sites), names, names)

    def chosen(between):
        given = {"between": between, "columns": names if named else None, "person": None}
        with seeded_noise(0):
            return po.lsh.local_search_in_table(table, 3, bound=2, epsilon=1, **given).chosen

    assert (chosen(between.iloc[::-1].sort_index(axis=1)) == chosen(between.to_numpy())).all()
    with pytest.raises(po.InputError, match="names as its index"):
        chosen(between.reset_index(drop=True))
