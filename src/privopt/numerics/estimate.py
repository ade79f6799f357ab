"""A noisy figure with its uncertainty."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import NamedTuple

from privopt.errors import InputError
from privopt.numerics.arrays import Floats

GAUSSIAN_DEVIATIONS = 1.96
# ln(20) / √2, for a single Laplace draw. Sums of several are closer to a Gaussian.
LAPLACE_DEVIATIONS = 2.12


class Estimate(NamedTuple):
    """A value with its interval, of 95% unless another confidence was asked for."""

    value: float
    low: float
    high: float


def check_confidence(confidence: float) -> float:
    if not isinstance(confidence, Real) or not 0.5 <= confidence < 1:
        raise InputError(
            f"confidence must be from 0.5 to below 1, such as 0.95, not {confidence!r}."
        )
    return float(confidence)


def tail_deviations(risk: float, laplace: bool) -> float:
    """The deviations that one draw exceeds, on a given side, with probability `risk` ≤ 1/2."""
    return -math.log(2 * risk) / math.sqrt(2) if laplace else -NormalDist().inv_cdf(risk)


def multiplier(laplace: bool) -> float:
    """Half the width of a 95% interval for a sum of independent noise, in deviations."""
    return LAPLACE_DEVIATIONS if laplace else GAUSSIAN_DEVIATIONS


def interval(value: float, deviation: float, laplace: bool) -> Estimate:
    margin = multiplier(laplace) * deviation
    return Estimate(float(value), float(value - margin), float(value + margin))


@dataclass(frozen=True)
class Noisy:
    """Publishable values in units of one person, and the standard deviation of their noise."""

    values: Floats
    deviation: float


def figure_text(value: float, digits: int = 3) -> str:
    """A number to so many significant digits, with separators and mostly without an exponent."""
    rounded = f"{value:.{digits}g}"
    return f"{float(rounded):,.12g}" if 1e-4 <= abs(value) < 1e12 else rounded


def people_text(people: float) -> str:
    return figure_text(round(float(people), 0))
