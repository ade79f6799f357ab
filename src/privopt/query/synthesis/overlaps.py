"""Making noisy tables agree on the margins that they share."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.query.synthesis.variables import Variable, places_in
from privopt.query.tables.workload import subsets


class Overlaps:
    """Each margin that two tables have in common, with all the tables that determine it."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables, self._cells = variables, 0
        # By set of columns: each table's variables in those columns, its scope and its first cell.
        self._holders: dict[Scope, list[tuple[Scope, Scope, int]]] = defaultdict(list)
        # By margin: its tables' spans, and the place of each of their cells in it.
        self._margins: dict[Scope, tuple[Ints, Labels]] = {}

    def add(self, scope: Scope, cells: int) -> None:
        """A new table, whose cells stand after those of the others."""
        for part in subsets(scope)[1:]:
            holders = self._holders[tuple(self._variables[at].column for at in part)]
            holders.append((part, scope, self._cells))
            for margin in {_coarser(one[0], other[0]) for one, other in combinations(holders, 2)}:
                if _coarser(part, margin) == margin:
                    tables = {
                        start: places_in(self._variables, axes, margin)
                        for held, axes, start in holders
                        if _coarser(held, margin) == margin
                    }
                    spans = [(start, start + len(places)) for start, places in tables.items()]
                    self._margins[margin] = np.array(spans), np.concatenate([*tables.values()])
        self._cells += cells

    def reconcile(self, counts: Floats, variances: Floats) -> None:
        """Change the counts by weighted least squares, to agree on one margin after another."""
        for margin in sorted(self._margins, key=len, reverse=True):
            _agree(counts, variances, *self._margins[margin])


def _coarser(one: Scope, other: Scope) -> Scope:
    """Of two variables of a column, the later is the coarser."""
    return tuple(map(max, one, other))


@kernel
def _agree(counts: Floats, variances: Floats, spans: Ints, places: Labels) -> None:
    """Move each table's margin to the mean of them all, weighted by precision."""
    size = places[-1] + 1
    sums, doubts = np.zeros((len(spans), size)), np.zeros((len(spans), size))
    at = 0
    for table in range(len(spans)):
        for cell in range(spans[table, 0], spans[table, 1]):
            sums[table, places[at]] += counts[cell]
            doubts[table, places[at]] += variances[cell]
            at += 1
    for place in range(size):
        total = precision = 0.0
        for table in range(len(spans)):
            total += sums[table, place] / doubts[table, place]
            precision += 1 / doubts[table, place]
        for table in range(len(spans)):
            sums[table, place] = (total / precision - sums[table, place]) / doubts[table, place]
    at = 0
    for table in range(len(spans)):
        for cell in range(spans[table, 0], spans[table, 1]):
            counts[cell] += variances[cell] * sums[table, places[at]]
            at += 1
