"""A noisy figure with its uncertainty."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats

GAUSSIAN_DEVIATIONS = 1.96
# ln(20) / √2, for a single Laplace draw. Sums of several are closer to a Gaussian.
LAPLACE_DEVIATIONS = 2.12


class Estimate(NamedTuple):
    """A noisy figure with its interval, as a named tuple.

    The interval is for the answer that the raw data would give. It does not treat the people as a
    sample of a larger population. Its confidence is 95%, unless the call asked for another.

    Attributes
    ----------
    value : float
        The estimate.
    low, high : float
        The ends of the interval, which need not be centred on `value`. Both are NaN if the release
        cannot give an interval.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(5, 1, (5000, 2))
    >>> value, low, high = po.coreset(homes, domain=po.Box([0, 0], [10, 10]), epsilon=1).people
    >>> round(value, -3), low < value < high
    (5000.0, True)
    """

    value: float
    low: float
    high: float


class Estimates(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of values, with the ends of their 95% intervals as the arrays `low` and `high`.

    What is computed from it is a plain array, since it would not have the same intervals.
    """

    low: Floats
    high: Floats

    def __new__(cls, values: Floats, low: Floats, high: Floats) -> Self:
        estimates = np.array(values, np.float64).view(cls)
        estimates.low, estimates.high = low, high
        return estimates

    @property
    def value(self) -> Floats:
        return np.asarray(self)

    def __getitem__(self, index: Any) -> Any:
        return self.value[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        ends = getattr(self, "low", None), getattr(self, "high", None)  # A copy has none.
        return type(self), (self.value, *ends)

    def __repr__(self) -> str:
        return repr(self.value)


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
