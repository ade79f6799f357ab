"""Proportional fitting and sampling in a product of small tables, through a junction tree.

Variables are listed by column, from fine to coarse, and each is joined to the next of its column.
A clique has one axis for each of its columns, at the finest detail that it holds.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.query.synthesis.draws import draw_evenly
from privopt.query.synthesis.variables import Variable, finest, places_in, spans_of
from privopt.query.tables.workload import cells_of

# Sets of variables are held as words of this many bits, which stay positive.
BITS = 63
# Their powers of 2 all differ modulo 67, so the remainder gives a bit's position.
POSITIONS = np.zeros(67, np.int64)
POSITIONS[2 ** np.arange(BITS) % 67] = np.arange(BITS)
# A clique with more cells is counted as this. No model could hold it.
VAST = 2.0**40
# Added to sums of chances, so that one may be divided by another.
TINY = 1e-200


class MarkovGraph:
    """Which variables share a table, and the cliques that exact inference needs for them."""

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


@dataclass(frozen=True)
class _Clique:
    """`own` and `above` place its cells, and its parent's, in the table of what they share."""

    axes: Scope
    parent: int | None
    n_shared: int
    own: Labels
    above: Labels
    tables: list[tuple[slice, Labels]] = field(default_factory=list)
    children: list[int] = field(default_factory=list)


class JunctionTree:
    """Distributions proportional to exp(Σ potentials), which are given end to end by scope."""

    def __init__(self, variables: Sequence[Variable], scopes: Sequence[Scope]) -> None:
        self._variables, sizes = variables, [each.size for each in variables]
        self._cliques: list[_Clique] = []
        cliques = MarkovGraph(variables, scopes).cliques()
        for members, parent in cliques:
            axes = finest(variables, members)
            shared: Scope = ()
            above = np.zeros(1, np.int32)
            if parent is not None:
                shared = finest(variables, members & cliques[parent][0])
                above = places_in(variables, self._cliques[parent].axes, shared)
                self._cliques[parent].children.append(len(self._cliques))
            own = places_in(variables, axes, shared)
            self._cliques.append(_Clique(axes, parent, cells_of(sizes, shared), own, above))
        holders = [(members, self._cliques[at]) for at, (members, _) in enumerate(cliques)]
        holders.sort(key=lambda holder: len(holder[1].own))
        for scope, span in zip(scopes, spans_of(variables, scopes), strict=True):
            home = next(clique for members, clique in holders if members.issuperset(scope))
            home.tables.append((span, places_in(variables, home.axes, scope)))

    def sweeps(
        self, potentials: Floats, ratios: Callable[[slice, Floats], Floats]
    ) -> Iterator[None]:
        """Each step visits every table, and multiplies the distribution by `ratios` for its cells.

        These are asked for with the table's span, and its chances at that moment.
        """
        cliques, beliefs = self._cliques, self._conditionals(potentials)
        # The distribution is always the product of the beliefs over that of the messages.
        messages = [np.ones(clique.n_shared) for clique in cliques]
        while True:
            stack = [(at, True) for at, clique in enumerate(cliques) if clique.parent is None]
            while stack:
                at, entering = stack.pop()
                clique = cliques[at]
                if clique.parent is not None:
                    ends = (beliefs[clique.parent], clique.above), (beliefs[at], clique.own)
                    source, target = ends if entering else ends[::-1]
                    message = _sums(*source, clique.n_shared)
                    _scale(*target, message / messages[at])
                    messages[at] = message
                if entering:
                    for span, places in clique.tables:
                        chances = _sums(beliefs[at], places, span.stop - span.start)
                        _scale(beliefs[at], places, ratios(span, chances))
                    stack += [(at, False), *((child, True) for child in clique.children)]
            yield

    def sample(self, potentials: Floats, rows: int, rng: np.random.Generator) -> Labels:
        """(d, rows) codes. Each row follows the model, and together they match it closely."""
        variables = self._variables
        codes = np.zeros((variables[-1].column + 1, rows), np.int32)
        waiting = {at for at, each in enumerate(variables) if each.size == len(each.groups)}
        # Rows that are alike so far stand together in this, so that they get evenly spread draws.
        order = rng.permutation(rows).astype(np.int32)
        # The rows' cells in each clique's parent, until the clique is drawn.
        above: dict[int, Labels] = {}
        for at, chances in enumerate(self._conditionals(potentials)):
            clique = self._cliques[at]
            given = clique.above.take(above.pop(at)) if at in above else np.zeros(rows, np.int32)
            cells, order = draw_evenly(chances, clique.own, given, order, rng)
            above |= dict.fromkeys(clique.children, cells)
            for axis in waiting.intersection(clique.axes):
                places = places_in(variables, clique.axes, (axis,))
                codes[variables[axis].column] = places.take(cells)
            waiting.difference_update(clique.axes)
        return codes

    def _conditionals(self, potentials: Floats) -> list[Floats]:
        """Each clique's chances given what its parent shares."""
        logs = [np.zeros(len(clique.own)) for clique in self._cliques]
        for clique, belief in zip(reversed(self._cliques), reversed(logs), strict=True):
            for span, places in clique.tables:
                _gather(belief, places, potentials[span])
            peaks = np.full(clique.n_shared, -np.inf)
            np.maximum.at(peaks, clique.own, belief)
            _gather(belief, clique.own, -peaks)
            # The floor keeps the arithmetic clear of slow subnormals.
            np.exp(np.maximum(belief, -100, out=belief), out=belief)
            sums = _sums(belief, clique.own, clique.n_shared)
            _scale(belief, clique.own, 1 / sums)
            if clique.parent is not None:
                _gather(logs[clique.parent], clique.above, np.log(sums) + peaks)
        return logs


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
def _sums(cells: Floats, places: Labels, size: int) -> Floats:
    """Add up the cells by place. Neighbours often share one, so far-apart cells take turns."""
    table, stride = np.full(size, TINY), len(cells) // 4
    for first in range(stride):
        for turn in range(4):
            at = np.uint32(first + turn * stride)
            table[np.uint32(places[at])] += cells[at]
    for last in range(4 * stride, len(cells)):
        table[np.uint32(places[last])] += cells[last]
    return table
