"""The exact tables behind a synthetic one, and the scores by which they are chosen.

Neighbours differ by one person, who moves any table by at most UNIT in L1 and L2: that is the
sensitivity of a measurement. A candidate's score is the largest of one or two L1 distances, in
integers, from its exact table to a public one, each less a public penalty. So one person moves it
by at most UNIT. Divided by GRAIN, rounded down and multiplied by a whole weight w, it moves by at
most w·UNIT/GRAIN. With w ≤ 192, 64 bits hold the scores of 2³⁵ people.
"""

from collections.abc import Sequence

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.session import Session
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Flags, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed
from privopt.query.synthesis.variables import Variable

# A table whose people are in few cells has its penalty for noise divided by this.
SPARSE_RELIEF = 4
# This divides UNIT. Such coarse scores keep the least budget's noise within the samplers' range.
GRAIN = 2**12


class ExactTables:
    """Tables of variables, from one pass. `axes` has each one's scope, padded with -1."""

    def __init__(
        self, session: Session, variables: Sequence[Variable], scopes: list[Scope]
    ) -> None:
        self._tables = _VariableTables(variables, scopes)
        self._counts = unsealed(session.total(self._tables))
        self._scores = np.zeros(len(scopes), np.int64)
        self.axes = self._tables.axes

    def table(self, at: int) -> Exact:
        return Exact.proved(self._tables.table(self._counts, at).ravel(), l1=UNIT)

    def compare(
        self, options: Ints, drawn: Ints, starts: Ints, by_count: Ints, drowned: Flags
    ) -> None:
        """Score these tables against public ones, and those that are `drowned` only as sparse."""
        require((np.diff(starts) == np.diff(self._tables.starts)[options]).all(), "equal sizes")
        dense, sparse = _scores(self._counts, self._tables.starts[options], drawn, starts, by_count)
        self._scores[options] = np.where(drowned, sparse, np.maximum(dense, sparse))

    def scores(self, options: Ints, weights: Ints) -> Exact:
        most = int(np.abs(weights).max()) * (UNIT // GRAIN)
        return Exact.proved(self._scores[options] // GRAIN * weights, linf=most)


class _VariableTables(Tables):
    """A row's cell in each table follows from that row alone."""

    def __init__(self, variables: Sequence[Variable], scopes: list[Scope]) -> None:
        super().__init__([each.size for each in variables], scopes)
        self._variables = variables

    def add(self, chunk: Chunk, totals: Ints) -> None:
        codes = chunk.columns.astype(np.int32, copy=False)
        self.add_codes(values_of(self._variables, codes), chunk.weights, totals)


def values_of(variables: Sequence[Variable], codes: Sequence[Ints] | Labels) -> Labels:
    values = np.empty((len(variables), len(codes[0])), np.int32)
    for row, each in zip(values, variables, strict=True):
        row[:] = each.groups.take(codes[each.column])
    return values


@kernel
def _scores(exact: Ints, firsts: Ints, drawn: Ints, starts: Ints, by_count: Ints) -> Ints:
    """Each table's score as a dense one, and as a sparse one.

    `by_count` gives a cell's guess, margin and error from the number of rows `drawn` in it.
    """
    scores = np.empty((2, len(firsts)), np.int64)
    for table in range(len(firsts)):
        distance = excess = penalty = 0
        counts, cells = drawn[starts[table] : starts[table + 1]], exact[firsts[table] :]
        for cell in range(len(counts)):
            count = np.uint32(counts[cell])
            gap, margin = cells[cell] - by_count[count, 0], by_count[count, 1]
            distance += abs(gap)
            # If the people are in few cells, the others have little error to leave. This is twice
            # the people by whom cells exceed the model and the noise, as the totals nearly agree.
            excess += abs(gap - margin) - margin
            penalty += by_count[count, 2]
        scores[0, table], scores[1, table] = distance - penalty, excess - penalty // SPARSE_RELIEF
    return scores
