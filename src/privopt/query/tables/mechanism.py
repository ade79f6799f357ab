"""The mechanism: noisy estimates of a workload's residuals, from its exact tables.

Neighbours differ by one person, who moves each table by a vector of L1 norm at most UNIT.

Under pure ε, plain tables get discrete Laplace noise, with sensitivity UNIT each.

Under zCDP, residuals get discrete Gaussian noise. Centring every axis is an orthogonal projection
that leaves one cell's indicator with squared length p = ∏(1 - 1/n), so a person moves a residual by
at most UNIT·√p. Clearing its denominators would multiply the counts by the number of cells, and
overflow. Instead each axis has its mean *rounded down* taken out. That adds an error in [0, 1) to
each cell, which later projections do not lengthen, so with k axes and m cells the sensitivity is at
most UNIT·√p + k·√m. Each error is constant along its axis, so centring again after the noise
removes it, and the estimate is unbiased. No value, and no sum along an axis, exceeds the total
weight by more than k·m, so 64 bits hold as many people as for a plain count.

Tables that share a noise scale are one step, whose sensitivity is the norm of theirs.
"""

import math
from collections.abc import Iterator

import numpy as np

from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import TICKS, UNIT, Meter
from privopt.query.tables.strategy import Strategy
from privopt.query.tables.workload import Workload, add_margins

# A table or a residual, and the standard deviation of the noise on each of its cells.
Measured = tuple[Scope, Floats, float]


def measure(
    exact: dict[Scope, Ints], workload: Workload, strategy: Strategy, meter: Meter
) -> tuple[Floats, Floats]:
    """Spend what is left on the residuals, end to end, and give the deviation of each.

    `exact` has the strategy's `counted` tables.
    """
    sizes, pure = workload.schema.sizes, meter.budget.pure
    if not pure:
        for scope in strategy.counted:
            add_margins(exact, scope, workload.demand)

    layout = Tables(sizes, list(workload.demand))
    flat = np.zeros(layout.shape)
    residuals, precisions = layout.split(flat), dict.fromkeys(workload.demand, 0.0)
    for scope, table, deviation in _noisy_tables(exact, strategy, meter):
        margins = {scope: table}
        if pure:
            add_margins(margins, scope, residuals)
        # Weighting each residual by its precision is least squares, as the parts are orthogonal.
        for part, margin in margins.items():
            if part in residuals:
                precision = margin.size / table.size / deviation**2
                residuals[part] += precision * margin
                precisions[part] += precision
    for part, residual in residuals.items():
        residual /= precisions[part]
        for axis in range(residual.ndim):
            residual -= residual.mean(axis, keepdims=True)
    return flat, np.fromiter(precisions.values(), float) ** -0.5


def _noisy_tables(exact: dict[Scope, Ints], strategy: Strategy, meter: Meter) -> Iterator[Measured]:
    pure, steps = meter.budget.pure, []
    for scale in np.unique(strategy.scales):
        scopes = [strategy.scopes[at] for at in np.flatnonzero(strategy.scales == scale)]
        if pure:
            sensitivity = UNIT * len(scopes)
        else:
            sensitivity = _root(sum(_sensitivity(exact[scope].shape) ** 2 for scope in scopes))
        steps.append(((sensitivity / scale) ** meter.norm, sensitivity, scopes))
    # The smallest go first and the largest takes what is left, so that rounding cannot overspend.
    steps.sort()
    per_cost = meter.remaining / sum(cost for cost, _, _ in steps)
    for cost, sensitivity, scopes in steps:
        tables = [exact[scope] if pure else _centred(exact[scope]) for scope in scopes]
        noisy = meter.noisy(
            "tables of counts",
            np.concatenate(tables, axis=None),
            sensitivity=sensitivity,
            share=meter.remaining if scopes is steps[-1][2] else max(cost * per_cost, 1 / TICKS),
        )
        parts = np.split(noisy.values, np.cumsum([table.size for table in tables[:-1]], dtype=int))
        for scope, part in zip(scopes, parts, strict=True):
            yield scope, part.reshape(exact[scope].shape), noisy.deviation


def _centred(table: Ints) -> Ints:
    for axis, size in enumerate(table.shape):
        table = table - table.sum(axis, keepdims=True) // size
    return table


def _sensitivity(shape: tuple[int, ...]) -> int:
    cells = math.prod(shape)
    squared = -(-(UNIT**2) * math.prod(size - 1 for size in shape) // cells)
    return _root(squared) + len(shape) * _root(cells)


def _root(square: int) -> int:
    return math.isqrt(square - 1) + 1
