"""Random draws that match their chances more closely than independent ones would."""

import numpy as np

from privopt.arrays import Bytes, Floats, Labels, kernel


def draw_evenly(
    chances: Floats, groups: Labels, given: Labels, order: Labels, rng: np.random.Generator
) -> tuple[Labels, Labels]:
    """A cell for each row, from its `given` group, and `order` stably sorted by those cells.

    Each cell is in one of `groups`, whose chances add up to 1. By systematic sampling, it gets its
    expected number of rows to within one, and about its share of any run of rows in `order`.
    """
    offsets = rng.random(max(groups.max(), given.max()) + 1)
    order, starts = _sorted_by(given, order, len(offsets))
    flips = np.unpackbits(rng.integers(256, size=len(given) // 4 + 1, dtype=np.uint8))
    cells = _draw(chances, groups, given, order, starts, offsets, _spread(len(given), flips))
    return cells, _sorted_by(cells, order, len(chances))[0]


@kernel
def _spread(count: int, flips: Bytes) -> Labels:
    """At least `count` places, shuffled so that each aligned run of 2ᵏ comes once in every 2⁻ᵏ."""
    places, done = np.zeros(2 * count, np.int32), 1
    while done < count:
        for at in range(done):
            place = 2 * places[at] + flips[done + at]
            places[at], places[done + at] = place, place ^ 1
        done *= 2
    return places[:done]


@kernel
def _sorted_by(keys: Labels, order: Labels, count: int) -> tuple[Labels, Labels]:
    """A stable counting sort, and where each of the `count` keys starts, followed by the end."""
    starts, result = np.zeros(count + 1, np.int32), np.empty(len(order), np.int32)
    for key in keys:
        starts[np.uint32(key)] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    for row in order[::-1]:
        key = np.uint32(keys[np.uint32(row)])
        starts[key] -= 1
        result[np.uint32(starts[key])] = row
    return result, starts


@kernel
def _draw(
    chances: Floats,
    groups: Labels,
    given: Labels,
    order: Labels,
    starts: Labels,
    offsets: Floats,
    spread: Labels,
) -> Labels:
    """A group's cells fill its run of slots, and its rows take those in the order of `spread`."""
    slots, drawn = np.zeros(len(order), np.int32), np.empty(len(order), np.int32)
    filled, sums, last = starts.copy(), offsets.copy(), np.zeros(len(offsets), np.int32)
    for cell in range(len(chances)):
        group = groups[cell]
        sums[group] += chances[cell] * (starts[group + 1] - starts[group])
        last[group] = cell
        while filled[group] < min(starts[group] + int(sums[group]), starts[group + 1]):
            slots[filled[group]] = cell
            filled[group] += 1
    for group in range(len(offsets)):
        # Rounding can leave a slot over.
        while filled[group] < starts[group + 1]:
            slots[filled[group]] = last[group]
            filled[group] += 1
    for place in spread:
        if place < len(order):
            row = np.uint32(order[np.uint32(place)])
            at = np.uint32(given[row])
            filled[at] -= 1
            drawn[row] = slots[np.uint32(filled[at])]
    return drawn
