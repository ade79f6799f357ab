"""Private numbers of low sensitivity: splitting them off a program, and all that reads them.

Neighbours differ in those numbers by the sensitivity that the caller promises, or by one person in
the table from which they are counted, whose sensitivity is proved in measure/capping.py.
"""

import math
from contextlib import closing
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from privopt.data.schema import Schema
from privopt.data.sources.people import open_grouped
from privopt.errors import InputError
from privopt.lp.parts import Columns, Counts, Numbers, Objective, Rhs, Rows
from privopt.lp.program import (
    Matrix,
    Program,
    as_matrix,
    changed,
    picked,
    scale_rows,
    sides_of,
    spread,
    with_rows,
)
from privopt.measure import capping
from privopt.measure.probe import run_probe
from privopt.measure.statements import LAYOUT, identifier_rules, protects, row_rules
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.real_noise import (
    LARGEST,
    MAX_SENSITIVITY,
    MAX_VALUES,
    MIN_SENSITIVITY,
    Kind,
    add_noise,
    on_lattice,
)
from privopt.privacy.statement import Statement
from privopt.privacy.unsealing import unsealed

# More than the relative error of a few floating-point operations.
ROUNDING = 2.0**-50
# Public numbers that differ by this part of their size count as equal.
SAME = 1e-9
# Scores count in steps of about this part of their sensitivity. The sensitivity is raised to at
# least this part of a row's largest value, so that rounding errors are a small part of it.
FINENESS = 2.0**-20
MAX_SCORE = 2**52
CLIPPED = "the private numbers clipped to their bounds"


class Entries:
    """Each private number is offset + scale · raw. The raw values are sealed, and all else public.

    One person moves the raw values by at most `total` in L1, and by at most `each` in one place.

    public: the program, with the private numbers blanked.
    rows, columns: where they go. Costs have no rows, and right-hand sides no columns.
    sides: for right-hand sides, 1 for an upper one, -1 for a lower one, 0 for an equality's.
    """

    def __init__(self, program: Program, part: Numbers) -> None:
        self.kind, self._counts = type(part), part.counts
        self.rows = self.columns = self.sides = np.empty(0, np.int64)
        self.public, values = self._split(program, part)
        self.count = count = len(values)
        if not count:
            raise InputError(f"No {part.WHAT} are picked as private. Pick some that are finite.")
        # An argument with one value for each picked row applies to all of that row's sides.
        self._owners, self._listed = np.arange(count), count
        if isinstance(part, Rhs):
            rows = picked("row", part.rows, program.row_names, len(program.row_lower))
            order = np.argsort(rows)
            self._owners = order[np.searchsorted(rows, self.rows, sorter=order)]
            self._listed = len(rows)
        low, high = part.bounds
        self.low = self._each("The low bound", -np.inf if low is None else low)
        self.high = self._each("The high bound", np.inf if high is None else high)
        if not ((self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)).all():
            raise InputError("bounds must be (low, high), with None for no limit.")
        sides_of_row = np.bincount(self._owners)[self._owners]
        # How far a number may be from offset + scale · raw.
        self._rounding_error: float | Floats = 0.0
        # What the numbers are taken to be, where that may differ from what they are.
        bounded = np.isfinite([self.low, self.high]).any()
        self.clipping: tuple[str, ...] = (CLIPPED,) if bounded else ()
        if part.counts is None:
            self.total = float(part.sensitivity or 0)
            self.each = min(float(part.per_entry or np.inf), self.total)
            self.total = min(self.total, self.each * count * (1 + ROUNDING))
            # Halving both sides of a ranged row makes them count as one change between them.
            self.scale, self.offset = sides_of_row.astype(np.float64), np.zeros(count)
            if isinstance(part, Rows | Columns):
                # A reader that drops tiny coefficients turns a small change into a jump. Moving all
                # of them as far towards zero closes the gap.
                self._rounding_error = program._resolution  # noqa: SLF001
                values = values - values.clip(-self._rounding_error, self._rounding_error)
            self._values = values.clip(self.low, self.high) / self.scale
            self.largest_change = self.each
        elif (sides_of_row > 1).any():
            raise InputError("A count cannot fill both sides of a row. Split the row in two.")
        else:
            self._use_counts(part.counts)

    def _split(self, program: Program, part: Numbers) -> tuple[Program, Floats]:
        height, width = program.A.shape
        rows = picked("row", getattr(part, "rows", None), program.row_names, height)
        columns = picked("column", getattr(part, "columns", None), program.column_names, width)
        if isinstance(part, Objective):
            _check_count(len(columns))
            self.columns, costs = columns, program.c.copy()
            costs[columns] = 0
            return changed(program, c=costs), program.c[columns]
        if isinstance(part, Rhs):
            self.rows, self.sides, values = sides_of(program, rows, private=True)
            _check_count(len(values))
            lower, upper = program.row_lower.copy(), program.row_upper.copy()
            lower[self.rows], upper[self.rows] = -np.inf, np.inf
            return changed(program, row_lower=lower, row_upper=upper), values
        assert isinstance(part, Rows | Columns)
        if part.pattern is None:
            _check_count(len(rows) * len(columns))
            rows, columns = rows.repeat(len(columns)), np.tile(columns, len(rows))
        else:
            pattern = as_matrix("pattern", part.pattern, width)
            if pattern.shape[0] != height:
                raise InputError("pattern must have the shape of program.A, which holds every row.")
            down, across = pattern[rows][:, columns].sorted_indices().tocoo().coords
            rows, columns = rows[down], columns[across]
            _check_count(len(rows))
        self.rows, self.columns = rows, columns
        values = program.A[rows, columns] if len(rows) else np.empty(0)
        # Each difference is exactly zero, and so is not stored.
        rest = program.A - sparse.csr_array((values, (rows, columns)), program.A.shape)
        return changed(program, A=rest), values

    def _use_counts(self, counts: Counts) -> None:
        """Check the public arguments. The table is opened only once the budget is settled."""
        names = self.public.row_names, self.public.column_names
        axes = [axis for axis, places in enumerate((self.rows, self.columns)) if len(places)]
        by = ["place", "variable"][: len(axes)]
        if counts.by is not None or not isinstance(counts.data, np.ndarray | list | tuple):
            given = () if counts.by is None else counts.by
            by = [given] if isinstance(given, str) else list(given)
        if len(set(by) - {counts.amount}) != len(axes) or len(by) != len(axes):
            raise InputError(
                "Set by to the table's column that names the row or variable to count in, "
                "or for coefficients to two columns: the row, then the variable."
            )
        most, sizes = float(counts.most or 1), tuple(self.public.A.shape[axis] for axis in axes)
        labels = {by[at]: names[axis] or sizes[at] for at, axis in enumerate(axes)}
        amount = {} if counts.amount is None else {counts.amount: capping.amount_range(most)}
        self._schema = Schema({**labels, **amount})
        places = np.ravel_multi_index([(self.rows, self.columns)[axis] for axis in axes], sizes)
        cells, self._order = np.unique(places, return_inverse=True)
        self._capped = capping.CappedSums(cells, sizes, most)
        self._cap_binds = counts.owners.identified or counts.amount is not None or most < 1
        cap = [f"each person's total capped at {most:g}"] * self._cap_binds
        self.clipping = (*cap, "only usable rows with a known label counted", *self.clipping)
        self.total, self.each = (capping.sensitivity(count) / UNIT for count in (self.count, 1))
        self.scale = self._each("scale", counts.scale) * most
        self.offset = self._each("offset", counts.offset)
        if not (np.abs([self.scale, self.offset]) <= MAX_SENSITIVITY).all():
            raise InputError(f"scale and offset must be at most {MAX_SENSITIVITY:g} in size.")
        self._rounding_error = np.abs(self.scale) * capping.ERROR
        # No count is negative.
        self.low = np.where(self.scale >= 0, np.maximum(self.low, self.offset), self.low)
        self.high = np.where(self.scale <= 0, np.minimum(self.high, self.offset), self.high)
        if (self.low > self.high).any():
            raise InputError("No count gives a number within bounds. Check scale and offset.")
        step = np.abs(self.scale).max() * self.each
        largest = step * capping.MAX_SUM + np.abs(self.offset).max()
        self.largest_change = step + ROUNDING * largest

    def _each(self, name: str, given: Any) -> Floats:
        return spread(name, given, self._listed)[self._owners]

    @property
    def rounding_error(self) -> float:
        """The most by which `value(raw)` differs from a true number."""
        return float(np.max(self._rounding_error))

    def sensitivity(self, norm: int, count: int | None = None) -> float:
        """Of the raw values, or of any `count` of them. L2² is at most L1 times L∞."""
        total = self.total if count is None else min(self.total, self.each * count * (1 + ROUNDING))
        return total if norm == 1 else math.sqrt(total * self.each) * (1 + ROUNDING)

    def _raw(self, meter: Meter) -> Floats:
        """Call it once, after the kind of budget is settled. A table's findings are charged now."""
        if (counts := self._counts) is None:
            return self._values.clip(-LARGEST, LARGEST)
        with closing(open_grouped(counts.data, self._schema, None, counts.owners)) as source:
            self._findings = run_probe(source, meter).findings
            sums, over = self._capped.seal(source.total(self._capped))
        if self._cap_binds:
            self._findings = (*self._capped.findings(over, meter), *self._findings)
        return unsealed(sums)[self._order] / UNIT

    def noisy(self, meter: Meter, kind: Kind, risk: float) -> tuple[Floats, float]:
        """Spend all that is left on the raw values. Their errors' bound fails with this risk."""
        what, raw = f"the private {self.kind.WHAT}", self._raw(meter)
        bound, share = self.sensitivity(meter.norm), meter.remaining
        return add_noise(meter, what, raw, kind, sensitivity=bound, share=share, risk=risk)

    def violations(self, meter: Meter, simplex: "Simplex") -> "Violations":
        return Violations(self, simplex, self._raw(meter))

    def value(self, raw: Floats) -> Floats:
        return (self.offset + self.scale * raw).clip(self.low, self.high)

    def interval(self, noisy: Floats, reach: float) -> tuple[Floats, Floats]:
        """Where the true numbers lie, if no raw one is further than `reach` from `noisy`."""
        middle = self.offset + self.scale * noisy
        radius = np.abs(self.scale) * reach + self._rounding_error
        radius += ROUNDING * (radius + np.abs(middle) + np.abs(self.offset))
        # A value near the largest may have been clipped to it.
        low = np.where(middle < -LARGEST / 2, -np.inf, middle - radius)
        high = np.where(middle > LARGEST / 2, np.inf, middle + radius)
        return low.clip(self.low, self.high), high.clip(self.low, self.high)

    def matrix(self, values: Floats) -> Matrix:
        """The values in the places of the private coefficients."""
        return sparse.csr_array((values, (self.rows, self.columns)), self.public.A.shape)

    def statement(self, meter: Meter) -> Statement:
        what = self.kind.WHAT
        public = (
            f"All of the program but {self.count:,} of its {what}, and where those are.",
            "Its rows and variables, with their names, order and kinds.",
        )
        if self._counts is not None:
            people = identifier_rules(self._counts.owners)
            return meter.statement(
                protects=protects(self._counts.owners),
                public=(*public, repr(self._schema), LAYOUT),
                rules=(capping.cap_rule(self._capped.most), *people, *row_rules(self._schema)),
                findings=self._findings,
            )
        each = f", and each by at most {self.each:g}" if self.each < self.total else ""
        return meter.statement(
            protects=f"Any change of the private {what} by at most {self.total:g} in total{each}.\n"
            "That one person changes them no further is the caller's promise, and was not checked.",
            public=public,
        )


def _check_count(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"At most {MAX_VALUES:,} numbers can be private, and zeros count. "
            "Pick fewer rows or columns, or give a public pattern."
        )


class Simplex:
    """The program restated for primal multiplicative weights, from public facts alone.

    A point is x = lower + radius · p for a distribution p, and every constraint is a row of
    matrix · x ≤ limits. Unless Σx is `fixed`, p has one more weight for what is unused.

    width: the most that a row's value varies over the simplex.
    magnitude: a bound on the sum of a row's terms in absolute value.
    per_row: the most private coefficients in one row.
    leverage: how far a row moves if each private number moves by 1: ‖x‖₁ for coefficients.
    change: the most that one person moves a row's violation, however many rows they touch.
    exact: whether every point of the simplex meets the public constraints.
    """

    def __init__(self, entries: Entries, radius: float, fixed: bool) -> None:
        program, self._on_sides = entries.public, issubclass(entries.kind, Rhs)
        self._entries, self.lower, self.radius = entries, program.lower, radius
        self.size = len(program.c) + (not fixed)

        capped = np.flatnonzero(program.upper - program.lower < self.radius)
        caps = sparse.eye_array(len(program.c), format="csr")[capped]
        program = with_rows(program, caps, np.full(len(capped), -np.inf), program.upper[capped])
        rows, sides, limits = sides_of(program, np.arange(len(program.row_lower)))
        origins = np.full(len(rows), -1)
        if self._on_sides:
            rows, sides = np.append(rows, entries.rows), np.append(sides, entries.sides)
            limits = np.append(limits, np.zeros(entries.count))
            origins = np.append(origins, np.arange(entries.count))
        private = np.isin(rows, entries.rows)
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

        self._by_row = np.argsort(entries.rows, kind="stable")
        each_row = np.arange(program.A.shape[0] + 1)
        self._starts = np.searchsorted(entries.rows[self._by_row], each_row)
        self.per_row = 0 if self._on_sides else int(np.diff(self._starts).max())
        self.work = self.matrix.nnz + entries.count + self.size
        ends = (np.zeros(entries.count),) if self._on_sides else (entries.low, entries.high)
        matrices = [self.filled(values)[0] for values in ends]
        top = np.max([self._extreme(matrix, 1) for matrix in matrices], axis=0)
        bottom = np.min([self._extreme(matrix, -1) for matrix in matrices], axis=0)
        extent = self.radius + float(np.abs(self.lower).sum())
        self.magnitude = extent * float(np.abs([top, bottom]).max())
        self.width = max(self.radius * float((top - bottom).max()), MIN_SENSITIVITY)
        self.leverage = extent if self.per_row else 1
        self.change = max(entries.largest_change * self.leverage, FINENESS * self.magnitude)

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

    def _extreme(self, matrix: Matrix, sign: int) -> Floats:
        """Each row's largest or smallest coefficient, the unused weight's zero included."""
        largest = (sign * matrix).max(axis=1).toarray().ravel()
        return sign * (largest if self.size == len(self.lower) else np.maximum(largest, 0))


class Violations:
    """How far each row of a Simplex is violated at a distribution's point, in units of `step`."""

    def __init__(self, entries: Entries, simplex: Simplex, raw: Floats) -> None:
        self._entries, self._simplex, self._raw = entries, simplex, raw
        self.step = 2.0 ** math.floor(math.log2(simplex.change * FINENESS))
        # Rounding a score costs a step, and each neighbour's sum errs by 2^-53 of its size a term.
        slop = 2.0**-51 * (simplex.size + 2) * simplex.magnitude
        self._sensitivity = math.ceil((simplex.change + slop) / self.step) + 2
        self._matrix, limits = simplex.filled(entries.value(raw))
        self._limits = on_lattice(limits, self.step)

    def scores(self, distribution: Floats, rivals: Ints, blunting: float) -> Exact:
        """The violations and then some public scores, with the sensitivity overstated."""
        bound = math.ceil(self._sensitivity * Fraction(max(blunting, 1)))
        return Exact.proved(np.append(self._at(distribution), rivals), linf=bound)

    def largest(self, distribution: Floats) -> Exact:
        """A maximum moves no further than the values do."""
        return Exact.proved(self._at(distribution).max(keepdims=True), l1=self._sensitivity)

    def noisy_entries(self, meter: Meter, row: int, share: float) -> Floats:
        """The raw values of a row's private coefficients, with noise."""
        what = "the coefficients of selected constraints"
        raw = self._raw[self._simplex.entries_in(row)]
        kind: Kind = "laplace" if meter.budget.pure else "gaussian"
        bound = self._entries.sensitivity(meter.norm, self._simplex.per_row)
        return add_noise(meter, what, raw, kind, sensitivity=bound, share=share, risk=0.5)[0]

    def _at(self, distribution: Floats) -> Ints:
        """A difference of whole floats is exact wherever it is not clipped."""
        require(np.abs(distribution).sum() <= 1 + SAME, "points of the simplex")
        values = on_lattice(self._matrix @ self._simplex.point(distribution), self.step)
        return (values - self._limits).clip(-MAX_SCORE, MAX_SCORE).astype(np.int64)
