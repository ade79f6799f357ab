"""The passes that hash people into buckets, count them in shells, and score a local search.

Neighbours: one person added or removed. What a row adds depends on that row and on public values
alone, and a person's weights add up to at most UNIT. Each statistic gives the rest of its proof.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.labelling import finder, labeller
from privopt.measure.metrics import SiteMetric
from privopt.measure.session import Session
from privopt.measure.statistic import Histogram, Statistic, add_at
from privopt.numerics.arrays import Floats, Ints, Labels, Singles
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import TILE
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed

# Each radius is half the one before, and adds this many hash functions.
RADII = 3
FUNCTIONS = 2
# The largest width, in deviations of an anchor's people along one direction.
WIDEST = 3.0
# The anchors share about 2^TABLE_BITS slots at each radius, and each has at least 2^LEAST_BITS.
TABLE_BITS, LEAST_BITS = 11, 6
# 2^64 over the golden ratio, which spreads consecutive keys evenly over the top bits.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Squared distances are binned by their leading bits in single precision: the exponent, and two bits
# of the fraction. So a bin is about 9% wide in distance, and the first ends a million times nearer
# than the last.
BINS, DROPPED_BITS = 160, 21
# Entries of a table of regrets that are held at a time.
BLOCK = 2**18
# The caps on offer, as distances over the public bound.
CAPS, CAPS_PER_HALVING = 64, 2


class Hashes(Statistic[list[Exact]]):
    """Locality-sensitive hashing at several radii, around public anchors.

    A row's bucket at one radius is its nearest anchor, followed by the values ⌊(a·x + b) / w⌋ of
    that radius and of every larger one. The width w is proportional to the radius, and a and b are
    public random numbers. Buckets are hashed into a fixed table of slots for each anchor and
    radius. The row adds its weight to one slot at each radius, so each radius is a histogram.
    """

    def __init__(self, anchors: Floats, sizes: Floats, rng: np.random.Generator) -> None:
        """For (m, d) anchors whose people lie about `sizes` away, in unit coordinates."""
        count, dimension = anchors.shape
        # Perpendicular directions, where there is room for them, make rounder buckets.
        blocks = rng.standard_normal((RADII, dimension, FUNCTIONS))
        blocks = np.linalg.qr(blocks)[0] if dimension >= FUNCTIONS else np.sign(blocks)
        blocks = blocks * np.exp2(np.arange(RADII))[:, None, None]
        self.directions = np.hstack(list(blocks)).T.copy()
        self.offsets = rng.random(len(self.directions))
        self.inverse_widths = np.sqrt(dimension) / (WIDEST * sizes)
        self.bits = max(TABLE_BITS - (count - 1).bit_length(), LEAST_BITS)
        self._nearest_anchor = labeller(anchors, float(sizes.min()))

    @property
    def shape(self) -> tuple[int, int]:
        return RADII, len(self.inverse_widths) << self.bits

    def slots(self, chunk: Chunk) -> Labels:
        """(RADII, n), from the largest radius down. A slot's top bits are its anchor."""
        functions = self.directions, self.offsets, self.inverse_widths
        return _slots(chunk.columns, self._nearest_anchor(chunk), *functions, self.bits)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for table, slots in zip(totals, self.slots(chunk), strict=True):
            add_at(table, slots, chunk.weights)

    def seal(self, totals: Ints) -> list[Exact]:
        return [Exact.proved(table, l1=UNIT) for table in totals]


@dataclass(frozen=True)
class HeavyBuckets(Histogram):
    """A partition of the people: each anchor's remainder, then the heavy buckets.

    `anchors` gives each part's anchor, and `parts` each slot's part, or -1 if it is light.
    """

    hashes: Hashes
    anchors: Ints
    parts: Labels

    @property
    def shape(self) -> tuple[int]:
        return (len(self.anchors),)

    def cells(self, chunk: Chunk) -> Labels:
        """Each row's smallest heavy bucket that lies in heavy buckets at all larger radii."""
        return _smallest_heavy(self.hashes.slots(chunk), self.parts, self.hashes.bits)


@dataclass(frozen=True)
class ShellCounts(Histogram):
    """People by nearest centre, and by the bin of their distance. `first` is the first's bits."""

    centers: Floats
    first: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.centers), BINS

    @cached_property
    def _find(self) -> Callable[[Floats], tuple[Labels, Singles]]:
        return finder(self.centers)

    def cells(self, chunk: Chunk) -> Labels:
        labels, squares = self._find(chunk.columns)
        bins = ((squares.view(np.int32) >> DROPPED_BITS) - self.first).clip(0, BINS - 1)
        return labels * BINS + bins


@dataclass(frozen=True)
class Regrets:
    """A row's cost at each candidate, less its cost at its nearest."""

    metric: SiteMetric
    power: int

    @property
    def caps(self) -> Floats:
        """Falling from 1, which clips nobody."""
        return np.exp2(-np.arange(CAPS) * self.power / CAPS_PER_HALVING)

    def blocks(self, chunk: Chunk) -> Iterator[tuple[Floats, Ints]]:
        """(n, m) regrets from 0 to 1, and the rows' weights."""
        rows, step = chunk.rows, max(BLOCK // len(self.metric), 1)
        for start in range(0, len(rows), step):
            costs = self.metric.distances(rows[start : start + step]) ** self.power
            costs -= costs.min(axis=1, keepdims=True)
            yield costs, chunk.weights[start : start + step]


@dataclass(frozen=True)
class RegretCounts(Histogram):
    """People by the least cap that holds their regret, once their `closed` nearest sites close.

    With no site left that is their greatest regret. Those with no regret are not counted.
    """

    regrets: Regrets
    chosen: Ints
    closed: int
    shape = (CAPS,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for regrets, weights in self.regrets.blocks(chunk):
            if self.closed < len(self.chosen):
                regret = np.partition(regrets[:, self.chosen], self.closed)[:, self.closed]
            else:
                regret = regrets.max(axis=1)
            bins = np.searchsorted(-self.regrets.caps[1:], -regret, side="right")
            add_at(totals, bins, weights * (regret > 0))


def cap_scores(session: Session, counts: RegretCounts, clipped: int, part: Fraction) -> Exact:
    """Highest for the cap that clips `clipped` people or `part` of all, but at most half.

    Adding a person raises any sum of bins by 0 to UNIT, and so too the target, which is a rising
    function of their total with a slope of at most 1. A score is the lesser of two differences
    between a sum and the target, so it moves by at most UNIT either way.
    """
    people = unsealed(session.total(counts))
    through, total = np.cumsum(people), int(people.sum())
    target = min(max(clipped, int(part * total)), total // 2)
    return Exact.proved(-np.maximum(through - people - target, target - through), linf=UNIT)


@dataclass(frozen=True)
class SwapCosts(Statistic[Exact]):
    """Entry (i, j) is the total paid when candidate j takes the place of `chosen[i]`.

    In the last row, candidate j opens and no site closes. A row of weight w pays a whole number
    from 0 to w for each candidate, and for a set the least of those. So adding a person raises
    every total by 0 to UNIT.
    """

    regrets: Regrets
    chosen: Ints
    cap: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chosen) + 1, len(self.regrets.metric)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for regrets, weights in self.regrets.blocks(chunk):
            _add_swaps(regrets, 1 / self.cap, weights, self.chosen, totals)

    def seal(self, totals: Ints) -> Exact:
        return Exact.proved(totals, linf=UNIT, monotone=True)


class VisitedCosts:
    """What is paid for the sets that a search passes through. Each is an entry of a `SwapCosts`."""

    def __init__(self, session: Session) -> None:
        self._session, self._kept = session, list[np.int64]()

    def total(self, swaps: SwapCosts) -> Exact:
        self._latest = self._session.total(swaps)
        return self._latest

    def keep(self, slot: int, entrant: int) -> None:
        self._kept.append(unsealed(self._latest)[slot, entrant])

    def kept(self) -> Exact:
        return Exact.proved(np.array(self._kept), linf=UNIT, monotone=True)


@kernel
def _slots(
    columns: Floats,
    anchors: Labels,
    directions: Floats,
    offsets: Floats,
    inverse_widths: Floats,
    bits: int,
) -> Labels:
    """Products are summed axis by axis, one row in each vector lane, so rows cannot interact."""
    dimension, count = columns.shape
    slots = np.empty((RADII, count), np.int32)
    products, values = np.empty((RADII * FUNCTIONS, TILE)), np.zeros(TILE)
    keys, shift = np.empty(TILE, np.uint64), np.uint64(64 - bits)
    for start in range(0, count, TILE):
        owners = anchors[start : start + TILE]
        products.fill(0.0)
        keys.fill(1)
        for axis in range(dimension):
            column = columns[axis, start : start + TILE]
            for row in range(len(column)):
                values[row] = column[row]
            for function in range(len(products)):
                factor = directions[function, axis]
                for row in range(TILE):
                    products[function, row] += factor * values[row]
        for row in range(len(owners)):
            values[row] = inverse_widths[np.uint32(owners[row])]
        for function in range(len(products)):
            offset, found = offsets[function], slots[function // FUNCTIONS, start : start + TILE]
            for row in range(len(found)):
                value = np.int64(np.floor(products[function, row] * values[row] + offset))
                key = (keys[row] + np.uint64(value)) * MULTIPLIER
                keys[row] = key ^ (key >> np.uint64(32))
                found[row] = (owners[row] << bits) + np.int32(key >> shift)
    return slots


@kernel
def _smallest_heavy(slots: Labels, parts: Labels, bits: int) -> Labels:
    labels = np.empty(slots.shape[1], np.int32)
    for row in range(len(labels)):
        label, heavy = np.int32(slots[0, row] >> bits), True
        for radius in range(RADII):
            part = parts[radius, np.uint32(slots[radius, row])]
            heavy &= part >= 0
            label = part if heavy else label
        labels[row] = label
    return labels


@kernel
def _add_swaps(regrets: Floats, factor: float, weights: Ints, chosen: Ints, totals: Ints) -> None:
    """A row pays the same whichever site closes, unless that site is its nearest."""
    candidates = regrets.shape[1]
    paid, common = np.empty(candidates, np.int64), np.zeros(candidates, np.int64)
    for row in range(len(weights)):
        weight = weights[row]
        for site in range(candidates):
            paid[site] = min(max(int(min(regrets[row, site] * factor, 1.0) * weight), 0), weight)
        own, least, second = 0, weight, weight
        for slot in range(len(chosen)):
            price = paid[chosen[slot]]
            if price < least:
                own, least, second = slot, price, least
            elif price < second:
                second = price
        for site in range(candidates):
            usual = min(paid[site], least)
            common[site] += usual
            totals[own, site] += min(paid[site], second) - usual
    for slot in range(len(totals)):
        for site in range(candidates):
            totals[slot, site] += common[site]
