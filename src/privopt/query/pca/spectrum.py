"""The principal axes of a table of people: centre, choose a radius, and measure second moments.

Neighbours: one person added or removed. The mean and the moments are measured as for clustering.
The radius is one selection. A candidate's score is minus the weight beyond it, less a public
penalty, so adding a person lowers each score by 0 to UNIT: it is monotone, with sensitivity UNIT.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from privopt.arrays import Floats
from privopt.cluster.moments import SecondMoments, measure_moments
from privopt.cluster.voronoi.frame import Distances, locate, step_to_mean
from privopt.cluster.voronoi.passes import DistanceCounts, bin_edges
from privopt.data.opening import Run
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.euclidean import euclidean_deviation

# An error e in the mean adds only e² to an eigenvalue, so it may be this many times the noise.
MEAN_OVER_NOISE = 6
ROUGHEST_MEAN = 0.25
RADIUS_SHARE = 0.008
RADII_PER_HALVING = 32
MOST_HALVINGS = 10
# Clipping mostly shortens the axes, where noise turns them. So it may be this many times the size.
CLIPPING_OVER_NOISE = 10
# The selection overshoots by about the ratio of its own noise to the price, so keep that small.
LEAST_PRICE_IN_DEVIATIONS = 6
# Rounding costs each coordinate under 1 part in 30,000 of the radius at this fineness.
FINENESS = 2**10


@dataclass(frozen=True)
class Spectrum:
    """Noisy values, in unit coordinates. The rows of `axes` have falling, positive `variances`."""

    mean: Floats
    axes: Floats
    variances: Floats
    people: float


def measure_spectrum(run: Run) -> Spectrum:
    source, meter, dimension = run.source, run.meter, run.source.domain.dimension
    people = max(run.census.people, run.census.deviation, 1.0)
    deviation = euclidean_deviation(meter, dimension * (dimension + 1) // 2, 1)
    # The noise's largest eigenvalue, in people at the radius.
    noise = deviation * np.sqrt(2 * dimension)
    aim = min(MEAN_OVER_NOISE * noise / people, ROUGHEST_MEAN)
    mean, distances = locate(source, meter, people, aim)
    radius = _choose_radius(run, mean, distances, min(CLIPPING_OVER_NOISE * noise, people / 3))
    if radius < source.domain.unit_radius / 2:
        mean = step_to_mean(source, meter, people, mean, radius, aim)[0]

    # Leave room in 64 bits for the sums and their noise.
    fineness = int(np.clip(2**36 / max(people, 2**10 * deviation), 1, FINENESS))
    statistic = SecondMoments(mean, radius, 2, fineness)
    moments = measure_moments(source, meter, statistic, meter.remaining)
    values, vectors = np.linalg.eigh(moments.values)
    squares = _unspread(values, moments.deviation)[::-1]
    variances = squares * radius**2 / max(people, squares.sum())
    return Spectrum(mean, vectors.T[::-1], variances, people)


def _unspread(values: Floats, deviation: float) -> Floats:
    """The true sum of squares along each eigenvector, from the rising, noisy eigenvalues.

    Noise pushes each pair of eigenvalues apart by about its variance over their gap, and mixes
    their eigenvectors by as much again. This takes both back, with gaps blurred by the noise.
    """
    gaps = values[:, None] - values
    pushes = deviation**2 * (gaps / (gaps**2 + 2 * deviation**2)).sum(axis=1)
    return np.maximum(isotonic_regression(values - 2 * pushes).x, deviation / np.sqrt(len(values)))


def _choose_radius(run: Run, mean: Floats, distances: Distances, price: float) -> float:
    """Clip `price` more people for each factor of e by which that lessens the noise."""
    source, meter = run.source, run.meter
    least = distances.holding(0.5) / 1.5
    whole = source.domain.unit_radius + float(np.linalg.norm(mean))
    farthest = min(whole, least * 2**MOST_HALVINGS)
    bins = max(int(RADII_PER_HALVING * np.log2(farthest / least)), 1)
    counts = source.total(DistanceCounts(mean, farthest, bins, RADII_PER_HALVING))
    radii = bin_edges(farthest, bins, RADII_PER_HALVING)[:-1]
    price = max(price, LEAST_PRICE_IN_DEVIATIONS * meter.deviation(RADIUS_SHARE))
    penalties = (2 * price * UNIT * np.log(radii / radii[-1])).astype(np.int64)
    scores = counts - np.cumsum(counts) - penalties
    chosen = meter.select(
        "the clipping radius", scores, sensitivity=UNIT, share=RADIUS_SHARE, monotone=True
    )
    return float(radii[chosen])
