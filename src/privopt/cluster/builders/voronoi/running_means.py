"""Cells whose centres are running means of noisy measurements. Nothing here touches raw data.

Each cell averages its measurements by precision, so that many rounds cost little more noise than
one. Its centre is that mean, shrunk along each principal axis by the axis's own ratio of signal to
noise. Coordinates are the frame's.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.nearest import nearest_precisely

# The first centres are this part of the people's spread from the mean, so that each wins some.
FIRST_SPREAD = 0.1
# No measurement is read as if from a cell lighter than this part of the mean size.
LIGHTEST = 0.3
# A size follows its newest count by one over the cell's age, within these limits.
SIZE_STEPS = (0.25, 0.5)
# The signal on an axis is averaged over this many neighbouring axes.
SMOOTHING = 9
# An axis that looks like pure noise keeps this much signal for its noise, so that it can recover.
LEAST_SIGNAL = 0.01
# A centre near the mean of all may stand for several groups. This is its lead in being split.
MIXED = 1.3
# The halves of a split cell keep this much of its precision, and start this many spreads apart.
INHERITED, NUDGE = 0.4, 0.02


@dataclass(frozen=True)
class RunningMeans:
    """`means` (m, d) are unshrunk, and each coordinate's noise has the variance `errors` (m,).

    `precisions` weigh the past against a new measurement. `ages` are rounds since a cell was made.
    """

    centers: Floats
    means: Floats
    errors: Floats
    precisions: Floats
    sizes: Floats
    ages: Floats

    @classmethod
    def start(cls, directions: Floats, spread: float, people: float) -> Self:
        """Cells that divide the people by (m, d) directions from their mean."""
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        centers, zeros = directions * (FIRST_SPREAD * spread / lengths), np.zeros(len(directions))
        return cls(centers, centers, zeros, zeros, zeros + people / len(zeros), zeros)

    def __len__(self) -> int:
        return len(self.sizes)

    def updated(self, counts: Floats, sums: Floats, deviation: float, kept: float) -> Self:
        """Take in counts and (m, d) sums of residuals. The past has `kept` of its weight."""
        ages = self.ages + 1
        sizes = self.sizes + (counts - self.sizes) * np.clip(1 / ages, *SIZE_STEPS)
        people = np.maximum(sizes, LIGHTEST * np.abs(sizes).mean())
        gains = (people / deviation) ** 2
        precisions = kept * self.precisions + gains
        steps = gains / precisions
        means = self.means + (self.centers + sums / people[:, None] - self.means) * steps[:, None]
        errors = (1 - steps) ** 2 * self.errors + steps**2 / gains
        return replace(
            self, means=means, errors=errors, precisions=precisions, sizes=sizes, ages=ages
        )

    def shrunk(self, examples: Floats | None) -> Self:
        """Move each centre to its mean, as far as the noise in that allows."""
        weights, errors = 1 / self.errors, self.errors[:, None]
        guesses = 0.0 if examples is None else self._guesses(examples, weights)
        gaps = self.means - guesses
        signal = uniform_filter1d(np.average(gaps**2 - errors, 0, weights), SMOOTHING)
        signal = np.maximum(signal, LEAST_SIGNAL / weights.mean())
        return replace(self, centers=guesses + gaps * signal / (signal + errors))

    def _guesses(self, examples: Floats, weights: Floats) -> Floats:
        """The means, regressed on those of each cell's public examples. Unrelated ones give 0."""
        labels, rows = nearest_precisely(examples, self.centers), np.arange(len(examples))
        members = csr_array((np.ones(len(rows)), (labels, rows)), (len(self), len(rows)))
        # One more example at the origin, since a few are mostly their own scatter.
        own = members @ examples / (members.sum(axis=1)[:, None] + 1)
        fit, size = weights @ (own * self.means).sum(axis=1), weights @ (own**2).sum(axis=1)
        return np.asarray(own * (fit / size if size else 0))

    def take(self, cells: Ints) -> Self:
        return type(self)(*(getattr(self, each.name)[cells] for each in fields(self)))

    def resized(self, count: int, spreads: Floats, rng: np.random.Generator) -> Self:
        cells = self
        while len(cells) > count:
            cells = cells.merged(len(cells) - count)
        return cells.split(count - len(cells), spreads, rng)

    def merged(self, most: int) -> Self:
        """Merge the pairs that add least to the cost (Ward's rule). No cell is in two of them."""
        sizes, squares = np.maximum(self.sizes, 1), (self.centers**2).sum(axis=1)
        partners, costs = np.empty(len(self), np.int64), np.empty(len(self))
        for block in np.array_split(np.arange(len(self)), 1 + len(self) // 256):
            ward = squares[block, None] + squares - 2 * self.centers[block] @ self.centers.T
            ward /= 1 / sizes[block, None] + 1 / sizes
            ward[np.arange(len(block)), block] = np.inf
            partners[block], costs[block] = ward.argmin(axis=1), ward.min(axis=1)
        free, pairs = np.ones(len(self), np.bool_), list[list[int]]()
        for cell in np.argsort(costs):
            if len(pairs) < most and free[pair := [cell, partners[cell]]].all():
                free[pair] = False
                pairs.append(pair)
        first, second = np.array(pairs).T
        own = sizes[first] / (sizes[first] + sizes[second])

        def variances(of: Floats) -> Floats:
            return own**2 * of[first] + (1 - own) ** 2 * of[second]

        merged = self.take(np.append(first, np.flatnonzero(free)))
        new = slice(len(first))
        for places, before in (merged.centers, self.centers), (merged.means, self.means):
            places[new] += (1 - own)[:, None] * (before[second] - before[first])
        merged.errors[new] = variances(self.errors)
        merged.precisions[new] = 1 / variances(1 / self.precisions)
        merged.sizes[new] += self.sizes[second]
        merged.ages[new] = 1
        return merged

    def split(self, most: int, spreads: Floats, rng: np.random.Generator) -> Self:
        """Halve the heaviest cells."""
        squares = (self.centers**2).sum(axis=1)
        usual = np.quantile(squares, 0.5, weights=np.maximum(self.sizes, 1), method="inverted_cdf")
        gains = self.sizes * (usual + MIXED * np.maximum(usual - squares, 0))
        chosen = np.argsort(-gains * (self.ages > 1))[:most]
        cells = self.take(np.append(np.arange(len(self)), chosen))
        halves = np.append(chosen, np.arange(len(self), len(cells)))
        nudges = NUDGE * rng.normal(size=(len(chosen), len(spreads))) * spreads
        for places in cells.centers, cells.means:
            places[halves] += np.vstack([nudges, -nudges])
        cells.sizes[halves] /= 2
        cells.precisions[halves] *= INHERITED
        cells.ages[halves] = 1
        return cells
