import gzip

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import privopt as po
from privopt.data.edges.graph import read_edges
from privopt.data.edges.vertices import Vertices, public_vertices

ROWS = [(0, 1, 2.5), (3, 1, 1.0), (2, 4, 7.0)]
PAIRS, WEIGHTS = [(0, 1), (1, 3), (2, 4)], [2.5, 1, 7]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "w"])


def read(edges, vertices=None, **options):
    return read_edges(edges, public_vertices(None if vertices else 5, vertices), **options)


def pairs(edges):
    return list(zip(edges.low.tolist(), edges.high.tolist(), strict=True))


def saved(folder, text):
    (folder / "edges.txt").write_bytes(text.encode())
    return folder / "edges.txt"


@pytest.mark.parametrize(
    "kind", [np.ndarray.tolist, list, lambda m: m > 0, lambda m: m.astype(str)]
)
def test_a_dense_adjacency_matrix_is_refused(kind):
    with pytest.raises(po.InputError, match="adjacency matrix"):
        read(kind(np.eye(5, k=1)))


@pytest.mark.parametrize("vertices", [range(8), list("abcdefgh")])
@pytest.mark.parametrize(
    "options",
    [
        {"header": False, "index": False},
        {"header": False, "index": False, "sep": " ", "float_format": "%.18e"},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "quoting": 1},
        {"header": [f"V{number}" for number in range(1, 9)]},
    ],
)
def test_an_adjacency_matrix_in_a_file_is_refused(options, vertices, tmp_path):
    text = pd.DataFrame(np.eye(8, k=1), vertices, vertices).to_csv(**options)
    with pytest.raises(po.InputError, match="adjacency matrix"):
        read(saved(tmp_path, f"Friends\n{text}"), vertices)


def test_an_adjacency_matrix_in_a_workbook_is_refused(tmp_path):
    pd.DataFrame(np.eye(8, k=1)).to_excel(tmp_path / "a.xlsx", engine="xlsxwriter")
    with pytest.raises(po.InputError, match="adjacency matrix"):
        read(tmp_path / "a.xlsx", range(8))


def test_each_dropped_pair_counts_once(tmp_path):
    rows = [(one, other, "heavy") for one in range(40) for other in range(one)]
    assert read(rows, range(40), weighted=True).strays == len(rows)
    assert read(saved(tmp_path, "0 1\n0 2\n7\t8\n8,07\n")).strays == 1


def networkx_graph():
    graph = nx.Graph()
    graph.add_weighted_edges_from(ROWS)
    return graph


@pytest.mark.parametrize(
    "edges",
    [
        ROWS,
        np.array(ROWS),
        np.array(ROWS, object),
        FRAME,
        FRAME.set_axis(["Source", "Target", "Weight"], axis=1).iloc[:, ::-1],
        pl.from_pandas(FRAME),
        FRAME.to_dict("list"),
        networkx_graph(),
        networkx_graph().edges(data=True),
        nx.to_scipy_sparse_array(networkx_graph(), nodelist=range(5)),
        sparse.coo_matrix(([2.5, 1, 7, 0], ([0, 3, 2, 0], [1, 1, 4, 4])), (5, 5)),
    ],
    ids=lambda edges: type(edges).__name__,
)
def test_every_container_gives_the_same_graph(edges):
    found = read(edges, weighted=True)
    assert (pairs(found), found.weights.tolist()) == (PAIRS, WEIGHTS)


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2.5\n3 1 1\n2 4 7",
        "# Nodes: 5 Edges: 3\n# FromNodeId\tToNodeId\n0\t1\t2.5\n3\t1\t1\n\n2\t4\t7\n",
        "% comment\n  0   1  2.5 \n3 1\n# 0 2\n2 4 7 # late, again\n",
        "\ufeffa,b,w\r\n0, 1, 2.5\r\n3,1,1\r\n,,\r\n2,4,7\r\n",
        "Calls in May\n\nWeight;To;From\n2,5;1;0\n1;1;3\n7;4;2\n",
        '"0","1","2.5"\n"3","1","1"\n2,4,7\n',
        "0 1 {'colour': 'red', 'weight': 2.5}\n3 1 {}\n2 4 {'weight': 7, 'x': 1}\n",
        "0.0e+00 1.0e+00 2.5e+00\n3.0e+00 1.0e+00 1\n02|4|7\n",
        FRAME.to_csv(),
        "Calls from home to work\n# source target\n0,1,2.5\n3 1 1\n2 4 7",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    edges = read(saved(tmp_path, text), weighted=True)
    assert (pairs(edges), edges.weights.tolist()) == (PAIRS, WEIGHTS)


def test_other_formats_and_chosen_columns(tmp_path):
    FRAME.to_parquet(tmp_path / "e.parquet")
    pl.from_pandas(FRAME).write_excel(tmp_path / "e.xlsx")
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(FRAME.to_csv(index=False).encode()))
    for name in ("e.parquet", "e.xlsx", "e.csv.gz"):
        for columns in (None, ["B", "a", "w"], [1, 0, 2]):
            edges = read(tmp_path / name, weighted=True, columns=columns)
            assert (pairs(edges), edges.weights.tolist()) == (PAIRS, WEIGHTS)
        with pytest.raises(po.InputError, match="'x', 'y'"):
            read(tmp_path / name, columns=["x", "y"])


def test_named_vertices(tmp_path):
    names = ["New York", "Smith, J", "NA", "a", "A", "from", "to"]
    text = 'from,to\nnew york ,"Smith, J"\nSmith, J\tNA\na A\nNA,Paris\nparis,NA\n'
    edges = read(saved(tmp_path, text), names)
    assert (pairs(edges), edges.strays) == ([(0, 1), (1, 2), (3, 4), (5, 6)], 1)
    long = [2**62 + 1, 2**62, -3]
    assert pairs(read(saved(tmp_path, f"{2**62} -3\n"), long)) == [(1, 2)]
    assert pairs(read(nx.grid_2d_graph(1, 2), [(0, 1), (0, 0)])) == [(0, 1)]


def test_repeats_loops_and_bad_values():
    rows = [(0, 1, 2), (0, 1, 1), (1, 0, 2), (2, 2, 1), (0, 9, 1), (9, 0, 1), (0, 1.5, 1)]
    rows = np.array([*rows, (1, 2, -1), (1, 3, 0), (1, 4, np.inf), (3, 4, 1e300)])
    edges = read(rows, weighted=True)
    assert (pairs(edges), edges.weights.tolist(), edges.strays) == ([(0, 1), (3, 4)], [3, 2**36], 4)
    assert read(rows, weighted=True, directed=True).weights[0] == 5
    assert read(rows[:, :2]).degrees().tolist() == [1, 4, 1, 2, 2]


def test_repeats_in_a_compressed_matrix_add_up():
    matrix = sparse.csr_array(([2, 3, 1, -1], [1, 1, 2, 2], [0, 4, 4, 4, 4, 4]), (5, 5))
    assert pairs(read(matrix)) == [(0, 1)]
    assert read(matrix, weighted=True).weights.tolist() == [5]


def test_empty_input_is_an_empty_graph(tmp_path):
    for empty in ([], np.array([]), nx.Graph(), saved(tmp_path, ""), saved(tmp_path, "# None\n")):
        assert pairs(read(empty)) == pairs(read(empty, weighted=True)) == []


def test_public_mistakes_are_named():
    for arguments, message in [
        ((None, None), "Give either"),
        ((0, None), "whole number"),
        ((None, "names.txt"), "list of names"),
        ((None, ["a", "b", "a"]), "'a' twice"),
        ((None, FRAME), "one column"),
        ((None, range(10**12)), "number of vertices"),
    ]:
        with pytest.raises(po.InputError, match=message):
            public_vertices(*arguments)
    for edges, options, message in [
        (np.eye(5), {}, "csr_array"),
        (3, {}, "must be an"),
        (ROWS, {"columns": ["a", "b"]}, "no named columns"),
        (FRAME, {"columns": ["a", "b", "w"]}, "weighted=True"),
    ]:
        with pytest.raises(po.InputError, match=message):
            read(edges, **options)


def test_an_edge_does_not_stand_in_for_a_named_header(tmp_path):
    for text in ("b,c\n", "a,b\nb,c\n"):
        with pytest.raises(po.InputError, match="no header"):
            read(saved(tmp_path, text), list("abc"), columns=["a", "b"])


def test_weights_are_found_wherever_they_are_named(tmp_path):
    frame = pd.DataFrame({"from": FRAME.a, "to": FRAME.b, "time": 100, "weight": FRAME.w})
    commented = "Parcels by their weight\n0,1,2.5 # first\n3,1 # light\n2\t4\t7"
    assert read(saved(tmp_path, commented), weighted=True).weights.tolist() == WEIGHTS
    views = [networkx_graph().edges, nx.MultiGraph(networkx_graph()).edges]
    for edges in (frame, saved(tmp_path, frame.to_csv(index=False)), *views):
        assert read(edges, weighted=True).weights.tolist() == WEIGHTS


def test_matrices_are_read_as_scipy_means_them():
    matrix = sparse.coo_array(([2, -2, 1, 1], ([0, 0, 1, 1], [1, 1, 2, 2])), (3, 3))
    assert (pairs(read(matrix)), matrix.nnz) == ([(1, 2)], 4)
    for dense in (pd.DataFrame(np.eye(5)), sparse.csr_matrix(np.eye(5)).todense()):
        with pytest.raises(po.InputError, match="csr_array"):
            read(dense)


def test_a_name_matches_in_any_unicode_form(tmp_path):
    assert pairs(read(saved(tmp_path, "Zoe\u0308,Bob\u00a0Li"), ["Zo\u00eb", "Bob Li"])) == [(0, 1)]


def test_the_loss_of_unclear_weights_is_noticed(tmp_path, seeded):
    path = saved(tmp_path, "".join(f'0,{end},"1,200"\n' for end in range(1, 60)))
    with pytest.raises(po.UnusableDataError, match="Set decimal"):
        po.graph.cuts(path, n_vertices=60, weighted=True, epsilon=1000)
    assert read(po.File(path, decimal="."), range(60), weighted=True).weights[-1] == 1200


@pytest.mark.parametrize("names", [range(9), [str(number) for number in range(9)]])
def test_one_odd_row_of_a_list_does_not_change_the_others(names):
    rows = [(0, 1, 2), (8, 1, 2**60 + 1), (2, 3, 1), (-1, 3, 1), (3, 70, 1)]
    clean, odd = (read(each, names, weighted=True) for each in (rows, [*rows, ("x", 2**70, 0.5)]))
    assert (pairs(odd), odd.weights.tolist()) == (pairs(clean), clean.weights.tolist())
    assert (clean.strays, odd.strays) == (2, 3)


def test_names_may_fill_more_than_one_of_arrows_chunks():
    names = [f"{number:x>9000}" for number in range(2000)]
    assert pairs(read([(names[1], names[-1])], names)) == [(1, 1999)]


def test_a_frame_s_own_columns_may_name_the_ends():
    frame = pd.DataFrame({"when": [7, 8], "a": [0, 1], "b": [1, 2]})
    edges = read_edges(frame, Vertices(3), columns=frame.columns[1:])
    assert (edges.low.tolist(), edges.high.tolist()) == ([0, 1], [1, 2])


@pytest.mark.parametrize("weight", [None, np.nan, "heavy", -2, np.inf, 1e-9])
def test_an_unusable_weight_is_counted_and_never_refused(tmp_path, weight):
    rows = [(0, 1, weight), (0, 2, weight), (1, 2, 3), (2, 3, 0)]
    text = "".join(f"{one},{other},{size}\n" for one, other, size in rows).replace("None", "")
    for edges in (rows, pd.DataFrame(rows), saved(tmp_path, text)):
        found = read(edges, weighted=True)
        assert (pairs(found), found.weights.tolist(), found.strays) == ([(1, 2)], [3], 2)


def test_a_pair_has_a_weight_of_one(tmp_path):
    for edges in ([(0, 1), (0, 1)], [(0, 1, {}), (0, 1, {"x": 5})], saved(tmp_path, "0 1\n0 1 {}")):
        assert read(edges, weighted=True).weights.tolist() == [2]


def test_a_vertex_may_start_like_a_comment(tmp_path):
    assert pairs(read(saved(tmp_path, "# Tags\n#a #b\n"), ["#a", "#b"])) == [(0, 1)]
