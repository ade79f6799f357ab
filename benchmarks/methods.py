"""The published methods' wall times as ratios to the default's in the same run. Run it alone."""

from functools import partial

import numpy as np
from speed import BUDGET, blobs, cube, once

import privopt as po


def compare(rows, dimension, k, methods, runs):
    points = blobs(rows, dimension, k)
    request = {"domain": cube(points), **BUDGET}
    calls = {
        f"KMeans({k})": lambda method: po.KMeans(k, method=method, **request).fit(points),
        "coreset": lambda method: po.coreset(points, method=method, **request),
    }
    for name, call in calls.items():
        # The methods take turns, so a slow spell falls on all alike. The first turn warms them up.
        turns = [
            [once(partial(call, method)) for method in ("auto", *methods)] for _ in range(runs + 1)
        ]
        default, *others = np.median(turns[1:], axis=0)
        for method, seconds in zip(methods, others, strict=True):
            print(
                f"{rows:,} × {dimension}, {name}, {method}: {seconds:.3f} s, "
                f"{seconds / default:.1f} times the default's {default:.3f} s"
            )


if __name__ == "__main__":
    compare(1_000_000, 2, 16, ("rings", "lsh"), runs=9)
    compare(1_000_000, 32, 64, ("lsh",), runs=3)
