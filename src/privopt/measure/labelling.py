"""Finding each raw row's nearest centre, in a way that depends on that row alone.

In many dimensions a matrix product is fastest, but in floating point its rounding depends on a
row's neighbours in the chunk. So rows and centres are first rounded to whole numbers, short enough
that by Cauchy-Schwarz every partial sum stays below 2²⁴ and is exact in single precision.
"""

from collections.abc import Callable

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipping import INSIDE
from privopt.measure.shortlists import Shortlists
from privopt.numerics.arrays import Floats, Labels, Singles
from privopt.numerics.compiling import kernel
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
