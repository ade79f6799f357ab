"""Linear, online and distance queries: python benchmarks/queries.py FOLDER

FOLDER holds hist-*-4096.csv, each a header and one count a line, and adult.csv with
adult-domain.json. Times are processor time; set OPENBLAS_NUM_THREADS=1. The dense matrix of all
ranges takes 5 GB of memory.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from timing import timed

import privopt as po

q = po.query
BUDGET = {"epsilon": 1, "delta": 1e-9}
rng = np.random.default_rng(0)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def all_ranges(cells):
    firsts, ends = np.triu_indices(cells + 1, 1)
    places = np.arange(cells, dtype=np.int32)
    dense = (firsts[:, None] <= places) & (places < ends[:, None])
    yield "ranges(n)", q.ranges(cells)
    yield "dense, bool", dense
    yield "dense, float64", dense.astype(float)
    listed = np.broadcast_to(places, dense.shape)[dense]
    starts = np.append(0, np.cumsum(ends - firsts)).astype(np.int32)
    yield "sparse, CSR", sparse.csr_array((np.ones(len(listed)), listed, starts))


def planning():
    q.plan(q.ranges(8), rho=0.5)
    square = rng.random((1024, 1024))
    unit = timed(linalg.eigh, square + square.T, driver="evd")[1]
    print("All ranges on 1,024 cells at rho=1/2 (wanted: RMSE at most 3.52 in under 2 s)")
    for form, workload in all_ranges(1024):
        plan, seconds = timed(q.plan, workload, rho=0.5)
        print(
            f"  {form:15} RMSE {plan.rmse:.4f}, bound {plan.lower_bound:.4f}, {seconds:.2f} s, "
            f"or {seconds / unit:.1f} eigendecompositions of that size"
        )
    print("RMSE (lower bound, seconds) at rho=1/2 and at epsilon=1")
    for name, workload in {
        "ranges(256)": q.ranges(256),
        "prefixes(256)": q.prefixes(256),
        "ranges(1024)": q.ranges(1024),
        "prefixes(1024)": q.prefixes(1024),
        "ranges(4096)": q.ranges(4096),
        "ranges 512 x 512": q.product(q.ranges(512), q.ranges(512)),
        "random 200 x 1000": rng.random((200, 1000)) < 0.5,
    }.items():
        runs = [timed(q.plan, workload, **budget) for budget in ({"rho": 0.5}, {"epsilon": 1})]
        cells = (f"{plan.rmse:7.3f} ({plan.lower_bound:.3f}, {s:.2f} s)" for plan, s in runs)
        print(f"  {name:18}", *cells)


def counting():
    print("The counter's worst deviation (wanted: at most 3.28 at 1,024 steps and rho=1/2)")
    for steps in 1024, 65536:
        worst = [q.counter(steps, **b).deviations.max() for b in ({"rho": 0.5}, {"epsilon": 1})]
        print(f"  {steps:6} steps: {worst[0]:.3f} at rho=1/2, {worst[1]:.1f} at epsilon=1")
    counters = [q.counter(1024, rho=0.5) for _ in range(100)]
    seconds = timed(lambda: [[c.add(0) for _ in range(1024)] for c in counters])[1]
    totals = [counter.totals for counter in counters]
    ratio, each = rms(totals / counters[0].deviations), seconds / np.size(totals)
    print(f"  measured over predicted error {ratio:.3f}; {each * 1e6:.0f} microseconds a step")
    with tempfile.TemporaryDirectory() as folder:
        options = {"domain": po.Box([0, 0], [1, 1]), "person": None, "epsilon": 1, "delta": 1e-6}
        stream = po.Stream.create(Path(folder, "stream"), count_share=0.1, **options)
        for period in range(64):
            stream.add(rng.normal(0.5, 0.1, (500, 2)), period=period)
        total, summed = stream.running_counts()["63"], stream.coreset().summary.total_deviation
    print(f"  a stream's count: +-{total.high - total.value:.0f}; its coreset's: {2 * summed:.0f}")


def projection(histograms):
    print("RMSE at epsilon=1, delta=1e-9: predicted, measured, projected, and MWEM's")
    ranges = q.ranges(1024)
    for name, counts in histograms.items():
        for kind, workload, cells in (
            ("4,096 cells", q.product(sparse.identity(4096)), counts),
            ("ranges(1024)", ranges, counts.reshape(1024, -1).sum(axis=1)),
        ):
            plan, truth = q.plan(workload, rho=0.014973), workload.answer(cells)
            releases = [plan.release(cells) for _ in range(20)]
            plain = rms([rms(one.answers - truth) for one in releases])
            valid = rms([rms(one.project().answers - truth) for one in releases])
            fitted = rms([q.mwem(workload, cells, **BUDGET).answers - truth for _ in range(2)])
            print(f"  {name:19}{kind:13} {plan.rmse:6.2f} {plain:6.2f} {valid:6.2f} {fitted:7.2f}")


def grids():
    print("Prefixes on a 1,024 x 1,024 grid at rho=1/2: RMSE measured and projected, seconds")
    workload = q.product(q.prefixes(1024), q.prefixes(1024))
    plan = q.plan(workload, rho=0.5)
    clusters = rng.normal(rng.random((6, 2))[rng.integers(6, size=50_000)], 0.03)
    for name, points in ("six clusters", clusters), ("uniform", rng.random((10_000_000, 2))):
        counts = np.histogram2d(*points.T, 1024, [(0, 1)] * 2)[0]
        release, truth = plan.release(counts), workload.answer(counts)
        valid, seconds = timed(release.project)
        errors = (f"{rms(one.answers - truth):6.2f}" for one in (release, valid))
        print(f"  {name:13}{len(points):>11,} people", *errors, f"{seconds:.1f}")


def online(folder):
    sizes = json.loads((folder / "adult-domain.json").read_text())
    names = ["workclass", "education-num", "marital-status", "occupation", "race", "sex"]
    table = np.genfromtxt(folder / "adult.csv", int, delimiter=",", names=True, deletechars="")
    counts = np.zeros([sizes[name] for name in names])
    np.add.at(counts, tuple(table[name] for name in names), 1)

    def conjunction():
        query = np.ones(counts.shape)
        for axis in rng.choice(len(names), 3, replace=False):
            np.moveaxis(query, axis, 0)[rng.random(counts.shape[axis]) < 0.5] = 0
        return query

    guesser, errors = q.multiplicative_weights(counts, **BUDGET), []
    while guesser.updates_left and len(errors) < 2000:
        query = conjunction()
        errors.append(guesser.ask(query).value - np.vdot(query, counts))
    print(
        f"Multiplicative weights on Adult, {counts.size:,} cells: {len(errors):,} conjunctions, "
        f"RMSE {rms(errors):.0f}, worst {np.abs(errors).max():.0f}, tolerance "
        f"{guesser.tolerance:.0f}, {guesser.updates_left} updates left"
    )
    session, places = q.session(np.zeros(256), rho=0.5), np.arange(256)
    ranges = [(i <= places) & (places <= j) for i, j in np.sort(rng.integers(256, size=(3000, 2)))]
    for query in ranges:
        session.ask(query, rmse=15)
    errors = session.answers
    alone = np.sum(ranges, axis=0).max() / 15**2
    print(
        f"A session, 3,000 ranges at rmse=15: RMSE {rms(errors):.1f}, {session.spent:.0%} spent "
        f"({alone:.0%} without reuse), {session.ratio():.1f} times a plan's error"
    )


def distances():
    print("Distances at epsilon=1, delta=1e-9: relative RMSE, cover, seconds")
    for dimension, people in (2, 10_000), (2, 1_000_000), (10, 100_000), (100, 100_000):
        centers = rng.random((5, dimension))
        points = rng.normal(centers[rng.integers(5, size=people)], 0.05).clip(0, 1)
        asked = np.vstack([rng.random((15, dimension)), points[:15]])
        box, line = po.Box(0, np.ones(dimension)), f"  d={dimension:<4}{people:>9,} people"
        for metric, name in ("l1", "cityblock"), ("l2", "euclidean"):
            truth = cdist(asked, points, name).mean(axis=1)
            options = {"domain": box, "metric": metric, **BUDGET}
            repeats = range(40 if metric == "l1" else 5)
            runs = [timed(q.distances, points, **options) for _ in repeats]
            value, low, high = np.array([run[0].means(asked) for run in runs]).transpose(2, 0, 1)
            cover, seconds = np.mean((low <= truth) & (truth <= high)), min(s for _, s in runs)
            line += f"   {metric} {rms(value / truth - 1):.3%} {cover:4.0%} {seconds:.2f}"
        print(line)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = sorted(folder.glob("hist-*-4096.csv"))
    with po.testing.seeded_noise(0):
        planning()
        counting()
        projection({path.stem[5:-5]: np.loadtxt(path, skiprows=1) for path in files})
        online(folder)
        distances()
        grids()
