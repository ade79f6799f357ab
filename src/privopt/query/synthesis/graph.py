"""Which variables share a table, and the cliques that exact inference needs for them.

Variables are listed by column, from fine to coarse, and each is joined to the next of its column.
A clique has one axis for each of its columns, at the finest detail that it holds.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.query.synthesis.variables import Variable

# Sets of variables are held as words of this many bits, which stay positive.
BITS = 63
# Their powers of 2 all differ modulo 67, so the remainder gives a bit's position.
POSITIONS = np.zeros(67, np.int64)
POSITIONS[2 ** np.arange(BITS) % 67] = np.arange(BITS)
# A clique with more cells is counted as this. No model could hold it.
VAST = 2.0**40


class Graph:
    def __init__(self, variables: Sequence[Variable], scopes: Iterable[Scope] = ()) -> None:
        self._columns = np.array([each.column for each in variables], np.int64)
        self._sizes = np.array([each.size for each in variables], float)
        self._joined = np.zeros((len(variables), len(variables) // BITS + 1), np.int64)
        for at in range(len(variables)):
            self.join((at,))
        for pair in pairwise(range(len(variables))):
            if self._columns[pair[0]] == self._columns[pair[1]]:
                self.join(pair)
        for scope in scopes:
            self.join(scope)

    def join(self, scope: Scope) -> None:
        for one, other in product(scope, repeat=2):
            self._joined[one, other // BITS] |= 1 << other % BITS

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
        rank, every = np.argsort(order), np.arange(len(order))
        cliques: list[tuple[set[int], int | None]] = []
        homes: dict[int, int] = {}
        for variable in reversed(order.tolist()):
            beside = np.flatnonzero(joined[variable, every // BITS] >> every % BITS & 1)
            later = {at for at in beside.tolist() if at in homes}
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
    graph: Ints, scopes: Labels, columns: Ints, sizes: Floats
) -> tuple[Floats, Ints, Ints]:
    """Take out the variable with the smallest clique, joining its neighbours, until none is left.

    Returns the cells in the cliques with each scope joined, and the last one's order and edges.
    """
    count, words = graph.shape
    totals, order = np.empty(len(scopes)), np.empty(count, np.int64)
    joined, left = np.empty((count, words), np.int64), np.empty(words, np.int64)
    # A key holds a variable's cells and then its position, so that a plain minimum finds the best.
    keys, changed = np.empty(count, np.int64), np.empty(count, np.int64)
    for trial in range(len(scopes)):
        for one in range(count):
            changed[one], left[one // BITS] = one, -1
            for word in range(words):
                joined[one, word] = graph[one, word]
        for one in scopes[trial]:
            for other in scopes[trial]:
                if one >= 0 and other >= 0:
                    joined[one, other // BITS] |= 1 << other % BITS
        totals[trial], n_changed = 0, count
        for step in range(count):
            for at in range(n_changed):
                one, cells, column = changed[at], 1.0, -1
                for word in range(words):
                    bits = joined[one, word] & left[word]
                    while bits:
                        other = word * BITS + POSITIONS[(bits & -bits) % 67]
                        cells *= sizes[other] if columns[other] != column else 1.0
                        column, bits = columns[other], bits & (bits - 1)
                keys[one] = int(min(cells, VAST)) * count + one
            least = 2**62
            for one in range(count):
                least = min(least, keys[one])
            best, n_changed = least % count, 0
            order[step], keys[best] = best, 2**62
            totals[trial] += least // count
            left[best // BITS] ^= 1 << best % BITS
            for word in range(words):
                bits = joined[best, word] & left[word]
                while bits:
                    changed[n_changed] = word * BITS + POSITIONS[(bits & -bits) % 67]
                    n_changed, bits = n_changed + 1, bits & (bits - 1)
            for at in range(n_changed):
                for word in range(words):
                    joined[changed[at], word] |= joined[best, word] & left[word]
    return totals, order, joined
