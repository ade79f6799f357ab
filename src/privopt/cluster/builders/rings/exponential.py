"""The exponential-mechanism coreset: any coreset that exists can be chosen privately.

The candidates are all multisets of `size` points of a public grid, each point weighing a noisy
total over `size`. A candidate's score is minus its worst absolute error, over all placements of k
sites on the grid, in the cost of the people, who stand at their nearest grid points.

Neighbours: one person added or removed. Distances^power are whole numbers up to LEVELS, so a
placement's exact cost, divided by LEVELS and rounded down, moves by at most UNIT. The candidates'
costs are public, so each error, and the worst of them, moves by at most UNIT either way. A relative
error would have no such bound. Before that, one histogram of the grid, with sensitivity UNIT (see
data/sources/source.py), gives the total and the intervals.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.spatial.distance import cdist

from privopt.cluster.builders.rings.grid import product, steps_along
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.data.domains import Domain
from privopt.data.sources.source import Chunk, Source
from privopt.errors import InputError
from privopt.measure.probe import Probe
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter

LEVELS = 2**20
COUNT_PART = 0.3
MOST_GRID_POINTS = 256
MOST_CANDIDATES = 200_000
MOST_PLACEMENTS = 20_000
MOST_PAIRS = 10**8
MOST_SIZE = 32
# Errors are worked out for about this many pairs of a candidate and a placement at a time.
BLOCK_PAIRS = 2**18


@dataclass(frozen=True)
class GridCounts:
    """The weight in each cell, when every axis is cut into `side` equal parts."""

    half_widths: Floats
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.side,) * len(self.half_widths)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        axes = zip(chunk.columns, self.half_widths, strict=True)
        cells = tuple(steps_along(column, half, self.side) for column, half in axes)
        add_at(totals.ravel(), np.ravel_multi_index(cells, self.shape), chunk.weights)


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


def choose_coreset(
    source: Source, meter: Meter, probe: Probe, side: int, size: int, k: int, power: int
) -> HistogramSummary:
    """Spend all that the meter has left, on a request that has passed `check_tiny`."""
    domain = source.domain
    middles = (2 * np.arange(side) + 1) / side - 1
    points = product([middles * half for half in domain.half_widths]).T
    exact = source.total(GridCounts(domain.half_widths, side)).ravel()
    share = meter.remaining * COUNT_PART
    noisy = meter.noisy("people at each grid point", exact, sensitivity=UNIT, share=share)
    summary = HistogramSummary.from_cells(
        domain,
        points,
        noisy.values,
        noisy.deviation,
        float(np.linalg.norm(domain.half_widths)) / side,
        total=(probe.people, probe.deviation),
    )
    each = float(summary.weights.sum()) / size

    table = _cost_table(domain, summary.points, k, power)
    # In Python's integers, since the products may pass 64 bits.
    costs = (exact.astype(object) @ table.astype(object) // LEVELS).astype(np.int64)
    candidates = np.array(list(combinations_with_replacement(range(len(points)), size)))
    blocks = np.array_split(candidates, len(candidates) * len(costs) // BLOCK_PAIRS + 1)
    errors = []
    for block in blocks:
        claimed = sum(table[members] for members in block.T) * (each * UNIT / LEVELS)
        errors.append(np.abs(np.asarray(claimed, np.int64) - costs).max(axis=1))
    scores = -np.concatenate(errors)
    chosen = meter.select("a coreset", scores, sensitivity=UNIT, share=meter.remaining)
    copies = np.bincount(candidates[chosen], minlength=len(points)).astype(np.float64)
    return replace(summary, weights=each * copies)


def _cost_table(domain: Domain, points: Floats, k: int, power: int) -> Ints:
    """What each grid point pays under each placement, from 0 to LEVELS."""
    embedded = domain.embed(points)
    distances = domain.distance(cdist(embedded, embedded))
    levels = np.rint((distances / (distances.max() or 1.0)) ** power * LEVELS).astype(np.int64)
    placements = np.array(list(combinations(range(len(points)), k)))
    return reduce(np.minimum, (levels[:, sites] for sites in placements.T))
