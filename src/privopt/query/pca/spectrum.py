"""The principal axes of a table of people: centre, choose a radius, and measure second moments.

The mean and the moments are clustering's statistics, always clipped in L2 and given noise to suit.
The radius is one selection, which scores a candidate by minus the weight beyond it, less a public
penalty. The weight beyond twice that radius is then counted with noise. If it is large, a sparse
vector on such weights finds where those people are, and the choice is made again.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression

from privopt.data.domains import Ball, Domain
from privopt.estimation.mean_and_axes import MEAN_SHARES, locate, trusted_part
from privopt.measure.clipped_sums import CellTotals
from privopt.measure.moments import MULTIPLE, SecondMoments, measure_moments
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.euclidean import euclidean_deviation, noisy_euclidean
from privopt.privacy.primitives.wishart import wishart_deviation
from privopt.query.pca.mechanism import RADII_PER_HALVING, FineDistances

# The mean's error e may be this many times the noise, while e², which it adds to an eigenvalue,
# stays below this part of the noise.
MEAN_OVER_NOISE = 5
MEAN_SQUARE_OVER_NOISE = 0.5
# The least and the most for the radius. A small share would force more clipping than pays.
RADIUS_SHARES = (0.008, 0.05)
# Clipping mostly shortens the axes, where noise turns them. So it may be this many times the size.
CLIPPING_OVER_NOISE = 10
# The selection overshoots by about the ratio of its own noise to the price, so keep that small.
LEAST_PRICE_IN_DEVIATIONS = 6
# In people. With no noise to speak of, a needlessly wide radius still coarsens the rounding.
LEAST_PRICE = 0.01
# A tail that has a variance leaves under one price of people beyond the radius. With this many far
# out, it has closed in on a crowd, such as rows of zeros, and missed those who vary.
TOO_MANY_CLIPPED = 2
# Noise alone spreads eigenvalues to 2·√d deviations. At this many, half of an eigenvector is true.
CLEAR = 2.12
# Wishart noise spreads them to 2.36·√d, and varies more.
CLEAR_OF_WISHART = 2.6
# Rounding costs each coordinate under 1 part in 30,000 of the radius at this fineness.
FINENESS = 2**10


@dataclass(frozen=True)
class Spectrum:
    """Noisy values, in unit coordinates. The rows of `axes` have falling, positive `variances`.

    `clear` of them stand out from the noise. Rows were clipped at `radius` from the mean, and
    `clipped` is the share of people beyond twice that, or 0 if noise could explain that.
    """

    mean: Floats
    axes: Floats
    variances: Floats
    people: float
    clear: int
    radius: float
    clipped: float


def measure_spectrum(session: Session) -> Spectrum:
    meter, dimension = session.meter, session.domain.dimension
    people = max(session.probe.headcount, 1.0)
    pure = meter.budget.pure
    # On the diagonal.
    deviation = np.sqrt(2) * wishart_deviation(meter, dimension, 1) if pure else meter.deviation(1)
    # The noise's largest eigenvalue, in people at the radius.
    noise = deviation * np.sqrt(2 * dimension)
    aim = min(MEAN_OVER_NOISE * noise / people, np.sqrt(MEAN_SQUARE_OVER_NOISE * noise / people))
    mean_step, fine = partial(_mean_step, session, people, aim), FineDistances(session)
    mean, distances = locate(session, people, mean_step, fine.count)
    price = min(CLIPPING_OVER_NOISE * noise, people / 3)
    whole = session.domain.unit_radius + float(np.linalg.norm(mean))
    choose = partial(_choose_radius, meter, fine, price, whole)
    radius, clipped, too_many = choose(distances.holding(0.5) / 1.5)
    if too_many and (least := _reach_of(fine, mean, whole, clipped / 2)) > radius:
        radius, clipped, _ = choose(least)
    if too_many or radius < session.domain.unit_radius / 2:
        mean = mean + trusted_part(*mean_step(mean, radius))

    # Leave room in 64 bits for the sums and their noise.
    fineness = int(np.clip(2**36 / max(people, 2**10 * deviation), 1, FINENESS))
    statistic = SecondMoments(mean, radius, 2, fineness)
    moments = measure_moments(session, statistic, meter.remaining)
    values, vectors = np.linalg.eigh(moments.values)
    squares = _unspread(values, moments.deviation)[::-1]
    variances = squares * radius**2 / max(people, squares.sum())
    edge = (CLEAR_OF_WISHART if pure else CLEAR) * moments.deviation * np.sqrt(dimension)
    # Nor is a spread seen that is under two steps of the rounding.
    edge += people * 4 * MULTIPLE / (UNIT * fineness)
    axes, variances = _possible(session.domain, vectors.T[::-1], variances)
    clear = int((values > edge).sum())
    return Spectrum(mean, axes, variances, people, clear, radius, min(clipped / people, 1))


def _possible(domain: Domain, axes: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Lower the variances to what people in the domain could have, along each axis and in all."""
    reaches = 1.0 if isinstance(domain, Ball) else np.abs(axes) @ domain.half_widths
    variances = np.minimum(variances, reaches**2)
    variances *= min(1, domain.unit_radius**2 / variances.sum())
    order = np.argsort(-variances, kind="stable")
    return axes[order], variances[order]


def _mean_step(
    session: Session, people: float, aim: float, origin: Floats, radius: float
) -> tuple[Floats, float]:
    """Spend enough for an error of about `aim` radii."""
    meter, per_person = session.meter, np.sqrt(len(origin)) / people
    least_error = euclidean_deviation(meter, len(origin), 1) * per_person
    share = float(np.clip((least_error / aim) ** meter.norm, *MEAN_SHARES))
    everybody = CellTotals(origin[None], np.array([radius]), np.array([np.inf]), norm=2)
    sums = session.total(everybody)[1][0, :-1]
    noisy = noisy_euclidean(meter, "the mean", sums, share=share)
    return noisy.values * radius / people, noisy.deviation * per_person * radius


def _unspread(values: Floats, deviation: float) -> Floats:
    """The true sum of squares along each eigenvector, from the rising, noisy eigenvalues.

    Noise pushes each pair of eigenvalues apart by about its variance over their gap, and mixes
    their eigenvectors by as much again. This takes both back, with gaps blurred by the noise.
    """
    gaps = values[:, None] - values
    pushes = deviation**2 * (gaps / (gaps**2 + 2 * deviation**2)).sum(axis=1)
    return np.maximum(isotonic_regression(values - 2 * pushes).x, deviation / np.sqrt(len(values)))


def _choose_radius(
    meter: Meter, fine: FineDistances, price: float, whole: float, least: float
) -> tuple[float, float, bool]:
    """Clip `price` more people for each factor of e by which that lessens the noise.

    Return the radius, the people clearly beyond twice that, and whether they are too many.
    """
    first = max(int((fine.radii >= whole).sum()) - 1, 0)
    candidates = slice(first, max(int((fine.radii >= least).sum()), first + 1))
    radii = fine.radii[candidates]
    needed = (LEAST_PRICE_IN_DEVIATIONS * meter.deviation(1) / price) ** meter.norm
    share = float(np.clip(needed, *RADIUS_SHARES))
    price = max(price, LEAST_PRICE_IN_DEVIATIONS * meter.deviation(share), LEAST_PRICE)
    penalties = (2 * price * UNIT * np.log(radii / radii[-1])).astype(np.int64)
    chosen = meter.select("the clipping radius", fine.scores(candidates, penalties), share=share)
    # Those just beyond it lose little, and may be everybody if the rows are all equally long.
    at = max(first + chosen - RADII_PER_HALVING, 1)
    count = meter.noisy("the people clipped", fine.counts[:at].sum(0).reshape(1), share=share / 2)
    clear = count.values[0] > 3 * count.deviation and 2 * radii[chosen] < whole
    clipped = float(count.values[0]) if clear else 0.0
    return min(float(radii[chosen]), whole), clipped, clipped > TOO_MANY_CLIPPED * price


def _reach_of(fine: FineDistances, mean: Floats, whole: float, people: float) -> float:
    """The last radius, by halvings, with fewer than this many people beyond it. 0 if all have.

    It leaves `fine` with the distances over the whole domain.
    """
    fine.count(mean, whole)
    halvings = slice(None, None, RADII_PER_HALVING)
    found = fine.first_beyond("the clipping radius", halvings, people, RADIUS_SHARES[1])
    return 0.0 if found is None else 2 * float(fine.radii[halvings][found])
