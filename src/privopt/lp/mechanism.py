"""Private numbers of low sensitivity: splitting them off a program, and all that reads them.

Neighbours differ in those numbers by the sensitivity that the caller promises, or by one person in
the table from which they are counted, whose sensitivity is proved in measure/capping.py.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from privopt.errors import InputError
from privopt.lp.counting.mechanism import CountedTable, OpenTable
from privopt.lp.parts import Bounds, Columns, Counts, Numbers, Objective, Rhs, Rows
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

# More than the relative error of a few floating-point operations.
ROUNDING = 2.0**-50
# Public numbers that differ by this part of their size count as equal.
SAME = 1e-9
# Scores count in steps of about this part of their sensitivity. The sensitivity is raised to at
# least this part of a row's largest value, so that rounding errors are a small part of it.
FINENESS = 2.0**-20
MAX_SCORE = 2**52
CLIPPED = "the private numbers clipped to their bounds"
BY = (
    "Set by to the table's column that names the row or variable to count in, "
    "or for coefficients to two columns: the row, then the variable."
)


class PrivateNumbers:
    """Each private number is offset + scale · raw. The raw values are sealed, and all else public.

    They come from `promise` or `count_from`. One person moves them by at most `total` in L1, and by
    at most `each` in one place.

    owners: for each number, which of the `listed` rows or variables it belongs to. An argument with
        one value for each of those applies to all of its sides.
    """

    def __init__(
        self, what: str, owners: Ints, listed: int, bounds: tuple[Any, Any] = (None, None)
    ) -> None:
        self.what, self.count, self._owners, self._listed = what, len(owners), owners, listed
        self.are_costs = what == Objective.WHAT
        self.table: CountedTable | None = None
        low, high = bounds
        self.low = self._each("The low bound", -np.inf if low is None else low)
        self.high = self._each("The high bound", np.inf if high is None else high)
        if not ((self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)).all():
            raise InputError("bounds must be (low, high), with None for no limit.")
        # How far a number may be from offset + scale · raw.
        self._rounding_error: float | Floats = 0.0
        # What the numbers are taken to be, where that may differ from what they are.
        bounded = np.isfinite([self.low, self.high]).any()
        self.clipping: tuple[str, ...] = (CLIPPED,) if bounded else ()

    def promise(self, part: Numbers, values: Floats, resolution: float) -> None:
        """resolution: the size up to which a value may have been read as zero."""
        self.total = float(part.sensitivity or 0)
        self.each = min(float(part.per_entry or np.inf), self.total)
        self.total = min(self.total, self.each * self.count * (1 + ROUNDING))
        # Halving both sides of a row or variable makes them count as one change between them.
        self.scale = np.bincount(self._owners)[self._owners].astype(np.float64)
        self.offset = np.zeros(self.count)
        # A reader that drops tiny coefficients turns a small change into a jump. Moving all of them
        # as far towards zero closes the gap.
        self._rounding_error = resolution
        values = values - values.clip(-resolution, resolution)
        self._values = (values.clip(self.low, self.high) / self.scale).clip(-LARGEST, LARGEST)
        self.largest_change = self.each

    def count_from(self, table: CountedTable) -> None:
        self.table, self.clipping = table, (*table.clipping, *self.clipping)
        self.total, self.each = (capping.sensitivity(count) / UNIT for count in (self.count, 1))
        self.scale = self._each("scale", table.scale) * table.most
        self.offset = self._each("offset", table.offset)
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

    def opened(self) -> AbstractContextManager[OpenTable | None]:
        return nullcontext() if self.table is None else self.table.opened()

    def read(self, meter: Meter, source: OpenTable | None, share: float = 1.0) -> None:
        """Call it once, after the kind of budget is settled. A table's findings are charged now.

        share: the part of the budget that these numbers have, findings included.
        """
        if self.table is not None and source is not None:
            self._values = self.table.sums(source, meter, share)

    def noisy(self, meter: Meter, kind: Kind, share: float, risk: float) -> tuple[Floats, float]:
        """The raw values with noise, and a bound on their errors that fails with this risk."""
        what, bound = f"the private {self.what}", self.sensitivity(meter.norm)
        return add_noise(meter, what, self._values, kind, sensitivity=bound, share=share, risk=risk)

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

    @property
    def protects(self) -> str:
        if self.table is not None:
            return self.table.protects
        each = f", and each by at most {self.each:g}" if self.each < self.total else ""
        return (
            f"Any change of the private {self.what} by at most {self.total:g} in total{each}.\n"
            "That one person changes them no further is the caller's promise, and was not checked."
        )


def describe(meter: Meter, sets: Sequence[PrivateNumbers], public: tuple[str, ...]) -> Statement:
    def once(lines: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(lines))

    tables = [each.table for each in sets if each.table is not None]
    together = [f"One person's effect on {len(sets)} private parts at once, as follows."]
    return meter.statement(
        protects="\n".join(together * (len(sets) > 1) + [each.protects for each in sets]),
        public=(*public, *once(line for table in tables for line in table.public)),
        rules=once(rule for table in tables for rule in table.rules),
        findings=tuple(finding for table in tables for finding in table.findings),
    )


class Entries(PrivateNumbers):
    """The private numbers of one part of a program.

    earlier: the parts that were split off before, which must not have any of the same numbers.
    public: the program, with the private numbers blanked.
    rows, columns: where they go. Costs and bounds have no rows, and right-hand sides no columns.
    sides: for right-hand sides and bounds, 1 for an upper one, -1 for a lower, 0 for an equality's.
    """

    def __init__(self, program: Program, part: Numbers, earlier: Sequence["Entries"] = ()) -> None:
        self.kind = type(part)
        self.rows = self.columns = self.sides = np.empty(0, np.int64)
        # A code for each place that is picked, whether or not its number is finite.
        self.public, values, self.places = self._split(program, part)
        for other in earlier:
            if other.what == part.WHAT and np.isin(self.places, other.places).any():
                raise InputError(f"Two private parts pick the same {part.WHAT}. Pick each once.")
        if not len(values):
            raise InputError(f"No {part.WHAT} are picked as private. Pick some that are finite.")
        owners, listed = np.arange(len(values)), len(values)
        if isinstance(part, Rhs):
            owners, listed = _positions(self.rows, self.places), len(self.places)
        elif isinstance(part, Bounds):
            columns = self.places[:: len(part.sides)] // 2
            owners, listed = _positions(self.columns, columns), len(columns)
        super().__init__(part.WHAT, owners, listed, part.bounds)
        if part.counts is None:
            resolution = program._resolution  # noqa: SLF001
            self.promise(part, values, resolution if isinstance(part, Rows | Columns) else 0.0)
        elif np.bincount(owners).max() > 1:
            raise InputError("A count cannot fill both sides of a row. Split the row in two.")
        else:
            self.count_from(self._table(part.counts))

    def _split(self, program: Program, part: Numbers) -> tuple[Program, Floats, Ints]:
        height, width = program.A.shape
        rows = picked("row", getattr(part, "rows", None), program.row_names, height)
        columns = picked("column", getattr(part, "columns", None), program.column_names, width)
        if isinstance(part, Objective):
            check_how_many(len(columns))
            self.columns, costs = columns, program.c.copy()
            costs[columns] = 0
            return changed(program, c=costs), program.c[columns], columns
        if isinstance(part, Rhs):
            self.rows, self.sides, values = sides_of(program, rows, private=True)
            check_how_many(len(values))
            lower, upper = program.row_lower.copy(), program.row_upper.copy()
            lower[self.rows], upper[self.rows] = -np.inf, np.inf
            return changed(program, row_lower=lower, row_upper=upper), values, rows
        if isinstance(part, Bounds):
            limits = np.column_stack([program.lower, program.upper]).ravel()
            places = (2 * columns[:, None] + (np.array(part.sides) > 0)).ravel()
            # A count fills a bound that the program leaves open.
            kept = places[np.isfinite(limits[places]) | (part.counts is not None)]
            check_how_many(len(kept))
            self.columns, self.sides, values = kept // 2, 2 * (kept % 2) - 1, limits[kept]
            limits[kept] = self.sides * np.inf
            lower, upper = limits.reshape(-1, 2).T.copy()
            return changed(program, lower=lower, upper=upper), values, places
        assert isinstance(part, Rows | Columns)
        if part.pattern is None:
            check_how_many(len(rows) * len(columns))
            rows, columns = rows.repeat(len(columns)), np.tile(columns, len(rows))
        else:
            pattern = as_matrix("pattern", part.pattern, width)
            if pattern.shape[0] != height:
                raise InputError("pattern must have the shape of program.A, which holds every row.")
            down, across = pattern[rows][:, columns].sorted_indices().tocoo().coords
            rows, columns = rows[down], columns[across]
            check_how_many(len(rows))
        self.rows, self.columns = rows, columns
        values = program.A[rows, columns] if len(rows) else np.empty(0)
        # Each difference is exactly zero, and so is not stored.
        rest = program.A - sparse.csr_array((values, (rows, columns)), program.A.shape)
        return changed(program, A=rest), values, rows * np.int64(width) + columns

    def _table(self, counts: Counts) -> CountedTable:
        names, places = (self.public.row_names, self.public.column_names), (self.rows, self.columns)
        used = [axis for axis in (0, 1) if len(places[axis])]
        axes = [names[axis] or int(self.public.A.shape[axis]) for axis in used]
        return CountedTable(counts, axes, [places[axis] for axis in used], BY)

    def violations(self, meter: Meter, simplex: "Simplex") -> "Violations":
        with self.opened() as source:
            self.read(meter, source)
        return Violations(self, simplex, self._values)

    def matrix(self, values: Floats) -> Matrix:
        """The values in the places of the private coefficients."""
        return sparse.csr_array((values, (self.rows, self.columns)), self.public.A.shape)


def split(program: Program, parts: Sequence[Numbers]) -> list[Entries]:
    """The entries of each part. They share one public program, which has none of their numbers."""
    found: list[Entries] = []
    for part in parts:
        found.append(Entries(found[-1].public if found else program, part, found))
    for entries in found:
        entries.public = found[-1].public
    return found


def _positions(items: Ints, among: Ints) -> Ints:
    order = np.argsort(among)
    return order[np.searchsorted(among, items, sorter=order)]


def check_how_many(count: int) -> None:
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

    def scores(self, distribution: Floats, rivals: Ints, inflation: float) -> Exact:
        """The violations and then some public scores, with the sensitivity overstated."""
        bound = math.ceil(self._sensitivity * Fraction(max(inflation, 1)))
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
