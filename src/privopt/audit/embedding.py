"""The reductions of Beimel, Hallak and Nissim, as programs that call a user's solver.

Each hides a small instance in a large one under random names. A solver that approximates well and
leaks little cannot tell where the small one lies, and so must hand back its optimum.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from privopt.data.domains import MAX_EXTENT
from privopt.data.edges.vertices import MAX_VERTICES, Vertices, public_vertices
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.leakage.centers import METRIC, Metric, check_forms, read_points
from privopt.leakage.covers import read_graph
from privopt.numerics.arrays import Floats, Ints

# Called with (m, 2) sorted edges and the number of vertices.
CoverSolver = Callable[[Ints, int], Any]
# Called with the points, or their distances, and the number of centres.
CenterSolver = Callable[[Floats, int], Any]
Objective = Literal["center", "median"]
Seed = int | np.random.Generator | None

MAX_POINTS = 10_000
ENTRIES = {
    "cover_solver": """
        solver : callable
            ``solver(edges, n_vertices)`` returns the vertices of a cover. It is given the edges
            as a sorted array of shape (n_edges, 2).
    """,
    "graph": """
        edges : array-like of shape (n_edges, 2)
            The graph's edges.
        n_vertices : int
            The number of vertices, which are numbered from 0.
    """,
    "exponent": """
        exponent : float, default 1
            Says that the solver's approximation ratio is N^(1 − exponent). The paper calls it ε,
            but it is not a privacy budget. N may be at most 10⁸.
    """,
    "points": """
        points : array-like of shape (n_points, n_columns)
            The points, or the square matrix of their distances.
    """,
    "objective": """
        objective : {"center", "median"}, default "center"
            Whether the solver minimises the largest distance to a centre, or the sum of them.
    """,
    "metric": METRIC,
    "seed": """
        seed : int or Generator, optional
            Fixes the random renumbering.
    """,
}


@documented(**ENTRIES)
def expand(points: Any, ratio: float, count: int, *, metric: Metric = "euclidean") -> Floats:
    """Add points that are far from all the others.

    This is EXPAND, Definition 7 of Beimel, Hallak and Nissim. The new points lie along the first
    axis or, for precomputed distances, on a path from the first point.

    Parameters
    ----------
    {points}
    ratio : float
        Each new point is at least this many diameters of `points` from all the points before it.
    count : int
        The number of points to add. The result may have at most 10,000.
    {metric}

    Returns
    -------
    ndarray
        The old points followed by the new, or the matrix of distances among them all.

    Examples
    --------
    >>> po.audit.expand([[0], [1]], ratio=10, count=2).round().ravel().tolist()
    [0.0, 1.0, 11.0, 21.0]
    """
    check_forms(metric, "indices")
    points = read_points(points, metric)
    total = len(points) + check_count("count", count, MAX_POINTS)
    if total > MAX_POINTS:
        raise InputError(f"An expanded instance may have at most {MAX_POINTS:,} points. Use fewer.")
    diameter = float(all_distances(points, metric).max()) or 1.0
    step = check_number("ratio", ratio, 1) * diameter
    if step * count >= MAX_EXTENT / 10:
        raise InputError("The new points would lie beyond 1e99. Lower the ratio.")
    if metric != "precomputed":
        edge = points[points[:, 0].argmax()]
        far = np.tile(edge, (count, 1))
        # The margin outweighs all rounding.
        far[:, 0] += (step + 1e-9 * (step + abs(edge[0]))) * np.arange(1, count + 1)
        return np.vstack([points, far])
    places = np.arange(1, count + 1)
    across = points[0][:, None] + step * places
    return np.block([[points, across], [across.T, step * np.abs(places[:, None] - places)]])


@documented(**ENTRIES)
def embed(edges: Any, n_vertices: int, size: int, *, seed: Seed = None) -> tuple[Ints, Ints]:
    """Hide a graph in a larger one, by giving its vertices new numbers at random.

    Parameters
    ----------
    {graph}
    size : int
        The number of vertices in the larger graph, at most 10⁸. The added ones have no edges.
    {seed}

    Returns
    -------
    edges : ndarray of shape (n_edges, 2)
        The renumbered edges, sorted.
    names : ndarray of shape (n_vertices,)
        Each vertex's new number.

    Examples
    --------
    >>> edges, names = po.audit.embed([(0, 1), (1, 2)], 3, size=1000)
    >>> edges.shape, names.shape
    ((2, 2), (3,))
    """
    pairs = edge_array(edges, n_vertices)
    if check_count("size", size, MAX_VERTICES) < n_vertices:
        raise InputError(f"size must be at least the number of vertices, {n_vertices:,}.")
    names = np.random.default_rng(seed).choice(size, n_vertices, replace=False)
    return renamed_edges(pairs, names), names


@documented(**ENTRIES)
def unique_vertex_cover(
    solver: CoverSolver, edges: Any, n_vertices: int, *, exponent: float = 1.0, seed: Seed = None
) -> Ints:
    """Recover a graph's minimum vertex cover from an approximate solver that leaks nothing.

    This is Figure 3 of Beimel, Hallak and Nissim. It hides the graph's n vertices among
    N = (4n)^(2/exponent). If the graph has one minimum cover, and the solver is deterministic, has
    the stated ratio and leaks nothing, then the result is that cover with probability 3/4.

    Parameters
    ----------
    {cover_solver}
    {graph}
    {exponent}
    {seed}

    Returns
    -------
    ndarray of int
        The original vertices that are in the solver's cover.

    Examples
    --------
    >>> def busiest(edges, n_vertices):  # It covers a star with its centre.
    ...     return [np.bincount(edges.ravel()).argmax()]
    >>> po.audit.unique_vertex_cover(busiest, [(0, 1), (1, 2)], 3).tolist()
    [1]
    """
    return _pulled_back_cover(solver, edges, n_vertices, 4, 2, exponent, seed)


@documented(**ENTRIES)
def close_to_vertex_cover(
    solver: CoverSolver, edges: Any, n_vertices: int, *, exponent: float = 1.0, seed: Seed = None
) -> Ints:
    """Recover most of a graph's minimum vertex cover from a solver that leaks little.

    This is Figure 5 of Beimel, Hallak and Nissim. It hides the graph's n vertices among
    N = (100n)^(1/exponent). Suppose that the graph has one minimum cover, and that the solver has
    the stated ratio and leaks at most 0.2n bits. Then, for large n, the result differs from that
    cover in at most 0.4n vertices with probability 3/4.

    Parameters
    ----------
    {cover_solver}
    {graph}
    {exponent}
    {seed}

    Returns
    -------
    ndarray of int
        The original vertices that are in the solver's cover.

    Examples
    --------
    >>> def busiest(edges, n_vertices):  # It covers a star with its centre.
    ...     return [np.bincount(edges.ravel()).argmax()]
    >>> po.audit.close_to_vertex_cover(busiest, [(0, 1), (1, 2)], 3).tolist()
    [1]
    """
    return _pulled_back_cover(solver, edges, n_vertices, 100, 1, exponent, seed)


@documented(**ENTRIES)
def close_to_unique_k_center(
    solver: CenterSolver,
    points: Any,
    k: int,
    *,
    ratio: float = 2.0,
    objective: Objective = "center",
    metric: Metric = "euclidean",
    seed: Seed = None,
) -> Ints:
    """Recover most of the optimal centres from a solver that leaks little.

    This is Figure 2 of Beimel, Hallak and Nissim. It adds 9n far points to the n given, shuffles
    them, and asks for k + 9n centres. Suppose that there is one optimum, and that the solver has
    the stated ratio and leaks at most 0.15n bits. Then, for large n, the result differs from the
    optimum in at most 0.3n points with probability 3/4.

    Parameters
    ----------
    solver : callable
        ``solver(points, k)`` returns the indices of at most k centres.
    {points}
    k : int
        The number of centres.
    ratio : float, default 2
        The solver's approximation ratio.
    {objective}
    {metric}
    {seed}

    Returns
    -------
    ndarray of int
        The indices of the original points that are among the solver's centres.

    Examples
    --------
    >>> points = [[0], [1], [2], [10], [11], [12]]
    >>> len(po.audit.close_to_unique_k_center(po.leakage.k_center, points, 2))
    2
    """
    check_forms(metric, "indices")
    points = read_points(points, metric)
    count = len(points)
    wanted = check_count("k", k, count) + 9 * count
    padded = padded_points(points, ratio, objective, metric)
    names = np.random.default_rng(seed).permutation(len(padded))
    answer = ask_centers(solver, renamed_points(padded, names, metric), wanted)
    return np.flatnonzero(np.isin(names[:count], answer))


def _pulled_back_cover(
    solver: CoverSolver,
    edges: Any,
    count: int,
    factor: int,
    power: int,
    exponent: float,
    seed: Seed,
) -> Ints:
    base = factor * check_count("n_vertices", count, MAX_VERTICES)
    digits = power * math.log10(base) / check_number("exponent", exponent, 1e-3, 1)
    if digits > math.log10(MAX_VERTICES):
        raise InputError(
            f"This needs about 10^{digits:.1f} vertices, over the limit of {MAX_VERTICES:,}. Use a "
            "smaller graph or a larger exponent."
        )
    size = math.ceil(base ** (power / exponent))
    renamed, names = embed(edges, count, size, seed=seed)
    return np.flatnonzero(np.isin(names, ask_cover(solver, renamed, size)))


def all_distances(points: Floats, metric: Metric) -> Floats:
    return points if metric == "precomputed" else cdist(points, points, metric)


def edge_array(edges: Any, n_vertices: int) -> Ints:
    graph = read_graph(edges, public_vertices(n_vertices, None), None)
    return np.column_stack([graph.low, graph.high])


def renamed_edges(pairs: Ints, names: Ints) -> Ints:
    """Sorted, so that the order of the edges does not betray the old names."""
    renamed = np.sort(names[pairs], axis=1)
    return renamed[np.lexsort(renamed.T[::-1])]


def padded_points(points: Floats, ratio: float, objective: Objective, metric: Metric) -> Floats:
    """With 9n points so far off that a solver within `ratio` must make each one a centre."""
    check_choice("objective", objective, ("center", "median"))
    # A sum of distances may reach n diameters.
    spread = len(points) if objective == "median" else 1
    far = 2 * spread * check_number("ratio", ratio, 1)
    return expand(points, far, 9 * len(points), metric=metric)


def renamed_points(points: Floats, names: Ints, metric: Metric) -> Floats:
    order = np.argsort(names)
    return points[np.ix_(order, order)] if metric == "precomputed" else points[order]


def ask_cover(solver: CoverSolver, edges: Ints, size: int) -> Ints:
    answer = solver(edges.copy(), size)
    cover = _members(getattr(answer, "cover", answer), size)
    if not np.isin(edges, cover).any(axis=1).all():
        raise InputError("The solver left an edge uncovered. It must return a cover's vertices.")
    return cover


def ask_centers(solver: CenterSolver, points: Floats, k: int) -> Ints:
    answer = solver(points.copy(), k)
    centers = _members(getattr(answer, "centers", answer), len(points))
    if len(centers) > k:
        raise InputError(f"The solver returned {len(centers)} centres when asked for {k}.")
    return centers


def _members(answer: Any, size: int) -> Ints:
    try:
        if np.ndim(answer) > 1 or np.asarray(answer).dtype == np.bool_:
            raise InputError("Not a list of indices.")
        return np.unique(Vertices(size).listed(answer, "The answer"))
    except ValueError:
        raise InputError(
            f"The solver must return indices from 0 to {size - 1:,}, not a mask or coordinates."
        ) from None
