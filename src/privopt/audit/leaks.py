"""A lower bound on the bits that a solver leaks beyond the optimal solution.

Every instance shown to the solver has the same unique optimum, so all are equivalent. A solver that
leaks ℓ bits has at most 2^ℓ distributions of outputs among them. If it is deterministic, count its
outputs. If not, take M instances and a rule that guesses the instance from the output: with 2^ℓ
distributions, it is right for a uniformly drawn instance with chance at most 2^ℓ/M. The rule is
fitted first, and that chance is bounded from below on fresh runs.

Chance alone could make a solver seem deterministic, so each new output must recur r times running.
The count exceeds 2^ℓ only if one distribution gave two new outputs. Their chances p and q add up to
at most 1, so both recur with chance (pq)^r ≤ 4^-r.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from privopt.audit import embedding, optima
from privopt.audit.binomial import at_least
from privopt.audit.embedding import CenterSolver, CoverSolver, Objective, Seed
from privopt.data.edges.vertices import MAX_VERTICES
from privopt.docstrings import documented
from privopt.errors import InputError, check_count
from privopt.leakage.centers import Metric, Output, check_forms, read_points
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import check_confidence

MAX_RUNS = 100_000
# Two instances show a faint leak best, and more are needed to show a large one.
GROUPS = (2, 32)
EFFORT = """
    confidence : float, default 0.95
        The probability that the bound holds.
    seed : int, Generator or None, default 0
        Fixes the random instances.
"""

# What the solver returned, and which of the small instance's vertices or points that includes.
Answer = tuple[tuple[Hashable, ...], Flags]
# Draws an equivalent instance, and returns a call of the solver on it.
Draw = Callable[[], Callable[[], Answer]]


@dataclass(frozen=True)
class Leak:
    """A lower bound on the bits that a solver leaks beyond the optimal solution.

    The last three attributes compare the solver's answers with the optimum of the small instance,
    after the added vertices or points are removed.

    Attributes
    ----------
    bits : float
        The solver leaks at least this many bits. A low figure proves nothing.
    ceiling : float
        The most bits that this many runs could have shown.
    deterministic : bool
        Whether the solver gave the same answer whenever a call was repeated.
    confidence : float
        The probability that the bound holds. It is certain for a truly deterministic solver.
    recovered : float
        The mean share of the optimum that an answer included.
    closeness : float
        The mean share of the vertices or points on which an answer and the optimum agree.
    exact : float
        The share of the answers that equalled the optimum.

    Examples
    --------
    >>> leak = po.audit.vertex_cover_leak(lambda edges, n: range(n), runs=20)
    >>> leak.bits, leak.recovered  # Taking every vertex leaks nothing.
    (0.0, 1.0)
    """

    bits: float
    ceiling: float
    deterministic: bool
    confidence: float
    recovered: float
    closeness: float
    exact: float

    def __str__(self) -> str:
        basis = (
            "The solver repeats its answers, and"
            if self.deterministic
            else f"With {100 * self.confidence:g}% confidence, this randomised solver"
        )
        return (
            f"{basis} leaks at least {self.bits:.1f} bits. These runs could show at most "
            f"{self.ceiling:.1f}, and a low figure proves nothing.\n"
            f"Its answers held {self.recovered:.0%} of the optimum, were "
            f"{self.closeness:.2f}-close to it, and equalled it in {self.exact:.0%} of runs."
        )


@documented(effort=EFFORT, **embedding.ENTRIES)
def vertex_cover_leak(
    solver: CoverSolver,
    edges: Any = None,
    n_vertices: int | None = None,
    *,
    size: int | None = None,
    runs: int = 2000,
    confidence: float = 0.95,
    seed: Seed = 0,
) -> Leak:
    """Measure how many bits a vertex cover solver leaks beyond the minimum cover.

    The test hides a small graph in a large one, and renumbers it many times while the minimum
    cover keeps its set of numbers. A solver that leaks nothing answers all of these alike.

    Parameters
    ----------
    {cover_solver}
    edges : array-like of shape (n_edges, 2), optional
        Your own small graph, in place of the built-in one. It must have exactly one minimum cover.
    n_vertices : int, optional
        With `edges`, the number of vertices, at most 200.
    size : int, optional
        The number of vertices in the large graph. The default is 100 times that of the small one.
    runs : int, default 2,000
        The number of instances to try, at most 100,000.
    {effort}

    Returns
    -------
    Leak
        The lower bound, and how close the answers were to the minimum cover.

    Notes
    -----
    The solver is called 2 to 4 times `runs` times, or a little more if `confidence` is over 0.95.
    To test NetworkX, pass
    ``lambda edges, n: nx.approximation.min_weighted_vertex_cover(nx.Graph(edges.tolist()))``.

    Examples
    --------
    >>> def lower_ends(edges, n_vertices):
    ...     return edges[:, 0]
    >>> po.audit.vertex_cover_leak(lower_ends, runs=20).bits > 4
    True
    """
    _check(solver, runs, confidence)
    if (edges is None) != (n_vertices is None):
        raise InputError("Give both edges and n_vertices, or neither for a built-in graph.")
    if n_vertices is None:
        edges, n_vertices = optima.planted_graph()
    pairs = embedding.edge_array(edges, n_vertices)
    total = check_count("size", 100 * n_vertices if size is None else size, MAX_VERTICES)
    generator = np.random.default_rng(seed)
    start = embedding.embed(pairs, n_vertices, total, seed=generator)[1]
    optimal = np.isin(np.arange(n_vertices), optima.unique_cover(pairs, n_vertices))

    def draw() -> Callable[[], Answer]:
        names = _renaming(optimal, start[optimal], total, generator)

        def ask() -> Answer:
            cover = embedding.ask_cover(solver, embedding.renamed_edges(pairs, names), total)
            return tuple(cover.tolist()), np.isin(names, cover)

        return ask

    return _measure(draw, optimal, runs, confidence, generator)


@documented(effort=EFFORT, **embedding.ENTRIES)
def clustering_leak(
    solver: CenterSolver,
    points: Any = None,
    k: int | None = None,
    *,
    objective: Objective = "center",
    output: Output = "indices",
    metric: Metric = "euclidean",
    ratio: float = 10.0,
    runs: int = 500,
    confidence: float = 0.95,
    seed: Seed = 0,
) -> Leak:
    """Measure how many bits a k-center or k-median solver leaks beyond the optimal centres.

    The test adds 9n far points and 9n centres to a small instance of n points. It reorders the
    points many times, while the optimum keeps its set of indices. A solver that leaks nothing
    answers all of these alike.

    Parameters
    ----------
    solver : callable
        ``solver(points, k)`` returns at most k of the points, in the form that `output` names.
    points : array-like of shape (n_points, n_columns), optional
        Your own small instance, in place of the built-in one. It must have exactly one optimum,
        at most 1,000 points, and at most a million ways to choose the centres.
    k : int, optional
        With `points`, the number of centres.
    {objective}
    output : {"indices", "coordinates"}, default "indices"
        What the solver returns. For coordinates, the test also moves the points that are outside
        the optimum, by too little to change it.
    {metric}
    ratio : float, default 10
        The added points are so far away that a solver with this approximation ratio must make
        each of them a centre.
    runs : int, default 500
        The number of instances to try, at most 100,000.
    {effort}

    Returns
    -------
    Leak
        The lower bound, and how close the answers were to the optimum.

    Notes
    -----
    The solver is called 2 to 4 times `runs` times, or a little more if `confidence` is over 0.95.

    Examples
    --------
    >>> po.audit.clustering_leak(po.leakage.k_center, runs=10).bits > 1
    True
    """
    _check(solver, runs, confidence)
    check_forms(metric, output)
    if (points is None) != (k is None):
        raise InputError("Give both points and k, or neither for a built-in instance.")
    if k is None:
        points, k = optima.planted_points()
        if metric == "precomputed":
            points = embedding.all_distances(points, "euclidean")
    points = read_points(points, metric)
    count, wanted = len(points), check_count("k", k, len(points)) + 9 * len(points)
    padded = embedding.padded_points(points, ratio, objective, metric)
    distances = embedding.all_distances(points, metric)
    best, gap = optima.unique_centers(distances, k, summed=objective == "median")
    spare = ~np.isin(np.arange(len(padded)), np.r_[best, count : len(padded)])
    generator = np.random.default_rng(seed)
    spare_names = generator.choice(len(padded), count - k, replace=False)
    # Each cost then moves by under half the gap, in any of the metrics, so the optimum stays.
    reach = gap / (5 * points.shape[1])

    def draw() -> Callable[[], Answer]:
        names = _renaming(spare, spare_names, len(padded), generator)
        moves = generator.uniform(-reach, reach, points.shape) if output == "coordinates" else 0

        def ask_indices() -> Answer:
            shown = embedding.renamed_points(padded, names, metric)
            centers = embedding.ask_centers(solver, shown, wanted)
            return tuple(centers.tolist()), np.isin(names[:count], centers)

        def ask_coordinates() -> Answer:
            moved = np.vstack([points + spare[:count, None] * moves, padded[count:]])
            centers = _coordinates(solver, embedding.renamed_points(moved, names, metric), wanted)
            held = [tuple(row) in centers for row in moved[:count].tolist()]
            return tuple(sorted(centers)), np.array(held)

        return ask_indices if output == "indices" else ask_coordinates

    return _measure(draw, ~spare[:count], runs, confidence, generator)


def _check(solver: object, runs: int, confidence: float) -> None:
    if not callable(solver):
        raise InputError("solver must be a function of an instance and a number.")
    check_count("runs", runs, MAX_RUNS)
    check_confidence(confidence)


def _renaming(held: Flags, kept: Ints, size: int, generator: np.random.Generator) -> Ints:
    """A uniform injection into `size` names, among those that send the `held` items onto `kept`."""
    names = generator.choice(size, len(held), replace=False)
    free = names[~np.isin(names, kept)][: len(held) - len(kept)]
    names[held], names[~held] = generator.permutation(kept), free
    return names


def _coordinates(solver: CenterSolver, points: Floats, k: int) -> set[tuple[float, ...]]:
    answer = solver(points.copy(), k)
    rows = np.asarray(getattr(answer, "centers", answer))
    centers: set[Any] = set(map(tuple, rows.tolist())) if rows.ndim == 2 else {()}
    if len(centers) > k or not centers <= set(map(tuple, points.tolist())):
        raise InputError(f"The solver must return at most {k} of the points, exactly as given.")
    return centers


def _measure(
    draw: Draw, optimal: Flags, runs: int, confidence: float, generator: np.random.Generator
) -> Leak:
    failure = (1 - confidence) / (1 + len(GROUPS))
    repeats = math.ceil(-math.log(failure, 4))
    outputs, held, deterministic = set[int](), list[Flags](), True
    while deterministic and len(held) < runs:
        ask = draw()
        output, members = ask()
        checks = 1 if hash(output) in outputs else repeats
        deterministic = all(ask()[0] == output for _ in range(checks))
        outputs.add(hash(output))  # A collision can only lower the bound.
        held.append(members)
    if deterministic:
        classes, ceiling = len(outputs), runs
    else:
        trials = -(-runs // 2)
        classes = ceiling = 1
        for group in GROUPS:
            right = _guessed([draw() for _ in range(group)], trials, generator, held)
            classes = max(classes, math.ceil(group * at_least(right, trials, failure)))
            ceiling = max(ceiling, math.ceil(group * at_least(trials, trials, failure)))
    agree = np.array(held) == optimal
    return Leak(
        bits=math.log2(classes),
        ceiling=math.log2(ceiling),
        deterministic=deterministic,
        confidence=confidence,
        recovered=float(agree[:, optimal].mean()),
        closeness=float(agree.mean()),
        exact=float(agree.all(axis=1).mean()),
    )


def _guessed(
    instances: list[Callable[[], Answer]],
    trials: int,
    generator: np.random.Generator,
    held: list[Flags],
) -> int:
    """How often naive Bayes, fitted to `trials` runs, names the instance behind as many more."""

    def run(instance: int) -> tuple[Hashable, ...]:
        output, members = instances[instance]()
        held.append(members)
        # The whole output is a feature too, for a leak that no one member shows.
        return (*output, ("whole", hash(output)))

    repeats = -(-trials // len(instances))
    counts: dict[Hashable, Floats] = {}
    for instance in range(len(instances)):
        for member in chain.from_iterable(run(instance) for _ in range(repeats)):
            if member not in counts:
                counts[member] = np.zeros(len(instances))
            counts[member][instance] += 1
    rows = {member: row for row, member in enumerate(counts)}
    chances = (np.array(list(counts.values())) + 0.5) / (repeats + 1)
    absent, odds = np.log1p(-chances).sum(axis=0), np.log(chances / (1 - chances))
    right = 0
    for instance in generator.integers(len(instances), size=trials):
        known = [rows[member] for member in run(instance) if member in rows]
        right += int((absent + odds[known].sum(axis=0)).argmax() == instance)
    return right
