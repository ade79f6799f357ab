"""Moving the crowd towards one round of noisy measurements. Nothing here touches raw data.

The crowd is measured as the people were, with the same cells and clipping, and only the difference
is applied. So clipping biases little, and where noise is large the model's own guess stands.
"""

from dataclasses import dataclass, replace

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.cells import Cells
from privopt.cluster.voronoi.crowd import LEAST_COUNT, Crowd
from privopt.cluster.voronoi.frame import Frame
from privopt.cluster.voronoi.shrinkage import (
    posterior,
    shrunk_counts,
    shrunk_shifts,
    student_priors,
)

# Logarithms of a cell's true size over its predicted one, and the priors on them.
LOG_SCALES = np.linspace(-2, 1.2, 33)
SCALE_MIDDLES = np.linspace(-1, 0.3, 27)
SCALE_WIDTHS = np.array([0.05, 0.1, 0.2, 0.4])
# The model's relative error in a cell's slack: before its size is known, and at best.
ROUGH_SLACK_ERROR = 0.25
LEAST_SLACK_ERROR = 0.02
# The part of a cell's expected shift that may point any way, whatever the cell's shape.
ROUNDNESS = 0.3
# Priors: a cell's squared shift over its variance, and the common pull over the way to the mean.
OWN_SHIFT = 0.1
PULL_DEVIATION = 0.15
# The pull is estimated apart for the axes between these.
AXIS_BANDS = (2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Correction:
    """`surprise` is the mean squared shift of a centre, over the mean squared radius."""

    crowd: Crowd
    surprise: float


def corrected(crowd: Crowd, cells: Cells, radii: Floats, frame: Frame) -> Correction:
    """`cells` measured the crowd's centres, clipping at these Euclidean radii."""
    counts, count_variances = _counts(crowd, cells, radii)
    counts = np.maximum(counts, LEAST_COUNT)
    shifts = _shifts(crowd, cells, counts, radii, frame)
    moved = (shifts**2).sum(axis=1)
    scales = _scales(crowd, cells, counts, count_variances, radii, moved)[crowd.cells]
    offsets, spreads = crowd.offsets * scales[:, None], crowd.spreads * scales**2
    # Drawing the particles at random accounts for this much of the shifts.
    sampling = (crowd.variances - crowd.mean(crowd.spreads)) / np.bincount(crowd.cells)
    surprise = float(counts @ np.maximum(moved - sampling, 0) / (counts @ radii**2))
    moved_crowd = replace(crowd, centers=crowd.centers + shifts, offsets=offsets, spreads=spreads)
    return Correction(moved_crowd.reweighted(counts / crowd.counts), surprise)


def _counts(crowd: Crowd, cells: Cells, radii: Floats) -> tuple[Floats, Floats]:
    """Slack is about proportional to the count, and in a light cell it is the better witness."""
    slack = crowd.mean(_slacks(crowd.squares / (radii**2)[crowd.cells], cells.norm))
    size = np.maximum(crowd.counts, cells.counts)
    trust = slack / (cells.sum_deviation**2 + (ROUGH_SLACK_ERROR * size) ** 2)
    precision = cells.count_deviation**-2 + trust * slack
    noisy = (cells.counts / cells.count_deviation**2 + trust * cells.slacks) / precision
    return shrunk_counts(noisy, precision**-0.5, crowd.counts)


def _slacks(squares: Floats, norm: int) -> Floats:
    """The slack of residuals with these squared lengths, in radii, which it overwrites."""
    np.minimum(squares, 1, out=squares)
    if norm == 2:
        return np.sqrt(np.subtract(1, squares, out=squares), out=squares)
    return np.subtract(1, np.sqrt(squares, out=squares), out=squares)


def _clipped_means(crowd: Crowd, radii: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """Each cell's (m, p) mean clipped offset, and how much of a small shift shows in it."""
    kept = radii[crowd.cells] / np.maximum(np.sqrt(crowd.squares), radii[crowd.cells])
    # A clipped residual does not respond along its own direction.
    response = np.where(kept < 1, kept * (1 - 1 / max(frame.effective_dimension, 2)), 1)
    return crowd.mean(crowd.offsets * kept[:, None]), crowd.mean(response)


def _shifts(crowd: Crowd, cells: Cells, counts: Floats, radii: Floats, frame: Frame) -> Floats:
    leading, dimension = crowd.leading, len(frame.origin)
    predicted, response = _clipped_means(crowd, radii, frame)
    per_person = radii * frame.stretch / counts
    gaps = cells.sums @ frame.axes.T * per_person[:, None]
    gaps[:, :leading] -= predicted
    gaps /= response[:, None]
    noise = (cells.sum_deviation * per_person / response) ** 2
    common = _common_shifts(crowd, gaps, noise)
    gaps -= common
    # The model errs most along the directions in which a cell is long.
    lengths, directions = np.linalg.eigh(crowd.covariances())
    gaps[:, :leading] = np.einsum("cp,cpq->cq", gaps[:, :leading], directions)
    trailing = frame.variances[leading:] / frame.variances[leading:].sum()
    expected = np.hstack([np.maximum(lengths, 0), np.outer(crowd.mean(crowd.spreads), trailing)])
    expected = (expected + ROUNDNESS * (radii**2)[:, None] / dimension) / (1 + ROUNDNESS)
    shifts = shrunk_shifts(gaps, noise, expected)
    shifts[:, :leading] = np.einsum("cq,cpq->cp", shifts[:, :leading], directions)
    return shifts + common


def _common_shifts(crowd: Crowd, gaps: Floats, noise: Floats) -> Floats:
    """The part of the gaps that all cells share: a pull towards the mean, or a push from it.

    Cells fitted to a finite crowd lie too far out. That is too slight to show in any one cell.
    """
    outward = crowd.centers - np.average(crowd.centers, axis=0, weights=crowd.counts)
    # Each cell's own shift counts as noise here.
    precisions = 1 / (noise + OWN_SHIFT * crowd.variances / gaps.shape[1])
    shifts = np.zeros_like(gaps)
    for axes in np.split(np.arange(gaps.shape[1]), AXIS_BANDS):
        evidence = precisions @ (outward[:, axes] ** 2).sum(axis=1) + PULL_DEVIATION**-2
        pull = precisions @ (outward[:, axes] * gaps[:, axes]).sum(axis=1) / evidence
        shifts[:, axes] = pull * outward[:, axes]
    return shifts


def _scales(
    crowd: Crowd,
    cells: Cells,
    counts: Floats,
    count_variances: Floats,
    radii: Floats,
    moved: Floats,
) -> Floats:
    """Each cell's true size over its predicted one, judged from its slack."""
    parts = np.column_stack([crowd.squares, moved[crowd.cells]]) / (radii**2)[crowd.cells, None]
    factors = np.vstack([np.exp(2 * LOG_SCALES), np.ones(len(LOG_SCALES))])
    slacks = crowd.mean(_slacks(parts @ factors, cells.norm))
    noise = cells.sum_deviation**2 + count_variances[:, None] * slacks**2
    noise += (LEAST_SLACK_ERROR * counts[:, None]) ** 2
    fit = -0.5 * (slacks * counts[:, None] - cells.slacks[:, None]) ** 2 / noise
    priors = student_priors(LOG_SCALES, SCALE_MIDDLES, SCALE_WIDTHS)
    return np.exp(posterior(fit, priors) @ LOG_SCALES)
