"""The private coreset: a bicriteria approximation, rings around its centres, and noisy counts.

The cells are drawn from noisy values alone, and every one is counted, empty or not (see grid.py).
"""

from dataclasses import dataclass

import numpy as np

from privopt.cluster.builders.polish import PLENTY, POLISH_PART, polish, solve
from privopt.cluster.builders.rings.bicriteria import bicriteria_centers
from privopt.cluster.builders.rings.geometry import (
    bounds,
    cut,
    lengths,
    offsets_from_nearest,
    ring_cells,
    ring_sectors,
)
from privopt.cluster.builders.rings.grid import Grid
from privopt.cluster.builders.rings.mechanism import STEPS
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.weights import pruned
from privopt.measure.probe import Probe
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints

BICRITERIA_SHARE = 0.2
NET_POINTS, ROUNDS = 1024, 4
# Each round finds a centre for this many deviations of people, within these limits.
DEVIATIONS_PER_CENTER = 100
CENTERS = (2, 32)
# Sectors are cut and counted twice. The first count takes this part of what is left.
FIRST_PART = 0.3
# No cell is made for fewer people than this many deviations, at each of the two counts.
FEWEST = (4.0, 2.0)
CORESET_CELLS = 5000
CELLS_PER_SITE, MOST_CELLS = 128, 2**14
# Sites are solved on this many points for each cell, which follow the guess within it.
POINTS_PER_CELL = 4


@dataclass(frozen=True)
class RingDesign:
    """k: the centres that each bicriteria round finds, or None for as many as the noise allows.

    gamma: one γ for every ring. If None, each sector gets its own, which evens out
        people × size^power over about `cells` cells, or fewer if the noise would swamp them.
    """

    k: int | None = None
    power: int = 1
    gamma: float | None = None
    cells: int = CORESET_CELLS


def summarise(session: Session, design: RingDesign = RingDesign()) -> HistogramSummary:
    return _count_rings(Grid(session), session.probe, design, 0.0)[0]


def centers(session: Session, k: int, power: int) -> Floats:
    domain, meter, probe = session.domain, session.meter, session.probe
    scarce = probe.people < PLENTY * k * meter.deviation(1.0)
    reserve = POLISH_PART * meter.remaining if scarce else 0.0
    design = RingDesign(power=power, cells=int(np.clip(CELLS_PER_SITE * k, 1024, MOST_CELLS)))
    grid = Grid(session)
    summary, labels = _count_rings(grid, probe, design, reserve)
    grid.guess *= np.maximum(summary.weights / np.bincount(labels, grid.guess), 1e-12)[labels]
    cells = min(POINTS_PER_CELL * len(summary.weights), 2 * design.cells)
    unit, weights = grid.centroids(_refine(grid, labels, cells, power, 1e-9))
    points = domain.from_unit(unit)
    sites = solve(session, points, weights, k, power)
    return polish(session, points, weights, sites, power) if reserve else sites


def _count_rings(
    grid: Grid, probe: Probe, design: RingDesign, reserve: float
) -> tuple[HistogramSummary, Ints]:
    """Spend all but the share `reserve`. Also return each tile's cell."""
    meter = grid.meter
    affordable = grid.people / (DEVIATIONS_PER_CENTER * meter.deviation(1.0))
    k = design.k or int(np.clip(affordable, *CENTERS))
    found = bicriteria_centers(
        grid,
        k,
        BICRITERIA_SHARE,
        most_points=max(NET_POINTS, 8 * k),
        most_rounds=ROUNDS,
        merge=True,
    )
    owners, offsets = offsets_from_nearest(grid.middles, found)
    radius = max(float(np.average(lengths(offsets), weights=grid.guess)), 1 / STEPS)
    if design.gamma is None:
        labels = ring_sectors(owners, offsets, radius)[0]
        share = (meter.remaining - reserve) * FIRST_PART
        fewest = FEWEST[0] * meter.deviation(share)
        labels = _refine(grid, labels, design.cells // 4, design.power, fewest)
        grid.count("people in each part of a ring", labels, share)
        fewest = FEWEST[1] * meter.deviation(meter.remaining - reserve)
        labels = _refine(grid, labels, design.cells, design.power, fewest)
    else:
        labels = ring_cells(grid.middles, owners, offsets, radius, design.gamma)
    noisy = grid.count("people in each cell of a ring", labels, meter.remaining - reserve)

    points, people = grid.centroids(labels)
    gaps = np.abs(grid.middles - points.T.take(labels, axis=1))
    radii = np.zeros(len(points))
    np.maximum.at(radii, labels, lengths(gaps + grid.reaches))
    deviations = np.full(len(points), noisy.deviation)
    summary = HistogramSummary.from_cells(
        grid.domain,
        points,
        noisy.values,
        deviations,
        radii,
        total=(probe.people, probe.deviation),
        weights=pruned(points, people, noisy.values, deviations, radii),
    )
    return summary, labels


def _refine(grid: Grid, labels: Ints, cells: int, power: int, fewest: float) -> Ints:
    """Cut into about this many cells in all, none of them meant for fewer than `fewest` people."""
    lower, extents = bounds(grid.middles, labels)
    people, dimension = np.bincount(labels, grid.guess), len(extents)
    importance = (people * lengths(extents) ** power) ** (dimension / (dimension + power))
    wanted = np.minimum(cells * importance / max(importance.sum(), 1e-300), people / fewest)
    # Thin axes are cut first, so that the pieces which they cannot use go to the longer ones.
    pieces, columns = np.ones_like(extents), np.arange(len(people))
    order = np.argsort(extents, axis=0)
    ascending = np.maximum(np.take_along_axis(extents, order, axis=0), 1e-12)
    for rank, axes in enumerate(order):
        side = (ascending[rank:].prod(axis=0) / np.maximum(wanted, 1)) ** (1 / (dimension - rank))
        pieces[axes, columns] = np.maximum(np.rint(ascending[rank] / side), 1)
        wanted = wanted / pieces[axes, columns]
    return cut(grid.middles, labels, lower, extents, pieces)
