"""Lloyd's method on running means, for cells too noisy or too many for particles to divide.

The people themselves show how to divide, over many rounds. There are spare cells at first, which
are then merged. Raw data is reached only through `measure_cells_and_distances`. Every centre,
radius and share comes from earlier noisy values, so the meter's adaptive composition covers them.
"""

from dataclasses import dataclass

import numpy as np

from privopt.cluster.builders.voronoi.mechanism import measure_cells_and_distances
from privopt.cluster.builders.voronoi.running_means import RunningMeans
from privopt.estimation.mean_and_axes import Frame
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter

# The last round has GROWTH times the first one's share, as early cells are soon out of date.
ROUNDS, GROWTH = 20, 8
# The spare cells are merged between these parts of the rounds.
MERGING = (0.5, 0.85)
# A mean remembers about MEMORY rounds, and one more with each after this part, as cells settle.
MEMORY, SETTLING = 7, 0.25
# Residuals are clipped to this part of their mean length. Nearly all then count in full.
CLIP = 0.7
# Distances are counted at these multiples of the last round's mean.
KNOTS = np.array([0, 0.5, 0.8, 1, 1.25, 2])
# A cell is dropped when it is this old, and has less than this part of the mean size.
PROBATION, LIGHT = 3, 0.25
# Groups are tight when people are this many times nearer their centres than the mean of all.
TIGHT = 3.0


@dataclass(frozen=True)
class Division:
    """Cells, and people's mean distance from their centres."""

    cells: RunningMeans
    distance: float


def suits(meter: Meter, frame: Frame) -> bool:
    """So many rounds would add too much Laplace noise, and clipping would hide a far group."""
    return meter.norm == 2 and not frame.distances.far.any()


def divide(
    session: Session, frame: Frame, first: int, k: int, share: float, examples: Floats | None = None
) -> Division | None:
    """Spend a share on `first` cells, which become at most k. `examples` are in the frame.

    It stops early, with None, on finding tight groups. One radius for all cells would lose the
    small ones, which particles find.
    """
    meter, rng, spreads = session.meter, session.meter.public_rng, np.sqrt(frame.variances)
    directions = rng.normal(size=(first, len(spreads))) * frame.variances
    cells = RunningMeans.start(directions, float(np.linalg.norm(spreads)), frame.people)
    distance = spread = frame.distances.holding(0.5)
    shares, left = np.linspace(1, GROWTH, ROUNDS), meter.remaining - share
    merging = [round(part * ROUNDS) for part in MERGING]
    for turn in range(ROUNDS):
        own = (meter.remaining - left) * (shares[turn] / shares[turn:].sum())
        kept = 1 - 1 / (MEMORY + max(turn - SETTLING * ROUNDS, 0))
        cells, distance = _measured(session, frame, cells, distance, own, kept)
        cells = cells.shrunk(examples)
        if turn < merging[0] and TIGHT * distance < spread:
            return None
        if turn < merging[1]:
            least = min(LIGHT * frame.people / len(cells), cells.sizes.max())
            cells = cells.take(np.flatnonzero((cells.sizes >= least) | (cells.ages < PROBATION)))
            cells = cells.resized(round(np.interp(turn + 1, merging, [first, k])), spreads, rng)
    return Division(cells, distance)


def _measured(
    session: Session, frame: Frame, cells: RunningMeans, distance: float, share: float, kept: float
) -> tuple[RunningMeans, float]:
    """The cells and the mean distance, after one more round."""
    radius, knots = CLIP * distance, KNOTS * distance
    centers = frame.to_unit(cells.centers)
    seen, distances = measure_cells_and_distances(session, centers, radius, knots, share)
    parts = np.maximum(distances.values - distances.deviation / 2, 0) + 1e-9
    parts /= parts.sum()
    # Only part of a small shift shows in clipped residuals.
    scale = radius / (parts @ (radius / np.maximum(knots, radius)))
    sums, deviation = seen.sums @ frame.axes.T * scale, seen.sum_deviation * scale
    distance = max(parts @ knots, distance / 4)  # People at exact places would take it to 0.
    return cells.updated(seen.counts, sums, deviation, kept), distance
