"""Fitting a distribution to noisy tables. It sees nothing else of the data.

The fit is the distribution of greatest entropy that nearly matches the tables: it minimises
N·log Z(θ) - θ·y + Σ λθ²/2, which is smooth and convex, and at whose minimum each cell has
y - Nμ = λθ. If θ had a Gaussian prior of variance τ², a cell of about m people measured with noise
σ would have λ = σ² / (τ²m) at the posterior's mode. So large cells follow their measurements, and
those lost in the noise follow the rest of the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from privopt.arrays import Floats, Labels
from privopt.data.schema import Schema
from privopt.query.synthesis.junction import JunctionTree
from privopt.query.synthesis.variables import Variable
from privopt.query.tables.workload import Scope

PRIOR_VARIANCE = 4.0
# No cell is taken to be smaller than this many deviations.
SMALLEST_CELL = 0.5
# A fit stops when it is within about this many deviations of the best one.
TOLERANCE = 0.02


@dataclass
class Measurement:
    """Noisy counts, and the counts that were expected before they were seen."""

    counts: Floats
    deviation: float
    expected: Floats
    potentials: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.potentials = np.zeros(len(self.counts))


class Model:
    def __init__(
        self,
        schema: Schema,
        variables: Sequence[Variable],
        measurements: dict[Scope, Measurement] | None = None,
    ) -> None:
        self.schema, self.variables, self.measurements = schema, variables, measurements or {}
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

    def fit(self, iterations: int) -> None:
        """Improve the potentials by proximal gradient steps with momentum, from the last ones."""
        tables, people = list(self.measurements.values()), self.people
        lengths = [len(each.counts) for each in tables]
        # The model's total is fixed, so each table is moved to it by least squares.
        counts = np.concatenate(
            [each.counts + (people - each.counts.sum()) / len(each.counts) for each in tables]
        )
        noise = np.repeat([each.deviation for each in tables], lengths)
        expected = np.concatenate([each.expected for each in tables])
        sizes = np.maximum(np.maximum(counts, expected), SMALLEST_CELL * noise)
        penalty = noise**2 / (PRIOR_VARIANCE * sizes)
        # Small cells have little curvature, so they take longer steps.
        pace = (noise.min() / noise) ** 2 / np.sqrt(people * np.maximum(sizes, 1))

        def assess(potentials: Floats) -> tuple[Floats, float]:
            """The errors, and the gradient's length, which any short enough step reduces."""
            errors = people * self.tree.marginals(potentials) - counts
            return errors, pace @ (errors + penalty * potentials) ** 2

        current = previous = self.potentials
        errors, slope = assess(current)
        step, streak, settled = 1.0, 0, pace @ (TOLERANCE * noise) ** 2
        for _ in range(iterations):
            if slope <= settled:
                break
            trial = current + streak / (streak + 3) * (current - previous) - step * pace * errors
            trial /= 1 + step * pace * penalty
            trial_errors, trial_slope = assess(trial)
            if trial_slope < slope:
                previous, current, errors, slope = current, trial, trial_errors, trial_slope
                step, streak = step * 1.05, streak + 1
            else:
                step, streak = step * (0.8 if streak else 0.5), 0
        for each, potentials in zip(
            tables, np.split(current, np.cumsum(lengths)[:-1]), strict=True
        ):
            each.potentials = potentials

    def sample(self, rows: int, rng: np.random.Generator) -> Labels:
        return self.tree.sample(self.potentials, rows, rng)
