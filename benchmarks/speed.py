"""Speed as ratios measured in one run. Run it alone: every figure is a median of wall times."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from scipy.spatial import cKDTree
from sklearn.cluster import KMeans

import privopt as po

BUDGET = {"epsilon": 1, "delta": 1e-6}
FITS = [(1_000_000, 2, 16), (1_000_000, 32, 64), (100_000, 384, 32)]
COMMAND = str(Path(sys.executable).with_name("privopt"))


def blobs(rows, dimension, k):
    """Gaussian blobs of deviation 0.05, with centres uniform in [-0.8, 0.8]."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(-0.8, 0.8, (k, dimension))
    points = rng.normal(0, 0.05, (rows, dimension))
    points += centers[rng.integers(k, size=rows)]
    return points


def cube(points):
    return po.Box(-np.ones(points.shape[1]), 1)


def private_fit(points, k):
    return po.KMeans(k, domain=cube(points), **BUDGET).fit(points)


def once(task):
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def seconds(task, runs):
    task()
    # Another library's idle threads spin for a moment after its last call.
    time.sleep(0.3)
    return median(once(task) for _ in range(runs))


def fit(rows, dimension, k, runs):
    points = blobs(rows, dimension, k)
    theirs = seconds(lambda: KMeans(k, n_init=1).fit(points), runs)
    ours = seconds(lambda: private_fit(points, k), runs)
    release = seconds(lambda: po.coreset(points, domain=cube(points), **BUDGET), 3)
    print(
        f"{rows:,} × {dimension}, k={k}: {ours:.3f} s, {theirs / ours:.1f} times faster than "
        f"scikit-learn's {theirs:.2f} s; a coreset takes {release:.2f} s"
    )


def growth(dimension, k):
    small, large = blobs(1_000_000, dimension, k), blobs(10_000_000, dimension, k)
    ratio = seconds(lambda: private_fit(large, k), 3) / seconds(lambda: private_fit(small, k), 3)
    peaks = []
    for points in (small, large):
        tracemalloc.start()
        private_fit(points, k)
        peaks.append(tracemalloc.get_traced_memory()[1] / points.nbytes)
        tracemalloc.stop()
    print(
        f"{dimension} dimensions: 10M rows take {ratio:.1f} times as long as 1M; extra memory is "
        f"{peaks[1]:.0%} of the input at 10M and {peaks[0]:.0%} at 1M"
    )


def questions(folder, runs):
    points = blobs(300_000, 2, 16)
    release = po.coreset(points, domain=cube(points), **BUDGET)
    sites = release.solve(16).sites
    query = seconds(lambda: cKDTree(sites).query(release.points), 50)
    cost = seconds(lambda: release.cost(sites), 50)
    print(f"cost on {len(release.points):,} points: {cost / query:.1f} times a k-d tree query")
    short = seconds(lambda: release.sweep(range(1, 21)), runs)
    long = seconds(lambda: release.sweep(range(1, 201)), 1)
    print(f"sweep to k=200: {long:.1f} s, {long / short:.0f} times as long as to k=20")
    release.save(saved := folder / "blobs.coreset")
    commands = (sys.executable, "-c", "import numpy, numba"), (COMMAND, "place", saved, "-k", "16")
    # In turns, since starting a process is sensitive to whatever else the machine is doing.
    turns = [[once(partial(run, *command)) for command in commands] for _ in range(2 * runs)]
    imports, place = np.median(turns, axis=0)
    print(f"warm place: {place:.2f} s, {place / imports:.1f} times importing NumPy and Numba")


def first_runs(folder):
    for dimension in (2, 8):
        table, saved = folder / f"{dimension}.csv", folder / f"{dimension}.coreset"
        header = ",".join(f"x{axis}" for axis in range(dimension))
        np.savetxt(table, blobs(50_000, dimension, 8), delimiter=",", header=header, comments="")
        release = [
            "release",
            table,
            "--one-row-per-person",
            "--box=-1:1",
            "--dimensions",
            str(dimension),
            "--epsilon",
            "1",
        ]
        cache = {"NUMBA_CACHE_DIR": str(folder / f"cache{dimension}")}
        times = [
            once(partial(run, COMMAND, *arguments, **cache))
            for arguments in ([*release, "-o", saved], ["place", saved, "-k", "8"])
        ]
        print(
            f"first run in {dimension} dimensions: release {times[0]:.1f} s, place {times[1]:.1f} s"
        )


def run(*arguments, **variables):
    subprocess.run(arguments, check=True, capture_output=True, env=os.environ | variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--only", choices=["fits", "growth", "commands"])
    options = parser.parse_args()
    if options.only in (None, "fits"):
        for shape in FITS:
            fit(*shape, options.runs)
    if options.only in (None, "growth"):
        growth(2, 16)
        growth(32, 64)
    if options.only in (None, "commands"):
        with tempfile.TemporaryDirectory() as folder:
            questions(Path(folder), options.runs)
            first_runs(Path(folder))


if __name__ == "__main__":
    main()
