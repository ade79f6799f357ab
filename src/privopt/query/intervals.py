"""Estimates of linear queries, kept within what a histogram of people could give.

The truth is in that range, so clipping never lowers an interval's coverage. It does bias the value,
so it comes last, after any sum. The interval lies around the clipped value, so that a very
negative draw does not read as a certain 0.
"""

import math

import numpy as np

from privopt.measure.statements import EVEN_WEIGHTS_RULE
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, multiplier
from privopt.privacy.meter import UNIT
from privopt.privacy.statement import Statement

# A person's weight is split over their t rows and rounded down, which loses under t / UNIT of it.
# This allows for 16 rows each, and adds one person in a million to an interval.
SPLIT_ROUNDING = 16 / UNIT


def rounding_of(statement: Statement) -> float:
    """The part of a count that may have been lost before the noise."""
    return SPLIT_ROUNDING if EVEN_WEIGHTS_RULE in statement.rules else 0.0


def estimate_of(
    value: float,
    deviation: float,
    statement: Statement,
    weights: Floats | None = None,
    slack: float = 0.0,
) -> Estimate:
    """For a count of people, or their sum of `weights`. `slack` bounds any error but the noise."""
    margin = multiplier(statement.rho is None) * deviation + slack
    margin += rounding_of(statement) * abs(value)
    least = -math.inf if weights is not None and weights.min() < 0 else 0
    most = math.inf if weights is None or weights.max() > 0 else 0
    value = min(max(value, least), most)
    return Estimate(*np.clip([value, value - margin, value + margin], least, most).tolist())
