"""The linear-query mechanism: noise on a product of integer strategies times a histogram.

Neighbours: one person added or removed, who moves the histogram by at most UNIT in L1.

Sensitivity: a column of a Kronecker product has the product of its factors' norms, so by the
triangle inequality the measurements move by at most FINE times the product of the strategies'
largest columns. They are computed exactly, and rounded once, which moves each by less than 1 more.

Cost: one step of the meter. Everything after it is computed from the noisy measurements.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.accounting.budget import Budget
from privopt.privacy.meter import MAX_SCALE, UNIT, Meter
from privopt.query.linear.strategy import BITS, ONE, Norm, Strategy
from privopt.query.linear.workloads import along

# One person, in the measurements. Finer than UNIT, so that the rounding adds next to no noise.
FINE = 2**28


def measure(
    meter: Meter, what: str, counts: Ints, strategies: Sequence[Strategy], *, copies: int = 1
) -> tuple[Floats, float]:
    """Spend what is left. Return unbiased cells, in people, and the measurements' deviation.

    With `copies`, the first axis lists that many histograms, and a person is in each of them.
    """
    noisy = meter.noisy(
        what,
        exact_product(counts * (FINE // UNIT), strategies),
        sensitivity=sensitivity(strategies, meter.norm, copies),
        share=meter.remaining,
        unit=FINE,
    )
    cells = noisy.values
    for axis, strategy in enumerate(strategies):
        cells = along(axis, strategy.solve, cells)
    return np.ascontiguousarray(cells), noisy.deviation


def sensitivity(strategies: Sequence[Strategy], norm: Norm, copies: int = 1) -> int:
    columns = (Fraction(strategy.largest_column(norm), ONE**norm) for strategy in strategies)
    exact = math.ceil(copies * FINE**norm * math.prod(columns))
    rounds = any(strategy.matrix is not None for strategy in strategies)
    rounding = math.prod(strategy.n_rows for strategy in strategies) if rounds else 0
    if norm == 1:
        return exact + rounding
    return sum(math.isqrt(square - 1) + 1 for square in (exact, rounding) if square)


def check_noise(meter: Meter, strategies: Sequence[Strategy], copies: int, share: float) -> None:
    """Refuse, before anything is spent, if `measure` could not draw its noise with this share."""
    if sensitivity(strategies, meter.norm, copies) * meter.deviation(share) > MAX_SCALE:
        raise InputError(
            f"Spread over {copies:,} axes, this budget buys only noise. Use a larger budget or "
            "fewer columns."
        )


def unit_deviation(budget: Budget) -> float:
    """The noise that a whole budget gives to a count."""
    amount = float(budget.amount)
    return math.sqrt(2) / amount if budget.pure else 1 / math.sqrt(2 * amount)


def exact_product(counts: Ints, strategies: Sequence[Strategy]) -> Ints:
    """Apply each `matrix / ONE` along its axis, with an error that lies in a range of width < 1.

    Numbers are held as digits in base ONE, from -ONE/2 to ONE/2. A row of MAX_AXIS entries times
    such digits sums to at most 2^51, so floating-point BLAS is exact in any order. No entry of
    `matrix / ONE` is above 1, so the result fits wherever the sum of the counts does.
    """
    digits, places = _carried([counts]), 0
    for axis, strategy in enumerate(strategies):
        if strategy.matrix is not None:
            digits = _carried([along(axis, partial(_times, strategy), digit) for digit in digits])
            places += 1
    result = np.zeros(digits[0].shape, np.int64)
    for digit in reversed(digits[places:]):
        result = result * ONE + digit
    return result


def _times(strategy: Strategy, digits: Ints) -> Ints:
    # Whole people leave the lowest digits empty.
    if not digits.any():
        return np.zeros((strategy.n_rows, digits.shape[1]), np.int64)
    return strategy.times(digits.astype(np.float64)).astype(np.int64)


def _carried(sums: list[Ints]) -> list[Ints]:
    """The digits of Σ sums[i] · ONE^i, lowest first."""
    digits: list[Ints] = []
    carry = np.zeros_like(sums[0])
    while len(digits) < len(sums) or carry.any():
        value = carry + (sums[len(digits)] if len(digits) < len(sums) else 0)
        carry = (value + ONE // 2) >> BITS
        digits.append(value - (carry << BITS))
    return digits
