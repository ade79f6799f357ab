"""How far one noisy number may be from the truth."""

import math

from scipy.special import ndtri

from privopt.privacy.meter import Meter

# The probability with which a guarantee holds, if it cannot be certain and the caller names none.
CONFIDENCE = 0.999999


def margin(meter: Meter, deviation: float, risk: float) -> float:
    """What the meter's noise exceeds, in one given direction, with probability `risk`."""
    return deviation * (-math.log(2 * risk) / math.sqrt(2) if meter.budget.pure else -ndtri(risk))
