"""Choosing tables privately and measuring them.

Neighbours differ by one person, who moves any table by at most UNIT in L1 and L2: that is the
sensitivity of a measurement. A candidate's score is the larger of two L1 distances, in integers,
from its exact table to a public one, each less a public penalty, times its number of columns w. So
one person moves it by at most w·UNIT, and 64 bits hold the scores of 2³⁵ people. The candidates,
the public tables, the penalties and the shares all follow from earlier noisy answers.
"""

import math
from collections.abc import Sequence

import numpy as np

from privopt.arrays import Flags
from privopt.data.opening import Run
from privopt.privacy.meter import UNIT
from privopt.query.synthesis.candidates import candidates
from privopt.query.synthesis.model import Measurement, Model
from privopt.query.synthesis.variables import Coder, values_of
from privopt.query.tables.counting import Tables
from privopt.query.tables.workload import Scope

# The part of each round's budget that chooses its table.
CHOICE_SHARE = 0.15
# The model's own tables are estimated from its rows: enough to be about as precise as the noise.
SAMPLE_ROWS = (2**14, 2**17)
# A table whose people are in few cells has its penalty for noise divided by this.
SPARSE_RELIEF = 4


class Search:
    """Holds the candidates' exact tables, from one pass. They leave it only through the meter."""

    def __init__(self, run: Run, model: Model, sets: Sequence[Scope], rounds: int) -> None:
        """What is left of the budget is for this many `rounds`, which may end in another search."""
        meter = self._meter = run.meter
        self._model, self._rounds = model, rounds
        self._noise = meter.deviation((1 - CHOICE_SHARE) * meter.remaining / rounds)
        variables, signal = model.variables, model.people / self._noise
        self._rows = int(np.clip(signal**2 / 32, *SAMPLE_ROWS))
        self.scopes = candidates(variables, sets, signal)
        sizes = [each.size for each in variables]
        self._tables = Tables(sizes, self.scopes, Coder(model.schema, variables))
        self._exact = run.source.total(self._tables)
        self._orders = np.array([len(scope) for scope in self.scopes])
        # Each candidate's columns, padded with -1.
        self.columns = np.array([each.column for each in variables] + [-1])[self._tables.axes]

    def compare(self) -> None:
        """Score each candidate by the model's error on it, less what would stay if measured."""
        model, tables, starts = self._model, self._tables, self._tables.starts[:-1]
        values = values_of(model.variables, model.sample(self._rows, self._meter.public_rng))
        per_row = model.people / self._rows
        guess = np.zeros(tables.shape, np.int64)
        tables.add_codes(values, np.full(self._rows, round(per_row * UNIT)), guess)
        self._expected = guess / UNIT
        # Even draws have about half the variance of independent ones.
        noise = np.sqrt(self._noise**2 + per_row * self._expected / 2)
        # The fit shrinks a small cell toward the model, so its error stays below its size.
        errors = np.minimum(math.sqrt(2 / math.pi) * noise, self._expected / 2)
        penalty = np.rint(np.add.reduceat(errors, starts) * UNIT).astype(np.int64)
        distance = np.add.reduceat(np.abs(self._exact - guess), starts)
        # If the people are in few cells, the others have little error to leave. This is twice the
        # people by whom cells exceed the model and the noise, as the two totals nearly agree.
        margin = np.rint(noise * UNIT).astype(np.int64)
        excess = np.add.reduceat(np.abs(self._exact - guess - margin) - margin, starts)
        self._scores = np.maximum(distance - penalty, excess - penalty // SPARSE_RELIEF)
        self._scores *= self._orders

    def choose(self, allowed: Flags) -> int:
        """Begin a round."""
        self._share = self._meter.remaining / self._rounds
        self._rounds -= 1
        options = np.flatnonzero(allowed)
        at = self._meter.select(
            "choosing tables",
            self._scores[options],
            sensitivity=int(self._orders[options].max()) * UNIT,
            share=CHOICE_SHARE * self._share,
        )
        return int(options[at])

    def measure(self, chosen: int) -> None:
        """End a round. If it is skipped, later rounds get its share."""
        noisy = self._meter.noisy(
            "the chosen tables",
            self._tables.table(self._exact, chosen).ravel(),
            sensitivity=UNIT,
            share=(1 - CHOICE_SHARE) * self._share if self._rounds else self._meter.remaining,
        )
        expected = self._tables.table(self._expected, chosen).flatten()
        self._model.add(self.scopes[chosen], Measurement(noisy.values, noisy.deviation, expected))
