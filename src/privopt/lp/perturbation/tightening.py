"""Turning intervals around a program's private numbers into constraints that imply the true ones.

All of this is post-processing of the noisy numbers. An inequality takes the worst end of each
interval. An equality has no safe side, so it takes the noisy numbers as they are.

A limit is never tightened below the least value that its row takes within the variables' bounds. A
point that gives the row that value satisfies it if any point does.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from privopt.lp.mechanism import ROUNDING, Entries
from privopt.lp.program import (
    Matrix,
    Program,
    scale_rows,
    sides_of,
    with_columns,
    with_rows,
    without_rows,
)
from privopt.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True, repr=False)
class Tightened:
    """The `public` program, with guards · x ≤ limits and equations · x = targets.

    rows: the row of the original program that each guard stands for.
    floored: the guards whose limit is the least value that they can take.
    give: how far each limit may be from the true one.
    doubt, doubts: a true equality misses by at most doubt + doubts · |x| more than its equation.
    free: variables of either sign. Each has an extra variable, at the end, for its absolute value.
    """

    public: Program
    guards: Matrix
    limits: Floats
    rows: Ints
    floored: Flags
    give: Floats
    equations: Matrix
    targets: Floats
    doubt: Floats
    doubts: Matrix
    free: Ints


def tighten_sides(entries: Entries, noisy: Floats, reach: float) -> Tightened:
    program, sides = entries.public, entries.sides
    (low, high), middle = entries.interval(noisy, reach), entries.value(noisy)
    equal = sides == 0
    equations = program.A[entries.rows[equal]]
    guards = scale_rows(program.A[entries.rows[~equal]], sides[~equal])
    safe, hopeful = np.where(sides > 0, [low, high], [-high, -low])[:, ~equal]
    floors = -above_floor(guards, program, np.zeros(len(program.c)))
    floored = (safe < floors) & (floors <= hopeful)
    limits = np.where(floored, floors, safe)
    return Tightened(
        public=without_rows(program, entries.rows),
        guards=guards,
        limits=limits,
        rows=entries.rows[~equal],
        floored=floored,
        give=hopeful - limits,
        equations=equations,
        targets=middle[equal],
        doubt=np.maximum(high - middle, middle - low)[equal],
        doubts=sparse.csr_array(equations.shape),
        free=np.empty(0, np.int64),
    )


def tighten_matrix(entries: Entries, noisy: Floats, reach: float) -> Tightened:
    """A coefficient within r of m adds at most m·x + r·|x| to its row."""
    program = entries.public
    low, high = entries.interval(noisy, reach)
    private = np.unique(entries.rows)
    rows, sides, limits = sides_of(program, private)
    equal = sides == 0
    signs = np.select([program.lower >= 0, program.upper <= 0], [1, -1])[entries.columns]
    free = np.unique(entries.columns[signs == 0])
    middle = entries.value(noisy)
    radius = np.maximum(high - middle, middle - low) * (1 + ROUNDING)
    centre = (low + high) / 2
    radii = entries.matrix(np.maximum(high - centre, centre - low) * (1 + ROUNDING))[:, free]

    def guards_on(side: int) -> Matrix:
        worst = np.select([side * signs > 0, side * signs < 0], [high, low], centre)
        matrix = side * (program.A + entries.matrix(worst))
        return sparse.hstack([matrix, radii], format="csr")[rows[sides == side]]

    def widened(matrix: Matrix) -> Matrix:
        matrix = matrix[rows[equal]]
        matrix.resize(matrix.shape[0], len(program.c) + len(free))
        return matrix

    present = [side for side in (1, -1) if (sides == side).any()] or [1]
    guards = sparse.vstack([guards_on(side) for side in present], format="csr")
    return Tightened(
        public=_with_absolute_values(without_rows(program, private), free),
        guards=guards,
        limits=np.concatenate([side * limits[sides == side] for side in present]),
        rows=np.concatenate([rows[sides == side] for side in present]),
        floored=np.zeros(guards.shape[0], np.bool_),
        give=np.full(guards.shape[0], np.inf),
        equations=widened(program.A + entries.matrix(middle)),
        targets=limits[equal],
        doubt=np.zeros(equal.sum()),
        doubts=widened(entries.matrix(radius)),
        free=free,
    )


def above_floor(matrix: Matrix, program: Program, point: Floats) -> Floats:
    """How far each row is above its least value within the bounds: exactly 0 where it is at it."""
    columns = matrix.indices
    least = np.where(matrix.data > 0, program.lower[columns], program.upper[columns])
    terms = matrix.data * (point[columns] - least)
    return sparse.csr_array((terms, columns, matrix.indptr), matrix.shape) @ np.ones(len(point))


def _with_absolute_values(program: Program, free: Ints) -> Program:
    count = len(free)
    if not count:
        return program
    chosen = sparse.eye_array(len(program.c), format="csr")[free]
    own, nothing = sparse.eye_array(count), sparse.csr_array((len(program.row_lower), count))
    wider = with_columns(program, nothing, np.zeros(count), np.full(count, np.inf))
    above = sparse.block_array([[chosen, own], [-chosen, own]])
    return with_rows(wider, above, np.zeros(2 * count), np.full(2 * count, np.inf))
