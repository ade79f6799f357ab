"""The scale of the values and a first price, which spare the caller a bound on the values.

At one price for all goods, an agent asks for their favourite or for nothing. Each selection finds
where an excess of demand, which falls as that price rises, crosses 0. One agent moves every excess
by at most one, and so every score too.
"""

import math

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.errors import UnusableDataError
from privopt.lp.allocation_agents import LARGEST_VALUE, Agents
from privopt.privacy.meter import UNIT, Meter

SCALES = np.geomspace(1 / LARGEST_VALUE, LARGEST_VALUE, 257)
PARTS = np.linspace(0, 1, 101)
# The part of the budget here that finds the scale, which has more wrong answers to rule out.
SCALE_SHARE = 0.6
# So many units of a selection's noise outweigh all the wrong scales together.
CLEAR = 13


def opening(agents: Agents, supply: Floats, meter: Meter, share: float) -> tuple[float, float]:
    """A price that puts half the agents off and crowds no good; and one that meets the supply."""
    goods, values = agents.favourites(supply > 0)
    order = np.argsort(-values)
    goods, values = goods[order], values[order]
    # No sum of agents comes near this, and it keeps the scores in range.
    whole = np.minimum(supply, 2**36).astype(np.int64)
    total = min(int(whole.sum()), 2**36)

    noise = meter.deviation(share * SCALE_SHARE) * (math.sqrt(2) if meter.budget.pure else 1)
    clear, counts = math.ceil(CLEAR * noise), np.searchsorted(-values, -SCALES)
    # Too high a scale would put everybody off. Too low a one only leaves more to rationing.
    excess = counts - max(min(total, len(values) // 2), clear)
    demand = -whole - clear
    for at, earlier in zip(range(len(SCALES))[::-1], [0, *counts[:0:-1]], strict=True):
        np.add.at(demand, goods[earlier : counts[at]], 1)
        excess[at] = max(excess[at], demand.max())
    scale = float(SCALES[_crossing(meter, excess, share * SCALE_SHARE)])
    if scale == SCALES[-1]:
        raise UnusableDataError(
            f"By a noisy count, many values are near or above {LARGEST_VALUE:.2g}, where prices "
            "cannot tell them apart. Give the values in a larger unit, such as millions."
        )

    excess = np.searchsorted(-values, -scale * PARTS) - total
    return scale, scale * float(PARTS[_crossing(meter, excess, share * (1 - SCALE_SHARE))])


def _crossing(meter: Meter, excess: Ints, share: float) -> int:
    """The best place has no excess, and follows one that has."""
    misses = np.maximum(np.append(excess[:-1], 0), -np.append(0, excess[:-1]))
    scores = -np.maximum(misses, 0) * UNIT
    return meter.select("finding the scale of the values", scores, sensitivity=UNIT, share=share)
