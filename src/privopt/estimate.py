"""A noisy figure with its uncertainty."""

from numbers import Real
from typing import NamedTuple

from privopt.errors import InputError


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
