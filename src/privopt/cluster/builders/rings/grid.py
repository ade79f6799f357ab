"""The grid on which the constructions work, and their only way to the data: two passes.

The first pass sums the weight on each of STEPS equal steps of each axis. Range trees over those
sums say where the people are, and each axis is cut into slabs that are thin there. The second pass
sums the weight in each *tile*, which is a slab of every axis. A person then stands at the middle of
their tile, so that nearest centres, survivors and rings are all worked out for tiles, in public.

Raising each negative count to zero would put 0.4 deviations of people in every empty cell. Instead
negative counts cancel positive ones nearby: space is halved again and again, and each part's people
are divided between its halves by their signed sums, in which the noise averages out.

A cell's people are its guess times an unknown ratio. How the ratios are distributed is fitted to
all the cells at once, so a guess that is mostly right, or mostly empty, is found to be so.
"""

import math
from functools import reduce
from itertools import repeat

import numpy as np

from privopt.cluster.builders.rings.mechanism import STEPS, AxisCounts, TileCounts
from privopt.cluster.builders.rings.ranges import RunCounts, range_tree
from privopt.cluster.summaries.weights import divide
from privopt.measure.probe import Probe
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy

# The axes get the share at which there are this many deviations of people, within these limits.
AXIS_SIGNAL = 1000
AXIS_SHARES = (0.02, 0.25)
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
RATIOS = 2.0 ** np.arange(-7, 11)
# Each ratio stands for a normal distribution this wide, relative to itself.
WIDTH = 0.35
# The fit starts from, and is drawn towards, this many cells' worth of ratios near 1.
PRIOR_CELLS = 4.0
PRIOR = 1 / (1 + np.log2(RATIOS) ** 2) / np.maximum(RATIOS, 1)
FITTING_TURNS = 12
GROUP_CELLS, MOST_GROUPS = 24, 8
# Pooled counts can take a cell down to the root of this part of its own estimate.
LEAST_POOLED = 0.1


def assumed_people(probe: Probe) -> float:
    """A positive number to plan for, even when the noisy total is not."""
    return max(probe.headcount, 1.0)


def axis_spreads(session: Session, share: float, people: float, finest: float) -> list[RunCounts]:
    """A range tree over the steps of each axis. Everybody is in each, so they divide `share`."""
    totals = session.total(AxisCounts(session.domain.half_widths))
    meter, each = session.meter, share / len(totals)
    return [range_tree(row, meter, "people along an axis", each, people, finest) for row in totals]


def coordinates(steps: Floats | Ints, half_width: float) -> Floats:
    """Positions in steps as unit coordinates."""
    return (steps * (2 / STEPS) - 1) * half_width


class Grid:
    """The people in the tiles, which any labelling of them can count.

    For n tiles, in unit coordinates:
    middles, reaches: (d, n) where its people are thought to centre, and its farther face.
    guess: (n,) the people thought to be in each, which every count revises.
    spreads: the range tree of each axis, for everybody.
    """

    def __init__(self, session: Session) -> None:
        meter, people = session.meter, assumed_people(session.probe)
        self.domain, self.meter, self.people = session.domain, meter, people
        needed = (AXIS_SIGNAL * meter.deviation(1.0) / people) ** meter.norm
        share = float(np.clip(needed, *AXIS_SHARES))
        halves = self.domain.half_widths
        tiles = TILES_PER_DEVIATION * people / meter.deviation(1.0)
        slabs = int(np.clip(tiles, FEWEST_TILES, MOST_TILES) ** (1 / len(halves)))
        self.spreads = axis_spreads(session, share, people, FINEST / slabs)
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
        self._exact = session.total(TileCounts(halves, offsets, (len(self.guess),)))

    def count(self, what: str, labels: Ints, share: float) -> Noisy:
        """The people with each label, from (n,) labels that leave no number out."""
        noisy = self.meter.noisy(what, self._exact.grouped(labels, labels.max() + 1), share=share)
        middles, guess = self.centroids(labels)
        volumes = np.asarray(np.bincount(labels, self._volumes), np.float64)
        deviation = noisy.deviation * TAILS[self.meter.norm]
        revised = revise(middles, volumes, guess, noisy.values, deviation)
        self.guess = self.guess * (revised * (self.people / revised.sum()) / guess).take(labels)
        return noisy

    def spread(
        self, what: str, steps: Ints, size: int, share: float, people: float, finest: float
    ) -> RunCounts:
        """A range tree over (n,) `steps` below `size`. Tiles on step `size` are left out."""
        exact = self._exact.grouped(steps, size + 1)[:size]
        return range_tree(exact, self.meter, what, share, people, finest)

    def slab_spread(self, axis: int, slabs: RunCounts) -> RunCounts:
        """A spread over the slabs of an axis, as one over its steps."""
        return RunCounts(self._edges[axis][slabs.edges], slabs.people)

    def centroids(self, labels: Ints) -> tuple[Floats, Floats]:
        """By the guess: the (m, d) mean place and the (m,) people of each label."""
        people = np.asarray(np.bincount(labels, self.guess), np.float64)
        sums = np.column_stack([np.bincount(labels, self.guess * axis) for axis in self.middles])
        return sums / people[:, None], people


def product(axes: list[Floats]) -> Floats:
    """Every choice of one value from each axis, as (d, n) columns. The last axis runs fastest."""
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))


def _slab_edges(spread: RunCounts, slabs: int) -> Ints:
    people, widths = spread.people, np.diff(spread.edges)
    claims = np.array([people, np.sqrt(people * widths), widths, np.ones(len(people))])
    blend = RunCounts(spread.edges, SLAB_PARTS / claims.sum(axis=1) @ claims)
    inner = np.rint(blend.quantiles(np.arange(1, slabs) / slabs)).astype(np.int64)
    return np.unique(np.r_[0, inner, STEPS])


def _slabs(spread: RunCounts, edges: Ints, unseen: float) -> tuple[Floats, Floats]:
    """The part of the people that each slab is thought to hold, and their mean step."""
    runs = spread.people * ((1 - unseen) / spread.people.sum()) + unseen / len(spread.people)
    cuts = np.union1d(edges, spread.edges)
    densities = (runs / np.diff(spread.edges))[np.searchsorted(spread.edges, cuts[1:]) - 1]
    pieces, starts = densities * np.diff(cuts), np.searchsorted(cuts, edges[:-1])
    parts = np.add.reduceat(pieces, starts)
    return parts, np.add.reduceat(pieces * (cuts[1:] + cuts[:-1]) / 2, starts) / parts


def revise(
    middles: Floats, volumes: Floats, guess: Floats, counts: Floats, deviation: float
) -> Floats:
    """A better, and still positive, guess for m cells with these (m, d) middles."""
    people, groups = np.empty(len(guess)), min(len(guess) // GROUP_CELLS + 1, MOST_GROUPS)
    # Guesses err differently in town and country, so cells are fitted in groups of like density.
    for cells in np.array_split(np.argsort(volumes / guess), groups):
        people[cells] = _posterior(guess[cells], counts[cells], deviation)
    # Each cell's own count cannot show that a whole district is empty, but their sum can.
    pooled = divide(middles, counts, np.ones(len(counts)), people.sum())
    blend = np.sqrt(people) * np.sqrt(pooled + LEAST_POOLED * people)
    return blend * (people.sum() / blend.sum())


def _posterior(guess: Floats, counts: Floats, deviation: float) -> Floats:
    means = guess[:, None] * RATIOS
    priors = (WIDTH * means) ** 2
    variances, innovations = priors + deviation**2, counts[:, None] - means
    logs = -(innovations**2 / variances + np.log(variances)) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    mixture = prior = PRIOR * (PRIOR_CELLS / PRIOR.sum())
    for _ in range(FITTING_TURNS):
        mixture = prior + mixture * (1 / (likelihoods @ mixture) @ likelihoods)
    chances = likelihoods * mixture
    posteriors = means + innovations * priors / variances
    people = (chances * posteriors).sum(axis=1) / chances.sum(axis=1)
    # A count beyond every ratio speaks for itself.
    people = np.where(counts > 10 * deviation + means[:, -1], counts, people)
    return np.maximum(people, np.minimum(guess * RATIOS[0], deviation))
