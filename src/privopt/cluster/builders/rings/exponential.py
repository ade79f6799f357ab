"""The exponential-mechanism coreset: any coreset that exists can be chosen privately.

The candidates are all multisets of `size` points of a public grid, each point weighing a noisy
total over `size`. A candidate's score is minus its worst absolute error, over all placements of k
sites on the grid, in the cost of the people, who stand at their nearest grid points.
Before that, one histogram of the grid gives the total and the intervals.
"""

import math
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from privopt.cluster.builders.rings.grid import product
from privopt.cluster.builders.rings.mechanism import GridCounts, coreset_scores
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.data.domains import Domain
from privopt.errors import InputError
from privopt.measure.session import Session

COUNT_PART = 0.3
MOST_GRID_POINTS = 256
MOST_CANDIDATES = 200_000
MOST_PLACEMENTS = 20_000
MOST_PAIRS = 10**8
MOST_SIZE = 32


def check_tiny(domain: Domain, side: int, size: int, k: int) -> None:
    points = side**domain.dimension
    if side < 2:
        raise InputError("side must be at least 2, or the grid is a single point.")
    if points <= MOST_GRID_POINTS and size <= MOST_SIZE:
        if k > points:
            raise InputError(f"k must be at most the grid's {points} points. Raise side.")
        candidates, placements = math.comb(points + size - 1, size), math.comb(points, k)
        if (
            candidates <= MOST_CANDIDATES
            and placements <= MOST_PLACEMENTS
            and candidates * placements <= MOST_PAIRS
        ):
            return
    raise InputError(
        "The exponential mechanism tries every coreset on every placement, and these are too many. "
        "Lower side, size or k (16 grid points, size=6 and k=2 will do), or use privopt.coreset."
    )


def choose_coreset(session: Session, side: int, size: int, k: int, power: int) -> HistogramSummary:
    """Spend all that the meter has left, on a request that has passed `check_tiny`."""
    domain, meter, probe = session.domain, session.meter, session.probe
    middles = (2 * np.arange(side) + 1) / side - 1
    points = product([middles * half for half in domain.half_widths]).T
    exact = session.total(GridCounts(domain.half_widths, side)).reshape(-1)
    share = meter.remaining * COUNT_PART
    noisy = meter.noisy("people at each grid point", exact, share=share)
    summary = HistogramSummary.from_cells(
        domain,
        points,
        noisy.values,
        noisy.deviation,
        float(np.linalg.norm(domain.half_widths)) / side,
        total=(probe.people, probe.deviation),
    )
    each = float(summary.weights.sum()) / size
    candidates = np.array(list(combinations_with_replacement(range(len(points)), size)))
    scores = coreset_scores(exact, domain, summary.points, candidates, each, k, power)
    chosen = meter.select("a coreset", scores, share=meter.remaining)
    copies = np.bincount(candidates[chosen], minlength=len(points)).astype(np.float64)
    return replace(summary, weights=each * copies)
