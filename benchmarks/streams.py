"""Streams and merges: accuracy, interval cover, speed and size.

Usage: python benchmarks/streams.py FOLDER [accuracy] [moving] [intervals] [shapes] [speed]
FOLDER holds the benchmark's data sets.
"""

import sys
import tempfile
import time
from collections import defaultdict
from itertools import count, product
from pathlib import Path

import numpy as np
from protocol import DELTA, load
from sklearn.metrics import pairwise_distances_argmin_min

import privopt as po
from privopt.numerics.clustering import solve_sites

K, RUNS = 16, 3
ACCURACY = [
    ("uber_nyc", 64, DELTA),
    ("uber_nyc", 64, None),
    ("uber_nyc", 1000, DELTA),
    ("houston_crime", 64, DELTA),
    ("california_housing", 64, DELTA),
    ("shuttle", 12, DELTA),
    ("covertype", 12, DELTA),
]
INTERVALS = [
    ("uber_nyc", 64),
    ("houston_crime", 4),
    ("houston_crime", 100),
    ("california_housing", 12),
    ("mopsi_finland", 12),
    ("skin", 12),
    ("shuttle", 6),
    ("covertype", 6),
    ("clinc_minilm", 3),
]
RNG = np.random.default_rng(0)
SCRATCH, NUMBERS = tempfile.TemporaryDirectory(), count()


def streamed(periods, domain, delta=DELTA, people=None):
    path = Path(SCRATCH.name, str(next(NUMBERS)))
    anonymous = {"person": None} if people is None else {}
    stream = po.Stream.create(path, domain=domain, epsilon=1, delta=delta, **anonymous)
    for at, rows in enumerate(periods):
        stream.add(rows, period=at, person=people and people[at])
    return stream


def dealt(points, periods):
    return np.array_split(RNG.permutation(points), periods)


def distances(points, sites):
    return pairwise_distances_argmin_min(points, sites)[1]


def excess_over(points):
    """A coreset's k-median cost above that of the same solver on up to 100,000 raw points."""
    sample = RNG.permutation(points)[:100_000]
    best = solve_sites(sample, np.ones(len(sample)), K, power=1, rng=RNG)
    least = distances(points, best).mean()
    return lambda coreset: distances(points, coreset.solve(K).sites).mean() / least - 1


def accuracy(folder):
    print("data, periods, delta: excess of the stream, its last period, one release of everything")
    for name, periods, delta in ACCURACY:
        data = load(folder, name)
        excess, figures = excess_over(data.points), []
        for _ in range(RUNS):
            stream = streamed(dealt(data.points, periods), data.domain, delta)
            once = po.coreset(data.points, domain=data.domain, epsilon=1, delta=delta)
            figures.append([*map(excess, (stream.coreset(), stream.coreset(last=1), once))])
        medians = ", ".join(f"{figure:.2%}" for figure in np.median(figures, axis=0))
        print(f"{name}, {periods}, {delta}: {medians}; {stream.path.stat().st_size / 1e6:.1f} MB")


def moving(folder):
    """Halfway through, everybody moves 14 km."""
    data = load(folder, "uber_nyc")
    for periods in 64, 512:
        parts = dealt(data.points, periods)
        parts[periods // 2 :] = [
            data.domain.nearest_inside(rows - 10) for rows in parts[periods // 2 :]
        ]
        stream = streamed(parts, data.domain)
        for last in periods, max(size for size in stream.status().windows if size <= periods / 2):
            excess = excess_over(np.vstack(parts[-last:]))(stream.coreset(last))
            print(f"moving, {periods} periods, the last {last}: {excess:.2%}")


def intervals(folder):
    print("data, periods: cover of cost, squared cost, comparison, coverage; median half-width")
    for name, periods in INTERVALS:
        data, covered, widths = load(folder, name), [], []
        for _ in range(RUNS):
            coreset = streamed(dealt(data.points, periods), data.domain).coreset()
            for k in 1, 4, K:
                fitted, drawn = coreset.solve(k).sites, RNG.choice(data.points, k)
                one, other = distances(data.points, fitted), distances(data.points, drawn)
                for sites, own in (fitted, one), (drawn, other):
                    radius = np.quantile(own, 0.7)
                    answers = [
                        (coreset.cost(sites), own.mean()),
                        (coreset.cost(sites, "means"), (own**2).mean()),
                        (coreset.compare(fitted, drawn), (one - other).mean()),
                        (coreset.coverage(sites, radius), (own <= radius).mean()),
                    ]
                    covered.append([low <= truth <= high for (_, low, high), truth in answers])
                    widths.append((answers[0][0].high - answers[0][0].low) / 2 / own.mean())
        shares = ", ".join(f"{share:.0%}" for share in np.mean(covered, axis=0))
        print(f"{name}, {periods}: {shares}; {np.median(widths):.1%}")


def towns(count, dimension):
    centers = np.random.default_rng(1).uniform(1, 7, (6, dimension))
    return RNG.normal(centers[RNG.geometric(0.4, count) % 6], 0.25)


# Each gives rows in a box from 0 to 8.
SHAPES = {
    "lattice": lambda count: RNG.choice(5, (count, 3), p=[0.05, 0.1, 0.2, 0.4, 0.25]) * 2.0,
    "places": lambda count: np.array([[1.3, 2.1], [5.7, 2.2], [6.1, 7]])[RNG.choice(3, count)],
    "corner": lambda count: np.where(RNG.random((count, 1)) < 0.7, 4.0, towns(count, 2)),
    "tails": lambda count: RNG.pareto(1.5, (count, 2)) / 20,
    "towns": lambda count: towns(count, 2),
}
# How the rows are released, in how many parts, of how many people.
JOINS = {"merge": (12, 5000), "large periods": (4, 5000), "small periods": (40, 300)}


def joined(how, parts, domain, delta):
    if how != "merge":
        return streamed(parts, domain, delta).coreset()
    return po.merge(po.coreset(rows, domain=domain, epsilon=1, delta=delta) for rows in parts)


def answered(coreset, points):
    """Each kind of question, with answers and truths, for fitted sites and for fixed ones."""
    fitted, fixed = coreset.solve(4).sites, RNG.normal(RNG.choice(points, 4), 0.3)
    one, other = distances(points, fitted), distances(points, fixed)
    yield "compare", coreset.compare(fitted, fixed), (one - other).mean()
    for kind, sites, own in ("fitted", fitted, one), ("fixed", fixed, other):
        radius = 1.01 * np.quantile(own, 0.6) + 0.01
        yield kind, coreset.cost(sites), own.mean()
        yield "squares", coreset.cost(sites, "means"), (own**2).mean()
        yield "coverage", coreset.coverage(sites, radius), (own <= radius).mean()
    loads, labels = coreset.loads(fixed), pairwise_distances_argmin_min(points, fixed)[0]
    truths = np.bincount(labels, minlength=len(fixed))
    for truth, *answer in zip(truths, loads, loads.low, loads.high, strict=True):
        yield "loads", answer, truth
    yield "people", coreset.people, len(points)
    if coreset.domain.dimension <= 3:
        first = po.query.mean_of(lambda rows: rows[:, 0], coreset, lipschitz=1)
        yield "mean_of", first, points[:, 0].mean()


def shapes(_, runs=10):
    print("shape, parts, delta: cover of each question; median half-width of the fixed sites' cost")
    for (name, draw), (how, (parts, people)), delta in product(
        SHAPES.items(), JOINS.items(), (DELTA, None)
    ):
        covered, widths = defaultdict(list), []
        for _ in range(runs):
            points = draw(parts * people).clip(0, 8)
            coreset = joined(how, dealt(points, parts), po.Box(0 * points[0], 8), delta)
            for kind, (_, low, high), truth in answered(coreset, points):
                covered[kind].append(low <= truth <= high)
                widths += [(high - low) / 2 / truth] if kind == "fixed" else []
        shares = ", ".join(f"{kind} {np.mean(hits):.0%}" for kind, hits in covered.items())
        print(f"{name}, {how}, {delta}: {shares}; {np.median(widths):.1%}")


def seconds(job):
    """The least processor time. The first run loads the compiled loops."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def timings(dimension, people):
    domain, centers = po.Box(-1, np.ones(dimension)), RNG.uniform(-0.8, 0.8, (K, dimension))
    rows = RNG.normal(centers[RNG.integers(K, size=10**6)], 0.05)
    parts, groups = np.array_split(rows, 4), None if people is None else np.array_split(people, 4)
    once = seconds(lambda: po.coreset(rows, person=people, domain=domain, epsilon=1, delta=DELTA))
    whole = seconds(lambda: streamed(parts, domain, people=groups).coreset())
    small, numbers = np.array_split(rows[:12_000], 24), np.arange(12_000).reshape(24, -1)
    each = seconds(lambda: streamed(small, domain, people=groups and list(numbers))) / len(small)
    print(
        f"d={dimension}, identifiers {people is not None}: one release {once:.3f} s, 4 periods "
        f"{whole:.3f} s ({whole / once:.1f} times), a period of 500 rows {1000 * each:.0f} ms"
    )


def speed(_):
    for dimension, people in (2, None), (2, np.arange(10**6)), (16, None):
        timings(dimension, people)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, moving, intervals, shapes, speed)}
    for name in sys.argv[2:] or parts:
        parts[name](sys.argv[1])
