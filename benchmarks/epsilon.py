"""The ε audit, end to end on each default private call: python benchmarks/epsilon.py [CALL...]

Each call runs on a small input, on that input with one person or edge more, and with a group more.
The first pair must stay within the budget. The second is a control, which a working test
must catch. So few runs find gross faults only. Exits with 1 on a refutation.
"""

import sys
import time
from functools import cache

import numpy as np
from scipy import sparse

import privopt as po

GROUP = 20
# High, because one run of this script makes dozens of tests.
CONFIDENCE = 0.999
SECONDS = 6
MOST_RUNS = 10_000
BUDGETS = ({"epsilon": 1}, {"epsilon": 1, "delta": 1e-6})
SQUARE = po.Box([-1, -1], [1, 1])
SCHEMA = po.Schema({"a": 2, "b": 2})


def crowd(extra):
    """A few people in one place, and the extra ones in a far corner."""
    return np.repeat([[-0.3, 0.0], [1.0, 1.0]], [20, extra], axis=0)


def coreset(extra, budget):
    release = po.coreset(crowd(extra), domain=SQUARE, **budget)
    total, moment = release.weights.sum(), release.weights @ release.points
    return [total, *moment, len(release.points)], release.statement


def kmeans(extra, budget):
    model = po.KMeans(1, domain=SQUARE, **budget).fit(crowd(extra))
    return model.cluster_centers_, model.statement_


def lp(extra, budget):
    program = po.lp.Program([-1], A_ub=[[1]], b_ub=[100 + extra])
    solution = po.lp.solve(program, private=po.lp.Rhs(sensitivity=1), **budget)
    return solution.x, solution.statement


def cover(extra, budget, k=1):
    """The extra people belong to the first of many empty sets."""
    members = sparse.csr_array(np.eye(30)[[0] * extra])
    release = po.cover.max_coverage(members, k=k, **budget)
    return np.flatnonzero(release.sets == 0), release.statement


def cover_of_many(extra, budget):
    return cover(extra, budget, k=12)


def graph(extra, budget):
    """The extra edges form a star. The output is each vertex's place in the order."""
    edges = np.column_stack([np.zeros(extra, int), np.arange(1, extra + 1)])
    release = po.graph.vertex_cover(edges, n_vertices=40, **budget)
    return np.argsort(release.order)[:3], release.statement


def marginals(extra, budget):
    release = po.query.marginals(np.zeros((20 + extra, 2), int), SCHEMA, k=1, **budget)
    return [release.table(name).counts for name in SCHEMA.names], release.statement


@cache
def planned(**budget):
    return po.query.plan(np.tri(3), **budget)


def plan(extra, budget):
    release = planned(**budget).release([5 + extra, 5, 5])
    return release.answers, release.statement


def pca(extra, budget):
    model = po.PCA(domain=SQUARE, **budget).fit(crowd(extra))
    return [model.mean_, model.components_, model.explained_variance_], model.statement_


CALLS = (coreset, kmeans, lp, cover, cover_of_many, graph, marginals, plan, pca)


def output(call, extra, budget):
    """A noisy count may stop a release, and that is an output too."""
    try:
        return call(extra, budget)[0]
    except po.UnusableDataError as stop:
        return str(stop)


def audit(call, budget):
    """Whether the call passed. The runs that set their number are not counted."""
    statement = call(0, budget)[1]
    start = time.process_time()
    for extra in (0, 1) * 10:
        output(call, extra, budget)
    runs = int(np.clip(10 * SECONDS / (time.process_time() - start), 400, MOST_RUNS))
    base = [output(call, 0, budget) for _ in range(runs)]

    def bound(extra, count):
        outputs = [output(call, extra, budget) for _ in range(count)]
        return po.audit.epsilon_from_outputs(
            base[:count], outputs, delta=budget.get("delta"), confidence=CONFIDENCE
        )

    one, group = bound(1, runs), bound(GROUP, 300)
    rho = statement.rho or budget["epsilon"] ** 2 / 2
    passed, missed = (
        each.epsilon <= budget["epsilon"] and each.rho <= rho for each in (one, group)
    )
    print(
        f"{call.__name__:14}{budget.get('delta', 0):>7g}{runs:>7,}{one.epsilon:>8.2f}"
        f"{one.rho:>8.4f}{rho:>9.4f}{'passed' if passed else 'REFUTED':>9}"
        f"{group.epsilon:>8.2f}{group.rho:>8.4f}{'missed' if missed else 'caught':>8}",
        flush=True,
    )
    return passed


if __name__ == "__main__":
    chosen = [call for call in CALLS if call.__name__ in sys.argv[1:]] or CALLS
    print(f"Lower bounds at epsilon 1, with {CONFIDENCE:.1%} confidence; then for {GROUP} at once")
    print(f"{'call':14}  delta   runs epsilon     rho  claimed  verdict epsilon     rho control")
    results = [audit(call, budget) for call in chosen for budget in BUDGETS]
    sys.exit(not all(results))
