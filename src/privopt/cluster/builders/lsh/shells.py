"""The coreset from a solution: its centres, each weighted by the people nearest to it.

Shells around the centres record how far off those people are, which gives answers their intervals.

One pass counts people by their nearest centre and their distance from it. Three merges of that
table are released: by centre, by distance, and by centre and shell, where the shells come from the
noisy distances.
"""

import numpy as np

from privopt.cluster.builders.lsh.mechanism import BINS, DROPPED_BITS, ShellCounts
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.measure.probe import Probe
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact

# Bins are joined in pairs each time that the people, in deviations, fall below one of these.
MERGE_BELOW = (400, 150, 50)
# Parts of the budget for the weights and the distances. The shells get the rest.
WEIGHTS_PART, DISTANCES_PART = 0.45, 0.1
# Shells end where they hold these shares of the people whose distances stand out from the noise.
HOLDING = (0.35, 0.7, 0.93, 1.0)
CLEAR = 3.0


def summarise_around(session: Session, centers: Floats) -> HistogramSummary:
    """Spend what is left. The (m, d) centres are in unit coordinates, and inside the domain."""
    domain, meter, probe = session.domain, session.meter, session.probe
    share = meter.remaining
    signal = probe.people / meter.deviation(share * DISTANCES_PART)
    table, edges = _count(session, centers, merged=2 ** int(np.sum(signal < np.array(MERGE_BELOW))))
    weights = meter.noisy("nearest candidates", table.sum(axis=1), share=share * WEIGHTS_PART)
    distances = meter.noisy("distances from candidates", table.sum(0), share=share * DISTANCES_PART)
    ends, squares, shares = _shells(distances, edges)
    # Those beyond the last shell are few, so they share one cell: the whole domain.
    beyond = len(ends) * len(centers)
    shell_of_bin = np.searchsorted(ends, np.arange(len(edges)))
    cells = np.arange(len(centers))[:, None] + len(centers) * shell_of_bin
    exact = table.reshape(-1).grouped(np.minimum(cells, beyond).ravel(), beyond + 1)
    shells = meter.noisy("shells around candidates", exact, share=meter.remaining)

    # A light centre's own shells are mostly noise, so they lean on everybody's.
    found = np.maximum(shells.values[:-1].reshape(len(ends), -1), 0)
    found += CLEAR * shells.deviation * len(ends) * shares[:, None]
    spreads = np.sqrt(squares @ found / found.sum(axis=0))
    people, deviation = _total(probe, weights)
    positive = shrunk(weights)
    # Each centre's first shell carries all its weight, so that no point is repeated.
    others = (0, beyond + 1 - len(centers))
    return HistogramSummary.from_cells(
        domain,
        np.vstack([np.tile(centers, (len(ends), 1)), np.zeros(domain.dimension)]),
        shells.values,
        shells.deviation,
        np.append(np.repeat(edges[ends], len(centers)), domain.unit_radius),
        spreads=np.pad(spreads, others),
        total=(people, deviation),
        weights=np.pad(positive * (max(people, 1.0) / positive.sum()), others),
    )


def shrunk(counts: Noisy) -> Floats:
    """Shrinking small counts keeps noise from passing for people. Some weight always remains."""
    people = counts.values - counts.deviation**2 / np.maximum(counts.values, counts.deviation)
    return np.maximum(people, 0) if people.max() > 0 else np.ones(len(people))


def _count(session: Session, centers: Floats, merged: int) -> tuple[Exact, Floats]:
    """The exact table with runs of `merged` bins joined, and the distance at which each ends."""
    farthest = np.float32((2 * session.domain.unit_radius) ** 2)
    first = int(farthest.view(np.int32) >> DROPPED_BITS) + 1 - BINS
    limits = (first + np.arange(merged, BINS + 1, merged, dtype=np.int32)) << DROPPED_BITS
    table = session.total(ShellCounts(np.ascontiguousarray(centers), first))
    edges = np.sqrt(limits.view(np.float32), dtype=np.float64)
    return table.reshape(len(centers), -1, merged).sum(axis=2), edges


def _shells(distances: Noisy, edges: Floats) -> tuple[Ints, Floats, Floats]:
    """Each shell's last bin, its people's mean squared distance, and its share of them."""
    people = np.where(distances.values > CLEAR * distances.deviation, distances.values, 0)
    if not people.any():
        # Too few people to see: suppose that they are a quarter of the way across the domain.
        people[np.searchsorted(edges, edges[-1] / 4)] = 1
    running = np.cumsum(people)
    ends = np.unique(np.searchsorted(running, np.array(HOLDING) * running[-1]))
    costs = np.cumsum(people * edges * np.append(0, edges[:-1]))
    counts = np.diff(running[ends], prepend=0)
    return ends, np.diff(costs[ends], prepend=0) / counts, counts / running[-1]


def _total(probe: Probe, weights: Noisy) -> tuple[float, float]:
    """The number of people and its deviation, from two independent counts."""
    precisions = 1 / np.array([probe.deviation**2, len(weights.values) * weights.deviation**2])
    people = np.average([probe.people, weights.values.sum()], weights=precisions)
    return float(people), float(precisions.sum() ** -0.5)
