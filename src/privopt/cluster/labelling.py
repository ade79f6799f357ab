"""Finding each raw row's nearest centre, in a way that depends on that row alone.

In many dimensions a matrix product is fastest, but in floating point its rounding depends on a
row's neighbours in the chunk. So rows and centres are first rounded to whole numbers, short enough
that by Cauchy-Schwarz every partial sum stays below 2²⁴ and is exact in single precision.
"""

from collections.abc import Callable

import numpy as np

from privopt.arrays import Floats, Labels, Singles
from privopt.cluster.clipping import clipped_rows
from privopt.cluster.nearest import nearest
from privopt.cluster.shortlists import Shortlists
from privopt.data.source import Chunk

# In the plane, comparing a row with this many centres takes longer than looking up its shortlist.
SHORTLIST_CENTERS = 24
PRODUCT_DIMENSIONS = 40
# ROW_LENGTH · CENTER_LENGTH + CENTER_LENGTH² / 2 stays below 2²⁴.
CENTER_LENGTH = 2048
ROW_LENGTH = 3 * CENTER_LENGTH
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
    targets, halves = whole.T.astype(np.float32), ((whole**2).sum(axis=1) // 2).astype(np.float32)

    def by_product(chunk: Chunk) -> Labels:
        limits = np.full(len(chunk.weights), ROW_LENGTH)
        scores = clipped_rows(chunk.rows, origin, ROW_LENGTH * level, limits, 2) @ targets
        scores -= halves
        return scores.argmax(axis=1).astype(np.int32)

    return by_product
