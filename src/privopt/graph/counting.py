"""The number of edges, under node privacy: neighbours differ in all the edges of one vertex.

The count is half of the flow F(D) of mechanism.py, in which a vertex counts for at most D edges.
The cap D is chosen by the exponential mechanism, with a public penalty for its size.

The interval. F / 2 is at most the number of edges, so its lower end holds for every graph. Its
upper end holds only if no degree exceeds D, and no private method can do without such a condition.
Any graph has a neighbour with a new star of any size. So an upper end that is right 95% of the time
on every graph is infinite with probability at least 0.95·exp(-ε), on every graph. A large budget
can test the condition. It is one bit, and the interval closes only if the noisy bit is so low that
a true 1 gets there with probability RISK. Either the bit is 1 and the upper end errs only by
closing, or it is 0 and errs only by the count's noise. Each end thus fails with probability at most
RISK.

The number of vertices would bound the count too. But a list of vertices is often made from the
edges, and then one vertex can change its length by any amount. So no cap, noise or figure depends
on it. It only judges missing vertices that stand out, and such a list has none missing.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from privopt.data.edges.vertices import MAX_VERTICES, RULES, Columns, check_columns, public_vertices
from privopt.docstrings import documented
from privopt.errors import check_count
from privopt.graph.mechanism import ONE, NodePrivateGraph
from privopt.graph.parameters import GRAPH
from privopt.graph.probe import CHECK_VERTICES, stop
from privopt.measure.probe import STANDS_OUT
from privopt.numerics.estimate import Estimate, multiplier, tail_deviations
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, SavedRelease

CHOICE_SHARE = 0.35
# The ratio between one candidate cap and the next.
GROWTH = 1.25
# A glance at the missing vertices, and a closer look if they stand this many deviations out.
GLANCE_SHARE, SUSPECT, LOOK_SHARE = 0.05, 2, 0.25
# Titles and headers are rows with unknown vertices too.
TITLES = 5
# The release stops if the missing vertices are more than this share of the public ones.
TOLERATED = 0.01
# The chance that each end of the interval is wrong.
RISK = 0.025
# The test of the cap is not worth a smaller share than the first. However large the budget, it gets
# the second, so that noise stops opening the interval.
LEAST_TEST_SHARE, AMPLE_TEST_SHARE = 0.01, 0.05


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class EdgeCount(Release):
    """A noisy number of edges, from `edge_count`.

    Attributes
    ----------
    estimate : Estimate
        The count, with a 95% interval for the true number of edges that holds on any graph. The
        upper end is infinite unless `complete` is True.
    capped : Estimate
        The same count, with a finite 95% interval for the number of edges if no vertex counts for
        more than `max_degree`. That is the true number if no degree is larger, and otherwise less.
    max_degree : int
        The most edges that a vertex counts for.
    complete : bool
        Whether a private test found no vertex above `max_degree`. The test needs a budget of about
        ε=30, or ε=20 if you gave ``max_degree``.
    {statement}

    Examples
    --------
    >>> ring = [(vertex, (vertex + 1) % 5000) for vertex in range(5000)]
    >>> count = po.graph.edge_count(ring, n_vertices=5000, max_degree=2, epsilon=1)
    >>> count.estimate.high, round(count.capped.high, -3)
    (inf, 5000.0)
    """

    capped: Estimate
    max_degree: int
    complete: bool = False

    KIND = "graph-edge-count"

    @property
    def estimate(self) -> Estimate:
        """With a 95% interval that holds for every graph, and so is open unless `complete`."""
        return self.capped if self.complete else self.capped._replace(high=math.inf)

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        details = {**saved.details, "capped": saved.details["estimate"]}
        return super().from_saved(replace(saved, details=details))

    def to_dict(self) -> dict[str, Any]:
        figures = {"estimate": list(self.estimate), "capped": list(self.capped)}
        return super().to_dict() | figures | {"complete": self.complete}

    def _own_fields(self) -> dict[str, Any]:
        """The saved format calls the capped count `estimate`, and has `complete` only if true."""
        fields = {"estimate": self.capped, "max_degree": self.max_degree}
        return fields | ({"complete": True} if self.complete else {})

    def __repr__(self) -> str:
        value, low, high = self.estimate
        span = f"{low:,.0f} to {high:,.0f}" if self.complete else f"{low:,.0f} or more"
        return (
            f"<EdgeCount {value:,.0f} (95% interval {span}), counting at most "
            f"{self.max_degree:,} at a vertex: {self.statement.guarantee}>"
        )


@documented(graph=GRAPH)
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

    Privacy hides any one vertex, which could have any number of edges. So the interval of the
    result's ``estimate`` has no upper end, unless the budget is large. The result does not show
    the vertices, so this call alone may take a list of them that was made from the edges.

    Parameters
    ----------
    {graph}
    max_degree : int, optional
        The most edges that a vertex counts for. The noise grows in proportion to it. By default,
        35% of the budget chooses a cap that few vertices exceed. If you know that no degree is
        larger, the result's ``capped`` is a finite interval for the true number.
    {budget}

    Returns
    -------
    EdgeCount
        The count and its intervals.

    Raises
    ------
    UnusableDataError
        If the rows clearly name more unknown vertices than 1% of the list.

    Examples
    --------
    >>> ring = [(vertex, (vertex + 1) % 5000) for vertex in range(5000)]
    >>> count = po.graph.edge_count(ring, n_vertices=5000, max_degree=2, epsilon=1)
    >>> round(count.estimate.value, -3)
    5000.0
    """
    public = public_vertices(n_vertices, vertices)
    check_columns(columns, weighted=False)
    if max_degree is not None:
        max_degree = check_count("max_degree", max_degree, MAX_VERTICES)
    with open_meter("edge count", epsilon, delta, rho, ledger, share) as meter:
        meter.use_quieter_noise()
        graph = NodePrivateGraph(edges, public, columns)
        finding = _check_vertices(graph, public.count, meter)
        cap = max_degree or _choose_cap(graph, meter)
        complete = _within_cap(graph, cap, meter)
        flow = graph.flow(cap)
        noisy = meter.noisy("the number of edges", flow, share=meter.remaining, unit=2 * ONE)
        statement = meter.statement(
            protects="Each vertex: adding, removing or changing any or all of its edges.",
            public=("Which names are vertices. The result does not show how many there are.",),
            rules=(*RULES, f"A vertex counts for at most {cap:,} edges."),
            findings=(f"{finding} {CHECK_VERTICES}",),
        )
    # One step of the fixed point more, since the noise is whole.
    margin = multiplier(meter.budget.pure) * noisy.deviation + 1 / (2 * ONE)
    capped = Estimate(*(max(float(noisy.values[0] + by), 0.0) for by in (0, -margin, margin)))
    return EdgeCount(capped, cap, complete, statement=statement)


def _check_vertices(graph: NodePrivateGraph, count: int, meter: Meter) -> str:
    """Raise UnusableDataError if many vertices are missing, or else say what could be."""
    flow = graph.stray_flow()

    def measure(share: float) -> tuple[float, float, str]:
        noisy = meter.noisy("the vertices that are missing", flow, share=share, unit=2 * ONE)
        missing, lost = float(noisy.values[0]), ""
        if missing > TITLES + STANDS_OUT[meter.norm] * noisy.deviation:
            lost = f"By a noisy count, the rows name {missing:,.0f} or more unknown vertices"
            if missing > TOLERATED * count:
                raise stop(meter, f"{lost}, so the count would be too low. {CHECK_VERTICES}")
        return missing, noisy.deviation, lost

    missing, deviation, lost = measure(GLANCE_SHARE)
    unseen = TITLES + 2 * SUSPECT * deviation
    if not lost and missing > TITLES + SUSPECT * deviation:
        *_, lost = measure(LOOK_SHARE)
    if lost:
        return f"{lost}, whose edges were dropped."
    return (
        "Rows that name an unknown vertex are dropped, and at this budget up to about "
        f"{math.ceil(unseen):,} such vertices would not show, or more if they share neighbours."
    )


def _choose_cap(graph: NodePrivateGraph, meter: Meter) -> int:
    """A cap that only a few vertices exceed: then bias and noise are about as large."""
    scale = math.sqrt(2) * meter.deviation(CHOICE_SHARE)
    least = max(2 * scale, 1)
    steps = max(math.ceil(math.log(MAX_VERTICES / least, GROWTH)), 0) + 1
    caps = np.ceil(least * GROWTH ** np.arange(steps))
    # The penalty shrinks with the noise, so that a large budget counts every hub in full.
    scores = graph.cap_scores(caps, math.ceil(scale * ONE / 2) * np.arange(steps))
    at = meter.select("the most edges that a vertex counts for", scores, share=CHOICE_SHARE)
    # The choice tolerates a q of a few scales, and that may be the excess of every vertex.
    return min(int(caps[at] + 4 * scale), MAX_VERTICES)


def _within_cap(graph: NodePrivateGraph, cap: int, meter: Meter) -> bool:
    """Whether no degree exceeds the cap. A wrong yes has probability at most RISK."""
    deviations = tail_deviations(RISK, meter.budget.pure)
    # With this share, a wrong no is as rare. The count keeps twice as much, so that its noise never
    # grows with the budget.
    needed = (2 * deviations * meter.deviation(1)) ** meter.norm
    share = min(meter.remaining - 2 * needed, max(needed, AMPLE_TEST_SHARE))
    if share < LEAST_TEST_SHARE:
        return False
    what = "whether any vertex has more edges than it counts for"
    noisy = meter.noisy(what, graph.exceeds(cap), share=share, unit=ONE)
    return bool(noisy.values[0] < min(1 - deviations * noisy.deviation - 1 / ONE, 0.5))
