"""95% intervals for weighted sums of independent noise."""

from privopt.estimate import Estimate

GAUSSIAN_DEVIATIONS = 1.96
# ln(20) / √2, for a single Laplace draw. Sums of several are closer to a Gaussian.
LAPLACE_DEVIATIONS = 2.12


def multiplier(laplace: bool) -> float:
    """Half an interval's width, in standard deviations."""
    return LAPLACE_DEVIATIONS if laplace else GAUSSIAN_DEVIATIONS


def interval(value: float, deviation: float, laplace: bool) -> Estimate:
    margin = multiplier(laplace) * deviation
    return Estimate(float(value), float(value - margin), float(value + margin))
