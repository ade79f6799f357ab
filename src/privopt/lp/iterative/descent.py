"""Projected gradient descent on the people's total violation, plus a price times the objective.

Each round releases the sum of the violated constraints' unit normals, and the number of people who
have one. The rounds compose. The price rises while the constraints are easy and falls while they
are not, so the optimum's value is never needed.
"""

import math
from collections.abc import Callable

import highspy
import numpy as np
from scipy import sparse

from privopt.lp.iterative.mechanism import Frame, PrivateConstraints
from privopt.lp.program import Program, changed
from privopt.lp.solution import Guarantee, Outcome
from privopt.lp.solver import Solver
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import tail_deviations
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter

# The last step counts the people who are left out, for the guarantee.
CHECK_SHARE = 0.1
# The part of a round's budget that counts them on the way.
COUNT_SHARE = 0.15
# Under pure ε the noise grows with the rounds, and under zCDP only with their root.
ROUNDS, PURE_ROUNDS = 400, 80
# The default number left out, in lengths of the noise that remains in the mean of all rounds.
CLEAR_OF_NOISE = 10
# Once pure rounds leave out only this many people, further budget buys more rounds. With few, the
# point has no time to settle, and ends up to 15% short of the optimum.
FEW_LEFT_OUT = 10
# Steps shrink geometrically between these parts of the frame's half diagonal.
FIRST_STEP, LAST_STEP = 0.3, 0.001
MOMENTUM = 0.5
PRICE_RATE, PRICE_RANGE = 0.2, 100
# The answer is the mean of this last part of the rounds.
AVERAGED = 0.25
# A result is "partial" if it leaves out more than this share of the people...
LARGE_SHARE = 0.1
# ...and more than these multiples of `unsatisfied`, and of the count's noise.
OVER_REQUEST, SURELY_SOME = 1.5, 4
# No descent goes this many half widths. HiGHS's tolerance would grow with any farther bound.
FARTHEST = 1e3
# A row may be missed by HiGHS's own tolerance, and by rounding in proportion to its terms.
SLACK, ROUNDING = 1e-6, 1e-12


def descend(
    meter: Meter, people: PrivateConstraints, frame: Frame, unsatisfied: int | None
) -> Floats:
    spent = meter.remaining - CHECK_SHARE

    def clear_of_noise(rounds: int) -> float:
        deviation = meter.deviation(spent / rounds * (1 - COUNT_SHARE))
        return CLEAR_OF_NOISE * deviation * math.sqrt((len(frame.half) + 4) / rounds)

    rounds = round_count(meter, PURE_ROUNDS, ROUNDS, clear_of_noise)
    clear = clear_of_noise(rounds)
    # A few people steer less steadily than many, so they must stand further clear of the noise.
    target = unsatisfied or max(clear, math.sqrt(FEW_LEFT_OUT * clear), 1)
    for_count, for_direction = spent / rounds * COUNT_SHARE, spent / rounds * (1 - COUNT_SHARE)
    descent, points = Descent(people, frame, shrinking_steps(rounds)), []
    subgradient = people.subgradients(frame)
    for _ in range(rounds):
        ease = ease_of(meter, people.left_out(descent.point), target, for_count)
        direction = subgradient(descent.point)
        noisy = meter.noisy("directions of violations", direction, share=for_direction)
        descent.step(noisy.values / target, ease)
        points.append(descent.point)
    return settled(points, people.public)


def shrinking_steps(rounds: int) -> Floats:
    return np.geomspace(FIRST_STEP, LAST_STEP, rounds)


def round_count(meter: Meter, pure: int, most: int, left_out: Callable[[int], float]) -> int:
    """Under pure ε, `left_out` grows with the root of the rounds. Under zCDP they cost nothing."""
    if not meter.budget.pure:
        return most
    return int(min(max(pure * (FEW_LEFT_OUT / left_out(pure)) ** 2, pure), most))


def ease_of(meter: Meter, left_out: Exact, target: float, share: float) -> float:
    """About 1 if nobody is left out, 0 if `target` people are, and negative if more are."""
    noisy = meter.noisy("counts of violations", left_out, share=share)
    return float((target - noisy.values[0]) / (target + noisy.deviation))


def settled(points: list[Floats], program: Program, part: float = AVERAGED) -> Floats:
    """The mean of the last `part` of the points."""
    last = points[-math.ceil(part * len(points)) :]
    return np.mean(last, axis=0).clip(program.lower, program.upper)


def checked(
    meter: Meter,
    people: PrivateConstraints,
    point: Floats,
    tolerance: float,
    confidence: float,
    unsatisfied: int | None,
) -> Outcome:
    """Spend what is left on a bound on the people whom the point leaves out, and their share."""
    if missed := _missed(people.public, point):
        # A wide frame's projections are coarse, so do the last one at the scale of the miss.
        near = Frame(point, np.full(len(point), missed))
        point = point + missed * _Projection(people.public, near)(np.zeros(len(point)))
    tally = people.tally(point, tolerance)
    noisy = meter.noisy("the people left out", tally, share=meter.remaining)
    out, others = noisy.values.clip(0)
    margin = noisy.deviation * tail_deviations(1 - confidence, meter.budget.pure)
    exceptions = max(math.ceil(noisy.values[0] + margin), 0)
    objective = float(people.public.c @ point + people.public.constant)
    expected = max(OVER_REQUEST * (unsatisfied or 0), SURELY_SOME * noisy.deviation)
    many = out > max(LARGE_SHARE * (out + others), expected)
    return Outcome(
        "partial" if many else "solved",
        point,
        objective,
        Guarantee(
            confidence, tolerance, exceptions, public_violation=_missed(people.public, point)
        ),
        left_out=float(out / (out + others)) if many else None,
    )


def _missed(program: Program, point: Floats) -> float:
    """The most by which a public row is missed, if that is more than rounding."""
    values = program.A @ point
    misses = np.maximum(program.row_lower - values, values - program.row_upper)
    allowed = SLACK + ROUNDING * (abs(program.A) @ np.abs(point))
    return float(misses[misses > allowed].max(initial=0))


class Descent:
    """Starts at the frame's middle and works in its coordinates, but may go anywhere in the box.

    steps: their lengths, in parts of the frame's half diagonal.
    """

    def __init__(self, people: PrivateConstraints, frame: Frame, steps: Floats) -> None:
        program, self._frame = people.public, frame
        costs = frame.half * (-program.c if program.maximize else program.c)
        costs /= np.abs(costs).max() or 1
        self._costs = costs / (np.linalg.norm(costs, people.norm) or 1)
        self._steps = iter(math.sqrt(len(costs)) * steps)
        self._project = _Projection(program, frame)
        self._heading, self._price = np.zeros(len(costs)), 1.0
        self._place = self._project(np.zeros(len(costs)))

    @property
    def point(self) -> Floats:
        return self._frame.middle + self._frame.half * self._place

    def step(self, direction: Floats, ease: float) -> None:
        """Move against a direction of length about 1. `ease` is -1 if much is violated, up to 1."""
        self._price *= math.exp(PRICE_RATE * np.clip(ease, -1, 1))
        self._price = np.clip(self._price, 1 / PRICE_RANGE, PRICE_RANGE)
        gradient = direction + self._price * self._costs
        # What pushes against a bound must not shorten the step of the other variables.
        region = self._project.region
        gradient[
            np.where(gradient > 0, self._place <= region.lower, self._place >= region.upper)
        ] = 0
        gradient /= np.linalg.norm(gradient) or 1
        self._heading = MOMENTUM * self._heading + (1 - MOMENTUM) * gradient
        self._place = self._project(self._place - next(self._steps) * self._heading)


class _Projection:
    """The nearest point of the public region, in a frame's coordinates."""

    def __init__(self, program: Program, frame: Frame) -> None:
        middle, half, width = frame.middle, frame.half, len(frame.half)
        lower, upper = ([program.lower, program.upper] - middle) / np.where(half > 0, half, 1)
        lower, upper = lower.clip(-FARTHEST, FARTHEST), upper.clip(-FARTHEST, FARTHEST)
        shift = program.A @ middle
        self.region = changed(
            program,
            c=np.zeros(width),
            maximize=False,
            A=sparse.csr_array(program.A * half),
            row_lower=program.row_lower - shift,
            row_upper=program.row_upper - shift,
            lower=lower,
            upper=upper,
        )
        self._solver = solver = Solver(self.region)
        inside = solver.solve()[1]
        self._last = np.zeros(width) if inside is None else inside
        diagonal = np.arange(width + 1, dtype=np.int32)
        triangular = highspy.HessianFormat.kTriangular.value
        solver.highs.passHessian(width, width, triangular, diagonal, diagonal[:-1], np.ones(width))
        solver.highs.setOptionValue("qp_iteration_limit", 20 * sum(program.A.shape) + 100)

    def __call__(self, place: Floats) -> Floats:
        nearest: Floats | None = place.clip(self.region.lower, self.region.upper)
        values = self.region.A @ nearest
        if ((values < self.region.row_lower) | (values > self.region.row_upper)).any():
            self._solver.set_costs(-place)
            _, nearest = self._solver.solve()
        # If HiGHS gives up, staying put keeps the public constraints.
        self._last = self._last if nearest is None else nearest
        return self._last
