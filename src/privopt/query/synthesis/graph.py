"""Which variables share a table, and the cliques that exact inference needs for them.

Variables are listed by column, from fine to coarse, and each is joined to the next of its column.
A clique has one axis for each of its columns, at the finest detail that it holds.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np

from privopt.arrays import Flags, Floats, Ints, Labels, kernel
from privopt.query.synthesis.variables import Variable
from privopt.query.tables.workload import Scope


class Graph:
    def __init__(self, variables: Sequence[Variable], scopes: Iterable[Scope] = ()) -> None:
        self._columns = np.array([each.column for each in variables], np.int64)
        self._sizes = np.array([each.size for each in variables], float)
        self._joined = np.eye(len(variables), dtype=np.bool_)
        for pair in pairwise(range(len(variables))):
            if self._columns[pair[0]] == self._columns[pair[1]]:
                self.join(pair)
        for scope in scopes:
            self.join(scope)

    def join(self, scope: Scope) -> None:
        for one, other in combinations(scope, 2):
            self._joined[one, other] = self._joined[other, one] = True

    def cells(self, scope: Scope = ()) -> float:
        """The cells in all cliques, if this scope were joined too."""
        return float(self.cells_with_each(np.array([scope], np.int32))[0])

    def cells_with_each(self, scopes: Labels) -> Floats:
        """`cells` for each row of scopes, which are padded with -1."""
        return _eliminate(self._joined, scopes, self._columns, self._sizes)[0]

    def cliques(self) -> list[tuple[set[int], int | None]]:
        """The largest cliques, each after its parent and with its parent's position."""
        nothing = np.empty((1, 0), np.int32)
        _, order, joined = _eliminate(self._joined, nothing, self._columns, self._sizes)
        rank = np.argsort(order)
        cliques: list[tuple[set[int], int | None]] = []
        homes: dict[int, int] = {}
        for variable in reversed(order.tolist()):
            later = {at for at in np.flatnonzero(joined[variable]).tolist() if at in homes}
            parent = homes[min(later, key=rank.__getitem__)] if later else None
            if parent is not None and cliques[parent][0] == later:
                cliques[parent][0].add(variable)
                homes[variable] = parent
            else:
                homes[variable] = len(cliques)
                cliques.append((later | {variable}, parent))
        return cliques


@kernel
def _eliminate(
    graph: Flags, scopes: Labels, columns: Ints, sizes: Floats
) -> tuple[Floats, Ints, Flags]:
    """Take out the variable with the smallest clique, joining its neighbours, until none is left.

    Returns the cells in the cliques with each scope joined, and the last one's order and edges.
    """
    count = len(sizes)
    totals, cells = np.zeros(len(scopes)), np.empty(count)
    order, members = np.empty(count, np.int64), np.empty(count, np.int64)
    joined, left = graph.copy(), np.empty(count, np.bool_)
    for trial in range(len(scopes)):
        for one in range(count):
            members[one], left[one] = one, True
            for other in range(count):
                joined[one, other] = graph[one, other]
        for one in scopes[trial]:
            for other in scopes[trial]:
                if min(one, other) >= 0:
                    joined[one, other] = True
        changed = count
        for step in range(count):
            for one in members[:changed]:
                cells[one], column = 1.0, -1
                for other in range(count):
                    if joined[one, other] and left[other] and columns[other] != column:
                        cells[one] *= sizes[other]
                        column = columns[other]
            best = -1
            for one in range(count):
                if left[one] and (best < 0 or cells[one] < cells[best]):
                    best = one
            order[step], left[best], changed = best, False, 0
            totals[trial] += cells[best]
            for other in range(count):
                if joined[best, other] and left[other]:
                    members[changed] = other
                    changed += 1
            for one in members[:changed]:
                for other in members[:changed]:
                    joined[one, other] = True
    return totals, order, joined
