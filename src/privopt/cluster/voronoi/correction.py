"""Moving the crowd towards one round of noisy measurements. Nothing here touches raw data.

The crowd is measured as the people were, with the same cells and clipping, and only the difference
is applied. So clipping biases little, and where noise is large the model's own guess stands.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.cells import Cells
from privopt.cluster.voronoi.crowd import Crowd
from privopt.cluster.voronoi.frame import Frame
from privopt.cluster.voronoi.shrinkage import posterior, shrunk_counts, shrunk_shifts
from privopt.cluster.voronoi.tuning import O

# Logarithms of a cell's true size over its predicted one, and the priors on them.
LOG_SCALES = np.linspace(-2, 1.2, 41)
SCALE_MIDDLES = np.linspace(-1, 0.3, 27)
SCALE_WIDTHS = np.array([0.05, 0.1, 0.2, 0.4])
# Keeps an emptied cell's averages defined.
LEAST_COUNT = 1e-3


@dataclass(frozen=True)
class Correction:
    """`surprise` is the share of the cost that moving the centres saved."""

    crowd: Crowd
    surprise: float


def corrected(crowd: Crowd, cells: Cells, radii: Floats, frame: Frame) -> Correction:
    """`cells` measured the crowd's centres, clipping at these Euclidean radii."""
    variances = crowd.mean(crowd.squares)
    counts, count_variances = shrunk_counts(cells.counts, cells.count_deviation, crowd.counts)
    counts = np.maximum(counts, LEAST_COUNT)
    shifts = _shifts(crowd, cells, counts, radii, frame)
    moved = (shifts**2).sum(axis=1)
    scales = _scales(crowd, cells, counts, count_variances, radii, moved, frame)[crowd.cells]
    # A light, wide cell can be neither confirmed nor located, and would hold a centre for nobody.
    width = np.sqrt(variances / np.average(variances, weights=crowd.counts))
    doubt = O.kill * cells.sum_deviation * np.minimum(width, 4)
    counts = np.maximum(counts**3 / (counts**2 + doubt**2), LEAST_COUNT)
    weights = crowd.weights * (counts / crowd.counts)[crowd.cells]
    offsets, spreads = crowd.offsets * scales[:, None], crowd.spreads * scales**2
    # Drawing the particles at random accounts for this much of the shifts.
    sampling = (variances - crowd.mean(crowd.spreads)) / np.bincount(crowd.cells)
    surprise = float(counts @ (moved - sampling) / (counts @ variances))
    return Correction(Crowd(crowd.centers + shifts, crowd.cells, offsets, weights, spreads), surprise)


def clipped_means(crowd: Crowd, radii: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """Each cell's (m, p) mean clipped offset, and how much of a small shift shows in it."""
    kept = radii[crowd.cells] / np.maximum(np.sqrt(crowd.squares), radii[crowd.cells])
    # A clipped residual does not respond along its own direction.
    response = np.where(kept < 1, kept * (1 - 1 / max(frame.effective_dimension, 2)), 1)
    return crowd.mean(crowd.offsets * kept[:, None]), crowd.mean(response)


def _shifts(crowd: Crowd, cells: Cells, counts: Floats, radii: Floats, frame: Frame) -> Floats:
    leading, dimension = crowd.leading, len(frame.origin)
    predicted, response = clipped_means(crowd, radii, frame)
    per_person = radii * frame.stretch / counts
    gaps = cells.sums @ frame.axes.T * per_person[:, None]
    gaps[:, :leading] -= predicted
    gaps /= response[:, None]
    # The model errs most along the directions in which a cell is long.
    lengths, directions = np.linalg.eigh(crowd.covariances())
    gaps[:, :leading] = np.einsum("cp,cpq->cq", gaps[:, :leading], directions)
    trailing = frame.variances[leading:] / frame.variances[leading:].sum()
    expected = np.hstack([np.maximum(lengths, 0), np.outer(crowd.mean(crowd.spreads), trailing)])
    expected = (expected + O.iso * expected.mean(axis=1, keepdims=True)) / (1 + O.iso)
    shifts = shrunk_shifts(gaps, (cells.sum_deviation * per_person / response) ** 2, expected)
    shifts[:, :leading] = np.einsum("cq,cpq->cp", shifts[:, :leading], directions)
    return shifts


def _scales(
    crowd: Crowd,
    cells: Cells,
    counts: Floats,
    count_variances: Floats,
    radii: Floats,
    moved: Floats,
    frame: Frame,
) -> Floats:
    """Each cell's true size over its predicted one, judged from its slack."""
    squares = np.outer(crowd.squares, np.exp(2 * LOG_SCALES)) + moved[crowd.cells, None]
    squares = np.minimum(squares / (radii**2)[crowd.cells, None], 1)
    slacks = crowd.mean(np.sqrt(1 - squares) if cells.norm == 2 else 1 - np.sqrt(squares))
    noise = cells.sum_deviation**2 + count_variances[:, None] * slacks**2
    noise += (0.02 * counts[:, None]) ** 2
    fit = -0.5 * (slacks * counts[:, None] - cells.slacks[:, None]) ** 2 / noise
    return np.exp(posterior(fit, LOG_SCALES, SCALE_MIDDLES, SCALE_WIDTHS) @ LOG_SCALES)
