"""Rounds of measurement: divide the model into cells, measure the people in them, correct it.

Raw data is reached only through `measure_cells`. Every centre, radius and share
comes from earlier noisy values, so the meter's adaptive composition covers them all.
"""

from dataclasses import replace

import numpy as np

from privopt.cluster.builders.voronoi.correction import corrected
from privopt.cluster.builders.voronoi.outliers import OutlierCell
from privopt.cluster.summaries.particles import TINY, first_model, reaches
from privopt.estimation.mean_and_axes import Frame
from privopt.measure.clipped_sums import Cells, balanced_count_part, measure_cells
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.numerics.nearest import as_columns, nearest

PARTICLES = 8192
# Rounds for each doubling of the signal-to-noise ratio (SNR). Under pure DP (norm 1) noise grows
# with their number itself, not with its root.
ROUNDS_PER_DOUBLING = {1: 0.6, 2: 1.7}
MAX_ROUNDS = 14
# A round has no more cells than leaves each with this SNR.
CELL_SNR = 3.0
# An innovation above this shows that groups are still being found.
FINDING = 0.03
# Cells that only explore need not be the best ones.
ROUGH = Effort(restarts=1, swaps=0, tolerance=1e-2, rough=True)
# No cell is measured as if smaller than this share of the typical one.
SMALLEST = 0.6
# A count is clear at this many standard deviations. However low the noise, it must also be nearer
# one person than none, since an emptied cell keeps a trace of weight.
CLEAR, LEAST_CLEAR = 1.8, 0.5
# A radius widens with each doubling of the SNR, up to this many. By then it clips hardly anybody,
# and a wider one would leave everybody the same slack, which hides the cell's size.
MOST_DOUBLINGS = 8
# A cell has emptied when it holds less than this share of a clear count. Reusing its centre
# pins down people at a few exact places ten times more closely.
EMPTIED = 0.3
# Groups are settled when merging any costs this many times what splitting any could gain.
SEPARATION = 8.0
# What the first model, a single Gaussian, is expected to be out by.
FIRST_INNOVATION = 0.3


def rising_shares(total: float, rounds: int, growth: float) -> list[float]:
    """Split a total, so that the last round has `growth` times the first one's share."""
    shares = growth ** np.linspace(0, 1, rounds)
    return list(shares * total / shares.sum())


class Rounds:
    """All that has been learned of the people so far. Only noisy values are kept."""

    def __init__(self, session: Session, frame: Frame, particles: int) -> None:
        self._session, self._meter, self.particles = session, session.meter, particles
        self.frame, self.people = frame, frame.people
        self.model = first_model(self.frame, self.people, particles, self._meter.public_rng)
        self._outliers = OutlierCell(self.frame, session.domain.unit_radius)
        self._centers = self.model.centers[:0]
        self._clear, self._focus = 0.0, 1.0
        self.innovation = FIRST_INNOVATION

    def snr(self, people: Floats | float, share: float) -> Floats:
        return self.frame.snr(people, self._meter.deviation(share))

    def count_for(self, k: int) -> int:
        """How many rounds k centres should have: more for clearer cells."""
        doublings = np.log2(max(float(self.snr(self.people / k, 1)), 1))
        count = round(1 + ROUNDS_PER_DOUBLING[self._meter.norm] * doublings)
        return int(np.clip(count, 2, MAX_ROUNDS))

    def affordable(self, share: float) -> int:
        """The most cells that a round with this share should have."""
        return max(2, int(self.snr(self.people, share) / CELL_SNR))

    def credibility(self) -> Floats:
        """For each cell of the model, the share of its weight that a placement should heed."""
        credibility = self.model.credibility(self._clear)
        credibility[-1] *= self._focus
        return credibility

    def settle(self, k: int) -> bool:
        """Merge the cells into k groups, if those lie so far apart that no split could pay."""
        model, rng = self.model, self._meter.public_rng
        if not 1 < k <= len(model.centers):
            return False
        credibility = self.credibility()
        counts, centers = model.counts * credibility, model.sketch(model.centers)
        sites = solve_sites(centers, counts, k, power=2, rng=rng, effort=Effort(1, 2, 1e-2))
        groups, squares, _ = nearest(as_columns(centers), sites)
        costs = np.bincount(groups, counts * (model.variances + squares), k)
        gaps = nearest(as_columns(sites), sites)[2]
        if SEPARATION * costs.max() >= (np.bincount(groups, counts, k) * gaps).min():
            return False
        self.model, self._focus = model.reweighted(credibility).regrouped(sites), 1.0
        return True

    def explore(self, cells: int) -> None:
        """Divide the model roughly. Doubtful parts of it get cells too, which puts them to test."""
        self._resample()
        self._divide(cells, ROUGH, 2)

    def place(self, k: int, effort: Effort, power: int, resample: bool = True) -> Floats:
        """Divide the credible model with care. Return at most k sites in unit coordinates."""
        if resample:
            self._resample()
        self.model = self.model.reweighted(self.credibility())
        return self.frame.to_unit(self._divide(k, effort, power))

    def measure(self, share: float, sizing: bool = False) -> Cells:
        """Spend a share on the model's cells, and correct it.

        In many dimensions the radius that is best for the centres clips everybody, and so hides
        the cells' sizes. `sizing` widens it.
        """
        model, frame = self.model, self.frame
        total = frame.variances.sum()
        typical = model.average(model.variances) + 1e-12 * total
        # A cell of very few particles says little of its size.
        variances = np.maximum(model.variances, SMALLEST**2 * typical)
        variances += total / model.sizes**2
        radii = np.sqrt(variances) * self._clipping(share, sizing)
        cells = measure_cells(
            self._session,
            np.vstack([frame.to_unit(model.centers), frame.origin]),
            np.append(radii, self._outliers.radius) * frame.stretch,
            share,
            what="counts and sums in Voronoi cells",
            count_part=balanced_count_part(len(frame.origin)),
            reaches=reaches(variances, model.counts),
        )
        correction = corrected(model, cells.without_last(), radii, frame)
        self.model, self.innovation = correction.model, correction.innovation
        self._clear = max(CLEAR * cells.count_deviation, LEAST_CLEAR)
        # The next division starts from these. An emptied cell's centre is of more use elsewhere.
        self._centers = self.model.centers[self.model.counts > EMPTIED * self._clear]
        if (group := self._outliers.group(cells, self._meter.public_rng)) is not None:
            self.model = self.model.joined(group)
            # Outliers that lie all around are worth exploring, but not yet worth a centre.
            away = float((group.centers**2).sum()) + TINY
            self._focus = away / (away + group.variances[0])
            self.innovation += float(group.weights @ group.squares / (self.people * typical))
        return cells

    def _clipping(self, share: float, sizing: bool) -> Floats:
        """Each cell's radius in cell sizes: more as noise falls, and while the model is far off."""
        # Distances within a cell vary less in many dimensions.
        variety = min(1, np.sqrt(6 / self.frame.effective_dimension))
        doublings = np.log2(np.clip(self.snr(self.model.counts, share) / 3, 1, 2**MOST_DOUBLINGS))
        usual = 0.95 + variety * (0.15 * doublings - 0.1) + sizing * 0.2 * (1 - variety)
        return usual * np.sqrt(1 + (0.5 + doublings) * min(self.innovation, 0.5))

    def _resample(self) -> None:
        """Draw the particles afresh and, if they have all their coordinates, move them inside.

        That fits people who lie on the border, as with yes-or-no columns.
        """
        domain, frame = self._session.domain, self.frame
        if self._clear:
            self.model = self.model.resampled(self.particles, self._meter.public_rng)
        model = self.model
        if model.leading == domain.dimension:
            places = model.sketched_particles @ (frame.axes / domain.scale)
            places += domain.from_unit(frame.origin)
            offsets = domain.to_unit(places) @ frame.axes.T
            offsets -= (model.centers + frame.axes @ frame.origin).take(model.cells, axis=0)
            self.model = replace(model, offsets=offsets)

    def _divide(self, count: int, effort: Effort, power: int) -> Floats:
        model = self.model
        # Beyond the leading axes the model has no shape, and a median there is the mean.
        power = power if model.spreads.mean() < 0.2 * model.squares.mean() else 2
        sketched = solve_sites(
            model.sketched_particles,
            model.weights,
            count,
            power=power,
            rng=self._meter.public_rng,
            effort=effort,
            start=model.sketch(self._centers) if len(self._centers) <= count else None,
        )
        self.model, self._focus = model.regrouped(sketched), 1.0
        sites = self.model.centers.copy()
        if len(sites) == count:
            sites[:, : model.leading] = sketched[:, : model.leading]
        return sites
