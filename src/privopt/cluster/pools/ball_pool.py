"""A pool above three dimensions, in which each point stands for a ball of people.

The parts' own intervals rest on a model there, and so do these. The parts' errors of place are
taken to agree, so only their noise cancels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from privopt.cluster.pools.pool import DRAWS, Pool, Simulated
from privopt.cluster.summaries.balls import Balls
from privopt.cluster.summaries.cells import Cells
from privopt.data.shapes import Area
from privopt.numerics.arrays import Floats, Singles
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question
from privopt.siting.summary import Shape, Summary

# A point that may hold people, for all the noise shows, counts as this many deviations of them.
UNSEEN = 0.1
# People who are moved to their group's mean may be misplaced by this part of the way.
GROUPING_SLACK = 0.1


def power_of(question: Question) -> int:
    """The power of a length that the answer is. It is 0 for a share of the people."""
    return question.power if question.radius is None else 0


@dataclass(frozen=True, repr=False, eq=False)
class BallPool(Pool):
    """counts, noise: (p,) each point's signed people, and (p, DRAWS) simulations of their noise.

    slacks: (p,) how far they may all be misplaced in the same way, which never cancels.
    margins: (p, 3) what the balls do not explain of a part's own intervals, in people times a
        share, a distance and a squared distance.
    """

    counts: Annotated[Floats, Shape("p")]
    noise: Annotated[Singles, Shape("p", DRAWS)]
    slacks: Annotated[Floats, Shape("p", signed=False)]
    margins: Annotated[Floats, Shape("p", 3, signed=False)]

    @cached_property
    def cells(self) -> Cells:
        balls = Balls.around(self.domain, self._scattered, self.slacks)
        return balls.cells(
            self.counts, Simulated(self.noise[:, None], bool(self.laplace)), self.weights
        )

    def estimate(self, question: Question) -> Estimate:
        value, low, high = self.cells.mean(self._value(question), self.cells.boxes.bounds(question))
        if question.is_tie:
            return Estimate(value, low, high)
        margin = float(self.margins[:, power_of(question)].sum() / self.weights.sum())
        least, most = question.score_range()
        low, high = max(low - margin, least), min(high + margin, most)
        return Estimate(value, min(low, value), max(high, value))

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        """The counts were scaled to a noisy total, whose error each load shares."""
        (low, high), (people, fewest, most) = super().load_ends(sites, loads), self.count()
        margin = self.margins[:, 0].sum()
        low, high = (low - margin) * fewest / people, (high + margin) * most / people
        return np.maximum(low, 0), np.minimum(high, np.maximum(most, loads))

    def origin_mean(self, value: float, scores: Floats, counted: Floats) -> Estimate:
        """The `margins` say nothing of travel costs, so there is no interval."""
        return Summary.origin_mean(self, value, scores, counted)

    def origin_total(self, value: float, shares: Floats) -> Estimate:
        return Summary.origin_total(self, value, shares)

    def within(self, area: Area) -> Summary:
        return Summary.within(self, area)

    def reduced(self, part: float = 1.0) -> Self:
        unseen = UNSEEN * np.sqrt((self.noise.astype(np.float64) ** 2).mean(axis=1))
        if (groups := self._grouped(part, unseen)) is None:
            return self
        # By the counts, since a histogram's wide outer shells have people but no weight.
        add, masses = groups.add, np.abs(self.counts) + unseen + 1e-100
        squares = add @ (masses * self.slacks**2) / (add @ masses)
        return replace(
            self,
            **groups.arrays,
            counts=add @ self.counts,
            noise=(add @ self.noise).astype(np.float32),
            slacks=np.sqrt(squares + GROUPING_SLACK**2 * groups.lost),
            margins=add @ self.margins,
        )
