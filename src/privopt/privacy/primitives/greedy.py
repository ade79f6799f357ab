"""Subsampled greedy: any number of selections for one pure ε.

After Ghazi, Kamath, Kumar, Manurangsi and Sealfon, "Individualized Privacy Accounting via
Subsampling with Applications in Combinatorial Optimization".

Neighbours differ by adding or removing one person. Keep each person with probability
p ≤ 1 - e^-ε, once. Then repeatedly take an option with probability proportional to
exp(η · score / UNIT), where η ≤ ln(1 + e^ε). The `Greedy` run promises that:

1. The options on offer, and when the run ends, depend only on the options taken so far.
2. A score is a public number plus a term for each sampled person, which is at least 0 and depends
   only on that person's data and the options taken so far.
3. Over any run, one person's terms in the options that were taken add up to at most UNIT.

Proof. Fix everybody else's coins, and let P be the probability of a run without the person. With
them in the sample, no normaliser shrinks (2), and the numerators grow by at most e^η in all (3), so
the probability lies in [0, e^η·P]. They are sampled with probability p, which puts it in
[(1 - p)·P, (1 - p + p·e^η)·P], and that is within [e^-ε·P, e^ε·P].

Scores are costly, so each draw proposes by upper bounds and accepts with probability
exp(η · (score - bound) / UNIT). Whatever the bounds, an attempt then ends in an option with
probability proportional to exp(η · score / UNIT), so they have no effect on what is released.
"""

import math
from collections.abc import Callable
from decimal import MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from typing import Protocol

import numpy as np

from privopt.numerics.arrays import Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.noise.samplers import RandomBytes, exponential_choice, geometric
from privopt.privacy.primitives.sample import KEY_BYTES, Sample


class Greedy(Protocol):
    def offer(self) -> Ints | None:
        """An upper bound on the score of each option, or None when the run is over."""

    def score(self, option: int) -> int:
        """The exact score of an option in the last offer."""

    def take(self, option: int) -> int:
        """Move on, and return the number under which the option is published."""


# Makes the run from the sample, and the score that multiplies a probability by e.
Start = Callable[[Sample, int], Greedy]


def subsampled_greedy(meter: Meter, what: str, start: Start, *, share: float) -> Ints:
    """The options taken, in order."""

    def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
        threshold, scale = calibrate(epsilon)
        run = start(Sample(random_bytes(KEY_BYTES), threshold), scale)
        taken = []
        while (bounds := run.offer()) is not None:
            option, bound = _propose(bounds, scale, random_bytes)
            if _exp_coin(bound - run.score(option), scale, random_bytes):
                taken.append(run.take(option))
        return np.array(taken, np.int64)

    return meter._primitive(what, "subsampled-greedy", sample, share=share)


def calibrate(epsilon: Fraction) -> tuple[int, int]:
    """p · 2⁶⁴ rounded down, and UNIT / η rounded up, with a margin for the last of 60 digits."""
    with localcontext(Context(60, Emin=MIN_EMIN, traps=[])):
        exact = Decimal(epsilon.numerator) / epsilon.denominator
        dropped, safe = (-exact).exp(), 1 - Decimal("1e-40")
        eta = exact + (1 + dropped).ln()
        return math.floor((1 - dropped) * safe * 2**64), math.ceil(UNIT / (eta * safe))


def _propose(bounds: Ints, scale: int, random_bytes: RandomBytes) -> tuple[int, int]:
    """An option and a bound on it, with probability proportional to exp(bound / scale).

    Rejecting thousands of hopeless options one by one is slow, so those at or below a floor stand
    as one, with the score floor + b·scale. That one picks any of 2^b slots and keeps it with
    probability (2/e)^b, which leaves each of them the weight exp(floor / scale).
    """
    bits = len(bounds).bit_length()
    floor = int(bounds.max()) - (bits + 3) * scale
    near = np.flatnonzero(bounds > floor)
    scores = np.append(bounds[near], floor + bits * scale)
    while (at := exponential_choice(scores, scale, 1, random_bytes)[0]) == len(near):
        slot = int.from_bytes(random_bytes(8)) % 2**bits
        is_far = slot < len(bounds) and bounds[slot] <= floor
        if is_far and all(_two_over_e(random_bytes) for _ in range(bits)):
            return slot, floor
    return int(near[at]), int(scores[at])


def _two_over_e(random_bytes: RandomBytes) -> bool:
    """Toss coins of bias 1/3, 1/4, ... until one fails. 1 - 1/3 + 1/(3·4) - ... = 2/e."""
    sides = 3
    while exponential_choice(np.zeros(sides, np.int64), 1, 1, random_bytes)[0] == 0:
        sides += 1
    return sides % 2 == 1


def _exp_coin(gap: int, scale: int, random_bytes: RandomBytes) -> bool:
    """True with probability exp(-gap / scale), the tail of a geometric draw."""
    return gap <= 0 or int(geometric(scale, 1, random_bytes)[0]) >= gap
