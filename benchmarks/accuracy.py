"""Excess cost over non-private clustering, beside the best private peer on each entry."""

import argparse
import json
from itertools import groupby
from pathlib import Path

import numpy as np
import protocol

import privopt as po


def fitted_sites(data, k, objective, budget, options):
    if options.coreset:
        released = po.coreset(data.points, domain=data.domain, method=options.method, **budget)
        return released.solve(k, objective).sites
    estimator = po.KMeans if objective == "means" else po.KMedian
    model = estimator(k, domain=data.domain, method=options.method, **budget)
    return model.fit(data.points).cluster_centers_


def measure(data, entry, options):
    objective, k = options.objective, entry["k"]
    epsilon = entry["epsilon"] * options.times
    budget = {"epsilon": epsilon, "delta": None if options.pure else protocol.DELTA}
    ratios = [
        data.cost(fitted_sites(data, k, objective, budget, options), objective)
        / entry["reference"][objective]
        for _ in range(options.runs)
    ]
    peers = {
        name: ratio
        for name, ratio in entry["peers"][objective].items()
        if ratio is not None and (name == "diffprivlib" or not options.pure)
    }
    ours, peer = float(np.median(ratios)), min(peers.values(), default=None)
    return {
        "dataset": data.name,
        "dimension": data.points.shape[1],
        "k": k,
        "epsilon": epsilon,
        "ours": ours,
        "worst_run": max(ratios),
        "peer": peer,
        "gain": peer and protocol.excess(peer) / protocol.excess(ours),
    }


def summarise(rows):
    rows = [row for row in rows if row["peer"]]
    groups = {
        "overall": rows,
        "up to 3 dimensions": [row for row in rows if row["dimension"] <= 3],
        "above 3 dimensions": [row for row in rows if row["dimension"] > 3],
        "held out": [row for row in rows if row["dataset"] in protocol.HELD_OUT],
    }
    for name, group in groups.items():
        if group:
            gain = protocol.geometric_mean([row["gain"] for row in group])
            print(f"{name}: {gain:.2f} times less excess than the best peer ({len(group)} entries)")
    print(f"largest deficit in cost ratio: {max(row['ours'] - row['peer'] for row in rows):+.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json, baselines.json and the Parquet files")
    parser.add_argument("--sets", help="names separated by commas (default: all)")
    parser.add_argument("--objective", choices=["means", "median"], default="means")
    parser.add_argument("--coreset", action="store_true", help="release without k, then solve")
    parser.add_argument("--pure", action="store_true", help="pure ε, beside diffprivlib alone")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--times", type=float, default=1, help="multiply our ε, not the peers'")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()

    rows = []
    for name, entries in groupby(protocol.baselines(options.folder), lambda e: e["dataset"]):
        if options.sets and name not in options.sets.split(","):
            continue
        data = protocol.load(options.folder, name)
        for entry in entries:
            rows.append(row := measure(data, entry, options))
            print(
                f"{name:19} k={row['k']:<3} ε={row['epsilon']:<4} ours {row['ours']:.4f} "
                f"(worst {row['worst_run']:.3f})  peer {row['peer'] or np.nan:.4f}  "
                f"gain {row['gain'] or np.nan:.1f}",
                flush=True,
            )
    summarise(rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
