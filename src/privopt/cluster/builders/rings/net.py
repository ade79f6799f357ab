"""The private weak ε-net: the Cartesian product of noisy quantiles of each axis.

Let m quantiles stand 1/m apart, each out by less than 1/(2m) of the people. A box that holds 2/m of
the people holds as many between its two faces on any axis, and so a quantile of that axis, to
within a step. Their product is in the box. No point of the net is anybody's own.

The net is made from range trees alone, so it costs what they cost (see ranges.py).
"""

import math

import numpy as np

from privopt.cluster.builders.rings.grid import Grid, coordinates, product
from privopt.cluster.builders.rings.ranges import RunCounts
from privopt.numerics.arrays import Flags, Floats, Ints

# A range tree is opened down to runs of this part of the gap between quantiles.
FINEST = 0.25


def quantiles_for(fraction: float) -> int:
    """How many each axis needs, for a net that meets every box with this part of the people."""
    return math.ceil(2 / fraction)


def net_axes(spreads: list[RunCounts], half_widths: Floats, quantiles: int) -> list[Floats]:
    """The net's ascending unit coordinates on each axis."""
    levels = (np.arange(quantiles) + 0.5) / quantiles
    return [
        coordinates(np.unique(np.floor(spread.quantiles(levels))) + 0.5, half)
        for spread, half in zip(spreads, half_widths, strict=True)
    ]


def survivor_spreads(
    grid: Grid, alive: Flags, share: float, people: float, quantiles: int
) -> list[RunCounts]:
    """The range tree of each axis, for the people in some of the tiles."""
    spreads, each = [], share / len(grid.shape)
    for axis, slabs in enumerate(np.indices(grid.shape)):
        size = grid.shape[axis]
        steps = np.where(alive, slabs.ravel(), size)
        spread = grid.spread(
            "survivors along an axis", steps, size, each, people, FINEST / quantiles
        )
        spreads.append(grid.slab_spread(axis, spread))
    return spreads


def nearest_in_net(grid: Grid, axes: list[Floats]) -> tuple[Floats, Ints]:
    """The net's (m, d) points, and each tile's nearest, which is the nearest on every axis."""
    labels = np.zeros(1, np.int64)
    for values, middles in zip(axes, grid.slab_middles, strict=True):
        places = np.searchsorted((values[1:] + values[:-1]) / 2, middles)
        labels = np.add.outer(labels * len(values), places).ravel()
    return product(axes).T, labels
