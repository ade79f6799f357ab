"""A noisy figure with its uncertainty."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A value with its interval, of 95% unless another confidence was asked for."""

    value: float
    low: float
    high: float
