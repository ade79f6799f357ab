"""Privacy budgets as exact fractions, and the conversion between ρ-zCDP and (ε, δ)."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from privopt.errors import InputError

# Below these the noise would swamp any population, and outgrow the samplers' integers.
MIN_EPSILON = Fraction(1, 10**4)
MIN_RHO = Fraction(1, 10**11)
# Above this there is no privacy left to speak of.
MAX_AMOUNT = 10**12

# The Rényi orders tried. Each one gives a valid bound, so the grid affects only tightness.
ORDERS = 1 + np.exp2(np.arange(-20 * 64, 30 * 64) / 64)
# Far more than the relative rounding error of the few operations in `conversion_loss`.
ROUNDING_MARGIN = 1e-12


@dataclass(frozen=True)
class Budget:
    """What one release may spend: pure ε when `rho` is None, and ρ-zCDP otherwise.

    A budget given as (ε, δ) keeps both, and `rho` is then the largest ρ found to imply them. With
    δ and no ρ, steps add up as under pure DP, and a primitive may fail with probability δ. Under
    zCDP it may fail with probability `reserve`, a part of δ that `rho` leaves unused.
    """

    epsilon: Fraction | None
    delta: Fraction | None
    rho: Fraction | None
    reserve: Fraction = Fraction(0)

    @property
    def pure(self) -> bool:
        return self.rho is None

    @property
    def failure(self) -> Fraction:
        """The probability with which primitives may fail, in all."""
        return (self.delta or Fraction(0)) if self.pure else self.reserve

    @property
    def amount(self) -> Fraction:
        """The quantity that adds up over steps: ε if pure, else ρ."""
        amount = self.epsilon if self.rho is None else self.rho
        assert amount is not None
        return amount


def parse_budget(
    *, epsilon: float | None = None, delta: float | None = None, rho: float | None = None
) -> Budget:
    """Check a caller's privacy parameters. No delta, or zero, means pure DP."""
    if rho is not None:
        if epsilon is not None or delta is not None:
            raise InputError("Give either rho, or epsilon with an optional delta, but not both.")
        return Budget(None, None, exact_number("rho", rho, MIN_RHO, MAX_AMOUNT, "0.02"))
    if epsilon is None:
        raise InputError(
            "A privacy budget is required and has no default. Set epsilon, for example "
            "epsilon=1 with delta=1e-6, or set rho, or a share of a ledger."
        )
    exact_epsilon = exact_number("epsilon", epsilon, MIN_EPSILON, MAX_AMOUNT, "1")
    exact_delta = 0 if delta is None else exact_number("delta", delta, 0, Fraction(1, 10), "1e-6")
    if not exact_delta:
        return Budget(exact_epsilon, None, None)
    converted, _ = rho_and_order(exact_epsilon, exact_delta)
    return Budget(exact_epsilon, Fraction(exact_delta), converted)


def exact_number(
    name: str, value: object, least: Fraction | int, most: Fraction | int, example: str
) -> Fraction:
    """Read a number as the decimal that was typed, so that ten times 0.1 is exactly 1."""
    if isinstance(value, Real) and not isinstance(value, bool) and abs(value) < math.inf:  # type: ignore[operator]
        exact = Fraction(str(value))
        if least <= exact <= most:
            return exact
    raise InputError(
        f"{name} must be a number from {float(least):g} to {float(most):g}, not {value!r}. "
        f"Try {name}={example}."
    )


def saved_fraction(text: str) -> Fraction:
    """Read what `str` wrote. Fraction itself also takes exponents, and would expand any."""
    fraction = Fraction(*map(int, text.split("/")))
    if fraction < 0:
        raise ValueError("An amount cannot be negative.")
    return fraction


def conversion_loss(orders: NDArray[np.float64], delta: Fraction | float) -> NDArray[np.float64]:
    """What to add to a Rényi divergence of each order α to get ε at this δ, rounded up.

    Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy": divergence τ at
    order α gives ε = τ + ln(1 - 1/α) + (ln(1/δ) - ln α) / (α - 1).
    """
    terms = np.array(
        [np.log1p(-1 / orders), -math.log(delta) / (orders - 1), -np.log(orders) / (orders - 1)]
    )
    return terms.sum(axis=0) + ROUNDING_MARGIN * np.abs(terms).sum(axis=0)


def rho_and_order(epsilon: Fraction | float, delta: Fraction | float) -> tuple[Fraction, Fraction]:
    """A ρ, rounded down, and an order α at which a divergence of αρ implies (ε, δ)-DP."""
    allowances = float(epsilon) * (1 - ROUNDING_MARGIN) - conversion_loss(ORDERS, delta)
    best = (allowances / ORDERS).argmax()
    # Nine digits, so that a last-bit difference between maths libraries rarely shows.
    return rounded(allowances[best] / ORDERS[best], 9, up=False), Fraction(ORDERS[best])


def epsilon_for(rho: Fraction | float, delta: Fraction | float) -> float:
    """An ε, rounded up, such that ρ-zCDP implies (ε, δ)-DP."""
    divergences = ORDERS * float(rho) * (1 + ROUNDING_MARGIN)
    return max(0.0, float((divergences + conversion_loss(ORDERS, delta)).min()))


def pure_epsilon(rho: Fraction) -> Fraction:
    """An ε, rounded down, such that pure ε-DP implies ρ-zCDP: ε²/2 ≤ ρ (Bun and Steinke)."""
    grid = 10**15
    return rounded(Fraction(math.isqrt(math.floor(2 * rho * grid**2)), grid), 9, up=False)


def rounded(value: Fraction | float, digits: int, *, up: bool) -> Fraction:
    """Keep this many significant digits."""
    context = Context(digits, ROUND_CEILING if up else ROUND_FLOOR)
    return Fraction(context.divide(*value.as_integer_ratio()))
