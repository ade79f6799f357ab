"""Cells of a binary tree over the domain, named by integer keys.

Each level halves the longest side. A point's key lists, from its top bit down, which half it takes
at each level. So the cell at depth t is a run of 2^(KEY_BITS - t) keys, and a partition of the
domain is the sorted list of its cells' first keys.
"""

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel

KEY_BITS = 62
# A coordinate is rounded to AXIS_BITS bits, which are moved into the key a digit at a time.
DIGIT_BITS = 10
AXIS_BITS = 3 * DIGIT_BITS


class Layout:
    """The order in which the axes of a box with these half-widths are halved.

    axes: (depth,) the axis that each level halves.
    sides: (depth + 1, d) the sides of a cell at each depth, in unit coordinates.
    diagonals: (depth + 1,) its diagonal.
    """

    def __init__(self, half_widths: Floats) -> None:
        self.half_widths, self.dimension = half_widths, len(half_widths)
        sides = [2 * half_widths]
        axes: list[int] = []
        while len(axes) < KEY_BITS and axes.count(axis := int(sides[-1].argmax())) < AXIS_BITS:
            axes.append(axis)
            sides.append(sides[-1].copy())
            sides[-1][axis] /= 2
        self.axes, self.sides, self.depth = np.array(axes), np.array(sides), len(axes)
        self.diagonals = np.linalg.norm(self.sides, axis=1)
        places = np.zeros((self.dimension, AXIS_BITS), np.int64)
        for level, axis in enumerate(axes):
            places[axis, AXIS_BITS - 1 - axes[:level].count(axis)] = 1 << (KEY_BITS - 1 - level)
        digit_bits = np.arange(2**DIGIT_BITS) >> np.arange(DIGIT_BITS)[:, None] & 1
        self._tables = places.reshape(-1, 3, DIGIT_BITS) @ digit_bits

    def keys(self, columns: Floats) -> Ints:
        """The keys of (d, n) unit coordinates. A point outside takes the nearest cell."""
        return _keys(columns, self.half_widths, self._tables)

    def boxes(self, starts: Ints, depths: Ints) -> tuple[Floats, Floats]:
        """The lower and upper corners, each (m, d), of cells."""
        starts, depths = np.ascontiguousarray(starts), np.ascontiguousarray(depths)
        lower = _corners(starts, depths, self.axes, self.sides) - self.half_widths
        return lower, lower + self.sides[depths]


@kernel
def _corners(starts: Ints, depths: Ints, axes: Ints, sides: Floats) -> Floats:
    corners = np.zeros((len(starts), sides.shape[1]))
    for cell in range(len(starts)):
        for level in range(depths[cell]):
            upper = starts[cell] >> (KEY_BITS - 1 - level) & 1
            corners[cell, axes[level]] += upper * sides[level + 1, axes[level]]
    return corners


@kernel
def _keys(columns: Floats, half_widths: Floats, tables: Ints) -> Ints:
    dimension, count = columns.shape
    keys, steps = np.zeros(count, np.int64), np.empty(count, np.int32)
    mask, last = 2**DIGIT_BITS - 1, 2.0**AXIS_BITS - 1
    for axis in range(dimension):
        half, column = half_widths[axis], columns[axis]
        factor = 2.0 ** (AXIS_BITS - 1) / max(half, 1e-200)
        for row in range(count):
            scaled = (column[row] + half) * factor
            steps[row] = np.int32(last if scaled > last else scaled if scaled > 0 else 0.0)
        low, middle, high = tables[axis, 0], tables[axis, 1], tables[axis, 2]
        for row in range(count):
            step = steps[row]
            keys[row] |= (
                low[np.uint32(step & mask)]
                | middle[np.uint32(step >> DIGIT_BITS & mask)]
                | high[np.uint32(step >> 2 * DIGIT_BITS)]
            )
    return keys
