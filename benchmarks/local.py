"""The local model's accuracy, intervals and speed: python benchmarks/local.py [DATA_FOLDER]."""

import argparse

import numpy as np
import protocol
from sklearn.cluster import KMeans
from timing import timed

import privopt as po
from privopt.siting.cost_query import Question

RING = 0.7 * np.array([[np.cos(turn), np.sin(turn)] for turn in np.arange(8) * np.pi / 4 + 0.3])
# Costs are measured on this many of the people.
SAMPLE = 200_000


def clusters(people, spread, dimension=2, ratio=1.0):
    """Eight Gaussian clusters in a cube, each `ratio` times as large as the one before."""
    rng = np.random.default_rng(0)
    centers = RING if dimension == 2 else rng.uniform(-0.7, 0.7, (8, dimension))
    sizes = ratio ** np.arange(8)
    points = rng.normal(rng.choice(centers, people, p=sizes / sizes.sum()), spread).clip(-1, 1)
    return points, po.Box(-np.ones(dimension), 1), 8


def cases(folder):
    yield "8 clusters", 2, clusters(10**6, 0.05)
    yield "8 clusters", 0.5, clusters(10**6, 0.05)
    yield "8 clusters", 8, clusters(10**6, 0.05)
    yield "8 clusters", 2, clusters(10**5, 0.05)
    yield "8 clusters", 2, clusters(10**4, 0.05)
    yield "tight", 2, clusters(10**6, 0.005)
    yield "tight", 2, clusters(10**5, 0.005)
    yield "unequal", 2, clusters(10**6, 0.05, ratio=0.6)
    yield "unequal", 2, clusters(10**5, 0.05, ratio=0.6)
    yield "8 clusters", 2, clusters(10**6, 0.05, 3)
    yield "8 clusters", 2, clusters(10**6, 0.1, 8)
    yield "8 clusters", 2, clusters(10**5, 0.1, 8)
    yield "8 clusters", 2, clusters(10**6, 0.1, 32)
    for name in ("uber_nyc", "houston_crime", "skin", "shuttle") if folder else ():
        data = protocol.load(folder, name)
        yield name, 2, (data.points, data.domain, protocol.manifest(folder)[name]["k"])


def measure(points, domain, k, epsilon, runs):
    """The table's columns, from Excess on."""
    sample = domain.embed(points[:: len(points) // SAMPLE + 1])
    best = domain.unembed(KMeans(k, n_init=3, random_state=0).fit(sample).cluster_centers_)

    def truth(sites, **question):
        return Question(domain, sites, **question).scores(sample).mean()

    reference, excesses, covered, widths, seconds = truth(best, power=2), [], [], [], []
    radius = np.sqrt(reference)
    for _ in range(runs):
        coreset, local = timed(po.local.simulate, points, domain=domain, epsilon=epsilon)
        seconds.append(local)
        sites = coreset.solve(k, "means").sites
        excesses.append(truth(sites, power=2) / reference - 1)
        widths.append(np.ptp(coreset.cost(sites)) / truth(sites))
        answers = [(coreset.compare(sites, best), truth(sites, rival=best))]
        for placed in (sites, best, best[: k // 2]):
            answers += [
                (coreset.cost(placed, "means"), truth(placed, power=2)),
                (coreset.cost(placed), truth(placed)),
                (coreset.coverage(placed, radius), truth(placed, radius=radius)),
            ]
        covered += [answer.low <= true <= answer.high for answer, true in answers]
    central = [timed(po.coreset, points, domain=domain, epsilon=epsilon)[1] for _ in range(3)]
    return (
        f"{np.median(excesses):.1%} | {max(excesses):.1%} | {np.mean(covered):.0%} | "
        f"{np.median(widths):.0%} | {np.median(seconds):.2f} | "
        f"{np.median(seconds) / np.median(central):.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    print("| Data | d | People | ε | Excess | Worst | Cover | Width | Seconds | × default |")
    print("|---" * 10 + "|")
    for name, epsilon, (points, domain, k) in cases(options.folder):
        figures = measure(points, domain, k, epsilon, options.runs)
        print(f"| {name} | {domain.dimension} | {len(points):,} | {epsilon} | {figures} |")


if __name__ == "__main__":
    main()
