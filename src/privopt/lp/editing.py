"""Changed copies of programs and their matrices. Nothing is checked again."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from privopt.arrays import Flags, Floats, Ints
from privopt.lp.program import Matrix, Program

BY_ROW = ("A", "row_lower", "row_upper", "inequalities")


def changed(program: Program, **attributes: Any) -> Program:
    """A copy with some attributes replaced."""
    result = copy.copy(program)
    vars(result).update(attributes)
    return result


def only_rows(program: Program, rows: Ints | Flags) -> Program:
    kept = {name: getattr(program, name)[rows] for name in BY_ROW}
    return changed(program, **kept, row_names=None)


def scale_rows(matrix: Matrix, factors: Ints | Floats) -> Matrix:
    """Each row times its factor. What is stored stays in its place."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def with_rows(program: Program, matrix: Matrix, lower: Floats, upper: Floats) -> Program:
    return changed(
        program,
        A=sparse.vstack([program.A, matrix], format="csr"),
        row_lower=np.append(program.row_lower, lower),
        row_upper=np.append(program.row_upper, upper),
        inequalities=np.append(program.inequalities, lower != upper),
    )


def with_columns(program: Program, matrix: Matrix, costs: Floats, upper: Floats) -> Program:
    """Further continuous variables, from 0 to `upper`."""
    return changed(
        program,
        A=sparse.hstack([program.A, matrix], format="csr"),
        c=np.append(program.c, costs),
        lower=np.append(program.lower, np.zeros(len(costs))),
        upper=np.append(program.upper, upper),
        integer=np.append(program.integer, np.zeros(len(costs), np.bool_)),
    )


def row_sizes(matrix: Matrix, extreme: np.ufunc) -> Floats:
    """The minimum or maximum of each row's stored coefficients in absolute value, or 0."""
    sizes, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    sizes[filled] = extreme.reduceat(np.abs(matrix.data), matrix.indptr[:-1][filled])
    return sizes
