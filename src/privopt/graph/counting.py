"""The number of edges, under node privacy: neighbours differ in all the edges of one vertex.

After Kasiviswanathan, Nissim, Raskhodnikova and Smith. Give each edge a weight from 0 to 1, at most
D in all at any vertex, and let F(D) be twice the largest total. It is the maximum flow through two
copies of the vertices, each with capacity D, joined by the edges. At most 2D of it passes through
one vertex's copies. So F lies between its value without that vertex's edges and 2D more, whatever
those edges are, and has sensitivity 2D. If no degree exceeds D, F is twice the number of edges.

D is chosen by the exponential mechanism. Let q(D) be the least k such that at most k vertices have
a degree above D + k. One vertex changes every other degree by at most 1, so k + 1 serves for a
neighbour, and q has sensitivity 1. The score of D is -q(D), less a public penalty for its size.

One vertex may have any number of the rows that name an unknown vertex, so those cannot be counted.
But they form a graph too, and its F(1) / 2, which one vertex moves by at most 1 whether public or
not, is about the number of vertices that are missing. Two names with one hash only make a larger
vertex. A line of text whose ends are in doubt is left out: see `_stray_rows` in edge_tables.py.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from privopt.data.edges import RULES, Columns, Edges, check_columns, read_edges
from privopt.data.probe import STANDS_OUT
from privopt.data.vertices import MAX_VERTICES, Vertices, public_vertices
from privopt.errors import UnusableDataError, check_count
from privopt.estimate import Estimate, interval
from privopt.graph.census import CHECK_VERTICES
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath

CHOICE_SHARE = 0.35
# The ratio between one candidate cap and the next.
GROWTH = 1.25
# Flows and scores are in fixed point, and this is 1.
ONE = 2**8
# A glance at the missing vertices, and a closer look if they stand this many deviations out.
GLANCE_SHARE, SUSPECT, LOOK_SHARE = 0.05, 2, 0.25
# Titles and headers are rows with unknown vertices too.
TITLES = 5
# The release stops if the missing vertices are more than this share of the public ones.
TOLERATED = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class EdgeCount(Release):
    """The number of edges if no vertex counts for more than `max_degree`, with its 95% interval.

    That is the true number if no degree is larger, and otherwise less.
    """

    estimate: Estimate
    max_degree: int

    KIND = "graph-edge-count"

    def __repr__(self) -> str:
        value, low, high = self.estimate
        return (
            f"<EdgeCount {value:,.0f} (95% interval {low:,.0f} to {high:,.0f}), counting at most "
            f"{self.max_degree:,} at a vertex: {self.statement.guarantee}>"
        )


def edge_count(
    edges: Any,
    *,
    n_vertices: int | None = None,
    vertices: Iterable[Any] | None = None,
    columns: Columns = None,
    max_degree: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> EdgeCount:
    """Count the edges while protecting each vertex, with all of its edges.

    max_degree: the most edges that a vertex counts for. Noise grows in proportion to it. If it is
        not given, 35% of the budget goes to choosing it. Other arguments are as for vertex_cover.
    """
    public = public_vertices(n_vertices, vertices)
    check_columns(columns, weighted=False)
    if max_degree is not None:
        max_degree = min(check_count("max_degree", max_degree, MAX_VERTICES), public.count)
    with open_meter(
        "edge count", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        meter.use_quieter_noise()
        graph = read_edges(edges, public, columns=columns)
        finding = _check_vertices(graph, meter)
        cap = max_degree or _choose_cap(graph, meter)
        noisy = meter.noisy(
            "the number of edges",
            np.array([capped_flow(graph, cap) * ONE], np.int64),
            sensitivity=2 * cap * ONE,
            share=meter.remaining,
            unit=2 * ONE,
        )
        statement = meter.statement(
            protects="Each vertex: adding, removing or changing any or all of its edges.",
            public=(f"The {public.count:,} vertices, but not which of them have edges.",),
            rules=(*RULES, f"A vertex counts for at most {cap:,} edges."),
            findings=(f"{finding} {CHECK_VERTICES}",),
        )
    found = interval(noisy.values[0], noisy.deviation, meter.budget.pure)
    return EdgeCount(Estimate(*(max(figure, 0.0) for figure in found)), cap, statement=statement)


def capped_flow(graph: Edges, cap: int) -> int:
    """F(cap). Not private."""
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


def _check_vertices(graph: Edges, meter: Meter) -> str:
    """Raise UnusableDataError if many vertices are missing, or else say what could be."""
    ends = graph.stray_ends[:, (graph.stray_ends >= 0).all(axis=0)]
    names, numbers = np.unique(ends.ravel(), return_inverse=True)
    pairs = read_edges(numbers.reshape(2, -1).T, Vertices(len(names) + 1))
    exact = np.array([capped_flow(pairs, 1) * ONE], np.int64)

    def measure(share: float) -> tuple[float, float]:
        what = "the vertices that are missing"
        noisy = meter.noisy(what, exact, sensitivity=2 * ONE, share=share, unit=2 * ONE)
        return float(noisy.values[0]), noisy.deviation

    missing, deviation = measure(GLANCE_SHARE)
    unseen = TITLES + 2 * SUSPECT * deviation
    if missing > TITLES + SUSPECT * deviation:
        missing, deviation = measure(LOOK_SHARE)
        if missing > TITLES + STANDS_OUT[meter.norm] * deviation:
            lost = f"By a noisy count, the rows name {missing:,.0f} or more unknown vertices"
            if missing > TOLERATED * graph.n_vertices:
                raise UnusableDataError(
                    f"{lost}, so the count would be too low. {CHECK_VERTICES} The release stopped "
                    f"after spending {GLANCE_SHARE + LOOK_SHARE:.0%} of its budget."
                )
            return f"{lost}, whose edges were dropped."
    return (
        "Rows that name an unknown vertex are dropped, and at this budget up to about "
        f"{math.ceil(unseen):,} such vertices would not show, or more if they share neighbours."
    )


def _choose_cap(graph: Edges, meter: Meter) -> int:
    """A cap that only a few vertices exceed: then bias and noise are about as large."""
    scale = max(math.sqrt(2) * meter.deviation(CHOICE_SHARE), 0.5)
    steps = max(math.ceil(math.log(graph.n_vertices / scale, GROWTH)), 1)
    caps = np.ceil(2 * scale * GROWTH ** np.arange(steps))
    # The degree of rank k, less k, falls with k. q(D) is the number of these that exceed D.
    slacks = np.sort(graph.degrees()) - np.arange(graph.n_vertices)[::-1]
    excesses = graph.n_vertices - np.searchsorted(slacks, caps, side="right")
    scores = -excesses * ONE - math.ceil(scale * ONE / 2) * np.arange(steps)
    what = "the most edges that a vertex counts for"
    at = meter.select(what, scores.astype(np.int64), sensitivity=ONE, share=CHOICE_SHARE)
    # The choice tolerates a q of a few scales, and that may be the excess of every vertex.
    return min(int(caps[at] + 4 * scale), graph.n_vertices)
