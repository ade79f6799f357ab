"""A histogram fitted to noisy answers by multiplicative weights."""

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.weights import Weights

# The parts of the budget that buy the first guess.
TOTAL_SHARE, MARGINS_SHARE = 0.03, 0.12
FLOOR = 0.2
# After each measurement, all of them are gone through again, until about WORK cells have been
# visited. Starting on a query costs as much as OVERHEAD cells.
MOST_SWEEPS, WORK, OVERHEAD = 20, 4_000_000, 2000
# An answer within this many deviations of its measurement is left alone.
CLOSE = 0.5
LONGEST_STEP = 2.0


class Fit:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people = people
        self._weights = Weights(len(prior), np.maximum(prior, 1e-300))
        self._measured: list[tuple[Ints, Floats, float, float]] = []

    @property
    def cells(self) -> Floats:
        return self.people * self._weights.current

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        places = np.flatnonzero(query)
        self._measured.append(
            (places, query[places], answer / self.people, deviation / self.people)
        )
        # The steps are gathered here, so that each touches only its own query's cells.
        masses, gains, whole = self._weights.current.copy(), np.zeros(len(query)), 1.0
        each = sum(len(measured[0]) + OVERHEAD for measured in self._measured)
        for _ in range(min(1 + WORK // each, MOST_SWEEPS)):
            settled = True
            for places, weights, target, noise in reversed(self._measured):
                held = masses[places]
                mean = held @ weights / whole
                if abs(target - mean) <= CLOSE * noise:
                    continue
                # Newton's step: the answer's slope in the rate is the variance of the weights.
                slope = max(held @ weights**2 / whole - mean**2, abs(target - mean) / LONGEST_STEP)
                step = (target - mean) / (slope + noise) * weights
                gains[places] += step
                masses[places] = moved = held * np.exp(step)
                whole, settled = whole + moved.sum() - held.sum(), False
                if not 1e-3 < whole < 1e3:
                    masses, whole = masses / masses.sum(), 1.0
            if settled:
                break
        self._weights.update(gains, 1)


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
