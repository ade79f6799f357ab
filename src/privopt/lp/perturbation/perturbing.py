"""Perturb, tighten and solve.

Mechanism: noise on the private numbers, once, for the whole budget (primitives/real_noise.py).
HiGHS sees only the result, so its answer, status and duals are post-processing.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from privopt.errors import InputError
from privopt.lp.mechanism import Entries
from privopt.lp.parts import Objective, Rhs
from privopt.lp.perturbation.tightening import solve_tightened, tighten_matrix, tighten_sides
from privopt.lp.program import changed
from privopt.lp.solution import CONFIDENCE, Guarantee, Outcome
from privopt.lp.solver import Solver, TimedSearch
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.real_noise import Kind, RealNoise

# Unless told a confidence, certainty is given up only for noise that is this many times smaller.
WORTH_OF_CERTAINTY = 2
# The pivots that bounding an objective's loss may take: this many, and a part of the solve's own.
LOSS_PIVOTS, LOSS_PIVOT_SHARE = 500, 0.1


@dataclass(frozen=True)
class NoiseChoice:
    """A kind of noise, and about how far it may move a raw value."""

    kind: Kind
    reach: float
    confidence: float


def choose_noise(meter: Meter, entries: Entries, confidence: float | None) -> NoiseChoice:
    """From public facts: the least variance for costs, and the least tightening for constraints."""
    direct, for_costs = meter.as_epsilon(), issubclass(entries.kind, Objective)
    epsilons: dict[Kind, Fraction] = {}
    if direct.delta and (not for_costs or confidence == 1):
        epsilons["truncated"] = direct.amount
    if confidence != 1:
        if confidence is not None or not epsilons:
            epsilons["laplace"] = direct.amount
        if not meter.budget.pure:
            epsilons["gaussian"] = Fraction(math.sqrt(2 * meter.budget.amount))
    if not epsilons:
        raise InputError("Certainty needs a delta to spend. Set delta, or a confidence below 1.")
    asked = float(confidence or CONFIDENCE)
    options = []
    for kind, epsilon in epsilons.items():
        sensitivity = entries.sensitivity(2 if kind == "gaussian" else 1)
        delta = direct.delta or Fraction(0)
        noise = RealNoise.calibrated(kind, sensitivity, entries.count, epsilon, delta)
        harm = reach = noise.bound(entries.count, 1 - asked)
        if for_costs:
            harm = noise.scale * noise.step * (1 if kind == "gaussian" else math.sqrt(2))
        elif kind == "truncated" and confidence is None:
            harm /= WORTH_OF_CERTAINTY
        options.append((harm, NoiseChoice(kind, reach, 1.0 if kind == "truncated" else asked)))
    return min(options, key=lambda option: option[0])[1]


def perturb(
    meter: Meter,
    entries: Entries,
    choice: NoiseChoice,
    search: TimedSearch,
    tolerance: float | None,
) -> Outcome:
    if choice.kind != "gaussian":
        meter.spend_as_epsilon(delta=choice.kind == "truncated")
    noisy, reach = entries.noisy(meter, choice.kind, 1 - choice.confidence)
    # Numbers near the limits of floats end as the status "failed" or as an infinite bound.
    with np.errstate(all="ignore"):
        if issubclass(entries.kind, Objective):
            outcome = _solve_noisy_costs(entries, search, noisy, reach, choice.confidence)
        else:
            tighten = tighten_sides if issubclass(entries.kind, Rhs) else tighten_matrix
            tight = tighten(entries, noisy, reach)
            outcome = solve_tightened(tight, search, tolerance, choice.confidence)
        if not search.stopped:
            return outcome
        # The noisy numbers are what was paid for, and let the caller search on.
        return replace(outcome, intervals=np.column_stack(entries.interval(noisy, reach)))


def _solve_noisy_costs(
    entries: Entries, search: TimedSearch, noisy: Floats, reach: float, confidence: float
) -> Outcome:
    program = entries.public

    def costs(private: Floats) -> Floats:
        filled = program.c.copy()
        filled[entries.columns] = private
        return filled

    estimate = costs(entries.value(noisy))
    low, high = map(costs, entries.interval(noisy, reach))
    solver = Solver(changed(program, c=estimate), search)
    status, point = solver.solve()
    # The end of each interval that makes it most and least attractive to leave a finite bound.
    away = np.select([np.isfinite(program.lower), np.isfinite(program.upper)], [1, -1])
    rising = away * (1 if program.maximize else -1)
    hopeful = np.select([rising > 0, rising < 0], [high, low], estimate)
    if status == "unbounded":
        # Noise can tilt a ray along which the true objective is level.
        solver.set_costs(np.select([rising > 0, rising < 0], [low, high], estimate))
        status, point = solver.solve()
    if point is None:
        return Outcome(status)
    loss = None
    if status == "solved" and (away != 0)[high > low].all():
        loss = _loss(solver, point, hopeful, high - low)
    objective = float(estimate @ point + program.constant)
    gap = solver.gap(point) if status == "feasible" else None
    return Outcome(status, point, objective, Guarantee(confidence, loss=loss), gap=gap)


def _loss(solver: Solver, point: Floats, hopeful: Floats, widths: Floats) -> float | None:
    """Measured from the bounds, no point's true objective is better than its hopeful one."""
    program = solver.program
    if program.integer.any():
        return None
    pivots = LOSS_PIVOTS + int(LOSS_PIVOT_SHARE * solver.highs.getInfo().simplex_iteration_count)
    solver.highs.setOptionValue("simplex_iteration_limit", pivots)
    solver.set_costs(hopeful)
    status, best = solver.solve()
    if best is None or status != "solved":
        return None
    start = np.where(np.isfinite(program.lower), program.lower, program.upper)
    unsure = widths > 0
    return float(abs(hopeful @ (best - point)) + widths[unsure] @ np.abs(point - start)[unsure])
