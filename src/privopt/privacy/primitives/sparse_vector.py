"""The sparse vector technique: which queries exceed a threshold, paying only for those that do.

A *margin* is a query's exact value less its threshold. One person moves each by at most Δ. A secret
bar r is drawn once, and a test is positive if margin + ν ≥ r, for a fresh ν. Both are geometric,
P(k) ∝ exp(-k / scale) for k ≥ 0, less a constant that centres them. Tests stop after c positives.

Proof, as in Lyu, Su and Li, "Understanding the Sparse Vector Technique for Differential Privacy".
Take any noise that gives some answers on one input. On its neighbour, raising r by Δ and the ν of
each positive by 2Δ gives the same answers, and so the same later queries. That map is one to one,
and lowers the probability by the factor exp(-Δ / bar's scale - 2cΔ / test's scale) ≥ exp(-ε). If
the margins' changes lie between a - Δ and a, for some a from 0 to Δ, then Δ does for 2Δ: raise r by
a. Noise is only ever raised, so it needs no lower tail, and has half the variance of Laplace noise.
"""

import math
from fractions import Fraction

import numpy as np

from privopt.errors import BudgetExceededError
from privopt.numerics.arrays import Ints
from privopt.privacy.meter import Meter, Spender
from privopt.privacy.noise.samplers import RandomBytes, geometric

NAME = "sparse-vector"


def above_threshold(
    meter: Meter,
    what: str,
    margins: Ints,
    *,
    sensitivity: int,
    share: float,
    monotone: bool = False,
) -> int | None:
    """The index of the first margin that is noisily above 0, or None. |margins| < 2^61.

    `monotone` promises that one person's changes to the margins, and 0, lie within `sensitivity` of
    each other, as they do if all move the same way.
    """

    def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
        scales = noise_scales(epsilon, sensitivity, 1, monotone)
        return _Bar(scales, random_bytes).first_over(margins)

    found = meter._primitive(what, NAME, sample, share=share)
    return int(found[0]) if len(found) else None


class SparseVector(Spender):
    """The same for queries that come over time. The whole share is charged at once."""

    def __init__(
        self,
        meter: Meter,
        what: str,
        *,
        sensitivity: int,
        share: float,
        positives: int = 1,
        monotone: bool = False,
    ) -> None:
        def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
            self._bar = _Bar(noise_scales(epsilon, sensitivity, positives, monotone), random_bytes)
            return np.empty(0, np.int64)

        super().__init__()
        self.positives_left = positives
        meter._primitive(what, NAME, sample, share=share)

    def first_above(self, margins: Ints) -> int | None:
        """Test the margins in turn, up to the first positive."""
        with self._turn():
            if self.positives_left < 1:
                raise BudgetExceededError("The sparse vector has given all its positive answers.")
            found = self._bar.first_over(margins)
            self.positives_left -= len(found)
        return int(found[0]) if len(found) else None


def noise_scales(
    epsilon: Fraction, sensitivity: int, positives: int, monotone: bool
) -> tuple[int, int]:
    """The bar's scale and a test's. ε is split so that their variances add up to the least."""
    shifts = positives if monotone else 2 * positives
    for_bar = epsilon / Fraction(1 + shifts ** (2 / 3))
    return math.ceil(sensitivity / for_bar), math.ceil(shifts * sensitivity / (epsilon - for_bar))


class _Bar:
    def __init__(self, scales: tuple[int, int], random_bytes: RandomBytes) -> None:
        self._random_bytes, self._test_scale = random_bytes, scales[1]
        self._height = self._noise(scales[0], 1)

    def first_over(self, margins: Ints) -> Ints:
        """One index, or none. The noise of the tests after it is never used."""
        if margins.dtype != np.int64:
            raise TypeError("The sparse vector takes int64 margins: floats are not exact.")
        noisy = margins + self._noise(self._test_scale, len(margins))
        return np.flatnonzero(noisy >= self._height)[:1].astype(np.int64)

    def _noise(self, scale: int, count: int) -> Ints:
        return geometric(scale, count, self._random_bytes) - scale
