"""Exact diagnostics of a graph, for the data holder. Nothing here is private."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.causes import EXAMPLES, WARNING
from privopt.data.edges.graph import read_edges
from privopt.data.edges.lines import SHEET
from privopt.data.edges.rows import CAUSES, EdgeRows, Status
from privopt.data.edges.vertices import Columns, public_vertices
from privopt.data.gate import problem_of
from privopt.errors import RefusedInputError


@dataclass(frozen=True, repr=False)
class GraphDiagnosis:
    """`rows` counts rows by what would become of them, and `examples` shows some that are dropped.

    `edges` counts the distinct pairs that are kept. `refusal` is what a release would raise, and
    then no edge is kept.
    """

    edges: int
    rows: dict[str, int]
    examples: dict[str, list[str]]
    refusal: str | None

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
    public = public_vertices(n_vertices, vertices)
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
        kept, refusal = 0, problem_of(error)
    rows = {status.name.lower(): counts[status] for status in Status}
    return GraphDiagnosis(kept, rows, examples, refusal)


def _example(rows: EdgeRows, at: int) -> str:
    path = f"{rows.path}, " if rows.path else ""
    if rows.numbers is None:
        return f"{path}row {at + 1}"
    text = rows.text[at].as_py().replace(SHEET, "\t")
    return f"{path}line {rows.numbers[at]}: {text[:80]!r}"
