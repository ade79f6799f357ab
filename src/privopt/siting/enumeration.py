"""Proofs of optimality under capacities: bound every choice, and try those that might win.

For any thresholds t, one a point, a choice costs at least Σ share · t less what its sites could
save, each site taking the people whose t is farthest above its cost until it is full. With the
thresholds of one solved choice, that bound is exact there and close for similar choices.
"""

import time
from itertools import chain, combinations

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.siting.capacitated import Candidates
from privopt.siting.problem import EVERYONE, PROOF_GAP


def prove_with_capacities(options: Candidates, chosen: Ints, seconds: float) -> tuple[Ints, bool]:
    """A choice at least as good, and whether it was proven optimal in the time given."""
    deadline, offered, k = time.monotonic() + seconds, options.offered, len(chosen)
    # A choice is listed by the sites that it opens or by those it leaves closed, if they are fewer.
    size = min(k, offered - k)
    listed = np.fromiter(chain.from_iterable(combinations(range(offered), size)), np.int32)
    listed = listed.reshape(-1, size)

    def over_open_sites(values: Floats) -> Floats:
        sums = sum((values[column] for column in listed.T), np.zeros(len(listed)))
        return sums + values[offered:].sum() if size == k else values.sum() - sums

    listed = listed[over_open_sites(np.minimum(options.limits, 1.0)) >= EVERYONE]
    bounds, trial, least = np.zeros(len(listed)), chosen, np.inf
    while time.monotonic() < deadline:
        flow = options.assign(trial)
        if flow.cost < least:
            chosen, least = trial, flow.cost
        thresholds = (options.costs[options.rows(trial)] + flow.prices[:, None]).min(axis=0)
        savings = _savings(options, thresholds)
        bounds = np.maximum(bounds, options.shares @ thresholds - over_open_sites(savings))
        hopeful = bounds < (1 - PROOF_GAP) * least
        listed, bounds = listed[hopeful], bounds[hopeful]
        if not len(listed):
            return chosen, True
        best = np.argmin(bounds)
        bounds[best] = np.inf
        trial = np.flatnonzero(np.isin(np.arange(offered), listed[best], invert=size < k))
    return chosen, False


def _savings(options: Candidates, thresholds: Floats) -> Floats:
    savings = np.empty(len(options.costs))
    for site, (costs, limit) in enumerate(zip(options.costs, options.limits, strict=True)):
        gains = thresholds - costs
        gaining = np.flatnonzero(gains > 0)
        order = gaining[np.argsort(-gains[gaining])]
        taken = np.diff(np.minimum(np.cumsum(options.shares[order]), limit), prepend=0.0)
        savings[site] = taken @ gains[order]
    return savings
