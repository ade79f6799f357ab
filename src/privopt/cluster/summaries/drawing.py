"""Answers from a particle model, with intervals.

An interval adds three things: the last round's noise in the cells' counts and means; the measured
`Tail`, which bounds what clipping hid; and allowances for the directions in which people lie from
their cell's centre. Nothing measures those directions, so the allowances are calibrated, not
proved. docs/benchmarks/intervals.md gives the coverage rates that they reach.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.cluster.summaries.particles import ParticleModel
from privopt.cluster.summaries.tail import Tail
from privopt.data.domains import Domain
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS as Z
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign

# Sites fitted to the model gain from its errors: this share of a cell's variance at least and most.
OPTIMISM = (0.04, 0.3)
# A cost may be too high and too low by these shares of what the cells' modelled shapes change in
# it. Real people clump more than particles do, so sites among them serve them better.
SHAPE_ERROR = (1.3, 0.5)
# The first grows with the sites for each cell, up to this many. More would only widen intervals.
MOST_SITES_PER_CELL = 3
# People at a few places, as on a lattice, cross a border together. So a cell's distances to a
# border may all be out by this many of their standard deviations.
CLUMPING = 0.6
# A cell may be one exact place, whose error looks like a size, if it is this many times smaller
# than the people's spread or its own way from their mean. Its people may then all be up to
# PLACE_ERROR such sizes from their particles.
TIGHT, PLACE_ERROR = 30, 3
# The variance beyond the leading axes may lie in as few directions as this.
FEWEST_DIRECTIONS = 16
SITES_AT_ONCE = 256


@dataclass(frozen=True, repr=False)
class Layout:
    """Points about an `origin` among them. One matrix product gives their distances."""

    origin: Floats
    places: Floats
    squares: Floats

    @classmethod
    def around(cls, origin: Floats, points: Floats, less: Floats | float = 0.0) -> "Layout":
        """`less` is taken off every squared distance from a point."""
        places = points - origin
        return cls(origin, places, (places**2).sum(axis=1) - less)

    def to(self, sites: Floats) -> Floats:
        """(k, n) squared distances."""
        targets = sites - self.origin
        return (targets**2).sum(axis=1)[:, None] - 2 * targets @ self.places.T + self.squares

    def nearest(self, question: Question) -> Floats:
        """(1 or 2, n) squared distances to the nearest site, and to the nearest of any rival's."""

        def least(sites: Floats) -> Floats:
            blocks = np.split(sites, range(SITES_AT_ONCE, len(sites), SITES_AT_ONCE))
            return np.min([self.to(block).min(axis=0) for block in blocks], axis=0)

        return np.array([least(sites) for sites in _placements(question)])


@dataclass(frozen=True, repr=False)
class Drawing:
    """A model's points, and its cells' centres and variances, in user coordinates.

    `scatter` is the part of each point that was drawn at random, evenly over all directions.
    """

    domain: Domain
    model: ParticleModel
    points: Floats
    scatter: Floats
    centers: Floats
    variances: Floats
    credibility: Floats
    deviations: Floats

    @cached_property
    def shares(self) -> Floats:
        people = self.model.counts * self.credibility
        return people / people.sum()

    @cached_property
    def mean(self) -> Floats:
        return self.shares @ self.centers

    @cached_property
    def count_noise(self) -> Floats:
        """In each cell's share of the people."""
        return self.shares * np.minimum(self.deviations[0] / self.model.counts, 1)

    @cached_property
    def mean_noise(self) -> Floats:
        """In each cell's mean along any one direction, in the cell's own size."""
        return np.minimum(self.deviations[1] / self.model.counts, 1)

    @cached_property
    def place_errors(self) -> Floats:
        """How far each cell's people may be from their particles, if they are all in one place."""
        sizes = np.sqrt(self.variances)
        outward = np.linalg.norm(self.centers - self.mean, axis=1)
        tight = TIGHT * sizes < np.maximum(outward, self.shares @ outward)
        return PLACE_ERROR * sizes * tight

    @cached_property
    def layouts(self) -> list[Layout]:
        """Places for the particles.

        The first is the best guess. In the second the scatter takes few directions, and the sites
        lie in them too. Sites that are copied from real records do, and then serve people far
        better than it seems.
        """
        guess = Layout.around(self.mean, self.points)
        if self.domain.dimension == self.model.leading:
            return [guess]
        stretch = np.sqrt(self.domain.dimension / FEWEST_DIRECTIONS)
        added = (stretch**2 - 1) * (self.scatter**2).sum(axis=1)
        return [guess, Layout.around(self.mean, self.points + (stretch - 1) * self.scatter, added)]


def best_guess(drawing: Drawing, question: Question) -> float:
    return _mean_score(drawing, question, drawing.layouts[0].nearest(question))


def estimate(drawing: Drawing, tail: Tail, question: Question) -> Estimate:
    if question.rival is not None and not _separation(question):
        return Estimate(0.0, 0.0, 0.0)
    layouts = [layout.nearest(question) for layout in drawing.layouts]
    if question.radius is None:
        value, low, high = _cost(drawing, tail, question, layouts)
    else:
        value, low, high = _coverage(drawing, tail, question, layouts)
    most = np.inf if question.radius is None else 1.0
    least = 0.0 if question.rival is None else -most
    return Estimate(*np.clip([value, min(low, value), max(high, value)], least, most).tolist())


def load_shares(drawing: Drawing, tail: Tail, sites: Floats) -> tuple[Floats, Floats]:
    """The least and the most of the people, as shares, for whom each site is the nearest."""
    if len(sites) == 1:
        return np.ones(1), np.ones(1)

    def margins(layout: Layout) -> Floats:
        """(n, k): half of how much farther each site is than the nearest of the others."""
        distances = _root(layout.to(sites)).T
        first, second = np.partition(distances, 1, axis=1)[:, :2].T[:, :, None]
        return (distances - np.where(distances == first, second, first)) / 2

    central = margins(Layout.around(drawing.mean, drawing.centers))
    return _share_ends(drawing, tail, [margins(layout) for layout in drawing.layouts], central, 1)


def _cost(drawing: Drawing, tail: Tail, question: Question, layouts: list[Floats]) -> Estimate:
    model, shares, variances, squares = drawing.model, drawing.shares, drawing.variances, layouts[0]

    def response(change: Floats) -> Floats:
        """How each cell's score responds when its people's squared distances change by this."""
        each = change[..., model.cells]
        return model.mean(_scores(question, squares + each) - _scores(question, squares - each)) / 2

    scores = model.mean(_scores(question, squares))
    value = float(shares @ scores)
    # A mean that is out by e moves squared distances by 2e times the way to the site, and their
    # difference by 2e times the way between the two sites.
    sites, gaps = _nearest(question, drawing.centers)
    way = np.linalg.norm(sites[0] - (drawing.centers if len(sites) == 1 else sites[1]), axis=1)
    sites_only = np.eye(len(sites), 1)
    moved = shares * response(sites_only * 2 * way * np.sqrt(variances) * drawing.mean_noise)
    noise = float(np.linalg.norm(np.hypot(moved, drawing.count_noise * (scores - value))))

    def misplacing(times: int) -> float:
        errors = times * drawing.mean_noise**2 * question.domain.dimension
        gain = variances * np.clip(errors, OPTIMISM[0], times * OPTIMISM[1])
        return float(shares @ np.abs(response(sites_only * (gain + drawing.place_errors**2))))

    shaped = float(shares @ np.abs(_scores(question, gaps + variances) - scores))
    sites_per_cell = max(map(len, _placements(question))) / len(shares)
    over = SHAPE_ERROR[0] * min(max(sites_per_cell, 1), MOST_SITES_PER_CELL)
    under = SHAPE_ERROR[1] if question.rival is None else over
    others = [_mean_score(drawing, question, other) - value for other in layouts]
    # For a site among the people, a centre's error counts twice: in its way to the site, and in
    # the cell's size, which was measured from it.
    below = max(misplacing(2) + over * shaped, -min(others))
    above = max(misplacing(1 if question.rival is None else 2) + under * shaped, *others)
    likely, fall, rise = _step_costs(question, tail, np.sqrt(gaps))
    return Estimate(
        value + tail.likely(likely),
        value - tail.most(fall, rise, np.hypot(Z * noise, below)),
        value + tail.most(rise, fall, np.hypot(Z * noise, above)),
    )


def _step_costs(question: Question, tail: Tail, gaps: Floats) -> tuple[Floats, Floats, Floats]:
    """For one who moves out by a knot: the score's likely rise, and its greatest fall and rise.

    gaps: (1 or 2, m) from the centres to their sites. One who is r from a centre is between
    gap - r and gap + r from a site, and in many dimensions about √(gap² + r²).
    """
    gaps, score, knots = gaps[..., None], question.score, tail.knots
    rise = tail.average(np.diff(score(gaps + knots)).sum(axis=0))
    if question.rival is not None:
        # Nobody's two distances differ by more than the separation of the placements.
        near = gaps.min(axis=0) + knots[1:]
        rise = np.minimum(rise, 2 * tail.average(score(near + _separation(question)) - score(near)))
        return 0 * rise, rise, rise
    fall = -tail.average(np.diff(score(np.maximum(gaps[0] - knots, 0))))
    likely = tail.average(np.diff(score(np.hypot(gaps[0], knots))))
    # A bulk that is farther out than modelled may mean that noise took the centres from the
    # people. Sites among the people then gain as much as the move would seem to cost.
    return likely, np.maximum(fall, likely * tail.bulk), rise


def _coverage(drawing: Drawing, tail: Tail, question: Question, layouts: list[Floats]) -> Estimate:
    assert question.radius is not None
    margins = [_root(squares).T - question.radius for squares in layouts]
    central = _root(_nearest(question, drawing.centers)[1]).T - question.radius
    # Somebody whose nearest site is in both placements adds nothing to their difference.
    counted = True if question.rival is None else margins[0][:, :1] != margins[0][:, 1:]
    low, high = _share_ends(drawing, tail, margins, central, len(question.sites), counted)
    value = _mean_score(drawing, question, layouts[0])
    return Estimate(value, low[0] - high[1:].sum(), high[0] - low[1:].sum())


def _share_ends(
    drawing: Drawing,
    tail: Tail,
    layouts: list[Floats],
    central: Floats,
    fitted: int,
    counted: Flags | bool = True,
) -> tuple[Floats, Floats]:
    """The least and the most of the people, as shares, who are inside each of k borders.

    layouts, central: (P, k) and (m, k) margins of the particles and the centres. A margin is at
        most 0 inside, and changes no faster than its point moves.
    fitted: the sites that make up one border.
    """
    model, shares = drawing.model, drawing.shares
    shifts = np.sqrt(drawing.variances) * drawing.mean_noise + drawing.place_errors
    sure, possible = np.ones(central.shape), np.zeros(central.shape)
    for margins in layouts:
        spread = np.sqrt(model.mean((margins - model.mean(margins)[model.cells]) ** 2))
        tolerance = (CLUMPING * spread + shifts[:, None])[model.cells] + tail.moves[:, None]
        sure = np.minimum(sure, model.mean(np.where(counted & (margins < -tolerance), 1.0, 0)))
        possible = np.maximum(
            possible, model.mean(np.where(counted & (margins <= tolerance), 1.0, 0))
        )
    misplaced = tail.misplaced(np.abs(central))
    particles = model.weights.sum() ** 2 / (model.weights**2).sum()

    def end(inside: Floats, sign: int) -> Floats:
        share = np.clip(shares @ inside, 0, 1)
        noise = np.linalg.norm(drawing.count_noise[:, None] * (inside - share), axis=0)
        # Each site may have been fitted to chance clumps of particles.
        chance = np.sqrt(fitted * share * (1 - share) / particles)
        return np.clip(share + sign * (Z * noise + chance), 0, 1)

    # Each site may stand on a place that has too few people to have won a cell of its own, and a
    # cell of so few may have nobody.
    unseen = Z * drawing.deviations[0] / (model.counts @ drawing.credibility)
    missing = (1 - possible) * (1 - misplaced) * max(1 - fitted * unseen, 0)
    return np.maximum(end(sure * (1 - misplaced), -1) - unseen, 0), end(1 - missing, 1)


def _separation(question: Question) -> float:
    """The farthest that a site of either placement is from the other placement."""
    assert question.rival is not None
    domain, pair = question.domain, (question.sites, question.rival)
    return max(float(assign(domain, domain.embed(a), b)[1].max()) for a, b in (pair, pair[::-1]))


def _nearest(question: Question, points: Floats) -> tuple[list[Floats], Floats]:
    """Each point's nearest site and its squared distance; then the same for any rival sites."""
    embedded, nearest, squares = question.domain.embed(points), [], []
    for sites in _placements(question):
        labels, distances = assign(question.domain, embedded, sites)
        nearest.append(sites[labels])
        squares.append(distances**2)
    return nearest, np.array(squares)


def _placements(question: Question) -> list[Floats]:
    return [question.sites] if question.rival is None else [question.sites, question.rival]


def _root(squares: Floats) -> Floats:
    return np.sqrt(np.maximum(squares, 0))


def _scores(question: Question, squares: Floats) -> Floats:
    scores = question.score(_root(squares))
    return scores[0] - scores[1:].sum(axis=0)


def _mean_score(drawing: Drawing, question: Question, squares: Floats) -> float:
    return float(drawing.shares @ drawing.model.mean(_scores(question, squares)))
