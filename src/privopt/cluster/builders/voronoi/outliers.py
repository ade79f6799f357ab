"""People far from every centre, such as a small group that the model knows nothing of.

They are measured as one more cell, about the frame's origin. That costs no extra budget, since each
row is in one cell. Evidence adds up over rounds, which finds a group that no one round would show.
They then become particles, and can win a centre.
"""

import numpy as np

from privopt.cluster.summaries.particles import ParticleModel, outlying_group
from privopt.estimation.mean_and_axes import UNCLIPPED, Frame
from privopt.measure.clipped_sums import Cells

# The outliers' first clipping radius, in the radii that clip second moments.
FAR = 4.0
# Outliers with less slack than this lie beyond the radius, which then widens to find them.
CLIPPED_SLACK = 0.3
WIDENING = 2.5
# In standard deviations: the evidence needed, and how far the count is discounted. A count that is
# too high would make a tight group look diffuse.
SIGNIFICANT = 3.0
COUNT_DISCOUNT = 1.5


class OutlierCell:
    """Precision-weighted sums of the outliers' noisy values, since any last joined the model."""

    def __init__(self, frame: Frame, unit_radius: float) -> None:
        self._frame = frame
        self._diameter = 2 * unit_radius
        self.radius = min(FAR * frame.distances.holding(UNCLIPPED), self._diameter)
        # The residual sum, the slack and the count.
        self._sums, self._precisions = np.zeros((2, len(frame.origin) + 2))

    def group(self, cells: Cells, rng: np.random.Generator) -> ParticleModel | None:
        """Take in the last of `cells`, and return the outliers as particles once they stand out."""
        size = len(self._sums) - 1
        precisions = np.append(np.full(size, cells.sum_deviation), cells.count_deviation) ** -2
        self._sums += precisions * np.append(cells.sums[-1], [cells.slacks[-1], cells.counts[-1]])
        self._precisions += precisions
        means, noise, count_noise = self._sums / self._precisions, *self._precisions[-2:] ** -0.5
        vector, count = means[:-1], means[-1]
        # Wilson and Hilferty: the cube root of a chi-squared value is nearly normal.
        root, spread = np.cbrt(vector @ vector / noise**2 / size), 2 / (9 * size)
        scores = np.array([(root - 1 + spread) / np.sqrt(spread), count / count_noise])
        if max(*scores, scores.sum() / np.sqrt(2)) < SIGNIFICANT:
            return None
        self._sums[:] = self._precisions[:] = 0
        noise_square = size * noise**2
        signal = max(vector @ vector - noise_square, noise**2)
        people = max(count - COUNT_DISCOUNT * count_noise, np.sqrt(signal))
        mean = vector[:-1] * signal / (signal + noise_square) * self._frame.stretch / people
        slack = np.clip(vector[-1] / people, 0, 1)
        outer = float(cells.squared_lengths(slack))
        variance = max(outer - mean @ mean, min(noise_square / people**2, 1)) * self.radius**2
        center = self._frame.axes @ mean * self.radius
        if slack < CLIPPED_SLACK:
            self.radius = min(WIDENING * self.radius, self._diameter)
        return outlying_group(self._frame, center, variance, people, rng)
