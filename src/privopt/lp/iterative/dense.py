"""Dense multiplicative weights: capped weights on people's constraints, and a private oracle.

A constraint's weight is min(1, c·exp(rate · its violations so far)), with c such that the weights
total a public h. Given the earlier points, a further person takes a weight of at most 1 and the
others lose as much (weights.capped). Each constraint is scaled to norm at most 1, so a weighted sum
of constraints moves by at most 2, as does a weighted sum of their violations once these are clipped
to [-1, 1]. The oracle sees the weights only through noisy answers of those two kinds, so it cannot
leak whatever it does. The default oracle also gets a noisy count of the people left out. The rounds
compose.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from privopt.errors import InputError
from privopt.lp.iterative.constraints import CHECK_SHARE, COUNT_SHARE, Crowd, round_count
from privopt.lp.iterative.walk import AVERAGED, Walk, settled
from privopt.lp.program import Program, numbers
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.multiplicative_weights import capped
from privopt.privacy.meter import UNIT, Meter

ROUNDS, PURE_ROUNDS = 200, 40
RATE = 10.0
# The default oracle's points converge, so their past violations fade by this factor a round.
MEMORY = 0.8
MAX_TOTAL = 10**6
# Sums of n floats that total h err by less than 4·n·h·2^-53. For up to 2^26 constraints and
# MAX_TOTAL, that is below 0.03 for each neighbour.
SENSITIVITY = 2.07
# The default total weight, in lengths of the noise that remains in the mean of all rounds.
CLEAR_OF_NOISE = 40
# The default oracle aims to leave out people who hold this part of the total weight.
LEFT_OUT = 0.25


class Round:
    """What an oracle may ask in one round: one question, which spends that round's budget."""

    def __init__(self, public: Program, ask: Callable[[Floats | None], Floats]) -> None:
        self.program = public
        self._questions = [ask]

    def constraint(self) -> tuple[Floats, float]:
        """A noisy (a, b). Every point that satisfies all the people has a·x ≤ b, but for noise."""
        answer = self._ask(None)
        return answer[:-1], float(answer[-1])

    def choose(self, candidates: ArrayLike) -> Floats:
        """One of these public points, most likely one with a low weighted violation."""
        points = numbers("candidates", candidates)
        if points.shape[1:] != self.program.c.shape or not points.size:
            raise InputError("candidates must have one row for each point, and some rows.")
        return self._ask(_inside(points, self.program))

    def _ask(self, candidates: Floats | None) -> Floats:
        if not self._questions:
            raise InputError("An oracle may ask one question a round. Keep its answer.")
        return self._questions.pop()(candidates)


Oracle = Callable[[Round], ArrayLike]


def _walking(meter: Meter, crowd: Crowd, rounds: int, target: float, share: float) -> Oracle:
    """The default oracle: a short step towards the noisy weighted constraint.

    The best point under that constraint would follow its noise, whereas steps average it away.
    Its slack is mostly noise too, so the objective's price follows a count of the people left out.
    """
    walk = Walk(crowd.public, rounds, meter.norm)

    def oracle(turn: Round) -> Floats:
        normal, _ = turn.constraint()
        ease = crowd.ease(meter, crowd.violated(walk.point), target, share)
        # The weights always total the same, so unscaled they would let the point swing.
        walk.step(normal * crowd.half * max(1 - ease, 0), ease)
        return walk.point

    return oracle


def reweigh(meter: Meter, crowd: Crowd, unsatisfied: int | None, oracle: Oracle | None) -> Floats:
    program, width = crowd.public, len(crowd.half)
    counting = 0 if oracle else COUNT_SHARE

    def clear_of_noise(rounds: int) -> float:
        deviation = SENSITIVITY * meter.deviation((1 - CHECK_SHARE) / rounds * (1 - counting))
        return CLEAR_OF_NOISE * deviation * math.sqrt((width + 1) / rounds)

    rounds = round_count(meter, PURE_ROUNDS, ROUNDS, lambda count: LEFT_OUT * clear_of_noise(count))
    share, sensitivity = (1 - CHECK_SHARE) / rounds, math.ceil(SENSITIVITY * UNIT) + width + 1
    for_count = share * counting
    share -= for_count
    total = min(unsatisfied or max(clear_of_noise(rounds), 1), MAX_TOTAL)
    rows, sizes = crowd.normalised(meter.norm, with_limits=True), crowd.weights / UNIT
    half = np.where(crowd.half > 0, crowd.half, 1)
    logs, points = np.zeros(len(sizes)), []
    own = _walking(meter, crowd, rounds, unsatisfied or LEFT_OUT * total, for_count)

    def violations(point: Floats) -> Floats:
        return (rows @ np.append((point - crowd.middle) / half, -1)).clip(-1, 1)

    def ask(candidates: Floats | None) -> Floats:
        weights = sizes * capped(logs, total, sizes)
        if candidates is not None:
            scores = _fixed(np.array([-weights @ violations(point) for point in candidates]))
            what = "the oracle's choices"
            return candidates[meter.select(what, scores, sensitivity=sensitivity, share=share)]
        exact = _fixed(weights @ rows)
        noisy = meter.noisy("weighted constraints", exact, sensitivity=sensitivity, share=share)
        normal = noisy.values[:-1] / half / total
        return np.append(normal, noisy.values[-1] / total + normal @ crowd.middle)

    for _ in range(rounds):
        point = numbers("The oracle's answer", (oracle or own)(Round(program, ask)))
        if point.shape != (width,):
            raise InputError("The oracle must return one number for each variable.")
        point = _inside(point, program)
        logs = (1 if oracle else MEMORY) * logs + RATE * violations(point)
        points.append(point)
    return settled(points, program, 1 if oracle else AVERAGED)


def _fixed(values: Floats) -> Ints:
    return np.rint(values * UNIT).astype(np.int64)


def _inside(points: Floats, program: Program) -> Floats:
    if np.isnan(points).any():
        raise InputError("An oracle's points must hold only numbers, and no NaN.")
    return points.clip(program.lower, program.upper)
