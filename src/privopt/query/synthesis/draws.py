"""Random draws that match their chances more closely than independent ones would."""

import numpy as np

from privopt.numerics.arrays import Bytes, Floats, Labels
from privopt.numerics.compiling import kernel


def draw_evenly(
    chances: Floats, groups: Labels, given: Labels, order: Labels, rng: np.random.Generator
) -> tuple[Labels, Labels]:
    """A cell for each row, from its `given` group, and `order` stably sorted by those cells.

    Each cell is in one of `groups`, whose chances add up to 1. It gets its expected number of rows
    to within one, and about its share of any run of rows in `order`.
    """
    order, starts = _sorted_by(given, order, int(max(groups.max(), given.max())) + 1)
    slots = _slots(chances, groups, starts, rng.random(len(chances)))
    flips = np.unpackbits(rng.integers(256, size=len(given) // 4 + 1, dtype=np.uint8))
    turns = rng.random(len(starts) - 1)
    cells = _deal(slots, given, order, starts, turns, _spread(len(given), flips))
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
def _slots(chances: Floats, groups: Labels, starts: Labels, coins: Floats) -> Labels:
    """Fill each group's run of slots with its cells, by Chromy's sequential sampling.

    The running sum of expected rows is rounded up with the chance of its fraction. One coin for a
    whole group would do that too, but takes every k-th cell of a flat table, and so skips labels.
    """
    slots, filled, count = np.empty(starts[-1], np.int32), starts.copy(), len(starts) - 1
    fractions, ahead, last = np.zeros(count), np.zeros(count, np.int32), np.zeros(count, np.int32)
    for cell in range(len(chances)):
        group = np.uint32(groups[cell])
        before, end = fractions[group], starts[group + 1]
        expected = before + chances[cell] * (end - starts[group])
        after = expected - int(expected)
        if after >= before:
            up = ahead[group] | (coins[cell] * (1 - before) < after - before)
        else:
            up = ahead[group] & (coins[cell] * before < after)
        stop = min(filled[group] + int(expected) + up - ahead[group], end)
        fractions[group], ahead[group], last[group] = after, up, cell
        while filled[group] < stop:
            slots[filled[group]] = cell
            filled[group] += 1
    for each in range(count):
        # Rounding can leave a slot over.
        for slot in range(filled[each], starts[each + 1]):
            slots[slot] = last[each]
    return slots


@kernel
def _deal(
    slots: Labels, given: Labels, order: Labels, starts: Labels, turns: Floats, spread: Labels
) -> Labels:
    """Rows take their group's slots in the order of `spread`, going round from a random one."""
    drawn, cursors = np.empty(len(order), np.int32), starts.copy()
    for each in range(len(turns)):
        cursors[each] += int(turns[each] * (starts[each + 1] - starts[each]))
    for place in spread:
        if place < len(order):
            row = np.uint32(order[np.uint32(place)])
            group = np.uint32(given[row])
            slot = (cursors[group] if cursors[group] > starts[group] else starts[group + 1]) - 1
            drawn[row], cursors[group] = slots[np.uint32(slot)], slot
    return drawn
