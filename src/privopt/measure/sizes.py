"""Counting the people who are nearest each of some public centres.

Neighbours: one person added or removed. A row's centre depends on that row and the public centres
alone, so the counts are a Histogram, whose sensitivity is UNIT in L1 and L2. They cost one share.
"""

from dataclasses import dataclass

from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.data.sources.source import Chunk
from privopt.measure.statistic import Histogram
from privopt.measure.views import nearest_sites
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.nearest import nearest


@dataclass(frozen=True, eq=False)
class ClusterSizes(Histogram):
    """(k, d) `centers` are in user coordinates, and inside the domain.

    Each row is compared with every centre. The quicker `labeller` rounds, which can move a clump of
    equal rows, such as a stock phrase, to another cluster than `predict` gives it.
    """

    domain: Domain
    centers: Floats

    @property
    def shape(self) -> tuple[int]:
        return (len(self.centers),)

    def cells(self, chunk: Chunk) -> Labels | Ints:
        domain = self.domain
        if isinstance(domain, Region):  # Its unit coordinates distort distances.
            return nearest_sites(domain, domain.from_unit(chunk.rows), self.centers)
        return nearest(chunk.columns, (self.centers - domain.center) * domain.scale)[0]
