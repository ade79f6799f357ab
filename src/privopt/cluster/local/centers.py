"""Above three dimensions: rounds of Lloyd's algorithm, splitting cells while noise allows."""

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.local.queries import DISTANCE_CLIP, LEAST_RADIUS, OFFSET_CLIP, OffsetQuery
from privopt.cluster.local.tally import Tally
from privopt.cluster.voronoi import VoronoiSummary
from privopt.data.domains import Domain

CELLS = 48
# A cell is split only so far that noise moves each piece's mean by this many radii.
TOLERATED_NOISE = 0.7
# Pieces start this many radii from their parent's centre.
NUDGE = 0.05
# A cell with fewer people than this many deviations is taken to be empty.
FEWEST_TO_KEEP = 3.0
PARTICLES = 64
PARTICLE_AXES = 32


class CenterSearch:
    """Cells in unit coordinates. A radius is the root mean square distance from the centre."""

    PARTS = (0.03, 0.12, 0.15, 0.17, 0.2, 0.33)

    def __init__(self, domain: Domain, people: int, rng: np.random.Generator) -> None:
        self._domain, self._people, self._rng = domain, people, rng
        self._centers = np.zeros((1, domain.dimension))
        self._radii = np.array([domain.unit_radius / DISTANCE_CLIP])
        self._counts = np.array([float(people)])
        self._deviations = np.array([people, people], np.float64)
        self._seed = rng.integers(2**63)

    def plan(self, number: int, deviation: float) -> OffsetQuery:
        """The query for a round in which a count of people will have about this noise."""
        pieces = np.ones(len(self._radii), np.int64)
        if 0 < number < len(self.PARTS) - 1:
            fewest = OFFSET_CLIP * deviation * np.sqrt(2 * self._domain.dimension) / TOLERATED_NOISE
            costs = self._counts * self._radii**2
            wanted = CELLS * number / (len(self.PARTS) - 2) * costs / costs.sum()
            pieces = np.minimum(wanted, self._counts / fewest).clip(1).astype(np.int64)
        centers, radii = self._centers.repeat(pieces, axis=0), self._radii.repeat(pieces)
        nudges = self._rng.normal(size=centers.shape)
        lengths = NUDGE * radii * (pieces > 1).repeat(pieces) / np.linalg.norm(nudges, axis=1)
        signs = self._rng.choice([-1.0, 1.0], self._domain.dimension)
        self._query = OffsetQuery(centers + nudges * lengths[:, None], radii, signs)
        return self._query

    def observe(self, tally: Tally) -> None:
        query, split = self._query, len(self._query.directions)
        heard = tally.reports.sum()
        along, distant = tally.reports[:split].sum(), tally.reports[split:].sum()
        if not along or not distant:
            return
        shares, deviations = tally.shares(self._people)
        shares, deviations = (
            shares[:-1:2] + shares[1::2],
            np.hypot(deviations[:-1:2], deviations[1::2]),
        )
        kept = (shares >= FEWEST_TO_KEEP * deviations) | (shares == shares.max())
        shares, deviations = np.maximum(shares, deviations)[kept], deviations[kept]
        counts, radii = tally.counts(), query.radii[kept]
        leads = (counts[:, 1::2] - counts[:, :-1:2])[:, kept]
        # The variance that one report adds to a cell's mean answer, a no being -1 and a yes 1.
        scatter = (heard * deviations**2 + shares) / shares**2

        shifts = OFFSET_CLIP * leads[:split].T @ query.directions / (along * shares[:, None])
        noise = OFFSET_CLIP**2 * self._domain.dimension * scatter / along
        lengths = (shifts**2).sum(axis=1)
        trust = 1 - noise / np.maximum(lengths, noise)  # James-Stein, towards staying put.
        yes = (1 + leads[split:].sum(axis=0) / (distant * shares)) / 2
        squares = DISTANCE_CLIP**2 * np.minimum(yes, 1) - trust**2 * lengths
        doubt = DISTANCE_CLIP**2 * np.sqrt(scatter / distant) / 2
        squares = np.maximum(squares, np.minimum(doubt + trust * noise, 1))

        self._centers = self._inside(query.centers[kept] + shifts * (trust * radii)[:, None])
        self._radii = np.clip(radii * np.sqrt(squares), LEAST_RADIUS, 2 * self._domain.unit_radius)
        self._counts = shares * self._people
        sum_deviation = np.sqrt(noise / squares / self._domain.dimension) * self._counts
        self._deviations = np.array([deviations.mean() * self._people, sum_deviation.mean()])

    def summary(self) -> VoronoiSummary:
        """Each cell as a round cloud. Its particles come in opposite pairs, to keep the mean."""
        dimension, count = self._domain.dimension, len(self._radii)
        leading, cells = min(dimension, PARTICLE_AXES), np.arange(count).repeat(PARTICLES)
        half = np.random.default_rng(self._seed).normal(size=(count, PARTICLES // 2, leading))
        half /= np.sqrt((half**2).mean(axis=(1, 2), keepdims=True) * dimension)
        return VoronoiSummary(
            self._domain,
            centers=self._centers,
            credibility=np.ones(count),
            axes=np.eye(leading, dimension),
            cells=cells,
            offsets=np.hstack([half, -half]).reshape(-1, leading) * self._radii[cells, None],
            weights=self._counts[cells] / PARTICLES,
            spreads=self._radii[cells] ** 2 * (1 - leading / dimension),
            deviations=self._deviations,
        )

    def _inside(self, unit: Floats) -> Floats:
        domain = self._domain
        inside = (domain.nearest_inside(domain.from_unit(unit)) - domain.center) * domain.scale
        return np.ascontiguousarray(inside)
