"""Constraints that imply the true ones, and solving them without trusting the solver.

All of this is post-processing of the noisy numbers. An inequality takes the worst end of each
interval. An equality has no safe side, so it takes the noisy numbers as they are.

A limit is never tightened below the least value that its row takes within the variables' bounds. A
point that gives the row that value satisfies it if any point does.

HiGHS accepts a point that breaks a row by 1e-7, which at a small sensitivity is more than all the
tightening. So each guard is evaluated here, with a bound on the rounding error, and one that is
exceeded gets a margin and another solve. Only noisy numbers are involved.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from privopt.lp.mechanism import ROUNDING, Entries
from privopt.lp.parts import Bounds, Rhs
from privopt.lp.perturbation.noise import NoisyNumbers
from privopt.lp.program import (
    Matrix,
    Program,
    changed,
    sides_of,
    with_columns,
    with_rows,
    without_rows,
)
from privopt.lp.solution import Guarantee, Outcome, Status
from privopt.lp.solver import Solver, TimedSearch
from privopt.numerics.arrays import Flags, Floats, Ints

# The violation to accept where there is no room. Beside private equalities, which are missed
# anyway, inequalities that amount to an equality may be missed by more.
TOLERANCE, TOLERANCE_WITH_EQUALITIES = 1e-7, 1e-4
# This part of each limit is kept spare, so that one solve is usually enough.
SPARE = 1e-12
# The least margin that each further solve gives an exceeded guard.
MARGINS = (0.0, 1e-12, 1e-9, 1e-8, 1e-7, 1e-6)
# The least loosening leaves no room, so a relative and an absolute amount are added until HiGHS
# finds the point again.
WIDENINGS = ((1e-6, 0.0), (1e-6, 1e-9), (1e-3, 1e-6), (0.1, 1e-3))
# Loosening an inequality costs this much more than missing an equality.
GUARD_PRICE = 1e3


@dataclass(frozen=True, repr=False)
class Tightened:
    """The `public` program, with guards · x ≤ limits and equations · x = targets.

    rows: the row of the original program that each guard stands for.
    floored: the guards whose limit is the least value that they can take.
    give: how far each limit may be from the true one.
    error, error_slopes: a true equality misses by at most error + error_slopes · |x| more than its
    equation. free: variables of either sign. Each has an extra variable, at the end, for its
    absolute value.
    """

    public: Program
    guards: Matrix
    limits: Floats
    rows: Ints
    floored: Flags
    give: Floats
    equations: Matrix
    targets: Floats
    error: Floats
    error_slopes: Matrix
    free: Ints


def tighten(program: Program, parts: Sequence[tuple[Entries, NoisyNumbers]]) -> Tightened:
    """A private bound is a row of its own, numbered by its variable after the program's rows."""
    height, width = program.A.shape
    if any(issubclass(entries.kind, Bounds) for entries, _ in parts):
        unlimited = np.full(width, np.inf)
        program = with_rows(program, sparse.eye_array(width, format="csr"), -unlimited, unlimited)
    in_sides, in_matrix = [], []
    for entries, noisy in parts:
        figures = noisy.value, noisy.low, noisy.high
        if issubclass(entries.kind, Bounds):
            in_sides.append((height + entries.columns, entries.sides, *figures))
        elif issubclass(entries.kind, Rhs):
            in_sides.append((entries.rows, entries.sides, *figures))
        else:
            in_matrix.append((entries.rows, entries.columns, *figures))
    matrix = _Coefficients(program, *_joined(in_matrix))
    # The sides of a row with private coefficients may be public, and are then known exactly.
    rows, sides, known = sides_of(program, matrix.rows)
    rows, sides, middle, low, high = _joined([*in_sides, (rows, sides, known, known, known)])
    public = without_rows(program, np.r_[rows, matrix.rows, height : len(program.row_lower)])
    public = _with_absolute_values(public, matrix.free)

    upper, lower, equal = (np.flatnonzero(sides == side) for side in (1, -1, 0))
    guards = sparse.vstack(
        [matrix.guards(rows[upper], 1), matrix.guards(rows[lower], -1)], format="csr"
    )
    guarded = rows[np.append(upper, lower)]
    safe, optimistic = np.append(low[upper], -high[lower]), np.append(high[upper], -low[lower])
    unsure = np.isin(guarded, matrix.rows)
    floors = -above_floor(guards, public, np.zeros(len(public.c)))
    floored = (safe < floors) & (floors <= optimistic) & ~unsure
    limits = np.where(floored, floors, safe)
    equations, error_slopes = matrix.equations(rows[equal])
    return Tightened(
        public=public,
        guards=guards,
        limits=limits,
        rows=guarded,
        floored=floored,
        give=np.where(unsure, np.inf, optimistic - limits),
        equations=equations,
        targets=middle[equal],
        error=np.maximum(high - middle, middle - low)[equal],
        error_slopes=error_slopes,
        free=matrix.free,
    )


def _joined(groups: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Two arrays of places and three of numbers, from those of each group."""
    nothing = *[np.empty(0, np.int64)] * 2, *[np.empty(0)] * 3
    return [np.concatenate(arrays) for arrays in zip(nothing, *groups, strict=True)]


class _Coefficients:
    """The rows of a program, some of whose coefficients are known only to lie in intervals.

    A coefficient within r of m adds at most m·x + r·|x| to its row.
    """

    def __init__(
        self, program: Program, rows: Ints, columns: Ints, middle: Floats, low: Floats, high: Floats
    ) -> None:
        self._public, self._places = program.A, (rows, columns)
        self._middle, self._low, self._high = middle, low, high
        self._signs = np.select([program.lower >= 0, program.upper <= 0], [1, -1])[columns]
        self.rows, self.free = np.unique(rows), np.unique(columns[self._signs == 0])

    def guards(self, rows: Ints, side: int) -> Matrix:
        """No less than side times each of these rows, at any point."""
        if not len(rows):
            return sparse.csr_array((0, self._public.shape[1] + len(self.free)))
        low, high, signs = self._low, self._high, side * self._signs
        centre = (low + high) / 2
        worst = np.select([signs > 0, signs < 0], [high, low], centre)
        matrix = side * (self._public[rows] + self._placed(worst, rows))
        if not len(self.free):
            return matrix
        return sparse.hstack([matrix, self._radii(centre, rows)[:, self.free]], format="csr")

    def equations(self, rows: Ints) -> tuple[Matrix, Matrix]:
        """These rows at the noisy coefficients, and how far off each coefficient may be."""
        noisy = self._public[rows] + self._placed(self._middle, rows)
        radii = self._radii(self._middle, rows)
        for matrix in (noisy, radii):
            matrix.resize(len(rows), self._public.shape[1] + len(self.free))
        return noisy, radii

    def _radii(self, around: Floats, rows: Ints) -> Matrix:
        radii = np.maximum(self._high - around, around - self._low)
        return self._placed(radii * (1 + ROUNDING), rows)

    def _placed(self, values: Floats, rows: Ints) -> Matrix:
        return sparse.csr_array((values, self._places), self._public.shape)[rows]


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


@dataclass(frozen=True, repr=False)
class _Checked:
    point: Floats
    excess: Floats
    loss: float | None
    gap: float

    @property
    def violation(self) -> float:
        return _largest(self.excess)


def solve_tightened(
    tight: Tightened, search: TimedSearch, tolerance: float | None, confidence: float
) -> Outcome:
    """Try the program as it is, then loosened within the tolerance, then as far as it might be."""
    if tolerance is None:
        tolerance = TOLERANCE_WITH_EQUALITIES if len(tight.targets) else TOLERANCE
    slack, band = np.zeros(len(tight.limits)), np.zeros(len(tight.targets))
    status, found = _solve_safely(tight, search, slack, band)
    for most in (np.minimum(tight.give, tolerance / 2), tight.give):
        if status == "unbounded" or search.stopped or (found is not None and not found.violation):
            break
        status, loosened = _solve_loosened(tight, search, most)
        found = _least_violating(found, loosened)
        if found is not None and found.violation <= tolerance:
            break
    if found is None:
        return Outcome("stopped" if search.stopped and status != "unbounded" else status)
    point = found.point
    missed = np.abs(tight.equations @ point - tight.targets) + _rounding(tight.equations, point)
    missed += tight.error + tight.error_slopes @ np.abs(point)
    guarantee = Guarantee(
        confidence,
        found.violation,
        equality_violation=_largest(missed),
        loss=found.loss,
        if_feasible=bool(tight.floored.any()),
    )
    if search.stopped:
        status = "feasible" if found.violation <= tolerance else "stopped"
    else:
        status = "solved" if found.violation <= tolerance else "too tight"
    return Outcome(
        status,
        point[: len(point) - len(tight.free)],
        float(tight.public.c @ point + tight.public.constant),
        guarantee,
        tuple(np.unique(tight.rows[~(found.excess <= tolerance)]).tolist()),
        found.gap if search.stopped else None,
    )


def _solve_safely(
    tight: Tightened, search: TimedSearch, slack: Floats, band: Floats, known: Floats | None = None
) -> tuple[Status, _Checked | None]:
    """Solve with limits + slack and targets ± band, adding margins until no guard is exceeded.

    known: for a loosened program, the point that showed how far to loosen it.
    """
    loosened = known is not None
    limits = tight.limits + (slack if loosened else -SPARE * np.abs(tight.limits) * ~tight.floored)
    solver = Solver(_assembled(tight, limits, band), search, known)
    if loosened:
        solver.sharpen()
    guards = len(tight.public.row_lower) + np.arange(len(limits))
    best, (status, point) = None, solver.solve()
    for margin in MARGINS:
        if point is None:
            break
        point[len(point) - len(tight.free) :] = np.abs(point[tight.free])
        rounding = _rounding(tight.guards, point)
        excess = np.maximum(tight.guards @ point + rounding - tight.limits, 0)
        excess[tight.floored] = above_floor(tight.guards[tight.floored], tight.public, point)
        loss = _loss(tight, solver.duals(), limits, band)
        best = _least_violating(best, _Checked(point, excess, loss, solver.gap(point)))
        exceeded = (excess > 0) & (slack == 0) & ~tight.floored
        if not exceeded.any():
            break
        cuts = 2 * rounding + np.where(exceeded, np.maximum(2 * excess, margin), 0)
        limits = limits - np.where(tight.floored, 0, cuts)
        solver.set_rows(guards, np.full(len(limits), -np.inf), limits)
        solver.sharpen()
        status, point = solver.solve()
    return (status if best is None else "solved"), best


def _solve_loosened(
    tight: Tightened, search: TimedSearch, most: Floats
) -> tuple[Status, _Checked | None]:
    """Find the least loosening of the limits and targets that leaves a point, and solve there."""
    program = _assembled(tight, tight.limits, np.zeros(len(tight.targets)))
    (height, width), count = program.A.shape, len(most)
    rows = sparse.eye_array(height, format="csc")[:, len(tight.public.row_lower) :]
    slacks = sparse.hstack([-rows, rows[:, count:]])
    prices = np.where(np.arange(slacks.shape[1]) < count, GUARD_PRICE, 1.0)
    upper = np.concatenate([most, _band(tight), _band(tight)])
    aimless = changed(program, c=np.zeros(width), maximize=False)
    solver = Solver(with_columns(aimless, slacks, prices, upper), search)
    solver.sharpen()
    status, point = solver.solve()
    if point is None:
        return status, None
    for part, least in WIDENINGS:
        used = np.minimum(point[width:] * (1 + part) + least, upper)
        band = used[count:].reshape(2, -1).max(axis=0)
        status, found = _solve_safely(tight, search, used[:count], band, point[:width])
        if status in ("solved", "unbounded"):
            return status, found
    return "failed", None


def _least_violating(*points: _Checked | None) -> _Checked | None:
    return min(filter(None, points), key=lambda checked: checked.violation, default=None)


def _largest(amounts: Floats) -> float:
    return float(np.where(np.isnan(amounts), np.inf, amounts).max(initial=0))


def _band(tight: Tightened) -> Floats:
    """How far from its target an equation may be at a point that meets the true equality."""
    return np.where(tight.error_slopes.sum(axis=1) > 0, np.inf, tight.error)


def _assembled(tight: Tightened, limits: Floats, band: Floats) -> Program:
    program = with_rows(tight.public, tight.guards, np.full(len(limits), -np.inf), limits)
    return with_rows(program, tight.equations, tight.targets - band, tight.targets + band)


def _rounding(matrix: Matrix, point: Floats) -> Floats:
    """Twice the error of matrix · point in any order of summation: ours, and a user's check."""
    return (np.diff(matrix.indptr) + 2) * 2.0**-52 * (abs(matrix) @ np.abs(point))


def _loss(tight: Tightened, duals: Floats | None, limits: Floats, band: Floats) -> float | None:
    """The duals stay feasible for the true right-hand sides, so weak duality bounds the optimum."""
    moves = np.append(np.maximum(tight.limits + tight.give - limits, 0), _band(tight) + band)
    if duals is None or not np.isfinite(moves).all():
        return None
    return float(np.abs(duals[len(tight.public.row_lower) :]) @ moves)
