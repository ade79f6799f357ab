"""A program restated for primal multiplicative weights, from public facts alone.

A point is x = lower + radius · p for a distribution p, and every constraint is a row of
matrix · x ≤ limits. Unless the public constraints fix Σx, p has one more weight for what is unused.
"""

import numpy as np
from scipy import sparse

from privopt.errors import InputError
from privopt.lp.entries import Entries, sides_of
from privopt.lp.parts import Objective, Rhs
from privopt.lp.program import Matrix, Program, changed, only_rows, scale_rows, with_rows
from privopt.lp.solver import Solver
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.primitives.real_noise import MAX_SENSITIVITY, MIN_SENSITIVITY

SAME = 1e-9
PERTURB = "or use method='perturb'."


class Simplex:
    """Raises InputError if the method does not apply.

    width: the most that a row's value varies over the simplex.
    extent, magnitude: bounds on ‖x‖₁, and on the sum of a row's terms in absolute value.
    per_row: the most private coefficients in one row.
    exact: whether every point of the simplex meets the public constraints.
    """

    def __init__(self, entries: Entries, radius: float | None) -> None:
        self._entries, places = entries, entries.places
        program, self._on_sides = places.public, isinstance(entries.part, Rhs)
        _check(entries, program)
        private = np.isin(np.arange(len(program.row_lower)), places.rows)
        self.lower = program.lower
        self.radius, full = _radius(only_rows(program, ~private), radius)
        self.size = len(program.c) + (not full)
        self.extent = self.radius + float(np.abs(self.lower).sum())

        capped = np.flatnonzero(program.upper - program.lower < self.radius)
        caps = sparse.eye_array(len(program.c), format="csr")[capped]
        program = with_rows(program, caps, np.full(len(capped), -np.inf), program.upper[capped])
        rows, sides, limits = sides_of(program, np.arange(len(program.row_lower)))
        origins = np.full(len(rows), -1)
        if self._on_sides:
            rows, sides = np.append(rows, places.rows), np.append(sides, places.sides)
            limits = np.append(limits, np.zeros(entries.count))
            origins = np.append(origins, np.arange(entries.count))
        private = np.isin(rows, places.rows)
        self.has_equalities = bool((private & (sides == 0)).any())
        # An equality becomes two rows, and a public row that always holds becomes none.
        order = np.append(np.arange(len(rows)), np.flatnonzero(sides == 0))
        signs = np.append(np.where(sides == 0, 1, sides), np.full(len(order) - len(rows), -1))
        matrix, limits = scale_rows(program.A[rows[order]], signs), signs * limits[order]
        highest = matrix @ self.lower + self.radius * self._extreme(matrix, 1)
        needed: Flags = private[order] | (highest > limits + SAME * np.abs(limits))
        self.exact = bool(private[order][needed].all())
        self.rows, self.signs = rows[order][needed], signs[needed]
        self.matrix, self._limits = matrix[needed], limits[needed]
        self._origins = origins[order][needed]
        if not len(self.rows):
            raise InputError("The private rows have no finite side. Pick some that do.")

        self._by_row = np.argsort(places.rows, kind="stable")
        self._starts = np.searchsorted(places.rows[self._by_row], np.arange(program.A.shape[0] + 1))
        self.per_row = 0 if self._on_sides else int(np.diff(self._starts).max())
        self.work = self.matrix.nnz + entries.count + self.size
        ends = (np.zeros(entries.count),) if self._on_sides else (entries.low, entries.high)
        matrices = [self.filled(values)[0] for values in ends]
        top = np.max([self._extreme(matrix, 1) for matrix in matrices], axis=0)
        bottom = np.min([self._extreme(matrix, -1) for matrix in matrices], axis=0)
        self.magnitude = self.extent * float(np.abs([top, bottom]).max())
        self.width = max(self.radius * float((top - bottom).max()), MIN_SENSITIVITY)
        if not self.magnitude <= MAX_SENSITIVITY:
            raise InputError(f"The rows' values are too large. Rescale them, {PERTURB}")

    def filled(self, values: Floats) -> tuple[Matrix, Floats]:
        """The matrix and limits, with these values for the private numbers."""
        if self._on_sides:
            limits = np.where(self._origins < 0, self._limits, self.signs * values[self._origins])
            return self.matrix, limits
        private = self._entries.matrix(values)
        private.resize(len(self._starts) - 1, private.shape[1])
        return self.matrix + scale_rows(private[self.rows], self.signs), self._limits

    def entries_in(self, row: int) -> Ints:
        """Which private coefficients a row of `matrix` lacks."""
        start, end = self._starts[self.rows[row] : self.rows[row] + 2]
        return self._by_row[start : start if self._on_sides else end]

    def point(self, weights: Floats) -> Floats:
        return self.lower + self.radius * weights[: len(self.lower)]

    def costs(self, width: float) -> tuple[Floats, float]:
        """Costs to minimise that span `width`, and the objective's worth of 1, or 0 if level."""
        program, costs = self._entries.places.public, np.zeros(self.size)
        costs[: len(self.lower)] = self.radius * (-program.c if program.maximize else program.c)
        unit = float(np.ptp(costs)) / width
        return costs / (unit or 1), unit

    def _extreme(self, matrix: Matrix, sign: int) -> Floats:
        """Each row's largest or smallest coefficient, the unused weight's zero included."""
        largest = (sign * matrix).max(axis=1).toarray().ravel()
        return sign * (largest if self.size == len(self.lower) else np.maximum(largest, 0))


def _check(entries: Entries, program: Program) -> None:
    if isinstance(entries.part, Objective):
        raise InputError("Private costs need no rounds of weights. Use method='perturb'.")
    if program.integer.any():
        raise InputError(f"Weights give fractional answers. Drop the integer variables, {PERTURB}")
    if not np.isfinite(program.lower).all():
        raise InputError(f"Weights need a lower bound on every variable. Set bounds, {PERTURB}")
    if not isinstance(entries.part, Rhs) and not np.isfinite([entries.low, entries.high]).all():
        raise InputError(
            f"Weights need the private coefficients' public range. Set bounds=(low, high) on "
            f"{type(entries.part).__name__}, {PERTURB}"
        )


def _radius(public: Program, given: float | None) -> tuple[float, bool]:
    """The largest Σ(x - lower) that is allowed, and whether it is also the smallest."""
    sums = []
    for maximize in (True, False):
        status, point = Solver(changed(public, c=np.ones(len(public.c)), maximize=maximize)).solve()
        if status == "infeasible":
            raise InputError("The public constraints are infeasible on their own. Check them.")
        sums.append(np.inf if point is None else float((point - public.lower).sum()))
    radius = min(sums[0], given or np.inf)
    if not 0 < radius < np.inf or sums[1] > radius * (1 + SAME):
        raise InputError(
            "Weights need a public, positive limit on the sum of the variables above their lower "
            f"bounds. Set radius to one that a solution can meet, {PERTURB}"
        )
    return radius, sums[1] >= radius * (1 - SAME)
