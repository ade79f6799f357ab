"""Laplace, truncated Laplace or Gaussian noise on floats of any size.

Neighbours: two vectors of k floats that differ by at most Δ, in L2 for Gaussian noise and in L1
otherwise.

Lattice. The step g is a power of two, about 2⁻⁴⁰ of the noise's scale. Dividing by it is exact, and
rounding gives whole numbers N that move by at most D = Δ/g + k in L1, or Δ/g + √k in L2. N may be
far beyond 64 bits, so it stays a float. Exact integer noise z, below 2⁵³, is a float too, and IEEE
addition returns the exact N + z correctly rounded. So what is released is a function of N + z
alone, and no low bits leak.

Laplace noise of scale D/ε costs ε. Gaussian noise of scale D/ε costs ρ = ε²/2, which is what a zCDP
meter charges a primitive (Canonne, Kamath and Steinke).

Truncated noise has P(z) ∝ exp(-|z|/λ) for |z| ≤ s, with λ ≥ D/ε. An output that both neighbours can
give is at most e^ε times as likely under one. Moving a coordinate by d takes a mass of at most
(e^(d/λ) - 1) / (2(e^(s/λ) - 1)) out of the other's reach. That is convex in d and 0 at 0, so the
coordinates together lose at most its value at D, which is δ for s = λ·ln(1 + (e^ε - 1)/(2δ)).
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import tail_deviations
from privopt.privacy.meter import Meter
from privopt.privacy.noise import samplers
from privopt.privacy.noise.samplers import RandomBytes

Kind = Literal["laplace", "truncated", "gaussian"]

# Within these limits, and the meter's on ε, nothing overflows and the scale stays below 2^46,
# so that a draw reaches 2^53 with probability below exp(-128).
MAX_VALUES = 2**24
MIN_SENSITIVITY, MAX_SENSITIVITY = 1e-30, 1e30
LARGEST = 1e200  # Values are clipped to this, which brings no two of them further apart.
SCALE_BITS = 40
# Far more than the relative error of the few floating-point operations in `_reach`.
ROUNDING_MARGIN = 1e-10


@dataclass(frozen=True)
class RealNoise:
    """The public description of the noise. `scale` and `reach` count lattice steps."""

    kind: Kind
    step: float
    scale: int
    reach: int

    @classmethod
    def calibrated(
        cls, kind: Kind, sensitivity: float, count: int, epsilon: Fraction, delta: Fraction
    ) -> "RealNoise":
        step = 2.0 ** (math.floor(math.log2(sensitivity / epsilon)) - SCALE_BITS)
        rounding = math.isqrt(count) + 1 if kind == "gaussian" else count
        scale = math.ceil((Fraction(sensitivity) / Fraction(step) + rounding) / epsilon)
        return cls(kind, step, scale, _reach(scale, epsilon, delta) if kind == "truncated" else 0)

    def bound(self, count: int, risk: float) -> float:
        """A distance from the true values that none of `count` noisy ones will exceed.

        It fails with probability at most `risk`, and never for truncated noise.
        """
        if self.kind == "truncated":
            steps = float(self.reach)
        elif self.kind == "laplace":
            steps = self.scale * math.log(count / risk)
        else:
            steps = self.scale * tail_deviations(risk / (2 * count), laplace=False)
        # A discrete tail is within a step of the continuous one, and the lattice adds half a step.
        return float((steps + 2) * self.step)

    def add(self, values: Floats, random_bytes: RandomBytes) -> Floats:
        if self.kind == "truncated":
            noise = truncated_laplace(self.scale, self.reach, len(values), random_bytes)
        elif self.kind == "laplace":
            noise = samplers.discrete_laplace(self.scale, len(values), random_bytes)
        else:
            noise = samplers.discrete_gaussian(self.scale, len(values), random_bytes)
        # Adding an integer zero also turns -0.0 into 0.0.
        return (on_lattice(values, self.step) + noise) * self.step


def add_noise(
    meter: Meter,
    what: str,
    values: Floats,
    kind: Kind,
    *,
    sensitivity: float,
    share: float,
    risk: float,
) -> tuple[Floats, float]:
    """The noisy values, and the `bound` on their errors at this risk."""
    if kind == "gaussian" and meter.budget.pure:
        raise ValueError("Gaussian noise needs a zCDP budget.")
    if kind == "truncated" and not (meter.budget.pure and meter.budget.delta):
        raise ValueError("Truncated noise needs spend_as_epsilon(delta=True), and a delta.")

    def sample(epsilon: Fraction, delta: Fraction, random_bytes: RandomBytes) -> Ints:
        noise = RealNoise.calibrated(kind, sensitivity, len(values), epsilon, delta)
        answer = np.append(noise.add(values, random_bytes), noise.bound(len(values), risk))
        return answer.view(np.int64)

    answer = meter._primitive(what, f"real-{kind}", sample, share=share).view(np.float64)
    return answer[:-1], float(answer[-1])


def on_lattice(values: Floats, step: float) -> Floats:
    """The nearest whole numbers of steps, as floats. `step` is a power of two."""
    with np.errstate(under="ignore"):
        return np.rint(values.clip(-LARGEST, LARGEST) / step)


def truncated_laplace(scale: int, reach: int, count: int, random_bytes: RandomBytes) -> Ints:
    """Independent integers with P(z) proportional to exp(-|z| / scale), for |z| ≤ reach.

    A geometric number modulo reach + 1 is a truncated geometric one. Zero would gather the
    multiples from both sides, so the negative ones are drawn again.
    """
    draws, missing = np.empty(count, np.int64), np.arange(count)
    while len(missing):
        wide = samplers.discrete_laplace(scale, len(missing), random_bytes)
        draws[missing] = folded = np.fmod(wide, min(reach + 1, 2**62))
        missing = missing[(folded == 0) & (wide < 0)]
    return draws


def _reach(scale: int, epsilon: Fraction, delta: Fraction) -> int:
    """The least s, with the logarithm written so that neither a large nor a small ε harms it."""
    odds = 1 / (2 * delta) - 1
    log_odds = math.log(odds.numerator) - math.log(odds.denominator)
    widths = float(epsilon) + np.logaddexp(0, math.log(-math.expm1(-epsilon)) + log_odds)
    return math.ceil(scale * widths * (1 + ROUNDING_MARGIN))
