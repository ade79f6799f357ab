"""Private weak ε-nets, and the bicriteria approximation: O(log n) nets, each for half of the rest.

Let m quantiles stand 1/m apart, each out by less than 1/(2m) of the people. A box that holds 2/m of
the people holds as many between its two faces on any axis, and so a quantile of that axis, to
within a step. Their product is in the box. No point of the net is anybody's own.

The net is made from range trees alone, so it costs what they cost (see ranges.py).

A round builds a weak 1/(8k)-net on the survivors, keeps the net's points that noisy counts show to
be somebody's nearest, and discards those within the noisy median distance of them. Discarding the
closer half by rank would let one person decide another's status. Here survivors are a set of tiles
drawn from noisy values, so every step is a count on the grid (see grid.py). Survivors are counted
in every round, so the rounds' shares add up.

Why the cost is at most 4 times that of any k centres, on a line and with negligible noise: the net
meets the interval around each centre that holds the nearest 1/(8k) of the survivors, so all but 1/8
of them are *good*: within twice their distance from those centres. Each discarded bad person is no
farther from the net than some good person who is discarded in the next round, a different one each
time. So the bad cost no more than the good. A net for boxes meets a ball only when it is √d times
as wide, which makes the factor 2(1 + √d).
"""

import math

import numpy as np

from privopt.cluster.builders.rings.geometry import lengths, offsets_from_nearest, ranks
from privopt.cluster.builders.rings.grid import Grid, coordinates, product
from privopt.cluster.builders.rings.mechanism import STEPS
from privopt.cluster.builders.rings.ranges import RunCounts
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.clustering import Effort, solve_sites

# A range tree is opened down to runs of this part of the gap between quantiles.
FINEST = 0.25
# A round's share goes to the net, the counts of its points and the median in these parts.
NET_PART, COUNT_PART, MEDIAN_PART = 0.35, 0.55, 0.1
# A net has a point for each this many deviations of survivors, at most.
DEVIATIONS_PER_POINT = 3.0
# A round that could afford fewer points than this is not run.
FEWEST_POINTS = 16
MOST_ROUNDS = 24
# A point of the net is kept if it is nearest to this many deviations of survivors.
WORTH_KEEPING = 2.0
# Distances are counted on this many steps of a logarithmic scale, from one step of the grid up.
DISTANCE_STEPS = 256
DISTANCE_OCTAVES = np.log2(STEPS) + 1
MERGING = Effort(restarts=1, swaps=0, tolerance=1e-3)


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


def bicriteria_centers(
    grid: Grid,
    k: int,
    share: float,
    *,
    most_points: int,
    most_rounds: int = MOST_ROUNDS,
    merge: bool = False,
) -> Floats:
    """(m, d) centres in unit coordinates, for at most `share` of the budget.

    With `merge`, each round's net is reduced to the k centres that best serve its counts.
    """
    meter, dimension = grid.meter, grid.domain.dimension
    alive, people = np.ones(len(grid.guess), np.bool_), grid.people
    wanted = min(quantiles_for(1 / (8 * k)) ** dimension, most_points, len(alive))
    found: list[Floats] = []
    while people >= 1 and alive.any():
        # The share that would serve the whole net: at least an even one, and at most half.
        signal = people / (DEVIATIONS_PER_POINT * meter.deviation(COUNT_PART))
        even = share / (most_rounds - len(found) + 1)
        spent = min(max((wanted / signal) ** meter.norm, even), share / 2)
        points = min(signal * spent ** (1 / meter.norm), wanted)
        if found and points < min(FEWEST_POINTS, wanted / 2):
            break
        share -= spent
        quantiles = max(round(points ** (1 / dimension)), 2)
        spreads = grid.spreads
        if found:
            spreads = survivor_spreads(grid, alive, spent * NET_PART, people, quantiles)
        axes = net_axes(spreads, grid.domain.half_widths, quantiles)
        centers, weights = _pruned(grid, axes, alive, spent * COUNT_PART)
        if merge and len(centers) > k:
            centers = solve_sites(
                centers, weights, k, power=1, rng=meter.public_rng, effort=MERGING
            )
        found.append(centers)
        if len(found) == most_rounds:
            break
        alive, people = _farther_half(grid, centers, alive, spent * MEDIAN_PART, people)
    return np.unique(np.vstack(found), axis=0)


def _pruned(grid: Grid, axes: list[Floats], alive: Flags, share: float) -> tuple[Floats, Floats]:
    """At least one of the net's points, and about how many survivors each is nearest to."""
    points, labels = nearest_in_net(grid, axes)
    # Those discarded are in cells of their own, so counting them too costs nothing.
    noisy = grid.count("people nearest each point of a net", ranks(2 * labels + alive), share)
    people = np.bincount(labels, grid.guess * alive, len(points))
    kept = people >= min(WORTH_KEEPING * noisy.deviation, people.max())
    return points[kept], np.asarray(people[kept], np.float64)


def _farther_half(
    grid: Grid, centers: Floats, alive: Flags, share: float, people: float
) -> tuple[Flags, float]:
    """The tiles beyond the survivors' noisy median distance, and about how many they hold."""
    distances = lengths(offsets_from_nearest(grid.middles.compress(alive, axis=1), centers)[1])
    octaves = np.log2(np.maximum(distances * STEPS / 2, 1))
    steps = np.full(len(alive), DISTANCE_STEPS)
    steps[alive] = octaves * (DISTANCE_STEPS / DISTANCE_OCTAVES)
    spread = grid.spread("survivors by distance", steps, DISTANCE_STEPS, share, people, 0.05)
    beyond = np.floor(spread.quantiles(np.array([0.5]))) + 1
    return alive & (steps >= beyond), people - float(spread.below(beyond)[0])
