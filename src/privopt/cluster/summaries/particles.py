"""A particle model of the people, which each round of noisy measurements corrects.

It is drawn from public randomness and noisy values alone. Coordinates are the frame's. A particle
has its own place only along the leading axes. Along the rest it shares its cell's mean, and
carries its squared distance from that mean as one number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from privopt.estimation.mean_and_axes import Frame
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import as_columns, nearest

LEADING_AXES = 32
# The solver also sees this many directions, beyond those, in which the centres differ. Many topics
# among embeddings need them.
TRAILING_AXES = 16
# Particles for a group of people found outside the model.
GROUP_PARTICLES = 64
# In any cell.
LEAST_PARTICLES = 8
# In cell sizes.
REACH = 3.5
# A cell is remote when its neighbours are this many times farther off than is usual.
REMOTE = 2.0
# Cells huddle when they are this many times nearer each other than to MANY times `least` people.
HUDDLED = 3.0
MANY = 10
# These keep the averages and logarithms of an emptied cell defined.
LEAST_COUNT = 1e-3
TINY = 1e-100


@dataclass(frozen=True)
class ParticleModel:
    """Particle i is at centers[cells[i]], plus offsets[i] along the leading axes.

    centers (m, d); cells (P,); offsets (P, p); weights (P,) in people; spreads (P,).
    """

    centers: Floats
    cells: Ints
    offsets: Floats
    weights: Floats
    spreads: Floats

    @property
    def leading(self) -> int:
        return self.offsets.shape[1]

    @cached_property
    def counts(self) -> Floats:
        return np.asarray(np.bincount(self.cells, self.weights), np.float64)

    @cached_property
    def squares(self) -> Floats:
        """Each particle's squared distance from its cell's centre."""
        return np.einsum("ij,ij->i", self.offsets, self.offsets) + self.spreads

    @cached_property
    def variances(self) -> Floats:
        return self.mean(self.squares)

    @cached_property
    def sizes(self) -> Ints:
        """Each cell's number of particles."""
        return np.bincount(self.cells)

    @cached_property
    def shares(self) -> Floats:
        """Each particle's part of its cell's weight."""
        return self.weights / self.counts[self.cells]

    def mean(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        """Each cell's weighted mean of the particles' values, (P,) or (P, any), times factors."""
        if values.ndim == 1:
            return np.asarray(np.bincount(self.cells, self.shares * factors * values), np.float64)
        sums = np.zeros((len(self.counts), values.shape[1]))
        _add_by_cell(self.cells, self.shares * factors, np.ascontiguousarray(values), sums)
        return sums

    def average(self, values: Floats) -> Floats:
        """The mean over people of the cells' values, (m,) or (m, any)."""
        return self.counts @ values / self.counts.sum()

    @cached_property
    def _trailing_axes(self) -> Floats:
        """The few directions beyond the leading axes in which the centres differ most."""
        trailing = self.centers[:, self.leading :]
        trailing = trailing - self.average(trailing)
        weighted = trailing * np.sqrt(self.counts)[:, None]
        # From the smaller Gram matrix, which is many times quicker than an SVD.
        if len(weighted) >= weighted.shape[1]:
            return _top_eigenvectors(weighted.T @ weighted).T
        return np.linalg.qr(weighted.T @ _top_eigenvectors(weighted @ weighted.T))[0].T

    def sketch(self, points: Floats) -> Floats:
        """(n, d) points in the few dimensions that matter for choosing centres."""
        if points.shape[1] <= self.leading + TRAILING_AXES:
            return points
        leading, trailing = np.hsplit(points, [self.leading])
        return np.hstack([leading, trailing @ self._trailing_axes.T])

    @cached_property
    def sketched_particles(self) -> Floats:
        particles = self.sketch(self.centers).take(self.cells, axis=0)
        particles[:, : self.leading] += self.offsets
        return particles

    def regrouped(self, sites: Floats) -> "ParticleModel":
        """The same particles in the Voronoi cells of sketched sites, about the cells' means.

        Particles out of reach lose their weight: any people there will be measured as outliers.
        """
        labels, squares, _ = nearest(as_columns(self.sketched_particles), sites)
        cells = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
        distances = squares + self.spreads
        grouped = replace(self, cells=cells)
        limits = reaches(grouped.mean(distances), grouped.counts) ** 2
        weights = np.where(distances > limits[cells], LEAST_COUNT * self.weights, self.weights)
        after, before = len(limits), len(self.centers)
        flows = np.bincount(cells * before + self.cells, weights, after * before).reshape(after, -1)
        centers = flows / flows.sum(axis=1, keepdims=True) @ self.centers
        regrouped = replace(self, centers=centers, cells=cells, weights=weights)
        places = np.ascontiguousarray(self.sketched_particles[:, : self.leading])
        centers[:, : self.leading] = means = regrouped.mean(places)
        return replace(regrouped, offsets=places - means.take(cells, axis=0))

    def credibility(self, least: float) -> Floats:
        """For each cell, 1, or less if it is remote and too light to tell from noise.

        Such a cell is far more often empty than not, and would hold a centre for nobody. Its
        remoteness is the squared distance within which it has `least` people.
        """
        centers, variances = self.sketch(self.centers), self.variances
        lengths = (centers**2).sum(axis=1)
        gaps = lengths[:, None] + lengths - 2 * centers @ centers.T
        order = np.argsort(gaps, axis=1)
        people, own = np.cumsum(self.counts[order[:, :-1]], axis=1), np.arange(len(gaps))

        def reaching(count: float) -> Floats:
            needed = (people < count).sum(axis=1)
            return np.where(needed > 0, gaps[own, order[own, needed]] + variances, 0)

        remoteness = reaching(least)
        usual = np.log(np.maximum(remoteness, 2 * variances) + TINY)
        usual = np.exp(self.average(usual))
        # Light cells that huddle far from everyone else are one group, which keeps its weight.
        limits = np.maximum(REMOTE**2 * usual, reaching(MANY * least) / HUDDLED**2)
        return (limits / np.maximum(remoteness, limits)) ** 2

    def reweighted(self, factors: Floats) -> "ParticleModel":
        """With each cell's people multiplied by its factor, though never quite to nobody."""
        factors = np.maximum(factors, LEAST_COUNT / self.counts)
        return replace(self, weights=self.weights * factors[self.cells])

    def resampled(self, particles: int, rng: np.random.Generator) -> "ParticleModel":
        """About this many particles, most of them in the cells that cost most."""
        importance = np.sqrt(self.counts * self.variances) + TINY
        sizes = particles * (0.3 / len(importance) + 0.7 * importance / importance.sum())
        sizes, before = LEAST_PARTICLES + sizes.astype(int), self.sizes
        cells, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        # Evenly spaced marks on a line where each cell has length 1, shared out by weight.
        # NumPy sorts short integers in linear time.
        order = np.argsort(self.cells.astype(np.min_scalar_type(len(sizes))), kind="stable")
        running, ends = np.cumsum(self.shares[order]), np.cumsum(before)[cells]
        ranks = np.arange(len(cells)) - starts[cells] + rng.random(len(sizes))[cells]
        found = np.searchsorted(running, cells + ranks / sizes[cells])
        chosen = order[found.clip(ends - before[cells], ends - 1)]
        # Blending with other members parts the copies, which would otherwise dwindle to a few
        # places over the rounds. It keeps the cell's covariance.
        blend = 0.6 * np.maximum(1 - before / sizes, 0)[cells]
        shuffled = chosen[np.argsort(cells + rng.random(len(cells)) / 2)]
        mixing = np.copysign(np.sqrt(blend), rng.random(len(cells)) - 0.5)
        offsets = _blended(self.offsets, chosen, shuffled, mixing, sizes)
        weights = (self.counts / sizes)[cells]
        return ParticleModel(self.centers, cells, offsets, weights, self.spreads[chosen])

    def joined(self, *others: "ParticleModel") -> "ParticleModel":
        models = (self, *others)
        starts = np.cumsum([0, *(len(model.centers) for model in models)])
        return ParticleModel(
            np.vstack([model.centers for model in models]),
            np.concatenate([model.cells + at for model, at in zip(models, starts, strict=False)]),
            np.vstack([model.offsets for model in models]),
            np.concatenate([model.weights for model in models]),
            np.concatenate([model.spreads for model in models]),
        )


def _top_eigenvectors(gram: Floats) -> Floats:
    last = len(gram) - 1
    return eigh(gram, subset_by_index=(max(last + 1 - TRAILING_AXES, 0), last))[1]


@kernel
def _add_by_cell(cells: Ints, shares: Floats, values: Floats, sums: Floats) -> None:
    for row in range(len(cells)):
        cell, share = cells[row], shares[row]
        for column in range(values.shape[1]):
            sums[cell, column] += share * values[row, column]


@kernel
def _blended(offsets: Floats, chosen: Ints, others: Ints, mixing: Floats, sizes: Ints) -> Floats:
    """√(1 - mixing²) · chosen + mixing · others, less the mean of each run of these sizes."""
    blended, mean, start = np.empty((len(chosen), offsets.shape[1])), np.empty(offsets.shape[1]), 0
    for size in sizes:
        for axis in range(len(mean)):
            mean[axis] = 0
        for row in range(start, start + size):
            own, other, part = np.uint32(chosen[row]), np.uint32(others[row]), mixing[row]
            kept, at = np.sqrt(1 - part * part), np.uint32(row)
            for axis in range(len(mean)):
                blended[at, axis] = value = kept * offsets[own, axis] + part * offsets[other, axis]
                mean[axis] += value * (1 / size)
        for row in range(start, start + size):
            for axis in range(len(mean)):
                blended[np.uint32(row), axis] -= mean[axis]
        start += size
    return blended


def reaches(variances: Floats, counts: Floats) -> Floats:
    """For each cell, the distance from its centre beyond which a person is an outlier."""
    return REACH * np.sqrt(np.maximum(variances, counts @ variances / counts.sum()))


def _gaussian_model(
    center: Floats, variances: Floats, people: float, particles: int, rng: np.random.Generator
) -> ParticleModel:
    """One cell. Its particles come in opposite pairs, so that their mean is exact."""
    leading = min(len(center), LEADING_AXES)
    draws = rng.standard_normal((particles // 2, leading))
    draws *= np.sqrt(variances[:leading] / (draws**2).mean(axis=0))
    each = np.ones(2 * len(draws))
    return ParticleModel(
        center[None],
        np.zeros(len(each), np.int64),
        np.vstack([draws, -draws]),
        each * (people / len(each)),
        each * variances[leading:].sum(),
    )


def cells_model(
    centers: Floats, counts: Floats, variances: Floats, particles: int, rng: np.random.Generator
) -> ParticleModel:
    """A Gaussian with these variances about each of (m, d) centres."""
    each = LEAST_PARTICLES + particles // len(centers)
    cells = [
        _gaussian_model(center, variances, count, each, rng)
        for center, count in zip(centers, counts, strict=True)
    ]
    return cells[0].joined(*cells[1:])


def outlying_group(
    frame: Frame, center: Floats, variance: float, people: float, rng: np.random.Generator
) -> ParticleModel:
    """A small Gaussian model. Outliers keep less to the main axes, so it is rounder than most."""
    shape = np.sqrt(frame.variances) / np.sqrt(frame.variances).sum()
    return _gaussian_model(center, shape * variance, people, GROUP_PARTICLES, rng)


def first_model(
    frame: Frame, people: float, particles: int, rng: np.random.Generator
) -> ParticleModel:
    """A Gaussian with the frame's variances, and a halo for each far distance that has people.

    Without halos, the rounds may run out before the outliers' radius has widened to a far group.
    """
    origin, distances, far = np.zeros(len(frame.origin)), frame.distances, frame.distances.far
    model = _gaussian_model(origin, frame.variances, people, particles, rng)
    for distance, count in zip(distances.middles[far], distances.people[far], strict=True):
        model = model.joined(outlying_group(frame, origin, distance**2, count, rng))
    return model
