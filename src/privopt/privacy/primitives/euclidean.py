"""Pure ε-DP for an integer vector of bounded Euclidean sensitivity Δ.

Laplace noise on each of m coordinates would need their L1 sensitivity, up to √m·Δ. This noise has
a probability close to exp(-‖z‖ / b) instead. It draws a whole number σ ≥ 1 with probability
proportional to σ^m · exp(-σ² / 2b²), and then m discrete Gaussians of scale σ.

Proof. Let r = ‖z‖. A discrete Gaussian's normaliser is σ·√(2π)·(1 + 2·Σ exp(-2π²σ²j²)), by Poisson
summation. Let c(σ) be the last factor to the power -m. Then P(z) is proportional to

    Σ c(σ)·exp(-σ²/2b² - r²/2σ²) = exp(-r/b) · Σ c(σ)·f(σ),    f(σ) = exp(-(σ/b - r/σ)² / 2).

For every r, the integral of f over σ > 0 is I = b·√(π/2) (the Cauchy–Schlömilch substitution). As
f is at most 1 and has one peak, its sum is within 1 of I. For m ≤ 2²⁴, c(σ) ≤ 1 and the shortfalls
1 - c(σ) add up to under 0.1. So the last sum lies between I - 2 and I + 1, whose ratio is at most
exp(3/b) once b ≥ 8. A neighbour moves r by at most Δ. Hence ε ≤ (Δ + 3) / b.
"""

import math
from decimal import MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction

from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter
from privopt.privacy.noise.samplers import RandomBytes, discrete_gaussian
from privopt.privacy.unsealing import unsealed

MAX_SIZE = 2**24
LEAST_SCALE = 8


def euclidean_deviation(meter: Meter, size: int, share: float) -> float:
    """The noise on each of `size` values, per unit of sensitivity. Spends nothing."""
    return meter.deviation(share) * (math.sqrt((size + 1) / 2) if meter.budget.pure else 1)


def noisy_euclidean(meter: Meter, what: str, exact: Exact, *, share: float) -> Noisy:
    """As `meter.noisy` for the sensitivity in L2, under any budget. The unit is the sensitivity."""
    values, sensitivity = unsealed(exact), exact.sensitivity(2)
    if not meter.budget.pure:
        return meter.noisy(what, exact, share=share, unit=sensitivity)
    if values.ndim != 1 or len(values) > MAX_SIZE:
        raise TypeError("Euclidean noise is for a vector of at most 2²⁴ int64 statistics.")

    def sample(epsilon: Fraction, _delta: Fraction, random_bytes: RandomBytes) -> Ints:
        scale = max(math.ceil((sensitivity + 3) / epsilon), LEAST_SCALE)
        width = draw_width(scale, len(values), random_bytes)
        return values + discrete_gaussian(width, len(values), random_bytes)

    noisy = meter._primitive(what, "euclidean", sample, share=share)
    return Noisy(noisy / sensitivity, euclidean_deviation(meter, len(values), share))


def draw_width(scale: int, size: int, random_bytes: RandomBytes) -> int:
    """Draw σ, by rejection from a discrete Gaussian of scale b around a whole number μ.

    The ratio of the two is proportional to (y·e^(1-y))^m ≤ 1, where y = σμ / (m·b²).
    """
    middle = math.isqrt(size * scale**2)
    while True:
        width = middle + int(discrete_gaussian(scale, 1, random_bytes)[0])
        if width > 0 and _keep(Fraction(width * middle, size * scale**2), size, random_bytes):
            return width


def _keep(y: Fraction, power: int, random_bytes: RandomBytes) -> bool:
    """True with probability (y·e^(1-y))^power: lengthen a uniform number until it is clear.

    With a decimal digit for each bit, the threshold is out by far less than the 1 allowed for.
    """
    drawn = bits = 0
    while True:
        drawn, bits = drawn << 64 | int.from_bytes(random_bytes(8)), bits + 64
        with localcontext(Context(bits, Emin=MIN_EMIN, traps=[])):
            ratio = Decimal(y.numerator) / y.denominator
            threshold = (power * (ratio.ln() + 1 - ratio)).exp() * 2**bits
        if not drawn - 1 < threshold < drawn + 2:
            return drawn < threshold
