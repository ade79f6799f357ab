import json
from pathlib import Path

import pandas as pd
import pytest

import privopt as po
from privopt.cli.support.graph_options import vertex_list

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def star(run):
    names = ["=hub", *(f"leaf {number}" for number in range(40))]
    Path("names.txt").write_text("\n".join(names))
    Path("hub.txt").write_text("=hub\n")
    Path("edges.csv").write_text("day,a,b,w\n" + "".join(f"1,=hub,{n},90\n" for n in names[1:]))
    return "edges.csv --vertices names.txt --epsilon 50 --columns a,b"


def test_vertex_cover_and_count(run, star):
    status, text = run(f"graph vertex-cover {star} -o order.release")
    assert (status, text.splitlines()[0], po.load("order.release").order[0]) == (0, "=hub", "=hub")
    assert "Guarantee" in text
    found = json.loads(run(f"graph count {star} --max-degree 10 --json")[1])
    assert found["value"] == pytest.approx(10, abs=2)
    assert found["high"] is None
    assert found["capped"]["high"] == pytest.approx(10, abs=3)
    text = run(f"graph count {star} --max-degree 10")[1]
    assert "or more, with 95% confidence.\nIf no vertex has more than 10 edges" in text
    assert "or more, with" not in run(f"graph count {star} --max-degree 40")[1]
    assert "VertexOrder, not Cuts" in run("graph cut order.release hub.txt")[1]


def test_release_cut_and_synthesize(run, star):
    text = run(f"graph release {star},w --weighted --delta 1e-6 --method filter -o g.release")[1]
    assert "41 vertices, by the method filter" in text
    found = json.loads(run("graph cut g.release hub.txt --json")[1])
    assert found["value"] == pytest.approx(3600, abs=2)
    assert "40 synthetic edges" in run("graph synthesize g.release -o fake.csv")[1]
    assert Path("fake.csv").read_text().startswith("source,target,weight\n'=hub,leaf 0,")
    assert (
        "method weights" in run(f"graph release {star} --side hub.txt -o g.release --epsilon 1")[1]
    )


def test_numbered_vertices(run):
    Path("edges.txt").write_text("".join(f"5 {leaf}\n" for leaf in range(1, 10)))
    Path("ids.csv").write_text("id\n" + "\n".join(map(str, range(1, 10))))
    for vertices in ("--vertices 1:9", "--vertices ids.csv", "--n-vertices 10"):
        found = json.loads(run(f"graph vertex-cover edges.txt {vertices} --epsilon 50 --json")[1])
        assert found["order"][0] == 5


def test_slips_lose_nothing(run, star):
    before = Path("edges.csv").read_bytes()
    run(f"graph release {star} -o g.release")
    for command, message in [
        (f"release {star} -o edges.csv", "read by this command"),
        ("synthesize g.release -o edges.csv", "not exist yet"),
        ("count edges.csv --epsilon 1", "--n-vertices"),
        ("count edges.csv --epsilon 1 --vertices edges.csv", "private edges"),
        ("cut g.release 1:3", "not one of the vertices"),
    ]:
        status, text = run(f"graph {command}")
        assert status == 1
        assert message in text
    assert Path("edges.csv").read_bytes() == before


def test_a_table_of_labels_lists_the_vertices_but_a_copy_of_the_edges_does_not(tmp_path):
    (tmp_path / "labels.txt").write_text("# By department\n0 1\n7 1\n12 21\n")
    (tmp_path / "copy.txt").write_text("0 7\n0 12\n")
    assert vertex_list(str(tmp_path / "labels.txt"), "utf-8") == [0, 7, 12]
    with pytest.raises(po.InputError, match="list of edges"):
        vertex_list(str(tmp_path / "copy.txt"), "utf-8")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Staff list\n""\nName\nAnn\nLee, Bo\n', ["Ann", "Lee, Bo"]),
        ('name,team\n"Lee, Bo",east\n\nAnn,west\n', ["Lee, Bo", "Ann"]),
        ("sep=;\nNode ID;remark\n0;new\n7;old\n", [0, 7]),
        ("key\n0.0\n7.0\n", [0, 7]),
        ("ID\nMT\nWY\n", ["ID", "MT", "WY"]),
        ("id\nv1\nv2\n", ["v1", "v2"]),
        ("name\nAnna\nBert\n", ["Anna", "Bert"]),
        ("user_id,team\nu0,t0\nu1,t0\n", ["u0", "u1"]),
        ("userId\nu0\nu1\n", ["u0", "u1"]),
        (",name\n0,u0\n1,u1\n", ["u0", "u1"]),
        (",0\n0,70\n1,90\n", [70, 90]),
        ('"","x"\n"1","u0"\n"2","u1"\n', ["u0", "u1"]),
        ("David\nAnn\n", ["David", "Ann"]),
        ("Lee, Bo\nKim, Al\n", ["Lee, Bo", "Kim, Al"]),
        ("word\nname\nid\n", ["word", "name", "id"]),
    ],
)
def test_a_list_of_vertices_may_be_a_table(text, expected, tmp_path):
    (tmp_path / "list.csv").write_text(text)
    assert vertex_list(str(tmp_path / "list.csv"), "utf-8") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"u0,t0\nu1,t0\n", "no header says"),
        (b"team\tperson\nt0\tu0\n", "no header says"),
        (b'id,team\n"u0,t0\nu1,t0\n', "quote"),
        (b"name,team\nLee, Bo,t0\n", "more cells"),
        ("Z\ufffdrich\n".encode(), "encoding="),
    ],
)
def test_an_unclear_list_of_vertices_is_refused(content, message, tmp_path):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(po.InputError, match=message):
        vertex_list(str(tmp_path / "list.csv"), "utf-8")


def test_a_list_of_vertices_may_be_parquet_or_a_workbook(tmp_path):
    table = pd.DataFrame({"name": ["Lee, Bo", "Ann"], "team": [1, 2]})
    table.to_parquet(tmp_path / "list.parquet")
    table.to_excel(tmp_path / "list.xlsx", engine="xlsxwriter")
    for path in tmp_path.iterdir():
        assert vertex_list(str(path), "utf-8") == ["Lee, Bo", "Ann"]


def test_quoting_reaches_the_edges(run):
    Path("edges.csv").write_text('from,to,note\n0,1,"see\n2,3,and\nmore"\n')
    for command in ("check", "graph count --epsilon 1"):
        assert "--quoting" in run(f"{command} edges.csv --n-vertices 4")[1]
        assert run(f"{command} edges.csv --n-vertices 4 --quoting standard")[0] == 0
