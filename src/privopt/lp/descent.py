"""Projected gradient descent on the people's total violation, plus a price times the objective.

Each round releases the sum of the violated constraints' unit normals, each times its weight, and
the number of people who have one. One person moves either by at most UNIT, and the rounds compose.
The price rises while few people are left out and falls while many are, so the optimum's value is
never needed. All of that, and the projection, uses only noisy and public numbers.
"""

import math

import highspy
import numpy as np
from scipy import sparse

from privopt.arrays import Floats
from privopt.lp.crowd import CHECK_SHARE, Crowd
from privopt.lp.program import changed
from privopt.lp.solver import Solver
from privopt.lp.tightening import signed
from privopt.privacy.meter import UNIT, Meter

# Under pure ε the noise grows with the rounds, and under zCDP only with their root.
ROUNDS, PURE_ROUNDS = 400, 80
COUNT_SHARE = 0.15
# Steps shrink geometrically between these parts of the box's half diagonal.
FIRST_STEP, LAST_STEP = 0.3, 0.001
MOMENTUM = 0.5
PRICE_RATE, PRICE_RANGE = 0.2, 100
AVERAGED = 0.25
# The default number left out, in lengths of the noise that remains in the mean of all rounds.
CLEAR_OF_NOISE = 10


def descend(meter: Meter, crowd: Crowd, unsatisfied: int | None) -> Floats:
    program, width = crowd.public, len(crowd.half)
    rounds = PURE_ROUNDS if meter.budget.pure else ROUNDS
    share = (1 - CHECK_SHARE) / rounds
    deviation = meter.deviation(share * (1 - COUNT_SHARE))
    target = unsatisfied or max(CLEAR_OF_NOISE * deviation * math.sqrt((width + 4) / rounds), 1)
    # Casting rounds towards zero, which keeps each row's norm within its weight.
    normals = signed(crowd.normalised(meter.norm, with_limits=False), crowd.weights)
    normals = normals.astype(np.int64)
    costs = crowd.half * (-program.c if program.maximize else program.c)
    costs /= np.abs(costs).max() or 1
    costs /= np.linalg.norm(costs, meter.norm) or 1
    project = _Projection(crowd)
    place, heading = project(np.zeros(width)), np.zeros(width)
    price, visited = target, np.zeros(width)
    averaged = int(AVERAGED * rounds)
    for left, step in zip(
        range(rounds, 0, -1), np.geomspace(FIRST_STEP, LAST_STEP, rounds), strict=True
    ):
        violated = crowd.violated(crowd.middle + crowd.half * place)
        count, noise = crowd.left_out(meter, "counts of violations", violated, share * COUNT_SHARE)
        gradient = meter.noisy(
            "directions of violations",
            normals[violated].sum(axis=0),
            sensitivity=UNIT,
            share=share * (1 - COUNT_SHARE),
        ).values
        price *= math.exp(PRICE_RATE * np.clip((target - count) / (target + noise), -1, 1))
        price = np.clip(price, target / PRICE_RANGE, target * PRICE_RANGE)
        gradient += price * costs
        # What pushes against a bound must not shorten the step of the other variables.
        gradient[(np.abs(place) >= 1) & (gradient * place < 0)] = 0
        heading = MOMENTUM * heading + (1 - MOMENTUM) * gradient / (np.linalg.norm(gradient) or 1)
        place = project(place - step * math.sqrt(width) * heading)
        if left <= averaged:
            visited += place / averaged
    return (crowd.middle + crowd.half * visited).clip(program.lower, program.upper)


class _Projection:
    """The nearest point of the public region, in the box's own coordinates."""

    def __init__(self, crowd: Crowd) -> None:
        program, width = crowd.public, len(crowd.half)
        shift = program.A @ crowd.middle
        self._region = changed(
            program,
            c=np.zeros(width),
            maximize=False,
            A=sparse.csr_array(program.A * crowd.half),
            row_lower=program.row_lower - shift,
            row_upper=program.row_upper - shift,
            lower=-np.ones(width),
            upper=np.ones(width),
        )
        self._solver = solver = Solver(self._region)
        inside = solver.solve()[1]
        self._last = np.zeros(width) if inside is None else inside
        diagonal = np.arange(width + 1, dtype=np.int32)
        triangular = highspy.HessianFormat.kTriangular.value
        solver.highs.passHessian(width, width, triangular, diagonal, diagonal[:-1], np.ones(width))
        solver.highs.setOptionValue("qp_iteration_limit", 20 * sum(program.A.shape) + 100)

    def __call__(self, place: Floats) -> Floats:
        nearest: Floats | None = place.clip(-1, 1)
        values = self._region.A @ nearest
        if ((values < self._region.row_lower) | (values > self._region.row_upper)).any():
            self._solver.set_costs(-place)
            _, nearest = self._solver.solve()
        # If HiGHS gives up, staying put keeps the public constraints.
        self._last = self._last if nearest is None else nearest
        return self._last
