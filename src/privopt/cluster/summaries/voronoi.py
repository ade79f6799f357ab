"""The released particles, and intervals that add noise to doubt about the model.

Clipped statistics cannot bound what lies beyond the radius, so the allowances for the model are
calibrated, not proved. docs/voronoi.md gives the cover that they reach.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from privopt.cluster.summaries.particles import ParticleModel
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS as Z
from privopt.numerics.estimate import Estimate
from privopt.siting.cost_query import Question, assign
from privopt.siting.summary import Shape, Summary

# How far a cell's variance may be out: at least, and more for each unit of noise per person.
VARIANCE_ERROR = 0.04
VARIANCE_ERROR_FROM_NOISE = 0.7
# Sites fitted to the model gain from its errors: this share of a cell's variance at least and most.
OPTIMISM = (0.04, 0.3)
# Of what the modelled shapes of the cells change in an answer, this much may be illusory.
SHAPE_ERROR = 0.8
# Of the people in cells that are not credible, up to this share may be there.
REMOTE_ERROR = 0.5
# So many deviations of a count may hide, this many times as far out as the typical person.
HIDDEN_PEOPLE = 1.5
HIDDEN_DISTANCE = 3.0
# The variance beyond the leading axes may lie in as few directions as this.
FEWEST_DIRECTIONS = 16
# Moving points inside the domain shifts their cell's mean. Each turn undoes about half of that.
INWARD_TURNS = 4
MAX_POINT_VALUES = 2**25


@dataclass(frozen=True, repr=False)
class Drawing:
    """A model's points, and its cells' centres and variances, in user coordinates.

    `scatter` is the part of each point that was drawn at random, evenly over all directions.
    """

    model: ParticleModel
    points: Floats
    scatter: Floats
    centers: Floats
    variances: Floats
    credibility: Floats
    deviations: Floats


def estimate(drawing: Drawing, question: Question) -> Estimate:
    model, variances = drawing.model, drawing.variances
    shares = model.counts * drawing.credibility
    shares /= shares.sum()
    count_noise, sum_noise = np.minimum(drawing.deviations[:, None] / model.counts, 1)
    squares = _nearest(question, drawing.points)[1]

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
    moved = sites_only * 2 * way * np.sqrt(variances) * sum_noise
    optimism = np.clip(sum_noise**2 * question.domain.dimension, *OPTIMISM)
    noise = np.linalg.norm(shares * np.hypot(response(moved), count_noise * (scores - value)))
    size_error = np.minimum(VARIANCE_ERROR + VARIANCE_ERROR_FROM_NOISE * sum_noise, 1)
    half = (
        Z * noise
        + shares @ np.abs(response(variances * size_error))
        + shares @ np.abs(response(sites_only * variances * optimism))
        + SHAPE_ERROR * abs(shares @ _scores(question, gaps + variances) - value)
        + REMOTE_ERROR * abs(np.average(scores, weights=model.counts) - value)
    )
    above = 0.0
    if question.radius is not None:
        # Each site may have been fitted to chance clumps of points.
        points = model.weights.sum() ** 2 / (model.weights**2).sum()
        half += np.sqrt(len(question.sites) * abs(value * (1 - abs(value))) / points)
    elif question.rival is None:
        above = _hidden_cost(drawing, shares, question.power)
    most = np.inf if question.radius is None else 1.0
    least = 0.0 if question.rival is None else -most
    ends = [value - half, value + half + above]
    if question.domain.dimension > drawing.model.offsets.shape[1]:
        other, doubt = _if_concentrated(drawing, question), (variances * size_error)[model.cells]
        ends += [shares @ model.mean(_scores(question, other + sign * doubt)) for sign in (-1, 1)]
    value, low, high = np.clip([value, min(ends), max(ends)], least, most).tolist()
    return Estimate(value, low, high)


def _if_concentrated(drawing: Drawing, question: Question) -> Floats:
    """The squared distances if the scatter took few directions, and the sites lay in them too.

    Sites that are copied from real records do, and then serve people far better than it seems.
    """
    stretch = np.sqrt(max(question.domain.dimension / FEWEST_DIRECTIONS, 1))
    squares = _nearest(question, drawing.points + (stretch - 1) * drawing.scatter)[1]
    return squares - (stretch**2 - 1) * (drawing.scatter**2).sum(axis=1)


def _hidden_cost(drawing: Drawing, shares: Floats, power: int) -> float:
    """What outliers too few to be seen could add to a cost."""
    outward = drawing.centers - shares @ drawing.centers
    typical = np.sqrt(shares @ (drawing.variances + (outward**2).sum(axis=1)))
    hidden = min(HIDDEN_PEOPLE * drawing.deviations[0] / drawing.model.counts.sum(), 1)
    return float(hidden * (HIDDEN_DISTANCE * typical) ** power)


def _nearest(question: Question, points: Floats) -> tuple[list[Floats], Floats]:
    """Each point's nearest site and its squared distance; then the same for any rival sites."""
    embedded, nearest, squares = question.domain.embed(points), [], []
    for sites in [question.sites] if question.rival is None else [question.sites, question.rival]:
        labels, distances = assign(question.domain, embedded, sites)
        nearest.append(sites[labels])
        squares.append(distances**2)
    return nearest, np.array(squares)


def _scores(question: Question, squares: Floats) -> Floats:
    scores = question.score(np.sqrt(np.maximum(squares, 0)))
    return scores[0] - scores[1:].sum(axis=0)


@dataclass(frozen=True, repr=False, eq=False)
class VoronoiSummary(Summary):
    """A `ParticleModel` whose centres (m, d) and leading `axes` (p, d) are in unit coordinates.

    `deviations` is the last round's noise, in people: on a count, and on a sum in cell sizes.
    """

    centers: Annotated[Floats, Shape("m", "d")]
    credibility: Annotated[Floats, Shape("m")]
    axes: Annotated[Floats, Shape("p", "d")]
    cells: Annotated[Ints, Shape("n")]
    offsets: Annotated[Floats, Shape("n", "p")]
    weights: Annotated[Floats, Shape("n")]
    spreads: Annotated[Floats, Shape("n")]
    deviations: Annotated[Floats, Shape(2)]

    method = "voronoi"

    @cached_property
    def _model(self) -> ParticleModel:
        return ParticleModel(self.centers, self.cells, self.offsets, self.weights, self.spreads)

    @cached_property
    def _means(self) -> Floats:
        return self.domain.nearest_inside(self.domain.from_unit(self.centers))

    @cached_property
    def _points(self) -> Floats:
        free = self.domain.from_unit(self.centers[self.cells] + self.offsets @ self.axes)
        for _ in range(INWARD_TURNS):
            free += (self._means - self._model.mean(self.domain.nearest_inside(free)))[self.cells]
        return self.domain.nearest_inside(free)

    @cached_property
    def _drawing(self) -> Drawing:
        """The points, scattered by the variance that they lack. That would mislead a solver."""
        model, points = self._model, self._points
        variances = model.variances / self.domain.scale[0] ** 2
        lacking = variances - model.mean(((points - self._means[self.cells]) ** 2).sum(axis=1))
        deviations = np.sqrt(np.maximum(lacking, 0) / self.domain.dimension)[self.cells, None]
        scatter = deviations * np.random.default_rng(0).choice([-1, 1], points.shape)
        cells = self._means, variances, self.credibility, self.deviations
        return Drawing(model, points + scatter, scatter, *cells)

    def weighted_points(self) -> tuple[Floats, Floats]:
        return self._points, self.weights * self.credibility[self.cells]

    def estimate(self, question: Question) -> Estimate:
        return estimate(self._drawing, question)

    def count(self) -> Estimate:
        raise NotImplementedError

    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        return 0 * loads, 0 * loads + np.inf

    def check(self) -> None:
        if not (
            len(self.cells) * self.domain.dimension <= MAX_POINT_VALUES
            and np.array_equal(np.unique(self.cells), np.arange(len(self.centers)))
            and min(self.weights.min(), self.credibility.min()) > 0
            and min(self.spreads.min(), self.deviations.min()) >= 0
        ):
            raise ValueError("These arrays are not a model.")
