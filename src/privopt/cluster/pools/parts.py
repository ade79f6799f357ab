"""Each builder's summary as a pool."""

from dataclasses import replace
from typing import Any

import numpy as np

from privopt.cluster.pools.ball_pool import BallPool, power_of
from privopt.cluster.pools.box_pool import BoxPool
from privopt.cluster.pools.pool import DRAWS, Pool
from privopt.cluster.summaries.balls import bounding_boxes
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.tree import TreeSummary
from privopt.cluster.summaries.voronoi import VoronoiSummary
from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS
from privopt.siting.cost_query import Question
from privopt.siting.summary import Summary, fingerprint

# A Voronoi summary is asked about placements of this many sites.
TRIAL_SITES = (1, 6, 32)
TRIAL_POINTS = 1024
TRIAL_EFFORT = Effort(restarts=1, swaps=0, tolerance=1e-2)


def as_pool(summary: Summary) -> Pool:
    if isinstance(summary, Pool):
        return summary
    arrays = summary.to_arrays()
    origin = int(arrays["origin"] if "origin" in arrays else fingerprint(arrays))
    # Different releases have independent noise, and so get independent simulations of it.
    rng = np.random.default_rng(origin)
    pool: Pool
    if isinstance(summary, TreeSummary):
        pool = _from_tree(summary, rng)
    elif isinstance(summary, HistogramSummary):
        pool = _from_histogram(summary, rng)
    else:
        assert isinstance(summary, VoronoiSummary)
        pool = _from_voronoi(summary, rng)
    return replace(pool, origins=np.array([origin]))


def box_pool(domain: Domain, lower: Floats, upper: Floats, **arrays: Any) -> BoxPool:
    """Without the arrays that say otherwise, it has no points, no people and no noise."""
    boxes, dimension = lower.shape
    empty = {
        "points": domain.embed(np.empty((0, dimension))),
        "weights": np.empty(0),
        "spreads": np.zeros(len(arrays.get("weights", ()))),
        "totals": np.zeros(2),
        "total_deviation": np.zeros(()),
        "laplace": np.array(False),
        "origins": np.zeros(1, np.int64),
        "sums": np.zeros((boxes, 1 + dimension)),
        "noise": np.zeros((boxes, 1 + dimension, DRAWS), np.float32),
        "located": np.zeros(boxes, np.bool_),
        "people": np.zeros(boxes),
        "leaves": np.ones(boxes),
    }
    return BoxPool(domain, lower=lower, upper=upper, **empty | arrays)


def boxed(pool: BallPool, radii: Floats) -> Pool:
    """In few dimensions, the same people in the boxes around balls of these radii."""
    domain = pool.domain
    if domain.dimension > FEW_DIMENSIONS:
        return pool
    names = "points", "weights", "spreads", "totals", "total_deviation", "laplace", "origins"
    shared = {name: getattr(pool, name) for name in names}
    corners = bounding_boxes(domain, pool.points, radii)
    boxes = box_pool(domain, *corners, **shared, people=pool.weights)
    boxes.sums[:, 0], boxes.noise[:, 0] = pool.counts, pool.noise
    return boxes


def _from_tree(tree: TreeSummary, rng: np.random.Generator) -> Pool:
    cells, (points, weights) = tree.cells, tree.weighted_points()
    noise = rng.standard_normal((*cells.sums.shape, DRAWS), np.float32)
    noise *= tree.offset_deviation
    noise[:, 0] = np.transpose([cells.noise.draw(rng) for _ in range(DRAWS)])
    everybody = np.zeros((1, *cells.sums.shape))
    everybody[:, :, 0] = 1
    return box_pool(
        tree.domain,
        tree.lower,
        tree.upper,
        points=tree.domain.embed(points),
        weights=weights,
        totals=np.full(2, tree.counts.sum()),
        total_deviation=np.array(max(cells.noise.covariance(everybody).item(), 0) ** 0.5),
        laplace=tree.laplace,
        sums=cells.sums,
        noise=noise,
        located=cells.located,
        people=cells.people,
    )


def _ball_pool(summary: Summary, points: Floats, weights: Floats, noise: Floats) -> BallPool:
    """It admits to noise, but to no error of place yet."""
    (_, fewest, most), zeros = summary.count(), np.zeros(len(weights))
    middle = (fewest + most) / 2
    # An interval that was cut off at 0 has its middle too high, which would add up over the parts.
    totals, margin = ([middle, middle], most - middle) if fewest > 0 else ([0, middle], most)
    return BallPool(
        summary.domain,
        points=summary.domain.embed(points),
        weights=weights,
        spreads=zeros,
        totals=np.array(totals),
        total_deviation=np.array(margin / GAUSSIAN_DEVIATIONS),
        laplace=np.array(True),
        origins=np.empty(0, np.int64),
        counts=weights,
        noise=noise.astype(np.float32),
        slacks=zeros,
        margins=np.zeros((len(weights), 3)),
    )


def _from_histogram(histogram: HistogramSummary, rng: np.random.Generator) -> Pool:
    noise = rng.standard_normal((len(histogram.counts), DRAWS)) * histogram.deviations[:, None]
    pool = replace(
        _ball_pool(histogram, histogram.points, histogram.weights, noise),
        counts=histogram.counts,
        spreads=histogram.spreads,
        slacks=histogram.radii + histogram.spreads,
    )
    return boxed(pool, histogram.radii)


def _from_voronoi(summary: VoronoiSummary, rng: np.random.Generator) -> Pool:
    """Take the spreads, slack and margins that reproduce the summary's own trial intervals."""
    domain, cells, (points, weights) = summary.domain, summary.cells, summary.weighted_points()
    shares, within = weights / weights.sum(), weights / np.bincount(cells, weights)[cells]
    noise = rng.normal(0, summary.deviations[0], (len(summary.centers), DRAWS))
    pool = _ball_pool(summary, points, weights, noise[cells] * within[:, None])

    sample, trials = pool.points[rng.choice(len(shares), TRIAL_POINTS, p=shares)], []
    for k in TRIAL_SITES:
        fitted = solve_sites(sample, np.ones(len(sample)), k, power=2, rng=rng, effort=TRIAL_EFFORT)
        cost = Question(domain, domain.unembed(fitted))
        answer = summary.estimate(cost)
        others = replace(cost, radius=answer.value), replace(cost, power=2)
        trials += [(cost, answer), *((other, summary.estimate(other)) for other in others)]
    slack = max(max(value - low, high - value) for _, (value, low, high) in trials[::3])
    squares, answer = trials[-1]
    lacking = max(answer.value - shares @ squares.scores(pool.points), 0)
    # The cells say who has the spread that the points lack, and the answer how much there is.
    spreads = np.bincount(cells, within * summary.spreads)[cells] + 1e-100
    spreads = np.sqrt(lacking * spreads / (shares @ spreads))
    pool = replace(pool, spreads=spreads, slacks=np.full(len(shares), slack))

    # Noise cancels between the parts, so it must not stand in for their other errors.
    quiet, margins = replace(pool, noise=np.zeros_like(pool.noise)), np.zeros(3)
    for question, own in trials:
        power, pooled = power_of(question), quiet.estimate(question)
        margins[power] = max(margins[power], pooled.low - own.low, own.high - pooled.high)
    pool = replace(pool, margins=np.outer(weights, margins))
    if domain.dimension > FEW_DIMENSIONS:
        return pool
    # Only a whole cell's people were counted, so each may be on its far side.
    means = np.array([np.bincount(cells, within * axis) for axis in pool.points.T]).T
    gaps = np.linalg.norm(pool.points - means[cells], axis=1)
    sizes = np.sqrt(np.bincount(cells, within * (gaps**2 + spreads**2)))[cells]
    return boxed(pool, gaps + 2 * sizes + slack + np.sqrt(margins[2]))
