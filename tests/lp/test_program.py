import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds

import privopt as po
from privopt.lp.mechanism import Entries
from privopt.lp.program import picked
from privopt.lp.solver import Solver

LP = """Maximize
 obj: 3 x + 2 y - z + 4
Subject To
 top: x + y <= 4.5
 link: y - z = 1
Bounds
 x <= 3
 z free
General
 x
End
"""
MPS = """NAME plan
OBJSENSE
 MAX
ROWS
 N obj
 N unused
 L top
 E link
COLUMNS
 M 'MARKER' 'INTORG'
 x obj 3 top 1
 x unused 2
 M 'MARKER' 'INTEND'
 y obj 2 top 1
 y link 1
 z obj -1 link -1
RHS
 R top 4.5 link 1
 R obj -4
RANGES
 R top 2
BOUNDS
 UP B x 3
 FR B z
ENDATA
"""


@pytest.mark.parametrize("name", ["a.lp", "a.mps", "A.MPS", "a.mps.gz"])
def test_files_keep_every_feature(tmp_path, name):
    text = (LP if name == "a.lp" else MPS).replace("\n", "\r\n").encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    program = po.lp.read(tmp_path / name)
    assert (program.row_names, program.column_names) == (("top", "link"), ("x", "y", "z"))
    assert program.row_lower.tolist() == [-np.inf if name == "a.lp" else 2.5, 1]
    assert (program.lower[2], program.integer.tolist()) == (-np.inf, [True, False, False])
    solution = po.lp.solve(program, private=po.lp.Rhs(1e-12), public_constant=True, epsilon=1)
    assert solution.x == pytest.approx([3, 1.5, 0.5])
    assert solution.objective == pytest.approx(15.5)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", LP, "named .mps or .lp"),
        ("a.lp", "", "not a valid LP"),
        ("a.lp", LP.replace("4.5", "4,5"), "not a valid LP"),
        ("a.lp", LP.replace("+ 4", "+ [ x^2 ] / 2"), "quadratic"),
        ("a.lp", LP.replace("General", "Semi-continuous"), "semi-continuous"),
        ("a.mps", MPS.replace("4.5", "4,5"), "not a valid MPS"),
        ("a.mps", MPS[:150], "not a valid MPS"),
        ("a.mps", MPS.replace("y link 1", "y top 4.5"), "repeated"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_it(tmp_path, capfd, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(po.InputError, match=cause) as error:
        po.lp.read(tmp_path / name)
    assert "4.5" not in str(error.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", [str, Path])
def test_a_path_is_solved_as_its_program(tmp_path, kind):
    (tmp_path / "a.mps").write_text(MPS)
    solution = po.lp.solve(kind(tmp_path / "a.mps"), private=po.lp.Rhs(1e-12), epsilon=1)
    assert solution.x == pytest.approx([3, 1.5, 0.5])


def test_coefficients_of_any_size_are_read(tmp_path):
    (tmp_path / "a.lp").write_text(LP.replace("x + y", "1e25 x + 1e-14 y").replace("3 x", "1e22 x"))
    program = po.lp.read(tmp_path / "a.lp")
    assert (program.A[0, 0], program.c[0]) == (1e25, 1e22)


def test_a_row_with_a_range_is_no_equality_even_in_fixed_columns(tmp_path):
    (tmp_path / "a.mps").write_text(
        "NAME\nROWS\n N  cost\n L  a b\n E  c d\nCOLUMNS\n"
        "    x y       a b       1.0            c d       1.0\n"
        "RHS\n    R         a b       1.0\nRANGES\n    R         a b       0.0\nENDATA\n"
    )
    assert po.lp.read(tmp_path / "a.mps").inequalities.tolist() == [True, False]


def test_an_lp_files_variables_are_sorted_with_all_that_belongs_to_them(tmp_path):
    (tmp_path / "a.lp").write_text(
        LP.replace(" x", " x10").replace(" y", " x9").replace(" z", " w")
    )
    program = po.lp.read(tmp_path / "a.lp")
    assert (program.column_names, program.c.tolist()) == (("w", "x9", "x10"), [-1, 2, 3])
    assert program.A.toarray().tolist() == [[0, 1, 1], [-1, 1, 0]]
    assert (program.upper[2], program.integer.tolist()) == (3, [False, False, True])


def test_arrays_are_taken_as_linprog_takes_them():
    repeated = sparse.coo_matrix(([1, 1, 0], ([0, 0, 0], [0, 0, 1])))
    program = po.lp.Program([[1, 2]], repeated, [3], [[1, 1]], 5, [(None, 4), (1, None)])
    assert program.A.toarray().tolist() == [[2, 0], [1, 1]]
    assert program.inequalities.tolist() == [True, False]
    assert (program.lower.tolist(), program.upper.tolist()) == ([-np.inf, 1], [4, np.inf])
    assert po.lp.Program([1, 2], bounds=Bounds(0, [1, 2])).upper.tolist() == [1, 2]
    assert po.lp.Program([1, 2], bounds=None).lower.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"c": []}, "one cost"),
        ({"c": [1, np.nan]}, "finite"),
        ({"c": ["a", 1]}, "real numbers"),
        ({"c": [1j, 1]}, "real numbers"),
        ({"A_ub": [[1, 1]]}, "go together"),
        ({"A_ub": [[1]], "b_ub": [1]}, "2 columns"),
        ({"A_ub": [[1, 1]], "b_ub": [1, 2]}, "wrong length"),
        ({"A_ub": [[1, np.inf]], "b_ub": [1]}, "finite"),
        ({"A_eq": [[1, 1]], "b_eq": [np.inf]}, "infinity"),
        ({"bounds": (1, 0)}, "low bound first"),
        ({"bounds": [1, 2, 3]}, "pair"),
        ({"column_names": ["a", "a"]}, "of its own"),
    ],
)
def test_a_malformed_program_names_its_fault(arguments, cause):
    with pytest.raises(po.InputError, match=cause):
        po.lp.Program(**{"c": [1, 1], **arguments})


def test_rows_are_picked_in_many_ways():
    names = ("need_a", "x[1]", "need_b")
    for pick in (["need_a", 2], "need_*", [True, False, True], slice(0, 3, 2), np.array([0, 2, 0])):
        assert picked("row", pick, names, 3).tolist() == [0, 2]
    assert picked("row", "x[1]", names, 3).tolist() == [1]
    for pick in ("need", 3, -1, [True], 0.5):
        with pytest.raises(po.InputError):
            picked("row", pick, names, 3)


def test_sides_that_highs_refuses_do_not_leave_the_old_program_solved():
    solver = Solver(po.lp.Program([-1], [[1]], [1], integrality=1))
    solver.set_rows(np.array([0]), np.array([-np.inf]), np.array([-1e25]))
    assert solver.solve() == ("failed", None)


@pytest.mark.parametrize("part", [po.lp.Objective, po.lp.Rhs, po.lp.Rows, po.lp.Columns])
def test_what_the_methods_see_holds_no_private_number(part):
    def seen(secret):
        cost, side = (secret if part is kind else 1 for kind in (po.lp.Objective, po.lp.Rhs))
        entry = secret if part in (po.lp.Rows, po.lp.Columns) else 1
        entries = Entries(po.lp.Program([cost, 2], [[entry, 3]], [side]), part(1))
        return pickle.dumps({name: x for name, x in vars(entries).items() if name[0] != "_"})

    assert seen(0) == seen(7.5)
