"""From noisy counts, which may be negative, to totals and non-negative weights."""

from typing import TypeVar

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import occupied

# Cells that are still together after this many halvings share their people evenly.
MAX_HALVINGS = 200
# In unit coordinates. It gives a cell that is a single point a size to compare.
LEAST_RADIUS = 1e-12

Values = TypeVar("Values", float, Floats)


def inverse_variance_mean(
    one: Values, variance: float, other: Values, other_variance: float
) -> tuple[Values, float]:
    """The best estimate from two independent ones, and its variance. Either variance may be 0."""
    gain = variance / (variance + other_variance)
    return one + gain * (other - one), gain * other_variance


def fit_weights(
    points: Floats, counts: Floats, deviations: Floats, radii: Floats, total: float
) -> Floats:
    """(m,) weights that add up to a positive `total`, for cells in unit coordinates."""
    people = divide(points, counts, deviations**2, total)
    return pruned(points, people, counts, deviations, radii)


def pruned(
    points: Floats, people: Floats, counts: Floats, deviations: Floats, radii: Floats
) -> Floats:
    """Give the people of large or remote cells that may be only noise to the other cells."""
    half_sides = np.maximum(radii, LEAST_RADIUS)[:, None] / np.sqrt(points.shape[1])
    standardised = Noisy(counts / deviations, 1.0)
    lower, upper = points - half_sides, points + half_sides
    kept = people * occupied(lower, upper, people, deviations, standardised)
    return kept * (people.sum() / kept.sum())


def divide(points: Floats, counts: Floats, variances: Floats, total: float) -> Floats:
    """Share out `total`. Each turn halves every part with people and more than one cell."""
    weights = np.zeros(len(counts))
    cells, sizes, people = np.arange(len(counts)), np.array([len(counts)]), np.array([total])
    for _ in range(MAX_HALVINGS):
        weights[cells] = np.repeat(people / sizes, sizes)
        open_parts = (sizes > 1) & (people > 0)
        if not open_parts.any():
            break
        cells = cells[np.repeat(open_parts, sizes)]
        sizes, people = sizes[open_parts], people[open_parts]
        halves = _halves(points[cells], sizes)
        sums = np.bincount(halves, counts[cells]).reshape(-1, 2)
        noise = np.bincount(halves, variances[cells]).reshape(-1, 2)
        # The least-squares split: the noisier half takes more of the discrepancy.
        first = sums[:, 0] + (people - sums.sum(axis=1)) * noise[:, 0] / noise.sum(axis=1)
        first = np.clip(first, 0, people)
        people = np.column_stack([first, people - first]).ravel()
        cells, sizes = cells[np.argsort(halves, kind="stable")], np.bincount(halves)
    return weights


def _halves(points: Floats, sizes: Ints) -> Ints:
    """For runs of points, 2 × the run + the side of the middle of its longest axis."""
    starts, parts = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    lower, upper = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    axes, rows = (upper - lower).argmax(axis=1)[parts], np.arange(len(points))
    sides = points[rows, axes] > ((lower + upper) / 2)[parts, axes]
    # Points that coincide are parted by their order.
    together = ~np.logical_or.reduceat(sides, starts)[parts]
    return 2 * parts + np.where(together, (rows - starts[parts]) % 2, sides)
