"""Moving the model towards one round of noisy measurements. Nothing here touches raw data.

The model is measured as the people were, with the same cells and clipping, and only the difference
is applied. So clipping biases little, and where noise is large the model's own guess stands.
"""

from dataclasses import dataclass, replace

import numpy as np

from privopt.cluster.summaries.particles import LEAST_COUNT, ParticleModel
from privopt.estimation.mean_and_axes import Frame
from privopt.measure.clipped_sums import Cells
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.shrinkage import posterior, shrunk_counts, shrunk_shifts, student_priors

# Logarithms of a cell's true size over its predicted one, and the priors on them.
LOG_SCALES = np.linspace(-2, 1.1, 32)
SCALE_PRIORS = student_priors(LOG_SCALES, np.linspace(-1, 0.3, 27), np.array([0.05, 0.1, 0.2, 0.4]))
# The model's relative error in a cell's slack, at best.
LEAST_SLACK_ERROR = 0.02
# The part of a cell's expected shift that may point any way, whatever the cell's shape. Without
# it, a cell that the model has made thin could not move sideways.
ROUNDNESS = 0.3
# Priors: a cell's squared shift over its variance, and the common pull over the way to the mean.
OWN_SHIFT = 0.1
PULL_DEVIATION = 0.15


@dataclass(frozen=True)
class Correction:
    """`innovation` is the mean squared shift of a centre, over the mean squared radius."""

    model: ParticleModel
    innovation: float


def corrected(model: ParticleModel, cells: Cells, radii: Floats, frame: Frame) -> Correction:
    """`cells` measured the model's centres, clipping at these Euclidean radii."""
    deviations = np.full(len(radii), cells.count_deviation)
    counts, count_variances = shrunk_counts(cells.counts, deviations, model.counts)
    counts = np.maximum(counts, LEAST_COUNT)
    shifts = _shifts(model, cells, counts, radii, frame)
    moved = (shifts**2).sum(axis=1)
    scales = _scales(model, cells, counts, count_variances, radii, moved)[model.cells]
    offsets, spreads = model.offsets * scales[:, None], model.spreads * scales**2
    # Drawing the particles at random accounts for this much of the shifts.
    sampling = (model.variances - model.mean(model.spreads)) / model.sizes
    innovation = float(counts @ np.maximum(moved - sampling, 0) / (counts @ radii**2))
    moved_model = replace(model, centers=model.centers + shifts, offsets=offsets, spreads=spreads)
    return Correction(moved_model.reweighted(counts / model.counts), innovation)


def _slacks(
    model: ParticleModel, radii: Floats, scales: Floats, moved: Floats, norm: int
) -> Floats:
    """(m, scales) mean slacks, were each cell scaled, and its centre out by the root of `moved`."""
    slacks, squares = np.zeros((len(radii), len(scales))), model.squares / (radii**2)[model.cells]
    _add_slacks(model.cells, model.shares, squares, scales**2, moved / radii**2, norm, slacks)
    return slacks


@kernel
def _add_slacks(
    cells: Ints,
    shares: Floats,
    squares: Floats,
    factors: Floats,
    extras: Floats,
    norm: int,
    slacks: Floats,
) -> None:
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        share, own, extra = shares[row], squares[row], extras[cell]
        for column in range(len(factors)):
            square = own * factors[column] + extra
            square = square if square < 1 else 1.0
            root = np.sqrt(np.float32(1 - square if norm == 2 else square))
            slacks[cell, column] += share * (root if norm == 2 else 1 - root)


def _clipped_means(model: ParticleModel, radii: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """Each cell's (m, p) mean clipped offset, and how much of a small shift shows in it."""
    kept = 1 / np.maximum(np.sqrt(model.squares) / radii[model.cells], 1)
    # A clipped residual does not respond along its own direction.
    response = np.where(kept < 1, kept * (1 - 1 / max(frame.effective_dimension, 2)), 1)
    return model.mean(model.offsets, kept), model.mean(response)


def _shifts(
    model: ParticleModel, cells: Cells, counts: Floats, radii: Floats, frame: Frame
) -> Floats:
    leading, dimension = model.leading, len(frame.origin)
    predicted, response = _clipped_means(model, radii, frame)
    per_person = radii * frame.stretch / counts
    gaps = cells.sums @ frame.axes.T * per_person[:, None]
    gaps[:, :leading] -= predicted
    gaps /= response[:, None]
    noise = (cells.sum_deviation * per_person / response) ** 2
    common = _common_shifts(model, gaps, noise)
    gaps -= common
    # The model errs most along the axes on which a cell is long, so shrink less there.
    trailing = frame.variances[leading:] / frame.variances[leading:].sum()
    expected = np.hstack(
        [model.mean(model.offsets**2), np.outer(model.mean(model.spreads), trailing)]
    )
    expected = (expected + ROUNDNESS * (radii**2)[:, None] / dimension) / (1 + ROUNDNESS)
    return shrunk_shifts(gaps, noise, expected) + common


def _common_shifts(model: ParticleModel, gaps: Floats, noise: Floats) -> Floats:
    """The part of the gaps that all cells share: a pull towards the mean, or a push from it.

    Cells fitted to a finite model lie too far out. That is too slight to show in any one cell.
    """
    outward = model.centers - model.average(model.centers)
    # Each cell's own shift counts as noise here.
    precisions = 1 / (noise + OWN_SHIFT * model.variances / gaps.shape[1])
    evidence = precisions @ (outward**2).sum(axis=1) + PULL_DEVIATION**-2
    return precisions @ (outward * gaps).sum(axis=1) / evidence * outward


def _scales(
    model: ParticleModel,
    cells: Cells,
    counts: Floats,
    count_variances: Floats,
    radii: Floats,
    moved: Floats,
) -> Floats:
    """Each cell's true size over its predicted one, judged from its slack.

    Otherwise groups would keep the size of the first Gaussian's slices, and costs be far out.
    """
    slacks = _slacks(model, radii, np.exp(LOG_SCALES), moved, cells.norm)
    noise = cells.sum_deviation**2 + count_variances[:, None] * slacks**2
    noise += (LEAST_SLACK_ERROR * counts[:, None]) ** 2
    fit = -0.5 * (slacks * counts[:, None] - cells.slacks[:, None]) ** 2 / noise
    return np.exp(posterior(fit, SCALE_PRIORS) @ LOG_SCALES)
