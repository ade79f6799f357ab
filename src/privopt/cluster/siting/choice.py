"""Choosing k of the candidates when sites have no capacities."""

import time

import numpy as np

from privopt.arrays import Ints
from privopt.cluster.siting.swaps import SwapSearch
from privopt.cluster.siting.table import Table

# Entries of the table that a search may read: about half a second.
WORK = 2e8
MAX_TIGHTENINGS = 40


def choose(table: Table, k: int, start: Ints, rng: np.random.Generator, work: float = WORK) -> Ints:
    """The best choice that local search finds. It is no worse than the rows in `start`."""
    search = SwapSearch(table, rng)
    chosen = search.filled(start, k)
    if table.objective.quantile is None:
        return search.improve(chosen, table.objective.radius, work)

    def reach(choice: Ints) -> float:
        return table.objective.of(search.served(choice), table.shares)

    if len(start) < k:
        chosen = min(chosen, search.improve(chosen, None, 0), key=reach)
    # Covering more people just inside the present radius shortens it. Plain descents do most of
    # that, and shaking is kept for when they stall.
    for _ in range(MAX_TIGHTENINGS):
        radius = reach(chosen)
        trial = search.improve(chosen, _just_below(radius), 0)
        if reach(trial) >= radius and work > 0:
            trial, work = search.improve(chosen, _just_below(radius), work / 2), work / 2
        if reach(trial) >= radius:
            break
        chosen = trial
    return chosen


def prove(table: Table, chosen: Ints, seconds: float) -> tuple[Ints, bool]:
    """A choice at least as good, and whether it was proven optimal in the time given."""
    from privopt.cluster.siting.exact import best_choice

    deadline = time.monotonic() + seconds
    costs, fallback, objective = table.costs[: table.offered], table.fallback(), table.objective

    def best(radius: float | None) -> tuple[Ints, bool]:
        if radius is None:
            return best_choice(costs, fallback, table.shares, chosen, deadline)
        beyond, missed = ((each > radius).astype(np.float32) for each in (costs, fallback))
        return best_choice(beyond, missed, table.shares, chosen, deadline)

    def reach(choice: Ints) -> float:
        return objective.of(np.minimum(costs[choice].min(axis=0), fallback), table.shares)

    if objective.quantile is None:
        return best(objective.radius)
    while True:
        trial, proven = best(_just_below(reach(chosen)))
        if reach(trial) >= reach(chosen):
            return chosen, proven
        chosen = trial


def _just_below(radius: float) -> float:
    return float(np.nextafter(np.float32(radius), np.float32(0)))
