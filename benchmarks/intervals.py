"""How often the coreset's 95% intervals cover the raw data's answer, and how wide they are."""

import argparse
from collections import defaultdict

import numpy as np
import protocol
from sklearn.metrics import pairwise_distances_argmin_min

import privopt as po

SITE_COUNTS = (1, 2, 4, 8, 16, 32)
PLACEMENTS_PER_COUNT = 8
OPTIMISED_COUNTS = (4, 16)


class Placement:
    """Sites, with the true answers. The radius is one that takes in about half the people."""

    def __init__(self, data, sites, radius=None):
        distances = pairwise_distances_argmin_min(data.points, sites)[1]
        self.sites, self.radius = sites, radius or float(distances.mean())
        self.truth = {
            "median": distances.mean(),
            "means": (distances**2).mean(),
            "coverage": (distances <= self.radius).mean(),
        }

    def estimate(self, released, kind):
        if kind == "coverage":
            return released.coverage(self.sites, self.radius)
        return released.cost(self.sites, kind)


def fixed_placements(data, rng):
    """Half stand on people's own locations, and half are drawn evenly from where most live."""
    low, high = np.quantile(data.points, [0.02, 0.98], axis=0)
    return [
        Placement(
            data, rng.choice(data.points, k) if index % 2 else rng.uniform(low, high, (k, len(low)))
        )
        for k in SITE_COUNTS
        for index in range(PLACEMENTS_PER_COUNT)
    ]


def comparison(released, a, b):
    return released.compare(a.sites, b.sites), a.truth["median"] - b.truth["median"]


def trials(data, released, fixed, seed):
    """Yield (kind, estimate, truth) for one release."""
    for index, placement in enumerate(fixed):
        for kind, truth in placement.truth.items():
            yield kind, placement.estimate(released, kind), truth
        yield "compare", *comparison(released, placement, fixed[index ^ 2])
    for k in OPTIMISED_COUNTS:
        best = {
            kind: Placement(data, released.solve(k, kind, seed=seed).sites)
            for kind in ("median", "means")
        }
        radius = best["median"].radius
        covering = released.solve(k, "coverage", radius=radius, seed=seed)
        best["coverage"] = Placement(data, covering.sites, radius)
        for kind, placement in best.items():
            yield f"best {kind}", placement.estimate(released, kind), placement.truth[kind]
        yield "best compare", *comparison(released, best["median"], best["means"])


def report(data, fixed, epsilon, options):
    results = defaultdict(list)
    for run in range(options.runs):
        delta = None if options.pure else protocol.DELTA
        released = po.coreset(data.points, domain=data.domain, epsilon=epsilon, delta=delta)
        for kind, estimate, truth in trials(data, released, fixed, run):
            results[kind].append((*estimate, truth))
    covers = []
    for kind, rows in results.items():
        _, low, high, truth = np.transpose(rows)
        covers.append(f"{kind} {np.mean((low <= truth) & (truth <= high)):.1%}")
    value, low, high, truth = np.transpose(results["median"])
    errors = np.abs(value / truth - 1).reshape(options.runs, -1)
    print(
        f"{data.name} ε={epsilon}\n  cover: {', '.join(covers)}\n"
        f"  mean distance: median half-width {np.median((high - low) / 2 / value):.2%}, "
        f"median error {np.median(errors):.2%}, "
        f"worst of {len(fixed)} {np.median(errors.max(axis=1)):.2%} (any run {errors.max():.2%})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json and the Parquet files")
    parser.add_argument("--sets", help="names separated by commas (default: the geographic ones)")
    parser.add_argument("--pure", action="store_true", help="pure ε")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()

    manifest = protocol.manifest(options.folder)
    geographic = [name for name, entry in manifest.items() if entry["kind"] == "geo"]
    for name in options.sets.split(",") if options.sets else geographic:
        data = protocol.load(options.folder, name)
        fixed = fixed_placements(data, np.random.default_rng(0))
        for epsilon in (1, 0.1):
            report(data, fixed, epsilon, options)


if __name__ == "__main__":
    main()
