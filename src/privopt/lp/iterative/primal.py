"""Primal multiplicative weights, for when one person moves very many rows, each by a little.

The weights are x itself, on a simplex of public radius R above the variables' lower bounds. Each
round selects a violated row by the exponential mechanism, and moves x against it. A row with
private coefficients is then released with noise, for as much budget again. The rounds compose, and
their sensitivities are proved in lp/mechanism.py.

The optimum's value is not needed, because the objective takes part in each selection with a fixed
score τ. A round that it wins finds no row violated by much more than τ, and the answer is the mean
over those rounds. Each other round is worse than the optimum by about τ in its own row, so the
regret bounds what the objective's rounds lose. A last step releases the answer's largest violation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainccinv

from privopt.errors import InputError
from privopt.lp.mechanism import MAX_SCORE, SAME, Entries, Simplex, Violations
from privopt.lp.parts import Objective, Rhs
from privopt.lp.program import Program, changed, without_rows
from privopt.lp.solution import Guarantee, Outcome
from privopt.lp.solver import Solver
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import tail_deviations
from privopt.numerics.multiplicative_weights import Weights, learning_rate, regret
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.real_noise import MAX_SENSITIVITY

PERTURB = "or use method='perturb'."
ROUNDS = np.unique(np.geomspace(16, 4096, 33).astype(int))
# Rounds times the numbers that each one reads.
MAX_WORK = 2 * 10**9
CHECK_SHARE = 0.12
# The selections, the noise on rows, and the last step in each direction.
RISKS = 4
# τ, as a part of the error bound. The bound is several times the error that occurs.
THRESHOLD = 0.5
# Selections' noise is inflated until their error is this part of the regret, which happens only
# once the rounds run out. Sharper ones swing x between the same few rows, and triple its mean's
# error.
LEAST_SELECTION_ERROR = 0.4


@dataclass(frozen=True)
class PrimalSchedule:
    """The public plan of a run. Errors are in the rows' units, as means over the rounds."""

    rounds: int
    share: float
    width: float
    regret: float
    selection_error: float
    noise_error: float
    inflation: float = 1.0  # Selections overstate the sensitivity by this. `error` leaves it out.

    @property
    def error(self) -> float:
        return self.regret + self.selection_error + self.noise_error


def simplex_for(entries: Entries, radius: float | None) -> Simplex:
    """Raises InputError if the method does not apply."""
    program = entries.public
    if issubclass(entries.kind, Objective):
        raise InputError("Private costs need no rounds of weights. Use method='perturb'.")
    if program.integer.any():
        raise InputError(f"Weights give fractional answers. Drop the integer variables, {PERTURB}")
    if not np.isfinite(program.lower).all():
        raise InputError(f"Weights need a lower bound on every variable. Set bounds, {PERTURB}")
    if not issubclass(entries.kind, Rhs) and not np.isfinite([entries.low, entries.high]).all():
        raise InputError(
            f"Weights need the private coefficients' public range. Set bounds=(low, high) on "
            f"{entries.kind.__name__}, {PERTURB}"
        )
    simplex = Simplex(entries, *_radius(without_rows(program, entries.rows), radius))
    if not simplex.magnitude <= MAX_SENSITIVITY:
        raise InputError(f"The rows' values are too large. Rescale them, {PERTURB}")
    return simplex


def _radius(public: Program, given: float | None) -> tuple[float, bool]:
    """The largest Σ(x - lower) that is allowed, and whether it is also the smallest."""
    sums = []
    for maximize in (True, False):
        status, point = Solver(changed(public, c=np.ones(len(public.c)), maximize=maximize)).solve()
        if status == "infeasible":
            raise InputError("The public constraints are infeasible on their own. Check them.")
        sums.append(np.inf if point is None else float((point - public.lower).sum()))
    radius = min(sums[0], given or np.inf)
    if not 0 < radius < np.inf or sums[1] > radius * (1 + SAME):
        raise InputError(
            "Weights need a public, positive limit on the sum of the variables above their lower "
            f"bounds. Set radius to one that a solution can meet, {PERTURB}"
        )
    return radius, sums[1] >= radius * (1 - SAME)


def plan(meter: Meter, entries: Entries, simplex: Simplex, confidence: float) -> PrimalSchedule:
    """The number of rounds with the least error bound. Spends nothing."""
    risk, choices = (1 - confidence) / RISKS, len(simplex.rows) + 1
    row_change = np.abs(entries.scale).max() * entries.sensitivity(meter.norm, simplex.per_row)

    def schedule(rounds: int) -> PrimalSchedule:
        share = (meter.remaining - CHECK_SHARE) / rounds / (2 if simplex.per_row else 1)
        cost = float(meter.budget.amount) * share
        # A little more than the meter's scale, which allows for rounding in the scores.
        scale = 2.02 * simplex.change / (cost if meter.budget.pure else math.sqrt(8 * cost))
        noise = simplex.radius * row_change * meter.deviation(share)
        width, tail = math.hypot(simplex.width, 2 * noise), -math.log(risk)
        return PrimalSchedule(
            rounds,
            share,
            width,
            regret(simplex.size, rounds, width),
            # A selection falls short of the best score by at most scale · (ln choices + Exp(1)).
            scale * (math.log(choices) + gammainccinv(rounds, risk) / rounds),
            # Bernstein's inequality, for the noise times the distance from the optimum.
            noise * (2 * math.sqrt(tail / rounds) + tail / rounds),
        )

    affordable = max(MAX_WORK // (simplex.work + 50 * choices), ROUNDS[0])
    best = min(map(schedule, ROUNDS[affordable >= ROUNDS].tolist()), key=lambda plan: plan.error)
    inflation = max(LEAST_SELECTION_ERROR * best.regret / best.selection_error, 1)
    return replace(best, inflation=inflation)


def solve_primal(meter: Meter, entries: Entries, simplex: Simplex, confidence: float) -> Outcome:
    violations = entries.violations(meter, simplex)
    schedule = plan(meter, entries, simplex, confidence)
    program, step, threshold = entries.public, violations.step, THRESHOLD * schedule.error
    # Costs to minimise that span the rows' width. A unit of 0 means that the objective is level.
    costs = np.zeros(simplex.size)
    costs[: len(program.c)] = simplex.radius * (-program.c if program.maximize else program.c)
    cost_unit = float(np.ptp(costs)) / schedule.width
    costs /= cost_unit or 1
    weights, rate = Weights(simplex.size), learning_rate(simplex.size, schedule.rounds)
    kept, won, paid, totals = np.zeros(simplex.size), 0, 0.0, np.zeros(simplex.size)
    rival = np.array([min(threshold / step, MAX_SCORE)] if cost_unit else [], np.int64)
    for _ in range(schedule.rounds):
        current = weights.current
        scores = violations.scores(current, rival, schedule.inflation)
        row = meter.select("violated constraints", scores, share=schedule.share)
        if row == len(simplex.rows):
            losses, kept, won = costs, kept + current, won + 1
        else:
            losses = _noisy_row(meter, entries, simplex, violations, row, schedule.share)
        paid, totals = paid + float(losses @ current), totals + losses
        weights.update(-losses, rate / schedule.width)
    mean = kept / won if won else weights.average
    largest = violations.largest(mean)
    worst = meter.noisy("the largest violation", largest, share=CHECK_SHARE, unit=1 / step)
    tail = tail_deviations((1 - confidence) / RISKS, meter.budget.pure)
    margin = worst.deviation * tail + 2 * step
    # The regret that did occur is public, and usually far below its bound.
    shortfall = paid - totals.min()
    shortfall += schedule.rounds * (
        schedule.selection_error * schedule.inflation + schedule.noise_error
    )
    if not won and worst.values[0] - margin > shortfall / schedule.rounds:
        return Outcome("infeasible")
    loss = None if cost_unit else 0.0
    if won:
        loss = float(max(shortfall - (schedule.rounds - won) * threshold, 0) / won * cost_unit)
    violation = float(max(worst.values[0] + margin + entries.rounding_error * simplex.leverage, 0))
    guarantee = Guarantee(
        confidence,
        violation,
        equality_violation=violation * simplex.has_equalities,
        public_violation=violation * (not simplex.exact),
        loss=loss,
    )
    point = simplex.point(mean)
    return Outcome("solved", point, float(program.c @ point + program.constant), guarantee)


def _noisy_row(
    meter: Meter, entries: Entries, simplex: Simplex, violations: Violations, row: int, share: float
) -> Floats:
    """How a row's value changes with each weight. The noise is not clipped, so it has no bias."""
    coefficients = np.zeros(simplex.size)
    coefficients[: len(simplex.lower)] = simplex.matrix[[row]].toarray()[0]
    if len(at := simplex.entries_in(row)):
        noisy = violations.noisy_entries(meter, row, share)
        values = entries.offset[at] + entries.scale[at] * noisy
        coefficients[entries.columns[at]] = simplex.signs[row] * values
    return simplex.radius * coefficients
