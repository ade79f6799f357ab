"""A histogram fitted to noisy answers by multiplicative weights."""

from dataclasses import dataclass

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
# At the fit, a query's cells are scaled by exp(TRUST × its residual, in deviations). Noisy answers
# contradict each other, and following them all the way would drive weights to nothing.
TRUST = 1.0
# A query within this many deviations of that balance is left alone.
CLOSE = 0.1
LONGEST_STEP = 2.0


@dataclass
class _Measured:
    """A query's cells and weights; its answer and noise, as parts of the people; and its rate."""

    places: Ints
    weights: Floats
    target: float
    noise: float
    rate: float = 0.0


class Fit:
    """`cells` is the current guess, in people. It sees only noisy values."""

    def __init__(self, prior: Floats, people: float) -> None:
        self.people = people
        self._weights = Weights(len(prior), np.maximum(prior, 1e-300))
        self._measured: list[_Measured] = []

    @property
    def cells(self) -> Floats:
        return self.people * self._weights.current

    def learn(self, query: Floats, answer: float, deviation: float) -> None:
        """Move towards a noisy answer to a query whose weights are from -1 to 1."""
        places = np.flatnonzero(query)
        shares = answer / self.people, deviation / self.people
        self._measured.append(_Measured(places, query[places], *shares))
        # The steps are gathered here, so that each touches only its own query's cells.
        masses, gains, whole = self._weights.current.copy(), np.zeros(len(query)), 1.0
        each = sum(len(one.places) + OVERHEAD for one in self._measured)
        for _ in range(min(1 + WORK // each, MOST_SWEEPS)):
            settled = True
            for one in reversed(self._measured):
                held, give = masses[one.places], one.noise / TRUST
                mean = held @ one.weights / whole
                gap = one.target - mean - give * one.rate
                if abs(gap) <= CLOSE * one.noise:
                    continue
                # Newton's step: the answer's slope in the rate is the variance of the weights.
                slope = held @ one.weights**2 / whole - mean**2 + give
                step = float(gap / max(slope, abs(gap) / LONGEST_STEP))
                one.rate += step
                gains[one.places] += step * one.weights
                masses[one.places] = moved = held * np.exp(step * one.weights)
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
