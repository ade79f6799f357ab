from collections import defaultdict
from functools import cache
from itertools import combinations, compress, permutations, product

import networkx as nx
import numpy as np
import pytest

import privopt as po

N = 5


@cache
def every_graph():
    """Each graph on N vertices, with all its minimum covers."""
    subsets = [set(chosen) for size in range(N + 1) for chosen in combinations(range(N), size)]
    pairs, found = list(combinations(range(N), 2)), []
    for present in product([0, 1], repeat=len(pairs)):
        edges = list(compress(pairs, present))
        covers = [each for each in subsets if all(u in each or v in each for u, v in edges)]
        best = tuple(frozenset(each) for each in covers if len(each) == len(covers[0]))
        found.append((np.array(edges, np.int64).reshape(-1, 2), best))
    return found


def covers(cover, edges):
    return np.isin(edges, cover).any(axis=1).all()


@pytest.mark.parametrize("bits", [1, 2, 3, 5])
def test_ratio_and_leakage_hold_on_every_graph(bits):
    outputs = set()
    for edges, best in every_graph():
        result = po.leakage.vertex_cover(edges, n_vertices=N, bits=bits)
        assert covers(result.cover, edges)
        assert len(result.cover) <= result.ratio * len(best[0])
        outputs.add(tuple(result.cover))
    assert len(outputs) <= 2**result.bits == 2**bits
    assert result.ratio <= 2 * -(-N // bits)


def test_the_matching_cover_depends_only_on_the_first_matching():
    for edges, best in every_graph():
        ends = set()
        for edge in map(set, edges.tolist()):
            ends |= set() if edge & ends else edge
        backwards = np.vstack([edges[::-1, ::-1], edges])
        assert po.leakage.matching_cover(backwards, n_vertices=N).cover.tolist() == sorted(ends)
        assert len(ends) <= 2 * len(best[0])


def test_the_size_takes_two_values_for_each_optimum():
    sizes = defaultdict(set)
    for edges, best in every_graph():
        sizes[len(best[0])].add(po.leakage.cover_size(edges, n_vertices=N).size)
    assert sizes.pop(0) == {0}
    for optimum, seen in sizes.items():
        assert len(seen) <= 2
        assert all(optimum <= size < 4 * optimum for size in seen)


def test_a_cover_has_no_block_to_spare():
    edges = np.random.default_rng(0).integers(300, size=(500, 2))
    edges = edges[edges[:, 0] != edges[:, 1]]
    cover = po.leakage.vertex_cover(edges, n_vertices=300, bits=150).cover
    assert covers(cover, edges)
    assert not any(covers(cover[cover // 2 != block], edges) for block in set(cover // 2))


@pytest.mark.parametrize("asked", [{"bits": 32}, {"ratio": 64}, {"bits": 100, "ratio": 65}])
def test_ratio_times_bits_is_2n(asked):
    result = po.leakage.vertex_cover([(0, 1)], n_vertices=1024, **asked)
    assert (result.ratio, result.bits) == (64, 32)
    assert result.cover.tolist() == list(range(32))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"bits": 0}, "RP = NP"),
        ({"bits": 10, "ratio": 2}, "impossible in general.*0.002·n.*Allow 100,000 bits"),
        ({"bits": 1000, "ratio": 4}, "beyond this algorithm.*ratio 200"),
        ({"ratio": 1.5}, "below 2"),
        ({"ratio": float("nan")}, "finite"),
        ({"bits": 2.5}, "whole number"),
        ({}, "Give bits"),
    ],
)
def test_a_request_out_of_reach_is_refused_before_reading(asked, message, unreadable):
    with pytest.raises(po.InputError, match=message):
        po.leakage.vertex_cover(unreadable, n_vertices=100_000, **asked)


def test_an_edge_off_the_list_is_never_left_uncovered_and_never_described():
    messages = set()
    for edges in [(0, 1), (2, 3)], [(7, 8), (0, 9), (1, 2), (0, 1), (0, 2)]:
        with pytest.raises(po.InputError, match="do not name two of the vertices") as raised:
            po.leakage.matching_cover(edges, n_vertices=3)
        messages.add(str(raised.value))
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("name", "asked"), [("vertex_cover", {"bits": 2}), ("matching_cover", {}), ("cover_size", {})]
)
def test_the_order_of_a_graphs_nodes_reveals_nothing(name, asked):
    """NetworkX lists nodes in the order in which the edges named them."""
    results = set()
    for edges in permutations(["ab", "bc", "cd"]):
        graph = nx.Graph(map(tuple, edges))
        results.add(str(getattr(po.leakage, name)(graph, vertices=graph, **asked).to_dict()))
    assert len(results) == 1


def test_a_matrix_follows_the_listed_order():
    star = nx.to_scipy_sparse_array(nx.star_graph(3))
    assert po.leakage.vertex_cover(star, vertices=list("cdab"), bits=4).cover.tolist() == ["c"]


def test_a_result_says_what_it_reveals_and_takes_no_budget():
    result = po.leakage.vertex_cover([("a", "b"), ("b", "c")], vertices=["a", "b", "c"], bits=9)
    assert result.to_dict()["cover"] == ["b"]
    assert result.to_dict()["differentially_private"] is False
    assert result.statement.startswith("This is not differential privacy. It reveals which of 3")
    assert "not differentially private" in repr(result)
    with pytest.raises(TypeError):
        po.leakage.vertex_cover([(0, 1)], n_vertices=2, bits=1, epsilon=1)
