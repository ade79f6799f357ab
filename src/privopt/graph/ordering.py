"""Vertex cover under edge privacy.

A private list of vertices that always covers must hold all but one of them. So what is published
is an ordering, and each edge is covered by whichever of its ends comes first.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from privopt.data.edges.vertices import (
    Columns,
    Vertices,
    check_columns,
    check_names,
    public_vertices,
)
from privopt.errors import InputError, check_choice
from privopt.graph.mechanism import EdgePrivateGraph, earlier_ends
from privopt.graph.probe import describe, take_probe
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath

Method = Literal["auto", "greedy", "degree", "gupta"]
# From this ε on, greedy beats even the Gaussian noise on degrees that zCDP allows.
AMPLE_EPSILON = 1.5


@dataclass(frozen=True, repr=False, eq=False)
class VertexOrder(Release):
    """Every vertex, in order. Each edge is covered by its earlier end.

    `ratio` bounds the expected size of that cover over the smallest, if the method has a bound.
    """

    order: NDArray[Any]
    method: str
    ratio: float | None
    named: bool

    KIND = "graph-order"

    def __post_init__(self) -> None:
        check_names(self.order, self.order.size)

    def induced_cover(self, edges: Any, *, columns: Columns = None) -> NDArray[Any]:
        """The vertices that cover these edges. NOT private: it is as sensitive as they are."""
        count = len(self.order)
        if hasattr(edges, "tocoo") and self.named:
            raise InputError("A matrix does not name its vertices. Give a list of named edges.")
        ranked = Vertices(count, self.order, np.argsort(self.order))
        return self.order[earlier_ends(edges, ranked, columns)]

    def __repr__(self) -> str:
        return f"<VertexOrder of {len(self.order):,} vertices: {self.statement.guarantee}>"


def vertex_cover(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
    method: Method = "auto",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> VertexOrder:
    """Order the vertices so that few of them come first on some edge. Each edge is protected.

    edges: an (m, 2) array, a list of pairs, a frame, a sparse matrix, a NetworkX graph or a file.
    n_vertices, vertices: the public vertex set, as a count from 0 or as a list of names.
    columns: the names or positions of the two ends, if there are other columns.
    method: "greedy" and "degree" give the smaller covers in practice, and "auto" chooses one of
        them from the budget. "gupta" has a proven ratio.
    """
    public = public_vertices(n_vertices, vertices).in_sorted_order()
    check_columns(columns, weighted=False)
    check_choice("method", method, get_args(Method))
    with open_meter("vertex cover", epsilon, delta, rho, ledger, share) as meter:
        if method == "auto" and meter.as_epsilon().amount >= AMPLE_EPSILON:
            method = "greedy"
        meter.use_quieter_noise(2 if method in ("auto", "degree") else 1)
        if method == "auto":
            method = "greedy" if meter.budget.pure else "degree"
        graph = EdgePrivateGraph(edges, public, columns=columns)
        probe = take_probe(graph, meter)
        if method == "degree":
            degrees = meter.noisy("each vertex's degree", graph.degrees(), share=meter.remaining)
            order = np.argsort(-degrees.values)
        else:
            order = graph.draw_order(meter, greedy=method == "greedy", share=meter.remaining)
        statement = describe(meter, graph, probe)
    step = statement.steps[-1]
    # Gupta et al. prove 2 + 2·mean(w). The mean of √(n/r) is below 2, and rounding adds a little.
    ratio = 2.002 + 16 * step.scale / step.sensitivity if method == "gupta" else None
    return VertexOrder(
        public.labels(order), method, ratio, vertices is not None, statement=statement
    )
