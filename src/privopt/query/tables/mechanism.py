"""The mechanism for marginals: noise on a strategy's tables, or on their residuals.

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
import os
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.inputs import Owners, kind_of
from privopt.data.schema import Schema
from privopt.data.sources.opening import as_matrix
from privopt.measure.session import Session, open_session
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.meter import TICKS, UNIT, Meter
from privopt.privacy.unsealing import unsealed
from privopt.query.tables.strategy import TableStrategy
from privopt.query.tables.workload import TableWorkload, subsets_among

# A table or a residual, and the standard deviation of the noise on each of its cells.
Measured = tuple[Scope, Floats, float]


def measure(
    data: Any,
    schema: Schema,
    owners: Owners,
    workload: TableWorkload,
    strategy: TableStrategy,
    meter: Meter,
) -> tuple[Session, Iterator[Measured]]:
    """Probe and count the data. What is left of the budget is spent on the strategy's scopes."""
    used = workload.schema
    tables = Tables(used.sizes, strategy.counted)
    if used != schema:
        data = _only(data, [*map(schema.names.index, used.names)], len(schema.names))
    # Data that is slow to read is counted as it is probed, and so read only once.
    with open_session(
        data, used, None, owners, meter, first=lambda _: tables, cheap_probe=True
    ) as session:
        exact = tables.split(unsealed(session.total(tables)))
    if not meter.budget.pure:
        for scope in strategy.counted:
            add_margins(exact, scope, workload.demand)
    return session, _noisy_tables(exact, strategy, meter)


def _only(data: Any, kept: list[int], width: int) -> Any:
    """These columns, so that a flaw in another drops no row. A row of another width is spoilt.

    Data whose columns have names is left as it is, since only those named are read.
    """
    if kind_of(data) == "array":
        return as_matrix(data, width)[:, kept]
    if kind_of(data) != "rows" or all(isinstance(row, str | os.PathLike) for row in data):
        return data
    from privopt.data.formats.frames import cells_of

    return [[cells[at] for at in kept] for cells in (cells_of(row, width) for row in data)]


def add_margins(known: dict[Scope, NDArray[Any]], scope: Scope, family: Container[Scope]) -> None:
    """Sum `known[scope]` down to its subsets in the family, each from the least table at hand."""
    for part in reversed(subsets_among(scope, family)):
        if part not in known:
            above = (tuple(sorted((*part, at))) for at in scope if at not in part)
            parents = (parent for parent in above if parent in known)
            parent = min(parents, key=lambda parent: known[parent].size, default=scope)
            axes = tuple(axis for axis, at in enumerate(parent) if at not in part)
            known[part] = np.asarray(known[parent].sum(axes))


def _noisy_tables(
    exact: dict[Scope, Ints], strategy: TableStrategy, meter: Meter
) -> Iterator[Measured]:
    pure, steps = meter.budget.pure, []
    for scale in np.unique(strategy.scales):
        scopes = [strategy.scopes[at] for at in np.flatnonzero(strategy.scales == scale)]
        if pure:
            sensitivity = UNIT * len(scopes)
        else:
            sensitivity = ceiling_root(
                sum(_sensitivity(exact[scope].shape) ** 2 for scope in scopes)
            )
        steps.append(((sensitivity / scale) ** meter.norm, sensitivity, scopes))
    # The smallest go first and the largest takes what is left, so that rounding cannot overspend.
    steps.sort()
    per_cost = meter.remaining / sum(cost for cost, _, _ in steps)
    for cost, sensitivity, scopes in steps:
        tables = [exact[scope] if pure else _centred(exact[scope]) for scope in scopes]
        values = np.concatenate(tables, axis=None)
        share = meter.remaining if scopes is steps[-1][2] else max(cost * per_cost, 1 / TICKS)
        step = Exact.proved(values, l1=sensitivity if pure else None, l2=sensitivity)
        noisy = meter.noisy("tables of counts", step, share=share)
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
    return ceiling_root(squared) + len(shape) * ceiling_root(cells)
