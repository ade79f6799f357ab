"""Finding the people in the domain: their mean, how far they spread, and in which directions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg.lapack import dgeqrt

from privopt.measure.clipped_sums import measure_cells
from privopt.measure.distances import BINS, DistanceCounts, bin_edges
from privopt.measure.moments import SecondMoments, measure_moments
from privopt.measure.session import Session
from privopt.numerics.arrays import Flags, Floats
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter

DISTANCES_SHARE = 0.015
# The least and the most that each step gets. It gets more as its noise grows, since every round
# suffers from a poor mean or poor axes.
MEAN_SHARES = (0.005, 0.1)
MOMENT_SHARES = (0.03, 0.35)
# Noise in the second moments, as a share of the variance, that would hide nearly every direction.
# Their share is then better spent on the rounds.
HOPELESS_NOISE = 0.3
# Above this many dimensions, second moments and their eigenvectors would take most of the time.
MOMENT_DIMENSIONS = 2048
# There, the axes come from up to this many cells, each with this signal-to-noise ratio.
AXIS_CELLS, AXIS_CELL_SNR = 64, 2
# Loose bounds need the mean again, each time with a radius nearer the people's own, until only
# this much of the budget is left.
KEPT_FROM_ZOOMING = 0.7
# Distances are counted out to this many of the mean's clipping radii.
FARTHEST = 256
# Zooming stops here, in unit coordinates: people may all be in one place.
FINEST = 1e-10
# The error aimed for in the mean, in radii, and the error that will do, in median distances.
MEAN_ERROR = 0.04
SETTLED_ERROR = 0.3
# The share of people inside the radius at which second moments are clipped.
UNCLIPPED = 0.7
# The relative error of a total variance that comes from the bins of distances.
BINS_ERROR = 0.05
# Public examples leave some variance on every axis, however few they are.
MOST_EXPLAINED = 0.95
# People are far beyond the rest at this many times that radius.
FAR = 1.9

# Given an origin and a clipping radius: the noisy step from there to the mean, and its error.
MeanStep = Callable[[Floats, float], tuple[Floats, float]]
# Given an origin and the farthest distance: the counts in BINS bins, or in equal parts of each.
DistancePass = Callable[[Floats, float], Exact]


@dataclass(frozen=True)
class DistanceBins:
    """People by distance from a point, in bins between falling `edges`. Noise-level bins are 0."""

    edges: Floats
    people: Floats

    @property
    def middles(self) -> Floats:
        return np.sqrt(self.edges[1:] * self.edges[:-1])

    def holding(self, share: float) -> float:
        """The distance within which this share of the people lie."""
        beyond = np.cumsum([0, *self.people]) / self.people.sum()
        return float(np.interp(1 - share, beyond, self.edges))

    @property
    def far(self) -> Flags:
        """Which bins hold people far beyond the rest."""
        return (self.middles > FAR * self.holding(UNCLIPPED)) & (self.people > 0)


@dataclass(frozen=True)
class Frame:
    """Noisy values, in unit coordinates. The rows of `axes` have falling `variances`.

    `stretch` is a typical residual's length in the meter's norm over its Euclidean length.
    """

    people: float
    origin: Floats
    axes: Floats
    variances: Floats
    distances: DistanceBins
    stretch: float

    @cached_property
    def effective_dimension(self) -> float:
        return float(self.variances.sum() ** 2 / (self.variances**2).sum())

    def to_unit(self, points: Floats) -> Floats:
        return self.origin + points @ self.axes

    def from_unit(self, points: Floats) -> Floats:
        return (points - self.origin) @ self.axes.T

    def snr(self, people: Floats | float, deviation: float) -> Floats:
        """Signal-to-noise ratio: a cell's size over the error in the mean of so many people."""
        return np.asarray(people) / (deviation * self.stretch * np.sqrt(self.effective_dimension))


def find_frame(
    session: Session, origin: Floats, distances: DistanceBins, examples: Floats | None = None
) -> Frame:
    """After `locate`. `examples` are public rows in unit form, perhaps nothing like the people."""
    people = session.probe.headcount
    meter, dimension = session.meter, len(origin)
    radius = distances.holding(UNCLIPPED)
    total = float(np.average(np.minimum(distances.middles, radius) ** 2, weights=distances.people))
    stretch = typical_stretch(np.ones(dimension), meter)
    noise = meter.deviation(1) * stretch**2 / people
    if noise * np.sqrt(dimension) > HOPELESS_NOISE:
        variances = np.full(dimension, total / dimension)
        return Frame(people, origin, np.eye(dimension), variances, distances, stretch)
    share = float(np.clip(1.8 * noise * dimension, *MOMENT_SHARES))
    if dimension > MOMENT_DIMENSIONS:
        axes, variances = _axes_from_cells(session, people, origin, radius * stretch, total, share)
        return Frame(people, origin, axes, variances, distances, stretch)
    statistic = SecondMoments(origin, radius * stretch, meter.norm)
    moments = measure_moments(session, statistic, share)
    factor = (radius * stretch) ** 2 / people
    matrix, deviation = moments.values * factor, moments.deviation * factor
    # The trace measures the total too, and at a large budget better than the coarse bins do.
    trust = 1 / (1 + 2 * dimension * (deviation / (BINS_ERROR * total)) ** 2)
    total = float(max(total + trust * (np.trace(matrix) - total), total / 2))
    known = 0 * matrix if examples is None else _explained(matrix, total, examples)
    values, axes = _spectrum(matrix - known)
    variances = _denoised(values, deviation * np.sqrt(dimension), total - np.trace(known))
    if known.any():
        variances, axes = _spectrum(known + axes.T * variances @ axes)
    stretch = typical_stretch(variances @ axes**2, meter)
    return Frame(people, origin, axes, variances, distances, stretch)


def _axes_from_cells(
    session: Session, people: float, origin: Floats, radius: float, total: float, share: float
) -> tuple[Floats, Floats]:
    """Axes and variances, from the means of cells that divide the people in random directions.

    Those means lie mostly along the main axes, as after a step of the power method.
    """
    meter, dimension = session.meter, len(origin)
    error = meter.deviation(share) * radius * np.sqrt(dimension / total) / people
    count = int(np.clip(1 / (AXIS_CELL_SNR * error), 2, AXIS_CELLS))
    steps = meter.public_rng.normal(size=(count, dimension))
    steps *= 0.1 * np.sqrt(total) / np.linalg.norm(steps, axis=1, keepdims=True)
    radii = np.full(count, radius)
    cells = measure_cells(session, origin + steps, radii, share, what="the main directions")
    sizes = np.maximum(cells.counts, people / count / 2)[:, None]
    means = steps + cells.sums * radius / sizes
    directions, values, _ = np.linalg.svd((means * np.sqrt(sizes / people)).T, full_matrices=False)
    # The cells hold too little of each axis's variance to measure it, so they only give the shape.
    variances = np.full(dimension, total / 2 / dimension)
    variances[:count] += total / 2 * values**2 / (values @ values)
    # Householder reflections complete the basis. In this compact form they take one product.
    packed, triangle, _ = dgeqrt(count, directions)
    reflectors = np.tril(packed, -1) + np.eye(dimension, count)
    axes = reflectors @ (-triangle.T @ reflectors.T)
    axes[np.diag_indices(dimension)] += 1
    return axes, variances


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Falling eigenvalues, and their eigenvectors as rows."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors.T[::-1].copy()


def _explained(matrix: Floats, total: float, examples: Floats) -> Floats:
    """The examples' own moments, times their coefficient in a regression of the noisy ones."""
    centered = examples - examples.mean(axis=0)
    public = centered.T @ centered
    # Any two sets of moments share a multiple of the identity, which says nothing of the axes.
    shape = public - np.eye(len(public)) * np.trace(public) / len(public)
    if not (size := float(np.vdot(shape, shape))):
        return 0 * public
    most = MOST_EXPLAINED * total / np.trace(public)
    return np.asarray(public * np.clip(float(np.vdot(shape, matrix)) / size, 0, most))


def locate(
    session: Session,
    people: float,
    mean_step: MeanStep | None = None,
    distance_pass: DistancePass | None = None,
) -> tuple[Floats, DistanceBins]:
    """The people's noisy mean, in unit coordinates, and their distances from it."""
    domain, meter = session.domain, session.meter
    origin, radius = np.zeros(domain.dimension), domain.unit_radius
    mean_step = mean_step or partial(_mean_step, session, people)
    distance_pass = distance_pass or (lambda *given: session.total(DistanceCounts(*given)))
    while True:
        step, error = mean_step(origin, radius)
        origin = origin + trusted_part(step, error)
        edges = bin_edges(min(2 * domain.unit_radius, FARTHEST * radius))
        exact = distance_pass(origin, edges[0]).reshape(BINS, -1).sum(axis=1)
        counts = meter.noisy("distances from the mean", exact, share=DISTANCES_SHARE)
        clear = np.where(counts.values > 3 * counts.deviation, counts.values, 0)
        if not clear.any():
            # Too few people to see: suppose that they fill the domain.
            return origin, DistanceBins(np.array([0.7, 0.4]) * radius, np.array([people]))
        distances = DistanceBins(edges, clear)
        wider, radius = radius, 1.5 * distances.holding(UNCLIPPED)
        settled = error < SETTLED_ERROR * distances.holding(0.5) or radius > 0.7 * wider
        if settled or radius < FINEST or meter.remaining < KEPT_FROM_ZOOMING:
            return origin, distances


def _mean_step(
    session: Session, people: float, origin: Floats, radius: float
) -> tuple[Floats, float]:
    meter = session.meter
    stretch = np.sqrt(len(origin)) if meter.norm == 1 else 1.0
    noise_size = stretch * np.sqrt(len(origin)) / people
    share = float(
        np.clip((meter.deviation(1) * noise_size / MEAN_ERROR) ** meter.norm, *MEAN_SHARES)
    )
    radii = np.array([radius * stretch])
    cell = measure_cells(session, origin[None], radii, share, what="the mean")
    return cell.sums[0] * radii / people, cell.sum_deviation * noise_size * radius


def trusted_part(step: Floats, error: float) -> Floats:
    """Shorten a noisy step by the part of its square that the noise explains.

    With few people in many dimensions, the whole step would lead away from them.
    """
    return step * max(0, 1 - error**2 / max(float(step @ step), error**2))


def _denoised(values: Floats, noise_size: float, total: float) -> Floats:
    """The variance along each eigenvector of a noisy matrix, given their sum.

    Noise alone spreads eigenvalues over ±2·noise_size. With s = noise_size, a true eigenvalue θ > s
    shows at θ + s²/θ, and its eigenvector keeps 1 - s²/θ² of its direction (the spiked model).
    Taken as they are, they would spread the particles along directions that hold only noise.
    """
    above = np.maximum(values - min(total / len(values), 0.3 * noise_size), 2 * noise_size)
    spikes = (above + np.sqrt((above - 2 * noise_size) * (above + 2 * noise_size))) / 2
    clear = spikes - noise_size**2 / spikes
    bulk = np.clip(1 + 0.4 * values / noise_size, 0.1, 2)
    unexplained = np.clip(total - clear.sum(), 0.1 * noise_size, noise_size * len(values))
    variances = clear + unexplained * bulk / bulk.sum()
    return variances * (total / variances.sum())


def typical_stretch(variances: Floats, meter: Meter) -> float:
    """The mean L1 norm of a Gaussian with these variances by column, in its own L2 lengths."""
    if meter.norm == 2:
        return 1.0
    return max(1.0, float(np.sqrt(2 / np.pi * variances / variances.sum()).sum()))
