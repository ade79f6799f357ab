"""Reading a schema's columns so that no cell drops a row. Each value depends on its own cell alone.

A listed column of n labels or codes becomes codes, where n + Extra stands for a cell that is not
listed. A numeric column keeps its numbers, and has a marker, larger than any bound, for a cell that
holds none. A column of `Labels()` becomes numbers in a secret vocabulary.
"""

import threading
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from privopt.data.schema import Bins, Column, Dates, Label, Labels, Numeric, Range, Schema
from privopt.errors import InputError
from privopt.numerics.arrays import Bytes, Floats
from privopt.numerics.compiling import kernel

if TYPE_CHECKING:
    import pyarrow as pa

    from privopt.data.parsing import Marks


class Extra(IntEnum):
    """What a cell may be, other than one of its column's labels or a number within its bounds."""

    ABOVE = 0
    BLANK = 1
    OTHER = 2  # A label that is not listed, or text in place of a number.
    UNCLEAR = 3  # A number such as 1,234, with nothing to say what its mark means.
    BELOW = 4


OTHER = "(other)"
# Every bound is within ±FAR, and every marker is above it.
FAR = 1e200
BLANK_MARK, OTHER_MARK, UNCLEAR_MARK = 1e301, 1e302, 1e303
# How Python, NumPy and pandas spell a missing value. Any other word may be a label.
NO_LABEL = ("", "nan", "NaN", "NaT", "<NA>")


class Vocabulary:
    """Private: a number for each spelling that a column has. The first is that of a blank.

    Numbers follow the order of reading, so only the spellings may decide a result.
    """

    def __init__(self) -> None:
        self._numbers, self._lock = {"": 0}, threading.Lock()
        self._growing = True
        self.marks: set[Marks] = set()  # How its files write numbers, which is public.

    @property
    def texts(self) -> list[str]:
        return list(self._numbers)

    def numbers(self, column: "pa.ChunkedArray", marks: "Marks") -> Floats:
        from privopt.data import labels, parsing

        distinct, places = labels.spellings(cells := parsing.simplified(column, True))
        texts = ["" if t in NO_LABEL else normalize("NFC", t) for t in distinct.to_pylist()]
        with self._lock:
            self.marks.add(marks if parsing.is_text(cells) else parsing.Marks())
            for text in texts if self._growing else ():
                self._numbers.setdefault(text, len(self._numbers))
        if not all(map(self._numbers.__contains__, texts)):
            raise InputError("The frame changed while it was read. Save it, and release from that.")
        return np.array([*map(self._numbers.__getitem__, texts)], float)[places]

    def __getstate__(self) -> dict[str, int]:
        return self._numbers

    def __setstate__(self, numbers: dict[str, int]) -> None:
        """A copy on another machine could not share a new number, so it gives out none."""
        self._numbers, self._lock, self._growing = numbers, threading.Lock(), False
        self.marks = set()


class WholeRows(Schema):
    """Once it has read a column of `Labels()` it is private, so no release may hold it."""

    fewest_columns = 0  # Rows that have a place need no other column.

    def __init__(self, columns: Any) -> None:
        super().__init__(columns)
        self.vocabularies = {name: Vocabulary() for name in self.names_of(Labels)}
        self._counts = np.array([listed_size(kind) for kind in self.columns.values()], float)

    def values(self, columns: Sequence["pa.ChunkedArray"], marks: "Marks") -> Floats:
        """(n, d) values for `clean`, with NaN for a blank."""
        values = np.empty((len(columns[0]), len(columns)), order="F")
        for at, (name, kind) in enumerate(self.columns.items()):
            values[:, at] = self._read(at, name, kind, columns[at], marks)
        return values

    def _read(
        self, at: int, name: str, kind: Column, column: "pa.ChunkedArray", marks: "Marks"
    ) -> Floats:
        from privopt.data import dates, parsing

        if isinstance(kind, Labels):
            return self.vocabularies[name].numbers(column, marks)
        if isinstance(kind, tuple):
            values, unread = self.labellers[at].read(column, marks)
            other = kind.index(OTHER) if OTHER in kind else OTHER_MARK
            return np.where(unread, other, values) if unread.any() else values
        if not isinstance(kind, Dates) and str(column.type).startswith(("date", "timestamp")):
            raise InputError(f"The column {name!r} holds dates. Give it Dates in the schema.")
        cells = parsing.simplified(column, isinstance(kind, Dates))
        if isinstance(kind, Dates):
            values, unread = dates.days(cells, kind.format)
            return np.where(unread, OTHER_MARK, values)
        values, unread = parsing.numbers(cells, marks)
        if str(cells.type) in ("halffloat", "float"):
            values = _widened(kind, cells.to_numpy(zero_copy_only=False))
        if unread.any():
            unclear = np.isfinite(parsing.numbers(cells.filter(unread), parsing.FRACTIONS)[0])
            values[unread] = np.where(unclear, UNCLEAR_MARK, OTHER_MARK)
        return values

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            columns = rows.T.astype(np.float64, order="C")
        if rows.dtype.kind == "f" and rows.itemsize < 8:
            columns[:] = [*map(_widened, self.columns.values(), rows.T)]
        return columns, self.mark(columns)

    def mark(self, columns: Floats) -> Bytes:
        """Clean (d, n) values where they lie, and give the rows' statuses."""
        for cells, kind in zip(columns, self.columns.values(), strict=True):
            if isinstance(kind, Range) and kind.missing:
                cells[np.isin(cells, kind.missing)] = np.nan
        _mark(columns, self._counts)
        return np.zeros(columns.shape[1], np.uint8)


def listed_size(kind: Column) -> int:
    """The number of labels or codes, or 0 for a column that lists none."""
    return kind if isinstance(kind, int) else len(kind) if isinstance(kind, tuple) else 0


def known_size(kind: Column) -> int:
    """The same, or the number of listed bins."""
    return len(kind.edges) - 1 if isinstance(kind, Bins) else listed_size(kind)


def extra_labels(kind: Column) -> dict[Extra, Label]:
    """What to call the cells that a column may have beside those that it lists, in their order."""
    if isinstance(kind, Numeric):
        low, high = (
            (kind.first, kind.last)
            if isinstance(kind, Dates)
            else (f"{kind.low:.12g}", f"{kind.high:.12g}")
        )
        below, above = ("before", "after") if isinstance(kind, Dates) else ("below", "above")
        ends = {Extra.ABOVE: f"({above} {high})", Extra.BELOW: f"({below} {low})"}
        return {**ends, Extra.BLANK: None, Extra.OTHER: OTHER}
    listed = kind if isinstance(kind, tuple) else ()
    extras: dict[Extra, Label] = {}
    if not any(label is None or not str(label).strip() for label in listed):
        extras[Extra.BLANK] = None
    return extras if OTHER in listed else {**extras, Extra.OTHER: OTHER}


def _widened(kind: Column, values: NDArray[Any]) -> Floats:
    bins = Bins([kind.low, kind.high]) if isinstance(kind, Range) else kind
    with np.errstate(invalid="ignore"):
        return bins.widened(values) if isinstance(bins, Bins) else values.astype(np.float64)


@kernel
def _mark(columns: Floats, counts: Floats) -> None:
    for axis in range(len(columns)):
        column, count = columns[axis], counts[axis]
        blank, other = count + Extra.BLANK.value, count + Extra.OTHER.value
        for row in range(len(column) if count else 0):
            value = column[row]
            listed = (value >= 0) & (value < count) & (value == np.floor(value))
            column[row] = value if listed else other if value == value else blank
        for row in range(0 if count else len(column)):
            value = column[row]
            marked = (value == OTHER_MARK) | (value == UNCLEAR_MARK)
            bounded = FAR if value > FAR else -FAR if value < -FAR else value
            column[row] = value if marked else bounded if value == value else BLANK_MARK
