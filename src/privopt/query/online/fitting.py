"""A histogram fitted to noisy answers by multiplicative weights."""

import numpy as np

from privopt.arrays import Floats, Ints, Labels, kernel
from privopt.privacy.meter import UNIT, Meter
from privopt.weights import Weights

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


class Fit:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people = people
        self._weights = Weights(len(prior), np.maximum(prior, 1e-300))
        # Query i has the cells and weights from starts[i] to starts[i + 1].
        self._starts = np.zeros(1, np.int64)
        self._places, self._entries = np.empty(0, np.int32), np.empty(0)
        # A row for each query: its answer and noise, as parts of the people, and its rate.
        self._measured = np.empty((0, 3))

    @property
    def cells(self) -> Floats:
        return self.people * self._weights.current

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        places = np.flatnonzero(query)
        start, end = self._starts[-1], self._starts[-1] + len(places)
        if end > len(self._places):
            self._places = np.resize(self._places, end + end // 4)
            self._entries = np.resize(self._entries, end + end // 4)
        self._places[start:end], self._entries[start:end] = places, query[places]
        self._starts = np.append(self._starts, end)
        shares = answer / self.people, deviation / self.people
        self._measured = np.vstack([self._measured, (*shares, 0)])
        # The steps are gathered here, so that each touches only its own query's cells.
        masses, gains = self._weights.current.copy(), np.zeros(len(query))
        sweeps = min(1 + WORK // (end + OVERHEAD * len(self._measured)), MOST_SWEEPS)
        for _ in range(sweeps):
            if _sweep(self._starts, self._places, self._entries, self._measured, masses, gains):
                break
        self._weights.update(gains, 1)


@kernel
def _sweep(
    starts: Ints, places: Labels, entries: Floats, measured: Floats, masses: Floats, gains: Floats
) -> bool:
    """Step towards each answer, the latest first. Return whether none needed it."""
    settled, whole = True, masses.sum()
    for query in range(len(measured) - 1, -1, -1):
        cells = places[starts[query] : starts[query + 1]]
        weights = entries[starts[query] : starts[query + 1]]
        target, noise, rate = measured[query, 0], measured[query, 1], measured[query, 2]
        first = second = 0.0
        for at in range(len(cells)):
            part = masses[np.uint32(cells[at])] * weights[at]
            first += part
            second += part * weights[at]
        mean, give = first / whole, noise / TRUST
        gap = target - mean - give * rate
        if abs(gap) <= CLOSE * noise:
            continue
        # Newton's step: the answer's slope in the rate is the variance of the weights.
        step = gap / max(second / whole - mean * mean + give, abs(gap) / LONGEST_STEP)
        measured[query, 2], settled = rate + step, False
        rise = np.exp(step)
        for at in range(len(cells)):
            cell, weight = np.uint32(cells[at]), weights[at]
            factor = rise if weight == 1 else 1 / rise if weight == -1 else np.exp(step * weight)
            gains[cell] += step * weight
            whole += masses[cell] * (factor - 1)
            masses[cell] *= factor
        if not 1e-3 < whole < 1e3:
            whole = masses.sum()
            for at in range(len(masses)):
                masses[at] /= whole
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
