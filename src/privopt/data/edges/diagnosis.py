"""Exact diagnostics of a graph, for the data holder. Nothing here is private."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data.edges.graph import read_edges
from privopt.data.edges.lines import SHEET
from privopt.data.edges.rows import CAUSES, EdgeRows, Status
from privopt.data.edges.vertices import MAX_VERTICES, UNKNOWN, Columns, Vertices, public_vertices
from privopt.data.gate import SECRET
from privopt.data.labels import folded
from privopt.errors import RefusedInputError
from privopt.numerics.arrays import Ints

WARNING = "NOT PRIVATE: exact figures and cells, for the data holder alone. Do not publish them."
EXAMPLES = 3


@dataclass(frozen=True, repr=False)
class GraphDiagnosis:
    """`rows` counts rows by what would become of them, and `examples` shows some that are dropped.

    `edges` counts the distinct pairs that are kept. `refusal` is what a release would raise, and
    then no edge is kept. Without `listed` vertices, every name was taken for one.
    """

    edges: int
    rows: dict[str, int]
    examples: dict[str, list[str]]
    refusal: str | None
    listed: bool = True

    @property
    def ready(self) -> bool:
        """Whether the gate passes the graph, and most of the edges have a usable weight."""
        return self.refusal is None and self.rows["weight"] <= self.rows["usable"]

    def __repr__(self) -> str:
        total = sum(self.rows.values())
        lines = [WARNING, "", self.refusal or f"{total:,} rows give {self.edges:,} edges."]
        for status, (cause, remedy) in CAUSES.items():
            if count := self.rows[status.name.lower()]:
                lines.append(f"{count:,} of the rows have {cause}.")
                lines += [f"    {example}" for example in self.examples[status.name.lower()]]
                if 10 * count > total and remedy not in (self.refusal or ""):
                    lines.append(f"    {remedy}")
        if not self.listed:
            lines.append("Every name was taken for a vertex. Give the vertices to check them too.")
        return "\n".join([*lines, "", "Ready to release." if self.ready else "Not ready."])


def check_graph(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
    weighted: bool = False,
) -> GraphDiagnosis:
    """Say exactly how a release would read a graph. It spends nothing, and is NOT private."""
    listed = n_vertices is not None or vertices is not None
    public = public_vertices(n_vertices, vertices) if listed else _EveryName()
    counts: Counter[int] = Counter()
    examples: dict[str, list[str]] = {}

    def watch(rows: EdgeRows) -> None:
        for status in map(Status, np.unique(rows.status)):
            found = np.flatnonzero(rows.status == status)
            counts[status] += len(found)
            if status != Status.USABLE:
                shown = examples.setdefault(status.name.lower(), [])
                shown += [_example(rows, int(at)) for at in found[: EXAMPLES - len(shown)]]

    try:
        graph = read_edges(edges, public, columns=columns, weighted=weighted, watch=watch)
        kept, refusal = len(graph.low), None
    except RefusedInputError as error:
        kept, refusal = 0, str(error).removesuffix(SECRET).strip()
    rows = {status.name.lower(): counts[status] for status in Status}
    return GraphDiagnosis(kept, rows, examples, refusal, listed)


def _example(rows: EdgeRows, at: int) -> str:
    path = f"{rows.path}, " if rows.path else ""
    if rows.numbers is None:
        return f"{path}row {at + 1}"
    text = rows.text[at].as_py().replace(SHEET, "\t")
    return f"{path}line {rows.numbers[at]}: {text[:80]!r}"


class _EveryName(Vertices):
    """Numbers each name when it is first met."""

    def __init__(self) -> None:
        super().__init__(MAX_VERTICES)
        self._numbers: dict[str | None, int] = {None: UNKNOWN}

    @property
    def textual(self) -> bool:
        return True

    def positions(self, column: Any) -> Ints:
        names = folded(pa.array(column)).dictionary_encode(null_encoding="encode")
        known = self._numbers
        numbers = [known.setdefault(name, len(known)) for name in names.dictionary.to_pylist()]
        return np.array(numbers, np.int64)[names.indices.to_numpy()]

    def count_among(self, cells: Sequence[str]) -> int:
        return 0  # Or else no line could be a header.
