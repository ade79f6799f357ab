"""Generated data in one to three dimensions, on which intervals are hard to get right.

Each function takes a random generator and a number of people, and returns points, their domain
and any identifiers. Those in LATER were written only after the method was settled.
"""

import numpy as np

import privopt as po
from privopt.demo.town import TOWN, homes


def cube(dimension, low=0, high=1):
    return po.Box([low] * dimension, high)


def town(rng, n):
    return homes(n, seed=rng.integers(1000)), TOWN, None


def ratings(rng, n):
    return rng.choice([1.0, 2, 3, 4, 5], (n, 3), p=[0.05, 0.1, 0.2, 0.35, 0.3]), cube(3, 1, 5), None


def lattice(rng, n):
    return rng.integers(129, size=(n, 2)) / 128, cube(2), None


def few_places(rng, n):
    return rng.random((7, 2))[rng.integers(7, size=n)], cube(2), None


def crowd_on_a_corner(rng, n):
    points = rng.random((n, 2))
    points[: n // 2] = 0.5
    return points, cube(2), None


def heavy_tails(rng, n):
    return np.minimum(rng.pareto(1.5, (n, 2)), 1000), cube(2, 0, 1000), None


def whole_numbers(rng, n):
    return rng.poisson(3, (n, 1)).astype(float), cube(1, 0, 64), None


def many_rows(rng, n):
    people = np.repeat(np.arange(n // 4), rng.geometric(0.1, n // 4))
    return (
        (rng.beta(2, 5, (n // 4, 2))[people] + rng.normal(0, 0.02, (len(people), 2))).clip(0, 1),
        cube(2),
        people,
    )


FIRST = (
    town,
    ratings,
    lattice,
    few_places,
    crowd_on_a_corner,
    heavy_tails,
    whole_numbers,
    many_rows,
)
LATER = ()
