"""Local search among public candidates, on released counts of the people nearest to each.

Neighbours: one person added or removed. A row adds its weight to one candidate, which depends on
that row alone, so `nearest_counts` is a histogram of sensitivity UNIT. `search_on_counts` then sees
only noisy values, and is free.
"""

from dataclasses import dataclass

import numpy as np

from privopt.cluster.builders.lsh.metrics import Metric
from privopt.cluster.builders.lsh.shells import shrunk
from privopt.data.sources.source import Chunk, Source
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.siting.discrete import Table, choose
from privopt.siting.objective import Objective

# Entries of the table that the free search may read.
WORK = 2e6


@dataclass(frozen=True)
class NearestCounts:
    """The last entry holds those beyond the bound of every candidate, whom no choice affects."""

    metric: Metric

    @property
    def shape(self) -> tuple[int]:
        return (len(self.metric) + 1,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        np.add.at(totals, self.metric.nearest(chunk), chunk.weights)


def nearest_counts(source: Source, meter: Meter, metric: Metric) -> Floats:
    """Spend what is left on the people nearest to each candidate."""
    exact = source.total(NearestCounts(metric))[:-1]
    return shrunk(meter.noisy("nearest candidates", exact, sensitivity=UNIT, share=meter.remaining))


def search_on_counts(costs: Floats, people: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Swap until no swap gains. `costs[i, j]` is what the people at j would pay to go to i."""
    scaled = np.ascontiguousarray(costs / (costs.max() or 1.0), np.float32)
    table = Table(scaled, len(costs), people / people.sum(), Objective("median"))
    return choose(table, k, np.empty(0, np.int64), rng, WORK)
