"""The paper's local search: the exponential mechanism opens k sites, and then swaps them.

A row's *regret* for a candidate is its cost there less its cost at its nearest candidate. The best
set is the same by regret as by cost, and regrets are smaller. Noise follows the cap at which they
are clipped, which is found privately, since a public bound is often far above any real distance.

Neighbours: one person added or removed. A row's regrets depend on that row alone.

- Openings, swaps and the last choice among their results: a row of weight w pays a whole number
  from 0 to w for each candidate, and for a set the least of those. A score is minus the total paid.
  Adding a person lowers every score by between 0 and UNIT, so each is a monotone exponential
  mechanism of sensitivity UNIT.
- A cap: the row adds w to at most one bin. Adding a person raises any sum of bins by 0 to UNIT, and
  so too the target, which is a rising function of their total with a slope of at most 1. A score is
  the lesser of two differences between a sum and the target, so it moves by at most UNIT either
  way: an exponential mechanism of sensitivity UNIT.

Each cap and set comes from earlier choices alone. The steps compose, and share the budget evenly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from privopt.cluster.builders.lsh.metrics import Metric
from privopt.data.sources.source import Chunk, Source
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.meter import UNIT, Meter

# Entries of a table of regrets that are held at a time.
BLOCK = 2**18
# The caps on offer, as distances over the public bound.
CAPS, CAPS_PER_HALVING = 64, 2
# A cap clips this many deviations of people. Clipping more loses small groups, and clipping fewer
# lets a few far people set the noise for everybody.
CLIPPED = 8
# The openings' cap clips at least this part of the people. Under a wider one, the first sites to
# open would each stand between several groups.
OPENING_PART = Fraction(1, 5)
# Swaps are made only while each step's noise leaves a site with this many deviations of people.
# Below that they gain less than the openings lose by sharing the budget.
SWAP_CLARITY = 8


@dataclass(frozen=True)
class Regrets:
    metric: Metric
    power: int

    @property
    def caps(self) -> Floats:
        """Falling from 1, which clips nobody."""
        return np.exp2(-np.arange(CAPS) * self.power / CAPS_PER_HALVING)

    def blocks(self, chunk: Chunk) -> Iterator[tuple[Floats, Ints]]:
        """(n, m) regrets from 0 to 1, and the rows' weights."""
        rows, step = chunk.rows, max(BLOCK // len(self.metric), 1)
        for start in range(0, len(rows), step):
            costs = self.metric.distances(rows[start : start + step]) ** self.power
            costs -= costs.min(axis=1, keepdims=True)
            yield costs, chunk.weights[start : start + step]


@dataclass(frozen=True)
class Stakes:
    """People by the least cap that holds their regret, once their `closed` nearest sites close.

    With no site left that is their greatest regret. Those with no regret are not counted.
    """

    regrets: Regrets
    chosen: Ints
    closed: int
    shape = (CAPS,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for regrets, weights in self.regrets.blocks(chunk):
            if self.closed < len(self.chosen):
                stakes = np.partition(regrets[:, self.chosen], self.closed)[:, self.closed]
            else:
                stakes = regrets.max(axis=1)
            bins = np.searchsorted(-self.regrets.caps[1:], -stakes, side="right")
            add_at(totals, bins, weights * (stakes > 0))


@dataclass(frozen=True)
class SwapCosts:
    """Entry (i, j) is the total paid when candidate j takes the place of `chosen[i]`.

    In the last row, candidate j opens and no site closes.
    """

    regrets: Regrets
    chosen: Ints
    cap: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chosen) + 1, len(self.regrets.metric)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for regrets, weights in self.regrets.blocks(chunk):
            _add_swaps(regrets, 1 / self.cap, weights, self.chosen, totals)


def affordable_swaps(meter: Meter, people: float, k: int) -> int:
    """How many swaps are worth their share, up to one for each site."""
    steps = (max(people, 0) / (SWAP_CLARITY * k * meter.deviation(meter.remaining))) ** meter.norm
    return int(np.clip(steps - _steps(k, 1) + 1, 0, k))


def search_by_swaps(source: Source, meter: Meter, regrets: Regrets, k: int, rounds: int) -> Ints:
    """Spend what is left on k greedy openings, `rounds` swaps, and a choice among their results."""
    left = _steps(k, rounds)
    # At least half a person, or every cap that clips nobody would score alike.
    clipped = int(max(CLIPPED * meter.deviation(meter.remaining / left), 0.5) * UNIT)

    def select(what: str, scores: Ints, monotone: bool = True) -> int:
        nonlocal left
        share, left = meter.remaining / left, left - 1
        return meter.select(what, scores, sensitivity=UNIT, share=share, monotone=monotone)

    def find_cap(chosen: Ints, closed: int, part: Fraction) -> float:
        scores = _cap_scores(source.total(Stakes(regrets, chosen, closed)), clipped, part)
        return float(regrets.caps[select("a cap on distances", scores, monotone=False)])

    chosen, everyone = np.empty(0, np.int64), np.arange(len(regrets.metric))
    # Random sites show about how far k sites leave people.
    cap = find_cap(meter.public_rng.choice(everyone, k, replace=False), 0, OPENING_PART)
    for _ in range(k):
        entrants = np.setdiff1d(everyone, chosen)
        scores = -source.total(SwapCosts(regrets, chosen, cap))[-1, entrants]
        chosen = np.append(chosen, entrants[select("openings", scores)])
    if not rounds:
        return chosen

    # This cap must hold what people pay when their site closes, or closing it would look cheap.
    cap = find_cap(chosen, 1, Fraction(0))
    visited, exact_scores = [chosen], list[np.int64]()
    for _ in range(rounds):
        # Putting the first site in its own place is the choice of no swap.
        closed = np.setdiff1d(everyone, chosen)
        slots = np.append(0, np.repeat(np.arange(k), len(closed)))
        entrants = np.append(chosen[0], np.tile(closed, k))
        scores = -source.total(SwapCosts(regrets, chosen, cap))[slots, entrants]
        if not exact_scores:
            exact_scores.append(scores[0])
        swap = select("swaps", scores)
        chosen = chosen.copy()
        chosen[slots[swap]] = entrants[swap]
        visited.append(chosen)
        exact_scores.append(scores[swap])
    return visited[select("the best round", np.array(exact_scores))]


def _steps(k: int, rounds: int) -> int:
    """The openings and their cap, then any swaps with their cap and the last choice."""
    return k + 1 + (rounds + 2 if rounds else 0)


def _cap_scores(people: Ints, clipped: int, part: Fraction) -> Ints:
    """Highest for the cap that clips `clipped` people or `part` of all, but at most half."""
    through, total = np.cumsum(people), int(people.sum())
    target = min(max(clipped, int(part * total)), total // 2)
    return -np.maximum(through - people - target, target - through)


@kernel
def _add_swaps(regrets: Floats, factor: float, weights: Ints, chosen: Ints, totals: Ints) -> None:
    """A row pays the same whichever site closes, unless that site is its nearest."""
    candidates = regrets.shape[1]
    paid, common = np.empty(candidates, np.int64), np.zeros(candidates, np.int64)
    for row in range(len(weights)):
        weight = weights[row]
        for site in range(candidates):
            paid[site] = min(max(int(min(regrets[row, site] * factor, 1.0) * weight), 0), weight)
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
    for slot in range(len(totals)):
        for site in range(candidates):
            totals[slot, site] += common[site]
