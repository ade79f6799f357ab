"""A graph's private edges, behind two classes: one for each meaning of neighbouring graphs.

Both give only sealed statistics and the answers of primitives. Each method proves its sensitivity,
for any public arguments.
"""

from typing import Any

import numpy as np

from privopt.data.edges.graph import Edges, read_edges
from privopt.data.edges.vertices import MAX_WEIGHT, WEIGHT_STEPS, Columns, Vertices
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.meter import Meter

# Edge-private statistics are in fixed point, and this is one edge, or a weight of 1.
EDGE = WEIGHT_STEPS
# Node-private flows and scores are in fixed point too, and this is 1.
ONE = 2**8
# Sums of weights fit in 64 bits up to this total.
MAX_TOTAL = 2**46
# Weight this near a limit counts as excess. Half of it is over 75 deviations at the least budget.
NEAR = 2**30


class EdgePrivateGraph:
    """Neighbours differ in one edge, or by at most 1 in one pair's weight."""

    def __init__(self, edges: Any, vertices: Vertices, **options: Any) -> None:
        self._edges = read_edges(edges, vertices, **options)
        self.vertices, self.weighted = vertices, self._edges.weights is not None

    def totals(self, threshold: float) -> Exact:
        """The invalid pairs and the edges. If weighted, also the total, light and excess weights.

        The light weight is about what a filter would erase. A pair of names is either an edge or
        invalid, and moves that count by at most 1. In a weighted graph it also moves the total and
        the light weight by at most 1 each, and the invalid count too if it turns negative. A weight
        near the cap moves the excess in place of the edges and the light weight.
        """
        totals = [self._edges.strays * EDGE, len(self._edges.low) * EDGE]
        if self.weighted:
            sizes, fade = self._amounts(), round(2 * threshold * EDGE)
            light = np.minimum(sizes, np.maximum(fade - sizes, 0))
            excess = np.maximum(sizes - (MAX_WEIGHT - NEAR) * EDGE, 0)
            totals[1:] = map(_total, (np.minimum(sizes, EDGE), sizes, light, excess))
        return self._sealed(np.array(totals, np.int64), cells=4 if self.weighted else 1)

    def degrees(self) -> Exact:
        """The weight at each vertex. An edge moves two degrees by at most 1 each."""
        if not self.weighted:
            return self._sealed(self._edges.degrees() * EDGE, cells=2)
        sizes = self._amounts()
        degrees = sums_at(self._edges.low, sizes, self.vertices.count)
        np.add.at(degrees, self._edges.high, sizes)
        return self._sealed(degrees, cells=2)

    def draw_order(self, meter: Meter, *, greedy: bool, share: float) -> Ints:
        """An ordering for vertex cover. The edges are distinct and no loops, as both draws need."""
        # Only vertex cover waits for the kernels.
        from privopt.privacy.primitives.noisy_greedy import draw_greedy_order
        from privopt.privacy.primitives.vertex_order import draw_vertex_order

        draw = draw_greedy_order if greedy else draw_vertex_order
        return draw(meter, self.vertices.count, self._edges.low, self._edges.high, share=share)

    def _amounts(self) -> Ints:
        """Each edge's weight in fixed point."""
        if self._edges.weights is None:
            return np.full(len(self._edges.low), EDGE, np.int64)
        return (self._edges.weights * EDGE).astype(np.int64)

    @staticmethod
    def _sealed(values: Ints, *, cells: int, by: int = EDGE) -> Exact:
        """A neighbour moves at most `cells` of the values, each by at most `by`."""
        return Exact.proved(values, l1=cells * by, l2=ceiling_root(cells * by**2))


class NodePrivateGraph:
    """Neighbours differ in all the edges of one vertex.

    After Kasiviswanathan, Nissim, Raskhodnikova and Smith. Give each edge a weight from 0 to 1, at
    most D in all at any vertex, and let F(D) be twice the largest total. It is the maximum flow
    through two copies of the vertices, each with capacity D, joined by the edges. At most 2D of it
    passes through one vertex's copies. So F lies between its value without that vertex's edges and
    2D more, whatever those edges are, and has sensitivity 2D.
    """

    def __init__(self, edges: Any, vertices: Vertices, columns: Columns) -> None:
        self._edges = read_edges(edges, vertices, columns=columns)

    def flow(self, cap: int) -> Exact:
        """F(cap). If no degree exceeds the cap, it is twice the number of edges."""
        return _sealed_flow(self._edges, cap)

    def stray_flow(self) -> Exact:
        """F(1) of the rows that name an unknown vertex: about twice the vertices that are missing.

        One vertex may have any number of those rows, so they cannot be counted. But they form a
        graph too, whose F one vertex bounds whether public or not. Two names with one hash only
        make a larger vertex. A line of text whose ends are in doubt is not among them: see
        `_in_doubt` in data/edges/lines.py.
        """
        names, numbers = np.unique(self._edges.stray_ends.ravel(), return_inverse=True)
        return _sealed_flow(read_edges(numbers.reshape(2, -1).T, Vertices(len(names) + 1)), 1)

    def cap_scores(self, caps: Floats, penalties: Ints) -> Exact:
        """For each cap D, -q(D) less its public penalty.

        q(D) is the least k such that at most k vertices have a degree above D + k. One vertex
        changes every other degree by at most 1, so k + 1 serves for a neighbour, and q has
        sensitivity 1.
        """
        count = self._edges.n_vertices
        # The degree of rank k, less k, falls with k. q(D) is the number of these that exceed D.
        slacks = np.sort(self._edges.degrees()) - np.arange(count)[::-1]
        excesses = count - np.searchsorted(slacks, caps, side="right")
        return Exact.proved((-excesses * ONE - penalties).astype(np.int64), linf=ONE)

    def exceeds(self, cap: int) -> Exact:
        """Whether any degree is above the cap. It is one bit, so it has sensitivity 1."""
        bit = int(self._edges.degrees().max() > cap)
        return Exact.proved(np.array([ONE * bit], np.int64), l1=ONE)


def earlier_ends(edges: Any, ranked: Vertices, columns: Columns) -> Ints:
    """The ranks of the vertices that come first on some edge. NOT private: for the data holder."""
    return np.unique(read_edges(edges, ranked, columns=columns).low)


def sums_at(cells: Ints, values: Ints, size: int) -> Ints:
    """As np.bincount, but exact."""
    totals = np.zeros(size, np.int64)
    np.add.at(totals, cells, values)
    return totals


def _total(sizes: Ints) -> int:
    """The exact sum, or MAX_TOTAL if that is less. The two halves of the bits cannot overflow."""
    total = (int((sizes >> 26).sum()) << 26) + int((sizes & 2**26 - 1).sum())
    return min(total, MAX_TOTAL * EDGE)


def _sealed_flow(graph: Edges, cap: int) -> Exact:
    return Exact.proved(np.array([_capped_flow(graph, cap) * ONE], np.int64), l1=2 * cap * ONE)


def _capped_flow(graph: Edges, cap: int) -> int:
    from scipy import sparse
    from scipy.sparse.csgraph import maximum_flow

    degrees = graph.degrees()
    over = degrees > cap
    hubs = int(over.sum())
    number = np.cumsum(over) - 1
    both = over[graph.low] & over[graph.high]
    low, high = number[graph.low[both]], number[graph.high[both]]
    # Some best weighting fills a hub from its edges to other vertices first, as they cost it alone.
    touching = degrees[over] - np.bincount(np.append(low, high), minlength=hubs)
    room = np.maximum(cap - touching, 0)
    free = len(graph.low) - len(low) - int(np.maximum(touching - cap, 0).sum())
    left, source, sink = np.arange(hubs), 2 * hubs, 2 * hubs + 1
    tails = np.concatenate([low, high, np.full(hubs, source), left + hubs])
    heads = np.concatenate([high + hubs, low + hubs, left, np.full(hubs, sink)])
    # SciPy works in 32 bits and would wrap silently. No capacity exceeds MAX_VERTICES.
    capacities = np.concatenate([np.ones(2 * len(low)), room, room]).astype(np.int32)
    ends = tails.astype(np.int32), heads.astype(np.int32)
    network = sparse.csr_array((capacities, ends), shape=(sink + 1, sink + 1))
    return 2 * free + int(maximum_flow(network, source, sink).flow_value)
