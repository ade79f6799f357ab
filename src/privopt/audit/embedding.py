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
from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.leakage.centers import Metric, check_forms, read_points
from privopt.leakage.covers import read_graph
from privopt.numerics.arrays import Floats, Ints

# Called with (m, 2) sorted edges and the number of vertices.
CoverSolver = Callable[[Ints, int], Any]
# Called with the points, or their distances, and the number of centres.
CenterSolver = Callable[[Floats, int], Any]
Objective = Literal["center", "median"]
Seed = int | np.random.Generator | None

MAX_POINTS = 10_000


def expand(points: Any, ratio: float, count: int, *, metric: Metric = "euclidean") -> Floats:
    """EXPAND: add `count` points, each at least `ratio` diameters from all before it.

    They lie along the first axis or, for precomputed distances, on a path from the first point.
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


def embed(edges: Any, n_vertices: int, size: int, *, seed: Seed = None) -> tuple[Ints, Ints]:
    """Rename the vertices by a uniform injection into `size` names: the edges, and the names."""
    pairs = edge_array(edges, n_vertices)
    if check_count("size", size, MAX_VERTICES) < n_vertices:
        raise InputError(f"size must be at least the number of vertices, {n_vertices:,}.")
    names = np.random.default_rng(seed).choice(size, n_vertices, replace=False)
    return renamed_edges(pairs, names), names


def unique_vertex_cover(
    solver: CoverSolver, edges: Any, n_vertices: int, *, exponent: float = 1.0, seed: Seed = None
) -> Ints:
    """Figure 3, on N = (4n)^(2/exponent) vertices.

    If the solver is deterministic, has ratio N^(1 − exponent) and leaks nothing, this is the
    graph's unique minimum cover with chance 3/4.
    """
    return _pulled_back_cover(solver, edges, n_vertices, 4, 2, exponent, seed)


def close_to_vertex_cover(
    solver: CoverSolver, edges: Any, n_vertices: int, *, exponent: float = 1.0, seed: Seed = None
) -> Ints:
    """Figure 5, on N = (100n)^(1/exponent) vertices.

    If the solver has ratio N^(1 − exponent) and leaks at most 0.2n bits, then for large n this
    differs from the unique minimum cover in at most 0.4n vertices with chance 3/4.
    """
    return _pulled_back_cover(solver, edges, n_vertices, 100, 1, exponent, seed)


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
    """Figure 2, on 10n points with k + 9n centres, of which the solver returns the indices.

    If it has this `ratio` and leaks at most 0.15n bits, then for large n this differs from the
    unique optimum in at most 0.3n points with chance 3/4.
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
