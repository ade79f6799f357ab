"""The grid on which the constructions work, and their only way to the data: two passes.

The first pass sums the weight on each of STEPS equal steps of each axis. Range trees over those
sums say where the people are, and each axis is cut into slabs that are thin there. The second pass
sums the weight in each *tile*, which is a slab of every axis. A person then stands at the middle of
their tile, so that nearest centres, survivors and rings are all worked out for tiles, in public.

Neighbours: one person added or removed. Each row adds its weight to one step of an axis, and to one
tile. So the sums for any labelling of tiles that is made from public and noisy values have
sensitivity UNIT in L1 and L2 (see data/source.py). The meter composes the labellings.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.cluster.rings.belief import revise
from privopt.cluster.rings.ranges import Spread, range_tree
from privopt.data.source import Chunk, Source
from privopt.privacy.meter import UNIT, Meter, Noisy

STEPS = 2**18
# There are this many tiles for each deviation of people, within these limits.
TILES_PER_DEVIATION = 16
FEWEST_TILES, MOST_TILES = 2**11, 2**17
# Slabs follow the people, the root of their density, and the range tree's runs, in these parts.
SLAB_PARTS = np.array([0.4, 0.45, 0.15])
# Where a range tree shows nobody, the first guess still puts this part of the people.
UNSEEN = 0.03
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
            np.add.at(sums, steps_along(column, half), chunk.weights)


@dataclass(frozen=True)
class TileCounts:
    """`offsets[j]` holds what each step of axis j adds to the number of a tile."""

    half_widths: Floats
    offsets: list[Ints]
    shape: tuple[int]

    def add(self, chunk: Chunk, totals: Ints) -> None:
        axes = zip(self.offsets, chunk.columns, self.half_widths, strict=True)
        tiles = sum(offsets.take(steps_along(column, half)) for offsets, column, half in axes)
        np.add.at(totals, tiles, chunk.weights)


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
    middles, half_sides: (d, n).
    guess: (n,) the people thought to be in each, which every count revises.
    spreads: the range tree of each axis, for everybody.
    """

    def __init__(self, source: Source, meter: Meter, people: float, share: float) -> None:
        self.domain, self.meter, self.people = source.domain, meter, people
        halves = self.domain.half_widths
        tiles = TILES_PER_DEVIATION * people / meter.deviation(1.0)
        slabs = int(np.clip(tiles, FEWEST_TILES, MOST_TILES) ** (1 / len(halves)))
        self.spreads = axis_spreads(source, meter, share, people, 1 / slabs)
        self._edges = [_slab_edges(spread, slabs) for spread in self.spreads]
        self.shape = tuple(len(edges) - 1 for edges in self._edges)
        cuts = list(map(coordinates, self._edges, halves))
        self.slab_middles = [(cut[1:] + cut[:-1]) / 2 for cut in cuts]
        self.middles = product(self.slab_middles)
        self.half_sides = product([np.diff(cut) / 2 for cut in cuts])
        self._volumes = self.half_sides[halves > 0].prod(axis=0)
        parts = map(_slab_parts, self.spreads, self._edges)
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
        self.guess = self.guess * (revised / guess).take(labels)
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
        np.add.at(sums, labels, self._exact)
        return sums


def product(axes: list[Floats]) -> Floats:
    """Every choice of one value from each axis, as (d, n) columns. The last axis runs fastest."""
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))


def steps_along(column: Floats, half_width: float, steps: int = STEPS) -> Ints:
    scaled = (column + half_width) * (steps / 2 / max(half_width, 1e-200))
    return scaled.clip(0, steps - 1, out=scaled).astype(np.int64)


def _slab_edges(spread: Spread, slabs: int) -> Ints:
    people = spread.people
    claims = np.array([people, np.sqrt(people * np.diff(spread.edges)), np.ones(len(people))])
    blend = Spread(spread.edges, SLAB_PARTS / claims.sum(axis=1) @ claims)
    inner = np.rint(blend.quantiles(np.arange(1, slabs) / slabs)).astype(np.int64)
    return np.unique(np.r_[0, inner, STEPS])


def _slab_parts(spread: Spread, edges: Ints) -> Floats:
    seen = (1 - UNSEEN) * spread.people / spread.people.sum()
    return np.diff(Spread(spread.edges, seen + UNSEEN / len(seen)).below(edges))
