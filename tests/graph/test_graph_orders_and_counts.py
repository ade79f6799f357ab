from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linprog

import privopt as po
from privopt.data.edges.graph import read_edges
from privopt.data.edges.vertices import Vertices
from privopt.graph.mechanism import _capped_flow

pytestmark = pytest.mark.usefixtures("seeded")
STARS = np.array([(hub, 10 + 60 * hub + leaf) for hub in range(10) for leaf in range(60)])


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}, {"rho": 0.2}])
def test_hubs_come_first_by_degree(budget):
    result = po.graph.vertex_cover(STARS, n_vertices=700, method="degree", **budget)
    assert sorted(result.order) == list(range(700))
    assert sorted(result.induced_cover(STARS)) == list(range(10))
    assert result.statement.steps[-1].mechanism == ("gaussian" if "rho" in budget else "laplace")


@pytest.mark.parametrize(
    ("budget", "method"),
    [
        ({"epsilon": 1}, "greedy"),
        ({"epsilon": 1, "delta": 1e-6}, "greedy"),
        ({"rho": 0.2}, "degree"),
        ({"rho": 2}, "greedy"),
    ],
)
def test_the_budget_chooses_the_ordering(budget, method):
    result = po.graph.vertex_cover(STARS, n_vertices=700, **budget)
    assert result.method == method
    assert sorted(result.order) == list(range(700))
    assert sorted(result.induced_cover(STARS)) == list(range(10))


def test_greedy_beats_degrees_where_they_are_alike():
    edges = np.array(nx.random_regular_graph(4, 2000, 0).edges)
    greedy, degree = (
        po.graph.vertex_cover(edges, n_vertices=2000, method=method, epsilon=2).induced_cover(edges)
        for method in ("greedy", "degree")
    )
    assert len(greedy) < 0.92 * len(degree)


@pytest.mark.parametrize(("count", "epsilon"), [(1, 1), (2, 1e12), (30, 1e-4)])
def test_an_empty_graph_is_ordered(count, epsilon):
    assert sorted(po.graph.vertex_cover([], n_vertices=count, epsilon=epsilon).order) == [
        *range(count)
    ]


def test_the_weighted_draws_meet_their_ratio():
    results = [
        po.graph.vertex_cover(STARS, n_vertices=610, epsilon=4, method="gupta") for _ in range(30)
    ]
    assert results[0].ratio == pytest.approx(2 + 16 / 4, rel=0.02)
    assert np.mean([len(each.induced_cover(STARS)) for each in results]) <= 10 * results[0].ratio


def test_names_survive_saving_and_a_matrix_follows_their_listed_order(tmp_path):
    graph = nx.relabel_nodes(nx.star_graph(80), "v{}".format)
    names = sorted(graph, reverse=True)
    for edges in (graph, nx.to_scipy_sparse_array(graph, names)):
        po.graph.vertex_cover(edges, vertices=names, epsilon=2).save(tmp_path / "o.release")
        assert po.load(tmp_path / "o.release").induced_cover(graph).tolist() == ["v0"]
    with pytest.raises(po.InputError, match="named edges"):
        po.load(tmp_path / "o.release").induced_cover(edges)


def test_an_incomplete_vertex_set_is_noticed_through_noise():
    with pytest.raises(po.InputError, match="not one of the vertices"):
        po.graph.vertex_cover(STARS, n_vertices=50, epsilon=10)
    findings = po.graph.vertex_cover(STARS, n_vertices=450, epsilon=10).statement.findings
    assert "name an unknown vertex" in findings[0]
    assert not po.graph.vertex_cover(STARS, n_vertices=610, epsilon=10).statement.findings


def flow(edges, count, cap):
    return _capped_flow(read_edges(np.array(edges), Vertices(count)), cap)


@pytest.mark.parametrize("seed", range(4))
def test_the_flow_is_twice_the_best_fractional_weighting(seed):
    graph = nx.barabasi_albert_graph(40, 3, seed)
    for cap in (1, 3, 4, 7, 40):
        ends = nx.incidence_matrix(graph)
        best = linprog(-np.ones(ends.shape[1]), ends, np.full(40, cap), bounds=(0, 1))
        assert flow(graph.edges, 40, cap) == pytest.approx(-2 * best.fun)


def test_a_vertex_moves_the_flow_by_at_most_twice_the_cap():
    rng = np.random.default_rng(0)
    stars = [
        [(4, end) for end in ends] for size in range(5) for ends in combinations(range(4), size)
    ]
    spans = []
    for _ in range(8):
        rest = [pair for pair in combinations(range(4), 2) if rng.random() < 0.4]
        spans.append(np.ptp([flow(rest + star, 5, 2) for star in stars]))
    assert max(spans) == 4


def test_counts_are_covered_and_the_chosen_cap_is_useful():
    edges = np.array(nx.random_regular_graph(6, 2000, 0).edges)
    given = [
        po.graph.edge_count(edges, n_vertices=2000, max_degree=6, epsilon=1) for _ in range(100)
    ]
    assert 88 <= sum(each.capped.low <= 6000 <= each.capped.high for each in given) < 100
    chosen = [po.graph.edge_count(edges, n_vertices=2000, epsilon=1) for _ in range(9)]
    assert np.median([abs(each.estimate.value - 6000) for each in chosen]) < 150


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 0.1}])
def test_a_count_stops_if_many_vertices_are_missing(budget):
    edges = np.array(nx.random_regular_graph(6, 1000, 0).edges)
    with pytest.raises(po.UnusableDataError, match="unknown vertices"):
        po.graph.edge_count(edges, n_vertices=800, **budget)
    named = [(f"Dr {one}", f"Dr {other}") for one, other in edges]
    with pytest.raises(po.UnusableDataError, match="unknown vertices"):
        po.graph.edge_count(named, vertices=[f"Dr {each}" for each in range(800)], **budget)


def test_a_count_reports_missing_vertices_that_are_a_small_share():
    edges = np.arange(60_400).reshape(2, -1).T
    result = po.graph.edge_count(edges, n_vertices=60_000, epsilon=1)
    assert "or more unknown vertices, whose edges were dropped" in result.statement.findings[0]
