"""Local search among public candidates: on released counts, or by the paper's swaps.

Counts of the people nearest to each candidate are released once, and searching them is free.

In the paper, the exponential mechanism opens k sites and then swaps them. A row's *regret* for a
candidate is its cost there less its cost at its nearest candidate. The best set is the same by
regret as by cost, and regrets are smaller. Noise follows the cap at which they are clipped, which
is found privately, since a public bound is often far above any real distance. Each cap and set
comes from earlier choices alone. The steps compose, and share the budget evenly.
"""

from fractions import Fraction

import numpy as np

from privopt.cluster.builders.lsh.mechanism import (
    RegretCounts,
    Regrets,
    SwapCosts,
    VisitedCosts,
    cap_scores,
)
from privopt.cluster.builders.lsh.shells import shrunk
from privopt.measure.metrics import SiteMetric
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter
from privopt.siting.objective import Objective
from privopt.siting.search.discrete import CostTable, choose

# Entries of the table that the free search may read.
WORK = 2e6
# A cap clips this many deviations of people. Clipping more loses small groups, and clipping fewer
# lets a few far people set the noise for everybody.
CLIPPED = 8
# The openings' cap clips at least this part of the people. Under a wider one, the first sites to
# open would each stand between several groups.
OPENING_PART = Fraction(1, 5)
# Swaps are made only while each step's noise leaves a site with this many deviations of people.
# Below that they gain less than the openings lose by sharing the budget.
SWAP_SIGNAL = 8


def nearest_counts(session: Session, metric: SiteMetric) -> Floats:
    """Spend what is left on the people nearest to each candidate."""
    meter, exact = session.meter, session.total(metric)[:-1]
    return shrunk(meter.noisy("nearest candidates", exact, share=meter.remaining))


def search_on_counts(costs: Floats, people: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Swap until no swap gains. `costs[i, j]` is what the people at j would pay to go to i."""
    scaled = np.ascontiguousarray(costs / (costs.max() or 1.0), np.float32)
    table = CostTable(scaled, len(costs), people / people.sum(), Objective("median"))
    return choose(table, k, np.empty(0, np.int64), rng, WORK)


def affordable_swaps(meter: Meter, people: float, k: int) -> int:
    """How many swaps are worth their share, up to one for each site."""
    steps = (max(people, 0) / (SWAP_SIGNAL * k * meter.deviation(meter.remaining))) ** meter.norm
    return int(np.clip(steps - _steps(k, 1) + 1, 0, k))


def search_by_swaps(session: Session, regrets: Regrets, k: int, rounds: int) -> Ints:
    """Spend what is left on k greedy openings, `rounds` swaps, and a choice among their results."""
    meter, left = session.meter, _steps(k, rounds)
    # At least half a person, or every cap that clips nobody would score alike.
    clipped = int(max(CLIPPED * meter.deviation(meter.remaining / left), 0.5) * UNIT)

    def select(what: str, scores: Exact) -> int:
        nonlocal left
        share, left = meter.remaining / left, left - 1
        return meter.select(what, scores, share=share)

    def find_cap(chosen: Ints, closed: int, part: Fraction) -> float:
        scores = cap_scores(session, RegretCounts(regrets, chosen, closed), clipped, part)
        return float(regrets.caps[select("a cap on distances", scores)])

    chosen, everyone = np.empty(0, np.int64), np.arange(len(regrets.metric))
    # Random sites show about how far k sites leave people.
    cap = find_cap(meter.public_rng.choice(everyone, k, replace=False), 0, OPENING_PART)
    for _ in range(k):
        entrants = np.setdiff1d(everyone, chosen)
        scores = -session.total(SwapCosts(regrets, chosen, cap))[-1, entrants]
        chosen = np.append(chosen, entrants[select("openings", scores)])
    if not rounds:
        return chosen

    # This cap must hold what people pay when their site closes, or closing it would look cheap.
    cap = find_cap(chosen, 1, Fraction(0))
    visited, costs = [chosen], VisitedCosts(session)
    for _ in range(rounds):
        # Putting the first site in its own place is the choice of no swap.
        closed = np.setdiff1d(everyone, chosen)
        slots = np.append(0, np.repeat(np.arange(k), len(closed)))
        entrants = np.append(chosen[0], np.tile(closed, k))
        scores = -costs.total(SwapCosts(regrets, chosen, cap))[slots, entrants]
        if len(visited) == 1:
            costs.keep(0, chosen[0])
        swap = select("swaps", scores)
        chosen = chosen.copy()
        chosen[slots[swap]] = entrants[swap]
        visited.append(chosen)
        costs.keep(slots[swap], entrants[swap])
    return visited[select("the best round", -costs.kept())]


def _steps(k: int, rounds: int) -> int:
    """The openings and their cap, then any swaps with their cap and the last choice."""
    return k + 1 + (rounds + 2 if rounds else 0)
