"""The spaces in which local search runs: a Box or Ball, the Earth, and a table of distances."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from privopt.data.domains import EDGE_TOLERANCE, Box, Domain
from privopt.data.region import Region
from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Histogram
from privopt.numerics.arrays import Bytes, Floats, Labels
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import as_columns, nearest


class SiteMetric(Histogram):
    """Distances to m public candidates. What a row gets depends on that row alone.

    As a histogram it counts people by their nearest candidate. One more cell holds those beyond
    the bound of every candidate, whom no choice affects.
    """

    @property
    def shape(self) -> tuple[int]:
        return (len(self) + 1,)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def distances(self, rows: Floats) -> Floats:
        """(n, m), as shares of a public bound."""

    @abstractmethod
    def between(self) -> Floats:
        """(m, m): entry (i, j) is the way from candidate j to candidate i, in any unit."""


@dataclass(frozen=True)
class FlatPlaces(SiteMetric):
    """(m, d) candidates in unit coordinates. Nobody is farther than `bound` from any of them."""

    points: Floats
    bound: float

    @classmethod
    def of(cls, domain: Domain, sites: Floats) -> "FlatPlaces":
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

    def cells(self, chunk: Chunk) -> Labels:
        return nearest(chunk.columns, self.points)[0]

    def between(self) -> Floats:
        return cdist(self.points, self.points)


@dataclass(frozen=True)
class EarthPlaces(SiteMetric):
    """(m, 3) candidates on the unit sphere. A flat map would mislead in a large region."""

    region: Region
    points: Floats

    @classmethod
    def of(cls, region: Region, sites: Floats) -> "EarthPlaces":
        return cls(region, _on_sphere(np.ascontiguousarray(sites)))

    def __len__(self) -> int:
        return len(self.points)

    def distances(self, rows: Floats) -> Floats:
        return _arcs(_distances(self._embedded(rows), as_columns(self.points), 1.0))

    def cells(self, chunk: Chunk) -> Labels:
        return nearest(as_columns(self._embedded(chunk.rows)), self.points)[0]

    def between(self) -> Floats:
        return _arcs(cdist(self.points, self.points))

    def _embedded(self, rows: Floats) -> Floats:
        return _on_sphere(self.region.from_unit(rows))


class DistanceBox(Box):
    """A row of distances from 0 to the bound. An infinite one, for no route, is the bound."""

    clips_on_purpose = True

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        return super().clean(np.where(rows == np.inf, self.upper, rows))


@dataclass(frozen=True)
class DistanceTable(SiteMetric):
    """Each row holds its own distances, read as a point of a `DistanceBox`."""

    candidates: int
    among: Floats | None

    def __len__(self) -> int:
        return self.candidates

    def distances(self, rows: Floats) -> Floats:
        return (rows + 1) / 2

    def cells(self, chunk: Chunk) -> Labels:
        rows = chunk.rows
        reached = rows.min(axis=1) < 1 / EDGE_TOLERANCE
        return np.where(reached, rows.argmin(axis=1), self.candidates).astype(np.int32)

    def between(self) -> Floats:
        assert self.among is not None
        return self.among.T


@kernel
def _on_sphere(degrees: Floats) -> Floats:
    points = np.empty((len(degrees), 3))
    for row in range(len(degrees)):
        longitude, latitude = np.radians(degrees[row, 0]), np.radians(degrees[row, 1])
        points[row, 0] = np.cos(latitude) * np.cos(longitude)
        points[row, 1] = np.cos(latitude) * np.sin(longitude)
        points[row, 2] = np.sin(latitude)
    return points


@kernel
def _arcs(chords: Floats) -> Floats:
    """As shares of the way to the antipode."""
    return np.arcsin(np.minimum(chords / 2, 1.0)) * (2 / np.pi)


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
