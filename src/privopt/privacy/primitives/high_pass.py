"""The high-pass filter: noise on the entries that are present, of which the large ones are kept.

Neighbours differ in one entry, by at most one unit. If it is present in both, discrete Laplace
noise of scale b ≥ unit/ε makes it ε-DP, and the filter is post-processing. Otherwise it is at most
one unit, and survives only if its noise reaches t = threshold - unit. That has probability
exp(-t/b) / (1 + exp(-1/b)) ≤ δ, and apart from that event the outputs have one distribution.
Entries come out in the order of their keys, which shows nothing more.
"""

import math
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import Meter
from privopt.privacy.noise import samplers


def high_pass(
    meter: Meter, keys: Ints, amounts: Ints, *, unit: int, share: float
) -> tuple[Ints, Floats, float, float]:
    """The keys that survive, their noisy amounts, the noise's scale and the threshold, in units.

    `keys` are distinct, and the budget must have kept its δ.
    """

    def sample(epsilon: Fraction, delta: Fraction, random_bytes: samplers.RandomBytes) -> Ints:
        scale = math.ceil(unit / epsilon)
        threshold = unit + tail_start(scale, delta)
        noisy = amounts + samplers.discrete_laplace(scale, len(keys), random_bytes)
        kept = np.flatnonzero(noisy >= threshold)
        kept = kept[np.argsort(keys[kept])]
        return np.column_stack([np.append(scale, keys[kept]), np.append(threshold, noisy[kept])])

    answer = meter._primitive("the heavy edges", "high-pass", sample, share=share)
    scale, threshold = (answer[0] / unit).tolist()
    return answer[1:, 0].copy(), answer[1:, 1] / unit, scale, threshold


def tail_start(scale: int, delta: Fraction) -> int:
    """A positive t that discrete Laplace noise reaches with probability at most δ."""
    exact = -scale * (math.log(delta) + math.log1p(math.exp(-1 / scale)))
    return max(math.ceil(exact * (1 + 1e-12)), 1)
