"""Private local search among public candidates, in the paper's variant and on released counts.

Neighbours: one person added or removed. A row of weight w pays a whole number from 0 to w for each
candidate, which depends on that row alone, and for a set of candidates it pays the least of those.

- `search_by_swaps`: a score is minus the total paid for a set. Adding a person lowers every score
  by between 0 and UNIT, so each of the rounds, and the last choice among their results, is a
  monotone exponential mechanism of sensitivity UNIT. They compose, and share the budget evenly.
- `nearest_counts`: the row adds w to one candidate, a histogram of sensitivity UNIT.
  `search_on_counts` then sees only noisy values, and is free.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats, Ints, kernel
from privopt.cluster.lsh.metrics import Metric
from privopt.cluster.siting.choice import choose
from privopt.cluster.siting.objective import Objective
from privopt.cluster.siting.table import Table
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter

# Entries of a table of costs that are held at a time.
BLOCK = 2**18
# Entries of the table that the free search may read.
WORK = 2e6


@dataclass(frozen=True)
class SwapCosts:
    """Entry (i, j) is the total paid when candidate j takes the place of `chosen[i]`."""

    metric: Metric
    chosen: Ints
    power: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chosen), len(self.metric)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        rows, step = chunk.rows, max(BLOCK // len(self.metric), 1)
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            costs = self.metric.distances(rows[block]) ** self.power
            _add_swaps(costs, chunk.weights[block], self.chosen, totals)


@dataclass(frozen=True)
class NearestCounts:
    metric: Metric

    @property
    def shape(self) -> tuple[int]:
        return (len(self.metric),)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        np.add.at(totals, self.metric.nearest(chunk), chunk.weights)


def search_by_swaps(
    source: Source, meter: Meter, metric: Metric, k: int, power: int, rounds: int
) -> Ints:
    """Spend what is left on `rounds` swaps from a random start, then choose among their results."""
    share = meter.remaining / (rounds + 1)
    chosen = meter.public_rng.choice(len(metric), k, replace=False)
    visited, exact_scores = [], []
    for _ in range(rounds):
        # Putting the first site in its own place is the choice of no swap.
        closed = np.setdiff1d(np.arange(len(metric)), chosen)
        slots = np.append(0, np.repeat(np.arange(k), len(closed)))
        entrants = np.append(chosen[0], np.tile(closed, k))
        scores = -source.total(SwapCosts(metric, chosen, power))[slots, entrants]
        swap = meter.select("swaps", scores, sensitivity=UNIT, share=share, monotone=True)
        chosen = chosen.copy()
        chosen[slots[swap]] = entrants[swap]
        visited.append(chosen)
        exact_scores.append(scores[swap])
    best = meter.select(
        "the best round",
        np.array(exact_scores),
        sensitivity=UNIT,
        share=meter.remaining,
        monotone=True,
    )
    return visited[best]


def nearest_counts(source: Source, meter: Meter, metric: Metric) -> Floats:
    """Spend what is left on the people nearest to each candidate. The counts may be negative."""
    exact = source.total(NearestCounts(metric))
    return meter.noisy("nearest candidates", exact, sensitivity=UNIT, share=meter.remaining).values


def search_on_counts(costs: Floats, counts: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Swap until no swap gains. `costs[i, j]` is what the people at j would pay to go to i."""
    people = np.maximum(counts, 0) if counts.max() > 0 else np.ones(len(counts))
    scaled = np.ascontiguousarray(costs / (costs.max() or 1.0), np.float32)
    table = Table(scaled, len(costs), people / people.sum(), Objective("median"))
    return choose(table, k, np.empty(0, np.int64), rng, WORK)


@kernel
def _add_swaps(costs: Floats, weights: Ints, chosen: Ints, totals: Ints) -> None:
    """A row pays the same whichever site closes, unless that site is its nearest."""
    candidates = costs.shape[1]
    paid, common = np.empty(candidates, np.int64), np.zeros(candidates, np.int64)
    for row in range(len(weights)):
        weight = weights[row]
        for site in range(candidates):
            paid[site] = min(max(int(costs[row, site] * weight), 0), weight)
        own, least, second = 0, weight, weight
        for slot in range(len(chosen)):
            price = paid[chosen[slot]]
            if price < least:
                own, least, second = slot, price, least
            elif price < second:
                second = price
        for site in range(candidates):
            usual = min(paid[site], least)
            common[site] += usual
            totals[own, site] += min(paid[site], second) - usual
    for slot in range(len(chosen)):
        for site in range(candidates):
            totals[slot, site] += common[site]
