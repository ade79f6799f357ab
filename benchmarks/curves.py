"""k-means excess against ε, at each set's usual k, drawn beside the best private peer."""

import argparse

import numpy as np
import protocol
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

EPSILONS = (0.03, 0.1, 0.3, 1, 3, 10)
COLUMNS = 5


def draw(axes, data, entries, runs):
    k, reference = entries[0]["k"], entries[0]["reference"]["means"]
    ours = [protocol.excess(data.median_cost(k, epsilon, runs) / reference) for epsilon in EPSILONS]
    print(f"{data.name:19} k={k:<3}", *(f"{excess:8.2%}" for excess in ours), flush=True)
    peers = [
        protocol.excess(min(filter(None, entry["peers"]["means"].values()))) for entry in entries
    ]
    axes.loglog(EPSILONS, ours, "o-", markersize=3, label="privopt")
    axes.loglog([entry["epsilon"] for entry in entries], peers, "s--", label="best peer")
    rows, dimension = data.points.shape
    axes.set_title(f"{data.name}\n{rows:,} × {dimension}, k={k}", fontsize=9)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.grid(alpha=0.3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json, baselines.json and the Parquet files")
    parser.add_argument("picture", help="the PNG file to write")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    manifest, baselines = protocol.manifest(options.folder), protocol.baselines(options.folder)
    names = sorted(manifest, key=lambda name: len(manifest[name]["columns"]))
    figure = Figure(figsize=(11, 7), layout="constrained")
    grid = figure.subplots(int(np.ceil(len(names) / COLUMNS)), COLUMNS, sharex=True, sharey=True)
    print(" " * 25, *(f"{f'ε={epsilon}':>8}" for epsilon in EPSILONS))
    for axes, name in zip(grid.flat, names, strict=False):
        entries = [e for e in baselines if (e["dataset"], e["k"]) == (name, manifest[name]["k"])]
        draw(axes, protocol.load(options.folder, name), entries, options.runs)
    grid.flat[0].legend()
    figure.supxlabel("ε")
    figure.supylabel("k-means cost above non-private (floored at 0.2%)")
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
