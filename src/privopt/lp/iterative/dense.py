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
    """What your own oracle may ask about the people's `Constraints` in one round of `solve`.

    An oracle is a function that takes a round and returns a point, which should meet the public
    rows. The solution is the mean of those points. The oracle may ask one question in each round,
    and sees the people in no other way, so the solution is private whatever the oracle does.

    Attributes
    ----------
    program : Program
        The public part of the program. Reading it costs nothing.

    Examples
    --------
    >>> people = po.lp.Constraints(np.ones((5000, 1)), np.linspace(0.5, 1, 5000))
    >>> job = dict(program=po.lp.Program([-1], bounds=(0, 1)), private=people, epsilon=1)
    >>> po.lp.solve(**job, oracle=lambda turn: turn.choose([[0.4], [0.9]])).method
    'weights'
    >>> def largest_allowed(turn):
    ...     a, b = turn.constraint()
    ...     return [b / a[0] if a[0] > 0 else 1]
    >>> po.lp.solve(**job, oracle=largest_allowed).x.shape
    (1,)
    """

    def __init__(self, public: Program, ask: Callable[[Floats | None], Floats]) -> None:
        self.program = public
        self._questions = [ask]

    def constraint(self) -> tuple[Floats, float]:
        """Ask for the weighted mean of the people's constraints, with noise.

        Apart from the noise, every point that satisfies all the people has ``a @ x <= b``.

        Returns
        -------
        a : ndarray of shape (n_variables,)
            The coefficients.
        b : float
            The right-hand side.
        """
        answer = self._ask(None)
        return answer[:-1], float(answer[-1])

    def choose(self, candidates: ArrayLike) -> Floats:
        """Ask which of some public points violates the weighted constraints least.

        Parameters
        ----------
        candidates : array-like of shape (n_points, n_variables)
            The points. They are clipped to the variables' bounds.

        Returns
        -------
        ndarray of shape (n_variables,)
            One of the points, drawn at random. Those with a low violation are the most likely.
        """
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
