"""A histogram fitted to noisy answers by multiplicative weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from privopt.numerics.arrays import Floats, Ints, Labels, Singles
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter

# The parts of the budget that buy the first guess.
TOTAL_SHARE, MARGINS_SHARE = 0.03, 0.12
FLOOR = 0.2
# After each measurement, all of them are gone through again, until about WORK cells have been
# visited. Starting on a query costs as much as OVERHEAD cells.
MOST_SWEEPS, WORK, OVERHEAD = 20, 4_000_000, 2000
# At the fit, a query's cells are scaled by exp(TRUST × its residual, in deviations). Noisy answers
# contradict each other, and following them all the way would drive weights to nothing.
TRUST = 1.0
# A query within this many deviations of that balance is left alone.
CLOSE = 0.1
LONGEST_STEP = 2.0
# Weights of -1, 0 and 1 are held as whole blocks of this many cells, on which arithmetic is
# vectorised, unless they fill less than this part of those blocks. Others are listed by cell.
LANES, THIN = 64, 1 / 8
# No cell's part of the people falls below this, so that it can always grow again.
LEAST = 1e-200


class _Queries(NamedTuple):
    """Query i has the places and entries from starts[i] to starts[i + 1]. The rest are spare."""

    starts: Ints
    places: Labels
    entries: NDArray[Any]

    def extended(self, kept: Ints, values: Floats) -> "_Queries":
        starts, places, entries = self
        start, end = starts[-1], starts[-1] + len(kept)
        if end > len(places):
            places = np.resize(places, end + end // 4)
            entries = np.resize(entries, (len(places), *entries.shape[1:]))
        places[start:end], entries[start:end] = kept, values[kept]
        return _Queries(np.append(starts, end), places, entries)


class FittedHistogram:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people, self.cells, self._cost = people, people * prior, 0
        # Each query is in one of these, and empty in the other. A sweep waits on memory, so their
        # entries are small.
        self._blocks, self._listed = (
            _Queries(np.zeros(1, np.int64), np.empty(0, np.int32), entries)
            for entries in (np.empty((0, LANES), np.int8), np.empty(0, np.float32))
        )
        # A row for each query: its answer and noise, as parts of the people, its rate, and whether
        # any weight is negative.
        self._measured = np.empty((0, 4))

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        weights = _in_blocks(query)
        used = weights != 0
        blocks, count = np.flatnonzero(used.any(axis=1)), int(np.count_nonzero(used))
        listed = count < THIN * LANES * len(blocks) or (query != np.rint(query)).any()
        none = blocks[:0]
        self._blocks = self._blocks.extended(none if listed else blocks, weights)
        self._listed = self._listed.extended(np.flatnonzero(used) if listed else none, query)
        row = answer / self.people, deviation / self.people, 0, query.min() < 0
        self._measured = np.vstack([self._measured, row])
        self._cost += count + OVERHEAD
        masses = _in_blocks(np.maximum(self.cells / self.people, LEAST))
        for _ in range(min(1 + WORK // self._cost, MOST_SWEEPS)):
            if _sweep(*self._blocks, *self._listed, self._measured, masses):
                break
        self.cells = masses.ravel()[: len(query)] * (self.people / masses.sum())


def _in_blocks(values: Floats) -> Floats:
    return np.append(values, np.zeros(-len(values) % LANES)).reshape(-1, LANES)


@kernel
def _sweep(
    starts: Ints,
    blocks: Labels,
    entries: NDArray[np.int8],
    firsts: Ints,
    cells: Labels,
    weights: Singles,
    measured: Floats,
    masses: Floats,
) -> bool:
    """Step towards each answer, the latest first. Return whether none needed it."""
    settled, whole = True, masses.sum()
    sums, flat = np.empty(LANES), masses.reshape(masses.size)
    for query in range(len(measured) - 1, -1, -1):
        target, noise, rate = measured[query, 0], measured[query, 1], measured[query, 2]
        own = range(np.uint64(starts[query]), np.uint64(starts[query + 1]))
        listed = range(np.uint64(firsts[query]), np.uint64(firsts[query + 1]))
        first = second = 0.0
        if len(own):
            sums[:] = 0
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    sums[lane] += masses[block, lane] * entries[at, lane]
            first = second = sums.sum()
        for at in listed:
            part = flat[np.uint32(cells[at])] * weights[at]
            first += part
            second += part * weights[at]
        mean, give = first / whole, noise / TRUST
        gap = target - mean - give * rate
        if abs(gap) <= CLOSE * noise:
            continue
        if len(own) and measured[query, 3]:
            sums[:] = 0
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    sums[lane] += masses[block, lane] * entries[at, lane] ** 2
            second = sums.sum()
        # Newton's step: the answer's slope in the rate is the variance of the weights.
        step = gap / max(second / whole - mean * mean + give, abs(gap) / LONGEST_STEP)
        measured[query, 2], settled = rate + step, False
        rise, fall = np.exp(step), np.exp(-step)
        if len(own):
            whole += (second + first) / 2 * (rise - 1) + (second - first) / 2 * (fall - 1)
        for at in own:
            block = np.uint32(blocks[at])
            for lane in range(LANES):
                sign = entries[at, lane]
                masses[block, lane] *= rise if sign > 0 else fall if sign < 0 else 1.0
        for at in listed:
            cell, weight = np.uint32(cells[at]), weights[at]
            factor = rise if weight == 1 else fall if weight == -1 else np.exp(step * weight)
            whole += flat[cell] * (factor - 1)
            flat[cell] *= factor
        if not 1e-3 < whole < 1e3:
            whole = masses.sum()
            for at in range(len(flat)):
                flat[at] /= whole
            whole = 1.0
    return settled


def first_fit(meter: Meter, counts: Exact) -> FittedHistogram:
    """Start from the noisy total and each axis's noisy margin, taken as independent."""
    prior, axes = np.ones(1), tuple(range(len(counts.shape)))
    total = meter.noisy("the number of people", counts.sum(axes).reshape(1), share=TOTAL_SHARE)
    for axis in axes:
        exact = counts.sum(axes[:axis] + axes[axis + 1 :])
        margin = meter.noisy("margins", exact, share=MARGINS_SHARE / len(axes))
        # A cell that may be empty must still be able to grow.
        guess = np.maximum(margin.values - margin.deviation, 0) + FLOOR * margin.deviation
        prior = np.outer(prior, guess / guess.sum()).ravel()
    return FittedHistogram(prior, max(float(total.values[0]), 1.0))
