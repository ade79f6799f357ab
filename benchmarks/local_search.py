"""Private local search against a random choice, as ratios to the cost of non-private search."""

import argparse

import numpy as np
from protocol import DELTA, load
from scipy.spatial.distance import cdist

import privopt as po
from privopt.cluster.builders.lsh.search import search_on_counts

# The search's constants were chosen on the first two, and on s1 and airbnb_nyc.
SETS = "mopsi_finland,letter,california_housing,houston_crime,gas_turbine,adult"
PEOPLE, CANDIDATES = 10_000, 128


def measure(data, k, runs):
    """Medians over runs. Each run draws its own people, and other rows as public candidates."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(runs):
        rows = data.points[rng.permutation(len(data.points))[: CANDIDATES + PEOPLE]]
        sites, people = rows[:CANDIDATES], rows[CANDIDATES:]
        table = cdist(people, sites)
        choices = [
            search_on_counts(table.T**2, np.ones(len(people)), k, rng),
            rng.choice(CANDIDATES, k, replace=False),
        ]
        for variant in ("counts", "exponential"):
            for epsilon in (0.1, 1, 10):
                request = {"domain": data.domain, "epsilon": epsilon, "delta": DELTA}
                choice = po.lsh.local_search(
                    people, sites, k, objective="means", variant=variant, **request
                )
                choices.append(choice.chosen)
        best, *others = ((table[:, chosen].min(axis=1) ** 2).sum() for chosen in choices)
        ratios.append(np.array(others) / best)
    return np.median(ratios, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--sets", default=SETS)
    parser.add_argument("--runs", type=int, default=15)
    arguments = parser.parse_args()
    print("| Data | k | Random | `counts`, ε=0.1 | 1 | 10 | `exponential`, ε=0.1 | 1 | 10 |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name in arguments.sets.split(","):
        data = load(arguments.folder, name)
        for k in (4, 32):
            cells = " | ".join(f"{ratio:.2f}" for ratio in measure(data, k, arguments.runs))
            print(f"| {name} | {k} | {cells} |", flush=True)
