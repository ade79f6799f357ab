"""Confidence bounds on a probability, from a count of independent trials."""

import numpy as np
from scipy.special import betaincinv

from privopt.numerics.arrays import Floats, Ints


def at_least(hits: int, trials: int, failure: float) -> float:
    """Clopper and Pearson's bound: it exceeds the probability with chance at most `failure`."""
    return float(betaincinv(hits, trials - hits + 1, failure)) if hits else 0.0


def at_most(hits: int, trials: int, failure: float) -> float:
    return 1 - at_least(trials - hits, trials, failure)


def wilson_bound(hits: Ints, trials: int, deviations: float) -> Floats:
    """Wilson's bound, below the share if `deviations` is negative. Fast, and only for choosing."""
    spread = deviations * np.sqrt(hits * (1 - hits / trials) + deviations**2 / 4)
    return ((hits + deviations**2 / 2 + spread) / (trials + deviations**2)).clip(0, 1)
