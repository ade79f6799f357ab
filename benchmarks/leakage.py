"""Bounded leakage and the audits: python benchmarks/leakage.py DATA

DATA holds graphs/ca-GrQc.txt (SNAP) and cnf/*.cnf (SATLIB). It needs NetworkX.
"""

import math
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import networkx as nx
import numba
import numpy as np
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.svm import SVC
from timing import timed

import privopt as po

generator = np.random.default_rng(2007)


def networkx_cover(edges, _):
    return nx.approximation.min_weighted_vertex_cover(nx.Graph(edges.tolist()))


def enumeration(n=6):
    pairs = np.array(list(combinations(range(n), 2)))
    subsets = (np.arange(2**n)[:, None] >> np.arange(n)) % 2 == 1
    touched, sizes = subsets[:, pairs].any(axis=2), subsets.sum(axis=1)
    calls = {
        "2 blocks": lambda edges: po.leakage.vertex_cover(edges, n_vertices=n, bits=2),
        "3 blocks": lambda edges: po.leakage.vertex_cover(edges, n_vertices=n, bits=3),
        "matching": lambda edges: po.leakage.matching_cover(edges, n_vertices=n),
        "size": lambda edges: po.leakage.cover_size(edges, n_vertices=n),
    }
    print(f"All {2 ** len(pairs) - 1:,} graphs with an edge on {n} vertices: worst (declared)")
    for name, call in calls.items():
        worst, classes = 0, defaultdict(set)
        for mask in range(1, 2 ** len(pairs)):
            present = (mask >> np.arange(len(pairs))) % 2 == 1
            valid = touched[:, present].all(axis=1)
            optimum = sizes[valid].min()
            result = call(pairs[present])
            if name == "size":
                assert result.size >= optimum
                worst = max(worst, result.size / optimum)
                classes[optimum].add(result.size)
            else:
                assert valid[(1 << result.cover).sum()]
                worst = max(worst, len(result.cover) / optimum)
                classes[(valid & (sizes == optimum)).tobytes()].add(result.cover.tobytes())
        bits = math.log2(max(map(len, classes.values())))
        print(f"  {name}: ratio {worst:.2f} ({result.ratio:g}), bits {bits:.2f} ({result.bits:g})")


def instances(data):
    edges = np.loadtxt(data / "graphs/ca-GrQc.txt", dtype=np.int64)
    edges = np.unique(edges, return_inverse=True)[1].reshape(edges.shape)
    n = int(edges.max()) + 1
    edges = edges[edges[:, 0] != edges[:, 1]]
    print(f"ca-GrQc, {n:,} vertices: NetworkX's cover has {len(networkx_cover(edges, n)):,}")
    print(f"  matching: {len(po.leakage.matching_cover(edges, n_vertices=n).cover):,}")
    for bits in (32, 1024, n):
        cover = po.leakage.vertex_cover(edges, n_vertices=n, bits=bits).cover
        print(f"  {bits:,} bits: {len(cover):,}")
    for path in sorted((data / "cnf").glob("*.cnf")):
        clauses = np.loadtxt(path, np.int64, comments=("c", "p"))[:, :3]
        for gamma in (0, 0.1, 0.2):
            result = po.leakage.max_e3sat(path, gamma=gamma)
            share = (result.assignment[np.abs(clauses) - 1] == (clauses > 0)).any(axis=1).mean()
            print(
                f"{path.stem}, gamma {gamma}: {result.bits:g} bits, satisfies {share:.3f} "
                f"(at least {result.ratio:.3f})"
            )
    for gamma in (0, 0.1, 0.2):
        bits = po.leakage.max_e3sat([], n_variables=10**6, gamma=gamma).bits
        print(f"A million variables, gamma {gamma}: {bits:g} bits")
    edges = generator.integers(100_000, size=(500_000, 2))
    ours = timed(lambda: po.leakage.vertex_cover(edges, n_vertices=100_000, bits=100_000))[1]
    theirs = timed(lambda: networkx_cover(edges, 0))[1]
    print(f"500,000 edges: {theirs / ours:.0f} times as fast as building and covering in NetworkX")


def leak_tests():
    def blocks(bits):
        return lambda edges, n: po.leakage.vertex_cover(edges, n_vertices=n, bits=bits)

    solvers = {
        "NetworkX": networkx_cover,
        "NetworkX on shuffled edges": lambda e, n: networkx_cover(generator.permutation(e), n),
        **{f"ours, {bits} bits": blocks(bits) for bits in (4, 8, 32)},
    }
    leaks = {name: po.audit.vertex_cover_leak(solver) for name, solver in solvers.items()}
    leaks["Gonzalez"] = po.audit.clustering_leak(po.leakage.k_center)
    print("Leak test: bits shown (most that could be), share of the optimum, closeness")
    for name, leak in leaks.items():
        print(
            f"  {name}: {leak.bits:.1f} ({leak.ceiling:.1f}), {leak.recovered:.2f}, "
            f"{leak.closeness:.2f}"
        )


def epsilon_audit():
    print("Lower bounds from 10,000 runs of a count; half noise means twice the declared change")
    for budget, measure in (({"epsilon": 1}, "epsilon"), ({"rho": 0.025}, "rho")):
        plan = po.query.plan(np.eye(1), **budget)
        zero, one, two = (
            [plan.release([count]).answers for _ in range(10_000)] for count in (100, 101, 102)
        )
        ours, half = (getattr(po.audit.epsilon_from_outputs(zero, x), measure) for x in (one, two))
        print(f"  {measure} {budget[measure]}: ours {ours:.3g}, half noise {half:.3g}")


def sums(noise, count, repeats):
    shares = defaultdict(list)
    for _ in range(repeats):
        queries, secret = generator.integers(2, size=(count, 200)), generator.integers(2, size=200)
        answers = noise(queries, secret)
        for method in ("auto", "squares"):
            guess = po.audit.reconstruct(queries, answers, method=method)
            shares[method].append(guess.recovered(secret))
    return ", ".join(
        f"{method} {np.mean(found):.2%} ± {np.std(found) / repeats**0.5:.2%}"
        for method, found in shares.items()
    )


def reconstruction():
    def gaussian(deviation):
        return lambda rows, secret: rows @ secret + generator.normal(0, deviation, len(rows))

    def private(**budget):
        return lambda rows, secret: po.query.plan(rows, **budget).release(secret).answers

    print("200 bits from random subset sums: mean share recovered ± its standard error")
    for count, deviation, repeats in ((800, 2, 10), (800, 4, 200), (800, 8, 20), (100, 0, 20)):
        print(f"  {count} sums, deviation {deviation}: {sums(gaussian(deviation), count, repeats)}")
    for delta in (None, 1e-6):
        found, limit = (
            sums(private(epsilon=1, delta=delta), 800, 10),
            po.audit.recovery_limit(1, delta),
        )
        print(f"  800 sums, ours at epsilon 1, delta {delta}: {found}; limit {limit:.1%}")


@numba.njit
def posterior(gram, field, bits, uniforms):
    """Gibbs sampling from exp(field·x − x·gram·x/2): each bit's chance of being 1."""
    total = np.zeros(len(bits))
    field -= (gram * bits).sum(axis=1)
    for sweep in uniforms:
        for at in range(len(bits)):
            chance = 1 / (1 + np.exp(-field[at] - gram[at, at] * (bits[at] - 0.5)))
            total[at] += chance
            change = int(sweep[at] < chance) - bits[at]
            if change != 0:
                bits[at] += change
                field -= change * gram[at]
    return total / len(uniforms)


def best_possible(repeats=100):
    """No guess does better on average than rounding the true posterior, given the true noise."""
    generator, gains = np.random.default_rng(0), []
    for _ in range(repeats):
        rows, secret = 1.0 * generator.integers(2, size=(800, 200)), generator.integers(2, size=200)
        answers = rows @ secret + generator.normal(0, 4, 800)
        guess = po.audit.reconstruct(rows, answers)
        uniforms = generator.random((5000, 200))
        best = posterior(rows.T @ rows / 16, answers @ rows / 16, guess.bits, uniforms) > 0.5
        gains.append(100 * (np.mean(best == secret) - guess.recovered(secret)))
    error = np.std(gains) / repeats**0.5
    print(f"  At deviation 4 the exact posterior gains {np.mean(gains):.2f} ± {error:.2f} points")
    rows = generator.integers(2, size=(4000, 1200))
    answers = rows @ generator.integers(2, size=1200) + generator.normal(0, 9, 4000)
    ours = timed(lambda: po.audit.reconstruct(rows, answers))[1]
    theirs = timed(lambda: np.linalg.lstsq(rows, answers))[1]
    print(f"  1,200 bits from 4,000 sums: {ours / theirs:.1f} times the time of NumPy's lstsq")


def published_models():
    def hinge(features, secret):
        model = SVC(kernel="linear", tol=1e-6).fit(features[:, :-1], secret)
        return np.r_[model.coef_[0], model.intercept_]

    def of(model):
        return lambda features, secret: model.fit(features, secret).coef_

    models = {
        "squared": (lambda features, secret: np.linalg.lstsq(features, secret)[0], 0),
        "logistic": (of(LogisticRegression(fit_intercept=False)), 1),
        "hinge": (hinge, [1, 1, 1, 0]),
        "absolute": (of(QuantileRegressor(alpha=0, fit_intercept=False)), 0),
    }
    print("100 bits from 25 and from 100 models of 4 coefficients, rounded to 3 decimals")
    for loss, (train, l2) in models.items():
        shares = []
        for _ in range(5):
            secret = generator.permutation(100) % 2
            tables = np.dstack([generator.normal(3, 2, (100, 100, 3)), np.ones((100, 100))])
            fits = [
                po.audit.Fit(table, train(table, secret).round(3), loss, l2=l2, tolerance=5e-4)
                for table in tables
            ]
            guesses = (po.audit.reconstruct_from_fits(fits[:count]) for count in (25, 100))
            shares.append([guess.recovered(secret) for guess in guesses])
        print(f"  {loss}: " + ", ".join(f"{share:.1%}" for share in np.mean(shares, axis=0)))


if __name__ == "__main__":
    enumeration()
    instances(Path(sys.argv[1]))
    leak_tests()
    with po.testing.seeded_noise(0):
        epsilon_audit()
        reconstruction()
    best_possible()
    published_models()
