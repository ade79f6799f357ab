"""The grid on which the constructions work, and their only way to the data: two passes.

The first pass sums the weight on each of STEPS equal steps of each axis. Range trees over those
sums say where the people are, and each axis is cut into slabs that are thin there. The second pass
sums the weight in each *tile*, which is a slab of every axis. A person then stands at the middle of
their tile, so that nearest centres, survivors and rings are all worked out for tiles, in public.

Neighbours: one person added or removed. Each row adds its weight to one step of an axis, and to one
tile. So the sums for any labelling of tiles that is made from public and noisy values have
sensitivity UNIT in L1 and L2 (see data/sources/source.py). The meter composes the labellings.
"""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import repeat

import numpy as np

from privopt.cluster.builders.rings.ranges import Spread, range_tree
from privopt.cluster.builders.rings.shrinkage import revise
from privopt.data.sources.source import Chunk, Source
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.meter import UNIT, Meter

STEPS = 2**18
# There are this many tiles for each deviation of people, within these limits.
TILES_PER_DEVIATION = 16
FEWEST_TILES, MOST_TILES = 2**11, 2**17
# The parts of the slabs that follow people, the root of their density, length, and the tree's runs.
SLAB_PARTS = np.array([0.2, 0.5, 0.15, 0.15])
# Range trees are opened down to runs of this part of an average slab's people.
FINEST = 0.1
# The first guess spreads this many deviations of people over all runs, even those that look empty.
UNSEEN_DEVIATIONS = 30
MOST_UNSEEN = 0.03
# Laplace noise has longer tails than the normal noise that `revise` expects. By the meter's norm.
TAILS = {1: 1.25, 2: 1.0}


@dataclass(frozen=True)
class AxisCounts:
    """Row j holds the weight on each step of axis j."""

    half_widths: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.half_widths), STEPS

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for sums, column, half in zip(totals, chunk.columns, self.half_widths, strict=True):
            add_at(sums, steps_along(column, half), chunk.weights)


@dataclass(frozen=True)
class TileCounts:
    """`offsets[j]` holds what each step of axis j adds to the number of a tile."""

    half_widths: Floats
    offsets: list[Ints]
    shape: tuple[int]

    def add(self, chunk: Chunk, totals: Ints) -> None:
        axes = zip(self.offsets, chunk.columns, self.half_widths, strict=True)
        parts = (offsets.take(steps_along(column, half)) for offsets, column, half in axes)
        add_at(totals, reduce(np.add, parts), chunk.weights)


def axis_spreads(
    source: Source, meter: Meter, share: float, people: float, finest: float
) -> list[Spread]:
    """A range tree over the steps of each axis. Everybody is in each, so they divide `share`."""
    totals = source.total(AxisCounts(source.domain.half_widths))
    each = share / len(totals)
    return [
        range_tree(sums, meter, "people along an axis", each, people, finest) for sums in totals
    ]


def coordinates(steps: Floats | Ints, half_width: float) -> Floats:
    """Positions in steps as unit coordinates."""
    return (steps * (2 / STEPS) - 1) * half_width


class Grid:
    """Holds the tiles' exact sums, and lets them out through the meter alone.

    Every public attribute is publishable. For n tiles, in unit coordinates:
    middles, reaches: (d, n) where its people are thought to centre, and its farther face.
    guess: (n,) the people thought to be in each, which every count revises.
    spreads: the range tree of each axis, for everybody.
    """

    def __init__(self, source: Source, meter: Meter, people: float, share: float) -> None:
        self.domain, self.meter, self.people = source.domain, meter, people
        halves = self.domain.half_widths
        tiles = TILES_PER_DEVIATION * people / meter.deviation(1.0)
        slabs = int(np.clip(tiles, FEWEST_TILES, MOST_TILES) ** (1 / len(halves)))
        self.spreads = axis_spreads(source, meter, share, people, FINEST / slabs)
        self._edges = [_slab_edges(spread, slabs) for spread in self.spreads]
        self.shape = tuple(len(edges) - 1 for edges in self._edges)
        unseen = min(UNSEEN_DEVIATIONS * meter.deviation(share) / people, MOST_UNSEEN)
        parts, means = zip(*map(_slabs, self.spreads, self._edges, repeat(unseen)), strict=True)
        self.slab_middles = list(map(coordinates, means, halves))
        self.middles = product(self.slab_middles)
        cuts = list(map(coordinates, self._edges, halves))
        lower, upper = product([cut[:-1] for cut in cuts]), product([cut[1:] for cut in cuts])
        self.reaches = np.maximum(upper - self.middles, self.middles - lower)
        self._volumes = (upper - lower)[halves > 0].prod(axis=0)
        self.guess: Floats = people * reduce(np.multiply.outer, parts).ravel()
        offsets = [
            np.repeat(np.arange(size) * math.prod(self.shape[axis + 1 :]), np.diff(edges))
            for axis, (size, edges) in enumerate(zip(self.shape, self._edges, strict=True))
        ]
        self._exact = source.total(TileCounts(halves, offsets, (len(self.guess),)))

    def count(self, what: str, labels: Ints, share: float) -> Noisy:
        """The people with each label, from (n,) labels that leave no number out."""
        noisy = self.meter.noisy(what, self._sums(labels), sensitivity=UNIT, share=share)
        middles, guess = self.centroids(labels)
        volumes = np.asarray(np.bincount(labels, self._volumes), np.float64)
        deviation = noisy.deviation * TAILS[self.meter.norm]
        revised = revise(middles, volumes, guess, noisy.values, deviation)
        self.guess = self.guess * (revised * (self.people / revised.sum()) / guess).take(labels)
        return noisy

    def spread(
        self, what: str, steps: Ints, size: int, share: float, people: float, finest: float
    ) -> Spread:
        """A range tree over (n,) `steps` below `size`. Tiles on step `size` are left out."""
        exact = self._sums(steps, size + 1)[:size]
        return range_tree(exact, self.meter, what, share, people, finest)

    def slab_spread(self, axis: int, slabs: Spread) -> Spread:
        """A spread over the slabs of an axis, as one over its steps."""
        return Spread(self._edges[axis][slabs.edges], slabs.people)

    def centroids(self, labels: Ints) -> tuple[Floats, Floats]:
        """By the guess: the (m, d) mean place and the (m,) people of each label."""
        people = np.asarray(np.bincount(labels, self.guess), np.float64)
        sums = np.column_stack([np.bincount(labels, self.guess * axis) for axis in self.middles])
        return sums / people[:, None], people

    def _sums(self, labels: Ints, size: int | None = None) -> Ints:
        sums = np.zeros(size or labels.max() + 1, np.int64)
        add_at(sums, labels, self._exact)
        return sums


def product(axes: list[Floats]) -> Floats:
    """Every choice of one value from each axis, as (d, n) columns. The last axis runs fastest."""
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))


def steps_along(column: Floats, half_width: float, steps: int = STEPS) -> Ints:
    scaled = (column + half_width) * (steps / 2 / max(half_width, 1e-200))
    return scaled.clip(0, steps - 1, out=scaled).astype(np.int64)


def _slab_edges(spread: Spread, slabs: int) -> Ints:
    people, widths = spread.people, np.diff(spread.edges)
    claims = np.array([people, np.sqrt(people * widths), widths, np.ones(len(people))])
    blend = Spread(spread.edges, SLAB_PARTS / claims.sum(axis=1) @ claims)
    inner = np.rint(blend.quantiles(np.arange(1, slabs) / slabs)).astype(np.int64)
    return np.unique(np.r_[0, inner, STEPS])


def _slabs(spread: Spread, edges: Ints, unseen: float) -> tuple[Floats, Floats]:
    """The part of the people that each slab is thought to hold, and their mean step."""
    runs = spread.people * ((1 - unseen) / spread.people.sum()) + unseen / len(spread.people)
    cuts = np.union1d(edges, spread.edges)
    densities = (runs / np.diff(spread.edges))[np.searchsorted(spread.edges, cuts[1:]) - 1]
    pieces, starts = densities * np.diff(cuts), np.searchsorted(cuts, edges[:-1])
    parts = np.add.reduceat(pieces, starts)
    return parts, np.add.reduceat(pieces * (cuts[1:] + cuts[:-1]) / 2, starts) / parts
