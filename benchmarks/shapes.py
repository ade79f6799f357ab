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


def one_place(rng, n):
    return np.tile([0.25, 0.75], (n, 1)), cube(2), None


def along_the_border(rng, n):
    points = rng.random((n, 2))
    points[np.arange(n), rng.integers(2, size=n)] = rng.integers(2, size=n)
    return points, cube(2), None


def binary_columns(rng, n):
    return (rng.random((n, 3)) < [0.5, 0.1, 0.02]).astype(float), cube(3), None


def shell(rng, n):
    points = rng.normal([1, 0, 0], 1, (n, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True), po.Ball([0, 0, 0], 1), None


def cities_of_the_world(rng, n):
    cities = rng.uniform([-179, -55], [179, 70], (40, 2))
    points = rng.normal(cities[np.minimum(rng.zipf(1.5, n), 40) - 1], 0.1)
    return points, po.Region(west=-180, south=-90, east=180, north=90), None


def incomes(rng, n):
    amounts = np.minimum(rng.lognormal(10, 1.2, (n, 1)).round(-3), 1e7)
    return amounts * (rng.random((n, 1)) < 0.7), cube(1, 0, 1e7), None


def far_hamlet(rng, n):
    points = rng.normal(10, 0.5, (n, 2))
    points[:12] = 95
    return points, cube(2, 0, 100), None


def commuters(rng, n):
    """Each has a hundred rows, at home or at one of a few workplaces."""
    people = np.repeat(np.arange(n // 20), 100)
    places = np.stack([rng.random((n // 20, 2)), rng.integers(4, size=(n // 20, 2)) / 4])
    return places[rng.integers(2, size=len(people)), people], cube(2), people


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
LATER = (
    one_place,
    along_the_border,
    binary_columns,
    shell,
    cities_of_the_world,
    incomes,
    far_hamlet,
    commuters,
)
