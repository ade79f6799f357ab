"""Exponential intervals and rings around centres. Geometry alone: it adds no noise.

Around each centre, ring 0 reaches R, and ring j reaches R·gʲ. On a line g is 1 + γ, so that the two
intervals of a ring are cells as they stand. Otherwise g is 2, and a grid cuts the ring into cells.
Either way a cell is at most γ·max(R, the distance to the centre) across, so moving everybody within
their cells changes a sum of distances by at most γ·(nR + the centres' own cost).
"""

import numpy as np
from scipy.spatial import KDTree

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.nearest import nearest
from privopt.siting.objective import positive_number

# With more centres than this, a k-d tree beats comparing them all.
FEW_CENTERS = 1024
# Numbers up to this are ranked through a table, which is quicker than sorting them.
TABLE_SIZE = 2**20
LEAST_GAMMA = 0.01


def check_gamma(gamma: float) -> float:
    gamma = positive_number("gamma", gamma)
    if not LEAST_GAMMA <= gamma <= 1:
        raise InputError(f"gamma must be from {LEAST_GAMMA} to 1, such as 0.2.")
    return gamma


def offsets_from_nearest(columns: Floats, centers: Floats) -> tuple[Ints, Floats]:
    """For (d, n) points in unit coordinates: the nearest centre, and the (d, n) way from it."""
    if len(centers) > FEW_CENTERS:
        labels = KDTree(centers).query(columns.T)[1]
    else:
        labels = nearest(np.ascontiguousarray(columns), np.ascontiguousarray(centers))[0]
    return labels.astype(np.int64), columns - centers.T.take(labels, axis=1)


def lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def ring_sectors(
    owners: Ints, offsets: Floats, radius: float, growth: float = 2.0
) -> tuple[Ints, Floats]:
    """Each point's sector, which is an orthant of a ring, and each one's max(R, inner radius)."""
    rings = np.ceil(np.log(np.maximum(lengths(offsets) / radius, 1)) / np.log(growth))
    codes = owners * int(rings.max() + 1) + rings.astype(np.int64)
    for axis in offsets:
        codes = 2 * codes + (axis > 0)
    sectors = ranks(codes)
    inner = np.empty(sectors.max() + 1)
    inner[sectors] = rings
    return sectors, radius * growth ** np.maximum(inner - 1, 0)


def ring_cells(columns: Floats, owners: Ints, offsets: Floats, radius: float, gamma: float) -> Ints:
    """Each point's cell in the construction with one γ throughout."""
    dimension = len(columns)
    sectors, inner = ring_sectors(owners, offsets, radius, 1 + gamma if dimension == 1 else 2.0)
    lower, extents = bounds(columns, sectors)
    return cut(
        columns, sectors, lower, extents, np.ceil(extents * dimension**0.5 / (gamma * inner))
    )


def bounds(columns: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """The lower corner and the extents, each (d, m), of the points with each label."""
    lower = np.full((len(columns), labels.max() + 1), np.inf)
    upper = -lower
    for axis, values in enumerate(columns):
        np.minimum.at(lower[axis], labels, values)
        np.maximum.at(upper[axis], labels, values)
    return lower, upper - lower


def cut(columns: Floats, labels: Ints, lower: Floats, extents: Floats, pieces: Floats) -> Ints:
    """New labels, from cutting each label's bounds into (d, m) whole numbers of pieces."""
    counts = np.maximum(pieces, 1).astype(np.int64)
    factors = counts * (1 - 1e-9) / np.maximum(extents, 1e-200)
    codes = np.zeros(len(labels), np.int64)
    for values, start, count, factor in zip(columns, lower, counts, factors, strict=True):
        codes *= count.take(labels)
        codes += ((values - start.take(labels)) * factor.take(labels)).astype(np.int64)
    sizes = counts.prod(axis=0)
    return ranks(codes + (np.cumsum(sizes) - sizes).take(labels))


def ranks(codes: Ints) -> Ints:
    """Renumber from 0, in the same order and leaving no number out."""
    if codes.max() > TABLE_SIZE:
        return np.unique(codes, return_inverse=True)[1]
    return (np.cumsum(np.bincount(codes) > 0) - 1).take(codes)
