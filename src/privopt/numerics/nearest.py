"""The nearest-centre kernel that data passes, solvers and estimates share."""

import numpy as np

from privopt.numerics.arrays import Floats, Ints, Labels, Singles
from privopt.numerics.compiling import kernel
from privopt.numerics.threads import in_threads, one_blas_thread

# Rows are compared a tile at a time, one row in each vector lane.
TILE = 256
# The scores of this many pairs of a row and a centre stay in a core's cache.
PAIRS = 2**17
# Single precision tells centres apart down to this part of their extent, with room to spare.
RESOLUTION = 1e-6


@kernel
def nearest(columns: Floats, centers: Floats) -> tuple[Labels, Singles, Singles]:
    """For (d, n) points and (m, d) centres: each point's nearest centre, the squared distance to
    it, and the squared distance to the second nearest.

    It works in single precision about the first centre, so scale the coordinates to about 1. A
    point's result depends on that point and the centres alone. Ties go to the first centre.
    """
    dimension, count = columns.shape
    padded = (dimension + 3) // 4 * 4
    sites = np.zeros((len(centers), padded), np.float32)
    for site in range(len(centers)):
        for axis in range(dimension):
            sites[site, axis] = centers[site, axis] - centers[0, axis]
    room = (count + TILE - 1) // TILE * TILE
    labels = np.zeros(room, np.int32)
    best, second = np.full(room, np.inf, np.float32), np.full(room, np.inf, np.float32)
    tile, squares = np.zeros((padded, TILE), np.float32), np.empty(TILE, np.float32)
    for start in range(0, count if len(centers) else 0, TILE):
        for axis in range(dimension):
            values, origin = columns[axis, start : start + TILE], centers[0, axis]
            for row in range(len(values)):
                tile[axis, row] = values[row] - origin
        owner, least, runner_up = labels[start:], best[start:], second[start:]
        for site in range(len(sites)):
            for row in range(TILE):
                squares[row] = 0
            for group in range(padded // 4):
                axis = 4 * group
                a, b = sites[site, axis], sites[site, axis + 1]
                c, d = sites[site, axis + 2], sites[site, axis + 3]
                for row in range(TILE):
                    p, q = tile[axis, row] - a, tile[axis + 1, row] - b
                    r, s = tile[axis + 2, row] - c, tile[axis + 3, row] - d
                    squares[row] += (p * p + q * q) + (r * r + s * s)
            for row in range(TILE):
                square, so_far, other = squares[row], least[row], runner_up[row]
                closer = square < so_far
                loser = so_far if closer else square
                owner[row] = np.int32(site) if closer else owner[row]
                least[row] = square if closer else so_far
                runner_up[row] = loser if loser < other else other
    return labels[:count], best[:count], second[:count]


def nearest_precisely(rows: Floats, centers: Floats) -> Ints:
    """Each (n, d) row's nearest centre, in double precision. Of equal centres it is the first.

    scikit-learn's function for this runs on OpenMP, which hangs in a worker forked after its use.
    """
    origin, firsts = centers.mean(axis=0), np.sort(np.unique(centers, return_index=True, axis=0)[1])
    targets = centers[firsts] - origin
    halves, length = (targets**2).sum(axis=1) / 2, max(PAIRS // max(centers.shape), TILE)
    labels = np.empty(len(rows), np.int64)

    def label(block: int) -> None:
        part = slice(block * length, (block + 1) * length)
        scores = (rows[part] - origin) @ targets.T
        np.subtract(halves, scores, out=scores).argmin(axis=1, out=labels[part])

    with one_blas_thread():
        in_threads(label, -(-len(rows) // length))
    return firsts[labels]


def snapped(centers: Floats) -> Floats:
    """With any centre that rounding could mistake for an earlier one made equal to that one."""
    centers, offsets = centers.copy(), centers - centers[0]
    limit = (RESOLUTION * np.abs(offsets).max()) ** 2
    # Along any one direction such centres are as close, so few pairs need comparing.
    along = offsets @ np.cos(np.arange(centers.shape[1])) / np.sqrt(centers.shape[1])
    for at in range(1, len(centers)):
        near = np.flatnonzero((along[:at] - along[at]) ** 2 <= limit)
        for same in near[((centers[near] - centers[at]) ** 2).sum(axis=1) <= limit][:1]:
            centers[at] = centers[same]
    return centers


def as_columns(points: Floats) -> Floats:
    """(n, d) points in the (d, n) layout that the kernels read."""
    return np.array(points.T, dtype=np.float64, order="C")
