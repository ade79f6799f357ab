"""What every edge-private release starts with: the kind of noise, and a noisy look at the graph.

Neighbours differ in one edge, or by at most 1 in one pair's weight.

The probe is one vector. A pair of names is either an edge or a stray, and moves that count by at
most 1. In a weighted graph it also moves the total and the light weight by at most 1 each, and a
row whose weight is text moves only the strays. A weight near the cap moves the excess in place of
the edges and the light weight. Whether the release stops, and every word of the findings, follow
from the noisy vector alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.data.edges.graph import MAX_WEIGHT, RULES, WEIGHT_STEPS, Edges
from privopt.errors import UnusableDataError
from privopt.measure.probe import STANDS_OUT, STOPS
from privopt.numerics.arrays import Ints
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

# Statistics are in fixed point, and this is one edge, or a weight of 1.
EDGE = WEIGHT_STEPS
CENSUS_SHARE = 0.01
# Sums of weights fit in 64 bits up to this total.
MAX_TOTAL = 2**46
# Weight this near a limit counts as excess. Half of it is over 100 deviations at the least budget.
NEAR = 2**30
CHECK_VERTICES = (
    "Check the columns and the encoding, and that the vertex set is complete: n_vertices means "
    "the numbers from 0, so if the numbering has gaps it must exceed the largest possible one."
)


@dataclass(frozen=True)
class Probe:
    """Noisy totals, none below zero. `light` is about the weight that a filter would erase."""

    edges: float
    weight: float
    light: float
    deviation: float
    findings: tuple[str, ...]


def amounts(graph: Edges) -> Ints:
    """Each edge's weight in fixed point."""
    if graph.weights is None:
        return np.full(len(graph.low), EDGE, np.int64)
    return (graph.weights * EDGE).astype(np.int64)


def sums_at(cells: Ints, values: Ints, size: int) -> Ints:
    """As np.bincount, but exact."""
    totals = np.zeros(size, np.int64)
    np.add.at(totals, cells, values)
    return totals


def sensitivity(meter: Meter, moved: int, by: int = EDGE) -> int:
    """In the meter's norm, if `moved` cells each move by at most `by`."""
    return moved * by if meter.norm == 1 else math.isqrt(moved * by**2 - 1) + 1


def stop(meter: Meter, reason: str) -> UnusableDataError:
    spent = 1 - meter.remaining
    return UnusableDataError(
        f"{reason} The release stopped after spending {spent:.0%} of its budget."
    )


def take_probe(graph: Edges, meter: Meter, threshold: float = 0) -> Probe:
    """Raise UnusableDataError if most pairs were clearly dropped, or the weights are too large."""
    exact = [graph.strays * EDGE, len(graph.low) * EDGE]
    if graph.weights is not None:
        sizes, fade = amounts(graph), round(2 * threshold * EDGE)
        light = np.minimum(sizes, np.maximum(fade - sizes, 0))
        excess = np.maximum(sizes - (MAX_WEIGHT - NEAR) * EDGE, 0)
        exact[1:] = map(_total, (np.minimum(sizes, EDGE), sizes, light, excess))
    noisy = meter.noisy(
        "counts of usable and dropped edges",
        np.array(exact, np.int64),
        sensitivity=sensitivity(meter, 1 if graph.weights is None else 3),
        share=CENSUS_SHARE,
        unit=EDGE,
    )
    strays, edges, *weights = np.maximum(noisy.values, 0).tolist()
    weight, erased, over = weights or (edges, edges, 0)
    if over > NEAR / 2 or weight > MAX_TOTAL - NEAR / 2:
        raise stop(
            meter,
            f"A pair's weight must stay below about {MAX_WEIGHT:.1e}, and the total below about "
            f"{MAX_TOTAL:.0e}. Give the weights in a larger unit, such as thousands.",
        )
    cause, remedy = "name an unknown vertex", CHECK_VERTICES
    if graph.weights is not None:
        cause += " or have text for a weight"
        remedy += " Set decimal to say what a weight like 1,234 means."
    if strays - edges > STOPS[meter.norm] * noisy.deviation * math.sqrt(2):
        raise stop(meter, f"By a noisy count, most rows {cause}. {remedy}")
    findings = []
    if strays > STANDS_OUT[meter.norm] * noisy.deviation:
        findings.append(
            f"About {strays / (strays + edges):.1%} of the pairs {cause}, and were "
            f"dropped. {remedy}"
        )
    elif max(edges, weight, erased) < 2 * noisy.deviation:
        findings.append(
            f"A rough count, good to about {2 * noisy.deviation:,.0f}, could not tell the number "
            "of edges from zero. If there should be more, check the columns and the vertices."
        )
    return Probe(edges, weight, erased, noisy.deviation, tuple(findings))


def _total(sizes: Ints) -> int:
    """The exact sum, or MAX_TOTAL if that is less. The two halves of the bits cannot overflow."""
    total = (int((sizes >> 26).sum()) << 26) + int((sizes & 2**26 - 1).sum())
    return min(total, MAX_TOTAL * EDGE)


def describe(meter: Meter, graph: Edges, probe: Probe, public: tuple[str, ...] = ()) -> Statement:
    change, rules = "adding or removing one edge", RULES
    if graph.weights is not None:
        change = "changing the weight between one pair of vertices by at most 1"
        rules += (
            "Each row's weight is first rounded to a multiple of 1/65,536.",
            "A row is dropped if that weight is infinite or not positive.",
        )
    return meter.statement(
        protects=f"Each edge: {change}.\nA vertex with many edges is not hidden as a whole.",
        public=(f"The {graph.n_vertices:,} vertices.", *public),
        rules=rules,
        findings=probe.findings,
    )
