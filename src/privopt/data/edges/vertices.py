"""A graph's public vertices, and the vertex that each cell of an edge list names.

Arrow is imported only for text, so that plain arrays do not wait for it.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.inputs import kind_of
from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Ints

MAX_VERTICES = 10**8
UNKNOWN = -1


class Vertices:
    """The numbers from 0 to count - 1, or `names` at those positions: integers or text.

    `rows` has the position for each row of an adjacency matrix, unless that is the row's number.
    """

    def __init__(
        self, count: int, names: NDArray[Any] | None = None, rows: Ints | None = None
    ) -> None:
        self.count, self.names, self.rows = count, names, rows

    def __getstate__(self) -> dict[str, Any]:
        """As for a Schema, Arrow's memory stays out of a pickled release."""
        return {name: value for name, value in vars(self).items() if name != "_spellings"}

    @property
    def textual(self) -> bool:
        return self.names is not None and self.names.dtype.kind == "U"

    def in_sorted_order(self) -> "Vertices":
        """The same set. A list such as a NetworkX graph's nodes follows the order of its edges."""
        if self.names is None:
            return self
        order, ascending = self._sorted
        return Vertices(self.count, ascending, np.argsort(order))

    def labels(self, positions: Ints) -> NDArray[Any]:
        """The vertices at these positions, as the caller knows them."""
        return positions if self.names is None else self.names[positions]

    def positions(self, column: Any) -> Ints:
        """Each cell's vertex or UNKNOWN, from that cell alone. Takes NumPy or Arrow columns."""
        if self.textual:
            return self._spellings.positions(column)
        numbers, whole = _whole_numbers(column)
        if self.names is None:
            return np.where(whole & (numbers >= 0) & (numbers < self.count), numbers, UNKNOWN)
        order, ascending = self._sorted
        at = np.minimum(np.searchsorted(ascending, numbers), self.count - 1)
        return np.where(whole & (ascending[at] == numbers), order[at], UNKNOWN)

    def identities(self, column: Any) -> Ints:
        """As `positions`, with a hash in place of UNKNOWN: the same for every spelling."""
        found = self.positions(column)
        unknown = np.flatnonzero(found == UNKNOWN)
        cells = column.take(unknown)
        if not isinstance(cells, np.ndarray):
            from privopt.data.labels import folded

            cells = folded(cells)
        found[unknown] = np.fromiter(map(hash, map(str, cells.tolist())), np.int64) & (2**63 - 1)
        return found

    def count_among(self, cells: Sequence[str]) -> int:
        """How many of these cells name a vertex."""
        from privopt.data.parsing import from_objects

        return int((self.positions(from_objects(cells)) != UNKNOWN).sum())

    def marks_unused(self, marks: str) -> str:
        """Those of the characters that are in no vertex's name."""
        names = "".join(self.names.tolist()) if self.names is not None and self.textual else ""
        return "".join(mark for mark in marks if mark not in names)

    def listed(self, chosen: Iterable[Any], what: str) -> Ints:
        """The positions of vertices that a caller names in public, so an error may quote them."""
        if isinstance(chosen, str | bytes) or not isinstance(chosen, Iterable):
            raise InputError(f"{what} must be a list of vertices.")
        values = chosen if isinstance(chosen, np.ndarray) else list(chosen)
        numbered = isinstance(values, np.ndarray) or all(type(each) is int for each in values)
        column = np.asarray(values) if numbered else None
        if column is None or column.ndim != 1 or column.dtype.kind not in "iuf":
            from privopt.data.parsing import from_objects

            column = from_objects(values)
        found = self.positions(column)
        if (found == UNKNOWN).any():
            missing = str(values[int(found.argmin())])[:40]
            raise InputError(f"{what} holds {missing!r}, which is not one of the vertices.")
        return found

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        assert self.names is not None
        order = np.argsort(self.names)
        return order, self.names[order]

    @cached_property
    def _spellings(self) -> Any:
        from privopt.data.labels import vertex_lookup

        assert self.names is not None
        return vertex_lookup(self.names.tolist())


def public_vertices(n_vertices: int | None, vertices: Iterable[Any] | None) -> Vertices:
    """Check a caller's vertex set. It is never read off the edges, which would reveal them."""
    if (n_vertices is None) == (vertices is None):
        raise InputError(
            "Give either n_vertices, if the vertices are numbered from 0, or vertices, a list of "
            "their names. It must be public and include those with no edges."
        )
    if vertices is None:
        return Vertices(check_count("n_vertices", n_vertices, MAX_VERTICES))
    if isinstance(vertices, str | bytes | os.PathLike) or not isinstance(vertices, Iterable):
        raise InputError("vertices must be a list of names or numbers, such as range(1, 501).")
    if kind_of(vertices) == "frame" and not isinstance(vertices, Mapping):
        raise InputError("vertices is a table. Give the one column that names the vertices.")
    if isinstance(vertices, range):
        check_count("The number of vertices", len(vertices), MAX_VERTICES)
    given = vertices.tolist() if hasattr(vertices, "tolist") else list(vertices)
    check_count("The number of vertices", len(given), MAX_VERTICES)
    names = _names(given)
    ascending = np.sort(names)
    if len(repeated := ascending[1:][ascending[1:] == ascending[:-1]]):
        raise InputError(f"vertices lists {str(repeated[0])[:40]!r} twice. List each one once.")
    # A set's order can follow the order in which it was filled.
    return Vertices(len(names), ascending if isinstance(vertices, set | frozenset) else names)


def check_names(names: NDArray[Any] | None, count: int) -> None:
    """For a vertex set that comes from a saved file."""
    named = names is None or (names.shape == (count,) and names.dtype.kind in "iU")
    if not (named and 1 <= count <= MAX_VERTICES):
        raise ValueError("The names do not match the vertices.")


def _names(given: list[Any]) -> NDArray[Any]:
    if all(issubclass(kind, Integral) for kind in set(map(type, given))):
        with suppress(OverflowError):
            return np.array(given, np.int64)
    from privopt.data.parsing import from_objects

    return np.array(from_objects(given).to_pylist(), str)


def _whole_numbers(column: Any) -> tuple[Ints, NDArray[np.bool_]]:
    """Each cell as an integer, and whether it is one. 7, 07 and 7.0 are the same."""
    if not isinstance(column, np.ndarray):
        return _arrow_numbers(column)
    if column.dtype.kind != "f":
        numbers = column.astype(np.int64, copy=False)
        return numbers, numbers >= 0 if column.dtype.kind == "u" else np.ones(len(column), bool)
    with np.errstate(invalid="ignore"):
        values = column.astype(np.float64, copy=False)
        whole = (np.abs(values) < 2**53) & (np.floor(values) == values)
    return np.where(whole, values, 0).astype(np.int64), whole


def _arrow_numbers(column: Any) -> tuple[Ints, NDArray[np.bool_]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from privopt.data.parsing import NUMBER, PADDING, is_text

    if not is_text(column):
        numbers, whole = _whole_numbers(column.fill_null(0).to_numpy())
        return numbers, whole & column.is_valid().to_numpy(zero_copy_only=False)
    # The first case is a shortcut with the same results. Eighteen digits fit in 64 bits.
    plain = pc.and_(pc.ascii_is_decimal(column), pc.less(pc.binary_length(column), 19))
    if plain.true_count == len(column):
        return column.cast(pa.int64()).to_numpy(), np.ones(len(column), bool)
    text = pc.utf8_trim(column, PADDING).fill_null("")
    real = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    numbers, whole = _whole_numbers(real.to_numpy(zero_copy_only=False))
    # Identifiers such as Twitter's have more digits than a float holds.
    for at in np.flatnonzero(pc.match_substring_regex(text, r"^-?\d{16,19}$")):
        if abs(number := int(text[int(at)].as_py())) < 2**63:
            numbers[at], whole[at] = number, True
    return numbers, whole


# Weights are multiples of 1 / WEIGHT_STEPS, so their sums up to MAX_WEIGHT are exact in floats.
WEIGHT_STEPS = 2**16

MAX_WEIGHT = 2**36

RULES: tuple[str, ...] = (
    "Direction is ignored, and a pair that is listed more than once is one edge.",
    "Loops are dropped, and so are rows that do not name two of the public vertices.",
)

# The names in a header, or the positions from 0, of the two ends and then of any weight.
Columns = Collection[str] | Collection[int] | None


def check_columns(columns: Columns, weighted: bool) -> list[Any] | None:
    if columns is None:
        return None
    ordered = isinstance(columns, list | tuple) or getattr(columns, "ndim", 0) == 1
    listed = list(columns) if ordered else []
    named = all(isinstance(column, str) for column in listed)
    placed = all(isinstance(column, Integral) and 0 <= int(column) < 1000 for column in listed)
    if not (named or placed) or not len(listed) == len(set(listed)) == 2 + weighted:
        example = ["source", "target", "weight"][: 2 + weighted]
        raise InputError(
            f"columns must give {len(example)} different names, such as {example}, or positions "
            "from 0. A third, for the weights, goes with weighted=True."
        )
    return listed
