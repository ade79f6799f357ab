"""Each set's members by times covered, kept up to date as sets are picked."""

import numpy as np

from privopt.data.sources.incidence import Incidence, Indices, index_type
from privopt.numerics.arrays import Bytes, Ints
from privopt.numerics.compiling import kernel

# The sets of this many people fit in a processor's cache.
BLOCK = 2**15
# Reading the ends of this many people's lists first lets the processor wait for them all at once.
READ_AHEAD = 256


class RunningTally:
    """Private. `counts` always equals `matrix.tally(times, depth)`. Picks change `times` in place.

    A pick visits only the sets of the people whom it covers. Nobody is covered more than `depth`
    times, so all the picks together take time in proportion to `depth` times the non-zeros.
    """

    def __init__(self, matrix: Incidence, times: Bytes, depth: int) -> None:
        self._matrix, self._times, self._depth = matrix, times, depth
        self.counts = matrix.tally(times, depth)
        self._firsts = np.zeros(matrix.n_people + 2, np.int64)
        self._sets = np.empty(len(matrix.people), index_type(matrix.n_sets))
        # Each block looks at every set, which must not outweigh the non-zeros.
        block = max(BLOCK, matrix.n_people * matrix.n_sets // (len(matrix.people) + 1))
        _by_person(matrix.starts, matrix.people, times, depth, block, self._firsts, self._sets)

    def pick(self, chosen: int) -> None:
        members = self._matrix.members(chosen)
        _move_up(members, self._firsts, self._sets, self._times, self._depth, self.counts)


@kernel
def _by_person(
    starts: Ints, people: Indices, times: Bytes, depth: int, block: int, firsts: Ints, sets: Indices
) -> None:
    """List person i's sets in sets[firsts[i] : firsts[i + 1]], or none if covered `depth` times.

    Writing all over a large array is slow, so this takes a block of people at a time. Person i is
    counted in firsts[i + 2], and firsts[i + 1] then moves from the start of their list to its end.
    """
    begins, ends = starts[:-1].copy(), starts[:-1].copy()
    for low in range(0, len(times), block):
        high = min(low + block, len(times))
        for j in range(len(ends)):
            at = begins[j] = ends[j]
            while at < starts[j + 1] and people[at] < high:
                firsts[np.uint32(people[at]) + 2] += 1
                at += 1
            ends[j] = at
        for person in range(low, high):
            firsts[person + 2] = firsts[person + 1] + firsts[person + 2] * (times[person] < depth)
        for j in range(len(ends)):
            for person in people[begins[j] : ends[j]]:
                if times[np.uint32(person)] < depth:
                    sets[np.uint64(firsts[np.uint32(person) + 1])] = j
                    firsts[np.uint32(person) + 1] += 1


@kernel
def _move_up(
    members: Indices, firsts: Ints, sets: Indices, times: Bytes, depth: int, counts: Ints
) -> int:
    """Cover the members once more. The result only keeps the compiler from dropping some reads."""
    moving, n_moving = np.empty(len(members), np.uint32), 0
    for person in members:
        moving[n_moving] = person
        n_moving += times[np.uint32(person)] < depth
    read = 0
    for low in range(0, n_moving, READ_AHEAD):
        batch = moving[low : min(low + READ_AHEAD, n_moving)]
        for person in batch:
            read += sets[np.uint64(firsts[person])] ^ sets[np.uint64(firsts[person + 1] - 1)]
        for person in batch:
            before = times[person]
            times[person] += 1
            counts[-1, before] -= 1
            counts[-1, before + 1] += 1
            for at in range(np.uint64(firsts[person]), np.uint64(firsts[person + 1])):
                j = sets[at]
                counts[j, before] -= 1
                counts[j, np.uint32(before + 1)] += 1
    return read
