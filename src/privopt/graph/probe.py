"""What every edge-private release starts and ends with: a noisy look at the graph, and a statement.

Whether the release stops, and every word of the findings, follow from one noisy vector of totals.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.data.edges.vertices import MAX_WEIGHT, RULES
from privopt.errors import UnusableDataError
from privopt.graph.mechanism import EDGE, MAX_TOTAL, NEAR, EdgePrivateGraph
from privopt.measure.probe import STANDS_OUT, STOPS
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

PROBE_SHARE = 0.01
CHECK_VERTICES = (
    "Check the columns and the encoding, and that the vertex set is complete: n_vertices means "
    "the numbers from 0, so if the numbering has gaps it must exceed the largest possible one."
)


@dataclass(frozen=True)
class EdgeProbe:
    """Noisy totals, none below zero. `light` is about the weight that a filter would erase."""

    edges: float
    weight: float
    light: float
    deviation: float
    findings: tuple[str, ...]


def stop(meter: Meter, reason: str) -> UnusableDataError:
    spent = 1 - meter.remaining
    return UnusableDataError(
        f"{reason} The release stopped after spending {spent:.0%} of its budget."
    )


def take_probe(graph: EdgePrivateGraph, meter: Meter, threshold: float = 0) -> EdgeProbe:
    """Raise UnusableDataError if most pairs were clearly dropped, or the weights are too large."""
    totals = graph.totals(threshold)
    noisy = meter.noisy("counts of usable and dropped edges", totals, share=PROBE_SHARE, unit=EDGE)
    strays, edges, *weights = np.maximum(noisy.values, 0).tolist()
    weight, erased, over = weights or (edges, edges, 0)
    if over > NEAR / 2 or weight > MAX_TOTAL - NEAR / 2:
        raise stop(
            meter,
            f"A pair's weight must stay below about {MAX_WEIGHT:.1e}, and the total below about "
            f"{MAX_TOTAL:.0e}. Give the weights in a larger unit, such as thousands.",
        )
    cause, remedy = "name an unknown vertex", CHECK_VERTICES
    if graph.weighted:
        cause += " or have a weight that is blank, text, negative, infinite or tiny"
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
    return EdgeProbe(edges, weight, erased, noisy.deviation, tuple(findings))


def describe(
    meter: Meter, graph: EdgePrivateGraph, probe: EdgeProbe, public: tuple[str, ...] = ()
) -> Statement:
    change, rules = "adding or removing one edge", RULES
    if graph.weighted:
        change = "changing the weight between one pair of vertices by at most 1"
        rules += (
            "Each row's weight is first rounded to a multiple of 1/65,536.",
            "A row is dropped if that weight is blank, text, infinite or not positive.",
        )
    return meter.statement(
        protects=f"Each edge: {change}.\nA vertex with many edges is not hidden as a whole.",
        public=(f"The {graph.vertices.count:,} vertices.", *public),
        rules=rules,
        findings=probe.findings,
    )
