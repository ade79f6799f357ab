"""Rounds of measurement: divide the crowd into cells, measure the people in them, correct it."""

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.cells import measure_cells
from privopt.cluster.solver import Effort, solve_sites
from privopt.cluster.voronoi.correction import clipped_means, corrected
from privopt.cluster.voronoi.crowd import first_crowd
from privopt.cluster.voronoi.frame import find_frame
from privopt.cluster.voronoi.strays import Strays
from privopt.cluster.voronoi.tuning import O
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter


class Survey:
    """All that has been learned of the people so far. Only noisy values are kept."""

    def __init__(self, source: Source, meter: Meter, census: Census, particles: int) -> None:
        self._source, self._meter, self._particles = source, meter, particles
        self.people = max(census.people, census.deviation)
        self.frame = find_frame(source, meter, self.people)
        self.crowd = first_crowd(self.frame, self.people, particles, meter.public_rng)
        self._strays = Strays(self.frame, source.domain.unit_radius)
        self.surprise = 0.3
        self.sites = np.empty((0, source.domain.dimension))

    def clarity(self, people: Floats | float, share: float) -> Floats:
        """A cell's size over the error in its mean, for a cell of this many people."""
        blur = self._meter.deviation(share) * self.frame.stretch
        return np.asarray(people) / (blur * np.sqrt(self.frame.effective_dimension))

    def divide(self, cells: int, effort: Effort, power: int = 2) -> None:
        """Regroup the crowd around the best sites for it, starting from the last ones."""
        crowd = self.crowd
        sites = solve_sites(
            crowd.sketched_particles,
            crowd.weights,
            cells,
            power=power,
            rng=self._meter.public_rng,
            effort=effort,
            start=crowd.sketch(self.sites) if len(self.sites) <= cells else None,
        )
        self.crowd = crowd.regrouped(sites)

    def measure(self, share: float, widen: float = 1.0, power: int = 2) -> None:
        crowd, frame, rng = self.crowd, self.frame, self._meter.public_rng
        variances = np.maximum(crowd.mean(crowd.squares), 1e-12 * frame.variances.sum())
        sizes = np.sqrt(variances)
        # Lengths vary less in many dimensions. Clipping eases as noise falls.
        variety = min(1, np.sqrt(6 / frame.effective_dimension))
        ease = O.g1 * np.log2(np.maximum(self.clarity(crowd.counts, share) / 3, 1))
        radii = sizes * widen * (O.g0 + O.gd * (1 - variety) + ease * variety)
        radii *= np.sqrt(1 + O.gs * np.clip(self.surprise, 0, 1))
        typical = np.sqrt(np.average(variances, weights=crowd.counts))
        cells = measure_cells(
            self._source,
            self._meter,
            np.vstack([frame.to_unit(crowd.centers), frame.origin]),
            np.append(radii, self._strays.radius) * frame.stretch,
            share,
            what="counts and sums in Voronoi cells",
            count_part=O.cnt,
            reaches=O.reach * np.maximum(sizes, typical),
        )
        correction = corrected(crowd, cells.without_last(), radii, frame)
        self.surprise, self.sites = correction.surprise, correction.crowd.centers.copy()
        if power == 1:
            predicted, response = clipped_means(crowd, radii, frame)
            self.sites[:, : crowd.leading] += predicted / response[:, None]
        self.crowd = correction.crowd.resampled(self._particles, rng)
        if (group := self._strays.group(cells, rng)) is not None:
            self.crowd = self.crowd.joined(group)
