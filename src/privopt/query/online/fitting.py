"""A histogram fitted to noisy answers by multiplicative weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.arrays import Floats, Ints, Labels, Singles, kernel
from privopt.privacy.meter import UNIT, Meter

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
# Queries are held as whole blocks of this many cells, on which arithmetic is vectorised.
LANES = 64
# No cell's part of the people falls below this, so that it can always grow again.
LEAST = 1e-200
# Kinds of query: weights of 0 and 1, of -1 too, and any.
COUNT, SIGNED, FRACTIONAL = range(3)


class Fit:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people, self.cells = people, people * prior
        # Query i has the blocks and weights from starts[i] to starts[i + 1].
        self._starts, self._cost = np.zeros(1, np.int64), 0
        self._blocks = np.empty(0, np.int32)
        # Bytes for as long as all weights are whole, since a sweep waits on memory.
        self._entries: NDArray[Any] = np.empty((0, LANES), np.int8)
        # A row for each query: its answer and noise, as parts of the people, its rate and its kind.
        self._measured = np.empty((0, 4))

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        weights = _in_blocks(query).astype(np.float32)
        if (kind := _kind(weights)) == FRACTIONAL:
            self._entries = self._entries.astype(np.float32, copy=False)
        blocks = np.flatnonzero(weights.any(axis=1))
        start, end = self._starts[-1], self._starts[-1] + len(blocks)
        if end > len(self._blocks):
            self._blocks = np.resize(self._blocks, end + end // 4)
            self._entries = np.resize(self._entries, (end + end // 4, LANES))
        self._blocks[start:end], self._entries[start:end] = blocks, weights[blocks]
        self._starts = np.append(self._starts, end)
        row = answer / self.people, deviation / self.people, 0, kind
        self._measured = np.vstack([self._measured, row])
        self._cost += int(np.count_nonzero(weights != 0)) + OVERHEAD
        masses = _in_blocks(np.maximum(self.cells / self.people, LEAST))
        for _ in range(min(1 + WORK // self._cost, MOST_SWEEPS)):
            if _sweep(self._starts, self._blocks, self._entries, self._measured, masses):
                break
        self.cells = masses.ravel()[: len(query)] * (self.people / masses.sum())


def _kind(weights: Singles) -> int:
    if (weights != np.rint(weights)).any():
        return FRACTIONAL
    return SIGNED if weights.min() < 0 else COUNT


def _in_blocks(values: Floats) -> Floats:
    return np.append(values, np.zeros(-len(values) % LANES)).reshape(-1, LANES)


@kernel
def _sweep(
    starts: Ints, blocks: Labels, entries: NDArray[Any], measured: Floats, masses: Floats
) -> bool:
    """Step towards each answer, the latest first. Return whether none needed it."""
    settled, whole = True, masses.sum()
    sums = np.empty(LANES)
    for query in range(len(measured) - 1, -1, -1):
        target, noise, rate = measured[query, 0], measured[query, 1], measured[query, 2]
        kind = measured[query, 3]
        own = range(np.uint64(starts[query]), np.uint64(starts[query + 1]))
        sums[:] = 0
        for at in own:
            block = np.uint32(blocks[at])
            for lane in range(LANES):
                sums[lane] += masses[block, lane] * entries[at, lane]
        first = second = sums.sum()
        mean, give = first / whole, noise / TRUST
        gap = target - mean - give * rate
        if abs(gap) <= CLOSE * noise:
            continue
        if kind != COUNT:
            sums[:] = 0
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    sums[lane] += masses[block, lane] * entries[at, lane] ** 2
            second = sums.sum()
        # Newton's step: the answer's slope in the rate is the variance of the weights.
        step = gap / max(second / whole - mean * mean + give, abs(gap) / LONGEST_STEP)
        measured[query, 2], settled = rate + step, False
        if kind == FRACTIONAL:
            for at in own:
                for lane in range(LANES):
                    if entries[at, lane]:
                        change = masses[blocks[at], lane] * np.expm1(step * entries[at, lane])
                        masses[blocks[at], lane] += change
                        whole += change
        else:
            rise, fall = np.exp(step), np.exp(-step)
            whole += (second + first) / 2 * (rise - 1) + (second - first) / 2 * (fall - 1)
            for at in own:
                block = np.uint32(blocks[at])
                for lane in range(LANES):
                    weight = entries[at, lane]
                    masses[block, lane] *= rise if weight > 0 else fall if weight < 0 else 1.0
        if not 1e-3 < whole < 1e3:
            whole = masses.sum()
            for at in range(len(masses)):
                for lane in range(LANES):
                    masses[at, lane] /= whole
            whole = 1.0
    return settled


def first_fit(meter: Meter, counts: Ints) -> Fit:
    """Start from the noisy total and each axis's noisy margin, taken as independent.

    Each is a histogram of the people, so has the sensitivity UNIT.
    """
    exact = counts.sum().reshape(1)
    total = meter.noisy("the number of people", exact, sensitivity=UNIT, share=TOTAL_SHARE)
    prior, axes = np.ones(1), range(counts.ndim)
    for axis in axes:
        exact = counts.sum(axis=tuple(other for other in axes if other != axis))
        margin = meter.noisy("margins", exact, sensitivity=UNIT, share=MARGINS_SHARE / counts.ndim)
        # A cell that may be empty must still be able to grow.
        guess = np.maximum(margin.values - margin.deviation, 0) + FLOOR * margin.deviation
        prior = np.outer(prior, guess / guess.sum()).ravel()
    return Fit(prior, max(float(total.values[0]), 1.0))
