"""A low-sensitivity part of a program, split into its public places and its private values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from privopt.errors import InputError
from privopt.lp.counting import Axis, Counter
from privopt.lp.parts import Columns, Numbers, Objective, Rhs, Rows
from privopt.lp.program import Matrix, Program, as_matrix, changed, picked, spread
from privopt.measure import capping
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.real_noise import LARGEST, MAX_SENSITIVITY, MAX_VALUES
from privopt.privacy.statement import Statement

# More than the relative error of a few floating-point operations.
ROUNDING = 2.0**-50
NOWHERE = np.empty(0, np.int64)


@dataclass(frozen=True, repr=False)
class Places:
    """Where the private numbers go, and the program without them.

    sides: for right-hand sides, 1 for an upper one, -1 for a lower one, 0 for an equality's.
    """

    public: Program
    rows: Ints
    columns: Ints
    sides: Ints


class Entries:
    """Each number is offset + scale · raw. Everything here is public except what `raw` returns.

    One person moves the raw values by at most `total` in L1, and by at most `each` in one place.
    """

    def __init__(self, program: Program, part: Numbers) -> None:
        self.part = part
        self.places, values = _locate(program, part)
        self.count = count = len(values)
        if not count:
            raise InputError(f"No {part.WHAT} are picked as private. Pick some that are finite.")
        # An argument with one value for each picked row applies to all of that row's sides.
        self._owners, self._listed = np.arange(count), count
        if isinstance(part, Rhs):
            rows = picked("row", part.rows, program.row_names, len(program.row_lower))
            order = np.argsort(rows)
            self._owners = order[np.searchsorted(rows, self.places.rows, sorter=order)]
            self._listed = len(rows)
        low, high = part.bounds
        self.low = self._each("The low bound", -np.inf if low is None else low)
        self.high = self._each("The high bound", np.inf if high is None else high)
        if not ((self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)).all():
            raise InputError("bounds must be (low, high), with None for no limit.")
        sides_of_row = np.bincount(self._owners)[self._owners]
        self._counter: Counter | None = None
        # How far a number may be from offset + scale · raw.
        self._blur: float | Floats = 0.0
        # What the numbers are taken to be, where that may differ from what they are.
        bounded = np.isfinite([self.low, self.high]).any()
        self.clipping: tuple[str, ...] = ("the private numbers clipped to their bounds",) * int(
            bounded
        )
        if part.counts is None:
            self.total = float(part.sensitivity or 0)
            self.each = min(float(part.per_entry or np.inf), self.total)
            self.total = min(self.total, self.each * count * (1 + ROUNDING))
            # Halving both sides of a ranged row makes them count as one change between them.
            self.scale, self.offset = sides_of_row.astype(np.float64), np.zeros(count)
            if isinstance(part, Rows | Columns):
                # A reader that drops tiny coefficients turns a small change into a jump. Moving all
                # of them as far towards zero closes the gap.
                self._blur = program._resolution  # noqa: SLF001
                values = values - values.clip(-self._blur, self._blur)
            self._raw = values.clip(self.low, self.high) / self.scale
            self.largest_change = self.each
        elif (sides_of_row > 1).any():
            raise InputError("A count cannot fill both sides of a row. Split the row in two.")
        else:
            self._use_counts(program)

    def _use_counts(self, program: Program) -> None:
        counts, places = self.part.counts, self.places
        assert counts is not None
        axes = [
            Axis(program.row_names, program.A.shape[0], places.rows),
            Axis(program.column_names, len(program.c), places.columns),
        ]
        self._counter = Counter(counts, [axis for axis in axes if len(axis.places)])
        self.total, self.each = (capping.sensitivity(cells) / UNIT for cells in (self.count, 1))
        if self._counter.can_bind:
            cap = f"each person's total capped at {self._counter.most:g}"
            self.clipping = (cap, *self.clipping)
        self.scale = self._each("scale", counts.scale) * self._counter.most
        self.offset = self._each("offset", counts.offset)
        if not (np.abs([self.scale, self.offset]) <= MAX_SENSITIVITY).all():
            raise InputError(f"scale and offset must be at most {MAX_SENSITIVITY:g} in size.")
        self._blur = np.abs(self.scale) * capping.ERROR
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
    def blur(self) -> float:
        """The most by which `value(raw)` differs from a true number."""
        return float(np.max(self._blur))

    def sensitivity(self, norm: int, count: int | None = None) -> float:
        """Of the raw values, or of any `count` of them. L2² is at most L1 times L∞."""
        total = self.total if count is None else min(self.total, self.each * count * (1 + ROUNDING))
        return total if norm == 1 else math.sqrt(total * self.each) * (1 + ROUNDING)

    def raw(self, meter: Meter) -> Floats:
        """Exact and private. Call it once, after the kind of budget is settled."""
        exact = self._raw if self._counter is None else self._counter.count(meter)
        return exact.clip(-LARGEST, LARGEST)

    def value(self, raw: Floats) -> Floats:
        return (self.offset + self.scale * raw).clip(self.low, self.high)

    def interval(self, noisy: Floats, reach: float) -> tuple[Floats, Floats]:
        """Where the true numbers lie, if no raw one is further than `reach` from `noisy`."""
        middle = self.offset + self.scale * noisy
        radius = np.abs(self.scale) * reach + self._blur
        radius += ROUNDING * (radius + np.abs(middle) + np.abs(self.offset))
        # A value near the largest may have been clipped to it.
        low = np.where(middle < -LARGEST / 2, -np.inf, middle - radius)
        high = np.where(middle > LARGEST / 2, np.inf, middle + radius)
        return low.clip(self.low, self.high), high.clip(self.low, self.high)

    def matrix(self, values: Floats) -> Matrix:
        """The values in the places of the private coefficients."""
        places = self.places
        return sparse.csr_array((values, (places.rows, places.columns)), places.public.A.shape)

    def statement(self, meter: Meter) -> Statement:
        what = self.part.WHAT
        public = (
            f"All of the program but {self.count:,} of its {what}, and where those are.",
            "Its rows and variables, with their names, order and kinds, and its constant.",
        )
        if self._counter is not None:
            return self._counter.statement(meter, public)
        each = f", and each by at most {self.each:g}" if self.each < self.total else ""
        return meter.statement(
            protects=f"Any change of the private {what} by at most {self.total:g} in total{each}.\n"
            "That one person changes them no further is the caller's promise, and was not checked.",
            public=public,
        )


def sides_of(program: Program, rows: Ints, *, private: bool = False) -> tuple[Ints, Ints, Floats]:
    """The row, side and value of each finite right-hand side. An equality has one, of side 0.

    Private sides must not be compared, so they make an equality only if they were given as one.
    """
    equal = (~program.inequalities if private else program.row_lower == program.row_upper)[rows]
    limits = np.column_stack([program.row_lower[rows], program.row_upper[rows]])
    limits[equal, 0] = -np.inf
    at, upper = np.nonzero(np.isfinite(limits))
    return rows[at], np.where(equal[at], 0, 2 * upper - 1), limits[at, upper]


def _locate(program: Program, part: Numbers) -> tuple[Places, Floats]:
    height, width = program.A.shape
    rows = picked("row", getattr(part, "rows", None), program.row_names, height)
    columns = picked("column", getattr(part, "columns", None), program.column_names, width)
    if isinstance(part, Objective):
        _check_count(len(columns))
        costs = program.c.copy()
        costs[columns] = 0
        return Places(changed(program, c=costs), NOWHERE, columns, NOWHERE), program.c[columns]
    if isinstance(part, Rhs):
        rows, sides, values = sides_of(program, rows, private=True)
        _check_count(len(rows))
        lower, upper = program.row_lower.copy(), program.row_upper.copy()
        lower[rows], upper[rows] = -np.inf, np.inf
        public = changed(program, row_lower=lower, row_upper=upper)
        return Places(public, rows, NOWHERE, sides), values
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
    if not len(rows):
        return Places(program, rows, columns, NOWHERE), np.empty(0)
    values = program.A[rows, columns]
    # Each difference is exactly zero, and so is not stored.
    rest = program.A - sparse.csr_array((values, (rows, columns)), program.A.shape)
    return Places(changed(program, A=rest), rows, columns, NOWHERE), values


def _check_count(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"At most {MAX_VALUES:,} numbers can be private, and zeros count. "
            "Pick fewer rows or columns, or give a public pattern."
        )
