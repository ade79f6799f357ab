"""The candidate solver on OR-Library's p-median instances, beside HiGHS on the textbook model.

Usage: python benchmarks/siting.py FOLDER, where FOLDER/pmed holds pmed1.txt and the others.
"""

import argparse
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import shortest_path
from timing import timed

import privopt as po

# From Beasley, European Journal of Operational Research 21 (1985).
OPTIMA = {"pmed1": 5819, "pmed2": 4093, "pmed6": 7824, "pmed11": 7696}
SEEDS = 20


def read_instance(path):
    """Shortest-path distances, and the number of sites. An edge's last listing counts."""
    (vertices, _, k), *edges = np.loadtxt(path, dtype=int)
    lengths = np.zeros((vertices, vertices))
    for u, v, length in edges:
        lengths[u - 1, v - 1] = lengths[v - 1, u - 1] = length
    return shortest_path(lengths), int(k)


def with_privopt(travel, k, **options):
    """Each vertex is a candidate, and a coreset point of weight 1. Its coordinate is a label."""
    vertices = np.arange(len(travel), dtype=float)[:, None]
    summary = SimpleNamespace(
        domain=po.Box([0], [len(travel)]),
        weighted_points=lambda: (vertices, np.ones(len(travel))),
    )
    plan = po.Coreset(summary, None, None).solve(k, candidates=vertices, travel=travel, **options)
    return round(travel[:, plan.chosen].min(axis=1).sum()), plan.optimal


def with_highs(travel, k):
    """The variables are whether each site is open, then whether it serves each vertex."""
    n = len(travel)
    each, ones = sparse.eye(n), np.ones((1, n))
    is_site = np.arange(n + n * n) < n
    served_once = sparse.hstack([sparse.csr_array((n, n)), sparse.kron(each, ones)])
    only_if_open = sparse.hstack([-sparse.kron(ones.T, each), sparse.eye(n * n)])
    result = milp(
        np.append(np.zeros(n), travel),
        integrality=is_site,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(is_site, k, k),
            LinearConstraint(served_once, 1, 1),
            LinearConstraint(only_if_open, ub=0),
        ],
    )
    return round(result.fun)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with_privopt(1 - np.eye(3), 2, exact=True)
    print("| Instance | Optimum | Searches that reach it | Search | Search and proof | HiGHS |")
    print("|---|---|---|---|---|---|")
    missed = False
    for name, optimum in OPTIMA.items():
        travel, k = read_instance(folder / "pmed" / f"{name}.txt")
        searches = [timed(with_privopt, travel, k, exact=False, seed=seed) for seed in range(SEEDS)]
        hits = sum(cost == optimum for (cost, _), _ in searches)
        search_time = np.median([seconds for _, seconds in searches])
        (cost, proven), proof_time = timed(with_privopt, travel, k, exact=True)
        highs_cost, highs_time = timed(with_highs, travel, k)
        missed |= not (proven and cost == highs_cost == optimum)
        print(
            f"| {name} | {optimum} | {hits} of {SEEDS} | {search_time:.3f} s "
            f"| {cost}{'' if proven else ', unproven'} in {proof_time:.2f} s "
            f"| {highs_cost} in {highs_time:.2f} s |",
            flush=True,
        )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
