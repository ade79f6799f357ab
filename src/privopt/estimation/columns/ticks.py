"""Round numbers and round dates. Bins that end on them are easy to read, and spikes lie on them."""

import math

import numpy as np

from privopt.numerics.arrays import Floats

# Steps finer than this part of the numbers themselves would not be round when printed.
RESOLUTION = 1e-12
ROUND_DIGITS = 12
ROUND_STEPS = np.outer(10.0 ** np.arange(ROUND_DIGITS), [5, 10]).ravel()
FINE_DIGITS = np.r_[100:200:5, 200:500:10, 500:1000:20]
# A unit of the calendar, how many of it make a step, and about how many days that is.
CALENDAR = [("D", 1, 1), ("D", 7, 7), ("M", 1, 30), ("M", 3, 91)] + [
    ("Y", years, 365 * years) for years in (1, 5, 10, 50, 100, 1000)
]
# What to add to each unit's count from 1970, so that weeks start on Monday and decades in year 0.
ORIGINS = {"D": 3, "M": 0, "Y": 1970}


def ticks(low: float, high: float, pieces: float, *, whole: bool, dates: bool) -> Floats:
    """Evenly spaced, strictly between the ends, and making at least `pieces` if they can."""
    if high <= low:
        return np.empty(0)
    widest = max((high - low) / pieces, RESOLUTION * max(abs(low), abs(high)), whole, 1e-200)
    if dates:
        unit, step, _ = max((each for each in CALENDAR if each[2] <= widest), key=lambda x: x[2])
        first, last = np.array([low, high]).astype("M8[D]").astype(f"M8[{unit}]").astype(np.int64)
        counts = np.arange(first - (first + ORIGINS[unit]) % step, last + 1, step)
        found = counts.astype(f"M8[{unit}]").astype("M8[D]").astype(np.float64)
        if unit == "D":  # Weeks alone would leave no way to make months of them.
            found = np.union1d(found, ticks(low, high, (high - low) / 31, whole=True, dates=True))
    else:
        power = math.floor(math.log10(widest))
        step = max(digit for digit in (1, 2, 5) if digit == 1 or digit * 10.0**power <= widest)
        size = step * 10.0**power
        found = decimals(
            np.arange(math.floor(low / size), math.ceil(high / size) + 1) * step, power
        )
    return found[(found > low) & (found < high)]


def roundest(low: float, high: float, near: float, *, whole: bool, dates: bool) -> float | None:
    """The roundest number strictly between the ends, if there is any."""
    for pieces in (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 8):
        if len(found := ticks(low, high, pieces, whole=whole, dates=dates)):
            return float(found[np.abs(found - near).argmin()])
    return None


def roundness(values: Floats, dates: bool) -> Floats:
    """Higher for a rounder value: about the logarithm of the largest round step that reaches it."""
    if dates:
        days = values.astype("M8[D]")
        months, years = (days.astype(unit).astype(np.int64) for unit in ("M8[M]", "M8[Y]"))
        starts = days == days.astype("M8[M]"), months % 3 == 0, months % 12 == 0, years % 5 == 0
        return np.asarray(np.cumprod(starts, axis=0).sum(axis=0), float)
    powers = np.floor(np.log10(np.maximum(np.abs(values), 1e-200))) - ROUND_DIGITS
    digits = np.rint(values / 10.0**powers)
    zeros = (digits[:, None] % ROUND_STEPS == 0).sum(axis=1) / 2
    return np.where(values == 0, powers.max() + 2 * ROUND_DIGITS, powers + zeros)


def magnitudes(low: float, high: float, decades: int, fine: bool) -> Floats:
    """0, and round multiples of the largest few powers of ten, of either sign, between the ends."""
    top = math.floor(math.log10(max(abs(low), abs(high))))
    digits = FINE_DIGITS if fine else np.array([100, 200, 500])
    sizes = np.concatenate([decimals(digits, top - 2 - at) for at in range(decades)])
    found = np.unique(np.concatenate([[0], sizes, -sizes]))
    return found[(found > low) & (found < high)]


def decimals(digits: np.ndarray, power: int) -> Floats:
    """The floats that these numbers would be if typed, as 3 × 0.1 is not."""
    return np.asarray(digits * 10.0**power if power >= 0 else digits / 10.0**-power)
