"""How far one noisy number may be from the truth."""

from privopt.numerics.estimate import tail_deviations
from privopt.privacy.meter import Meter

# The probability with which a guarantee holds, if it cannot be certain and the caller names none.
CONFIDENCE = 0.999999


def margin(meter: Meter, deviation: float, risk: float) -> float:
    """What the meter's noise exceeds, in one given direction, with probability `risk`."""
    return deviation * tail_deviations(risk, meter.budget.pure)
