"""Small instances with one optimal solution, and exact checks that an instance has only one."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.highs import minimize

MAX_VERTICES = 200
SECONDS = 30
MAX_CHOICES = 1_000_000
CHOICES_AT_ONCE = 2**12
NOT_UNIQUE = "The instance has more than one optimal solution. Change it, or leave it out."


def planted_graph() -> tuple[Ints, int]:
    """A ring of six hubs, each of which shares two further vertices with the next."""
    hubs = np.arange(6)
    ring = np.column_stack([hubs, np.roll(hubs, 1)])
    others = np.repeat(np.arange(6, 18), 2)
    return np.vstack([ring, np.column_stack([np.vstack([ring, ring]).ravel(), others])]), 18


def planted_points() -> tuple[Floats, int]:
    """Three groups, each a centre with five points around it."""
    petals = np.r_[0, np.exp(2j * np.pi * np.arange(5) / 5 + 0.1j)]
    points = (np.array([0, 7, 3 + 6j])[:, None] + petals).ravel()
    return np.column_stack([points.real, points.imag]), 3


def unique_cover(edges: Ints, count: int) -> Ints:
    """The minimum cover, after a second search has shown that every other one is larger."""
    if count > MAX_VERTICES or not len(edges):
        raise InputError(f"The graph must have an edge, and at most {MAX_VERTICES} vertices.")
    places = np.repeat(np.arange(len(edges)), 2), edges.ravel()
    ends = sparse.csr_array((np.ones(edges.size), places), (len(edges), count))

    def smallest(unlike: Floats) -> Floats:
        """Among the covers that lack one of these vertices, if any are given."""
        low = np.append(np.ones(len(edges)), -np.inf)
        high = np.append(np.full(len(edges), np.inf), max(unlike.sum() - 1, 0))
        rows, ones = sparse.vstack([ends, sparse.csr_array(unlike[None])]), np.ones(count)
        cover = minimize(ones, rows, (low, high), ones, whole=True, seconds=SECONDS)
        if cover is None:
            raise InputError(f"No minimum cover was proved in {SECONDS} s. Use a smaller graph.")
        return cover.round()

    best = smallest(np.zeros(count))
    if smallest(best).sum() == best.sum():
        raise InputError(NOT_UNIQUE)
    return np.flatnonzero(best)


def unique_centers(distances: Floats, k: int, summed: bool) -> tuple[Ints, float]:
    """The best k points, and how much the next best choice adds to the largest or mean distance."""
    if not 1 < math.comb(len(distances), k) <= MAX_CHOICES:
        raise InputError(
            f"There must be from 2 to {MAX_CHOICES:,} ways to choose k of the points, since all "
            "are tried. Change k, or use fewer points."
        )
    choices: NDArray[Any] = np.fromiter(
        combinations(range(len(distances)), k), np.dtype((np.int16, (k,)))
    )
    cost = np.mean if summed else np.max
    blocks = np.split(choices, range(CHOICES_AT_ONCE, len(choices), CHOICES_AT_ONCE))
    costs = np.concatenate([cost(distances[block].min(axis=1), axis=1) for block in blocks])
    best, second = np.argpartition(costs, 1)[:2]
    if costs[second] - costs[best] <= 1e-9 * costs[second]:
        raise InputError(NOT_UNIQUE)
    return choices[best].astype(np.int64), float(costs[second] - costs[best])
