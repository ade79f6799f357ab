from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po
from privopt.audit.leaks import _measure
from privopt.audit.optima import planted_graph, planted_points

STAR = [(0, 1), (0, 2), (0, 3)]
LINE = np.array([[0.0], [1], [2]])


def networkx_cover(edges, _):
    return nx.approximation.min_weighted_vertex_cover(nx.Graph(edges.tolist()))


def hubs(edges, _):
    """Optimal on the graphs here, so it leaks nothing."""
    names, degrees = np.unique(edges, return_counts=True)
    return names[degrees > 2]


def best_centers(points, k, cost=np.max):
    """Optimal for LINE with far points: all but two points are centres."""
    distances = cdist(points, points)
    close = np.flatnonzero(np.sort(distances)[:, 1] < 2)
    choices = [np.setdiff1d(range(len(points)), out) for out in combinations(close, 2)]
    assert len(choices[0]) == k
    return min(choices, key=lambda chosen: cost(distances[chosen].min(axis=0)))


def test_networkx_leaks_and_ours_stays_within_its_bits():
    def ours(edges, count):
        return po.leakage.vertex_cover(edges, n_vertices=count, bits=5)

    assert po.audit.vertex_cover_leak(networkx_cover, runs=200).bits > 7
    assert 0 < po.audit.vertex_cover_leak(ours, runs=200).bits <= 5


def test_an_exact_solver_leaks_nothing():
    leak = po.audit.vertex_cover_leak(hubs, runs=50)
    assert (leak.bits, leak.recovered, leak.closeness, leak.exact) == (0, 1, 1, 1)


def test_randomness_is_not_taken_for_a_leak_and_does_not_hide_one():
    generator = np.random.default_rng(0)

    def padded(solver):
        return lambda edges, n: [*solver(edges, n), *generator.integers(n, size=5).tolist()]

    honest = po.audit.vertex_cover_leak(padded(hubs), runs=200)
    assert (honest.deterministic, honest.bits) == (False, 0)
    assert po.audit.vertex_cover_leak(padded(networkx_cover), runs=200).bits > 4


def test_a_coin_that_repeats_by_luck_is_not_taken_for_a_leak():
    generator = np.random.default_rng(0)

    def draw():
        return lambda: ((int(generator.integers(2)),), np.ones(1, bool))

    leaks = [_measure(draw, np.ones(1, bool), 2, 0.95, generator) for _ in range(400)]
    assert np.mean([leak.bits > 0 for leak in leaks]) <= 0.05


@pytest.mark.parametrize(("objective", "cost"), [("center", np.max), ("median", np.mean)])
@pytest.mark.parametrize("output", ["indices", "coordinates"])
def test_gonzalez_leaks_and_an_exact_clustering_does_not(objective, cost, output):
    def exact(points, k):
        chosen = best_centers(points, k, cost)
        return chosen if output == "indices" else points[chosen]

    def greedy(points, k):
        return po.leakage.k_center(points, k, output=output)

    asked = {"objective": objective, "output": output, "runs": 16}
    leak = po.audit.clustering_leak(exact, LINE, 1, **asked)
    assert (leak.bits, leak.exact) == (0, 1)
    assert po.audit.clustering_leak(greedy, **asked).bits > 3


def test_expand_keeps_old_distances_and_puts_new_points_far_off():
    points = planted_points()[0] + 1e9
    old = cdist(points, points)
    grown = po.audit.expand(points, 7, 5)
    for new in cdist(grown, grown), po.audit.expand(old, 7, 5, metric="precomputed"):
        assert np.array_equal(new[:18, :18], old)
        assert all(new[far, :far].min() >= 7 * old.max() for far in range(18, 23))
        assert (new[:, None] <= new[:, :, None] + new + 1e-6).all()


def test_embedding_renames_the_same_graph():
    edges, count = planted_graph()
    renamed, names = po.audit.embed(edges, count, 10**6, seed=0)
    assert len(set(names)) == count
    assert renamed.tolist() == sorted(map(sorted, names[edges].tolist()))


@pytest.mark.parametrize(
    ("figure", "exponent", "size"),
    [
        ("unique_vertex_cover", 1, 16**2),
        ("unique_vertex_cover", 0.5, 16**4),
        ("close_to_vertex_cover", 0.5, 400**2),
    ],
)
def test_a_loose_cover_that_leaks_nothing_gives_up_the_optimum(figure, exponent, size):
    def loose(edges, count):
        assert count == size
        return np.r_[hubs(edges, count), np.arange(int(count ** (1 - exponent)) - 1)]

    run = getattr(po.audit, figure)
    found = [run(loose, STAR, 4, exponent=exponent, seed=seed).tolist() for seed in range(20)]
    assert found.count([0]) >= 15


def test_figure_2_pulls_back_the_optimum():
    assert po.audit.close_to_unique_k_center(best_centers, LINE, 1, seed=0).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: po.audit.vertex_cover_leak(hubs, [(0, 1)], 2), "more than one optimal"),
        (lambda: po.audit.vertex_cover_leak(lambda *_: []), "uncovered"),
        (lambda: po.audit.vertex_cover_leak(lambda _, n: np.ones(n, bool)), "not a mask"),
        (lambda: po.audit.clustering_leak(best_centers, [0, 1], 1), "more than one optimal"),
        (lambda: po.audit.clustering_leak(lambda p, k: p[:k]), "must return indices"),
        (lambda: po.audit.clustering_leak(lambda p, _: range(len(p))), "when asked for"),
        (lambda: po.audit.clustering_leak(lambda p, k: p[:k] + 1, output="coordinates"), "exactly"),
        (lambda: po.audit.unique_vertex_cover(hubs, STAR, 4, exponent=0.01), "larger exponent"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(po.InputError, match=message):
        call()
