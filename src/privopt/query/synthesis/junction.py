"""Proportional fitting and sampling in a product of small tables, through a junction tree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Labels
from privopt.numerics.compiling import kernel
from privopt.query.synthesis.draws import draw_evenly
from privopt.query.synthesis.graph import Graph
from privopt.query.synthesis.variables import Variable, finest, places_in, spans_of
from privopt.query.tables.workload import cells_of

# Added to sums of chances, so that one may be divided by another.
TINY = 1e-200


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
        cliques = Graph(variables, scopes).cliques()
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
