"""Partition selection: the common texts among those that people hold, with noisy counts.

Neighbours differ by one person, who adds wⱼ ≥ 0 to the amount of text j, with Σ wⱼ² ≤ UNIT² and
Σ wⱼ ≤ s·UNIT. The *spread* s is 1 where a person is split over their texts. A text with the amount
x is a candidate if a uniform draw below UNIT is less than x. It is released if it is a candidate,
and x with noise reaches the threshold.

Fix the uniform draws. The texts that are candidates under both neighbours get the Laplace mechanism
of scale s·UNIT/ε, or the Gaussian one of scale UNIT/ε, which costs ρ = ε²/2. Text j is a candidate
only with the person with probability at most wⱼ/UNIT, and its amount is then below 2·UNIT, or
exactly UNIT if all amounts are whole people. The threshold is that much above a level which noise
reaches with probability at most δ/s. So some such text is released with probability at most δ in
all, however many texts the person has. Apart from that event the outputs are those of the shared
candidates, and mixing over the draws keeps both guarantees. Texts come out sorted, which shows
nothing more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.noise import samplers
from privopt.privacy.primitives.high_pass import tail_start


@dataclass(frozen=True)
class Selection:
    """Publishable, in people. A count near the threshold is likely to be too high."""

    texts: list[str]
    counts: Floats
    deviation: float
    threshold: float


def select_partitions(
    meter: Meter,
    what: str,
    texts: Sequence[str],
    amounts: Ints,
    *,
    whole: bool,
    share: float,
    spread: int = 1,
) -> Selection:
    """`texts` are distinct, and the budget must allow for failure.

    whole: whether each person adds UNIT to one text, or nothing.
    spread: the most that one person adds to all texts, in UNIT. In L2 it must be at most 1.
    """
    pure = meter.budget.pure
    order = np.array(sorted(np.flatnonzero(amounts).tolist(), key=texts.__getitem__), np.int64)

    def sample(epsilon: Fraction, delta: Fraction, random_bytes: samplers.RandomBytes) -> Ints:
        scale, sorted_amounts = math.ceil((spread if pure else 1) * UNIT / epsilon), amounts[order]
        level = (tail_start if pure else gaussian_tail_start)(scale, delta / spread)
        threshold = level + (1 if whole else 2) * UNIT
        draws = np.frombuffer(random_bytes(4 * len(order)), "<u4") % UNIT
        noise = samplers.discrete_laplace if pure else samplers.discrete_gaussian
        noisy = sorted_amounts + noise(scale, len(order), random_bytes)
        kept = np.flatnonzero((draws < sorted_amounts) & (noisy >= threshold))
        spelled = [texts[at].encode() for at in order[kept]]
        head = [scale, threshold, len(kept), *noisy[kept], *map(len, spelled)]
        return np.append(np.array(head, np.int64), np.frombuffer(b"".join(spelled), np.uint8))

    name = "laplace-partitions" if pure else "gaussian-partitions"
    answer = meter._primitive(what, name, sample, share=share)
    scale, threshold, count = answer[:3].tolist()
    counts, lengths, letters = np.split(answer[3:], [count, 2 * count])
    parts = np.split(letters.astype(np.uint8), lengths.cumsum())[:-1]
    deviation = scale / UNIT * (math.sqrt(2) if pure else 1)
    found = [part.tobytes().decode() for part in parts]
    return Selection(found, counts / UNIT, deviation, threshold / UNIT)


def gaussian_tail_start(scale: int, delta: Fraction) -> int:
    """A t that discrete Gaussian noise reaches with probability at most δ.

    It reaches t no more often than continuous noise reaches t - 1 (Canonne, Kamath and Steinke).
    """
    return math.ceil(-scale * NormalDist().inv_cdf(float(delta)) * (1 + 1e-9)) + 2
