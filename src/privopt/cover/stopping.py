"""How much of an ordering is enough to cover a fraction f of the people.

A prefix's margin is the people that it covers, less f of them all. One person moves it by 1 - f if
it covers them and by -f if not, so all their changes lie in a range of width 1 around 0. That is
what the sparse vector technique needs, and it runs twice.

The first run goes up the prefixes, and only guesses where the margin passes 0. The second comes
down through a list of lengths that is dense near the guess, and ends at the first that looks short.
Margins only fall on the way. So the answer is short only if the first short prefix on the list
passes, which is one event, however many tests there are: the bar's noise must exceed that test's by
over `safety`. Both are geometric with one scale, so that has chance ≤ exp(-safety / scale) / 2.
"""

import math
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Ints
from privopt.privacy.accounting.budget import pure_epsilon
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.sparse_vector import above_threshold, noise_scales

GUESS_SHARE, TEST_SHARE = 0.04, 0.18
# In logarithms of the lengths: the least distance from the guess, and each one over the last.
NEAREST, GROWTH = 0.005, 1.15


def enough(meter: Meter, people: Ints, fraction: float, confidence: float) -> int | None:
    """A prefix's length, or None if even the whole ordering looks short.

    people: how many each set in turn is the first to cover, and then how many none does. Private.
    """

    def first_above(what: str, scores: Ints, share: float) -> int | None:
        return above_threshold(meter, what, scores, sensitivity=UNIT, share=share, monotone=True)

    margins = np.cumsum(people[:-1]) * UNIT - people.sum() * math.ceil(fraction * UNIT)
    # The best of several tests passes early, by about their scale.
    guess = first_above("guessing where to stop", margins - _scale(meter, GUESS_SHARE), GUESS_SHARE)
    lengths = _lengths_around(len(margins) if guess is None else guess + 1, len(margins))
    safety = math.ceil(_scale(meter, TEST_SHARE) * max(-math.log(2 * (1 - confidence)), 0))
    short = first_above("deciding where to stop", safety - margins[lengths - 1], TEST_SHARE)
    passed = lengths[:short]
    return int(passed[-1]) if len(passed) else None


def _scale(meter: Meter, share: float) -> int:
    cost = meter.budget.amount * Fraction(share)
    epsilon = cost if meter.budget.pure else pure_epsilon(cost)
    return max(noise_scales(epsilon, UNIT, 1, monotone=True))


def _lengths_around(guess: int, most: int) -> Ints:
    """From `most` down to 1. Few are far above the guess, since any could fail by chance."""
    distances = NEAREST * GROWTH ** np.arange(math.log(math.log(most + 1) / NEAREST, GROWTH) + 1)
    lengths = guess * np.exp([0, *distances, *-distances])
    return np.unique(lengths.round().clip(1, most).astype(np.int64))[::-1]
