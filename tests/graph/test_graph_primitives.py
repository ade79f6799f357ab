"""The four primitives, against their exact distributions."""

import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats

import privopt as po
from privopt.privacy.meter import open_meter
from privopt.privacy.primitives import flips, high_pass, neighbour_counts, vertex_order

pytestmark = pytest.mark.usefixtures("seeded")


def chance_of_order(order, edges, epsilon):
    chance, bonuses = 1.0, vertex_order.base_weights(len(order), epsilon) / vertex_order.EDGE
    for at, vertex in enumerate(order):
        live = [edge for edge in edges if set(edge) <= set(order[at:])]
        mine = sum(vertex in edge for edge in live) + bonuses[at]
        chance *= mine / (2 * len(live) + (len(order) - at) * bonuses[at])
    return chance


@pytest.mark.parametrize("epsilon", [Fraction(1, 2), Fraction(8)])
def test_no_ordering_of_four_vertices_loses_more_than_epsilon(epsilon):
    pairs = list(combinations(range(4), 2))
    graphs = [frozenset(edges) for size in range(7) for edges in combinations(pairs, size)]
    logs = {
        edges: np.log([chance_of_order(order, edges, epsilon) for order in permutations(range(4))])
        for edges in graphs
    }
    loss = max(abs(logs[edges | {pair}] - logs[edges]).max() for edges in graphs for pair in pairs)
    assert epsilon / 10 < loss <= epsilon


def test_orderings_are_drawn_with_those_chances():
    edges, drawn = [(0, 1), (0, 2), (1, 2), (0, 3)], Counter()
    for _ in range(3000):
        with open_meter("test", epsilon=8) as meter:
            drawn[*vertex_order.draw_vertex_order(meter, 4, *np.transpose(edges), share=1)] += 1
    orders = list(permutations(range(4)))
    expected = [3000 * chance_of_order(order, edges, 8) for order in orders]
    assert stats.chisquare([drawn[order] for order in orders], expected).pvalue > 0.001


@pytest.mark.parametrize("epsilon", ["1e-6", "0.99", "5", "30", "1e5"])
def test_the_chance_of_a_flip_rounds_up(epsilon):
    tickets = flips.flipping_tickets(Fraction(epsilon))
    exact = flips.TICKETS / (1 + Decimal(epsilon).exp())
    assert exact <= tickets < exact + 2


def test_bits_flip_at_that_chance():
    with open_meter("test", epsilon=1) as meter:
        bits, chance = flips.flip_bits(meter, 200_003, np.arange(0, 200_003, 2), share=1)
    assert chance == pytest.approx(1 / (1 + math.e))
    assert [bits[1::2].mean(), 1 - bits[::2].mean()] == pytest.approx([chance] * 2, abs=0.005)


@pytest.mark.parametrize("scale", [1, 3, 500])
def test_the_threshold_is_the_least_that_meets_delta(scale):
    start, noise = high_pass.tail_start(scale, Fraction(1, 10**6)), stats.dlaplace(1 / scale)
    assert noise.sf(start - 1) <= 1e-6 < noise.sf(start - 2)


def test_a_new_entry_survives_with_chance_delta_and_shows_no_order():
    keys = np.arange(100_000)[::-1]
    with open_meter("test", epsilon=1, delta=0.02) as meter:
        meter.spend_as_epsilon(delta=True)
        sizes = np.where(keys < 10_000, 50 * 256, 256)
        kept, values, _, _ = high_pass.high_pass(meter, keys, sizes, unit=256, share=1)
    assert (kept >= 10_000).sum() / 90_000 == pytest.approx(0.02, abs=0.002)
    assert values[kept < 10_000].std() == pytest.approx(math.sqrt(2), rel=0.05)
    assert (np.diff(kept) > 0).all()


def counts_of(edges, choose):
    with po.testing.seeded_noise(1), open_meter("test", epsilon=1) as meter:
        return neighbour_counts.earlier_neighbour_counts(
            meter,
            tuple(np.transpose(edges)),
            np.full(len(edges), 64),
            unit=64,
            groups=np.zeros(2000, np.int64),
            n_groups=3,
            batches=np.array([0, 2, 5, 2000]),
            choose=choose,
            share=1,
        )[0]


@pytest.mark.parametrize(("edge", "cell"), [((9, 3), [9, 2]), ((2, 4), [4, 0]), ((0, 3), [3, 1])])
def test_given_the_groups_an_edge_moves_one_noisy_count_by_one(edge, cell):
    seen = []

    def choose(first, counts):
        seen.append(counts)
        return np.full(len(counts), {0: 1, 2: 2, 5: 0}[first])

    edges = [(0, 1), (1, 7), (3, 8)]
    before, after = counts_of(edges, choose), counts_of([*edges, edge], choose)
    assert np.argwhere(before != after).tolist() == [cell]
    assert (after - before).sum() == 1
    assert np.array_equal(np.vstack(seen[:3]), before)
    assert before.std() == pytest.approx(math.sqrt(2), rel=0.05)
