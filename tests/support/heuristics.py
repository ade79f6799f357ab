"""The builders' heuristics: how each is switched off, and a generated case on which it pays.

tests/test_heuristics.py and benchmarks/ablation.py share this table. Releases go through the
public interface, under seeded noise.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.partition.inference import PRIOR
from privopt.numerics.clustering import Effort, solve_sites

# Losses below this count alike, so that one lucky run cannot rule a geometric mean.
FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Case:
    """People, their public bounds, and the number of sites wanted."""

    rows: np.ndarray
    domain: po.Box | po.Ball
    k: int

    def distances(self, sites):
        return cdist(sites, self.rows).min(axis=0)

    def solve(self, points, weights, power, effort):
        rng = np.random.default_rng(0)
        return solve_sites(points, weights, self.k, power=power, rng=rng, effort=effort)

    @cache  # noqa: B019
    def best(self, power):
        """Sites found with no privacy."""
        return self.solve(self.rows, np.ones(len(self.rows)), power, Effort(6, 12))

    def excess(self, sites, power):
        ours, least = (np.mean(self.distances(each) ** power) for each in (sites, self.best(power)))
        return ours / least - 1

    @cached_property
    def placements(self):
        """Sets of sites on people's own places."""
        rng = np.random.default_rng(0)
        return [rng.choice(self.rows, k) for k in (1, 2, 4, 8, 16, 32)]

    def coreset(self, budget):
        return po.coreset(self.rows, domain=self.domain, **budget)

    def fit(self, estimator, budget):
        return estimator(self.k, domain=self.domain, **budget).fit(self.rows)

    def sites_from(self, coreset):
        return self.solve(coreset.points.copy(), coreset.weights.copy(), 2, Effort(1, 4))


def groups(dimension, sizes, spreads, k=None, within=0.8):
    """Gaussian groups with centres up to `within` from the origin on each axis."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(-within, within, (len(sizes), dimension))
    spreads = np.broadcast_to(spreads, len(sizes)).repeat(sizes)[:, None]
    rows = rng.normal(centers.repeat(sizes, axis=0), spreads).clip(-1, 1)
    return Case(rows, po.Box([-1] * dimension, 1), k or len(sizes))


def loosened(case, bound):
    """Off centre, so that the middle of the box gives nothing away."""
    return replace(case, domain=po.Box([-0.6 * bound] * case.rows.shape[1], 1.4 * bound))


def background(case, people):
    rows = np.random.default_rng(1).uniform(-1, 1, (people, case.rows.shape[1]))
    return replace(case, rows=np.vstack([case.rows, rows]))


def far_group(dimension, people, within, spread=0.01, others=(2000,) * 4):
    """A few people in a corner, and the others in groups up to `within` from the origin."""
    near = groups(dimension, others, within / 8, within=within)
    far = np.random.default_rng(1).normal(0.8, spread, (people, dimension))
    return Case(np.vstack([near.rows, far]), near.domain, near.k + 1)


def in_cube(rows, k):
    return Case(rows.clip(-1, 1), po.Box([-1] * rows.shape[1], 1), k)


def lattice(dimension, steps, people, k):
    """Ratings, which lie on the tree's halving planes or on the border."""
    ratings = np.random.default_rng(0).binomial(steps, 0.6, (people, dimension))
    return in_cube(ratings * 2 / steps - 1, k)


def rods(dimension, count, people, k):
    """Long, thin groups that point different ways."""
    rng, group = np.random.default_rng(0), np.arange(people) % count
    centers, ways = rng.uniform(-0.5, 0.5, (2, count, dimension))[:, group]
    return in_cube(rng.normal(centers + ways * rng.uniform(-1, 1, (people, 1)), 0.01), k)


def low_rank(dimension, rank, people, k):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(people, rank)) * 0.8 ** np.arange(rank)
    rows = factors @ rng.normal(size=(rank, dimension)) + rng.normal(0, 0.3, (people, dimension))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Case(rows, po.Ball(np.zeros(dimension), 1), k)


def flat(dimension, rank, people, k):
    """Equal variances in a few directions, which noise hides."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(people, rank)) @ rng.normal(size=(rank, dimension))
    return in_cube(rows / (4 * np.sqrt(rank)), k)


def embeddings(dimension, count, people):
    """Overlapping topics of unequal size, on axes whose variances fall slowly, as among texts."""
    rng = np.random.default_rng(0)
    shares, spreads = np.arange(1, count + 1) ** -0.3, np.arange(8, dimension + 8) ** -0.5
    topics = rng.normal(size=(count, dimension)) * spreads
    rows = topics[rng.choice(count, people, p=shares / shares.sum())]
    rows += rng.normal(size=rows.shape) * np.sqrt(spreads) * 0.4
    rows = rows @ np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    return Case(rows / np.linalg.norm(rows, axis=1, keepdims=True), po.Sphere(dimension), count)


def communities(vertices, count, density):
    """Edges, of which none joins two communities, and each vertex's community."""
    labels = np.arange(vertices) % count
    drawn = np.random.default_rng(0).random((vertices, vertices)) < density
    return np.argwhere(np.triu(drawn & (labels[:, None] == labels), 1)), labels


def zipf(largest, count):
    return largest // np.arange(1, count + 1)


CASES = {
    "towns": lambda: groups(2, zipf(2000, 24), np.resize([0.06, 0.005, 0.02], 24), 16),
    "tiny towns": lambda: groups(2, [6000, 1000, 700, 500, 300, 300], 3e-4),
    "city": lambda: groups(2, [10_000] * 4, 0.15, within=0.4),
    "roads": lambda: rods(2, 6, 5000, 16),
    "few people": lambda: groups(2, [100] * 4, 0.05),
    "far group": lambda: far_group(2, 200, 0.005, 0.0005),
    "small far group": lambda: far_group(2, 60, 0.02, 0.002),
    "sparse background": lambda: background(groups(2, [2000] * 4, 0.01, 12, within=0.05), 400),
    "lattice": lambda: lattice(2, 16, 20_000, 4),
    "topics, 128-d": lambda: groups(128, [80] * 100, 0.1, 24, within=0.2),
    "groups, 3-d": lambda: groups(3, [400] * 8, 0.08),
    "city, 3-d": lambda: groups(3, [1000] * 4, 0.02, 16, within=0.1),
    "loose bounds, 3-d": lambda: loosened(groups(3, [1000] * 4, 0.08), 1e4),
    "small groups, 4-d": lambda: groups(4, [200] * 24, 0.02),
    "wide far group, 5-d": lambda: far_group(5, 130, 0.1, 0.1, others=(2000, 2000)),
    "addresses, 6-d": lambda: groups(6, zipf(1500, 16), 0, 8),
    "lattice, 6-d": lambda: lattice(6, 1, 6000, 12),
    "unequal spreads, 6-d": lambda: groups(6, [1000] * 6, np.geomspace(0.003, 0.2, 6), 8),
    "groups, 8-d": lambda: groups(8, zipf(2500, 8), 0.08),
    "loose bounds, 8-d": lambda: loosened(groups(8, [1500] * 4, 0.08), 1e3),
    "far group, 8-d": lambda: far_group(8, 150, 0.07),
    "very far group, 8-d": lambda: far_group(8, 250, 0.01, 0.002),
    "rods, 12-d": lambda: rods(12, 4, 6000, 12),
    "sparse background, 20-d": lambda: background(groups(20, [1500] * 3, 0.02, 3, 0.1), 200),
    "cloud, 24-d": lambda: groups(24, [4000], 0.2, 16, within=0.1),
    "low rank, 48-d": lambda: low_rank(48, 6, 3000, 8),
    "few people, 100-d": lambda: low_rank(100, 6, 600, 3),
    "embeddings, 128-d": lambda: embeddings(128, 60, 5000),
    "unequal groups, 64-d": lambda: groups(64, zipf(2000, 50), 0.15, within=0.4),
    "tight groups, 64-d": lambda: groups(64, zipf(1500, 40), 0.03),
    "far group, 64-d": lambda: replace(far_group(64, 150, 0.07, others=[4000]), k=40),
    "rank 24, 256-d": lambda: flat(256, 24, 2000, 4),
    "communities": lambda: communities(1200, 6, 0.4),
}


@cache
def case_named(name):
    return CASES[name]()


# Losses. Each is that of one release, and lower is better.


def k_means(case, budget):
    """The excess of `KMeans` over the cost with no privacy."""
    return case.excess(case.fit(po.KMeans, budget).cluster_centers_, 2)


def k_median(case, budget):
    return case.excess(case.fit(po.KMedian, budget).cluster_centers_, 1)


def solved(case, budget):
    """The excess of k-means on a coreset."""
    return case.excess(case.sites_from(case.coreset(budget)), 2)


def _error(case, coreset, sites):
    estimate = np.average(cdist(sites, coreset.points).min(axis=0), weights=coreset.weights)
    return abs(estimate / case.distances(sites).mean() - 1)


def any_cost(case, budget):
    """The relative error of a coreset's mean distance to sites on people's places."""
    coreset = case.coreset(budget)
    return np.mean([_error(case, coreset, sites) for sites in case.placements])


def best_cost(case, budget):
    """The same for the best sites, which shows whether groups have their true sizes."""
    return _error(case, case.coreset(budget), case.best(2))


def loads(case, budget):
    """The summed errors of a coreset's loads on the best sites, over the number of people."""
    sites = case.best(2)
    true = np.bincount(cdist(sites, case.rows).argmin(axis=0), minlength=case.k)
    return np.abs(case.coreset(budget).loads(sites) - true).sum() / len(case.rows)


def misplaced(case, budget):
    """A coreset's mean distance to the nearest person, over people's to the best sites."""
    coreset = case.coreset(budget)
    gaps = cKDTree(case.rows).query(coreset.points)[0]
    return np.average(gaps, weights=coreset.weights) / case.distances(case.best(2)).mean()


def width(case, budget):
    """The relative half-width of the interval for the mean distance to sites on people's places."""
    value, low, high = np.transpose(list(map(case.coreset(budget).cost, case.placements)))
    return np.mean((high - low) / 2 / value)


def coverage_width(case, budget):
    """The half-width of the interval for the share of people within their mean distance."""
    coreset, sites = case.coreset(budget), case.best(2)
    _, low, high = coreset.coverage(sites, case.distances(sites).mean())
    return (high - low) / 2


def people_width(case, budget):
    value, low, high = case.coreset(budget).people
    return (high - low) / 2 / value


def cost_error(case, budget):
    """The relative error of `cost` itself, which heeds the measured tail."""
    coreset = case.coreset(budget)
    return np.mean(
        [abs(coreset.cost(s).value / case.distances(s).mean() - 1) for s in case.placements]
    )


def _used(case, coreset, sites):
    (value, low, high), true = coreset.cost(sites), case.distances(sites).mean()
    return (true - value) / ((high if true > value else low) - value)


def any_margin(case, budget):
    """The largest error of those mean distances, over its interval's margin. Above 1 is a miss."""
    coreset = case.coreset(budget)
    return max(_used(case, coreset, sites) for sites in case.placements)


def solved_margin(case, budget):
    """The same for k-means on the coreset."""
    coreset = case.coreset(budget)
    return _used(case, coreset, case.sites_from(coreset))


def _square_errors(case, budget, side):
    coreset, middles = case.coreset(budget), np.vstack(case.placements)
    true = (cdist(middles, case.rows, "chebyshev") <= side / 2).sum(axis=1)
    found = [coreset.within(po.Box(at - side / 2, at + side / 2)).people.value for at in middles]
    return np.abs(found - true).sum() / true.sum()


def blocks(case, budget):
    """The relative error of the counts in small squares around people."""
    return _square_errors(case, budget, 0.02)


def districts(case, budget):
    """The same for large squares."""
    return _square_errors(case, budget, 0.3)


def points(case, budget):
    """A coreset's size, which sets the time that every question takes."""
    return len(case.coreset(budget).points)


def rounds(case, budget):
    return len(case.fit(po.KMeans, budget).statement_.steps)


def false_edges(case, budget):
    """The share of a synthetic graph's weight that joins two communities."""
    edges, labels = case
    graph = po.graph.cuts(edges, n_vertices=len(labels), method="blocks", **budget).synthetic()
    return np.average(np.not_equal(*labels[graph.edges.T]), weights=graph.weights)


@dataclass(frozen=True)
class Trial:
    case: str
    budget: dict
    loss: Callable
    seeds: int

    def average(self, seeds):
        """Geometric, as losses have long tails."""
        losses = []
        for seed in seeds:
            with po.testing.seeded_noise(seed):
                losses.append(self.loss(case_named(self.case), self.budget))
        return np.exp(np.mean(np.log(np.maximum(losses, FLOOR))))


@dataclass(frozen=True)
class Heuristic:
    """`limit` lies well between the losses with and without it. A slight gain needs many seeds.

    `switch` gives dotted names in privopt a constant, or a function that takes the original first.
    """

    name: str
    switch: dict
    trial: Trial
    limit: float
    slow: bool = False

    def measure(self, on, seeds=None):
        with ExitStack() as stack:
            for name, value in {} if on else self.switch.items():
                stack.enter_context(_patched(f"privopt.{name}", value))
            return self.trial.average(seeds or range(self.trial.seeds))


def _patched(name, value):
    original = resolve_name(name)
    if callable(value):
        return patch(name, lambda *given, **options: value(original, *given, **options))
    return patch(name, value)


def gaussian(epsilon):
    return {"epsilon": epsilon, "delta": 1e-6}


def pure(epsilon):
    return {"epsilon": epsilon}


def _full_first_share(count, rounds, cells, power, share):
    return count(rounds, cells, power, share if power else 0.06)


def _clipped_eigenvalues(_, values, noise, total):
    values = np.maximum(values, 1e-3 * total / len(values))
    return values * total / values.sum()


def _with_attribute(name, value):
    """Call a method as if its object's attribute had this value."""

    def call(method, instance, *given):
        with patch.object(instance, name, value):
            return method(instance, *given)

    return call


def _only_resample(_, rounds):
    if rounds._clear:
        rounds.model = rounds.model.resampled(rounds.particles, np.random.default_rng(0))


def _unblended(blend, offsets, chosen, others, mixing, sizes):
    return blend(offsets, chosen, others, 0 * mixing, sizes)


ROUNDS = "cluster.builders.tree."
ADAPTIVE = "cluster.partition.adaptive."
INFERENCE = "cluster.partition.inference."
LEAVES = "cluster.partition.leaves."
PRUNING = "numerics.pruning."
AXES = "estimation.mean_and_axes."
VORONOI = "cluster.builders.voronoi.rounds."
CORRECTION = "cluster.builders.voronoi.correction."
OUTLIERS = "cluster.builders.voronoi.outliers."
LLOYD = "cluster.builders.voronoi.lloyd."
MEANS = "cluster.builders.voronoi.running_means."
PARTICLES = "cluster.summaries.particles."
DRAWING = "cluster.summaries.drawing."
TAIL = "cluster.summaries.tail."

HEURISTICS = [
    # The tree, the polish, and the tree's intervals.
    Heuristic(
        "zooming in",
        {ROUNDS + "MOST": np.inf},
        Trial("loose bounds, 3-d", gaussian(1), solved, seeds=6),
        limit=0.012,
    ),
    Heuristic(
        "cheap first rounds",
        {ROUNDS + "_Rounds.count": _full_first_share},
        Trial("loose bounds, 3-d", pure(30), width, seeds=8),
        limit=5.6,
        slow=True,
    ),
    Heuristic(
        "middle rounds",
        {ROUNDS + "DRAWING_PARTS": {2: (1e-3,)}},
        Trial("tiny towns", gaussian(1), solved, seeds=6),
        limit=0.4,
    ),
    Heuristic(
        "fewer rounds under pure ε",
        {ROUNDS + "DRAWING_PARTS": {1: (0.07, 0.1, 0.15, 0.24)}},
        Trial("towns", pure(1), width, seeds=8),
        limit=0.0543,
    ),
    Heuristic(
        "chasing far groups",
        {ROUNDS + "CHASES": 0},
        Trial("tiny towns", pure(1), solved, seeds=6),
        limit=1.6,
    ),
    Heuristic(
        "halving only above the noise",
        {ADAPTIVE + "FEWEST_TO_HALVE": 0},
        Trial("sparse background", gaussian(1), solved, seeds=6),
        limit=2.1,
    ),
    Heuristic(
        "cells by people × size",
        {
            ADAPTIVE + "AdaptivePartition._limits": lambda limits, tree, cells, _: limits(
                tree, cells, 0
            )
        },
        Trial("far group", pure(1), k_means, seeds=9),
        limit=0.32,
    ),
    Heuristic(
        "leaning to neighbours",
        {INFERENCE + "PRIOR": PRIOR._replace(lean=0.0)},
        Trial("groups, 3-d", pure(1), best_cost, seeds=6),
        limit=0.2,
    ),
    Heuristic(
        "wider prior at edges",
        {INFERENCE + "PRIOR": PRIOR._replace(widening=0.0)},
        Trial("groups, 3-d", pure(1), best_cost, seeds=50),
        limit=0.126,
    ),
    Heuristic(
        "heavier tails",
        {INFERENCE + "PRIOR": PRIOR._replace(tails=1.0)},
        Trial("roads", pure(1), misplaced, seeds=80),
        limit=0.0938,
        slow=True,
    ),
    Heuristic(
        "pruning large cells",
        {PRUNING + "STRICTNESS": 0},
        Trial("tiny towns", gaussian(1), solved, seeds=6),
        limit=1.5,
    ),
    Heuristic(
        "pruning remote cells",
        {PRUNING + "INNER_RINGS": 99},
        Trial("city, 3-d", gaussian(0.3), any_cost, seeds=17),
        limit=0.25,
    ),
    Heuristic(
        "keeping occupied rings",
        {PRUNING + "RING_DEVIATIONS": 1e9},
        Trial("sparse background", gaussian(1), solved, seeds=6),
        limit=2,
    ),
    Heuristic(
        "keeping significant cells",
        {PRUNING + "CELL_DEVIATIONS": np.inf},
        Trial("small far group", gaussian(1), solved, seeds=13),
        limit=0.73,
    ),
    Heuristic(
        "several points a leaf",
        {ADAPTIVE + "POINTS_PER_LEAF": 1, ADAPTIVE + "FEWEST_POINTS": 1},
        Trial("groups, 3-d", pure(1), best_cost, seeds=6),
        limit=0.155,
    ),
    Heuristic(
        "fewer points under noise",
        {ADAPTIVE + "FEWEST_POINTS": 10**6},
        Trial("few people", pure(1), points, seeds=6),
        limit=3800,
    ),
    Heuristic(
        "polish",
        {"cluster.builders.tree.POLISH_PART": 0},
        Trial("groups, 3-d", gaussian(1), k_median, seeds=6),
        limit=0.0017,
    ),
    Heuristic(
        "damping the polish",
        {"cluster.builders.polish.DAMPING": 1e-9},
        Trial("few people", gaussian(1), k_median, seeds=50),
        limit=0.012,
    ),
    Heuristic(
        "no polish for plenty",
        {"cluster.builders.tree.PLENTY": np.inf},
        Trial("lattice", gaussian(10), rounds, seeds=6),
        limit=7.64,
    ),
    Heuristic(
        "leaves that grow with the budget",
        {ROUNDS + "MOST_LEAVES": 2500},
        Trial("roads", gaussian(100), width, seeds=3),
        limit=0.0029,
    ),
    Heuristic(
        "measuring offsets",
        {LEAVES + "OFFSET_PART": {2: 1e-4}},
        Trial("towns", gaussian(1), width, seeds=3),
        limit=0.066,
    ),
    Heuristic(
        "moving points by offsets",
        {ADAPTIVE + "OFFSET_SPREAD": 1e-9},
        Trial("towns", gaussian(1), solved, seeds=12),
        limit=0.0101,
    ),
    Heuristic(
        "no offsets in large, empty leaves",
        {LEAVES + "WORTH_LOCATING": 0},
        Trial("city, 3-d", gaussian(1), width, seeds=6),
        limit=0.56,
    ),
    Heuristic(
        "coarser counts",
        {LEAVES + "COARSER": {2: ()}},
        Trial("roads", gaussian(10), width, seeds=6),
        limit=0.014,
    ),
    Heuristic(
        "fuller small cells under pure ε",
        {ROUNDS + "FEWEST_IF_SMALL": {1: 0.0}},
        Trial("city", pure(1), districts, seeds=20),
        limit=0.00955,
        slow=True,
    ),
    Heuristic(
        "only small cells fuller",
        {ADAPTIVE + "FEWEST_TO_HALVE": 6.0},
        Trial("towns", pure(0.3), solved, seeds=20),
        limit=0.17,
    ),
    Heuristic(
        "tilted leaves",
        {ADAPTIVE + "_tilts": lambda _, means: 0 * means},
        Trial("few people", pure(1), blocks, seeds=12),
        limit=0.59,
    ),
    # The mean and axes, and Voronoi cells.
    Heuristic(
        "finding the mean again",
        {AXES + "KEPT_FROM_ZOOMING": np.inf},
        Trial("loose bounds, 8-d", pure(1), best_cost, seeds=10),
        limit=0.28,
    ),
    Heuristic(
        "shrinking the mean",
        {AXES + "trusted_part": lambda _, step, error: step},
        Trial("few people, 100-d", pure(1), k_means, seeds=6),
        limit=1,
    ),
    Heuristic(
        "principal axes",
        {AXES + "HOPELESS_NOISE": 0},
        Trial("low rank, 48-d", gaussian(1), k_means, seeds=3),
        limit=0.043,
    ),
    Heuristic(
        "no axes under heavy noise",
        {AXES + "HOPELESS_NOISE": np.inf},
        Trial("few people, 100-d", pure(1), k_means, seeds=130),
        limit=0.597,
        slow=True,
    ),
    Heuristic(
        "denoising eigenvalues",
        {AXES + "_denoised": _clipped_eigenvalues},
        Trial("few people, 100-d", gaussian(1), k_means, seeds=5),
        limit=0.1,
    ),
    Heuristic(
        "L1 radii by shape",
        {AXES + "typical_stretch": lambda *_: 1.0},
        Trial("rods, 12-d", pure(1), any_cost, seeds=6),
        limit=0.98,
    ),
    Heuristic(
        "shares that grow with noise",
        {AXES + "MEAN_SHARES": (0.005, 0.005), AXES + "MOMENT_SHARES": (0.03, 0.03)},
        Trial("low rank, 48-d", gaussian(0.5), k_means, seeds=6),
        limit=0.074,
    ),
    Heuristic(
        "halo",
        {AXES + "FAR": np.inf},
        Trial("very far group, 8-d", gaussian(1), k_means, seeds=12),
        limit=37,
    ),
    Heuristic(
        "outliers' cell",
        {OUTLIERS + "SIGNIFICANT": np.inf},
        Trial("far group, 8-d", gaussian(1), k_means, seeds=6),
        limit=9.2,
    ),
    Heuristic(
        "widening the outliers' radius",
        {OUTLIERS + "WIDENING": 1},
        Trial("far group, 8-d", gaussian(1), k_means, seeds=3),
        limit=7.1,
    ),
    Heuristic(
        "no centre for scattered outliers",
        {VORONOI + "Rounds.credibility": _with_attribute("_focus", 1.0)},
        Trial("sparse background, 20-d", gaussian(1), k_means, seeds=140),
        limit=0.0083,
        slow=True,
    ),
    Heuristic(
        "credibility",
        {PARTICLES + "REMOTE": 1e9},
        Trial("far group, 8-d", gaussian(1), solved, seeds=50),
        limit=0.21,
        slow=True,
    ),
    Heuristic(
        "credibility of huddled cells",
        {PARTICLES + "HUDDLED": np.inf},
        Trial("wide far group, 5-d", gaussian(1), any_cost, seeds=50),
        limit=0.15,
        slow=True,
    ),
    Heuristic(
        "shrinking counts",
        {
            CORRECTION + "shrunk_counts": lambda _, noisy, deviation, predicted: (
                noisy,
                deviation**2,
            )
        },
        Trial("small groups, 4-d", gaussian(1), misplaced, seeds=60),
        limit=0.95,
        slow=True,
    ),
    Heuristic(
        "shrinking shifts",
        {CORRECTION + "shrunk_shifts": lambda _, noisy, *rest: noisy},
        Trial("cloud, 24-d", pure(1), k_means, seeds=3),
        limit=0.078,
    ),
    Heuristic(
        "common shift",
        {CORRECTION + "PULL_DEVIATION": 1e-12},
        Trial("cloud, 24-d", gaussian(1), any_cost, seeds=13),
        limit=0.013,
        slow=True,
    ),
    Heuristic(
        "shifts across thin cells",
        {CORRECTION + "ROUNDNESS": 0},
        Trial("groups, 8-d", gaussian(1), k_means, seeds=40),
        limit=0.002,
        slow=True,
    ),
    Heuristic(
        "sizes from slacks",
        {CORRECTION + "_scales": lambda scales, *given: np.ones_like(scales(*given))},
        Trial("unequal spreads, 6-d", gaussian(1), any_cost, seeds=3),
        limit=0.038,
    ),
    Heuristic(
        "wider radii as noise falls",
        {VORONOI + "MOST_DOUBLINGS": 0},
        Trial("groups, 8-d", gaussian(10), any_cost, seeds=3),
        limit=0.0073,
    ),
    Heuristic(
        "wider radii while far off",
        {VORONOI + "Rounds._clipping": _with_attribute("innovation", 0)},
        Trial("addresses, 6-d", pure(3), k_means, seeds=170),
        limit=0.051,
        slow=True,
    ),
    Heuristic(
        "wider radii in the last round",
        {
            VORONOI + "Rounds._clipping": lambda clipping, rounds, share, _: clipping(
                rounds, share, False
            )
        },
        Trial("cloud, 24-d", gaussian(1), best_cost, seeds=60),
        limit=0.018,
        slow=True,
    ),
    Heuristic(
        "particles kept in the domain",
        {VORONOI + "Rounds._resample": _only_resample},
        Trial("lattice, 6-d", pure(1), any_cost, seeds=6),
        limit=0.036,
    ),
    Heuristic(
        "blending copied particles",
        {PARTICLES + "_blended": _unblended},
        Trial("rods, 12-d", gaussian(1), any_cost, seeds=20),
        limit=0.0344,
        slow=True,
    ),
    Heuristic(
        "axes beyond the leading ones",
        {PARTICLES + "ParticleModel.sketch": lambda _, model, points: points[:, : model.leading]},
        Trial("topics, 128-d", gaussian(8), k_means, seeds=3),
        limit=0.016,
        slow=True,
    ),
    # The Voronoi cells' intervals.
    Heuristic(
        "a margin for fitted sites",
        {DRAWING + "OPTIMISM": (0, 0)},
        Trial("low rank, 48-d", gaussian(0.5), any_margin, seeds=2),
        limit=0.48,
    ),
    Heuristic(
        "a least margin for fitted sites",
        {DRAWING + "OPTIMISM": (0, 0.3)},
        Trial("cloud, 24-d", gaussian(3), solved_margin, seeds=2),
        limit=0.168,
    ),
    Heuristic(
        "a greatest margin for fitted sites",
        {DRAWING + "OPTIMISM": (0.04, np.inf)},
        Trial("few people, 100-d", gaussian(1), width, seeds=2),
        limit=0.37,
    ),
    Heuristic(
        "a margin below for cells' shapes",
        {DRAWING + "SHAPE_ERROR": (0, 0.5)},
        Trial("lattice, 6-d", gaussian(1), any_margin, seeds=2),
        limit=0.6,
    ),
    Heuristic(
        "a margin above for cells' shapes",
        {DRAWING + "SHAPE_ERROR": (1.3, 0)},
        Trial("cloud, 24-d", gaussian(3), solved_margin, seeds=2),
        limit=0.24,
    ),
    Heuristic(
        "only tight cells as exact places",
        {DRAWING + "TIGHT": 0},
        Trial("groups, 8-d", gaussian(1), width, seeds=2),
        limit=0.26,
    ),
    Heuristic(
        "variance in few directions",
        {DRAWING + "FEWEST_DIRECTIONS": 256},
        Trial("rank 24, 256-d", gaussian(0.5), any_margin, seeds=1),
        limit=0.8,
    ),
    Heuristic(
        "only a clear tail moves a value",
        {TAIL + "CLEAR": 0},
        Trial("groups, 8-d", gaussian(1), cost_error, seeds=40),
        limit=0.014,
        slow=True,
    ),
    Heuristic(
        "only the bulk stretches cells",
        {TAIL + "BULK": 0},
        Trial("groups, 8-d", pure(0.5), coverage_width, seeds=12),
        limit=0.43,
    ),
    Heuristic(
        "no knots deep inside cells",
        {TAIL + "NEAREST_KNOT": 1e-9},
        Trial("groups, 8-d", pure(1), people_width, seeds=2),
        limit=0.058,
    ),
    Heuristic(
        "enough budget for the tail",
        {"cluster.builders.voronoi.coreset.TAIL_SHARE": 0.002},
        Trial("groups, 8-d", pure(1), width, seeds=2),
        limit=0.5,
    ),
    # Running means.
    Heuristic(
        "running means",
        {LLOYD + "suits": lambda *_: False},
        Trial("embeddings, 128-d", gaussian(4), k_means, seeds=3),
        limit=0.11,
    ),
    Heuristic(
        "running means in a coreset",
        {"cluster.builders.voronoi.coreset.TRAILING": 1},
        Trial("embeddings, 128-d", gaussian(8), solved, seeds=2),
        limit=0.09,
    ),
    Heuristic(
        "remembering earlier rounds",
        {LLOYD + "MEMORY": 1.01, LLOYD + "SETTLING": 1},
        Trial("embeddings, 128-d", gaussian(1), k_means, seeds=3),
        limit=0.72,
    ),
    Heuristic(
        "shrinking by axis",
        {MEANS + "SMOOTHING": 1000},
        Trial("embeddings, 128-d", gaussian(1), k_means, seeds=4),
        limit=0.65,
    ),
    Heuristic(
        "spare cells",
        {"cluster.builders.voronoi.build.SPARE_LIMITS": (0, 0)},
        Trial("embeddings, 128-d", gaussian(8), k_means, seeds=4),
        limit=0.025,
    ),
    Heuristic(
        "dropping light cells",
        {LLOYD + "LIGHT": -np.inf},
        Trial("embeddings, 128-d", gaussian(2), k_means, seeds=8),
        limit=0.277,
    ),
    Heuristic(
        "splitting mixed cells first",
        {MEANS + "MIXED": 0},
        Trial("unequal groups, 64-d", gaussian(8), k_means, seeds=8),
        limit=0.098,
    ),
    Heuristic(
        "particles for tight groups",
        {LLOYD + "TIGHT": np.inf},
        Trial("tight groups, 64-d", gaussian(16), k_means, seeds=3),
        limit=0.25,
    ),
    Heuristic(
        "particles for a far group",
        {LLOYD + "suits": lambda *_: True},
        Trial("far group, 64-d", gaussian(2), k_means, seeds=3),
        limit=7,
    ),
    # Graphs.
    Heuristic(
        "shrinking a graph's counts",
        {"graph.cut_methods.blocks.shrink": lambda _, noisy, *rest: np.maximum(noisy, 0)},
        Trial("communities", pure(6), false_edges, seeds=3),
        limit=0.0055,
    ),
]
