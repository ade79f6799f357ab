"""What each round asks about: a tree's cells or, above three dimensions, those of Lloyd steps."""

from dataclasses import replace

import numpy as np

from privopt.cluster.local.messages import (
    DISTANCE_CLIP,
    LEAST_RADIUS,
    OFFSET_CLIP,
    CellQuery,
    OffsetQuery,
)
from privopt.cluster.local.tally import ReportCounts
from privopt.cluster.partition.adaptive import AdaptivePartition, Detail
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy

# The most leaves in each round, and the power of their size by which they even out people.
STAGES = ((64, 0), (96, 1), (160, 2), (256, 2), (512, 2), (1024, 1))
DETAIL = Detail(leaves=1000, points=10_000, power=1)
CELLS = 48
# A cell is split only so far that noise moves each piece's mean by this many radii.
TOLERATED_NOISE = 0.4
# Pieces start this many radii from their parent's centre.
NUDGE = 0.05
# A cell with fewer people than this many deviations is taken to be empty.
FEWEST_TO_KEEP = 3.0
# Clipped reports cannot bound a cell's tail, so intervals allow for these shares of its people at
# up to these many radii. benchmarks/local.py measures the cover that they give.
SHELL_SHARES = np.array([0.85, 0.13, 0.02])
SHELL_RADII = np.array([1.5, 3.0, 9.0])


class LeafSearch:
    # The part of the people who are asked in each round.
    PARTS = (0.06, 0.08, 0.11, 0.15, 0.2, 0.4)

    def __init__(self, domain: Domain, people: int, rng: np.random.Generator) -> None:
        self._people = people
        self._partition = AdaptivePartition(domain, Noisy(np.array([float(people)]), people))

    def plan(self, number: int, deviation: float) -> CellQuery:
        """The query for a round in which a count of people will have about this noise."""
        self._partition.plan(*STAGES[number], max(deviation, 1.0))
        return CellQuery(self._partition.layout, self._partition.planned("depth"))

    def observe(self, tally: ReportCounts) -> None:
        shares, deviations = tally.shares(self._people)
        counts, deviations = self._people * shares, self._people * deviations
        self._partition.observe_total(Noisy(self._people - counts[-1:], deviations[-1]))
        # Fuller leaves are noisier, so the one figure for all is an average over people.
        weights = np.maximum(counts[:-1], deviations[:-1])
        deviation = np.sqrt(np.average(deviations[:-1] ** 2, weights=weights))
        self._partition.observe(Noisy(counts[:-1], deviation))
        self._deviations = deviations[:-1]

    def summary(self) -> TreeSummary:
        return replace(self._partition.summary(DETAIL), count_deviations=self._deviations)


class CenterSearch:
    """Cells in unit coordinates. A radius is the root mean square distance from the centre."""

    # The part of the people who are asked in each round.
    PARTS = (0.03, 0.12, 0.15, 0.17, 0.2, 0.33)

    def __init__(self, domain: Domain, people: int, rng: np.random.Generator) -> None:
        self._domain, self._people, self._rng = domain, people, rng
        self._centers = np.zeros((1, domain.dimension))
        self._radii = np.array([domain.unit_radius / DISTANCE_CLIP])
        self._counts = np.array([float(people)])
        self._deviations = self._counts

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

    def observe(self, tally: ReportCounts) -> None:
        query, split = self._query, len(self._query.directions)
        heard = tally.reports.sum()
        along, distant = tally.reports[:split].sum(), tally.reports[split:].sum()
        if not along or not distant:
            return
        shares, deviations = tally.shares(self._people)
        usable = max(1 - shares[-1], deviations[-1])
        # A cell's people are its two items: those who said no, and those who said yes.
        shares = shares[:-1:2] + shares[1::2]
        deviations = np.hypot(deviations[:-1:2], deviations[1::2])
        kept = (shares >= FEWEST_TO_KEEP * deviations) | (shares == shares.max())
        shares, deviations = np.maximum(shares, deviations)[kept], deviations[kept]
        counts, radii = tally.counts(), query.radii[kept]
        net_yes = (counts[:, 1::2] - counts[:, :-1:2])[:, kept]
        # The variance that one report adds to a cell's mean answer, a no being -1 and a yes 1.
        variances = (heard * deviations**2 + shares) / shares**2

        shifts = OFFSET_CLIP * net_yes[:split].T @ query.directions / (along * shares[:, None])
        noise = OFFSET_CLIP**2 * self._domain.dimension * variances / along
        lengths = (shifts**2).sum(axis=1)
        shrinkage = 1 - noise / np.maximum(lengths, noise)  # James-Stein, towards staying put.
        yes = (1 + net_yes[split:].sum(axis=0) / (distant * shares)) / 2
        squares = DISTANCE_CLIP**2 * np.minimum(yes, 1) - shrinkage**2 * lengths
        standard_error = DISTANCE_CLIP**2 * np.sqrt(variances / distant) / 2
        squares = np.maximum(squares, np.minimum(standard_error + shrinkage * noise, 1))

        self._centers = self._inside(query.centers[kept] + shifts * (shrinkage * radii)[:, None])
        self._radii = np.clip(radii * np.sqrt(squares), LEAST_RADIUS, 2 * self._domain.unit_radius)
        # The people of dropped cells are shared among the rest.
        self._counts = shares * (usable * self._people / shares.sum())
        self._deviations = deviations * self._people

    def summary(self) -> HistogramSummary:
        """Each cell is a few shells about its centre. The first has its weight and its noise."""
        first = np.arange(len(SHELL_RADII)) == 0
        reaches = np.minimum(np.outer(SHELL_RADII, self._radii), 2 * self._domain.unit_radius)
        return HistogramSummary.from_cells(
            self._domain,
            np.tile(self._centers, (len(first), 1)),
            np.outer(SHELL_SHARES, self._counts).ravel(),
            np.outer(first, self._deviations).ravel(),
            reaches.ravel(),
            spreads=np.tile(self._radii, len(first)),
            weights=np.outer(first, self._counts).ravel(),
        )

    def _inside(self, unit: Floats) -> Floats:
        domain = self._domain
        inside = (domain.nearest_inside(domain.from_unit(unit)) - domain.center) * domain.scale
        return np.ascontiguousarray(inside)
