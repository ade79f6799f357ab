"""The two kinds of space in which local search runs: a domain's own, and a table of distances."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from privopt.arrays import Floats, Labels, kernel
from privopt.cluster.nearest import nearest
from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.data.source import Chunk


class Metric(Protocol):
    """Distances to m public candidates. What a row gets depends on that row alone."""

    def __len__(self) -> int: ...

    def distances(self, rows: Floats) -> Floats:
        """(n, m), as shares of a public bound."""

    def nearest(self, chunk: Chunk) -> Labels: ...

    def between(self) -> Floats:
        """(m, m): entry (i, j) is the way from candidate j to candidate i, in any unit."""


@dataclass(frozen=True)
class Places:
    """(m, d) candidates in unit coordinates. Nobody is farther than `bound` from any of them."""

    points: Floats
    bound: float

    @classmethod
    def of(cls, domain: Domain, sites: Floats) -> "Places":
        """From user coordinates, which may lie outside the domain."""
        offsets = sites - domain.center
        if isinstance(domain, Region):
            offsets[:, 0] = (offsets[:, 0] + 180) % 360 - 180
        points = np.ascontiguousarray(offsets * domain.scale)
        return cls(points, domain.unit_radius + float(np.linalg.norm(points, axis=1).max()))

    def __len__(self) -> int:
        return len(self.points)

    def distances(self, rows: Floats) -> Floats:
        return _distances(rows, np.ascontiguousarray(self.points.T), 1 / self.bound)

    def nearest(self, chunk: Chunk) -> Labels:
        return nearest(chunk.columns, self.points)[0]

    def between(self) -> Floats:
        return cdist(self.points, self.points)


@dataclass(frozen=True)
class DistanceTable:
    """Each row holds its own distances, read as a point of the box from 0 to the bound."""

    candidates: int
    among: Floats | None

    def __len__(self) -> int:
        return self.candidates

    def distances(self, rows: Floats) -> Floats:
        return (rows + 1) / 2

    def nearest(self, chunk: Chunk) -> Labels:
        return chunk.rows.argmin(axis=1).astype(np.int32)

    def between(self) -> Floats:
        assert self.among is not None
        return self.among.T


@kernel
def _distances(rows: Floats, sites: Floats, factor: float) -> Floats:
    """For (n, d) rows and (d, m) sites."""
    found = np.zeros((len(rows), sites.shape[1]))
    for row in range(len(rows)):
        for axis in range(len(sites)):
            value = rows[row, axis]
            for site in range(sites.shape[1]):
                found[row, site] += (value - sites[axis, site]) ** 2
        for site in range(sites.shape[1]):
            found[row, site] = np.sqrt(found[row, site]) * factor
    return found
