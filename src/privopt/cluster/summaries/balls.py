"""Cells that are balls, in any dimension. The triangle inequality bounds their people's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from privopt.cluster.summaries.boxes import Bounds, Boxes, Reach
from privopt.cluster.summaries.cells import Cells, Noise
from privopt.data.domains import Domain
from privopt.data.region import KM_PER_UNIT, Region
from privopt.numerics.arrays import Floats
from privopt.siting.cost_query import Question, assign, farthest

# No degree of latitude is shorter than this, nor one of longitude than this times the cosine.
LEAST_KM_PER_DEGREE = 110.0


@dataclass(frozen=True, repr=False, eq=False)
class Balls(Boxes):
    """(m, e) embedded `centers` and (m,) radii `lengths`, with the boxes around the balls."""

    centers: Floats
    lengths: Floats

    @classmethod
    def around(cls, domain: Domain, centers: Floats, lengths: Floats) -> Self:
        return cls(domain, *bounding_boxes(domain, centers, lengths), centers, lengths)

    def cells(self, counts: Floats, noise: Noise, people: Floats) -> Cells:
        """They have no offsets."""
        located = np.zeros(len(counts), np.bool_)
        return Cells.everywhere(self, counts[:, None], noise, located, people)

    @cached_property
    def radii(self) -> Floats:
        gaps = np.linalg.norm(self.domain.embed(self.middles) - self.centers, axis=1)
        corners = Boxes(self.domain, self.lower, self.upper).radii
        return np.minimum(self.lengths + self.domain.distance(gaps), corners)

    def reach(self, sites: Floats) -> Reach:
        """In the domain's own distance."""
        domain, lengths = self.domain, self.lengths
        own = assign(domain, self.centers, sites)[1]
        near, far, members = np.maximum(own - lengths, 0), own + lengths, []
        for site in domain.embed(sites):
            distances = domain.distance(np.linalg.norm(self.centers - site, axis=1))
            members.append(np.flatnonzero(distances <= (far + lengths) * (1 + 1e-9)))
        labels = np.repeat(np.arange(len(sites)), [len(balls) for balls in members])
        order = (balls := np.concatenate(members)).argsort(kind="stable")
        return Reach(near, far, near, far, np.empty((len(own), 0)), balls[order], labels[order])

    def bounds(self, question: Question) -> Bounds:
        ends = _score_ends(question, self.centers, self.lengths)
        return Bounds.constant(np.minimum(*ends), np.maximum(*ends), 0)


def bounding_boxes(domain: Domain, centers: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """The unit corners of boxes that hold all of each ball that is in the domain."""
    # Moved ashore, a centre would no longer be at least as near to everybody.
    domain = domain.rectangle if isinstance(domain, Region) else domain
    points, limits = domain.nearest_inside(domain.unembed(centers)), domain.half_widths
    middles, halves = domain.to_unit(points), lengths[:, None] * domain.scale
    if isinstance(domain, Region):
        degrees = lengths * KM_PER_UNIT[domain.length_unit] / LEAST_KM_PER_DEGREE
        narrowest = np.cos(np.radians(np.minimum(np.abs(points[:, 1]) + degrees, 90)))
        halves = np.column_stack([degrees / narrowest, degrees]) * domain.scale
        # A ball may hold a pole, or reach round the Earth to the region's other side.
        wraps = np.abs(middles[:, 0]) + halves[:, 0] + limits[0] >= 360 * domain.scale[0]
        halves[wraps, 0] = np.inf
    return np.clip(middles - halves, -limits, limits), np.clip(middles + halves, -limits, limits)


def _score_ends(question: Question, embedded: Floats, radii: Floats) -> tuple[Floats, Floats]:
    def distances(sites: Floats) -> Floats:
        return assign(question.domain, embedded, sites)[1]

    def possible(sites: Floats, lengths: Floats) -> Floats:
        return np.minimum(lengths, farthest(question.domain, sites))

    def near(lengths: Floats) -> Floats:
        return question.score(np.maximum(lengths - radii, 0))

    def most_lost(sites: Floats, lengths: Floats, others: Floats, other_lengths: Floats) -> Floats:
        """The most that a score can worsen by when `sites` take the place of `others`.

        Only people whose nearest site goes can lose, and by no more than the way to its stand-in.
        """
        sign = 1 if question.radius is None else -1
        longest = possible(sites, lengths + radii)
        far = question.score(longest)
        gaps = assign(question.domain, question.domain.embed(others), sites)[1]
        lost = sign * (far - near(other_lengths))
        if not gaps.any():
            return np.minimum(lost, 0)
        lost = np.minimum(lost, np.maximum(sign * (far - near(distances(others[gaps > 0]))), 0))
        if question.radius is None:
            return np.minimum(lost, far - near(longest + radii - gaps.max()))
        return lost

    own = distances(question.sites)
    if question.rival is None:
        return near(own), question.score(possible(question.sites, own + radii))
    rival = distances(question.rival)
    lost = most_lost(question.sites, own, question.rival, rival)
    gained = most_lost(question.rival, rival, question.sites, own)
    return (-gained, lost) if question.radius is None else (-lost, gained)
