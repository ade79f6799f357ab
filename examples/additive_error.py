"""Why a private coreset needs additive error (Feldman, Fiat, Kaplan and Nissim).

Everybody lives at 0, so a site at 0 costs nothing. In the neighbouring town one more person lives
at 1, and it costs 1. A coreset with only multiplicative error must answer exactly 0 for the first
town and more than 0 for the second, which reveals that person.

With g newcomers the costs are 0 and g, and ε-DP lets the chance of any answer differ by a factor of
e^(εg). An answer within less than g/2 tells the towns apart, so in one of them it must fail with
probability at least 1 / (1 + e^(εg)). Additive error of order 1/ε is therefore unavoidable.

Here the answers come from real releases. The error grows as ε falls, and not with the population.
"""

import numpy as np

import privopt as po

RUNS = 40


def error(people, newcomers, epsilon):
    """How far one release's total cost for a site at 0 is from the truth."""
    town = np.repeat([0.0, 1.0], [people, newcomers])
    released = po.lsh.coreset_around(town, [[0], [1]], domain=po.Box([0], 1), epsilon=epsilon)
    return abs(released.weights @ released.points[:, 0] - newcomers)


def main():
    print("epsilon  people  newcomers  mean error  failures  least possible")
    for epsilon, people in [(1, 1000), (1, 20_000), (0.1, 20_000)]:
        newcomers = round(1 / epsilon)
        errors = np.array(
            [[error(people, g, epsilon) for _ in range(RUNS)] for g in (0, newcomers)]
        )
        failures = (errors >= newcomers / 2).mean(axis=1).max()
        least = 1 / (1 + np.exp(epsilon * newcomers))
        print(
            f"{epsilon:7} {people:7} {newcomers:10} {errors.mean():11.1f} {failures:9.2f} "
            f"{least:15.2f}"
        )


if __name__ == "__main__":
    main()
