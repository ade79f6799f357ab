"""How far people are from the cells' centres, as measured, against how far the model has them.

The histogram is measured after the model is fixed, so its noise is independent of the model. Each
person is split between two knots. The weight beyond a knot is then the mean, over the step to the
next knot, of the share of people who are farther out. So the steps' lengths times those shares add
up to the mean distance, with nobody clipped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import GAUSSIAN_DEVIATIONS as Z

# Knots halve down to this share of the median cell's size. More of them would only add noise.
NEAREST_KNOT = 0.5
MOST_HALVINGS = 40
# The model's bulk is the steps that have this share of its people beyond them.
BULK = 0.1
# In deviations. A smaller difference widens an interval, but does not move its value.
CLEAR = 3.5
# People who are clearly farther out may also be in other cells, and cost this much more for it.
CHANGING_CELLS = 0.25


def choose_knots(size: float, farthest: float) -> Floats:
    """0, and then distances that double up to the farthest that anybody can be."""
    nearest = max(NEAREST_KNOT * size, farthest / 2**MOST_HALVINGS)
    halvings = max(round(np.log2(farthest / nearest)), 1)
    return np.append(0, farthest * np.exp2(np.arange(-halvings, 1)))


@dataclass(frozen=True, repr=False)
class Tail:
    """For each step between the b `knots`, the share of people beyond it.

    excess: the measured share less the `modelled` one. To get from the model to the truth, that
        many must cross the step outwards.
    distances: each particle's own distance from the nearest centre.
    noise: (b - 1, b) what one deviation in each knot's count adds to each excess.
    homes: (m, b - 1) the share of those who cross each step that each cell is taken to have.
    """

    knots: Floats
    modelled: Floats
    excess: Floats
    distances: Floats
    noise: Floats
    homes: Floats

    @classmethod
    def compare(
        cls,
        knots: Floats,
        counts: Floats,
        deviation: float,
        cells: Ints,
        distances: Floats,
        weights: Floats,
    ) -> "Tail":
        """`counts`, whose sum is positive, are measured. The last three describe the particles.

        cells: the cell of the nearest centre, from which `distances` are taken.
        """
        beyond = np.triu(np.ones((len(knots) - 1, len(knots))), 1)
        measured = beyond @ counts / counts.sum()
        crossed = np.clip((distances[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
        modelled = weights @ crossed / weights.sum()
        # A share is a ratio, so the noise on both sides of the step enters it.
        noise = (beyond - measured.clip(0, 1)[:, None]) * deviation / counts.sum()
        # Those who cross a step come from the cells that reach it. In a heavy tail these are the
        # outer cells, where a step costs most.
        reaching = distances[:, None] >= np.minimum(knots[:-1], distances.max() / 2)
        people = np.transpose([np.bincount(cells, weights * step) for step in reaching.T])
        homes = people / people.sum(axis=0)
        return cls(knots, modelled, measured - modelled, distances, noise, homes)

    @property
    def deviations(self) -> Floats:
        return np.linalg.norm(self.noise, axis=1)

    @property
    def bulk(self) -> Flags:
        return self.modelled >= min(BULK, self.modelled[0])

    def average(self, values: Floats) -> Floats:
        """For each step, the mean of the cells' (m, b - 1) values over those who cross it."""
        return (self.homes * values[: len(self.homes)]).sum(axis=0)

    def likely(self, gains: Floats) -> float:
        """What a mean gains, given each step's gain to somebody who crosses it outwards."""
        return float(gains @ (self.excess * (np.abs(self.excess) > CLEAR * self.deviations)))

    def most(self, outward: Floats, inward: Floats, margin: float) -> float:
        """The most that a mean can gain, given each step's most to one who crosses it each way.

        margin: for the mean's other errors, which are independent of the histogram's noise.
        """
        # No more can come in than the model has outside.
        coming = np.clip(-self.excess, 0, self.modelled)
        room = np.minimum(self.modelled / (Z * self.deviations), 1)
        noise = np.linalg.norm(np.maximum(outward, inward * room) @ self.noise)
        gain = outward @ np.maximum(self.excess, 0) + inward @ coming
        gain += CHANGING_CELLS * self.likely(outward * (self.excess > 0))
        return float(gain + np.hypot(Z * noise, margin))

    @cached_property
    def moves(self) -> Floats:
        """How far each particle may have to move for the bulk to be as wide as was measured.

        Nothing is known of those within the first knot, who may even be in one place.
        """
        steps = np.diff(self.knots) * self.bulk
        stretch = steps @ np.abs(self.excess) / max(steps @ self.modelled, self.knots[1])
        return stretch * self.distances + self.knots[1] * (self.distances < self.knots[1])

    def misplaced(self, distances: Floats) -> Floats:
        """The share of people whom the model may have on the wrong side of any distance beyond."""
        margins = Z * self.deviations
        inward = np.minimum(margins - self.excess, self.modelled)
        crossing = np.maximum(self.excess + margins, inward).clip(0, 1)
        beyond = np.maximum.accumulate(crossing[::-1])[::-1]
        return np.append(beyond, 0)[np.searchsorted(self.knots[1:], distances)]
