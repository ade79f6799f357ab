"""Finding each raw row's nearest centre, in a way that depends on that row alone.

In many dimensions a matrix product is fastest, but in floating point its rounding depends on a
row's neighbours in the chunk. So rows and centres are first rounded to whole numbers, short enough
that by Cauchy-Schwarz every partial sum stays below 2²⁴ and is exact in single precision.

In the plane, a grid made from the centres alone lists each tile's possible nearest centres. A row
is compared with its own tile's shortlist, or with every centre if the tile has none.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipping import INSIDE
from privopt.measure.statistic import Histogram
from privopt.numerics.arrays import Floats, Labels, Singles
from privopt.numerics.compiling import inlined, kernel
from privopt.numerics.nearest import PAIRS, TILE, nearest

# In the plane, comparing a row with this many centres takes longer than looking up its shortlist.
SHORTLIST_CENTERS = 24
PRODUCT_DIMENSIONS = 24
# ROW_LENGTH · CENTER_LENGTH + CENTER_LENGTH² / 2 stays below 2²⁴.
CENTER_LENGTH = 2048
ROW_LENGTH = 3 * CENTER_LENGTH
# A coordinate is capped here, where single precision still holds it and squares sum in 64 bits.
MAX_WHOLE = 2.0**24
# The smallest cell must be this many times the rounding error, which is about √d levels.
MIN_RESOLUTION = 4

HALVINGS = 8
SIDE = 2**HALVINGS
# Shortlists all have this length, which leaves the search without a branch to mispredict.
LENGTH = 4
# Outer tiles stretch this far, which is past the edge of any domain in unit coordinates.
EDGE = 2.0
LEAST_STEP = 1e-12
BATCH = 256


@dataclass(frozen=True)
class NearestCounts(Histogram):
    """People by the nearest of (m, d) points, by comparing them all."""

    points: Floats

    @property
    def shape(self) -> tuple[int]:
        return (len(self.points),)

    def cells(self, chunk: Chunk) -> Labels:
        return nearest(chunk.columns, self.points)[0]


def finder(centers: Floats) -> Callable[[Floats], tuple[Labels, Singles]]:
    """The quickest exact rule from (d, n) columns to nearest centres and squared distances."""
    if centers.shape[1] == 2 and len(centers) >= SHORTLIST_CENTERS:
        return Shortlists(centers).nearest
    return lambda columns: nearest(columns, centers)[:2]


def labeller(centers: Floats, smallest_radius: float) -> Callable[[Chunk], Labels]:
    """The quickest rule that is fine enough for these public (m, d) centres."""
    if len(centers) == 1:
        return lambda chunk: np.zeros(len(chunk.weights), np.int32)
    origin, dimension = centers.mean(axis=0), centers.shape[1]
    extent = max(float(np.linalg.norm(centers - origin, axis=1).max()), smallest_radius)
    level = extent / (CENTER_LENGTH - 1)
    if dimension < PRODUCT_DIMENSIONS or smallest_radius < MIN_RESOLUTION * level * dimension**0.5:
        find = finder(centers)
        return lambda chunk: find(chunk.columns)[0]
    whole = np.trunc((centers - origin) / level)
    targets, halves = whole.astype(np.float32), ((whole**2).sum(axis=1) // 2).astype(np.float32)

    def by_product(chunk: Chunk) -> Labels:
        rows = _whole_rows(chunk.rows, origin, 1 / level)
        labels, length = np.zeros(len(rows), np.int32), max(PAIRS // len(targets), TILE)
        for at in range(0, len(rows), length):
            _pick_highest(targets @ rows[at : at + length].T, halves, labels[at : at + length])
        return labels

    return by_product


@kernel
def _whole_rows(rows: Floats, origin: Floats, factor: float) -> Singles:
    """(rows - origin) · factor in whole numbers. Any longer than ROW_LENGTH are shortened."""
    whole = np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        squares = np.int64(0)
        for axis in range(rows.shape[1]):
            level = (rows[row, axis] - origin[axis]) * factor
            level = level if level < MAX_WHOLE else MAX_WHOLE
            step = np.int32(np.rint(level if level > -MAX_WHOLE else -MAX_WHOLE))
            whole[row, axis] = step
            squares += np.int64(step) * np.int64(step)
        if squares > ROW_LENGTH * ROW_LENGTH:
            shortening = INSIDE * ROW_LENGTH / np.sqrt(squares)
            for axis in range(rows.shape[1]):
                whole[row, axis] = np.int32(whole[row, axis] * shortening)
    return whole


@kernel
def _pick_highest(products: Singles, halves: Singles, labels: Labels) -> None:
    """For each column of the (m, n) products, less `halves`, write which centre scores highest."""
    highest = np.full(len(labels), -np.inf, np.float32)
    for center in range(len(halves)):
        half = halves[center]
        for row in range(len(labels)):
            score, so_far, owner = products[center, row] - half, highest[row], labels[row]
            labels[row] = np.int32(center) if score > so_far else owner
            highest[row] = score if score > so_far else so_far


class Shortlists:
    """For (m, 2) centres in unit coordinates. The grid spans them, with a margin."""

    def __init__(self, centers: Floats) -> None:
        self._centers = np.ascontiguousarray(centers)
        spans = np.ptp(centers, axis=0)
        self._lower = centers.min(axis=0) - spans / 16
        self._steps = np.maximum(spans * (9 / 8) / SIDE, LEAST_STEP)
        edges = self._lower[:, None] + self._steps[:, None] * np.arange(SIDE + 1)
        edges[:, 0], edges[:, -1] = np.minimum(edges[:, 0], -EDGE), np.maximum(edges[:, -1], EDGE)
        self._table = np.full((SIDE, SIDE, LENGTH), -1, np.int32)
        _fill(self._centers, edges, self._table)

    def nearest(self, columns: Floats) -> tuple[Labels, Singles]:
        """For (2, n) points: each one's nearest centre, and the squared distance to it."""
        labels, squares = _search(columns, self._centers, self._lower, 1 / self._steps, self._table)
        if len(rest := np.flatnonzero(labels < 0)):
            labels[rest], squares[rest], _ = nearest(columns.take(rest, axis=1), self._centers)
        return labels, squares


@kernel
def _fill(centers: Floats, edges: Floats, table: Labels) -> None:
    """Quarter the grid depth first, until a block has few enough centres left."""
    lists = np.empty((HALVINGS + 2, len(centers)), np.int32)
    sizes = np.empty(HALVINGS + 2, np.int64)
    for center in range(len(centers)):
        lists[0, center] = center
    sizes[0] = len(centers)
    blocks = [(0, 0, 0)]
    while blocks:
        depth, left, bottom = blocks.pop()
        side = SIDE >> depth
        west, east = edges[0, left], edges[0, left + side]
        south, north = edges[1, bottom], edges[1, bottom + side]
        x, y = edges[0, max(left + side // 2, 1)], edges[1, max(bottom + side // 2, 1)]
        given, kept = lists[depth, : sizes[depth]], lists[depth + 1]
        least, best_x, best_y = np.inf, 0.0, 0.0
        for center in given:
            square = (centers[center, 0] - x) ** 2 + (centers[center, 1] - y) ** 2
            if square < least:
                least, best_x, best_y = square, centers[center, 0], centers[center, 1]
        size = 0
        for center in given:
            # A centre is out if the best one beats it even at the corner that favours it most.
            own_x, own_y = centers[center, 0], centers[center, 1]
            x, y = east if own_x > best_x else west, north if own_y > best_y else south
            if (own_x - x) ** 2 + (own_y - y) ** 2 <= (best_x - x) ** 2 + (best_y - y) ** 2:
                kept[size] = center
                size += 1
        sizes[depth + 1] = size
        if size <= LENGTH:
            for column in range(left, left + side):
                for row in range(bottom, bottom + side):
                    for place in range(LENGTH):
                        table[column, row, place] = kept[min(place, size - 1)]
        elif depth < HALVINGS:
            for quarter in range(4):
                half = side // 2
                blocks.append((depth + 1, left + quarter // 2 * half, bottom + quarter % 2 * half))


@kernel
def _search(
    columns: Floats, centers: Floats, lower: Floats, factors: Floats, table: Labels
) -> tuple[Labels, Singles]:
    """The label is -1 in a tile with no shortlist. Look-ups stand apart, so the rest vectorises."""
    count, lists = columns.shape[1], table.reshape(SIDE * SIDE, LENGTH)
    labels, squares = np.zeros(count, np.int32), np.empty(count, np.float32)
    tiles, listed = np.empty(BATCH, np.uint32), np.empty((LENGTH, BATCH), np.int32)
    at, least = np.empty((2, BATCH)), np.empty(BATCH)
    for start in range(0, count, BATCH):
        xs, ys = columns[0, start : start + BATCH], columns[1, start : start + BATCH]
        owners, found = labels[start:], squares[start:]
        for row in range(len(xs)):
            x, y = (xs[row] - lower[0]) * factors[0], (ys[row] - lower[1]) * factors[1]
            tiles[row], least[row] = _slab(x) * SIDE + _slab(y), np.inf
        for row in range(len(xs)):
            for place in range(LENGTH):
                listed[place, row] = lists[tiles[row], place]
        for place in range(LENGTH):
            for row in range(len(xs)):
                center = np.uint32(max(listed[place, row], 0))
                at[0, row], at[1, row] = centers[center, 0], centers[center, 1]
            for row in range(len(xs)):
                square = (xs[row] - at[0, row]) ** 2 + (ys[row] - at[1, row]) ** 2
                so_far, owner, rival = least[row], owners[row], listed[place, row]
                owners[row] = rival if square < so_far else owner
                least[row] = square if square < so_far else so_far
        for row in range(len(xs)):
            found[row] = least[row]
    return labels, squares


@inlined
def _slab(level: float) -> np.int32:
    level = level if level > 0 else 0.0
    return np.int32(level if level < SIDE - 1 else SIDE - 1.0)
