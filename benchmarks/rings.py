"""The cover and width of the rings' intervals."""

import argparse

import numpy as np
import protocol

import privopt as po
from privopt.siting.cost_query import Question

RUNS = 10


def intervals(data, epsilon):
    rng, domain = np.random.default_rng(0), data.domain
    people, covered, widths, errors = domain.embed(data.points), [], [], []
    for _ in range(RUNS):
        release = po.coreset(
            data.points, domain=domain, epsilon=epsilon, delta=protocol.DELTA, method="rings"
        )
        for sites in [
            *(rng.choice(data.points, k) for k in (1, 4, 16, 32)),
            release.solve(8).sites,
        ]:
            true, cost = Question(domain, sites).scores(people).mean(), release.cost(sites)
            widths.append((cost.high - cost.low) / 2 / true)
            errors.append(abs(cost.value / true - 1))
            rival = rng.choice(data.points, len(sites))
            for options in ({}, {"power": 2}, {"radius": true}, {"rival": rival}):
                question = Question(domain, sites, **options)
                _, low, high = release.summary.estimate(question)
                covered.append(low <= question.scores(people).mean() <= high)
    print(
        f"{data.name} ε={epsilon}: cover {np.mean(covered):.1%} of {len(covered)}, "
        f"median half-width {np.median(widths):.1%}, median error {np.median(errors):.2%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="as for accuracy.py")
    folder = parser.parse_args().folder
    for name in ("houston_crime", "california_housing"):
        for epsilon in (1, 0.1):
            intervals(protocol.load(folder, name), epsilon)
