"""Fractional set cover by dense multiplicative weights.

Hsu, Roth, Roughgarden and Ullman, "Privately Solving Linear Programs". A person who is covered t
times weighs min(1, c·e^-t), with c such that the weights add up to a public total. Each round
selects a set by the weight of its members, and the answer is in proportion to the picks.

Sensitivity. A newcomer takes a weight of at most 1 and the others lose at most as much, so each
score moves by at most one person either way. People are counted exactly by times covered, and only
then weighted and rounded: rounding each person's weight would add an error that grows with their
number. The rounds compose through the meter.
"""

import math
from functools import partial

import numpy as np

from privopt.cover.matrix import MAX_DEPTH, Matrix
from privopt.cover.members import Members
from privopt.numerics.arrays import Ints
from privopt.numerics.multiplicative_weights import capped
from privopt.privacy.meter import UNIT, Meter

# Scores are at most the total weight, so with this limit their floating-point error is far less
# than SLACK.
MAX_TOTAL = 2**30
SLACK = UNIT // 256
MAX_ROUNDS = 5000
COUNT_SHARE, SCALE_SHARE = 0.01, 0.04


def dense_weights(
    members: Members, meter: Meter, size: int, depth: int, share: float
) -> tuple[Ints, int]:
    """The picks, and how many of them make a person covered.

    size: a public guess at how many sets a cover needs. There are `depth` rounds for each.
    """
    rounds, classes = min(size * depth, MAX_ROUNDS), min(4 * depth, MAX_DEPTH)
    part = (share - SCALE_SHARE - COUNT_SHARE) / rounds
    exact = members.by_times_covered(np.empty(0, np.int64), 1)[:1] * UNIT
    everybody = meter.noisy("counting people", exact, sensitivity=UNIT, share=COUNT_SHARE).values[0]
    # The best set holds at least total / size of the weight, which must stand out from the noise.
    noise = meter.deviation(part) * (math.sqrt(2) if meter.budget.pure else 1)
    # With a total near the number of people, though, all would weigh the same.
    total = max(min(size * noise * (1 + math.log(members.n_sets)), everybody / 3, MAX_TOTAL), 1)
    picks, logs = np.empty(rounds, np.int64), -np.arange(classes + 1.0)
    for turn in range(rounds):
        shape = (members.n_sets + 1, classes + 1)
        tally = members.total(partial(_tally, picks[:turn], classes), shape)
        scores = tally[:-1] @ capped(logs, total, tally[-1])
        picks[turn] = meter.select(
            "choosing sets", (scores * UNIT).astype(np.int64), sensitivity=UNIT + SLACK, share=part
        )
    exact = members.by_times_covered(picks, classes) * UNIT
    people = meter.noisy("scaling the cover", exact, sensitivity=UNIT, share=SCALE_SHARE).values
    # The method promises nothing to fewer people than the total, so a tenth of that may be left.
    return picks, max(int(np.argmax(np.cumsum(people) > total / 10)), 1)


def _tally(picks: Ints, depth: int, matrix: Matrix) -> Ints:
    """By times covered: each set's members, and then everybody."""
    times = matrix.times_covered(picks, depth)
    return np.vstack([matrix.tally(times, depth), np.bincount(times, minlength=depth + 1)])
