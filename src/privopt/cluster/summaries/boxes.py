"""What anybody in a box can score, as bounds that are linear in their offset from its middle.

A person in a box is at middle + Σ uⱼ × half-sideⱼ, with each offset uⱼ in [-1, 1]. A linear bound
on their score can be summed over the box's people from just their number and their summed offsets.

The straight distance to one site is convex. So it is at least any plane w · (x - site) with
|w| ≤ 1, and its excess over a plane is greatest at a corner. The distance to the nearest site is
at most that to any one site, and at least the lowest plane of the sites that may be nearest. The
two bounds are about r² / 2t apart for a box of radius r at the distance t. They are about r apart
only where the box holds a site, or where two sites' areas meet.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.siting.cost_query import Question

# Covers the rounding of floats and of a person's offsets, as a part of a box's radius.
ROUNDING = 1e-4


class Bounds(NamedTuple):
    """For m boxes: (m, 1 + d) a constant and a slope for each offset, and (m,) plain constants."""

    below: Floats
    above: Floats
    least: Floats
    most: Floats

    @classmethod
    def constant(cls, least: Floats, most: Floats, dimension: int) -> "Bounds":
        return cls(flat(least, dimension), flat(most, dimension), least, most)


def flat(constants: Floats, dimension: int) -> Floats:
    forms = np.zeros((len(constants), 1 + dimension))
    forms[:, 0] = constants
    return forms


class Reach(NamedTuple):
    """Straight distances from m boxes to their nearest sites.

    The distance is from `low` to `high`, plus `slopes` times the offsets, and from `near` to `far`.
    Box `boxes[i]` may hold somebody whose nearest site is `sites[i]`. `boxes` is sorted.
    """

    low: Floats
    high: Floats
    near: Floats
    far: Floats
    slopes: Floats
    boxes: Ints
    sites: Ints


@dataclass(frozen=True, repr=False, eq=False)
class Boxes:
    """(m, d) corners in unit coordinates."""

    domain: Domain
    lower: Floats
    upper: Floats

    @cached_property
    def middles(self) -> Floats:
        """In user coordinates. Across the antimeridian, longitudes run on past 180."""
        return (self.lower + self.upper) / 2 / self.domain.scale + self.domain.center

    @cached_property
    def halves(self) -> Floats:
        return (self.upper - self.lower) / 2 / self.domain.scale

    @cached_property
    def radii(self) -> Floats:
        """Nobody in a box is farther than this from its middle, in the domain's unit."""
        _, axes, bends = self._embedded
        return self.domain.distance(np.sqrt((axes**2).sum(axis=(1, 2))) + bends)

    @cached_property
    def _embedded(self) -> tuple[Floats, Floats, Floats]:
        """(m, e) middles, (m, d, e) half-sides at right angles, and how far a box bends away."""
        domain, halves = self.domain, self.halves
        if isinstance(domain, Region):
            axes, bends = domain.tangents(self.middles, halves)
        else:
            axes, bends = halves[:, :, None] * np.eye(domain.dimension), np.zeros(len(halves))
        bends = bends + ROUNDING * np.sqrt((axes**2).sum(axis=(1, 2)))
        return domain.embed(self.middles), axes, bends

    def reach(self, sites: Floats) -> Reach:
        targets = np.ascontiguousarray(self.domain.embed(sites), np.float64)
        return Reach(*_reach(*self._embedded, targets))

    def bounds(self, question: Question) -> Bounds:
        own = self.reach(question.sites)
        if question.rival is None:
            return self._scores(question, own)
        rival = self.reach(question.rival)
        gain = self._excess(question, question.sites, own, question.rival, rival)
        loss = self._excess(question, question.rival, rival, question.sites, own)
        return Bounds(-loss[0], gain[0], -loss[1], gain[1])

    def _scores(self, question: Question, reach: Reach) -> Bounds:
        def score(straight: Floats) -> Floats:
            return question.score(self.domain.distance(straight))

        least, most = score(reach.near), score(reach.far)
        if question.radius is not None:
            return Bounds.constant(most, least, self.domain.dimension)
        # The score is convex in the straight distance. So from near to far it lies below its
        # chord, by at most twice as much as it does half-way.
        middle = (reach.near + reach.far) / 2
        half = np.maximum((reach.far - reach.near) / 2, 1e-300)
        rate, sag = (most - least) / (2 * half), (least + most) / 2 - score(middle)
        above = np.column_stack([least + rate * (reach.high - reach.near), reach.slopes])
        above[:, 1:] *= rate[:, None]
        below = above.copy()
        below[:, 0] = least + rate * (reach.low - reach.near) - 2 * sag
        # A box that is a large part of the Earth bends too far for that to help.
        loose = above[:, 0] - below[:, 0] >= most - least
        if isinstance(self.domain, Region):
            loose |= reach.far >= 2 * self.domain.earth_radius
        below[loose], above[loose] = (flat(end[loose], len(self.lower.T)) for end in (least, most))
        return Bounds(below, above, least, most)

    def _excess(
        self, question: Question, sites: Floats, own: Reach, others: Floats, rival: Reach
    ) -> tuple[Floats, Floats]:
        """Upper bounds, linear and constant, on the score under `sites` less that under `others`.

        Where the two lists share a site, or nearly so, bounding each list alone would count the
        same people's error twice.
        """
        domain = self.domain
        first, second = self._scores(question, own), self._scores(question, rival)
        linear, most = first.above - second.below, first.most - second.least
        if question.radius is not None:
            # Only a site that the others lack can cover somebody whom they do not.
            added = sites[_gaps(domain, sites, others) > 0]
            near = self.reach(added).near if len(added) else np.full(len(most), np.inf)
            paired = question.score(domain.distance(near)) * bool(len(added))
        else:
            # Nobody goes farther than to their site among the others, and on to its stand-in.
            detours, far = np.zeros(len(most)), domain.distance(rival.far)
            np.maximum.at(detours, rival.boxes, _gaps(domain, others, sites)[rival.sites])
            paired = question.score(far + detours) - question.score(far)
        tighter = paired < linear[:, 0]
        linear[tighter] = flat(paired[tighter], domain.dimension)
        return linear, np.minimum(most, paired)


def _gaps(domain: Domain, sites: Floats, others: Floats) -> Floats:
    """From each site to the nearest of the others. It is exactly 0 for one that is among them."""
    targets = domain.embed(others)
    straight = [np.linalg.norm(targets - site, axis=1).min() for site in domain.embed(sites)]
    return domain.distance(np.array(straight))


@kernel
def _reach(
    middles: Floats, axes: Floats, bends: Floats, sites: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats, Ints, Ints]:
    count, dimension, embedding = axes.shape
    ends, slopes = np.empty((4, count)), np.empty((count, dimension))
    squares, sides = np.empty(len(sites)), np.empty(dimension)
    along, own = np.empty(dimension), np.empty(dimension)
    boxes, nearest, columns = [0][:0], [0][:0], np.ascontiguousarray(sites.T)

    def project(box: int, site: int, products: "Floats") -> None:
        for axis in range(dimension):
            products[axis] = 0.0
            for at in range(embedding):
                products[axis] += (middles[box, at] - sites[site, at]) * axes[box, axis, at]

    for box in range(count):
        squares[:] = 0.0
        for at in range(embedding):
            for site in range(len(sites)):
                squares[site] += (middles[box, at] - columns[at, site]) ** 2
        best, bend = int(squares.argmin()), bends[box]
        sides[:] = 0.0
        for axis in range(dimension):
            for at in range(embedding):
                sides[axis] += axes[box, axis, at] ** 2
        diagonal = sides.sum()
        radius, distance = np.sqrt(diagonal), np.sqrt(squares[best])
        project(box, best, own)
        for axis in range(dimension):
            slopes[box, axis] = own[axis] / max(distance, radius, 1e-300)

        high, far = -np.inf, 0.0
        for corner in range(1 << dimension):
            square, plane = squares[best] + diagonal, 0.0
            for axis in range(dimension):
                sign = 2 * (corner >> axis & 1) - 1
                square, plane = square + 2 * sign * own[axis], plane + sign * slopes[box, axis]
            length = np.sqrt(max(square, 0.0))
            high, far = max(high, length - plane), max(far, length)

        # Rounding must not leave a box of no size without its nearest site.
        low, near, limit = np.inf, np.inf, max((far + radius + 2 * bend) ** 2, squares[best])
        for site in range(len(sites)):
            if squares[site] > limit:
                continue
            project(box, site, along)
            # The difference of the squared distances to two sites is linear over the box.
            lead, apart = squares[site] - squares[best], 0.0
            for axis in range(dimension):
                lead -= 2 * abs(along[axis] - own[axis])
            for at in range(embedding):
                apart += (sites[site, at] - sites[best, at]) ** 2
            if site != best and (lead > 2 * bend * np.sqrt(apart) or not apart):
                continue
            boxes.append(box)
            nearest.append(site)
            length = max(np.sqrt(squares[site]), radius, 1e-300)
            plane, square = squares[site] / length, squares[site]
            for axis in range(dimension):
                plane -= abs(along[axis] / length - slopes[box, axis])
                step = min(abs(along[axis]) / max(sides[axis], 1e-300), 1.0)
                square -= step * (2 * abs(along[axis]) - step * sides[axis])
            low, near = min(low, plane), min(near, np.sqrt(max(square, 0.0)))
        ends[0, box], ends[1, box] = low - bend, high + bend
        ends[2, box], ends[3, box] = max(near - bend, 0.0), far + bend
    return ends[0], ends[1], ends[2], ends[3], slopes, np.array(boxes), np.array(nearest)
