"""Constraints that each belong to one person, seen only through sealed sums.

Neighbours differ by all the constraints of one person. A person's weight, UNIT, is split evenly
over their constraints, and what a constraint adds to a sum depends on that constraint alone: every
operation here works row by row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from privopt.data.formats.matrices import cell_numbers, listed_matrix
from privopt.data.inputs import kind_of
from privopt.data.schema import Schema
from privopt.data.sources.opening import read_rows
from privopt.errors import InputError
from privopt.lp.parts import Constraints
from privopt.lp.program import (
    Matrix,
    Program,
    picked,
    row_block,
    row_sizes,
    scale_rows,
    without_rows,
)
from privopt.lp.solver import Solver
from privopt.measure.statements import identifier_rules
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.multiplicative_weights import capped
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.real_noise import MAX_SENSITIVITY
from privopt.privacy.statement import Statement

# Rows are scaled to a norm of this, which leaves room for the rounding error in their norms.
NEARLY_ONE = 1 - 2.0**-20
MAX_TOTAL = 10**6
# Sums of n floats that total h err by less than 4·n·h·2^-53. For up to 2^26 constraints and
# MAX_TOTAL, that is below 0.03 for each neighbour.
SENSITIVITY = 2.07
BAD_CONSTRAINT_RULE = "A constraint with a blank, non-numeric or infinite entry is dropped."


@dataclass(frozen=True, eq=False)
class Frame:
    """The coordinates y of x = middle + half · y. They follow from public or noisy values only."""

    middle: Floats
    half: Floats


class PrivateConstraints:
    """`public` is the rest of the program, and `box` the frame that maps its bounds to [-1, 1]ᵈ.

    norm: the one in which sums of constraints are bounded.
    """

    def __init__(self, program: Program, part: Constraints, norm: int) -> None:
        height, width = program.A.shape
        low = None if part.b_ub is None else -np.inf
        given, sides = _coefficients(part.A_ub, width), _numbers(part.b_ub)
        matrix, lower, upper = row_block("A_ub", "b_ub", given, low, sides, width)
        self.public, self.norm = program, norm
        if part.A_ub is None:
            rows = picked("row", part.rows, program.row_names, height)
            matrix, lower, upper = program.A[rows], program.row_lower[rows], program.row_upper[rows]
            self.public = without_rows(program, rows)
        elif part.rows is not None:
            raise InputError("Give Constraints either A_ub and b_ub, or rows, but not both.")
        _check_region(self.public)
        self.box = Frame((program.lower + program.upper) / 2, (program.upper - program.lower) / 2)

        owners = _owners(part, len(lower))
        usable = (owners >= 0) & np.isfinite(matrix @ np.zeros(width))
        limits = np.column_stack([-lower, upper])
        rows, upward = np.nonzero(np.isfinite(limits) & usable[:, None])
        self._matrix, self._limits = scale_rows(matrix[rows], 2 * upward - 1), limits[rows, upward]
        # `_by_variable` needs each row to name a variable once, and only if it uses it.
        self._matrix.sum_duplicates()
        self._matrix.eliminate_zeros()
        self._owners, self._stated = owners[rows], part.owners
        self._weights: Ints = UNIT // np.bincount(self._owners)[self._owners]

    def left_out(self, point: Floats, reach: Floats | None = None) -> Exact:
        """The number of people with a constraint violated at the point, or all within its reach."""
        with np.errstate(all="ignore"):
            margins = 0.0 if reach is None else abs(self._matrix) @ reach
        return Exact.proved(np.array([self._count(self._violated(point, margins)) * UNIT]), l1=UNIT)

    def tally(self, point: Floats, tolerance: float) -> Exact:
        """The people left out by more than `tolerance`, and the others. Nobody is in both."""
        out = self._count(self._violated(point, tolerance))
        others = self._count(np.ones(len(self._owners), bool)) - out
        return Exact.proved(np.array([out, others]) * UNIT, l1=UNIT)

    def subgradients(self, frame: Frame, *, both_sides: bool = False) -> Callable[[Floats], Exact]:
        """For a point, the sum of the violated constraints' normals, each times its weight.

        both_sides: subtract the others' normals, for the total distance to all the boundaries.
        Either way a constraint adds 1, 0 or -1 times its normal, so a person at most UNIT.
        """
        # Casting rounds towards zero, which keeps each row's norm within its weight.
        normals = self._normalised(frame, with_limits=False)
        normals = scale_rows(normals, self._weights).astype(np.int64).T

        def at(point: Floats) -> Exact:
            signs = np.where(self._violated(point, 0), 1, -int(both_sides))
            return _seal(normals @ signs, self.norm, UNIT)

        return at

    def users(self) -> Exact:
        """For each variable, the weight of the constraints in which it appears."""
        return self._by_variable(self._matrix.data != 0)

    def within_reach(self, point: Floats, reach: Floats) -> Exact:
        """The part of `users` whose boundary the point meets if that variable moves by `reach`."""
        matrix = self._matrix
        with np.errstate(all="ignore"):
            slacks = np.repeat(np.abs(self._limits - matrix @ point), np.diff(matrix.indptr))
            return self._by_variable(np.abs(matrix.data) * reach[matrix.indices] > slacks)

    def dense_weights(self, frame: Frame, total: float) -> "DenseWeights":
        rows = self._normalised(frame, with_limits=True)
        return DenseWeights(frame, self.norm, rows, self._weights / UNIT, total)

    def statement(self, meter: Meter) -> Statement:
        several = self._stated.identified
        whose = "with all their constraints" if several else "each being one constraint"
        return meter.statement(
            protects=f"Adding or removing one person, {whose}. Their number is private too.",
            public=("The variables, their names and order, the objective and all other rows.",),
            rules=(BAD_CONSTRAINT_RULE, *identifier_rules(self._stated)),
        )

    def _violated(self, point: Floats, tolerance: float | Floats) -> Flags:
        with np.errstate(all="ignore"):
            return ~(self._matrix @ point <= self._limits + tolerance)

    def _count(self, constraints: Flags) -> int:
        return int(np.count_nonzero(np.bincount(self._owners[constraints])))

    def _by_variable(self, counted: Flags) -> Exact:
        """Sum some of the matrix's entries by column, each as a part of its constraint's weight.

        Each of a constraint's k entries adds 0, or at most weight / k^(1/norm), to a column of its
        own. Its vector then has a norm of at most its weight, and a person's at most UNIT.
        """
        matrix = self._matrix
        lengths = np.maximum(np.diff(matrix.indptr), 1) ** (1 / self.norm)
        parts = (NEARLY_ONE * self._weights / lengths).astype(np.int64)
        marks = sparse.csr_array((counted, matrix.indices, matrix.indptr), matrix.shape)
        return _seal(parts @ marks, self.norm, UNIT)

    def _normalised(self, frame: Frame, *, with_limits: bool) -> Matrix:
        """Each constraint a·y ≤ b as a, or as (a, b), scaled to a norm below 1."""
        with np.errstate(all="ignore"):
            matrix, limits = _at_most_one(self._matrix, self._limits)
            limits = limits - matrix @ frame.middle
            span = abs(matrix) @ (self.box.half + np.abs(frame.middle - self.box.middle))
            matrix = sparse.csr_array(matrix * frame.half)
            if with_limits:
                # Further out than `span`, a constraint holds everywhere in the box, or nowhere.
                matrix = sparse.hstack([matrix, limits.clip(-span, span)[:, None]], format="csr")
            matrix, _ = _at_most_one(matrix, limits)
            lengths = (abs(matrix) ** self.norm @ np.ones(matrix.shape[1])) ** (1 / self.norm)
            return scale_rows(matrix, NEARLY_ONE / np.maximum(lengths, 1))


class DenseWeights:
    """A constraint's weight is min(1, c·exp(its log)), with c such that they have a public total.

    Given the earlier points, a further person takes a weight of at most 1 and the others lose as
    much (see `capped`). Each constraint has norm at most 1, so a weighted sum of constraints moves
    by at most 2, as does a weighted sum of their violations once these are clipped to [-1, 1].
    """

    def __init__(self, frame: Frame, norm: int, rows: Matrix, sizes: Floats, total: float) -> None:
        self.total, self.half = min(total, MAX_TOTAL), np.where(frame.half > 0, frame.half, 1)
        self._middle, self._norm, self._rows, self._sizes = frame.middle, norm, rows, sizes
        self._logs = np.zeros(len(sizes))
        # Rounding moves each sum by one more.
        self._bound = math.ceil(SENSITIVITY * UNIT) + rows.shape[1]

    def update(self, point: Floats, memory: float, rate: float) -> None:
        require(math.isfinite(memory) and math.isfinite(rate), "finite steps")
        self._logs = memory * self._logs + rate * self._violations(point)

    def constraint(self) -> Exact:
        """The weighted sum of the constraints (a, b), for x = middle + half · y."""
        return _seal(_fixed(self._weights() @ self._rows), self._norm, self._bound)

    def scores(self, candidates: Floats) -> Exact:
        """Each point's weighted violation, negated."""
        weights = self._weights()
        scores = np.array([-weights @ self._violations(point) for point in candidates])
        return Exact.proved(_fixed(scores), linf=self._bound)

    def _weights(self) -> Floats:
        return self._sizes * capped(self._logs, self.total, self._sizes)

    def _violations(self, point: Floats) -> Floats:
        require(np.isfinite(point).all(), "finite points")
        return (self._rows @ np.append((point - self._middle) / self.half, -1)).clip(-1, 1)


def _seal(sums: Ints, norm: int, bound: int) -> Exact:
    return Exact.proved(sums, l1=bound if norm == 1 else None, l2=bound)


def _fixed(values: Floats) -> Ints:
    return np.rint(values * UNIT).astype(np.int64)


def _at_most_one(matrix: Matrix, limits: Floats) -> tuple[Matrix, Floats]:
    """Divide each row by its largest coefficient, so that no size overflows or vanishes."""
    largest = row_sizes(matrix, np.maximum)
    largest[largest == 0] = 1
    data = matrix.data / np.repeat(largest, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape), limits / largest


def _coefficients(given: Any, width: int) -> Any:
    if kind_of(given) == "rows":
        return listed_matrix(given, width, "constraint", "variable")
    return _numbers(given)


def _numbers(given: Any) -> Any:
    """With NaN for each blank or text. Its shape, and any declared type, are checked later."""
    if given is None or sparse.issparse(given):
        return given
    cells = np.array(given, object) if kind_of(given) == "rows" else np.asarray(given)
    if cells.ndim and cells.dtype.kind in "OSU":
        return cell_numbers(cells.flat).reshape(cells.shape)
    return cells


def _owners(part: Constraints, count: int) -> Ints:
    if not part.owners.identified:
        return np.arange(count)
    people = read_rows(np.zeros((count, 1)), Schema({"row": 1}), None, part.owners).people
    assert people is not None
    return people


def _check_region(public: Program) -> None:
    if public.integer.any():
        raise InputError("With Constraints the answer is fractional. Drop the integer variables.")
    if not (np.abs([public.lower, public.upper]) <= MAX_SENSITIVITY).all():
        raise InputError(
            "With Constraints, every variable needs public bounds on both sides, since nobody's "
            "constraint is sure to be kept. Set bounds, as tight as you know them."
        )
    if Solver(public).solve()[0] != "solved":
        raise InputError("The public constraints are infeasible on their own. Check them.")
