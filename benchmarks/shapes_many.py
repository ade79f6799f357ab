"""How often each kind of 95% interval covers the truth, on awkward shapes in 4 to 50 dimensions.

Usage: python benchmarks/shapes_many.py [SHAPE ...] [--runs N]

Each shape takes a random generator, and returns the rows, the domain, and each row's person
or None. Every row is inside its domain. Each run draws new data and new noise.
"""

import argparse
from collections import defaultdict

import numpy as np
from cover_of_shapes import EPSILONS, cover

import privopt as po

PEOPLE = 20_000


def _boxed(rows, low, high, people=None):
    return rows.clip(low, high).astype(float), po.Box(np.full(rows.shape[1], low), high), people


def ratings(rng):
    return _boxed(rng.choice(5, (PEOPLE, 4), p=[0.1, 0.1, 0.2, 0.35, 0.25]) + 1, 1, 5)


def binary(rng):
    return _boxed(rng.random((PEOPLE, 20)) < rng.uniform(0.05, 0.6, 20), 0, 1)


def few_places(rng):
    places = rng.uniform(-1, 1, (9, 6))
    return _boxed(rng.choice(places, PEOPLE, p=rng.dirichlet(np.full(9, 2))), -1, 1)


def log_normal(rng):
    return _boxed(rng.lognormal(3, 1, (PEOPLE, 4)), 0, 10_000)


def pareto(rng):
    return _boxed(rng.pareto(1.16, (PEOPLE, 8)), 0, 1000)


def sparse_background(rng):
    rows = rng.normal(rng.choice(rng.uniform(-0.6, 0.6, (4, 10)), PEOPLE), 0.02)
    rows[: PEOPLE // 12] = rng.uniform(-1, 1, (PEOPLE // 12, 10))
    return _boxed(rows, -1, 1)


def low_rank(rng):
    rows = rng.normal(size=(PEOPLE, 3)) @ rng.normal(0, 0.15, (3, 50))
    return _boxed(rng.normal(rows, 0.01), -1, 1)


def many_rows(rng):
    people = np.repeat(np.arange(PEOPLE // 2), rng.geometric(0.25, PEOPLE // 2))
    homes = rng.normal(0, 0.25, (PEOPLE // 2, 5))
    return _boxed(rng.normal(homes[people], 0.1), -1, 1, people)


def lattice(rng):
    return _boxed(rng.integers(3, size=(PEOPLE, 6)), 0, 2)


def one_hot(rng):
    columns = [np.eye(size)[rng.choice(size, PEOPLE, p=_zipf(size))] for size in (2, 4, 6)]
    return _boxed(np.hstack(columns), 0, 1)


def many_places(rng):
    return _boxed(rng.choice(rng.uniform(-1, 1, (60, 12)), PEOPLE, p=_zipf(60)), -1, 1)


def far_group(rng):
    rows = rng.normal(-0.5, 0.03, (PEOPLE, 8))
    rows[:60] += 1.3
    return _boxed(rows, -1, 1)


def correlated(rng):
    return _boxed(rng.normal(size=(PEOPLE, 1)) + rng.normal(0, 0.3, (PEOPLE, 16)), -5, 5)


def rare_counts(rng):
    return _boxed(rng.poisson(rng.gamma(0.5, 1, (PEOPLE, 1)) * rng.uniform(0.1, 2, 30)), 0, 50)


def topics(rng):
    rows = rng.normal(rng.choice(rng.normal(size=(12, 40)), PEOPLE, p=_zipf(12)), 0.6)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), po.Ball(np.zeros(40), 1), None


def purchases(rng):
    """Skewed amounts, and a few people who have hundreds of rows."""
    people = np.repeat(np.arange(PEOPLE // 2), rng.zipf(2.2, PEOPLE // 2).clip(1, 500))
    wealth = rng.normal(2, 0.8, (PEOPLE // 2, 1))
    return _boxed(rng.lognormal(wealth[people], 0.7, (len(people), 6)).round(), 0, 2000, people)


def survey(rng):
    """Ratings from 0 to 10 that follow each person's mood, and pile up at the top."""
    return _boxed((rng.normal(8, 2, (PEOPLE, 1)) + rng.normal(size=(PEOPLE, 7))).round(), 0, 10)


def rare_flags(rng):
    """Most people have none."""
    return _boxed(rng.random((PEOPLE, 45)) < 0.5 * _zipf(45), 0, 1)


def cauchy(rng):
    return _boxed(rng.normal(size=(PEOPLE, 5)) / rng.normal(size=(PEOPLE, 1)), -500, 500)


def visits(rng):
    """Few people, each with about 20 rows at four exact places that they all share."""
    people = np.repeat(np.arange(PEOPLE // 8), rng.geometric(0.05, PEOPLE // 8))
    places = rng.choice([-1, 0, 0.5, 1], (4, 14))
    return _boxed(rng.choice(places, len(people), p=[0.8, 0.15, 0.04, 0.01]), -1, 1, people)


def _zipf(size):
    return 1 / np.arange(1, size + 1) / (1 / np.arange(1, size + 1)).sum()


# The intervals' allowances were set on the first group, before the others were written.
TUNED = (ratings, binary, few_places, log_normal, pareto, sparse_background, low_rank, many_rows)
LATER = (lattice, one_hot, many_places, far_group, correlated, rare_counts, topics, purchases)
LAST = (survey, rare_flags, cauchy, visits)
SHAPES = {shape.__name__: shape for shape in TUNED + LATER + LAST}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--runs", type=int, default=10, help="for each ε and each kind of noise")
    options = parser.parse_args()
    for name in options.shapes:
        held = defaultdict(list)
        for epsilon in EPSILONS:
            found = cover(lambda rng, _, name=name: SHAPES[name](rng), epsilon, options.runs, None)
            for kind, hits in found.items():
                held[kind] += hits
        lowest = sorted((np.mean(hits), kind, len(hits)) for kind, hits in held.items())[:3]
        shown = ", ".join(f"{kind} {share:.1%} of {count}" for share, kind, count in lowest)
        print(f"{name}: {shown}", flush=True)


if __name__ == "__main__":
    main()
