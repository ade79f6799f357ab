"""What to measure and how precisely, chosen from the workload and the budget alone.

Tables share ε by addition, so a few large ones can beat many small ones. Measured apart, tables
whose errors at ε=1 would be e₁, e₂, ... have the total error (Σ ∛e)³ at best. A block of n cells
that serves t tables has e = tn, and it grows while that lowers its cost for what it serves.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter
from privopt.query.tables.workload import MAX_CELLS, TableWorkload, subsets_among, varying

# Noise scales are powers of this, so that equal ones share a step. It costs under 0.01% of RMSE.
SCALE_RATIO = 2 ** (1 / 32)
SPLIT_ROUNDS = 60
# A table with less than this part of an even split is left out, if the others can stand in.
NEGLIGIBLE = 0.01
# Beyond this many tables, Laplace noise is not worth planning for when Gaussian is allowed.
MAX_TABLES_TO_COMPARE = 200
MAX_BLOCK_CELLS = 2**18
# The power of a block's cells in its cost. Overlapping blocks are pooled, which favours larger
# ones than the cube root would give.
GROWTH_COSTS = (1 / 3, 1 / 4, 1 / 6)


@dataclass(frozen=True)
class TableStrategy:
    """Under zCDP the scopes' residuals are measured, and under pure ε their plain tables.

    `scales` and `rmse` are multiples of the noise that one count would get for the whole budget.
    """

    counted: list[Scope]  # The tables that all the scopes are margins of.
    scopes: list[Scope]
    scales: Floats
    rmse: float


def choose_strategy(workload: TableWorkload, meter: Meter, delta: bool = False) -> TableStrategy:
    """Switches the meter to pure ε where that gives less error, as it does for a few tables.

    delta: whether to keep the budget's δ if so.
    """
    if meter.budget.pure:
        return laplace_strategy(workload)
    gaussian = gaussian_strategy(workload)
    if len(workload.largest) <= MAX_TABLES_TO_COMPARE:
        laplace = laplace_strategy(workload)
        deviation = math.sqrt(2) / float(meter.as_epsilon().amount)
        if laplace.rmse * deviation < gaussian.rmse * meter.deviation(1):
            meter.spend_as_epsilon(delta=delta)
            return laplace
    return gaussian


def strategy_for(workload: TableWorkload, meter: Meter) -> TableStrategy:
    """Once the kind of noise is settled."""
    return laplace_strategy(workload) if meter.budget.pure else gaussian_strategy(workload)


def gaussian_strategy(workload: TableWorkload) -> TableStrategy:
    """A residual with squared sensitivity p and noise σ costs p / σ², and causes error aσ².

    By Cauchy–Schwarz the best σ⁴ is proportional to p / a. The total error is then (Σ √(pa))²,
    which is the singular value bound on all unbiased linear mechanisms with Gaussian noise.
    """
    sizes, scopes = workload.schema.sizes, list(workload.demand)
    costs = np.array([math.prod(1 - 1 / sizes[at] for at in scope) for scope in scopes], float)
    scales = _on_grid((costs / np.fromiter(workload.demand.values(), float)) ** 0.25)
    scales *= math.sqrt(costs @ scales**-2)
    return TableStrategy(workload.largest, scopes, scales, workload.rmse(scales**2))


def laplace_strategy(workload: TableWorkload) -> TableStrategy:
    """The best of several sets of plain tables that hold the wanted ones. It is not optimal."""
    distinct = {frozenset(cover): cover for cover in covers(workload)}.values()
    return min((_split(workload, cover) for cover in distinct), key=lambda one: one.rmse)


def _split(workload: TableWorkload, scopes: list[Scope]) -> TableStrategy:
    """Share ε among tables, given that least squares will pool what they say of each residual.

    With shares θ, residuals have precisions λ = Mθ² and the error is Σ a / λ. Jensen's inequality
    bounds that by Σ θ₀⁴ g / θ², with g = Mᵀ(a / λ₀²) and equality at θ₀. Each round moves to the
    minimum of that bound, so the error never rises.
    """
    demand = np.fromiter(workload.demand.values(), float)
    precision = _precision(workload, scopes)
    transposed, shares = precision.T, np.full(len(scopes), 1 / len(scopes))
    for _ in range(SPLIT_ROUNDS):
        shares = np.cbrt(shares**4 * (transposed @ (demand / (precision @ shares**2) ** 2)))
        shares = np.maximum(shares / shares.sum(), NEGLIGIBLE**2 / len(scopes))
    kept = shares > NEGLIGIBLE / len(scopes)
    # Whatever supplies a large part of some residual's precision stays, however small its share.
    supplied = sparse.diags_array(1 / (precision @ shares**2)) @ precision
    kept |= supplied.max(axis=0).toarray().ravel() * shares**2 > NEGLIGIBLE
    kept |= transposed @ (precision @ kept == 0) > 0
    scales = _on_grid(1 / shares[kept])
    scales *= (1 / scales).sum()
    rmse = workload.rmse(1 / (precision[:, kept] @ scales**-2))
    scopes = [scopes[at] for at in np.flatnonzero(kept)]
    return TableStrategy(scopes, scopes, scales, rmse)


def _precision(workload: TableWorkload, scopes: list[Scope]) -> sparse.csc_array:
    """M: summing a table down to a subset multiplies its variance by the cells that merge."""
    row_of = {part: row for row, part in enumerate(workload.demand)}
    rows = [[row_of[part] for part in subsets_among(scope, row_of)] for scope in scopes]
    starts, flat = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    inner, outer = (np.array([*map(workload.cells, some)]) for some in (row_of, scopes))
    values = inner[flat] / np.repeat(outer, np.diff(starts))
    return sparse.csc_array((values, flat, starts), shape=(len(row_of), len(scopes)))


def _on_grid(scales: Floats) -> Floats:
    return SCALE_RATIO ** np.round(np.log(scales) / math.log(SCALE_RATIO))


def covers(workload: TableWorkload) -> Iterator[list[Scope]]:
    """Lists of tables, each of which determines every wanted one."""
    sizes = workload.schema.sizes
    wanted = list(dict.fromkeys(varying(sizes, table) for table in workload.weights))
    yield wanted
    whole = varying(sizes, range(len(sizes)))
    if workload.cells(whole) <= MAX_BLOCK_CELLS:
        yield [whole]
    if len(workload.largest) > 1:
        for power in GROWTH_COSTS:
            blocks = _Packing(workload, power).blocks()
            if sum(map(workload.cells, blocks)) <= MAX_CELLS:
                yield blocks


class _Packing:
    def __init__(self, workload: TableWorkload, power: float) -> None:
        self.tables = sorted(workload.largest, key=workload.cells, reverse=True)
        self.power, self.sizes = power, np.array(workload.schema.sizes, float)
        self.worth = np.cbrt([workload.cells(table) for table in self.tables])
        self.orders = np.array([len(table) for table in self.tables])
        self.sums = np.array([sum(table) for table in self.tables])
        holding: list[list[int]] = [[] for _ in self.sizes]
        for at, table in enumerate(self.tables):
            for column in table:
                holding[column].append(at)
        self.holding = [np.array(tables, np.int64) for tables in holding]
        self.waiting = np.ones(len(self.tables), np.bool_)

    def blocks(self) -> list[Scope]:
        return [self._grow(table) for at, table in enumerate(self.tables) if self.waiting[at]]

    def _grow(self, seed: Scope) -> Scope:
        # When one column of a table is missing, the sum of its missing columns names it.
        missing, absent = self.orders.copy(), self.sums.copy()
        # The number and the worth of the tables that each column would complete.
        offers, served = np.zeros((2, len(self.sizes))), np.zeros(2)

        def offer(tables: np.ndarray) -> None:
            offers[0] += np.bincount(absent[tables], minlength=len(self.sizes))
            offers[1] += np.bincount(absent[tables], self.worth[tables], len(self.sizes))

        offer(np.flatnonzero((missing == 1) & self.waiting))
        block: list[int] = []
        while True:
            if len(block) < len(seed):
                column = seed[len(block)]
            else:
                count, worth = served[:, None] + offers
                value = worth / (np.cbrt(count) * self.sizes**self.power)
                value[self.sizes * self.sizes[block].prod() > MAX_BLOCK_CELLS] = 0
                column = int(value.argmax())
                if not offers[0, column] or value[column] <= served[1] / np.cbrt(served[0]):
                    return tuple(sorted(block))
            block.append(column)
            served += offers[:, column]
            offers[:, column] = 0
            tables = self.holding[column][self.waiting[self.holding[column]]]
            missing[tables] -= 1
            absent[tables] -= column
            self.waiting[tables[missing[tables] == 0]] = False
            offer(tables[missing[tables] == 1])
