"""Which cells to take as empty.

In a wide domain, a few people's worth of noise far from a city can outweigh the city's whole cost,
and draw a site to itself. So very large or very remote cells must stand out from the noise.
"""

import numpy as np

from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.estimate import Noisy

# The people who set the usual cell size and the usual distance. Noise cannot move a quantile far.
BULK = 0.9
# A large cell must stand out by √(STRICTNESS × leverage) deviations. Its leverage is what one
# deviation of people would cost there, over what everybody would cost in cells of the usual size.
STRICTNESS = 0.8
# This many deviations show that a ring holds somebody.
RING_DEVIATIONS = 3.0
# This many keep any one cell, so that a small, far group survives both rules.
CELL_DEVIATIONS = 5.5
# Rings this close in are taken to hold somebody.
INNER_RINGS = 2


def occupied(
    lower: Floats, upper: Floats, people: Floats, deviations: Floats, counts: Noisy
) -> Flags:
    """Whether to keep the people that the tree puts in each of m cells. Some are always kept.

    `deviations` go with `people`, and `counts` are the latest round's alone.
    """
    squares = ((upper - lower) ** 2).sum(axis=1)
    usual = quantile(squares, people, BULK)
    leverage = deviations * squares / (people.sum() * usual)
    significant = (people >= np.sqrt(STRICTNESS * leverage) * deviations) | (squares <= usual)
    remote = _remote((lower + upper) / 2, squares, people, counts)
    return significant & ~remote | (people >= CELL_DEVIATIONS * deviations)


def _remote(middles: Floats, squares: Floats, people: Floats, counts: Noisy) -> Flags:
    """Rings double in radius around the bulk. A cell is remote if its ring shows nobody, and nor
    does the next ring in. Whole rings keep a thin countryside that no single cell would show.
    """
    center = np.array([quantile(axis, people, 0.5) for axis in middles.T])
    distances = np.sqrt(((middles - center) ** 2).sum(axis=1) + squares / 12)
    octaves = np.log2(distances / quantile(distances, people, BULK))
    rings = np.ceil(np.maximum(octaves, 0)).astype(np.int64)
    noise = counts.deviation * np.sqrt(np.bincount(rings))
    inhabited = np.bincount(rings, counts.values) > RING_DEVIATIONS * noise
    inhabited[:INNER_RINGS] = True
    return ~(inhabited[rings] | inhabited[np.maximum(rings - 1, 0)])


def quantile(values: Floats, weights: Floats, level: float) -> float:
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, level * running[-1])]])
