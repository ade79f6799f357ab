"""Baselines that are NOT PRIVATE: their results are made of people's exact points.

They take plain arrays, and their results have no statement and cannot be saved as releases.
"""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from privopt.cluster.builders.rings.geometry import (
    check_gamma,
    lengths,
    offsets_from_nearest,
    ring_cells,
)
from privopt.data.domains import FEW_DIMENSIONS, public_numbers
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.numerics.nearest import as_columns
from privopt.siting.search.problem import check_site_count

ROUGH = Effort(restarts=1, swaps=2, tolerance=1e-3)
# The chance that a round's random net misses one of k given sets, each of 1/(8k) of the points.
MISS = 0.01
# The most products of a coordinate of a point and one of a flat, for one round.
MOST_WORK = 5 * 10**9
MOST_VALUES = 2**24
BLOCK_VALUES = 2**20


@dataclass(frozen=True, repr=False, eq=False)
class NonPrivateCoreset:
    """(m, d) of the input's own points, and the (m,) exact numbers that they stand for."""

    exact_points: Floats
    exact_weights: Floats

    def __repr__(self) -> str:
        return f"<NOT PRIVATE: a coreset of {len(self.exact_weights):,} exact points>"


@dataclass(frozen=True, repr=False, eq=False)
class NonPrivateFlats:
    """m flats, each through one of the (m, d) `exact_points` along its (m, j, d) `directions`.

    A flat's directions are orthonormal. With j = 0 the flats are the points.
    """

    exact_points: Floats
    directions: Floats

    def distances(self, points: ArrayLike) -> Floats:
        """From each of (n, d) points to the nearest flat."""
        rows, (count, j, dimension) = _rows(points), self.directions.shape
        if rows.shape[1] != dimension:
            raise InputError(f"points must have {dimension} columns, as the flats have.")
        if not j:
            return KDTree(self.exact_points).query(rows)[0]
        middle = self.exact_points.mean(axis=0)
        origins, least = self.exact_points - middle, []
        starts = np.einsum("mjd,md->jm", self.directions, origins)
        for block in np.array_split(rows - middle, len(rows) * count // BLOCK_VALUES + 1):
            squares = cdist(block, origins, "sqeuclidean")
            for start, direction in zip(starts, self.directions.swapaxes(0, 1), strict=True):
                squares -= (block @ direction.T - start) ** 2
            least.append(squares.min(axis=1))
        return np.sqrt(np.maximum(np.concatenate(least), 0))

    def __repr__(self) -> str:
        count, j, _ = self.directions.shape
        return f"<NOT PRIVATE: {count:,} {j}-flats through exact points>"


def nonprivate_coreset(
    points: ArrayLike, k: int, *, gamma: float, seed: int | None = None
) -> NonPrivateCoreset:
    """Har-Peled and Mazumdar's coreset: one input point from each occupied cell of the rings.

    The rings are around an approximate k-median. `gamma` is as for `ring_coreset`.
    """
    rows, k, gamma = _rows(points), check_site_count("k", k), check_gamma(gamma)
    if rows.shape[1] > FEW_DIMENSIONS:
        raise InputError(f"Rings take at most {FEW_DIMENSIONS} columns. Project the points first.")
    unit = rows - rows.mean(axis=0)
    unit /= np.abs(unit).max() or 1.0
    rng, columns = np.random.default_rng(seed), as_columns(unit)
    centers = solve_sites(unit, np.ones(len(unit)), k, power=1, rng=rng, effort=ROUGH)
    owners, offsets = offsets_from_nearest(columns, centers)
    cells = ring_cells(columns, owners, offsets, float(lengths(offsets).mean()) or 1.0, gamma)
    _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    return NonPrivateCoreset(rows[firsts], counts.astype(np.float64))


def nonprivate_bicriteria(
    points: ArrayLike, k: int, *, j: int = 0, seed: int | None = None
) -> NonPrivateFlats:
    """More than k flats of dimension j, which aim at a constant times the cost of the best k.

    Each round draws flats through j + 1 random survivors, and discards the closer half.
    """
    rows, k = _rows(points), check_site_count("k", k)
    dimension = rows.shape[1]
    if isinstance(j, bool) or not isinstance(j, Integral) or not 0 <= j < dimension:
        raise InputError(f"j must be a whole number from 0 to {dimension - 1}, not {j!r}.")
    draws = (8 * k) ** (int(j) + 1) * math.ceil(math.log(k / MISS))
    if j and draws * dimension * (j + 1) > min(MOST_WORK // len(rows), MOST_VALUES):
        raise InputError(
            "A round would try too many flats, over (8k)^(j + 1). Lower k or j, or use fewer rows."
        )
    rng, found = np.random.default_rng(seed), []
    while len(rows) > draws:
        flats = _spanned(rows[rng.integers(len(rows), size=(draws, j + 1))])
        found.append(flats)
        rows = rows[np.argsort(flats.distances(rows))[len(rows) // 2 :]]
    # So few are left that each can lie on a flat.
    found.append(_spanned(np.resize(rows, (math.ceil(len(rows) / (j + 1)), j + 1, dimension))))
    return NonPrivateFlats(
        np.concatenate([flats.exact_points for flats in found]),
        np.concatenate([flats.directions for flats in found]),
    )


def _spanned(corners: Floats) -> NonPrivateFlats:
    """A j-flat through each of (m, j + 1, d) sets of points, even where they span less."""
    edges = corners[:, 1:] - corners[:, :1]
    return NonPrivateFlats(corners[:, 0], np.linalg.qr(edges.swapaxes(1, 2))[0].swapaxes(1, 2))


def _rows(points: ArrayLike) -> Floats:
    rows = public_numbers("points", points)
    if rows.ndim != 2 or not rows.size:
        raise InputError("points must be an (n, d) array with at least one row and column.")
    return rows
