"""Fitting a distribution to noisy tables. It sees nothing else of the data.

The tables y are first made to agree by least squares. The fit is the distribution of greatest
entropy that nearly matches them: it minimises N·log Z(θ) - θ·y + Σ λθ²/2, which is smooth and
convex, and at whose minimum each cell has y - Nμ = λθ. If θ had a Gaussian prior of variance τ², a
cell of about m people measured with noise σ would have λ = σ² / (τ²m) at the posterior's mode. So
large cells follow their measurements, and those lost in the noise follow the rest of the model.

The minimum is found one block of θ at a time, with each cell's *target* y - λθ kept in step:

- One table's part, which is proportional fitting: its counts Nμ and its targets meet.
- Changes that cancel among the tables that share a margin. They leave μ alone, so only λ curves
  them, and other steps would take very long to make them. The best makes the targets agree on that
  margin. These parts of θ can be vast, and are left out of the potentials.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.numerics.compiling import kernel
from privopt.query.synthesis.junction import JunctionTree
from privopt.query.synthesis.variables import Variable, places_in, spans_of
from privopt.query.tables.workload import subsets

PRIOR_VARIANCE = 3.0
# No cell is taken to be smaller than this many deviations.
SMALLEST_CELL = 2.0
# Passes over the shared margins, which bring the tables close to their least-squares agreement.
AGREEMENTS = 3
# A fit stops when a typical cell is within this many deviations of its target.
TOLERANCE = 0.02


@dataclass
class Measurement:
    """Noisy counts and their fit so far. `pulls` is all of θ, with the parts that cancel."""

    counts: Floats
    deviation: float
    potentials: Floats = field(init=False)
    pulls: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.potentials, self.pulls = np.zeros((2, len(self.counts)))


class GraphicalModel:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.measurements: dict[Scope, Measurement] = {}
        self._overlaps = Overlaps(variables)
        self._tree: JunctionTree | None = None

    @property
    def tree(self) -> JunctionTree:
        self._tree = self._tree or JunctionTree(self.variables, list(self.measurements))
        return self._tree

    @property
    def potentials(self) -> Floats:
        return np.concatenate([each.potentials for each in self.measurements.values()])

    @property
    def people(self) -> float:
        """The tables' totals, weighted by their precision. At least 1."""
        tables = self.measurements.values()
        weights = [1 / (len(each.counts) * each.deviation**2) for each in tables]
        return max(float(np.average([each.counts.sum() for each in tables], weights=weights)), 1.0)

    def add(self, scope: Scope, new: Measurement) -> None:
        """A table that is measured again is averaged with what was known of it."""
        if old := self.measurements.get(scope):
            precisions = [old.deviation**-2, new.deviation**-2]
            old.counts = np.average([old.counts, new.counts], axis=0, weights=precisions)
            old.deviation = sum(precisions) ** -0.5
        else:
            self.measurements[scope], self._tree = new, None
            self._overlaps.add(scope, len(new.counts))

    def fit(self, sweeps: int) -> None:
        """Improve the potentials, from the last ones."""
        tables, people = list(self.measurements.values()), self.people
        # The model's total is fixed, so each table is moved to it by least squares.
        counts = np.concatenate(
            [each.counts + (people - each.counts.sum()) / len(each.counts) for each in tables]
        )
        noise = np.concatenate([np.full(len(each.counts), each.deviation) for each in tables])
        for _ in range(AGREEMENTS):
            self._overlaps.reconcile(counts, noise**2)
        penalty = noise**2 / (PRIOR_VARIANCE * np.maximum(counts, SMALLEST_CELL * noise))
        targets = counts - penalty * np.concatenate([each.pulls for each in tables])
        potentials, found = self.potentials, np.empty(len(counts))

        def ratios(span: slice, chances: Floats) -> Floats:
            found[span] = chances
            return _meet(chances, people, targets[span], penalty[span], potentials[span])

        steps = self.tree.sweeps(potentials, ratios)
        for _ in range(sweeps):
            self._overlaps.reconcile(targets, penalty)
            next(steps)
            if np.mean(((people * found - targets) / noise) ** 2) <= TOLERANCE**2:
                break
        pulls = (counts - targets) / penalty
        for each, span in zip(tables, spans_of(self.variables, self.measurements), strict=True):
            each.potentials, each.pulls = potentials[span], pulls[span]

    def sample(self, rows: int, rng: np.random.Generator) -> Labels:
        return self.tree.sample(self.potentials, rows, rng)


@kernel
def _meet(
    chances: Floats, people: float, targets: Floats, penalty: Floats, potentials: Floats
) -> Floats:
    """Move one table's potentials until its counts near its targets, and give the counts' ratios.

    Each cell solves count·exp(δ) = target - λδ, by Newton's steps cut short so as not to overshoot.
    """
    total = wanted = slack = 0.0
    for at in range(len(chances)):
        total += chances[at]
        wanted += targets[at]
        slack += penalty[at]
    # A constant added to θ leaves μ alone, and brings the targets to the right total.
    level = (wanted - people) / slack
    ratios = np.empty(len(chances))
    for at in range(len(chances)):
        target, count, ratio = targets[at] - level * penalty[at], people * chances[at] / total, 1.0
        for _ in range(30):
            step = (target - count * ratio) / (count * ratio + penalty[at])
            factor = 1 + step if step > 0 else 1 / (1 - step)
            move = math.log(factor)
            ratio, target = ratio * factor, target - penalty[at] * move
            potentials[at] += move
            if abs(step) < 0.3:
                break
        targets[at], ratios[at] = target, ratio / total
    return ratios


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
    sums, noises = np.zeros((len(spans), size)), np.zeros((len(spans), size))
    at = 0
    for table in range(len(spans)):
        for cell in range(spans[table, 0], spans[table, 1]):
            sums[table, places[at]] += counts[cell]
            noises[table, places[at]] += variances[cell]
            at += 1
    for place in range(size):
        total = precision = 0.0
        for table in range(len(spans)):
            total += sums[table, place] / noises[table, place]
            precision += 1 / noises[table, place]
        for table in range(len(spans)):
            sums[table, place] = (total / precision - sums[table, place]) / noises[table, place]
    at = 0
    for table in range(len(spans)):
        for cell in range(spans[table, 0], spans[table, 1]):
            counts[cell] += variances[cell] * sums[table, places[at]]
            at += 1
