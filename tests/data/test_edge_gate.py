"""An edge list gives its own graph or a refusal, and `check` says which."""

import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import privopt as po
from privopt.data.edges.graph import read_edges
from privopt.data.edges.vertices import Vertices, public_vertices
from privopt.errors import RefusedInputError

N = 40
GRAPH = nx.gnm_random_graph(N, 30, seed=0)
PAIRS = sorted(map(tuple, map(sorted, GRAPH.edges)))
FRAME = pd.DataFrame(PAIRS, columns=["follower", "followee"])
BARE = FRAME.to_csv(index=False, header=False)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "edges.txt").write_bytes(text.encode())
        return tmp_path / "edges.txt"

    return save


def pairs(edges, **options):
    found = read_edges(edges, Vertices(N), **options)
    return list(zip(found.low.tolist(), found.high.tolist(), strict=True))


def test_headed_row_numbers_are_passed_over(saved, tmp_path):
    FRAME.set_axis(np.arange(30) ** 2).to_parquet(tmp_path / "a.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", engine="xlsxwriter")
    for edges in (
        saved(FRAME.to_csv()),
        pd.read_csv(saved(FRAME.to_csv())),
        FRAME.reset_index(),
        *tmp_path.glob("a.*"),
    ):
        assert pairs(edges) == PAIRS
    assert pairs(saved(FRAME.to_csv(quoting=2))) == PAIRS


@pytest.mark.parametrize(
    "edges",
    [
        FRAME.to_csv(header=False),
        FRAME.to_csv(index_label="day"),
        '"from" "to"\n' + FRAME.to_csv(header=False, sep=" "),
        FRAME.reset_index(names="day"),
        FRAME.reset_index().to_numpy(),
        list(FRAME.itertuples()),
    ],
    ids=["bare", "named", "R", "frame", "array", "tuples"],
)
def test_other_spare_columns_are_refused_until_the_ends_are_given(saved, edges):
    edges = saved(edges) if isinstance(edges, str) else edges
    with pytest.raises(po.InputError, match="set columns"):
        pairs(edges)
    assert pairs(edges, columns=[1, 2]) == PAIRS


@pytest.mark.parametrize(
    ("header", "weight"),
    [
        ("source,target,year,amount", 5),
        ("source,target,count,weight", 5),
        (",a,b,amount", 5),
        ("u,v,w", 3),
        (",a,b,minutes", None),
        ("source,target,year", None),
        ("edge_id,a,b", None),
        ("weight,a,b", 1),
        ("source,target,year,paid", None),
        ("source,target,count,amount", None),
        ("id,source,target", None),
        (",a,b", None),
    ],
)
def test_a_weight_needs_a_word_for_one_or_to_be_named(saved, header, weight):
    names = header.split(",")
    row = [1, 2, 3, 5][: len(names)]
    for edges in (saved(f"{header}\n{str(row)[1:-1]}"), pd.DataFrame([row], columns=names)):
        if weight:
            assert read_edges(edges, Vertices(N), weighted=True).weights.tolist() == [weight]
        else:
            with pytest.raises(po.InputError, match="weight"):
                pairs(edges, weighted=True)
            if len(named := list(filter(None, names))[-3:]) == 3:
                assert len(pairs(edges, weighted=True, columns=named)) == 1


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (nx.generate_adjlist(GRAPH), "adjacency list"),
        (["40 30", *(" ".join(str(end + 1) for end in GRAPH[at]) for at in GRAPH)], "METIS"),
        (nx.generate_gml(GRAPH), "GML"),
        (nx.generate_graphml(GRAPH), "GraphML"),
        (nx.generate_gexf(GRAPH), "GEXF"),
        (nx.generate_pajek(GRAPH), "Pajek"),
        (["c note", "p edge 40 1", "e 1 2"], "DIMACS"),
        (["digraph G {", "1 -> 2", "}"], "DOT"),
    ],
)
def test_other_formats_are_named(saved, lines, name):
    with pytest.raises(RefusedInputError, match=name):
        pairs(saved("\n".join(lines)))


def test_a_format_is_known_by_its_name_where_its_lines_look_like_edges(saved, tmp_path):
    io.mmwrite(tmp_path / "a.mtx", nx.to_scipy_sparse_array(GRAPH), field="pattern")
    (tmp_path / "ring.graph").write_text("3 3\n2 3\n1 3\n1 2\n")
    for path in (tmp_path / "a.mtx", saved((tmp_path / "a.mtx").read_text())):
        with pytest.raises(po.InputError, match="Matrix Market"):
            pairs(path)
    assert pairs(io.mmread(tmp_path / "a.mtx")) == PAIRS
    with pytest.raises(po.InputError, match="METIS"):
        pairs(tmp_path / "ring.graph")


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        (["a.csv", "b.csv"], r"File\('a.csv', 'b.csv'\)"),
        (sparse.csr_array(nx.incidence_matrix(GRAPH)), "square"),
        (np.array(PAIRS).T, "a row for each edge"),
        (np.array(PAIRS) + N, "not one of the vertices"),
        (BARE + "3,\n" * 9, "blank end"),
        (BARE + "3,NA\n" * 9, "blank end"),
        (BARE + "3\n" * 9, "too few cells"),
        (BARE + "#3,4\n" * 9, "before their first cell"),
        (BARE + "3,Z\ufffdrich\n", "encoding="),
        ('from,to,note\n0,1,"see\n2,3,and\nmore"\n', "quote"),
        (BARE + "from,to,to\n", "More than one column"),
        (BARE + "from,to\n", "above the header"),
        ("id,from,to\n1,2,3\nfrom,to,id\n4,5,6\n", "header with other columns"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_spends_nothing(saved, tmp_path, edges, cause):
    edges = saved(edges) if isinstance(edges, str) else edges
    ledger = po.Ledger.create(tmp_path / "a.ledger", epsilon=1)
    before = ledger.balance()
    with pytest.raises(RefusedInputError, match=cause):
        po.graph.edge_count(edges, n_vertices=N, ledger=ledger, share=1)
    assert ledger.balance() == before


def test_a_few_rows_that_are_no_edges_are_dropped_and_shown(saved, monkeypatch):
    monkeypatch.setattr("privopt.data.edges.lines.BLOCK_CHARACTERS", 20)
    path = saved(f"Calls\n\nfrom,to\n{BARE * 4}3,\n1,2,3\n5,5\n0,77\nfrom,to\n")
    found = po.check(path, n_vertices=N)
    assert (pairs(path), found.edges, found.ready) == (PAIRS, 30, True)
    counts = {cause: count for cause, count in found.rows.items() if count}
    assert counts == {"usable": 120, "blank": 1, "cells": 1, "loop": 1, "unknown": 2}
    assert f"{path}, line 125: '1,2,3'" in repr(found)


def test_check_takes_every_kind_of_graph(saved):
    for edges in (saved(FRAME.to_csv()), FRAME, np.array(PAIRS), GRAPH, nx.adjacency_matrix(GRAPH)):
        found = po.check(edges, n_vertices=N)
        assert (found.edges, found.ready) == (30, True)
    found = po.check(saved(FRAME.to_csv(header=False)), n_vertices=N)
    assert not found.ready
    assert "set columns" in found.refusal


PIECES = [*"\t;|, \"'#%{}\0\ufffd\ufeff0127", "12", "NA", "-1", "2.5", "v3", "from", "to", "weight"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BARE, {}),
        ("# Calls\n" + BARE.replace(",", " "), {}),
        (FRAME.to_csv(), {}),
        (FRAME.to_csv(header=False, sep="\t"), {"columns": [1, 2]}),
        (FRAME.to_csv(quoting=1), {"columns": ["follower", "followee"]}),
        (FRAME.assign(weight=2.5).to_csv(sep=";", decimal=","), {"weighted": True}),
        (("v" + FRAME.astype(str)).to_csv(index=False), {}),
    ],
    ids=["bare", "spaces", "index", "positions", "quoted", "weights", "names"],
)
def test_one_more_line_is_refused_or_changes_one_edge_and_check_agrees(saved, text, options):
    names = [f"v{at}" for at in range(N)] if "v1" in text else range(N)

    def read(path):
        found = read_edges(path, public_vertices(None, names), **options)
        weights = np.ones(len(found.low)) if found.weights is None else found.weights
        return set(zip(found.low, found.high, weights, strict=True)), found.strays

    rng, (original, strays), passed = random.Random(text), read(saved(text)), 0
    assert len(original) == 30
    for _ in range(30):
        lines = text.splitlines()
        cells = ("".join(rng.choices(PIECES, k=rng.choice([1, 1, 3]))) for _ in range(4))
        line = rng.choice(",,;\t ").join(list(cells)[: rng.randint(1, 4)])
        lines.insert(rng.choice([0, 1, rng.randint(0, len(lines))]), line)
        path = saved("\n".join(lines))
        said = po.check(path, vertices=names, **options)
        try:
            edges, now = read(path)
        except RefusedInputError:
            assert said.refusal
            continue
        assert (said.ready, said.edges) == (True, len(edges))
        assert len({edge[:2] for edge in edges ^ original}) + abs(now - strays) <= 1, line
        passed += 1
    assert passed >= 15


def test_a_named_index_counts_as_columns(tmp_path):
    def both(frame):
        frame.to_parquet(tmp_path / "a.parquet")
        return frame, tmp_path / "a.parquet"

    grouped = FRAME.assign(calls=1, texts=2).groupby(["follower", "followee"]).sum()
    for edges in both(grouped):
        with pytest.raises(po.InputError, match="set columns"):
            pairs(edges)
        assert pairs(edges, columns=["follower", "followee"]) == PAIRS
    for edges in both(grouped.rename_axis(["source", "target"])):
        assert pairs(edges) == PAIRS
    for edges in both(grouped[["texts"]].set_axis(["weight"], axis=1)):
        assert read_edges(edges, Vertices(N), weighted=True).weights.tolist() == [2] * 30


def test_several_sheets(tmp_path):
    path, frame = tmp_path / "a.xlsx", FRAME.set_axis(["source", "target"], axis=1)
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        frame[:9].to_excel(book, sheet_name="Jan", index=False)
        frame[9:].to_excel(book, sheet_name="Feb")
        pd.DataFrame({"id": [38], "team": [39]}).to_excel(book, sheet_name="People", index=False)
    assert pairs(po.File(path, sheet=["Jan", "Feb"])) == PAIRS
    for sheet in (None, "*"):
        with pytest.raises(RefusedInputError, match="Set sheet"):
            pairs(po.File(path, sheet=sheet))


@pytest.mark.parametrize("block", [5, 2**20])
@pytest.mark.parametrize(
    ("note", "quoting"),
    [
        ("want to move from here to there", None),
        ('"want to move from here to there\nthanks"', None),
        ('"see\n8,9,and\nmore"', "standard"),
        ('"say \\","', "backslash"),
        ('"Big Al', "none"),
    ],
)
def test_notes_are_quoted_as_in_any_table(saved, monkeypatch, note, quoting, block):
    monkeypatch.setattr("privopt.data.edges.lines.BLOCK_CHARACTERS", block)
    path = saved(f"from,to,note\n1,2,{note}\n3,77,{note}\n5,6,ok\n7,7,ok\n")
    file = po.File(path, quoting=quoting)
    assert pairs(file) == [(1, 2), (5, 6)]
    line = 5 + 2 * note.count("\n")
    assert po.check(file, n_vertices=N).examples["loop"] == [f"{path}, line {line}: '7,7,ok'"]
    if quoting:
        assert f'quoting="{quoting}"' in po.check(path, n_vertices=N).refusal
