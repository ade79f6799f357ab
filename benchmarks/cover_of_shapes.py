"""How often each kind of 95% interval covers the truth, on generated data of awkward shapes.

Usage: python benchmarks/cover_of_shapes.py [WORD ...] [--runs N] [--people N]

Each run draws new data and new noise, at one of ε=0.1, 1 and 10, with or without δ.
"""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np
import shapes
from sklearn.metrics import pairwise_distances_argmin_min

import privopt as po

EPSILONS, DELTAS = (0.1, 1, 10), (1e-6, None)
SITE_COUNTS = (1, 3, 8, 24)


class Truth:
    """Exact answers, with each person counted once."""

    def __init__(self, points, domain, people):
        self.points, self.domain = points, domain
        self.weights = np.ones(len(points)) if people is None else 1 / np.bincount(people)[people]

    def nearest(self, sites):
        embed = self.domain.embed
        labels, _ = pairwise_distances_argmin_min(embed(self.points), embed(np.asarray(sites)))
        gaps = embed(self.points) - embed(np.asarray(sites))[labels]
        return labels, self.domain.distance(np.linalg.norm(gaps, axis=1))

    def mean(self, scores):
        return np.average(scores, weights=self.weights)

    def quantile(self, scores, share):
        return np.quantile(scores, share, weights=self.weights, method="inverted_cdf")


def questions(released, truth, sites, rival, radius=None):
    """Yield each kind of question about these sites, with its estimate and its true answer."""
    (labels, trips), others = truth.nearest(sites), truth.nearest(rival)[1]
    radius = radius or 1.01 * truth.mean(trips) + 1e-6
    yield "median", released.cost(sites), truth.mean(trips)
    yield "means", released.cost(sites, "means"), truth.mean(trips**2)
    yield "coverage", released.coverage(sites, radius), truth.mean(trips <= radius)
    yield "compare", released.compare(sites, rival), truth.mean(trips - others)
    loads, counts = released.loads(sites), np.bincount(labels, truth.weights, len(np.array(sites)))
    for *estimate, count in zip(loads, loads.low, loads.high, counts, strict=True):
        yield "loads", estimate, count


def trials(released, truth, rng):
    points, domain = truth.points, truth.domain
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    yield "people", released.people, truth.weights.sum()
    for k in SITE_COUNTS:
        drawn = domain.nearest_inside(rng.uniform(low, high, (k, len(low))))
        placements = drawn, np.unique(rng.choice(points, k), axis=0)
        yield from questions(released, truth, *placements)
        yield from questions(released, truth, *placements[::-1])
    trips = truth.nearest(drawn)[1]
    yield "center", released.cost(drawn, "center"), truth.quantile(trips, 0.95)

    k, radius = rng.choice(SITE_COUNTS[1:]), truth.mean(trips) + 1e-6
    goal = rng.choice(["median", "means", "coverage"])
    plan = released.solve(k, goal, radius=radius if goal == "coverage" else None)
    for name, sites in ("plan", plan), ("its sites", plan.sites):
        for kind, *answer in questions(released, truth, sites, drawn, radius):
            yield f"{name}: {kind}", *answer

    if domain.dimension <= 3:
        lower, upper = np.sort(rng.uniform(low, high, (2, len(low))), axis=0)
        upper += 1e-6
        inside = ((points >= lower) & (points <= upper)).all(axis=1)
        part = released.within(po.Box(lower, upper))
        yield "within", part.people, truth.weights[inside].sum()
        if inside.any() and part.people.value:
            yield (
                "within",
                part.cost(drawn),
                np.average(trips[inside], weights=truth.weights[inside]),
            )
        slope = 1 / 110 if isinstance(domain, po.Region) else 1
        yield (
            "mean_of",
            po.query.mean_of(lambda x: x[:, -1], released, lipschitz=slope),
            truth.mean(points[:, -1]),
        )


def cover(shape, epsilon, runs, people):
    """The share of each kind's intervals that hold the truth."""
    held = defaultdict(list)
    for run, delta in product(range(runs), DELTAS):
        rng = np.random.default_rng([run, delta is None, EPSILONS.index(epsilon)])
        points, domain, identifiers = shape(rng, people)
        with po.testing.seeded_noise(int(rng.integers(2**32))):
            released = po.coreset(
                points, person=identifiers, domain=domain, epsilon=epsilon, delta=delta
            )
        for kind, (_, low, high), true in trials(released, Truth(points, domain, identifiers), rng):
            slack = 1e-9 * max(abs(true), 1)
            held[kind].append(low - slack <= true <= high + slack)
    return held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the shapes whose names have one of these")
    parser.add_argument("--runs", type=int, default=10, help="for each ε and each kind of noise")
    parser.add_argument("--people", type=int, default=20_000)
    options = parser.parse_args()
    for shape in (*shapes.FIRST, *shapes.LATER):
        if options.words and not any(word in shape.__name__ for word in options.words):
            continue
        held = defaultdict(list)
        for epsilon in EPSILONS:
            for kind, hits in cover(shape, epsilon, options.runs, options.people).items():
                held[kind] += hits
        lowest = sorted((np.mean(hits), kind, len(hits)) for kind, hits in held.items())[:3]
        shown = ", ".join(f"{kind} {share:.1%} of {count}" for share, kind, count in lowest)
        print(f"{shape.__name__}: {shown}", flush=True)


if __name__ == "__main__":
    main()
