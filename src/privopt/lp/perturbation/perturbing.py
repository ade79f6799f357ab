"""Perturb, tighten and solve.

Mechanism: noise on the private numbers, once, for the whole budget (noise.py). HiGHS sees only the
result, so its answer, status and duals are post-processing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from privopt.lp.mechanism import Entries
from privopt.lp.perturbation.noise import NoiseChoice, NoisyNumbers, measure
from privopt.lp.perturbation.tightening import solve_tightened, tighten
from privopt.lp.program import Program, changed
from privopt.lp.solution import Guarantee, Outcome
from privopt.lp.solver import Solver, TimedSearch
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter

# The pivots that bounding an objective's loss may take: this many, and a part of the solve's own.
LOSS_PIVOTS, LOSS_PIVOT_SHARE = 500, 0.1


@dataclass(frozen=True, repr=False)
class _Costs:
    """Every variable's cost.

    optimistic, pessimistic: the end of each interval that makes it most and least attractive to
        leave a finite bound. Noise can tilt a ray along which the true objective is level, and
        pessimistic costs cannot.
    anchored: whether every variable with a private cost has such a bound.
    """

    estimate: Floats
    optimistic: Floats
    pessimistic: Floats
    widths: Floats
    anchored: bool


def perturb(
    meter: Meter,
    parts: Sequence[Entries],
    choice: NoiseChoice,
    search: TimedSearch,
    tolerance: float | None,
) -> Outcome:
    program, confidence = parts[0].public, choice.confidence
    # Numbers near the limits of floats end as the status "failed" or as an infinite bound.
    with np.errstate(all="ignore"):
        measured = list(zip(parts, measure(meter, parts, choice), strict=True))
        in_costs = [pair for pair in measured if pair[0].are_costs]
        in_constraints = [pair for pair in measured if not pair[0].are_costs]
        costs = _costs(program, in_costs)

        def tightened(c: Floats) -> Outcome:
            tight = tighten(changed(program, c=c), in_constraints)
            return solve_tightened(tight, search, tolerance, confidence)

        if not in_constraints:
            outcome = _solve_noisy_costs(program, costs, search, confidence)
        else:
            outcome = tightened(costs.estimate)
            if in_costs and outcome.status == "unbounded":
                outcome = tightened(costs.pessimistic)
            if in_costs and outcome.point is not None and outcome.guarantee is not None:
                # The duals bound the loss for the noisy costs only.
                unknown = replace(outcome.guarantee, loss=None)
                objective = float(costs.estimate @ outcome.point + program.constant)
                outcome = replace(outcome, objective=objective, guarantee=unknown)
    if not search.stopped:
        return outcome
    # The noisy numbers are what was paid for, and let the caller search on.
    intervals = [np.column_stack([noisy.low, noisy.high]) for _, noisy in measured]
    return replace(outcome, intervals=np.vstack(intervals))


def _costs(program: Program, parts: Sequence[tuple[Entries, NoisyNumbers]]) -> _Costs:
    filled = np.tile(program.c, (3, 1))
    for entries, noisy in parts:
        filled[:, entries.columns] = noisy.value, noisy.low, noisy.high
    estimate, low, high = filled
    away = np.select([np.isfinite(program.lower), np.isfinite(program.upper)], [1, -1])
    rising = away * (1 if program.maximize else -1)
    return _Costs(
        estimate,
        optimistic=np.select([rising > 0, rising < 0], [high, low], estimate),
        pessimistic=np.select([rising > 0, rising < 0], [low, high], estimate),
        widths=high - low,
        anchored=bool((away != 0)[high > low].all()),
    )


def _solve_noisy_costs(
    program: Program, costs: _Costs, search: TimedSearch, confidence: float
) -> Outcome:
    solver = Solver(changed(program, c=costs.estimate), search)
    status, point = solver.solve()
    if status == "unbounded":
        solver.set_costs(costs.pessimistic)
        status, point = solver.solve()
    if point is None:
        return Outcome(status)
    loss = None
    if status == "solved" and costs.anchored:
        loss = _loss(solver, point, costs.optimistic, costs.widths)
    objective = float(costs.estimate @ point + program.constant)
    gap = solver.gap(point) if status == "feasible" else None
    return Outcome(status, point, objective, Guarantee(confidence, loss=loss), gap=gap)


def _loss(solver: Solver, point: Floats, optimistic: Floats, widths: Floats) -> float | None:
    """Measured from the bounds, no point's true objective is better than its optimistic one."""
    program = solver.program
    if program.integer.any():
        return None
    pivots = LOSS_PIVOTS + int(LOSS_PIVOT_SHARE * solver.highs.getInfo().simplex_iteration_count)
    solver.highs.setOptionValue("simplex_iteration_limit", pivots)
    solver.set_costs(optimistic)
    status, best = solver.solve()
    if best is None or status != "solved":
        return None
    start = np.where(np.isfinite(program.lower), program.lower, program.upper)
    unsure = widths > 0
    return float(abs(optimistic @ (best - point)) + widths[unsure] @ np.abs(point - start)[unsure])
