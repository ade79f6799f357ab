"""Primal multiplicative weights, for when one person moves very many rows, each by a little.

The weights are x itself, on a simplex of public radius R above the variables' lower bounds. Each
round selects a violated row by the exponential mechanism, and moves x against it. One person moves
a row's violation by at most Δ∞ for right-hand sides, or Δ∞·‖x‖₁ for coefficients, however many rows
they touch. A row with private coefficients is then released with noise, for as much budget again.
The rounds compose.

The optimum's value is not needed, because the objective takes part in each selection with a fixed
score τ. A round that it wins finds no row violated by much more than τ, and the answer is the mean
over those rounds. Each other round is worse than the optimum by about τ in its own row, so the
regret bounds what the objective's rounds lose. A last step releases the answer's largest violation,
which has the sensitivity of one row's.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.special import gammainccinv

from privopt.lp.entries import Entries
from privopt.lp.iterative.simplex import Simplex
from privopt.lp.margins import margin
from privopt.lp.solution import Guarantee, Outcome
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.multiplicative_weights import Weights, learning_rate, regret
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.real_noise import add_noise, on_lattice

ROUNDS = np.unique(np.geomspace(16, 4096, 33).astype(int))
# Rounds times the numbers that each one reads.
MAX_WORK = 2 * 10**9
# Scores count in steps of about this part of their sensitivity. The sensitivity is raised to at
# least this part of a row's largest value, so that rounding errors are a small part of it.
FINENESS = 2.0**-20
MAX_SCORE = 2**52
CHECK_SHARE = 0.12
# The selections, the noise on rows, and the last step in each direction.
RISKS = 4
# τ, as a part of the error bound. The bound is several times the error that occurs.
THRESHOLD = 0.5
# Selections are blunted until their error is this part of the regret, which happens only once the
# rounds run out. Sharper ones swing x between the same few rows, and triple its mean's error.
LEAST_SELECTION_ERROR = 0.4


@dataclass(frozen=True)
class Schedule:
    """The public plan of a run. Errors are in the rows' units, as means over the rounds."""

    rounds: int
    share: float
    change: float  # The sensitivity of a row's violation.
    width: float
    regret: float
    selection_error: float
    noise_error: float
    blunting: float = 1.0  # Selections overstate `change` by this factor, which `error` leaves out.

    @property
    def error(self) -> float:
        return self.regret + self.selection_error + self.noise_error


def plan(meter: Meter, entries: Entries, simplex: Simplex, confidence: float) -> Schedule:
    """The number of rounds with the least error bound. Spends nothing."""
    risk, choices = (1 - confidence) / RISKS, len(simplex.rows) + 1
    change = entries.largest_change * (simplex.extent if simplex.per_row else 1)
    change = max(change, FINENESS * simplex.magnitude)
    row_change = np.abs(entries.scale).max() * entries.sensitivity(meter.norm, simplex.per_row)

    def schedule(rounds: int) -> Schedule:
        share = (meter.remaining - CHECK_SHARE) / rounds / (2 if simplex.per_row else 1)
        cost = float(meter.budget.amount) * share
        # A little more than the meter's scale, which allows for rounding in the scores.
        scale = 2.02 * change / (cost if meter.budget.pure else math.sqrt(8 * cost))
        noise = simplex.radius * row_change * meter.deviation(share)
        width, tail = math.hypot(simplex.width, 2 * noise), -math.log(risk)
        return Schedule(
            rounds,
            share,
            change,
            width,
            regret(simplex.size, rounds, width),
            # A selection falls short of the best score by at most scale · (ln choices + Exp(1)).
            scale * (math.log(choices) + gammainccinv(rounds, risk) / rounds),
            # Bernstein's inequality, for the noise times the distance from the optimum.
            noise * (2 * math.sqrt(tail / rounds) + tail / rounds),
        )

    affordable = max(MAX_WORK // (simplex.work + 50 * choices), ROUNDS[0])
    best = min(map(schedule, ROUNDS[affordable >= ROUNDS].tolist()), key=lambda plan: plan.error)
    blunting = max(LEAST_SELECTION_ERROR * best.regret / best.selection_error, 1)
    return replace(best, blunting=blunting)


def solve_primal(meter: Meter, entries: Entries, simplex: Simplex, confidence: float) -> Outcome:
    raw = entries.raw(meter)
    schedule = plan(meter, entries, simplex, confidence)
    matrix, limits = simplex.filled(entries.value(raw))
    step = 2.0 ** math.floor(math.log2(schedule.change * FINENESS))
    # Rounding a score costs a step, and each neighbour's sum errs by 2^-53 of its size a term.
    slop = 2.0**-51 * (simplex.size + 2) * simplex.magnitude
    sensitivity = math.ceil((schedule.change + slop) / step) + 2
    lattice_limits, threshold = on_lattice(limits, step), THRESHOLD * schedule.error
    costs, cost_unit = simplex.costs(schedule.width)
    weights, rate = Weights(simplex.size), learning_rate(simplex.size, schedule.rounds)
    kept, won, paid, totals = np.zeros(simplex.size), 0, 0.0, np.zeros(simplex.size)

    def scores(distribution: Floats) -> Ints:
        """A difference of whole floats is exact wherever it is not clipped."""
        excess = on_lattice(matrix @ simplex.point(distribution), step) - lattice_limits
        return excess.clip(-MAX_SCORE, MAX_SCORE).astype(np.int64)

    rival = np.array([min(threshold / step, MAX_SCORE)] if cost_unit else [], np.int64)
    for _ in range(schedule.rounds):
        current = weights.current
        row = meter.select(
            "violated constraints",
            np.append(scores(current), rival),
            sensitivity=math.ceil(sensitivity * Fraction(schedule.blunting)),
            share=schedule.share,
        )
        if row == len(limits):
            losses, kept, won = costs, kept + current, won + 1
        else:
            losses = _noisy_row(meter, entries, simplex, raw, row, schedule.share)
        paid, totals = paid + float(losses @ current), totals + losses
        weights.update(-losses, rate / schedule.width)
    mean = kept / won if won else weights.average
    worst = meter.noisy(
        "the largest violation",
        scores(mean).max(keepdims=True),
        sensitivity=sensitivity,
        share=CHECK_SHARE,
        unit=1 / step,
    )
    doubt = margin(meter, worst.deviation, (1 - confidence) / RISKS) + 2 * step
    # The regret that did occur is public, and usually far below its bound.
    shortfall = paid - totals.min()
    shortfall += schedule.rounds * (
        schedule.selection_error * schedule.blunting + schedule.noise_error
    )
    if not won and worst.values[0] - doubt > shortfall / schedule.rounds:
        return Outcome("infeasible")
    loss = None if cost_unit else 0.0
    if won:
        loss = float(max(shortfall - (schedule.rounds - won) * threshold, 0) / won * cost_unit)
    blur = entries.blur * (simplex.extent if simplex.per_row else 1)
    violation = float(max(worst.values[0] + doubt + blur, 0))
    guarantee = Guarantee(
        confidence,
        violation,
        equality_violation=violation * simplex.has_equalities,
        public_violation=violation * (not simplex.exact),
        loss=loss,
    )
    program, point = entries.places.public, simplex.point(mean)
    return Outcome("solved", point, float(program.c @ point + program.constant), guarantee)


def _noisy_row(
    meter: Meter, entries: Entries, simplex: Simplex, raw: Floats, row: int, share: float
) -> Floats:
    """How a row's value changes with each weight. The noise is not clipped, so it has no bias."""
    coefficients = np.zeros(simplex.size)
    coefficients[: len(simplex.lower)] = simplex.matrix[[row]].toarray()[0]
    if len(at := simplex.entries_in(row)):
        noisy, _ = add_noise(
            meter,
            "the coefficients of selected constraints",
            raw[at],
            "laplace" if meter.budget.pure else "gaussian",
            sensitivity=entries.sensitivity(meter.norm, simplex.per_row),
            share=share,
            risk=0.5,
        )
        values = entries.offset[at] + entries.scale[at] * noisy
        coefficients[entries.places.columns[at]] = simplex.signs[row] * values
    return simplex.radius * coefficients
