"""PCA, low-rank approximation, the Lipschitz filter and combined answers.

python benchmarks/pca.py [DATA]

DATA is the folder that holds points/ and optimization/. Without it only simulated data is used.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA
from timing import timed

import privopt as po
from privopt.query.functions.mechanism import filtered

BUDGETS = {"ε=1, δ=1e-9": {"epsilon": 1, "delta": 1e-9}, "ε=1": {"epsilon": 1}}
TABLES = {"letter": 3, "gas_turbine": 3, "covertype": 5, "mnist": 10}
rng = np.random.default_rng(0)


def spiked(people):
    rows = rng.normal(size=(people, 50)) * np.sqrt([10, 8, 6, 4, 2] + [0.2] * 45)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def tables(folder):
    """Each is a name, rows, a domain, k and the number of fits."""
    yield "spiked", spiked(10_000), po.Ball(np.zeros(50), 1), 5, 101
    yield "spiked, radius 100", spiked(10_000) + 3, po.Ball(np.zeros(50), 100), 5, 21
    yield "spiked", spiked(1_000_000), po.Ball(np.zeros(50), 1), 5, 3
    for name, k in TABLES.items() if folder else ():
        table = pq.read_table(folder / "points" / f"{name}.parquet")
        rows = np.column_stack([column.to_numpy() for column in table.columns]).astype(float)
        # The columns' ranges stand in for public bounds.
        rows = (rows - rows.min(axis=0)) / np.maximum(np.ptp(rows, axis=0), 1e-9)
        yield name, rows, po.Box(np.zeros(rows.shape[1]), 1), k, 3 if rows.size > 1e6 else 21


def components(folder):
    print("PCA: share of the best variance, median (worst); seconds; time over scikit-learn's")
    for name, rows, domain, k, fits in tables(folder):
        covariance = np.cov(rows.T)
        best = np.linalg.eigvalsh(covariance)[-k:].sum()
        exact = min(timed(PCA(k).fit, rows)[1] for _ in range(2))
        for label, budget in BUDGETS.items():
            runs = [timed(po.PCA(k, domain=domain, **budget).fit, rows) for _ in range(fits)]
            shares = [np.sum(fit.components_ @ covariance * fit.components_) for fit, _ in runs]
            seconds = statistics.median(seconds for _, seconds in runs)
            print(
                f"  {name:<19}{rows.shape!s:<15}k={k:<3}{label:<12}{np.median(shares) / best:.4f} "
                f"({min(shares) / best:.4f}) {seconds:7.3f} s {seconds / exact:5.1f}x"
            )


def graph(ends, size):
    edges = sparse.csr_array((np.ones(len(ends)), ends.T), shape=(size, size))
    return (edges + edges.T > 0).astype(float)


def graphs(folder):
    size = 40_000
    starts = rng.integers(size, size=size * 75)
    # Four communities, by remainder. One edge in five goes anywhere.
    ends = rng.integers(size // 4, size=len(starts)) * 4 + starts % 4
    ends = np.where(rng.random(len(starts)) < 0.2, rng.integers(size, size=len(starts)), ends)
    yield "four communities", graph(np.c_[starts, ends], size), 4
    if folder:
        ends = np.loadtxt(folder / "optimization/graphs/facebook_combined.txt", int)
        yield "facebook", graph(ends, ends.max() + 1), 5


def low_rank(folder):
    print("Low rank: share of the best rank-k drop in squared error; seconds; time over SciPy's")
    for name, matrix, k in graphs(folder):
        values, exact = timed(svds, matrix, k, return_singular_vectors=False)
        for budget in ({"rho": 0.5}, {"epsilon": 4}):
            found, seconds = timed(
                po.query.low_rank, matrix, k, sensitivity=1, symmetric=True, **budget
            )
            drop = found.s @ (2 * np.sum(found.u * (matrix @ found.vt.T), axis=0) - found.s)
            print(
                f"  {name:<17}n={matrix.shape[0]:<7}k={k} {budget!s:<15}{found.method:<8}"
                f"{drop / (values @ values):.3f} {seconds:6.2f} s {seconds / exact:5.1f}x"
            )


def lipschitz_filter():
    steep = changed = 0
    for _ in range(200):
        shape = tuple(rng.integers(2, 8, rng.integers(1, 4)).tolist())
        points, caps = list(np.ndindex(shape)), tuple(side - 1 for side in shape)
        wild = rng.integers(-50, 50, shape)
        gaps = np.abs(np.array(points)[:, None] - points).sum(axis=2)
        honest = (wild.ravel() + 3 * gaps).min(axis=1).reshape(shape)
        honest -= honest[tuple(cap // 2 for cap in caps)]
        tamed = np.array([filtered(wild.item, point, caps, 3) for point in points])
        steep += (np.abs(tamed[:, None] - tamed) > 3 * gaps).any()
        changed += any(filtered(honest.item, point, caps, 3) != honest[point] for point in points)
    print(f"Filter, 200 grids: {steep} outputs not Lipschitz, {changed} honest functions changed")
    for size in (2, 4, 5):
        seconds = timed(po.query.evaluate, max, [1000] * size, caps=1000, lipschitz=1, rho=1)[1]
        print(f"  {size} counts capped at 1,000: {seconds:.3f} s")


def combining():
    print("Variance × m of m Laplace answers at scale 1: mean, median, combine")
    for count in (3, 10, 100):
        trials = rng.laplace(size=(20_000, count))
        best = [po.query.combine(row, noise="laplace", deviation=2**0.5).value for row in trials]
        found = trials.mean(axis=1), np.median(trials, axis=1), best
        print(f"  m={count:<4}", *(f"{np.var(values) * count:.2f}" for values in found))


if __name__ == "__main__":
    data = Path(sys.argv[1]) if sys.argv[1:] else None
    components(data)
    low_rank(data)
    lipschitz_filter()
    combining()
