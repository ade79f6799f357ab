"""Questions about a placement, and their answers."""

from dataclasses import dataclass

import numpy as np

from privopt.data.domains import Ball, Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Labels
from privopt.numerics.nearest import as_columns, nearest


@dataclass(frozen=True)
class Question:
    """The mean over people of a score of their distance to the nearest site.

    The score is distance^power or, given a radius, whether the distance is within it. Given
    `rival` sites, their score is subtracted person by person. Sites are in user coordinates.
    """

    domain: Domain
    sites: Floats
    power: int = 1
    radius: float | None = None
    rival: Floats | None = None

    def score(self, distances: Floats) -> Floats:
        if self.radius is None:
            return distances**self.power
        return (distances <= self.radius).astype(np.float64)

    def scores(self, embedded: Floats) -> Floats:
        """What a person at each of the (n, d) embedded points would add."""
        scores = self.score(assign(self.domain, embedded, self.sites)[1])
        if self.rival is not None:
            scores -= self.score(assign(self.domain, embedded, self.rival)[1])
        return scores

    def score_range(self) -> tuple[float, float]:
        """The least and the most that anybody in the domain could add, and so too any mean."""

        def most(sites: Floats) -> float:
            return farthest(self.domain, sites) ** self.power if self.radius is None else 1.0

        return 0.0 if self.rival is None else -most(self.rival), most(self.sites)

    @property
    def is_tie(self) -> bool:
        """Whether the rival is the very same list, so that the difference is exactly 0."""
        return self.rival is not None and np.array_equal(self.sites, self.rival)


def farthest(domain: Domain, sites: Floats) -> float:
    """Nobody in the domain is farther than this from the nearest of the sites."""
    if isinstance(domain, Region):
        return float(domain.distance(np.array(np.inf)))
    offsets = np.abs(sites - domain.center)
    if isinstance(domain, Ball):
        return float(np.linalg.norm(offsets, axis=1).min() + domain.radius)
    return float(np.linalg.norm(offsets + domain.half_widths / domain.scale, axis=1).min())


def assign(domain: Domain, embedded: Floats, sites: Floats) -> tuple[Labels, Floats]:
    """Each embedded point's nearest site, and the domain's distance to it."""
    targets = domain.embed(sites)
    columns = as_columns(embedded)
    # The search is in single precision, so the origin should be among the bulk of the points.
    origin = np.median(embedded[:: len(embedded) // 32 + 1], axis=0)
    columns -= origin[:, None]
    size = float(np.abs(columns).max()) or 1.0
    labels = nearest(columns / size, np.ascontiguousarray((targets - origin) / size))[0]
    gaps = embedded - targets.take(labels, axis=0)
    return labels, domain.distance(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)))
