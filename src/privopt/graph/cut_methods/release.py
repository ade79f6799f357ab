"""Releasing a graph's cuts: checking the request, and choosing a method from public facts."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, Literal, get_args

import numpy as np

from privopt.data.edges.vertices import Columns, Vertices, check_columns, public_vertices
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.graph.cut_methods import blocks, heavy, listed, pairs, projection
from privopt.graph.cut_methods.mechanism import CutGraph
from privopt.graph.cut_methods.result import Cuts, Job, members
from privopt.graph.parameters import GRAPH
from privopt.graph.probe import EdgeProbe, take_probe
from privopt.numerics.arrays import Flags
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath

Method = Literal["auto", "pairs", "flips", "filter", "blocks", "weights", "projection"]
METHODS: dict[Method, Callable[[Job], Cuts]] = {
    "pairs": pairs.add_noise,
    "flips": pairs.flip,
    "filter": heavy.keep_heavy,
    "blocks": blocks.fit_blocks,
    "weights": listed.fit_listed,
    "projection": projection.project,
}
MAX_VERTICES = {
    "pairs": pairs.MAX_VERTICES,
    "flips": pairs.MAX_VERTICES,
    "projection": projection.MAX_VERTICES,
}
# A block model must fit in a saved release, and "auto" may choose it.
MOST_VERTICES = 2 * 10**7
# The worst cut of independent noise on all pairs is this many deviations times n^1.5: half of
# Parisi's constant. A block model's worst error is at most about this share of the total weight.
WORST_CUT = 0.38


@documented(graph=GRAPH)
def cuts(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
    weighted: bool = False,
    directed: bool = False,
    sides: Iterable[Iterable[Any]] | None = None,
    method: Method = "auto",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Cuts:
    """Release a graph's cuts, to ask for any of them or for a synthetic graph.

    A cut is the number or weight of the edges between two sets of vertices. Each edge is protected.
    The release shows every vertex, so never read the list of vertices off the edges.

    Parameters
    ----------
    {graph}
    weighted : bool, default False
        Whether the edges have weights, in a third column. A change of 1 in one pair's weight is
        then protected, so scale the weights to suit.
    directed : bool, default False
        Whether to add up a pair's weights in the two directions. By default the larger counts.
    sides : list of lists, optional
        The cuts that matter, each as the vertices on one side. Listed cuts come out far more
        accurate, but the release may then say little about any other.
    method : {"auto", "flips", "pairs", "filter", "blocks", "weights", "projection"}, default "auto"
        The :doc:`algorithm </methods/graphs>`. "auto" chooses from the budget, the number of
        vertices, `sides` and a noisy count of the edges.
    {budget}

    Returns
    -------
    Cuts
        A release that answers cuts and draws synthetic graphs at no further cost.

    Examples
    --------
    >>> edges = [(a, b) for a in range(40) for b in range(40, 90)]
    >>> release = po.graph.cuts(edges, n_vertices=90, sides=[range(40)], epsilon=1)
    >>> round(release.cut(range(40)).value, -2)
    2000.0
    """
    public = public_vertices(n_vertices, vertices).in_sorted_order()
    weighted = bool(weighted)
    check_columns(columns, weighted)
    flags = None if sides is None else _flags(sides, public)
    _check_request(method, public.count, weighted, flags)
    with open_meter("graph cuts", epsilon, delta, rho, ledger, share) as meter:
        if method == "auto" and flags is not None:
            method = _for_listed(meter, flags, weighted)
        _set_noise(meter, method, weighted, flags)
        graph = CutGraph(edges, public, columns=columns, weighted=weighted, directed=directed)
        probe = take_probe(graph, meter, heavy.rough_threshold(meter.budget))
        if method == "auto":
            method = _for_all_cuts(meter, public.count, weighted, probe)
        return METHODS[method](Job(graph, meter, probe, flags))


def _flags(sides: Iterable[Iterable[Any]], vertices: Vertices) -> Flags:
    most = min(listed.MAX_CUTS, listed.MAX_CELLS // vertices.count)
    given = list(islice(sides, most + 1)) if isinstance(sides, Iterable) else []
    if not 1 <= len(given) <= most:
        raise InputError(
            f"sides must list from 1 to {most:,} cuts for this many vertices. "
            "Leave it out to release all cuts."
        )
    return np.array([members(vertices, side, "Each of sides") for side in given])


def _check_request(method: Method, count: int, weighted: bool, flags: Flags | None) -> None:
    check_choice("method", method, get_args(Method))
    if count > MOST_VERTICES:
        raise InputError(f"Cuts take at most {MOST_VERTICES:,} vertices. Merge some, or split up.")
    if count > MAX_VERTICES.get(method, count):
        raise InputError(
            f"The method {method!r} takes at most {MAX_VERTICES[method]:,} vertices. "
            "Leave method out to get one for large graphs."
        )
    if method == "flips" and weighted:
        raise InputError("Randomised response takes no weights. Use the method 'pairs'.")
    if method == "filter" and not weighted:
        raise InputError("The filter erases edges of weight 1. Give weights, or leave method out.")
    if method == "weights" and flags is None:
        raise InputError("The method 'weights' needs the cuts that it is to fit. Give sides.")
    if method not in ("auto", "weights") and flags is not None:
        raise InputError(f"The method {method!r} releases all cuts. Leave out sides, or method.")


def _set_noise(meter: Meter, method: Method, weighted: bool, flags: Flags | None) -> None:
    if weighted and method in ("auto", "filter") and meter.as_epsilon().delta:
        meter.spend_as_epsilon(delta=True)
    elif method == "filter":
        raise InputError(
            "The filter needs epsilon with a delta, such as 1e-6, and on a ledger a reserve of "
            "delta. Without one, leave method out."
        )
    elif method == "weights" and flags is not None:
        meter.use_quieter_noise(len(flags))
    else:
        meter.use_quieter_noise(2 if method == "projection" else 1)


def _on_all_pairs(meter: Meter, weighted: bool) -> tuple[Method, float]:
    """The better way to answer every pair, and its deviation."""
    epsilon = float(meter.as_epsilon().amount)
    if weighted:
        return "pairs", min(meter.deviation(1), math.sqrt(2) / epsilon)
    return "flips", pairs.flip_deviation(1 / (1 + math.exp(min(epsilon, 100))))


def _for_listed(meter: Meter, flags: Flags, weighted: bool) -> Method:
    """Whichever has the less noise on the largest of these cuts."""
    listed_count, count = flags.shape
    method, deviation = _on_all_pairs(meter, weighted)
    sizes = flags.sum(axis=1)
    laplace = math.sqrt(2) * listed_count / meter.as_epsilon().amount
    direct = min(meter.deviation(1 / listed_count), laplace)
    on_pairs = deviation * math.sqrt((sizes * (count - sizes)).max())
    return method if count <= pairs.MAX_VERTICES and on_pairs < direct else "weights"


def _for_all_cuts(meter: Meter, count: int, weighted: bool, probe: EdgeProbe) -> Method:
    """Whichever should have the smallest error on its worst cut."""
    method, deviation = _on_all_pairs(meter, weighted)
    errors: dict[Method, float] = {"blocks": WORST_CUT * (probe.weight + 2 * probe.deviation)}
    if count <= pairs.MAX_VERTICES:
        errors[method] = WORST_CUT * deviation * count**1.5
    if heavy.rough_threshold(meter.budget) and probe.light < probe.weight / 2:
        noise = WORST_CUT * deviation * math.sqrt(2 * probe.edges * count)
        errors["filter"] = noise + max(probe.light - probe.deviation, 0) / 2
    return min(errors, key=errors.__getitem__)
