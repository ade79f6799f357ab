"""What k-means loses at ε=1 when the public bounds are far wider than the data."""

import argparse
from dataclasses import replace

import numpy as np
import protocol

import privopt as po

# Half the Earth's girth and height in km, and New York's place on that map.
WORLD, NEW_YORK = np.array([20_038, 9_951]), np.array([-6_240, 4_506])


def loosened(data):
    if data.name == "uber_nyc":
        return po.Box(-WORLD - NEW_YORK, WORLD - NEW_YORK)
    # Off centre, so that the middle of the box gives nothing away.
    return po.Box(60 * data.domain.lower, 140 * data.domain.upper)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json, baselines.json and the Parquet files")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    for entry in protocol.baselines(options.folder):
        if entry["dataset"] in ("uber_nyc", "gas_turbine") and entry["epsilon"] == 1:
            data = protocol.load(options.folder, entry["dataset"])
            tight, loose = (
                version.median_cost(entry["k"], 1, options.runs) / entry["reference"]["means"]
                for version in (data, replace(data, domain=loosened(data)))
            )
            print(f"{data.name:12} k={entry['k']:<3} tight {tight:.4f}  loose {loose:.4f}")


if __name__ == "__main__":
    main()
