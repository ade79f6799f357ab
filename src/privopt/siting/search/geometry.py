"""Distances and moves between embedded points, on the sphere where the domain is a Region."""

import numpy as np

from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Ints, Labels

WEISZFELD_STEPS = 3


def distances(domain: Domain, sites: Floats, points: Floats) -> Floats:
    """The (sites, points) table of the domain's distances."""
    origin = points.mean(axis=0)
    sites, points = sites - origin, points - origin
    squares = (-2 * sites) @ points.T
    squares += np.einsum("ij,ij->i", sites, sites)[:, None]
    squares += np.einsum("ij,ij->i", points, points)
    return domain.distance(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def inside(domain: Domain, embedded: Floats) -> Floats:
    """The user coordinates of the nearest places in the domain."""
    return domain.nearest_inside(domain.unembed(embedded))


def moved_inside(domain: Domain, embedded: Floats) -> Floats:
    """The same places, embedded."""
    return domain.embed(inside(domain, embedded))


def main_axes(centred: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` orthonormal columns that span the rows' main spread, by subspace iteration."""
    axes = rng.standard_normal((centred.shape[1], count))
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes)).Q
    return axes


def recentre(
    domain: Domain, sites: Floats, points: Floats, shares: Floats, labels: Labels | Ints, power: int
) -> Floats:
    """Move each site towards the best place for the points labelled with it.

    A label past the last site belongs to a site that stays where it is.
    """
    order = np.argsort(labels, kind="stable")[: np.count_nonzero(labels < len(sites))]
    points, shares, labels = points[order], shares[order], labels[order]
    moving, starts = np.unique(labels.astype(np.int64), return_index=True)
    sites = sites.copy()
    for _ in range(0 if not len(order) else 1 if power == 2 else WEISZFELD_STEPS):
        offsets, lengths = _offsets(domain, sites[labels], points)
        # The floor lets a site leave a point that it stands on.
        floor = max(1e-3 * float(shares @ lengths), 1e-150)
        pulls = shares if power == 2 else shares / np.maximum(lengths, floor)
        offsets *= pulls[:, None]
        sites[moving] += np.add.reduceat(offsets, starts) / np.add.reduceat(pulls, starts)[:, None]
        sites = moved_inside(domain, sites)
    return sites


def _offsets(domain: Domain, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Vectors that set out from each start towards its end, as long as the way, and that length."""
    offsets = ends - starts
    lengths = domain.distance(np.linalg.norm(offsets, axis=1))
    if isinstance(domain, Region):
        up = starts / domain.earth_radius
        offsets -= up * np.einsum("ij,ij->i", offsets, up)[:, None]
        offsets *= (lengths / np.maximum(np.linalg.norm(offsets, axis=1), 1e-9))[:, None]
    return offsets, lengths
