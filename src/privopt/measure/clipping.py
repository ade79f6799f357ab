"""Clipping one row's residual onto the integers, for the passes that sum residuals.

Lengths are summed in integers, which is exact and, unlike a sum of floats, can be vectorised.
"""

import numpy as np
from numpy.typing import NDArray

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import inlined, kernel

Steps = NDArray[np.int32]

# A residual is first rounded to this many levels per radius, and capped on each axis at 128 radii.
# Squares then sum within 64 bits in any allowed dimension.
LEVELS = 2**18
MAX_LEVEL = 2.0**25
# Aims just inside the limit, so that rounding error cannot fail the integer check.
INSIDE = 1 - 1e-9


@inlined
def rounded_residual(row: Floats, center: Floats, radius: float, steps: Steps) -> tuple[int, int]:
    """Write row - center into `steps`, in LEVELS per radius. Return its L1 and squared L2 norm."""
    factor, total, squares = LEVELS / radius, np.int64(0), np.int64(0)
    for axis in range(len(row)):
        level = (row[axis] - center[axis]) * factor
        level = level if level < MAX_LEVEL else MAX_LEVEL
        step = np.int32(np.rint(level if level > -MAX_LEVEL else -MAX_LEVEL))
        steps[axis] = step
        total += abs(np.int64(step))
        squares += np.int64(step) * np.int64(step)
    return int(total), int(squares)


@inlined
def scale_within(steps: Steps, length: float, limit: int, norm: int) -> None:
    """Scale `steps` so that a radius, or their `length` if that is more, becomes `limit`.

    Afterwards their norm is at most `limit`, whatever they held: it is checked on the integers.
    """
    factor, total, squares = INSIDE * limit / max(length, LEVELS), np.int64(0), np.int64(0)
    for axis in range(len(steps)):
        step = np.int32(steps[axis] * factor)
        steps[axis] = step
        total += abs(np.int64(step))
        squares += np.int64(step) * np.int64(step)
    too_long = total > limit if norm == 1 else squares > limit * limit
    for axis in range(len(steps) * too_long):
        steps[axis] = 0


@kernel
def clipped_rows(rows: Floats, center: Floats, radius: float, limits: Ints, norm: int) -> Steps:
    """Each row's residual as whole numbers, with a norm of at most its limit (below 2³¹)."""
    steps, lengths = np.empty(rows.shape, np.int32), np.empty(len(rows))
    for row in range(len(rows)):
        total, squares = rounded_residual(rows[row], center, radius, steps[row])
        lengths[row] = float(total) if norm == 1 else np.sqrt(squares)
    for row in range(len(rows)):
        scale_within(steps[row], lengths[row], limits[row], norm)
    return steps
