"""Files as modelling tools write them: each is read as meant, or refused with its cause."""

import tempfile

import pytest

import privopt as po
from privopt.lp.program import picked

MPS = """NAME wards
ROWS
 N staff
 N profit
 L beds
COLUMNS
 a profit 5 beds 2
 a staff 1
 b profit 4 beds 3
 b staff 6
RHS
 RHS beds 6125
ENDATA
"""
LP = "Maximize\n obj: 5 a + 4 b\nSubject To\n beds: 2 a + 3 b <= 6125\nEnd\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / ("a.mps" if "ROWS" in text else "a.lp")
        path.write_bytes(text.encode(encoding))
        return po.lp.read(path)

    return read


def before(section, text):
    return MPS.replace(section, f"{text}\n{section}")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "maximize", "costs"),
    [
        (MPS, False, [1, 6]),
        (before("NAME", "*SENSE:Maximize"), True, [1, 6]),
        (before("NAME", "*SENSE:Minimize"), False, [1, 6]),
        (before("NAME", "\ufeffOBJSENSE\n MAX"), True, [1, 6]),
        (before("ROWS", "OBJSENSE MAXIMIZE"), True, [1, 6]),
        (before("ROWS", "OBJSENSE\n* note\n MAX\nOBJNAME\n profit"), True, [5, 4]),
        (before("ROWS", "OBJNAME profit"), False, [5, 4]),
    ],
)
def test_the_objective_of_an_mps_file(read, text, maximize, costs, newline):
    program = read(text.replace("\n", newline))
    assert (program.maximize, program.c.tolist()) == (maximize, costs)
    assert (program.row_names, program.A.toarray().tolist()) == (("beds",), [[2, 3]])


def test_pyomos_unbounded_integer(read):
    program = read(before("ENDATA", "BOUNDS\n LI B a 0\n UI B a 10E20"))
    assert (program.integer[0], program.upper[0]) == (True, float("inf"))


def test_subscripts_are_names_and_no_copy_is_left(read, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    text = LP.replace(" a", " x[10,a-b]").replace(" b\n", " x[9][0]\n").replace("3 b", "3 x[9][0]")
    program = read(text.replace("beds", "beds[0]_rhs"))
    assert (program.column_names, program.c.tolist()) == (("x[9][0]", "x[10,a-b]"), [4, 5])
    assert program.row_names == ("beds[0]_rhs",)
    assert [path.name for path in tmp_path.iterdir()] == ["a.lp"]


def test_brackets_in_a_pattern_stand_for_themselves():
    assert picked("row", "beds[1,*]", ("beds1", "beds[1,a]", "beds[2,a]"), 3).tolist() == [1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (before("ROWS", "OBJSENSE\n -1"), "whether to maximise"),
        (before("NAME", "*SENSE:Maximize\nOBJSENSE MIN"), "whether to maximise"),
        (before("ROWS", "MAX"), "not a valid MPS"),
        (before("ROWS", "OBJNAME beds"), "no row of type N"),
        (before("COLUMNS", "LAZYCONS\n L late"), "lazy"),
        (before("COLUMNS", " L beds"), "of one name"),
        (before("RHS\n", " a beds 1"), "of one name"),
        (before("ENDATA", "SOS\n S1 SOS pick 1\n a 1\n b 2"), "ordered sets"),
        (before("ENDATA", "QCMATRIX beds\n a a 1"), "quadratic"),
        (before("ENDATA", "BOUNDS\n UP B a -2"), "0 unless stated"),
        (MPS + "QUADOBJ\n a a 2\nENDATA\n", "quadratic"),
        (MPS.replace("N staff", "N staff 1 1 1e-06 0"), "several objectives"),
        (LP.replace("2 a", "1 <= 2 a"), "two sides"),
        (LP.replace("3 b", "3 b + 6125"), "constant on the left"),
        (LP.replace("2 a", "[ a ^2 ]"), "quadratic"),
        (LP.replace("2 a", "b = 1 -> 2 a"), "indicator"),
        *(
            (LP.replace("2 a", term), "read as a variable's name")
            for term in ("a/6125", "2 (a + b)", "2[a+b]", "2\xa0a", "a;")
        ),
    ],
)
def test_what_cannot_be_read_is_named_and_not_quoted(read, text, cause):
    with pytest.raises(po.InputError, match=cause) as error:
        read(text)
    assert "6125" not in str(error.value).partition(" ")[2]


@pytest.mark.parametrize(("text", "comment"), [(LP, "\\"), (MPS, "*")])
def test_another_encoding_matters_only_in_names(read, text, comment):
    assert read(f"{comment} Zürich\n{text}", "cp1252").row_names == ("beds",)
    assert read(text.replace("beds", "Zürich")).row_names == ("Zürich",)
    with pytest.raises(po.InputError, match="as UTF-8"):
        read(text.replace("beds", "Zürich"), "cp1252")


def test_glpk_leaves_out_the_sense(read):
    header = "* Problem:    wards\r\n* Class:      LP\r\n* Format:     Free MPS\r\n*\r\n"
    with pytest.raises(po.InputError, match="OBJSENSE MAX or OBJSENSE MIN below NAME"):
        read(header + MPS)
    assert read(header + before("ROWS", "OBJSENSE MAX")).maximize
    assert not read(header + before("ROWS", "OBJSENSE MIN")).maximize
