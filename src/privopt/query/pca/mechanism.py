"""The weight beyond each of many radii, from which the clipping radius is chosen.

Neighbours: one person added or removed. The weight beyond a radius is a sum of bins of one
histogram, so adding a person raises each by 0 to UNIT. With public offsets, the scores of a
selection and the margins of a sparse vector are therefore monotone, with sensitivity UNIT.
"""

import numpy as np

from privopt.measure.distances import BINS, BINS_PER_HALVING, DistanceCounts, bin_edges
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.sparse_vector import above_threshold
from privopt.privacy.unsealing import unsealed

# The radii to choose from, in each bin of the noisy distances.
RADII_PER_BIN = 11
RADII_PER_HALVING = BINS_PER_HALVING * RADII_PER_BIN


class FineDistances:
    """Counts distances so finely that the last pass also scores the falling `radii`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def count(self, origin: Floats, farthest: float) -> Exact:
        bins = BINS * RADII_PER_BIN, RADII_PER_HALVING
        self.radii = bin_edges(farthest, *bins)[:-1]
        self.counts = self._session.total(DistanceCounts(origin, farthest, *bins))
        counts = unsealed(self.counts)
        self._beyond = np.cumsum(counts) - counts
        return self.counts

    def scores(self, radii: slice, penalties: Ints) -> Exact:
        return Exact.proved(-self._beyond[radii] - penalties, linf=UNIT, monotone=True)

    def first_beyond(self, what: str, radii: slice, people: float, share: float) -> int | None:
        """The first of these radii that noisily has more than so many people beyond it."""
        meter, margins = self._session.meter, self._beyond[radii] - round(people * UNIT)
        return above_threshold(meter, what, margins, sensitivity=UNIT, share=share, monotone=True)
