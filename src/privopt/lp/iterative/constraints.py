"""Constraints that each belong to one person, seen only through noisy sums.

Neighbours differ by all the constraints of one person. A person's weight, UNIT, is split evenly
over their constraints, and what a constraint adds to a sum depends on that constraint alone: every
operation here works row by row.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from privopt.data.schema import Schema
from privopt.data.sources.opening import read_rows
from privopt.errors import InputError
from privopt.lp.iterative.walk import box_of
from privopt.lp.margins import margin
from privopt.lp.parts import Constraints
from privopt.lp.program import Matrix, Program, only_rows, picked, row_block, row_sizes, scale_rows
from privopt.lp.solution import Guarantee, Outcome
from privopt.lp.solver import Solver
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.real_noise import MAX_SENSITIVITY
from privopt.privacy.statement import Statement

# The last step counts the people who are left out, for the guarantee.
CHECK_SHARE = 0.1
# The part of a round's budget that counts them on the way.
COUNT_SHARE = 0.15
# Rows are scaled to a norm of this, which leaves room for the rounding error in their norms.
NEARLY_ONE = 1 - 2.0**-20
# Once pure rounds leave out only this many people, further budget buys more rounds. With few, the
# point has no time to settle, and ends up to 15% short of the optimum.
FEW_LEFT_OUT = 10


def round_count(meter: Meter, pure: int, most: int, left_out: Callable[[int], float]) -> int:
    """Under pure ε, `left_out` grows with the root of the rounds. Under zCDP they cost nothing."""
    if not meter.budget.pure:
        return most
    return int(min(max(pure * (FEW_LEFT_OUT / left_out(pure)) ** 2, pure), most))


class Crowd:
    """`public` is the rest of the program, and x = middle + half · y maps its box to [-1, 1]ᵈ.

    The other attributes are exact and private.
    """

    def __init__(self, program: Program, part: Constraints) -> None:
        height, width = program.A.shape
        low = None if part.b_ub is None else -np.inf
        matrix, lower, upper = row_block("A_ub", "b_ub", part.A_ub, low, part.b_ub, width)
        self.public = program
        if part.A_ub is None:
            rows = picked("row", part.rows, program.row_names, height)
            matrix, lower, upper = program.A[rows], program.row_lower[rows], program.row_upper[rows]
            self.public = only_rows(program, ~np.isin(np.arange(height), rows))
        elif part.rows is not None:
            raise InputError("Give Constraints either A_ub and b_ub, or rows, but not both.")
        _check_region(self.public)
        self.middle, self.half = box_of(program)

        owners = _owners(part, len(lower))
        usable = (owners >= 0) & _finite_rows(matrix)
        limits = np.column_stack([-lower, upper])
        rows, upward = np.nonzero(np.isfinite(limits) & usable[:, None])
        self._matrix, self._limits = scale_rows(matrix[rows], 2 * upward - 1), limits[rows, upward]
        self._owners, self._identified = owners[rows], part.person is not None
        self.weights: Ints = UNIT // np.bincount(self._owners)[self._owners]

    def violated(self, point: Floats, tolerance: float = 0) -> Flags:
        with np.errstate(all="ignore"):
            return ~(self._matrix @ point <= self._limits + tolerance)

    def left_out(self, meter: Meter, what: str, violated: Flags, share: float) -> Floats:
        """A noisy count of the people with a violated constraint, and its deviation."""
        people = np.count_nonzero(np.bincount(self._owners[violated]))
        noisy = meter.noisy(what, np.array([people * UNIT]), sensitivity=UNIT, share=share)
        return np.append(noisy.values, noisy.deviation)

    def ease(self, meter: Meter, violated: Flags, target: float, share: float) -> float:
        """About 1 if nobody is left out, 0 if `target` people are, and negative if more are."""
        count, deviation = self.left_out(meter, "counts of violations", violated, share)
        return float((target - count) / (target + deviation))

    def normalised(self, norm: int, *, with_limits: bool) -> Matrix:
        """Each constraint a·y ≤ b as a, or as (a, b), scaled to a norm below 1."""
        with np.errstate(all="ignore"):
            matrix, limits = _at_most_one(self._matrix, self._limits)
            limits = limits - matrix @ self.middle
            matrix = sparse.csr_array(matrix * self.half)
            if with_limits:
                # Further out than this, a constraint holds everywhere in the box, or nowhere.
                span = abs(matrix) @ np.ones(len(self.half))
                matrix = sparse.hstack([matrix, limits.clip(-span, span)[:, None]], format="csr")
            matrix, _ = _at_most_one(matrix, limits)
            lengths = (abs(matrix) ** norm @ np.ones(matrix.shape[1])) ** (1 / norm)
            return scale_rows(matrix, NEARLY_ONE / np.maximum(lengths, 1))

    def outcome(self, meter: Meter, point: Floats, tolerance: float, confidence: float) -> Outcome:
        violated, risk = self.violated(point, tolerance), 1 - confidence
        count, deviation = self.left_out(meter, "the people left out", violated, meter.remaining)
        exceptions = max(math.ceil(count + margin(meter, deviation, risk)), 0)
        objective = float(self.public.c @ point + self.public.constant)
        return Outcome("solved", point, objective, Guarantee(confidence, tolerance, exceptions))

    def statement(self, meter: Meter) -> Statement:
        whose = "with all their constraints" if self._identified else "each being one constraint"
        return meter.statement(
            protects=f"Adding or removing one person, {whose}. Their number is private too.",
            public=("The variables, their names and order, the objective and all other rows.",),
            rules=("A constraint with a number that is not finite, or no identifier, is dropped.",),
        )


def _finite_rows(matrix: Matrix) -> Flags:
    return np.isfinite(matrix @ np.zeros(matrix.shape[1]))


def _at_most_one(matrix: Matrix, limits: Floats) -> tuple[Matrix, Floats]:
    """Divide each row by its largest coefficient, so that no size overflows or vanishes."""
    largest = row_sizes(matrix, np.maximum)
    largest[largest == 0] = 1
    data = matrix.data / np.repeat(largest, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape), limits / largest


def _owners(part: Constraints, count: int) -> Ints:
    if part.person is None:
        return np.arange(count)
    people = read_rows(np.zeros((count, 1)), Schema({"row": 1}), None, part.person).people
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
