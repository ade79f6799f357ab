"""Larger tables that each stand in for several wanted ones, for Laplace noise.

Tables share ε by addition, so a few large ones can beat many small ones. Measured apart, tables
whose errors at ε=1 would be e₁, e₂, ... have the total error (Σ ∛e)³ at best. A block of n cells
that serves t tables has e = tn, and it grows while that lowers its cost for what it serves.
"""

from collections.abc import Iterator

import numpy as np

from privopt.query.tables.workload import MAX_CELLS, Scope, Workload, varying

MAX_BLOCK_CELLS = 2**18
# The power of a block's cells in its cost. Overlapping blocks are pooled, which favours larger
# ones than the cube root would give.
GROWTH_COSTS = (1 / 3, 1 / 4, 1 / 6)


def covers(workload: Workload) -> Iterator[list[Scope]]:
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
    def __init__(self, workload: Workload, power: float) -> None:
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
