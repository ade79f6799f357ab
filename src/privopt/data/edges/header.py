"""Which columns of an edge list hold the two ends and any weight.

An edge list often has no header, and then its first line is a private edge. So a header is known by
its own words, and no line that names two vertices is one. Where the words do not settle the
columns, the table must have no others to choose from.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from privopt.data import gate, parsing
from privopt.data.edges.vertices import Vertices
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
    ("origin", "dest"),
    ("caller", "callee"),
    ("node1", "node2"),
    ("fromnodeid", "tonodeid"),
)
WEIGHT_NAMES = ("weight", "weights")
# One of these is the weight, if no column has that name.
AMOUNT_NAMES = ("value", "count", "amount")


def is_index(name: str) -> bool:
    """Whether this is how pandas, Polars or R head the row numbers."""
    return re.fullmatch(r"|index|unnamed:0|indexlevel\d+|\.\.\.1", plain(name)) is not None


@dataclass(frozen=True)
class EdgeColumns(Selector):
    """Finds the two ends and any weight."""

    columns: Sequence[str] | Sequence[int] | None
    weighted: bool
    vertices: Vertices

    @property
    def named(self) -> bool:
        return self.columns is not None and isinstance(self.columns[0], str)

    @property
    def counts_index(self) -> bool:
        """After a groupby, the ends are there. Positions count the columns alone, as in pandas."""
        return self.columns is None

    @property
    def places(self) -> list[int]:
        """Where the columns are when no header says, unless they are `named`."""
        return list(map(int, self.columns or range(2 + self.weighted)))

    @property
    def hint(self) -> str:
        """A pattern that headers match in any letter case, and few other lines. It saves time."""
        known = [*(source for source, _ in END_NAMES), *WEIGHT_NAMES, *self._amount_names]
        words = "|".join(re.escape(str(word)) for word in self.columns or [*known, "index"])
        return rf'(^|\PL)({words})($|\PL)|^("")?[^\pL\d"]"?\pL'

    def match(self, header: Sequence[str]) -> list[int] | None:
        """For names that are certainly a header, such as a frame's."""
        if self.named:
            return self._by_name(header)
        if self.columns:
            return self.places if max(self.places) < len(header) else None
        if self._has_known_word(header):
            places = self._by_words(header)
            return places if places and len(places) == 2 + self.weighted else None
        unclear = self.weighted and not all(name.isdecimal() for name in header)
        return self.places if len(header) == len(self.places) and not unclear else None

    def in_line(self, cells: Sequence[str], spaced: bool) -> list[int] | None:
        """The columns' places if this line is a header. It is `spaced` if split at spaces.

        The weight's place is left out if the header does not settle it.
        """
        if self.named:
            return self._by_name(cells) if self.vertices.count_among(cells) < 2 else None
        if self.columns or _has_number(cells):
            return None
        places = self._by_words(cells)
        # "Calls from home to work" is a title.
        if not places or (spaced and abs(places[0] - places[1]) > 1):
            return None
        return None if self._has_vertex([cells[at] for at in places[:2]]) else places

    def hides_weight(self, cells: Sequence[str]) -> bool:
        """Whether a line that is no known header heads three columns, in any order."""
        headed = len(cells) == 3 and not _has_number(cells)
        return self.weighted and not self.columns and headed and not self._has_vertex(cells[:2])

    def describe(self) -> str:
        if self.columns:
            return in_words(self.columns)
        weight = ", and a column called weight" * self.weighted
        return (
            f"just an edge's two ends, or columns called source and target{weight} (set columns "
            "to name others, and give an adjacency matrix as scipy.sparse.csr_array(matrix))"
        )

    @property
    def _amount_names(self) -> tuple[str, ...]:
        """Without weights, v and w are the ends."""
        return AMOUNT_NAMES + ("w",) * self.weighted

    def _has_vertex(self, cells: Sequence[str]) -> bool:
        return self.vertices.count_among(cells) > 0

    def _has_known_word(self, header: Sequence[str]) -> bool:
        names = Names(header)
        ends = any(all(map(names.has, pair)) for pair in END_NAMES)
        return ends or names.has(*WEIGHT_NAMES, *self._amount_names) or any(map(is_index, header))

    def _by_name(self, header: Sequence[str]) -> list[int] | None:
        names, wanted = Names(header), list(map(str, self.columns or ()))
        return _found(names, wanted) if all(map(names.has, wanted)) else None

    def _by_words(self, header: Sequence[str]) -> list[int] | None:
        """The ends have known names, or are all that is left beside row numbers and weights."""
        names = Names(header)
        pair = next((pair for pair in END_NAMES if all(map(names.has, pair))), ())
        ends = _found(names, pair)
        weights = _found(names, WEIGHT_NAMES) or _found(names, self._amount_names)
        left = [
            at for at, name in enumerate(header) if not (at in ends + weights or is_index(name))
        ]
        if not ends and len(left) < len(header):
            ends, left = left[:2], left[2:]
        unnamed_weight = self.weighted and not weights
        if len(ends) < 2 or (len(left) > unnamed_weight and not pair):
            return None
        return ends + weights if self.weighted and len(weights) == 1 else ends


def _has_number(cells: Sequence[str]) -> bool:
    return any(re.match(parsing.NUMBER, cell.strip()) for cell in cells)


def _found(names: Names, wanted: Sequence[str]) -> list[int]:
    try:
        return [at for at in map(names.find, wanted) if at is not None]
    except InputError as repeated:  # It quotes only the wanted name, but the line may be a row.
        gate.refuse(str(repeated))
