"""The tree's coreset beside a uniform noisy grid, both released without k and then solved.

The grid gets, with hindsight, the best of several sizes and thresholds on each entry.
"""

import argparse
from itertools import groupby, product

import numpy as np
import protocol

import privopt as po
from privopt.numerics.clustering import solve_sites
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import Meter

# Deviations of people to a cell, were they spread evenly, and those below which a cell is dropped.
LOADS = (1, 4)
THRESHOLDS = (1.5, 3)
MAX_CELLS = 40_000


def grid_sites(data, k, epsilon, load, threshold, rng):
    deviation = Meter(parse_budget(epsilon=epsilon, delta=protocol.DELTA)).deviation(1)
    lower, upper = data.domain.lower, data.domain.upper
    cells = min(len(data.points) / (load * deviation), MAX_CELLS)
    side = ((upper - lower).prod() / cells) ** (1 / len(lower))
    bins = np.ceil((upper - lower) / side).astype(int)
    counts = np.histogramdd(data.points, bins, list(zip(lower, upper, strict=True)))[0]
    counts += rng.normal(0, deviation, counts.shape)
    kept = counts >= min(threshold * deviation, counts.max())
    points = lower + (np.argwhere(kept) + 0.5) / bins * (upper - lower)
    return solve_sites(points, counts[kept], k, power=2, rng=rng)


def measure(data, entry, runs, rng):
    """The tree's excess and the best grid's."""
    k, epsilon = entry["k"], entry["epsilon"]

    def excess(placements):
        costs = [data.cost(sites, "means") for sites in placements]
        return protocol.excess(np.median(costs) / entry["reference"]["means"])

    def tree_sites():
        released = po.coreset(
            data.points, domain=data.domain, epsilon=epsilon, delta=protocol.DELTA
        )
        return released.solve(k, "means").sites

    return excess(tree_sites() for _ in range(runs)), min(
        excess(grid_sites(data, k, epsilon, *setting, rng) for _ in range(runs))
        for setting in product(LOADS, THRESHOLDS)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json, baselines.json and the Parquet files")
    parser.add_argument("--sets", help="names separated by commas (default: up to 3 dimensions)")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    manifest, rng, ratios = protocol.manifest(options.folder), np.random.default_rng(0), []
    small = [name for name, entry in manifest.items() if len(entry["columns"]) <= 3]
    for name, entries in groupby(protocol.baselines(options.folder), lambda e: e["dataset"]):
        if name not in (options.sets.split(",") if options.sets else small):
            continue
        data = protocol.load(options.folder, name)
        for entry in entries:
            tree, grid = measure(data, entry, options.runs, rng)
            ratios.append(tree / grid)
            print(
                f"{name:19} k={entry['k']:<3} ε={entry['epsilon']:<4} "
                f"tree {tree:.2%}  grid {grid:.2%}",
                flush=True,
            )
    print(f"the tree has {protocol.geometric_mean(ratios):.2f} of the grid's excess")


if __name__ == "__main__":
    main()
