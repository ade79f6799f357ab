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

Labels for blanks and other unlisted cells would add noise to a table that has none. So rows with
such a cell are first counted on a meter of their own, at no cost to the complete rows. If they
stand out, the main meter is charged what that one spent, and measures every row. Otherwise it
measures only the complete rows, and the other counts the rest once more, for the intervals. Then a
person with the part w of their weight in incomplete rows loses at most (1 - w) of what the main
meter had left and w of it on the other, as in measure/groups.py. The rounding above is not in
proportion to their weight, but it is under a tenth of the sensitivity, and SPARE covers that.
"""

import math
import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.inputs import kind_of
from privopt.data.sources.opening import as_matrix
from privopt.data.sources.source import Chunk
from privopt.measure.codes import Coding, Layout
from privopt.measure.columns import TableSession
from privopt.measure.statistic import Statistic
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.meter import TICKS, UNIT, Meter
from privopt.privacy.unsealing import unsealed
from privopt.query.tables.strategy import TableStrategy
from privopt.query.tables.workload import TableWorkload, subsets_among

# A table or a residual, and the standard deviation of the noise on each of its cells.
Measured = tuple[Scope, Floats, float]

INCOMPLETE = "the people with a blank or unlisted cell"
# The parts of the budget for ever closer looks at them. Many show at once, and so cost little.
LOOKS = (0.002, 0.02, 0.1, 0.38)
# They stand out at this many deviations, by the meter's norm. Noise does so once in 100,000 looks.
SEEN = {1: 7.7, 2: 4.3}
# There is no closer look once any who are unseen are this part of a cell's noise.
NEGLIGIBLE = 0.5
SPARE = 0.02


@dataclass(frozen=True)
class CompleteRows(Statistic[tuple[Exact, Exact]]):
    """The tables of the complete rows, and the weight of the other rows."""

    layout: Layout
    tables: Tables

    @property
    def shape(self) -> tuple[int]:
        return (self.tables.shape[0] + 1,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        slots, last = self.layout.find(chunk.columns), self.layout.sizes.astype(np.int32) - 1
        weights = chunk.weights * (slots <= last[:, None]).all(axis=0)
        self.tables.add_codes(np.minimum(slots, last[:, None], out=slots), weights, totals[:-1])
        totals[-1] += chunk.weights.sum() - weights.sum()

    def seal(self, totals: Ints) -> tuple[Exact, Exact]:
        return self.tables.seal(totals[:-1]), Exact.proved(totals[-1:], l1=UNIT)


def measure_if_complete(
    table: TableSession, rows: CompleteRows, workload: TableWorkload, strategy: TableStrategy
) -> tuple[Iterator[Measured], Noisy] | None:
    """The complete rows' tables and the number of other people, unless that number stands out."""
    meter, (complete, others) = table.meter, table.total(rows)
    side, whole = meter.beside(), meter.remaining
    negligible = NEGLIGIBLE * strategy.rmse * meter.deviation(whole)
    for part in LOOKS:
        noisy = side.noisy(INCOMPLETE, others, share=part * whole)
        if noisy.values[0] > SEEN[meter.norm] * noisy.deviation:
            meter.set_aside(INCOMPLETE, whole - side.remaining)
            return None
        if SEEN[meter.norm] * noisy.deviation < negligible:
            break
    left_out = side.noisy(INCOMPLETE, others, share=side.remaining - SPARE * whole)
    return _measured(rows.tables, complete, workload, strategy, meter), left_out


def measure(
    table: TableSession, coding: Coding, workload: TableWorkload, strategy: TableStrategy
) -> Iterator[Measured]:
    """Of every row. What is left of the budget is spent on the strategy's scopes."""
    tables = Tables(workload.schema.sizes, strategy.counted)
    return _measured(tables, table.total(tables, coding), workload, strategy, table.meter)


def _measured(
    tables: Tables, totals: Exact, workload: TableWorkload, strategy: TableStrategy, meter: Meter
) -> Iterator[Measured]:
    exact = tables.split(unsealed(totals))
    if not meter.budget.pure:
        for scope in strategy.counted:
            add_margins(exact, scope, workload.demand)
    return _noisy_tables(exact, strategy, meter)


def only_columns(data: Any, kept: list[int], width: int) -> Any:
    """These columns of an array or of rows. A row of another width is spoilt.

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
