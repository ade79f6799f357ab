"""The gate's rules that need a whole input: enough rows have an owner, and each owner one name.

The counts are exact and add up, so threads and Spark's tasks each count their own rows.
"""

from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import gate, identifiers
from privopt.data.inputs import Owners
from privopt.numerics.arrays import Flags, Ints

SPREADSHEET_DIGITS = 15


class Count(IntEnum):
    """The first four count rows, and the rest distinct identifiers."""

    ROWS = 0
    OWNERLESS = 1
    SHIFTED = 2
    ROUNDED = 3
    LONG = 4
    CUT_SHORT = 5
    SPELLED_TWICE = 6


class Census:
    """Show it every row, and every person once. Then `judge` refuses the input, or lets it pass."""

    def __init__(self, owners: Owners) -> None:
        self.owners = owners
        # Appending is safe from several threads.
        self.parts: list[Ints] = []
        self.spelled_twice: list[str] = []

    @property
    def counts(self) -> Ints:
        return sum(self.parts, np.zeros(len(Count), np.int64))

    def add_rows(self, cells: pa.Array | None, shifted: Flags) -> tuple[pa.Array | None, Flags]:
        """Given any identifiers' cells, return the rows' names and which rows have no owner."""
        names, rounded, ownerless = None, 0, shifted
        if cells is not None:
            cells = pc.if_else(shifted, None, cells) if shifted.any() else cells
            names, rounded = identifiers.read(cells, self.owners.identifiers)
            ownerless = names.is_null().to_numpy(zero_copy_only=False)
        lost = np.count_nonzero(ownerless), np.count_nonzero(shifted), rounded
        self._add(Count.ROWS, len(shifted), *lost)
        return names, ownerless

    def add_people(self, names: pa.Array) -> None:
        """Distinct names. All that `loosened` would make one must come in the same call."""
        if self.owners.identifiers == "exact":
            return
        long = names.filter(pc.greater(pc.binary_length(names), SPREADSHEET_DIGITS))
        long = long.filter(pc.ascii_is_decimal(long))
        kept = pc.binary_length(pc.ascii_rtrim(long, "0"))
        cut_short = pc.less_equal(kept, SPREADSHEET_DIGITS).true_count
        loose = identifiers.loosened(names)
        twice = 0 if loose.equals(names) else len(loose) - len(loose.unique())
        self._add(Count.LONG, len(long), cut_short, twice)
        if twice and not self.spelled_twice:
            tally = pc.value_counts(loose)
            shared = tally.field("values").filter(pc.greater(tally.field("counts"), 1))
            self.spelled_twice = names.filter(pc.equal(loose, shared[0])).to_pylist()

    def judge(self) -> None:
        rows, ownerless, shifted, rounded, long, cut_short, twice = self.counts.tolist()
        if gate.too_many(rounded, rows):
            gate.refuse(gate.ROUNDED)
        # One whole number in ten ends in a zero.
        if cut_short == long > gate.FEW_ROWS:
            gate.refuse(gate.CUT_SHORT)
        if twice:
            gate.refuse(gate.TWO_SPELLINGS)
        # Then it is the header that is wrong, and no option helps.
        if shifted and 2 * shifted >= rows:
            gate.refuse(gate.SHIFTED)
        if self.owners.unidentified == "refuse" and gate.too_many(ownerless, rows):
            cause = gate.SHIFTED if 2 * shifted >= ownerless else gate.UNIDENTIFIED
            gate.refuse(cause + gate.DROP)

    def _add(self, first: Count, *counts: Any) -> None:
        part = np.zeros(len(Count), np.int64)
        part[first : first + len(counts)] = counts
        self.parts.append(part)
