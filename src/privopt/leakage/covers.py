"""Vertex cover with bounded leakage."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.edges.graph import Edges, read_edges
from privopt.data.edges.vertices import Columns, Vertices, public_vertices
from privopt.docstrings import documented
from privopt.errors import InputError, check_number
from privopt.leakage.result import LEAKAGE, Leaky, check_bits, in_bits
from privopt.numerics.arrays import Flags, Ints
from privopt.numerics.compiling import kernel

# Theorem 6 of Beimel, Hallak and Nissim, with the constant of its Lemma 7.
LEAST_PRODUCT = 0.002
ENTRIES = {
    "graph": """
        edges : array-like, data frame, sparse matrix, NetworkX graph, path or File
            The :doc:`edges </reference/graphs>`. Loops are dropped. A row that does not name two
            of the vertices is an error.
        n_vertices : int, optional
            The number of vertices, if they are numbered from 0.
        vertices : list, optional
            The public names of all the vertices, in place of `n_vertices`.
    """,
    "ends": """
        columns : list of str or int, optional
            The two columns that hold an edge's ends, by name or by position from 0.
    """,
}


@documented(leakage=LEAKAGE)
@dataclass(frozen=True, repr=False, eq=False)
class Cover(Leaky):
    """A vertex cover with bounded leakage. It is not differentially private.

    Attributes
    ----------
    cover : ndarray
        Vertices that touch every edge, in sorted order.
    ratio : float
        The cover has at most this many times the vertices of a minimum cover.
    {leakage}

    Examples
    --------
    >>> result = po.leakage.vertex_cover([(0, 1), (6, 7)], n_vertices=8, bits=4)
    >>> result.cover.tolist(), result.ratio, result.bits
    ([0, 1, 6, 7], 4.0, 4.0)
    """

    cover: NDArray[Any]


@documented(leakage=LEAKAGE)
@dataclass(frozen=True, repr=False, eq=False)
class CoverSize(Leaky):
    """An estimate of the size of a minimum vertex cover. It is not differentially private.

    Attributes
    ----------
    size : int
        At least the true size, and less than four times it. It is 0 if there are no edges.
    ratio : float
        Always 4.
    {leakage}

    Examples
    --------
    >>> result = po.leakage.cover_size([(0, 1), (1, 2)], n_vertices=8)
    >>> result.size, result.bits
    (2, 1.0)
    """

    size: int


@documented(**ENTRIES)
def vertex_cover(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    bits: int | None = None,
    ratio: float | None = None,
    columns: Columns = None,
) -> Cover:
    """Find a vertex cover that leaks at most a given number of bits.

    With n vertices, the cover is within 2⌈n/bits⌉ times the minimum. With few bits, the cover of a
    well-connected graph is every vertex. This is not differential privacy.

    Parameters
    ----------
    {graph}
    bits : int, optional
        The most bits that may leak. Given alone, it gets the best ratio within them.
    ratio : float, optional
        The approximation ratio to reach, at least 2, with the fewest bits that reach it. Give
        `bits`, `ratio` or both.
    {ends}

    Returns
    -------
    Cover
        The cover, and what it reveals.

    Raises
    ------
    InputError
        If `ratio` cannot be reached within `bits`. The message names a request that can be met.

    Notes
    -----
    The vertices are cut, in sorted order, into `bits` blocks, and the cover is a union of blocks:
    one of 2^bits sets. Contract each block to a point. The blocks that a minimum cover touches
    cover that graph, so a 2-approximation there takes at most 2·OPT blocks. Dropping blocks that
    are not needed leaves a union of blocks, and a smaller one, so both bounds stand.

    Examples
    --------
    >>> edges = [(0, 1), (1, 2), (1, 3), (40, 41), (41, 90)]
    >>> po.leakage.vertex_cover(edges, n_vertices=128, bits=32).cover.tolist()
    [0, 1, 2, 3, 40, 41, 42, 43]
    """
    public = public_vertices(n_vertices, vertices).in_sorted_order()
    count = public.count
    blocks = _blocks(count, bits, ratio)
    graph = read_graph(edges, public, columns)
    block_of = np.arange(count) * blocks // count
    low, high = block_of[graph.low], block_of[graph.high]
    forced = np.zeros(blocks, np.bool_)
    forced[low[low == high]] = True
    free = ~(forced[low] | forced[high])
    contracted = read_edges(np.column_stack([low[free], high[free]]), Vertices(blocks))
    chosen = forced | _pruned(contracted, _matched(contracted.low, contracted.high, blocks))
    return Cover(
        public.labels(np.flatnonzero(chosen[block_of])),
        ratio=float(_ratio(count, blocks)),
        bits=float(blocks),
        reveals=f"It reveals which of {blocks:,} public blocks of vertices are in the cover: at "
        f"most {in_bits(blocks)} about the edges. One edge can change it, and no edge joins two "
        "vertices outside it.",
    )


@documented(**ENTRIES)
def matching_cover(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
) -> Cover:
    """Find a vertex cover within twice the minimum, which reveals one matching.

    The cover is both ends of each edge in the lexicographically first maximal matching. Graphs
    that share this matching get the same cover. This is not differential privacy.

    Parameters
    ----------
    {graph}
    {ends}

    Returns
    -------
    Cover
        The cover, and what it reveals.

    Examples
    --------
    >>> po.leakage.matching_cover([(0, 1), (1, 2), (2, 5)], n_vertices=8).cover.tolist()
    [0, 1, 2, 5]
    """
    public = public_vertices(n_vertices, vertices).in_sorted_order()
    graph = read_graph(edges, public, columns)
    return Cover(
        public.labels(np.flatnonzero(_matched(graph.low, graph.high, public.count))),
        ratio=2.0,
        bits=float(public.count),
        reveals="It reveals at most the lexicographically first maximal matching: graphs that "
        "share it give the same cover. Every vertex in the cover has an edge, and no edge joins "
        "two vertices outside it.",
    )


@documented(**ENTRIES)
def cover_size(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
) -> CoverSize:
    """Estimate the size of a minimum vertex cover, within a factor of 4.

    The estimate leaks one bit beyond the true size. This is not differential privacy.

    Parameters
    ----------
    {graph}
    {ends}

    Returns
    -------
    CoverSize
        The estimate, and what it reveals.

    Notes
    -----
    A maximal matching has from OPT to 2·OPT ends. The next power of two lies in [OPT, 4·OPT),
    where there are just two. Stopping at the public number of vertices adds no third value.

    Examples
    --------
    >>> po.leakage.cover_size([(0, 1), (2, 3), (4, 5)], n_vertices=100).size
    8
    """
    public = public_vertices(n_vertices, vertices).in_sorted_order()
    graph = read_graph(edges, public, columns)
    ends = int(_matched(graph.low, graph.high, public.count).sum())
    return CoverSize(
        min(1 << (ends - 1).bit_length(), public.count) if ends else 0,
        ratio=4.0,
        bits=1.0,
        reveals="It reveals at most the size of a minimum vertex cover, and one bit more. One "
        "edge can change it.",
    )


def read_graph(edges: Any, vertices: Vertices, columns: Columns) -> Edges:
    """An edge dropped in silence would stay uncovered. The error says nothing of which it was."""
    graph = read_edges(edges, vertices, columns=columns)
    if graph.strays or graph.malformed:
        raise InputError(
            "Some rows do not name two of the vertices. n_vertices means those from 0 to "
            "n_vertices - 1; give any others as vertices, and name the columns if there is a title."
        )
    return graph


def _ratio(count: int, blocks: int) -> int:
    return max(1, min(count, 2 * -(-count // blocks)))


def _blocks(count: int, bits: int | None, ratio: float | None) -> int:
    """The fewest blocks that reach `ratio`, or else as many as `bits` allows."""
    allowed = None if bits is None else check_bits(bits)
    if allowed == 0:
        raise InputError(
            "Unless RP = NP, no efficient algorithm approximates vertex cover within n^(1-c), for "
            "any c > 0, and leaks nothing: ratio × bits must grow as n. Allow at least 1 bit."
        )
    if ratio is None:
        if allowed is None:
            raise InputError("Give bits, the most that may leak, or ratio. Their product is 2n.")
        return min(allowed, count)
    wanted = check_number("ratio", ratio, 1)
    if wanted < min(2, count):
        raise InputError(
            "No efficient algorithm is known to reach a ratio below 2, whatever it leaks. Ask for "
            f"ratio=2, which leaks up to {count:,} bits."
        )
    needed = 1 if wanted >= count else -(-count // int(wanted / 2))
    if allowed is not None and allowed < needed:
        impossible = wanted * allowed <= LEAST_PRODUCT * count
        raise InputError(
            f"Ratio {wanted:g} with {in_bits(allowed)} is "
            f"{'impossible in general' if impossible else 'beyond this algorithm'}. Unless "
            f"RP = NP, ratio × bits must exceed {LEAST_PRODUCT}·n for large n, here "
            f"{LEAST_PRODUCT * count:,.6g}, and this algorithm needs 2n. Allow {needed:,} bits, "
            f"or ratio {_ratio(count, allowed):,}."
        )
    return needed


def _pruned(graph: Edges, chosen: Flags) -> Flags:
    """Drop each vertex whose neighbours all stay, trying those with the fewest first."""
    rank = graph.degrees() * graph.n_vertices + np.arange(graph.n_vertices)
    needed = np.zeros_like(chosen)
    needed[graph.low[~chosen[graph.high]]] = needed[graph.high[~chosen[graph.low]]] = True
    spare = chosen & ~needed
    between = spare[graph.low] & spare[graph.high]
    low, high = graph.low[between], graph.high[between]
    first = np.where(rank[low] < rank[high], low, high)
    order = np.argsort(rank[first])
    return _kept(first[order], (low + high - first)[order], needed)


@kernel
def _kept(first: Ints, second: Ints, kept: Flags) -> Flags:
    """Edges come in the order of `first`, so its status is settled before it is read."""
    for edge in range(len(first)):
        if not kept[first[edge]]:
            kept[second[edge]] = True
    return kept


@kernel
def _matched(low: Ints, high: Ints, count: int) -> Flags:
    matched = np.zeros(count, np.bool_)
    for edge in range(len(low)):
        if not (matched[low[edge]] or matched[high[edge]]):
            matched[low[edge]] = matched[high[edge]] = True
    return matched
