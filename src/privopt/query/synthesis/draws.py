"""Random draws that match their chances more closely than independent ones would."""

import numpy as np

from privopt.arrays import Floats, Ints, Labels


def draw_evenly(chances: Floats, groups: Labels, given: Ints, rng: np.random.Generator) -> Ints:
    """A cell for each row, from its `given` group, by systematic sampling. `given` is sorted.

    Each cell is in one of `groups`, whose chances add up to 1. It gets its expected number of rows
    to within one, and about its share of any run of neighbouring rows.
    """
    cells = sorted_by(groups, np.arange(len(groups)))
    ends = np.cumsum(np.bincount(groups))
    counts = np.bincount(given, minlength=len(ends))
    rank = np.arange(len(given)) - (np.cumsum(counts) - counts)[given]
    # The running sum of the chances passes g as group g begins.
    points = given + (rank + rng.random(len(ends))[given]) / counts[given]
    found = np.searchsorted(np.cumsum(chances[cells]), points, side="right")
    found = found.clip(np.append(0, ends)[given], ends[given] - 1)
    drawn = np.empty(len(given), np.int64)
    drawn[np.argsort(given + _spread(len(given), rng) / 2)] = cells[found]
    return drawn


def sorted_by(keys: Ints | Labels, order: Ints) -> Ints:
    """`order`, stably sorted by its members' keys. NumPy sorts short integers in linear time."""
    short = keys[order].astype(np.min_scalar_type(keys.max()))
    return order[np.argsort(short, kind="stable")]


def _spread(count: int, rng: np.random.Generator) -> Floats:
    """Uniform numbers below 1, of which each aligned run of 2ᵏ has one in every 2⁻ᵏ."""
    points = rng.random(1)
    while len(points) < count:
        upper = rng.integers(2, size=len(points))
        points = np.column_stack([points + upper, points + 1 - upper]).ravel() / 2
    return points[:count]
