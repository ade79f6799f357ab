"""Accuracy and speed of covering and allocation.

    python benchmarks/cover.py FOLDER
    python benchmarks/cover.py scaling

FOLDER holds coverage/us_places.csv (GeoNames: id, lat, lon, population) and OR-Library's
setcover/scp41.txt and setcover/scpa1.txt.
"""

import heapq
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.optimize import linprog, minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from timing import timed

import privopt as po

PEOPLE = 100_000
EARTH_RADIUS = 6371
rng = np.random.default_rng(2027)


def sites(folder):
    """Places by the 500 largest that are 60 km apart, which reach 150 km; and their shares."""
    table = np.loadtxt(folder / "coverage/us_places.csv", delimiter=",", skiprows=1)
    table = table[np.argsort(-table[:, 3], kind="stable")]
    lat, lon = np.radians(table[:, 1:3]).T
    points = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    def kilometres(these, those):
        return 2 * EARTH_RADIUS * np.arcsin(cdist(these, those) / 2)

    chosen = [0]
    for place in range(len(points)):
        if len(chosen) < 500 and kilometres(points[[place]], points[chosen]).min() >= 60:
            chosen.append(place)
    near = kilometres(points, points[chosen]) <= 150
    population = table[near.any(axis=1), 3]
    return scipy.sparse.csr_array(near[near.any(axis=1)]), population / population.sum()


def or_library(folder, name):
    numbers = iter(map(int, (folder / f"setcover/{name}.txt").read_text().split()))
    rows = np.zeros((next(numbers), next(numbers)), bool)
    costs = np.array([next(numbers) for _ in range(rows.shape[1])], float)
    for row in rows:
        row[[next(numbers) - 1 for _ in range(next(numbers))]] = True
    return scipy.sparse.csr_array(rows), costs


def drawn(rows, count, shares=None):
    shares = rng.dirichlet(np.full(rows.shape[0], 5)) if shares is None else shares
    return rng.choice(rows.shape[0], count, p=shares)


def lazy_greedy(matrix, k, costs=None):
    """With no privacy. It stops when everybody is covered."""
    columns, left, chosen = matrix.tocsc(), np.ones(matrix.shape[0], bool), []
    costs = np.ones(matrix.shape[1]) if costs is None else costs
    heap = list(zip((-np.diff(columns.indptr) / costs).tolist(), range(len(costs)), strict=True))
    heapq.heapify(heap)
    while len(chosen) < k and heap:
        _, best = heapq.heappop(heap)
        members = columns.indices[columns.indptr[best] : columns.indptr[best + 1]]
        gain = np.count_nonzero(left[members]) / costs[best]
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, best))
        elif gain:
            chosen.append(best)
            left[members] = False
    return chosen


def covered(matrix, sets):
    return np.count_nonzero(matrix[:, sets].sum(axis=1))


def max_coverage(matrix):
    print("Maximum coverage of 100,000 people by 500 sites, as a share of greedy's (20 draws)")
    for k, epsilon in ((100, 0.1), (100, 1), (10, 0.1)):
        picks = [po.cover.max_coverage(matrix, k, epsilon=epsilon).sets for _ in range(20)]
        shares = np.array([covered(matrix, sets) for sets in picks])
        shares = shares / covered(matrix, lazy_greedy(matrix, k))
        print(f"  k={k}, epsilon={epsilon}: mean {shares.mean():.2%}, least {shares.min():.2%}")


def rows_of(chosen, sets):
    """From a (people, each) array of their sets."""
    starts = np.arange(0, chosen.size + 1, chosen.shape[1], dtype=np.int32)
    parts = (np.ones(chosen.size), chosen.ravel().astype(np.int32), starts)
    rows = scipy.sparse.csr_array(parts, shape=(len(chosen), sets))
    rows.sum_duplicates()
    return rows


def random_sets(people, sets, each=10):
    popularity = rng.lognormal(0, 0.5, sets)
    return rows_of(rng.choice(sets, (people, each), p=popularity / popularity.sum()), sets)


def nearest_sites(people, sets, each=10):
    tree = KDTree(rng.normal(0, 1.3, (sets, 2)))
    return rows_of(tree.query(rng.normal(size=(people, 2)), each)[1], sets)


def speed():
    print("Time for k=100, 1M people in 10 of 5,000 sets each, over lazy greedy's (best of 5)")
    rows = random_sets(10**6, 5000)
    for matrix in (rows, rows.tocsc()):
        ours = min(timed(po.cover.max_coverage, matrix, 100, epsilon=0.1)[1] for _ in range(5))
        plain = min(timed(lazy_greedy, matrix, 100)[1] for _ in range(5))
        print(f"  {matrix.format}: {ours:.3f} s / {plain:.3f} s = {ours / plain:.2f}")


def scaling(repeats=3):
    print("Time for 2M people over that for 200,000, each in 10 sets, at epsilon=1 (best of 3)")
    covers = {
        "set": po.cover.set_cover,
        "partial": partial(po.cover.partial_cover, fraction=0.9),
        "fractional": po.cover.fractional_cover,
    }
    shapes = [(200_000, 500), (2_000_000, 500), (2_000_000, 5000)]
    # Each form goes with each budget, and each of those with and without costs.
    settings = [
        (random_sets, "csr", None, False),
        (random_sets, "csc", 1e-6, False),
        (random_sets, "csr", 1e-6, True),
        (random_sets, "csc", None, True),
        (nearest_sites, "csr", 1e-6, False),
        (nearest_sites, "csc", None, False),
        (nearest_sites, "csr", None, True),
        (nearest_sites, "csc", 1e-6, True),
    ]
    for make, form, delta, priced in settings:
        print(
            f"  {make.__name__}, {form}, delta={delta}, {'costs 1 to 5' if priced else 'no costs'}"
        )
        matrices = [make(*shape).asformat(form) for shape in shapes]
        costs = [rng.uniform(1, 5, sets) if priced else None for _, sets in shapes]
        dense = {} if priced else {"dense": partial(po.cover.fractional_cover, method="dense")}
        for name, cover in (covers | dense).items():
            # The shapes take turns, so that a busy spell slows them all.
            seconds = [
                timed(cover, matrix, costs=prices, epsilon=1, delta=delta)[1]
                for _ in range(repeats)
                for matrix, prices in zip(matrices, costs, strict=True)
            ]
            small, tall, large = np.reshape(seconds, (repeats, -1)).min(axis=0)
            print(
                f"    {name}: {tall / small:.1f} with 500 sets throughout; {large / small:.1f} "
                f"with 500 and then 5,000 sets ({small:.3f} s, {large:.2f} s)"
            )


def set_cover(name, matrix, costs):
    order = lazy_greedy(matrix, len(costs), costs)
    places = np.full(len(costs), len(order))
    places[order] = range(len(order))
    firsts = np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])
    whole = costs[order].sum()
    most = costs[order][: np.quantile(firsts, 0.9, method="higher") + 1].sum()
    orders = [po.cover.set_cover(matrix, costs=costs, epsilon=1) for _ in range(20)]
    paid = np.mean([costs[np.unique(ordering.assign(matrix))].sum() for ordering in orders])
    parts = [po.cover.partial_cover(matrix, 0.9, costs=costs, epsilon=1) for _ in range(20)]
    least = min(covered(matrix, part.sets) for part in parts) / matrix.shape[0]
    print(
        f"  {name}: ordering {paid / whole:.2f}; 90% cover "
        f"{np.mean([part.cost for part in parts]) / most:.2f}, covering at least {least:.1%}"
    )


def fractional(name, rows, people, costs=None, method="auto", alpha=0.2):
    distinct, ones = rows[np.unique(people)].astype(float), np.ones(rows.shape[1])
    size, optimum = (
        linprog(prices, A_ub=-distinct, b_ub=-np.ones(distinct.shape[0])).fun
        for prices in (ones, ones if costs is None else costs)
    )
    matrix, options = rows[people], {"costs": costs, "method": method, "alpha": alpha}
    runs = [
        timed(po.cover.fractional_cover, matrix, **options, epsilon=1, delta=1e-6) for _ in range(3)
    ]
    short, far = (
        max(np.count_nonzero(matrix @ result.x < least - 1e-9) for result, _ in runs)
        for least in (1, 1 - alpha)
    )
    lack = max(np.maximum(1 - matrix @ result.x, 0).sum() for result, _ in runs)
    bound = size**2 * math.sqrt(math.log(1e6)) / alpha**2
    print(
        f"  {name}, {method}: cost {np.mean([r.cost for r, _ in runs]) / optimum:.2f} of the "
        f"optimum; at most {short:,} below 1 and {far:,} below 1 - alpha (the talk's bound, with "
        f"constant 1: {bound:,.0f}); total lack {lack:,.0f}; "
        f"{min(seconds for _, seconds in runs):.2f} s"
    )


def dual_bound(values, supply, prices):
    """An upper bound on welfare, lowered by searching the prices."""

    def dual(prices):
        surplus = np.c_[values - prices, np.zeros(len(values))]
        demand = np.bincount(surplus.argmax(axis=1), minlength=len(prices) + 1)[:-1]
        return surplus.max(axis=1).sum() + supply @ prices, supply - demand

    return minimize(dual, prices, jac=True, bounds=[(0, None)] * len(prices)).fun


def allocation(agents=20_000):
    print("Welfare of 20,000 agents at epsilon=1, as a share of a bound on the optimum (10 draws)")
    tastes = rng.random((agents, 1)) + rng.random(10) + rng.normal(0, 0.1, (agents, 10))
    markets = {
        "10 goods of 1,000, uniform values": (rng.random((agents, 10)), np.full(10, 1000)),
        "10 goods of 1,200, correlated values": (tastes, np.full(10, 1200)),
        "20 uneven goods of 300 to 1,500": (
            rng.random((agents, 20)) * rng.uniform(0.3, 1, 20),
            rng.uniform(300, 1500, 20),
        ),
        "10 goods of 700, log-normal values": (
            rng.lognormal(0, 1, (agents, 10)) * rng.uniform(0.3, 1, 10),
            np.full(10, 700),
        ),
        "20 goods of 500, uniform values": (rng.random((agents, 20)), np.full(20, 500)),
        "50 goods of 300, uniform values": (rng.random((agents, 50)), np.full(50, 300)),
        "20 goods of 50, uniform values": (rng.random((agents, 20)), np.full(20, 50)),
    }
    settings = [
        {"delta": 1e-6},
        {"delta": 1e-6, "confidence": 1},
        {},
        {"confidence": 0.99},
    ]
    print(f"  With each of {settings}")
    for name, (values, supply) in markets.items():
        bound = dual_bound(values, supply, po.lp.allocate(values, supply, rho=1e6).prices)
        figures = []
        for options in settings:
            draws = (po.lp.allocate(values, supply, epsilon=1, **options) for _ in range(10))
            bundles = [market.bundle(values) for market in draws]
            welfare = np.mean([(shares * values).sum() for shares in bundles]) / bound
            over = sum((shares.sum(axis=0) > supply).any() for shares in bundles)
            figures.append(f"{welfare:.1%}, {over} over capacity")
        print(f"  {name}: {'; '.join(figures)}")


def main(folder):
    places, shares = sites(folder)
    residents = drawn(places, PEOPLE, shares)
    max_coverage(places[residents].tocsc())
    speed()
    scp41, scpa1 = or_library(folder, "scp41"), or_library(folder, "scpa1")
    print("Cost at epsilon=1 over greedy's (20 draws)")
    set_cover("500 sites, 100,000 people", places[residents], np.ones(500))
    for name, (rows, costs), count in (("scp41", scp41, PEOPLE), ("scpa1", scpa1, 3000)):
        set_cover(f"{name}, {count:,} people", rows[drawn(rows, count)], costs)
    print("Fractional cover of 100,000 people at epsilon=1, delta=1e-6 (3 draws)")
    people = drawn(scp41[0], PEOPLE)
    fractional("scp41 with its costs", scp41[0], people, scp41[1])
    for method in ("auto", "dense"):
        fractional("scp41 with unit costs", scp41[0], people, method=method)
        fractional("500 sites", places, residents, method=method)
    allocation()


if __name__ == "__main__":
    if sys.argv[1] == "scaling":
        scaling()
    else:
        main(Path(sys.argv[1]))
