"""Locality-sensitive hashing at several radii, and the private release of its heavy buckets.

A row's bucket at one radius is its nearest anchor, followed by the values ⌊(a·x + b) / w⌋ of that
radius and of every larger one. The width w is proportional to the radius, and a and b are public
random numbers. Buckets are hashed into a fixed table of slots for each anchor and radius.

Neighbours: one person added or removed. A row's slots depend on that row and on public values
alone. At each radius the row adds its weight to one slot, so each radius is a histogram of
sensitivity UNIT (see data/sources/source.py). The radii compose, and together cost `share`. Every
slot gets noise, whether or not anybody is in it, so no δ is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from privopt.data.sources.source import Chunk, Source
from privopt.measure.labelling import labeller
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import TILE
from privopt.privacy.meter import UNIT, Meter

# Each radius is half the one before, and adds this many hash functions.
RADII = 3
FUNCTIONS = 2
# The largest width, in deviations of an anchor's people along one direction.
WIDEST = 3.0
# The anchors share about 2^TABLE_BITS slots at each radius, and each has at least 2^LEAST_BITS.
TABLE_BITS, LEAST_BITS = 11, 6
# A slot is heavy at this many standard deviations above the usual load.
HEAVY = 3.0
# 2^64 over the golden ratio, which spreads consecutive keys evenly over the top bits.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Hashes:
    """Public hash functions: (F, d) `directions`, (F,) `offsets`, and each anchor's scale."""

    nearest_anchor: Callable[[Chunk], Labels]
    directions: Floats
    offsets: Floats
    inverse_widths: Floats
    bits: int

    @classmethod
    def draw(cls, anchors: Floats, sizes: Floats, rng: np.random.Generator) -> Self:
        """For (m, d) anchors whose people lie about `sizes` away, in unit coordinates."""
        count, dimension = anchors.shape
        # Perpendicular directions, where there is room for them, make rounder buckets.
        blocks = rng.standard_normal((RADII, dimension, FUNCTIONS))
        blocks = np.linalg.qr(blocks)[0] if dimension >= FUNCTIONS else np.sign(blocks)
        directions = np.hstack(list(blocks * np.exp2(np.arange(RADII))[:, None, None])).T.copy()
        return cls(
            labeller(anchors, float(sizes.min())),
            directions,
            rng.random(len(directions)),
            np.sqrt(dimension) / (WIDEST * sizes),
            max(TABLE_BITS - (count - 1).bit_length(), LEAST_BITS),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return RADII, len(self.inverse_widths) << self.bits

    def slots(self, chunk: Chunk) -> Labels:
        """(RADII, n), from the largest radius down. A slot's top bits are its anchor."""
        functions = self.directions, self.offsets, self.inverse_widths
        return _slots(chunk.columns, self.nearest_anchor(chunk), *functions, self.bits)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        for table, slots in zip(totals, self.slots(chunk), strict=True):
            add_at(table, slots, chunk.weights)


@dataclass(frozen=True)
class Buckets:
    """A partition of the people: each anchor's remainder, then the heavy buckets.

    `anchors` gives each part's anchor, and `parts` each slot's part, or -1 if it is light.
    """

    hashes: Hashes
    anchors: Ints
    parts: Labels

    def labels(self, chunk: Chunk) -> Labels:
        """Each row's smallest heavy bucket that lies in heavy buckets at all larger radii."""
        return _smallest_heavy(self.hashes.slots(chunk), self.parts, self.hashes.bits)


def heavy_buckets(
    source: Source, meter: Meter, hashes: Hashes, share: float, *, most: int, least: float
) -> Buckets:
    """Up to `most` buckets of at least `least` people, preferring those that cost most."""
    count = len(hashes.inverse_widths)
    tables = [
        meter.noisy("hash buckets", table, sensitivity=UNIT, share=share / RADII)
        for table in source.total(hashes)
    ]
    people = np.array([table.values for table in tables]).reshape(RADII, count, -1)
    # Light buckets load all of an anchor's slots alike.
    people -= np.maximum(np.median(people, axis=2, keepdims=True), 0)
    widths = np.exp2(-np.arange(RADII))[:, None] / hashes.inverse_widths
    costs = (people * widths[:, :, None] ** 2).ravel()
    heavy = np.flatnonzero(people > max(HEAVY * tables[0].deviation, least))
    heavy = heavy[np.argsort(-costs[heavy])[:most]]
    parts = np.full(hashes.shape, -1, np.int32)
    parts.flat[heavy] = count + np.arange(len(heavy))
    return Buckets(hashes, np.append(np.arange(count), (heavy >> hashes.bits) % count), parts)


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
