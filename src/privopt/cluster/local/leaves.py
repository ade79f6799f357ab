"""Up to three dimensions: the default builder's tree, grown from a new sample in each round."""

import numpy as np

from privopt.cluster.local.queries import CellQuery
from privopt.cluster.local.tally import ReportCounts
from privopt.cluster.partition.adaptive import Atlas, Detail
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.domains import Domain
from privopt.numerics.estimate import Noisy

# The most leaves in each round, and the power of their size by which they even out people.
STAGES = ((64, 0), (96, 1), (160, 2), (256, 2), (512, 2), (1024, 1))
DETAIL = Detail(leaves=1000, points=10_000, power=1)
# With fewer people than this many deviations, whole clusters hide within a leaf, and the tree's
# own intervals would be too narrow.
FEWEST_PEOPLE = 100


class LeafSearch:
    # The part of the people who are asked in each round.
    PARTS = (0.06, 0.08, 0.11, 0.15, 0.2, 0.4)

    def __init__(self, domain: Domain, people: int, rng: np.random.Generator) -> None:
        self._people = people
        self._atlas = Atlas(domain, Noisy(np.array([float(people)]), people))

    def plan(self, number: int, deviation: float) -> CellQuery:
        """The query for a round in which a count of people will have about this noise."""
        self._atlas.plan(*STAGES[number], max(deviation, 1.0))
        return CellQuery(self._atlas.layout, self._atlas.planned("depth"))

    def observe(self, tally: ReportCounts) -> None:
        shares, deviations = tally.shares(self._people)
        counts, deviations = self._people * shares, self._people * deviations
        self._atlas.observe_total(Noisy(self._people - counts[-1:], deviations[-1]))
        # Fuller leaves are noisier, so the one figure for all is an average over people.
        weights = np.maximum(counts[:-1], deviations[:-1])
        deviation = np.sqrt(np.average(deviations[:-1] ** 2, weights=weights))
        self._atlas.observe(Noisy(counts[:-1], deviation))

    def summary(self) -> TreeSummary | HistogramSummary:
        tree = self._atlas.summary(DETAIL)
        plenty = tree.weights.sum() >= FEWEST_PEOPLE * tree.deviations[0]
        return tree if plenty else _with_worst_case_intervals(tree)


def _with_worst_case_intervals(tree: TreeSummary) -> HistogramSummary:
    """The same weighted points. Each stands for an equal part of its leaf, anywhere in it."""
    leaves, points = tree.leaves, tree.points
    parts = 1 / np.bincount(leaves)[leaves]
    corners = np.maximum(points - tree.lower[leaves], tree.upper[leaves] - points)
    return HistogramSummary.from_cells(
        tree.domain,
        points,
        tree.counts[leaves] * parts,
        tree.deviations[0] * np.sqrt(parts),
        np.linalg.norm(corners, axis=1),
        total=(tree.weights.sum(), tree.deviations[1]),
        weights=tree.weights,
    )
