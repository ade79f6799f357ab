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
    """A coreset of people's exact points. It is not private, and cannot be saved as a release.

    Attributes
    ----------
    exact_points : ndarray of shape (n_cells, n_columns)
        One of the input points from each occupied cell.
    exact_weights : ndarray of shape (n_cells,)
        The exact number of input points in each cell.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(2000, 2))
    >>> int(po.rings.nonprivate_coreset(points, 3, gamma=0.5).exact_weights.sum())
    2000
    """

    exact_points: Floats
    exact_weights: Floats

    def __repr__(self) -> str:
        return f"<NOT PRIVATE: a coreset of {len(self.exact_weights):,} exact points>"


@dataclass(frozen=True, repr=False, eq=False)
class NonPrivateFlats:
    """Flats through people's exact points. They are not private, and cannot be saved as a release.

    A j-flat is a point if j is 0, a line if j is 1, a plane if j is 2, and so on.

    Attributes
    ----------
    exact_points : ndarray of shape (n_flats, n_columns)
        An input point on each flat.
    directions : ndarray of shape (n_flats, j, n_columns)
        Each flat's orthonormal directions.

    Examples
    --------
    >>> lines = po.rings.nonprivate_bicriteria([[0, 0], [1, 0]], 1, j=1)
    >>> lines.distances([[5, 3]]).round(6).tolist()
    [3.0]
    """

    exact_points: Floats
    directions: Floats

    def distances(self, points: ArrayLike) -> Floats:
        """Return the distance from each point to the nearest flat.

        Parameters
        ----------
        points : array-like of shape (n_points, n_columns)
            The points to measure from.

        Returns
        -------
        ndarray of shape (n_points,)
            The Euclidean distances.
        """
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
    """Build Har-Peled and Mazumdar's coreset, as a baseline that is not private.

    It lays rings of cells around an approximate k-median solution, and keeps one input point from
    each occupied cell.

    Parameters
    ----------
    points : array-like of shape (n_points, n_columns)
        The points, in up to three dimensions.
    k : int
        The number of sites that the coreset is designed for.
    gamma : float
        A cell's width divided by its distance from its centre, from 0.01 to 1.
    seed : int, optional
        Fixes the random search for the centres.

    Returns
    -------
    NonPrivateCoreset
        People's exact points, with exact weights.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(2000, 2))
    >>> len(po.rings.nonprivate_coreset(points, 3, gamma=0.5).exact_points) < 1000
    True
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
    """Fit many points, lines or planes to the data, as a baseline that is not private.

    It returns more than k flats, and aims at a constant times the cost of the best k. Each round
    draws flats through j + 1 random points that remain, and discards the closer half of the points.

    Parameters
    ----------
    points : array-like of shape (n_points, n_columns)
        The points.
    k : int
        The number of flats to compete with.
    j : int, default 0
        The dimension of a flat: 0 for points, 1 for lines, and so on. A round tries
        (8k)^(j + 1) × ⌈ln 100k⌉ flats, so k and j must be :doc:`small </methods/rings>`.
    seed : int, optional
        Fixes the random draws.

    Returns
    -------
    NonPrivateFlats
        Flats that pass through people's exact points.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(2000, 2))
    >>> po.rings.nonprivate_bicriteria(points, 1, j=1).directions.shape[1:]
    (1, 2)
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
