"""The nearest histogram with a given total."""

import numpy as np

from privopt.numerics.arrays import Floats


def onto_simplex(values: Floats, total: float) -> Floats:
    """The nearest non-negative array, in L2, that adds up to `total`, which is not negative."""
    ranked = np.sort(values, axis=None)[::-1]
    # Lowering the k largest values by the k-th of these would leave them exactly the total.
    shifts = (np.cumsum(ranked) - total) / np.arange(1, ranked.size + 1)
    return np.maximum(values - shifts.max(), 0)
