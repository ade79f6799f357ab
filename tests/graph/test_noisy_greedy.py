"""The greedy ordering: each step of its proof, and the loss that its draws show."""

import math
from fractions import Fraction

import numpy as np
import pytest

from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.primitives.greedy import calibrate
from privopt.privacy.primitives.noisy_greedy import draw_greedy_order, greedy_order, stages

pytestmark = pytest.mark.usefixtures("seeded")


def by_definition(edges, noise, plan):
    """Each vertex's stage, in the order taken."""
    taken = {}

    def score(vertex, stage):
        others = [sum(edge) - vertex for edge in edges if vertex in edge]
        return noise[stage, vertex] + sum(
            UNIT - plan[taken[other]][0] if other in taken else plan[stage][0] for other in others
        )

    for stage, (_, floor) in enumerate(plan):
        while left := [vertex for vertex in range(noise.shape[1]) if vertex not in taken]:
            best = max(left, key=lambda vertex, stage=stage: score(vertex, stage))
            if score(best, stage) < floor:
                break
            taken[best] = stage
    return taken


def test_shifting_the_noise_by_one_unit_in_all_undoes_an_edge():
    rng, eighth = np.random.default_rng(0), UNIT // 8  # Coarse scores make many ties.
    plan = [(5 * eighth, 28 * eighth), (7 * eighth, 0)]
    for _ in range(300):
        edges = rng.permutation(np.argwhere(np.triu(rng.random((8, 8)) < 0.5, 1)))
        noise = rng.integers(16, size=(2, 8)) * eighth
        taken = by_definition(edges.tolist(), noise, plan)
        assert greedy_order(*edges.T, noise, plan).tolist() == list(taken)
        first, second = sorted(edges[0], key=list(taken).index)
        weight = plan[taken[first]][0]
        noise[taken[first], first] += weight
        noise[taken[second], second] += UNIT - weight
        assert list(by_definition(edges[1:].tolist(), noise, plan).items()) == list(taken.items())


@pytest.mark.parametrize("epsilon", ["1e-9", "0.99", "40", "1e12"])
def test_an_edge_never_gains_weight_by_being_covered(epsilon):
    plan = stages(Fraction(epsilon), calibrate(Fraction(epsilon))[1])
    assert all(UNIT / 2 <= weight <= UNIT for weight, _ in plan)
    assert plan[-1][1] == 0


def test_the_draws_reach_epsilon_on_both_sides_and_go_no_further():
    """Among many separate pairs, half are joined. A joined pair seldom has both ends late."""
    pairs = 400_000
    low = np.arange(0, pairs, 2)
    with open_meter("test", epsilon=1) as meter:
        order = draw_greedy_order(meter, 2 * pairs, low, low + 1, share=1)
    first, second = np.sort(np.argsort(order).reshape(2, -1, 2)).T / len(order)
    joined, apart = ((first < 0.08) & (second > 0.3) & (second < 0.7)).sum(axis=0)
    assert math.log(joined / apart) == pytest.approx(1, abs=0.06)
    joined, apart = (first > 0.8).sum(axis=0)
    assert math.log(joined / apart) == pytest.approx(-1, abs=0.06)
