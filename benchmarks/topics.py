"""Many centres among embeddings: excess cost, public examples, time and memory.

    python benchmarks/topics.py VECTORS.npy -k 77 [--people IDS.npy] [--public 1000] [--coreset]
    python benchmarks/topics.py --planted -k 1000
    python benchmarks/topics.py --size

Excess is over scikit-learn's k-means, or over the planted groups' own means.
"""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

import privopt as po

DELTA = 1e-6


def planted(people, dimension, k):
    """Unit rows in equal groups, and each group's mean."""
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((k, dimension), np.float32)
    centers *= 0.8 / np.linalg.norm(centers, axis=1, keepdims=True)
    rows = rng.standard_normal((people // k, k, dimension), np.float32)
    rows *= 0.5 / dimension**0.5
    rows += centers
    rows /= np.linalg.norm(rows, axis=2, keepdims=True)
    return rows.reshape(-1, dimension), rows.mean(axis=0)


def clocked(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def accuracy(options):
    k, public = options.k, None
    people = np.load(options.people) if options.people else None
    rows, best = planted(200_000, 64, k) if options.planted else (np.load(options.vectors), None)
    if options.public:
        public, rows = np.split(np.random.default_rng(0).permutation(rows), [options.public])
    weights = np.ones(len(rows)) if people is None else 1 / np.bincount(people)[people]
    if best is None:
        starts = 1 if k > 500 else 3
        model = KMeans(k, n_init=starts, max_iter=60, random_state=0)
        best, seconds = clocked(lambda: model.fit(rows, sample_weight=weights).cluster_centers_)
        print(f"scikit-learn: {seconds / starts:.1f} s for each start")

    def cost(centers):
        return weights @ pairwise_distances_argmin_min(rows, centers)[1] ** 2

    def fit(epsilon):
        given = {"domain": po.Sphere(rows.shape[1]), "epsilon": epsilon, "delta": DELTA}
        if options.coreset:
            return po.coreset(rows, person=people, **given).solve(k, "means").sites
        return po.KMeans(k, public=public, **given).fit(rows, person=people).cluster_centers_

    for epsilon in 1, 4:
        runs = [clocked(fit, epsilon) for _ in range(options.runs)]
        middle, seconds = np.median([(cost(centers), took) for centers, took in runs], axis=0)
        print(f"ε={epsilon}: excess {middle / cost(best) - 1:.1%}, {seconds:.1f} s")


def size():
    def fit(rows, k):
        return po.KMeans(k, domain=po.Sphere(rows.shape[1]), epsilon=1, delta=DELTA).fit(rows)

    narrow, wide = (
        np.median([clocked(fit, rows, 10)[1] for _ in range(5)])
        for rows in (planted(20_000, dimension, 10)[0] for dimension in (400, 4096))
    )
    print(f"4,096 dimensions over 400: {wide / narrow:.1f} times")
    rows = planted(10**6, 384, 2000)[0]
    tracemalloc.start()
    seconds = clocked(fit, rows, 2000)[1]
    extra = tracemalloc.get_traced_memory()[1] / rows.nbytes
    print(f"A million × 384 at k=2,000: {seconds:.0f} s, and {extra:.0%} extra memory")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", nargs="?", help="unit vectors")
    parser.add_argument("-k", type=int, default=77)
    parser.add_argument("--people", help="each row's person, numbered from 0")
    parser.add_argument("--public", type=int, help="set this many rows aside as examples")
    parser.add_argument("--runs", type=int, default=3)
    for flag in "--planted", "--coreset", "--size":
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    size() if options.size else accuracy(options)


if __name__ == "__main__":
    main()
