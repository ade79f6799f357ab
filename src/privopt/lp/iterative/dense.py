"""Dense multiplicative weights: capped weights on people's constraints, and a private oracle.

A constraint's weight grows with its violations so far. The oracle sees the weights only through a
noisy weighted sum of the constraints or a selection, so it cannot leak whatever it does. The
default oracle also gets a noisy count of the people left out. The rounds compose.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from privopt.errors import InputError
from privopt.lp.iterative import descent
from privopt.lp.iterative.mechanism import SENSITIVITY, Frame, PrivateConstraints
from privopt.lp.program import Program, numbers
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter

ROUNDS, PURE_ROUNDS = 200, 40
RATE = 10.0
# The default oracle's points converge, so their past violations fade by this factor a round.
MEMORY = 0.8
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


def reweigh(
    meter: Meter,
    people: PrivateConstraints,
    frame: Frame,
    unsatisfied: int | None,
    oracle: Oracle | None,
) -> Floats:
    program, width = people.public, len(frame.half)
    spent, counting = meter.remaining - descent.CHECK_SHARE, 0 if oracle else descent.COUNT_SHARE

    def clear_of_noise(rounds: int) -> float:
        deviation = SENSITIVITY * meter.deviation(spent / rounds * (1 - counting))
        return CLEAR_OF_NOISE * deviation * math.sqrt((width + 1) / rounds)

    rounds = descent.round_count(meter, PURE_ROUNDS, ROUNDS, lambda n: LEFT_OUT * clear_of_noise(n))
    for_count = spent / rounds * counting
    share = spent / rounds - for_count
    weights = people.dense_weights(frame, unsatisfied or max(clear_of_noise(rounds), 1))
    total, points = weights.total, []
    steps = descent.Descent(people, frame, descent.shrinking_steps(rounds))

    def own(turn: Round) -> Floats:
        """The default oracle: a short step towards the noisy weighted constraint.

        The best point under that constraint would follow its noise, whereas steps average it away.
        Its slack is mostly noise too, so the objective's price follows a count of those left out.
        """
        normal, _ = turn.constraint()
        target = unsatisfied or LEFT_OUT * total
        ease = descent.ease_of(meter, people.left_out(steps.point), target, for_count)
        # The weights always total the same, so unscaled they would let the point swing.
        steps.step(normal * frame.half * max(1 - ease, 0), ease)
        return steps.point

    def ask(candidates: Floats | None) -> Floats:
        if candidates is not None:
            scores = weights.scores(candidates)
            return candidates[meter.select("the oracle's choices", scores, share=share)]
        noisy = meter.noisy("weighted constraints", weights.constraint(), share=share)
        normal = noisy.values[:-1] / weights.half / total
        return np.append(normal, noisy.values[-1] / total + normal @ frame.middle)

    for _ in range(rounds):
        point = numbers("The oracle's answer", (oracle or own)(Round(program, ask)))
        if point.shape != (width,):
            raise InputError("The oracle must return one number for each variable.")
        point = _inside(point, program)
        weights.update(point, 1 if oracle else MEMORY, RATE)
        points.append(point)
    return descent.settled(points, program, 1 if oracle else descent.AVERAGED)


def _inside(points: Floats, program: Program) -> Floats:
    if np.isnan(points).any():
        raise InputError("An oracle's points must hold only numbers, and no NaN.")
    return points.clip(program.lower, program.upper)
