"""The principal axes of a table of people: centre, choose a radius, and measure second moments.

Neighbours: one person added or removed. The mean and the moments are clustering's statistics
(cluster/cells.py and cluster/moments.py), always clipped in L2 and given noise to suit. The radius
is one selection. A candidate's score is minus the weight beyond it, less a public penalty, so
adding a person lowers each score by 0 to UNIT: it is monotone, with sensitivity UNIT. The scores
and the last noisy distances come from one exact histogram, and each is charged its own share.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression

from privopt.arrays import Floats, Ints
from privopt.cluster.cells import CellTotals
from privopt.cluster.moments import SecondMoments, measure_moments
from privopt.cluster.voronoi.frame import MEAN_SHARES, Distances, locate, trusted_part
from privopt.cluster.voronoi.passes import BINS, BINS_PER_HALVING, DistanceCounts, bin_edges
from privopt.data.opening import Run
from privopt.data.source import Source
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.euclidean import euclidean_deviation, noisy_euclidean
from privopt.privacy.primitives.wishart import wishart_deviation

# The mean's error e may be this many times the noise, while e², which it adds to an eigenvalue,
# stays below this part of the noise.
MEAN_OVER_NOISE = 5
MEAN_SQUARE_OVER_NOISE = 0.5
# The least and the most for the radius. A small share would force more clipping than pays.
RADIUS_SHARES = (0.008, 0.05)
# The radii to choose from, in each bin of the noisy distances.
RADII_PER_BIN = 11
MOST_HALVINGS = 10
# Clipping mostly shortens the axes, where noise turns them. So it may be this many times the size.
CLIPPING_OVER_NOISE = 10
# The selection overshoots by about the ratio of its own noise to the price, so keep that small.
LEAST_PRICE_IN_DEVIATIONS = 6
# Noise alone spreads eigenvalues to 2·√d deviations. At this many, half of an eigenvector is true.
CLEAR = 2.12
# Wishart noise spreads them to 2.36·√d, and varies more.
CLEAR_OF_WISHART = 2.6
# Rounding costs each coordinate under 1 part in 30,000 of the radius at this fineness.
FINENESS = 2**10


@dataclass(frozen=True)
class Spectrum:
    """Noisy values, in unit coordinates. The rows of `axes` have falling, positive `variances`.

    `clear` of them stand out from the noise.
    """

    mean: Floats
    axes: Floats
    variances: Floats
    people: float
    clear: int


class _FineDistances:
    """Counts distances so finely that the last pass also scores the radii. The counts are exact."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __call__(self, origin: Floats, farthest: float) -> Ints:
        bins = BINS * RADII_PER_BIN, BINS_PER_HALVING * RADII_PER_BIN
        self.radii = bin_edges(farthest, *bins)[:-1]
        self.counts = self._source.total(DistanceCounts(origin, farthest, *bins))
        return self.counts


def measure_spectrum(run: Run) -> Spectrum:
    source, meter, dimension = run.source, run.meter, run.source.domain.dimension
    people = max(run.census.people, run.census.deviation, 1.0)
    pure = meter.budget.pure
    # On the diagonal.
    deviation = np.sqrt(2) * wishart_deviation(meter, dimension, 1) if pure else meter.deviation(1)
    # The noise's largest eigenvalue, in people at the radius.
    noise = deviation * np.sqrt(2 * dimension)
    aim = min(MEAN_OVER_NOISE * noise / people, np.sqrt(MEAN_SQUARE_OVER_NOISE * noise / people))
    mean_step, fine = partial(_mean_step, run, people, aim), _FineDistances(source)
    mean, distances = locate(source, meter, people, mean_step, fine)
    price = min(CLIPPING_OVER_NOISE * noise, people / 3)
    radius = _choose_radius(run, mean, distances, fine, price)
    if radius < source.domain.unit_radius / 2:
        mean = mean + trusted_part(*mean_step(mean, radius))

    # Leave room in 64 bits for the sums and their noise.
    fineness = int(np.clip(2**36 / max(people, 2**10 * deviation), 1, FINENESS))
    statistic = SecondMoments(mean, radius, 2, fineness)
    moments = measure_moments(source, meter, statistic, meter.remaining)
    values, vectors = np.linalg.eigh(moments.values)
    squares = _unspread(values, moments.deviation)[::-1]
    variances = squares * radius**2 / max(people, squares.sum())
    edge = (CLEAR_OF_WISHART if pure else CLEAR) * moments.deviation * np.sqrt(dimension)
    return Spectrum(mean, vectors.T[::-1], variances, people, int((values > edge).sum()))


def _mean_step(
    run: Run, people: float, aim: float, origin: Floats, radius: float
) -> tuple[Floats, float]:
    """Spend enough for an error of about `aim` radii."""
    meter, blur = run.meter, np.sqrt(len(origin)) / people
    least_error = euclidean_deviation(meter, len(origin), 1) * blur
    share = float(np.clip((least_error / aim) ** meter.norm, *MEAN_SHARES))
    everybody = CellTotals(origin[None], np.array([radius]), np.array([np.inf]), norm=2)
    sums = run.source.total(everybody)[0, : len(origin)]
    noisy = noisy_euclidean(meter, "the mean", sums, sensitivity=UNIT, share=share)
    return noisy.values * radius / people, noisy.deviation * blur * radius


def _unspread(values: Floats, deviation: float) -> Floats:
    """The true sum of squares along each eigenvector, from the rising, noisy eigenvalues.

    Noise pushes each pair of eigenvalues apart by about its variance over their gap, and mixes
    their eigenvectors by as much again. This takes both back, with gaps blurred by the noise.
    """
    gaps = values[:, None] - values
    pushes = deviation**2 * (gaps / (gaps**2 + 2 * deviation**2)).sum(axis=1)
    return np.maximum(isotonic_regression(values - 2 * pushes).x, deviation / np.sqrt(len(values)))


def _choose_radius(
    run: Run, mean: Floats, distances: Distances, fine: _FineDistances, price: float
) -> float:
    """Clip `price` more people for each factor of e by which that lessens the noise."""
    source, meter = run.source, run.meter
    least = distances.holding(0.5) / 1.5
    whole = source.domain.unit_radius + float(np.linalg.norm(mean))
    farthest = min(whole, least * 2**MOST_HALVINGS)
    first = max(int((fine.radii >= farthest).sum()) - 1, 0)
    candidates = slice(first, max(int((fine.radii >= least).sum()), first + 1))
    radii, beyond = fine.radii[candidates], (np.cumsum(fine.counts) - fine.counts)[candidates]
    needed = (LEAST_PRICE_IN_DEVIATIONS * meter.deviation(1) / price) ** meter.norm
    share = float(np.clip(needed, *RADIUS_SHARES))
    price = max(price, LEAST_PRICE_IN_DEVIATIONS * meter.deviation(share))
    penalties = (2 * price * UNIT * np.log(radii / radii[-1])).astype(np.int64)
    scores = -beyond - penalties
    chosen = meter.select(
        "the clipping radius", scores, sensitivity=UNIT, share=share, monotone=True
    )
    return min(float(radii[chosen]), whole)
