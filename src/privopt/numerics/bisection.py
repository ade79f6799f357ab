"""Grouping weighted points, in any dimension, by halving the most scattered groups."""

from typing import Any

import numpy as np

from privopt.numerics.arrays import Floats, Ints

# In more dimensions, points are grouped by a random projection, which about keeps distances.
MOST_AXES = 32
# A turn halves the groups whose cost is at least this part of the highest.
COSTLY = 1 / 4
# Groups smaller than this part of the points' extent are as good as one point.
LEAST_SIZE = 1e-12


def summing(groups: Ints) -> Any:
    """The sparse matrix that adds up the rows of each group."""
    from scipy.sparse import csc_array  # Slow to import, and questions to a coreset never need it.

    return csc_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)))


def group_points(points: Floats, masses: Floats, most: int) -> Ints:
    """Number the (n, d) points by group, from 0 and with no gaps, in at most `most` groups.

    A group's cost is its mass times its root mean square radius. `masses` are positive.
    """
    rng = np.random.default_rng(0)
    if points.shape[1] > MOST_AXES:
        points = points @ rng.standard_normal((points.shape[1], MOST_AXES))
    columns = np.ascontiguousarray(points.T) / (np.ptp(points, axis=0).max() or 1.0)
    groups, costs = np.zeros(len(points), np.int64), np.ones(1)
    lower = np.zeros(len(points), np.bool_)
    changed = np.arange(len(points))
    while True:
        own = groups[changed]
        lower[changed], new_costs = _halves(
            columns.take(changed, axis=1), masses[changed], own, len(costs), rng
        )
        costs[own] = new_costs[own]
        costly = np.flatnonzero(costs > COSTLY * costs.max())
        chosen = costly[np.argsort(-costs[costly], kind="stable")[: most - len(costs)]]
        if not len(chosen):
            return groups
        siblings = np.zeros(len(costs), np.int64)
        siblings[chosen] = len(costs) + np.arange(len(chosen))
        changed = np.flatnonzero(siblings[groups])
        moved = changed[lower[changed]]
        groups[moved] = siblings[groups[moved]]
        costs = np.append(costs, np.zeros(len(chosen)))


def _halves(
    columns: Floats, masses: Floats, groups: Ints, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each point's side of its group, and each group's cost, which is 0 if it has one side."""

    def totals(values: Floats) -> Floats:
        return np.array([np.bincount(groups, row, count) for row in values])

    mass = np.bincount(groups, masses, count)
    means = totals(columns * masses) / np.where(mass > 0, mass, 1)
    residuals = columns - means.take(groups, axis=1)
    # One step of the power method turns a random direction towards the group's longest axis.
    along = rng.standard_normal(len(columns)) @ residuals
    axes = totals(residuals * (masses * along))
    lower = np.einsum("ij,ij->j", residuals, axes.take(groups, axis=1)) < 0
    squares = np.einsum("ij,ij->j", residuals, residuals)
    scatter, below, above = totals(np.array([masses * squares, lower, ~lower]))
    divisible = (below > 0) & (above > 0) & (scatter > mass * LEAST_SIZE**2)
    return lower, np.sqrt(mass * scatter) * divisible
