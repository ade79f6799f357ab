"""How often the intervals of clusters' sizes hold the people that `predict` puts there.

    python benchmarks/sizes.py                                  # Simulated points, by the tree
    python benchmarks/sizes.py VECTORS.npy -k 77 --epsilon 4    # Embeddings, on a Sphere

Each row is a person.
"""

import argparse
from itertools import product

import numpy as np

import privopt as po


def measure(name, rows, k, runs, **options):
    figures = []
    for _ in range(runs):
        model = po.KMeans(k, **options).fit(rows)
        true, sizes = np.bincount(model.predict(rows), minlength=k), model.sizes_
        held = (sizes.low <= true) & (true <= sizes.high)
        figures.append([held, (sizes.high - sizes.low) / 2, (sizes.value - true) ** 2])
    cover, margin, squares = np.mean(figures, axis=(0, 2))
    print(
        f"{name}, k={k}: cover {cover:.1%}, mean size {len(rows) / k:,.0f}, "
        f"margin ±{margin:,.0f}, root-mean-square error {squares**0.5:,.1f}"
    )


def simulated(runs, epsilon):
    rng = np.random.default_rng(0)
    for dimension, people, k in (2, 20_000, 5), (2, 20_000, 50), (2, 10**6, 8), (3, 10**5, 20):
        middles = rng.uniform(0.1, 0.9, (k, dimension))[rng.integers(k, size=people)]
        blobs = rng.normal(middles, 0.1 / k ** (1 / dimension)).clip(0, 1)
        shapes = {"blobs": blobs, "even": rng.random(blobs.shape), "grid": blobs.round(1)}
        for shape, delta in product(shapes, (1e-6, None)):
            name, box = f"{shape}, d={dimension}, delta={delta}", po.Box([0] * dimension, 1)
            measure(name, shapes[shape], k, runs, domain=box, epsilon=epsilon, delta=delta)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", nargs="?")
    parser.add_argument("-k", type=int, default=77)
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    if options.vectors is None:
        simulated(options.runs, options.epsilon)
        return
    rows = np.load(options.vectors)
    budget = {"epsilon": options.epsilon, "delta": 1e-6}
    measure("Vectors", rows, options.k, options.runs, domain=po.Sphere(rows.shape[1]), **budget)


if __name__ == "__main__":
    main()
