"""Which columns of an edge list hold the two ends and any weight.

An edge list often has no header, and then its first line is a private edge. So a header is known by
its own words, never by its place, and no line that names two public vertices is one. The first
such line governs those below it. Adding or removing an edge anywhere thus changes no other row.

The first two columns of a dense adjacency matrix would pass for edges, so it is refused. Its row
holds a number for each vertex. That an edge list has no such row is a precondition, like the limit
on a line's length. The number of rows is private, and plays no part.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.data.edges.vertices import AS_SPARSE, UNKNOWN, Vertices
from privopt.data.formats.header import Names, Selector, in_words, plain
from privopt.errors import InputError

END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "recipient"),
    ("sender", "receiver"),
    ("origin", "destination"),
    ("caller", "callee"),
    ("node1", "node2"),
    ("fromnodeid", "tonodeid"),
)
WEIGHT_NAMES = ("weight", "weights", "value", "count")
# What may stand beside a column's name: no letter, digit, underscore or apostrophe.
APART = r"[^\pL\d_']"
# With fewer vertices, a matrix's row is as wide as an edge.
FEWEST_VERTICES = 4
# In a file one row decides, so it must be wider than any edge with its weight, time and the like.
FEWEST_IN_FILES = 8


@dataclass(frozen=True)
class EdgeColumns(Selector):
    """Finds the two ends and any weight. In a `frame`, the first columns do if no name is known."""

    columns: Sequence[str] | Sequence[int] | None
    weighted: bool
    vertices: Vertices
    frame: bool = False

    @property
    def named(self) -> bool:
        return self.columns is not None and isinstance(self.columns[0], str)

    @property
    def places(self) -> list[int]:
        """Where the columns are when no header says, unless they are `named`."""
        return list(map(int, self.columns or range(2 + self.weighted)))

    def hint(self, end: int) -> str:
        """A header matches this pattern for both ends, in any letter case. Few other lines do."""
        words = [str(self.columns[end])] if self.columns else [pair[end] for pair in END_NAMES]
        words += WEIGHT_NAMES[:2] if self.weighted and not self.columns else []
        loose = ["[ _]*".join(map(re.escape, plain(word))) for word in words]
        named = rf"(^|{APART})({'|'.join([*loose, re.escape(words[0])])})($|{APART})"
        return named if self.columns else rf'{named}|^("")?[\t;|,]"?\pL'

    def match(self, header: Sequence[str], spaced: bool = False) -> list[int] | None:
        names = Names(header)
        if self.columns and self.named:
            found = [names.find(str(name)) for name in self.columns if names.has(str(name))]
            places = [at for at in found if at is not None]
            return places if len(places) == len(self.columns) else None
        if self.columns:
            return self.places if self.frame and max(self.places) < len(header) else None
        ends = self._ends(header, names)
        if self.weighted:
            # "value" and "count" are too common to settle the matter alone.
            weight = names.find(*(WEIGHT_NAMES if ends else WEIGHT_NAMES[:2]))
            ends = ends or ([0, 1] if (weight or 0) > 1 and not spaced else [])
            ends += [max(ends) + 1 if weight is None else weight] if ends else []
        if not self.frame:
            return ends or None
        if not ends and FEWEST_VERTICES <= len(header) == self._count_vertices(header):
            raise InputError(
                "The columns are named after vertices, as in an adjacency matrix. Give that as "
                "scipy.sparse.csr_array(matrix) or a NetworkX graph, or else set columns."
            )
        return ends or self.places if max(ends or self.places) < len(header) else None

    def in_line(self, line: str, splits: Sequence[Sequence[str]]) -> list[int] | None:
        """The columns' places if this line is a header. Its last split is the one at spaces."""
        known = [self._count_vertices(split) for split in (*splits, line.split())]
        if max(known) > 1:
            return None
        for header, vertices in zip(splits, known, strict=False):
            if not self.named and (vertices or _has_number(header)):
                continue
            # "Calls from home to work" and "Parcels by their weight" are titles.
            prose = header is splits[-1] and not self.named
            places = self.match(header, prose)
            if places and (not prose or abs(places[0] - places[1]) == 1):
                return places
        return None

    def describe(self) -> str:
        if self.columns:
            return in_words(self.columns)
        return "columns for an edge's two ends" + " and its weight" * self.weighted

    def _ends(self, header: Sequence[str], names: Names) -> list[int]:
        for pair in END_NAMES:
            if all(map(names.has, pair)):
                return [at for at in map(names.find, pair) if at is not None]
        if not _has_index(header):
            return []
        count = self.vertices.count
        if count >= FEWEST_VERTICES and header[count:] == [f"{header[1][:-1]}{count}"]:
            raise InputError(
                "There is a numbered column for each vertex, as in an adjacency matrix. "
                "Give an edge on each row or, if these are edges, set columns."
            )
        return [1, 2]

    def _count_vertices(self, names: Sequence[str]) -> int:
        return int((self.vertices.positions(parsing.from_objects(names)) != UNKNOWN).sum())


def _has_number(header: Sequence[str]) -> bool:
    return any(re.match(parsing.NUMBER, name.strip()) for name in header)


def _has_index(header: Sequence[str]) -> bool:
    """Whether this is how pandas and R head their row numbers and two ends: ",u,v" or ",V1,V2".

    Any two words would not do, since a row with a blank source may hold those.
    """
    if len(header) < 3 or header[0] or not (header[1][:1].isalpha() and header[2]):
        return False
    one, other = header[1:3]
    return one[:-1] == other[:-1] and ord(other[-1]) == ord(one[-1]) + 1


def refuse_matrix_rows(rows: Sequence[Sequence[Any]], count: int) -> None:
    def is_matrix_row(row: Sequence[Any]) -> bool:
        return len(row) == count and all(
            isinstance(cell, Real) or (isinstance(cell, str) and re.match(parsing.NUMBER, cell))
            for cell in row
        )

    if count >= FEWEST_VERTICES and rows and all(map(is_matrix_row, rows)):
        raise InputError(
            f"Every row has a number for each vertex. {AS_SPARSE} If they are edges, set columns."
        )


def refuse_matrix_lines(path: Path, lines: pa.Array, separators: str, count: int) -> None:
    """One line is enough, since the others may be titles. It may start with its vertex's name."""
    if count < FEWEST_IN_FILES:
        return
    lines = lines.filter(pc.greater_equal(pc.binary_length(lines), 2 * count - 1))
    for separator in separators:
        gap = " +" if separator == " " else f" *[{separator}] *"
        number = r'"?[-+]?\d+(\.\d*)?([eE][-+]?\d+)?"?'
        number = number if separator == "," else number.replace(r"\.", "[.,]")
        label = rf"[^\t;|,{separator}]*"
        for first, gaps in ((number, count - 1), (label, count)):
            numeric = lines.filter(pc.match_substring_regex(lines, f"^{first}({gap}{number})+$"))
            if pc.equal(pc.count_substring_regex(numeric, gap), gaps).true_count:
                raise InputError(
                    f"{path} has a row with a number for each vertex, as in an adjacency matrix. "
                    "Save it with an edge on each row or, if these are edges, set columns."
                )
