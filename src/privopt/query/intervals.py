"""Estimates of linear queries, kept within what a histogram of people could give.

The truth is in that range, so clipping never lowers an interval's coverage. It does bias the value,
so it comes last, after any sum. The interval lies around the clipped value, so that a very
negative draw does not read as a certain 0.
"""

import math

import numpy as np

from privopt.measure.statements import rounding_of
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, multiplier
from privopt.privacy.statement import Statement


def estimate_of(
    value: float,
    deviation: float,
    statement: Statement,
    weights: Floats | None = None,
    slack: float = 0.0,
) -> Estimate:
    """For a count of people, or their sum of `weights`. `slack` bounds any error but the noise."""
    margin = multiplier(statement.laplace) * deviation + slack
    margin += rounding_of(statement, abs(value))
    least = -math.inf if weights is not None and weights.min() < 0 else 0
    most = math.inf if weights is None or weights.max() > 0 else 0
    value = min(max(value, least), most)
    return Estimate(*np.clip([value, value - margin, value + margin], least, most).tolist())
