"""People far from every centre, such as a small group that the model knows nothing of.

They are measured as one more cell, about the frame's origin. That costs no extra budget, since each
row is in one cell. Evidence adds up over rounds until it is clear, and they then join the crowd.
"""

from dataclasses import dataclass

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.cells import Cells
from privopt.cluster.voronoi.crowd import GROUP_PARTICLES, Crowd, gaussian_crowd
from privopt.cluster.voronoi.frame import Frame
from privopt.cluster.voronoi.tuning import O


class Strays:
    """Precision-weighted sums of the noisy values of the strays' cell since they last joined."""

    def __init__(self, frame: Frame, unit_radius: float) -> None:
        self._frame = frame
        self.radius = min(O.far * frame.distances.holding(0.7), 2 * unit_radius)
        self._forget()

    def _forget(self) -> None:
        self._count, self._count_precision, self._precision = 0.0, 0.0, 0.0
        self._vector = np.zeros(len(self._frame.origin) + 1)

    def group(self, cells: Cells, rng: np.random.Generator) -> Crowd | None:
        """Take in the last of `cells`, and return the strays as particles once they stand out."""
        self._count += cells.counts[-1] / cells.count_deviation**2
        self._count_precision += cells.count_deviation**-2
        self._vector += np.append(cells.sums[-1], cells.slacks[-1]) / cells.sum_deviation**2
        self._precision += cells.sum_deviation**-2
        count, vector = self._count / self._count_precision, self._vector / self._precision
        noise, size = 1 / self._precision, len(vector)
        # Wilson and Hilferty: the cube root of a chi-squared value is nearly normal.
        root = np.cbrt(vector @ vector / noise / size)
        vector_score = (root - 1 + 2 / (9 * size)) / np.sqrt(2 / (9 * size))
        count_score = count * np.sqrt(self._count_precision)
        if max(vector_score, count_score, (vector_score + count_score) / np.sqrt(2)) < O.sig:
            return None
        self._forget()
        signal = max(vector @ vector - size * noise, noise)
        people = max(count, np.sqrt(signal))
        sums, slack = vector[:-1] * signal / (signal + size * noise), max(vector[-1], 0) / people
        frame = self._frame
        center = frame.axes @ sums * (self.radius * frame.stretch / people)
        outer = self.radius**2 * (1 - slack**2 if cells.norm == 2 else max(1 - slack, 0) ** 2)
        variance = max(outer - center @ center, self.radius**2 * min(size * noise / people**2, 1))
        shape = np.sqrt(frame.variances) / np.sqrt(frame.variances).sum()
        return gaussian_crowd(center, shape * variance, people, GROUP_PARTICLES, rng)
