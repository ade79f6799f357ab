"""Each kind of summary as a Pool."""

import hashlib
from dataclasses import replace

import numpy as np

from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.cluster.summaries.pool import DRAWS, Pool
from privopt.cluster.summaries.tree import DRIFT, TreeSummary
from privopt.cluster.summaries.voronoi import VoronoiSummary
from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites
from privopt.siting.cost_query import Question
from privopt.siting.summary import Summary

# A Voronoi summary is asked about placements of this many sites.
TRIAL_SITES = (1, 6, 32)
TRIAL_POINTS = 1024
TRIAL_EFFORT = Effort(restarts=1, swaps=0, tolerance=1e-2)


def as_pool(summary: Summary) -> Pool:
    if isinstance(summary, Pool):
        return summary
    digest = hashlib.sha256()
    for _, array in sorted(summary.to_arrays().items()):
        digest.update(array.tobytes())
    fingerprint = int.from_bytes(digest.digest()[:8]) >> 1
    # Different releases have independent noise, and so get independent simulations of it.
    rng = np.random.default_rng(fingerprint)
    if isinstance(summary, TreeSummary):
        pool = _from_tree(summary, rng)
    elif isinstance(summary, HistogramSummary):
        pool = _from_histogram(summary, rng)
    else:
        assert isinstance(summary, VoronoiSummary)
        pool = _from_voronoi(summary, rng)
    return replace(pool, origins=np.array([fingerprint]))


def _plain(domain: Domain, points: Floats, weights: Floats) -> Pool:
    """A pool that admits to no error yet."""
    zeros, noise = np.zeros(len(weights)), np.zeros((len(weights), DRAWS), np.float32)
    embedded, origins = domain.embed(points), np.empty(0, np.int64)
    errors = dict.fromkeys(("spreads", "slacks", "stakes", "reaches"), zeros)
    return Pool(
        domain,
        embedded,
        weights,
        weights,
        noise,
        **errors,
        total_deviation=np.zeros(()),
        origins=origins,
    )


def _from_tree(tree: TreeSummary, rng: np.random.Generator) -> Pool:
    domain, leaves, (deviation, total_deviation) = tree.domain, tree.leaves, tree.deviations
    people, reaches = tree.rectangles()[2], tree.balls()[1][leaves]
    padded = tree.weights + 1e-12 * people.sum()
    shares = padded / np.bincount(leaves, padded)[leaves]
    noise = rng.standard_normal((len(people), DRAWS), np.float32)[leaves]
    return replace(
        _plain(domain, domain.nearest_inside(domain.from_unit(tree.points)), tree.weights),
        counts=shares * tree.counts[leaves],
        noise=noise * (shares * deviation).astype(np.float32)[:, None],
        slacks=2 * DRIFT * reaches,
        stakes=shares * people[leaves] ** 2 / people.sum(),
        reaches=reaches,
        total_deviation=np.array(total_deviation),
    )


def _from_histogram(histogram: HistogramSummary, rng: np.random.Generator) -> Pool:
    noise = rng.standard_normal((len(histogram.counts), DRAWS)) * histogram.deviations[:, None]
    return replace(
        _plain(histogram.domain, histogram.points, histogram.weights),
        counts=histogram.counts,
        noise=noise.astype(np.float32),
        spreads=histogram.spreads,
        slacks=histogram.radii + histogram.spreads,
        total_deviation=histogram.total_deviation,
    )


def _from_voronoi(summary: VoronoiSummary, rng: np.random.Generator) -> Pool:
    """Take the spread and slack that reproduce the summary's own widest interval."""
    domain, pool = summary.domain, _plain(summary.domain, *summary.weighted_points())
    shares = pool.weights / pool.weights.sum()
    sample = pool.points[rng.choice(len(shares), TRIAL_POINTS, p=shares)]
    slack = 0.0
    for k in TRIAL_SITES:
        fitted = solve_sites(sample, np.ones(len(sample)), k, power=2, rng=rng, effort=TRIAL_EFFORT)
        sites = domain.unembed(fitted)
        value, low, high = summary.estimate(Question(domain, sites))
        slack = max(slack, value - low, high - value)
    squares = Question(domain, sites, power=2)
    lacking = summary.estimate(squares).value - shares @ squares.scores(pool.points)
    # The cells say who has the spread that the points lack, and the answer how much there is.
    cells, deviation = summary.cells, summary.deviations[0]
    within = pool.weights / np.bincount(cells, pool.weights)[cells]
    spreads = np.bincount(cells, within * summary.spreads)[cells] + 1e-100
    noise = rng.standard_normal((len(summary.centers), DRAWS))[cells] * within[:, None]
    return replace(
        pool,
        noise=(deviation * noise).astype(np.float32),
        spreads=np.sqrt(max(lacking, 0) * spreads / (shares @ spreads)),
        total_deviation=np.array(deviation * np.sqrt(len(summary.centers))),
        slacks=np.full(len(shares), slack),
    )
