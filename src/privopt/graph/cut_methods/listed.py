"""Multiplicative weights for a list of cuts that is given beforehand.

A short list is measured whole. From a long one, each round selects a badly answered cut and
measures it, and a last step measures the largest error that is left.

The weights lie on a public sample of the pairs, so that a large graph needs no n² memory.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from privopt.graph.cut_methods.mechanism import CutWeights
from privopt.graph.cut_methods.result import EdgeList, Job
from privopt.graph.mechanism import EDGE
from privopt.numerics.arrays import Bytes, Flags, Floats, Ints, Singles
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS, Estimate, multiplier
from privopt.numerics.multiplicative_weights import Weights, normalised
from privopt.privacy.meter import Meter

MAX_CUTS, MAX_CELLS = 5000, 2**28
# The table of which cut crosses which pair has at most this many cells.
TABLE_CELLS, MAX_PAIRS = 2**25, 2**17
ROUNDS, FITTING_STEPS = 40, 100
# A list of up to this many cuts is measured whole, and answered as measured.
SHORT = 2 * ROUNDS
SELECTING, MEASURING, CHECKING = 0.6, 0.3, 0.08


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ListedCuts(EdgeList):
    """A fitted graph, and for each listed cut its packed side and its answer to within `margin`.

    Of any other cut, nothing is known but `most`, a bound on the graph's total weight.
    """

    sides: Bytes
    answers: Floats
    margin: float
    most: float

    KIND = "graph-weights"

    def _well_formed(self) -> bool:
        shape = (*self.answers.shape, -(-self.n_vertices // 8))
        return super()._well_formed() and self.sides.shape == shape and self.sides.ndim == 2

    @cached_property
    def _fits(self) -> bool:
        """Whether the graph is within the noise of a long list. It then averages some away."""
        if len(self.sides) <= SHORT:
            return False
        sides = (np.unpackbits(side, count=self.n_vertices) for side in self.sides)
        low, high = self.ends.T
        fitted = np.array([self.weights @ (side[low] != side[high]) for side in sides])
        misfit = np.sqrt(np.mean((fitted - self.answers) ** 2))
        return bool(misfit <= self.margin / GAUSSIAN_DEVIATIONS)

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        value = float(self._crossings(first, second) @ self.weights)
        if (first != second).all():
            same = [(self.sides == np.packbits(side)).all(axis=1) for side in (first, second)]
            if len(found := self.answers[same[0] | same[1]]):
                low, high = found[0] - self.margin, found[0] + self.margin
                return Estimate(min(max(value, low), high) if self._fits else found[0], low, high)
        return Estimate(value, 0, self.most * (1 + (first & second).any()))


def fit_listed(job: Job) -> ListedCuts:
    meter, sides = job.meter, job.sides
    assert sides is not None
    cuts = job.graph.cuts(sides)
    ends = _support(sides, meter.public_rng)
    table = np.empty((len(sides), len(ends)), np.float32)
    for row, side in zip(table, sides, strict=True):
        row[:] = side[ends[:, 0]] != side[ends[:, 1]]

    total = max(job.probe.weight, job.probe.deviation)
    # Measuring all loses its noise. Selecting loses about √(total · noise) · log(cuts).
    deviation = meter.deviation(1 / len(sides))
    if len(sides) <= SHORT or deviation <= 6 * math.sqrt(total * meter.deviation(1)):
        noisy = meter.noisy("the listed cuts", cuts[:], share=meter.remaining, unit=EDGE)
        answers, margin = noisy.values, multiplier(meter.budget.pure) * noisy.deviation
        weights = _fitted(table, answers, noisy.deviation, total)
    else:
        weights = _by_rounds(table, cuts, total, meter)
        answers = (table @ weights.astype(np.float32)).astype(np.float64)
        what = "the largest error among the listed cuts"
        worst = meter.noisy(what, cuts.largest_error(answers), share=CHECKING, unit=EDGE)
        margin = max(worst.values[0] + multiplier(meter.budget.pure) * worst.deviation, 0)
    return ListedCuts(
        ends=ends[weights > 0],
        weights=weights[weights > 0],
        sides=np.packbits(sides, axis=1),
        answers=answers,
        margin=float(margin),
        most=job.probe.weight + multiplier(meter.budget.pure) * job.probe.deviation,
        **job.common_fields(),
    )


def _by_rounds(table: Singles, cuts: CutWeights, total: float, meter: Meter) -> Floats:
    weights = Weights(table.shape[1])
    chosen, measured = [], []
    for _ in range(ROUNDS):
        answers = total * (table @ weights.current.astype(np.float32)).astype(np.float64)
        at = meter.select("choosing cuts", cuts.errors(answers), share=SELECTING / ROUNDS)
        noisy = meter.noisy(
            "the chosen cuts", cuts[at : at + 1], share=MEASURING / ROUNDS, unit=EDGE
        )
        chosen.append(at)
        measured.append(noisy.values[0])
        for cut, value in zip(chosen[::-1], measured[::-1], strict=True):
            # This rate brings the cut to its measurement, or near it if that is lost in noise.
            now, floor = total * (table[cut] @ weights.current), noisy.deviation
            inside, outside = max(value, 0) + floor, max(total - value, 0) + floor
            rate = math.log(inside / (now + floor) * (max(total - now, 0) + floor) / outside)
            weights.update(table[cut].astype(np.float64), rate)
    return _fitted(table[chosen], np.array(measured), noisy.deviation, total)


def _fitted(table: Singles, measured: Floats, deviation: float, total: float) -> Floats:
    """Where multiplicative updates on all the measurements would settle, allowing for their noise.

    Each weight is exp of the summed rates of the cuts that cross its pair, and the rates minimise
    a convex function whose gradient is the cuts' errors.
    """
    if not table.size:
        return np.zeros(table.shape[1])
    targets = np.clip(measured / total, 0, 1)
    # Many noisy measurements contradict one another, and each must then count for less.
    ridge = min(deviation / total, 1) * max(len(table) / 1000, 0.1)
    scales = 1 / np.sqrt(np.maximum(targets, table.mean(axis=1)) + ridge)

    def logs(steps: Floats) -> Floats:
        return ((steps * scales).astype(np.float32) @ table).astype(np.float64)

    def loss(steps: Floats) -> tuple[float, Floats]:
        rates, exponents = steps * scales, logs(steps)
        shares = normalised(exponents)
        value = exponents.max() - math.log(shares.max()) + rates @ (ridge * rates / 2 - targets)
        return value, scales * (table @ shares.astype(np.float32) - targets + ridge * rates)

    start, options = np.zeros(len(table)), {"maxfun": FITTING_STEPS, "maxcor": 30}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return total * normalised(logs(best))


def _support(sides: Flags, rng: np.random.Generator) -> Ints:
    """All pairs, or a sample with some across and some inside the smaller side of every cut."""
    count, size = sides.shape[1], min(TABLE_CELLS // len(sides), MAX_PAIRS)
    if math.comb(count, 2) <= size:
        return np.column_stack(np.triu_indices(count, 1))
    ends = rng.integers(count, size=(size, 2))
    each = size // (3 * len(sides))
    for at, side in enumerate(sides):
        if len(smaller := np.flatnonzero(side if 2 * side.sum() <= count else ~side)):
            start = 2 * each * at
            ends[start : start + 2 * each, 0] = rng.choice(smaller, 2 * each)
            ends[start : start + each, 1] = rng.choice(smaller, each)
    ends = np.sort(ends[ends[:, 0] != ends[:, 1]], axis=1)
    return np.column_stack(np.divmod(np.unique(ends[:, 0] * count + ends[:, 1]), count))
