"""The high-pass filter, for graphs whose weight lies in heavy edges. It erases the light ones.

On average an edge comes out no heavier than it is. So a cut is at least its own noisy weight, and
at most the graph's noisy total less the noisy weight outside it, each give or take the noise.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.graph.cut_methods.result import EdgeList, Job
from privopt.numerics.arrays import Flags
from privopt.numerics.estimate import LAPLACE_DEVIATIONS, Estimate
from privopt.privacy.accounting.budget import Budget


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HeavyEdges(EdgeList):
    """The edges whose noisy weights reach `threshold`, and the noisy `total` of all edges."""

    deviation: float
    threshold: float
    total: float
    total_deviation: float

    KIND = "graph-filter"

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        crossings, most = self._crossings(first, second), 1 + int((first & second).sum() > 1)
        value, outside = float(crossings @ self.weights), most - crossings
        below = self.deviation * math.sqrt(crossings @ crossings)
        above = math.hypot(
            self.deviation * math.sqrt(outside @ outside), most * self.total_deviation
        )
        high = most * self.total - float(outside @ self.weights) + LAPLACE_DEVIATIONS * above
        return Estimate(value, value - LAPLACE_DEVIATIONS * below, high)


def rough_threshold(budget: Budget) -> float:
    """The weight below which a filter with this whole budget erases an edge, or 0 with no δ."""
    return (
        1 + math.log(1 / (2 * budget.delta)) / budget.amount if budget.pure and budget.delta else 0
    )


def keep_heavy(job: Job) -> HeavyEdges:
    keys, weights, scale, threshold = job.graph.heavy_edges(job.meter, share=job.meter.remaining)
    return HeavyEdges(
        ends=np.column_stack(np.divmod(keys, job.graph.vertices.count)),
        weights=weights,
        deviation=math.sqrt(2) * scale,
        threshold=threshold,
        total=job.probe.weight,
        total_deviation=job.probe.deviation,
        **job.common_fields(),
    )
