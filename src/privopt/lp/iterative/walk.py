"""Projected descent over a public region, on noisy directions plus a price times the objective.

The price rises while the constraints are easy and falls while they are not, so the optimum's value
is never needed. Only noisy and public numbers come here.
"""

import math

import highspy
import numpy as np
from scipy import sparse

from privopt.lp.program import Program, changed
from privopt.lp.solver import Solver
from privopt.numerics.arrays import Floats

# Steps shrink geometrically between these parts of the box's half diagonal.
FIRST_STEP, LAST_STEP = 0.3, 0.001
MOMENTUM = 0.5
PRICE_RATE, PRICE_RANGE = 0.2, 100
# The answer is the mean of this last part of the rounds.
AVERAGED = 0.25


class Walk:
    """Works in the coordinates y of x = middle + half · y, in which the box is [-1, 1]ᵈ."""

    def __init__(self, program: Program, rounds: int, norm: int) -> None:
        self._middle, self._half = box_of(program)
        costs = self._half * (-program.c if program.maximize else program.c)
        costs /= np.abs(costs).max() or 1
        self._costs = costs / (np.linalg.norm(costs, norm) or 1)
        self._steps = iter(math.sqrt(len(costs)) * np.geomspace(FIRST_STEP, LAST_STEP, rounds))
        self._project = _Projection(program, self._middle, self._half)
        self._heading, self._price = np.zeros(len(costs)), 1.0
        self._place = self._project(np.zeros(len(costs)))

    @property
    def point(self) -> Floats:
        return self._middle + self._half * self._place

    def step(self, direction: Floats, ease: float) -> None:
        """Move against a direction of length about 1. `ease` is -1 if much is violated, up to 1."""
        self._price *= math.exp(PRICE_RATE * np.clip(ease, -1, 1))
        self._price = np.clip(self._price, 1 / PRICE_RANGE, PRICE_RANGE)
        gradient = direction + self._price * self._costs
        # What pushes against a bound must not shorten the step of the other variables.
        gradient[(np.abs(self._place) >= 1) & (gradient * self._place < 0)] = 0
        gradient /= np.linalg.norm(gradient) or 1
        self._heading = MOMENTUM * self._heading + (1 - MOMENTUM) * gradient
        self._place = self._project(self._place - next(self._steps) * self._heading)


def box_of(program: Program) -> tuple[Floats, Floats]:
    """The middle of the variables' bounds, and half their widths."""
    return (program.lower + program.upper) / 2, (program.upper - program.lower) / 2


def settled(points: list[Floats], program: Program, part: float = AVERAGED) -> Floats:
    """The mean of the last `part` of the points."""
    last = points[-math.ceil(part * len(points)) :]
    return np.mean(last, axis=0).clip(program.lower, program.upper)


class _Projection:
    """The nearest point of the public region, in the box's own coordinates."""

    def __init__(self, program: Program, middle: Floats, half: Floats) -> None:
        width = len(half)
        shift = program.A @ middle
        self._region = changed(
            program,
            c=np.zeros(width),
            maximize=False,
            A=sparse.csr_array(program.A * half),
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
