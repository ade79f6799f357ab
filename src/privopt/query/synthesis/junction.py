"""Exact inference and sampling in a product of small tables, through a junction tree.

Variables are listed by column, from fine to coarse, and each is joined to the next of its column.
A clique has one axis for each of its columns, at the finest detail that it holds.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from privopt.arrays import Flags, Floats, Ints, Labels, kernel
from privopt.query.synthesis.draws import draw_evenly, sorted_by
from privopt.query.synthesis.variables import Variable, finest
from privopt.query.tables.workload import Scope


class Graph:
    """Joins the variables that share a table."""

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
        self._joined[np.ix_(scope, scope)] = True

    def cells(self, scope: Scope = ()) -> float:
        """The cells in all cliques, if this scope were joined too."""
        joined = self._joined.copy()
        for one, other in combinations(scope, 2):
            joined[one, other] = joined[other, one] = True
        return _eliminate(joined, self._columns, self._sizes)[1]

    def cliques(self) -> list[tuple[set[int], int | None]]:
        """The largest cliques, each after its parent and with its parent's position."""
        joined = self._joined.copy()
        order = _eliminate(joined, self._columns, self._sizes)[0].tolist()
        rank = np.argsort(order)
        cliques: list[tuple[set[int], int | None]] = []
        homes: dict[int, int] = {}
        for variable in reversed(order):
            later = {at for at in np.flatnonzero(joined[variable]).tolist() if at in homes}
            parent = homes[min(later, key=rank.__getitem__)] if later else None
            if parent is not None and cliques[parent][0] == later:
                cliques[parent][0].add(variable)
                homes[variable] = parent
            else:
                homes[variable] = len(cliques)
                cliques.append((later | {variable}, parent))
        return cliques


@dataclass(frozen=True)
class _Clique:
    """`own` and `above` place its cells, and its parent's, in the table of what they share."""

    axes: Scope
    parent: int | None
    shared: Scope
    n_shared: int
    own: Labels
    above: Labels
    tables: list[tuple[slice, Labels]]


class JunctionTree:
    """Distributions proportional to exp(Σ potentials), which are given end to end by scope."""

    def __init__(self, variables: Sequence[Variable], scopes: Sequence[Scope]) -> None:
        self._variables = variables
        self._cliques: list[_Clique] = []
        cliques = Graph(variables, scopes).cliques()
        for members, parent in cliques:
            axes = finest(variables, members)
            shared = () if parent is None else finest(variables, members & cliques[parent][0])
            above = self._places(() if parent is None else self._cliques[parent].axes, shared)
            size, own = math.prod(self._shape(shared)), self._places(axes, shared)
            self._cliques.append(_Clique(axes, parent, shared, size, own, above, []))
        start = 0
        for scope in scopes:
            homes = (self._cliques[at] for at, each in enumerate(cliques) if each[0] >= set(scope))
            home = min(homes, key=lambda clique: len(clique.own))
            span = slice(start, start := start + math.prod(self._shape(scope)))
            home.tables.append((span, self._places(home.axes, scope)))

    def marginals(self, potentials: Floats) -> Floats:
        """Each scope's table of probabilities, end to end."""
        beliefs = self._conditionals(potentials)
        tables = np.zeros_like(potentials)
        for clique, belief in zip(self._cliques, beliefs, strict=True):
            if clique.parent is not None:
                shared = np.zeros(clique.n_shared)
                _scatter(beliefs[clique.parent], clique.above, shared)
                _scale(belief, clique.own, shared)
            for span, places in clique.tables:
                _scatter(belief, places, tables[span])
        return tables

    def sample(self, potentials: Floats, rows: int, rng: np.random.Generator) -> Labels:
        """(d, rows) codes. Each row follows the model, and together they match it closely."""
        variables = self._variables
        codes = np.zeros((variables[-1].column + 1, rows), np.int32)
        # Rows that are alike so far stand together, so that they get evenly spread draws.
        order = np.arange(rows)
        detail = [0] * len(codes)
        for clique, chances in zip(self._cliques, self._conditionals(potentials), strict=True):
            given = np.zeros(rows, np.int64)
            for each in (variables[at] for at in clique.shared):
                given = given * each.size + each.groups[codes[each.column]]
            order = sorted_by(given, order)
            cells = draw_evenly(chances, clique.own, given[order], rng)
            for at in clique.axes:
                each = variables[at]
                if each.size > detail[each.column]:
                    # A group's first code stands for it until a finer variable is drawn.
                    first = each.first_codes[self._places(clique.axes, (at,))]
                    codes[each.column, order], detail[each.column] = first[cells], each.size
            order = order[sorted_by(cells, np.arange(rows))]
        return codes[:, rng.permutation(rows)]

    def _conditionals(self, potentials: Floats) -> list[Floats]:
        """Each clique's chances given what its parent shares."""
        logs = [np.zeros(len(clique.own)) for clique in self._cliques]
        for clique, belief in zip(reversed(self._cliques), reversed(logs), strict=True):
            for span, places in clique.tables:
                _gather(belief, places, potentials[span])
            belief -= belief.max()
            # The floor keeps every sum positive, and the arithmetic clear of slow subnormals.
            np.exp(np.maximum(belief, -300, out=belief), out=belief)
            sums = np.zeros(clique.n_shared)
            _scatter(belief, clique.own, sums)
            _scale(belief, clique.own, 1 / sums)
            if clique.parent is not None:
                _gather(logs[clique.parent], clique.above, np.log(sums))
        return logs

    def _shape(self, scope: Scope) -> list[int]:
        return [self._variables[at].size for at in scope]

    def _places(self, axes: Scope, scope: Scope) -> Labels:
        """For each cell of a clique, its cell in the table of a scope that the clique holds."""
        held = [self._variables[at] for at in axes]
        places = np.zeros([1] * len(axes), np.int64)
        for each in (self._variables[at] for at in scope):
            axis = [other.column for other in held].index(each.column)
            values = each.given(held[axis]).reshape(-1, *[1] * (len(axes) - axis - 1))
            places = places * each.size + values
        return np.broadcast_to(places, self._shape(axes)).astype(np.int32, order="C").ravel()


@kernel
def _gather(cells: Floats, places: Labels, table: Floats) -> None:
    """cells += table[places]"""
    for at in range(len(cells)):
        cells[at] += table[np.uint32(places[at])]


@kernel
def _scale(cells: Floats, places: Labels, table: Floats) -> None:
    """cells *= table[places]"""
    for at in range(len(cells)):
        cells[at] *= table[np.uint32(places[at])]


@kernel
def _scatter(cells: Floats, places: Labels, table: Floats) -> None:
    """Add each cell to its place. Neighbours often share one, so far-apart cells take turns."""
    stride = len(cells) // 4
    for first in range(stride):
        for turn in range(4):
            at = np.uint32(first + turn * stride)
            table[np.uint32(places[at])] += cells[at]
    for last in range(4 * stride, len(cells)):
        table[np.uint32(places[last])] += cells[last]


@kernel
def _eliminate(joined: Flags, columns: Ints, sizes: Floats) -> tuple[Ints, float]:
    """Take out the variable with the smallest clique, joining its neighbours, until none is left.

    Returns their order and the cells in the cliques. `joined` gains the new edges.
    """
    count = len(sizes)
    order, members = np.empty(count, np.int64), np.empty(count, np.int64)
    cells, left = np.empty(count), np.ones(count, np.bool_)
    for at in range(count):
        members[at] = at
    changed, total = count, 0.0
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
        total += cells[best]
        for other in range(count):
            if joined[best, other] and left[other]:
                members[changed] = other
                changed += 1
        for one in members[:changed]:
            for other in members[:changed]:
                joined[one, other] = True
    return order, total
