"""Every graph mechanism, under both kinds of noise."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po

N = 60
RNG = np.random.default_rng(0)
# The last two vertices have no edges.
PAIRS = np.argwhere(np.triu(RNG.random((N - 2, N - 2)) < 0.6, 1))
WEIGHTED = np.column_stack([PAIRS, RNG.uniform(0.1, 12, len(PAIRS)).round(2)])
BUDGETS = {"pure": {"epsilon": 2}, "zcdp": {"rho": 2}, "delta": {"epsilon": 2, "delta": 1e-6}}
SIDES = np.column_stack([RNG.random((900, N - 2)) < 0.5, np.tile([True, False], (900, 1))])
CALLS = {
    "greedy": po.graph.vertex_cover,
    "degree": partial(po.graph.vertex_cover, method="degree"),
    "gupta": partial(po.graph.vertex_cover, method="gupta"),
    "auto": po.graph.cuts,
    "flips": partial(po.graph.cuts, method="flips"),
    "pairs": partial(po.graph.cuts, method="pairs"),
    "blocks": partial(po.graph.cuts, method="blocks"),
    "projection": partial(po.graph.cuts, method="projection"),
    "listed": partial(po.graph.cuts, method="weights", sides=SIDES[:5]),
    "rounds": partial(po.graph.cuts, method="weights", sides=SIDES),
}


def check_cost(run, budget):
    statement = run.result.statement
    costs = [cost_of(step, pure=statement.rho is None) for step in statement.steps]
    assert 0.97 * 2 <= sum(costs) <= 2
    assert (statement.rho is None) == ("epsilon" in budget)


@pytest.mark.parametrize("budget", ["pure", "zcdp"])
@pytest.mark.parametrize("name", CALLS)
def test_an_edge_is_hidden(name, budget):
    mechanism = partial(CALLS[name], n_vertices=N, **BUDGETS[budget])
    added = np.vstack([PAIRS, [[N - 2, N - 1], [N - 1, N - 2]] * 3])
    stray = np.vstack([PAIRS, [[0, N], [N, 0]]])
    original = audit(mechanism, PAIRS, stray)
    assert check_sensitivity(original, replay(mechanism, added, original)) > 0.99
    check_cost(original, BUDGETS[budget])


@pytest.mark.parametrize(
    ("method", "budget"),
    [("filter", "delta"), ("auto", "delta")]
    + [(method, kind) for method in ("pairs", "blocks", "projection") for kind in ("pure", "zcdp")],
)
def test_a_unit_of_weight_is_hidden(method, budget):
    options = {"n_vertices": N, "weighted": True, "method": method, **BUDGETS[budget]}
    heavier, added = WEIGHTED.copy(), np.vstack([WEIGHTED, [[N - 2, N - 1, 1], [N - 1, N - 2, 1]]])
    heavier[0, 2] += 1
    check_cost(audit(partial(po.graph.cuts, **options), WEIGHTED, heavier, added), options)


@pytest.mark.parametrize("budget", ["pure", "zcdp"])
@pytest.mark.parametrize("inside", [0.9, 0], ids=["communities", "none"])
def test_blocks_are_kept_only_if_they_are_communities(inside, budget, seeded):
    graph = nx.planted_partition_graph(4, 100, inside, 0.01 if inside else 0.6, seed=0)
    edges = np.array(graph.edges)
    mechanism = partial(po.graph.cuts, n_vertices=400, method="blocks", **BUDGETS[budget])
    original = audit(mechanism, edges, edges[1:])
    assert "the weight between blocks" in str(original.result.statement.steps)
    assert (original.result.links.shape[1] > 1) == bool(inside)
    check_cost(original, BUDGETS[budget])


@pytest.mark.parametrize("budget", ["pure", "zcdp"])
def test_a_sparse_graph_gets_degrees_alone(budget):
    mechanism = partial(po.graph.cuts, n_vertices=2000, method="blocks", **BUDGETS[budget])
    original = audit(mechanism, PAIRS[:0], PAIRS[:1])
    assert original.result.links.shape[1] == 1
    check_cost(original, BUDGETS[budget])


@pytest.mark.parametrize("budget", ["pure", "zcdp"])
@pytest.mark.parametrize("cap", [None, 4])
def test_a_vertex_is_hidden_in_the_count(budget, cap):
    mechanism = partial(po.graph.edge_count, n_vertices=N, max_degree=cap, **BUDGETS[budget])
    hub = np.column_stack([np.arange(N - 1), np.full(N - 1, N - 1)])
    for rest in (PAIRS, PAIRS[:0]):
        original = record(mechanism, rest)
        used = check_sensitivity(original, replay(mechanism, np.vstack([rest, hub]), original))
    assert used > 0.95
    check_cost(original, BUDGETS[budget])


@pytest.mark.parametrize("budget", [{"epsilon": 40}, {"rho": 40}])
def test_a_vertex_is_hidden_in_the_test_of_the_cap(budget):
    mechanism = partial(po.graph.edge_count, n_vertices=N, max_degree=4, **budget)
    assert audit(mechanism, [], [(0, end) for end in range(N)]).result.complete


@pytest.mark.parametrize("cap", [None, 100])
@pytest.mark.parametrize("budget", [{"epsilon": 0.1}, {"epsilon": 40}, {"rho": 2}])
def test_a_count_hides_how_many_vertices_were_read_off_the_edges(budget, cap):
    def mechanism(edges):
        return po.graph.edge_count(edges, vertices=np.unique(edges), max_degree=cap, **budget)

    pairs = [(0, 1), (1, 2)]
    audit(mechanism, pairs, pairs + [(3, leaf) for leaf in range(4, 900)])


@pytest.mark.parametrize("budget", ["pure", "zcdp"])
def test_a_weight_near_the_cap_is_hidden(budget):
    mechanism = partial(po.graph.cuts, n_vertices=N, weighted=True, **BUDGETS[budget])
    audit(mechanism, [(0, 1, 2**36 - 2**30)], [(0, 1, 2**36 - 2**30 + 1)])


def test_a_weight_that_turns_negative_is_hidden():
    mechanism = partial(po.graph.cuts, n_vertices=N, weighted=True, epsilon=2, delta=1e-6)
    audit(mechanism, [(0, 1, 0.99)], [(0, 1, -0.01)])


@pytest.mark.parametrize("hub", [N - 1, 500], ids=["public", "unknown"])
@pytest.mark.parametrize("line", ["{},{}", "{1}.0;0{0}", "{} {}"])
def test_a_vertex_is_hidden_among_the_dropped_rows(hub, line, tmp_path):
    def mechanism(ends):
        lines = [line.format(hub, end) for end in ends] + ["0,1"] * 200 + ["2,600", "601,602"]
        (tmp_path / "edges.txt").write_text("\n".join(lines))
        return po.graph.edge_count(tmp_path / "edges.txt", n_vertices=N, epsilon=2)

    audit(mechanism, [], range(2 * N))


@pytest.mark.parametrize("hub", ["Ann", "Zoe"], ids=["public", "unknown"])
@pytest.mark.parametrize(
    ("line", "columns"),
    [("{0},x{1},late;{1}", [0, 1]), ("{0} x{1} 0,{1}", None), ("a;b{1};c{1};d,{0},x{1}", [1, 2])],
)
def test_a_vertex_is_hidden_though_its_dropped_rows_split_in_two_ways(hub, line, columns, tmp_path):
    def mechanism(ends):
        lines = [line.format(hub, end) for end in ends]
        lines += ["Al,Al,Al" if columns else "Al,Al"] * 20
        (tmp_path / "edges.csv").write_text("\n".join(lines))
        names = ["Ann", "Al"]
        return po.graph.edge_count(
            tmp_path / "edges.csv", vertices=names, columns=columns, epsilon=2
        )

    audit(mechanism, [], range(8))


def test_no_line_of_a_file_shows(tmp_path):
    def mechanism(first_line):
        (tmp_path / "edges.txt").write_text(f"{first_line}\n0 1\n1,2\n")
        return po.graph.vertex_cover(tmp_path / "edges.txt", n_vertices=N, epsilon=1)

    audit(mechanism, "", "3;4", "3\t4\tsource\ttarget", ",3,4", "secret name", "\0")


@pytest.mark.parametrize("call", [po.graph.vertex_cover, po.graph.cuts])
def test_the_order_of_a_networkx_graphs_nodes_does_not_show(call):
    def mechanism(edges):
        graph = nx.Graph(edges)
        graph.add_nodes_from("abcde")
        return call(graph, vertices=list(graph), epsilon=1)

    audit(mechanism, [("a", "b")], [("e", "c"), ("a", "b")])
