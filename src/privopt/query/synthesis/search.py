"""Choosing tables privately and measuring them.

The candidates, the public tables, the penalties, the weights and the shares all follow from earlier
noisy answers and public randomness. Each step takes a part of what remains, so a choice may be
made, and paid for, again.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from privopt.measure.session import Session
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.meter import UNIT
from privopt.query.synthesis.mechanism import ExactTables, values_of
from privopt.query.synthesis.model import GraphicalModel, Measurement
from privopt.query.synthesis.variables import Variable

# The part of each round's budget that chooses its table.
CHOICE_SHARE = 0.15
# The model's own tables are estimated from its rows: enough to be about as precise as the noise.
SAMPLE_ROWS = (2**14, 2**17)
# Where the average cell holds fewer deviations than this, only cells that stand out can be mended.
DROWNED_CELL = 0.5
# The triples that are compared at one time. Many are nearly as good as the best.
TRIPLES = 600
# A score's weight is a whole number of steps, of which this many make 1.
STEPS = 64
# Of each order. Every set may have one candidate and a pair two, and further ones fit within these.
MAX_CANDIDATES = 3000
MAX_CELLS = 2**21
# Cells in one table. Every pair of columns has a table as small as the first.
COARSEST, LARGEST = 25, 2**16
# Where not all can be listed, tables with this many deviations of people a cell come first.
TYPICAL_CELL = 4
# Where one column nearly determines another, the people are in about the root of a table's cells.
# If those would hold this many deviations each, the table may be this many times larger.
SPARSE_CELL, SPARSE_GROWTH = 8, 8


class TableSearch:
    """Rounds of choosing one of the candidates and measuring it."""

    def __init__(
        self, session: Session, model: GraphicalModel, sets: Sequence[Scope], rounds: int
    ) -> None:
        """What is left of the budget is for this many `rounds`, which may end in another search."""
        meter = self._meter = session.meter
        self._model, self._rounds = model, rounds
        self._noise = meter.deviation((1 - CHOICE_SHARE) * meter.remaining / rounds)
        variables, signal = model.variables, model.people / self._noise
        self._rows = int(np.clip(signal**2 / 32, *SAMPLE_ROWS))
        self.scopes = candidates(variables, sets, signal)
        self._sizes = [each.size for each in variables]
        self._exact = ExactTables(session, variables, self.scopes)
        self._orders = np.array([len(scope) for scope in self.scopes])
        # Each candidate's variables and columns, padded with -1.
        self.axes = self._exact.axes
        self.columns = np.array([each.column for each in variables] + [-1])[self.axes]

    def shortlist(self) -> Ints:
        """The columns and pairs, and some triples at random."""
        triples = self._meter.public_rng.permutation(np.flatnonzero(self._orders == 3))
        return np.append(np.flatnonzero(self._orders < 3), triples[:TRIPLES])

    def compare(self, options: Ints, progress: float) -> None:
        """Score these candidates by the model's error on them, less what would stay if measured."""
        # Early errors are large, so fewer rows show them.
        model, rows = self._model, int(self._rows * max(progress, 1 / 4))
        values = values_of(model.variables, model.sample(rows, self._meter.public_rng))
        tables = Tables(self._sizes, [self.scopes[at] for at in options])
        drawn = np.zeros(tables.shape, np.int64)
        tables.add_codes(values, np.ones(rows, np.int64), drawn)
        per_row = model.people / rows
        expected = per_row * np.arange(rows + 1)
        # Even draws have about half the variance of independent ones.
        noise = np.sqrt(self._noise**2 + per_row * expected / 2)
        # The fit shrinks a small cell toward the model, so its error stays below its size.
        errors = np.minimum(math.sqrt(2 / math.pi) * noise, expected / 2)
        by_count = np.rint(np.column_stack([expected, noise, errors]) * UNIT).astype(np.int64)
        drowned = model.people / np.diff(tables.starts) < DROWNED_CELL * self._noise
        self._exact.compare(options, drawn, tables.starts, by_count, drowned)

    def choose(self, weights: Floats | Flags) -> int:
        """Scores count by these weights, from 0 to 1, times their columns. 0 rules one out."""
        options = np.flatnonzero(weights)
        steps = np.ceil(STEPS * self._orders[options] * weights[options]).astype(np.int64)
        scores = self._exact.scores(options, steps)
        share = CHOICE_SHARE * self._meter.remaining / self._rounds
        return int(options[self._meter.select("choosing tables", scores, share=share)])

    def measure(self, chosen: int) -> None:
        """End a round, leaving each later one enough for a choice and as good a measurement."""
        self._rounds -= 1
        share = self._meter.remaining / (1 + self._rounds / (1 - CHOICE_SHARE))
        noisy = self._meter.noisy("the chosen tables", self._exact.table(chosen), share=share)
        self._model.add(self.scopes[chosen], Measurement(noisy.values, noisy.deviation))


def candidates(variables: Sequence[Variable], sets: Sequence[Scope], signal: float) -> list[Scope]:
    """Tables of these sets of columns, at the levels of detail that suit the noise.

    `signal` is the number of people, in deviations of one measurement.
    """
    sizes = [each.size for each in variables]
    levels: dict[int, list[int]] = {}
    for at, each in enumerate(variables):
        levels.setdefault(each.column, []).append(at)
    found: list[Scope] = []
    most = min(max((signal / SPARSE_CELL) ** 2, signal), SPARSE_GROWTH * signal)
    for order in sorted(set(map(len, sets))):
        peers = [columns for columns in sets if len(columns) == order]
        room, count = MAX_CELLS // len(peers), max(1, MAX_CANDIDATES // len(peers))
        limit = max(COARSEST, min(most, room, LARGEST))
        ideal = min(signal / TYPICAL_CELL, limit)
        for columns in peers:
            scopes = product(*(levels[column] for column in columns))
            shapes = product(*([sizes[at] for at in levels[column]] for column in columns))
            cells = dict(zip(scopes, map(math.prod, shapes), strict=True))
            fitting = [scope for scope in cells if cells[scope] <= limit]
            fitting.sort(key=lambda scope: abs(math.log(cells[scope] / ideal)))
            found += fitting[:count]
            # Grouping can hide all that one column's labels say of another's.
            if order == 2 and (full := next(iter(cells))) in fitting[count:]:
                found.append(full)
    return found


def triples_near(columns: Sequence[int], pairs: Iterable[Scope]) -> list[Scope]:
    """Where triples are too many to list: chains of two pairs, and then a pair with any column."""
    pairs = sorted(set(pairs))
    chains = ({*one, *other} for one, other in combinations(pairs, 2))
    others = ({*pair, column} for column in columns for pair in pairs)
    found = dict.fromkeys(tuple(sorted(some)) for some in (*chains, *others) if len(some) == 3)
    return list(found)[:MAX_CANDIDATES]
