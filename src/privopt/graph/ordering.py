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
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.graph.mechanism import EdgePrivateGraph, earlier_ends
from privopt.graph.parameters import GRAPH
from privopt.graph.probe import describe, take_probe
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath

Method = Literal["auto", "greedy", "degree", "gupta"]
# From this ε on, greedy beats even the Gaussian noise on degrees that zCDP allows.
AMPLE_EPSILON = 1.5


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class VertexOrder(Release):
    """Every vertex in order, from `vertex_cover`. Each edge is covered by its earlier end.

    Attributes
    ----------
    order : ndarray of shape (n_vertices,)
        The vertices' names or numbers.
    method : {"greedy", "degree", "gupta"}
        The algorithm that was used.
    ratio : float or None
        For "gupta", a bound on the cover's expected size, as a multiple of the smallest cover's.
    named : bool
        Whether the vertices were given as a list.
    {statement}

    Examples
    --------
    >>> star = [(0, leaf) for leaf in range(1, 200)]
    >>> result = po.graph.vertex_cover(star, n_vertices=200, epsilon=1)
    >>> result.induced_cover(star).tolist()
    [0]
    """

    order: NDArray[Any]
    method: str
    ratio: float | None
    named: bool

    KIND = "graph-order"

    def __post_init__(self) -> None:
        check_names(self.order, self.order.size)

    def induced_cover(self, edges: Any, *, columns: Columns = None) -> NDArray[Any]:
        """List the vertices that come first on some edge. **Not private**: it reveals edges.

        Parameters
        ----------
        edges : array, list, data frame, sparse matrix, NetworkX graph, path or File
            The edges to cover, as for `vertex_cover`. A matrix needs vertices numbered from 0.
        columns : list of str or int, optional
            The columns of the two ends, if the table has others.

        Returns
        -------
        ndarray
            The names or numbers of the vertices in the cover.
        """
        count = len(self.order)
        if hasattr(edges, "tocoo") and self.named:
            raise InputError("A matrix does not name its vertices. Give a list of named edges.")
        ranked = Vertices(count, self.order, np.argsort(self.order))
        return self.order[earlier_ends(edges, ranked, columns)]

    def __repr__(self) -> str:
        return f"<VertexOrder of {len(self.order):,} vertices: {self.statement.guarantee}>"


@documented(graph=GRAPH)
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
    """Order the vertices, so that few of them come first on an edge. Each edge is protected.

    A vertex cover is a set of vertices that touches every edge. A private cover would have to hold
    nearly every vertex, so the release is an order, and each edge is covered by its earlier end.
    The order shows every vertex, so never read the list of vertices off the edges.

    Parameters
    ----------
    {graph}
    method : {"auto", "greedy", "degree", "gupta"}, default "auto"
        The :doc:`algorithm </methods/graphs>`. "greedy" and "degree" usually give the smaller
        covers, and "auto" chooses between them from the budget. Only "gupta" has a proven ratio.
    {budget}

    Returns
    -------
    VertexOrder
        Every vertex, in order.

    Examples
    --------
    >>> star = [(0, leaf) for leaf in range(1, 200)]
    >>> int(po.graph.vertex_cover(star, n_vertices=200, epsilon=1).order[0])
    0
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
