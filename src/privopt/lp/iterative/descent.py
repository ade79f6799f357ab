"""Projected gradient descent on the people's total violation.

Each round releases the sum of the violated constraints' unit normals, each times its weight, and
the number of people who have one. One person moves either by at most UNIT, and the rounds compose.
"""

import math

import numpy as np

from privopt.lp.iterative.constraints import (
    CHECK_SHARE,
    COUNT_SHARE,
    FEW_LEFT_OUT,
    Crowd,
    round_count,
)
from privopt.lp.iterative.walk import Walk, settled
from privopt.lp.program import scale_rows
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import UNIT, Meter

# Under pure ε the noise grows with the rounds, and under zCDP only with their root.
ROUNDS, PURE_ROUNDS = 400, 80
# The default number left out, in lengths of the noise that remains in the mean of all rounds.
CLEAR_OF_NOISE = 10


def descend(meter: Meter, crowd: Crowd, unsatisfied: int | None) -> Floats:
    def clear_of_noise(rounds: int) -> float:
        deviation = meter.deviation((1 - CHECK_SHARE) / rounds * (1 - COUNT_SHARE))
        return CLEAR_OF_NOISE * deviation * math.sqrt((len(crowd.half) + 4) / rounds)

    rounds = round_count(meter, PURE_ROUNDS, ROUNDS, clear_of_noise)
    share = (1 - CHECK_SHARE) / rounds
    for_count, for_direction = share * COUNT_SHARE, share * (1 - COUNT_SHARE)
    clear = clear_of_noise(rounds)
    # A few people steer less steadily than many, so they must stand further clear of the noise.
    target = unsatisfied or max(clear, math.sqrt(FEW_LEFT_OUT * clear), 1)
    # Casting rounds towards zero, which keeps each row's norm within its weight.
    normals = scale_rows(crowd.normalised(meter.norm, with_limits=False), crowd.weights)
    normals = normals.astype(np.int64)
    walk, points = Walk(crowd.public, rounds, meter.norm), []
    for _ in range(rounds):
        violated = crowd.violated(walk.point)
        ease = crowd.ease(meter, violated, target, for_count)
        exact = normals[violated].sum(axis=0)
        noisy = meter.noisy(
            "directions of violations", exact, sensitivity=UNIT, share=for_direction
        )
        walk.step(noisy.values / target, ease)
        points.append(walk.point)
    return settled(points, crowd.public)
