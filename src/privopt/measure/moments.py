"""The private second moments of people around a public origin.

Neighbours: one person added or removed. The residual of a row of weight w is clipped and rounded to
an integer vector v, checked on the integers to have ‖v‖² ≤ F·w / MULTIPLE for a public fineness F.
In L1 or in L2, whichever v was clipped in, MULTIPLE · v·vᵀ then has norm at most F·w. Only the
upper triangle is released, with multiples that give it no greater norm. So the sensitivity is
F · UNIT (see data/sources/source.py), and the measurement costs its `share`.

Under pure ε, rows clipped in L2 get Wishart noise instead. A person adds a sum of v·vᵀ, which is
positive semidefinite, with a whole trace of at most F · UNIT / MULTIPLE.
"""

from dataclasses import dataclass

import numpy as np

from privopt.data.sources.source import Chunk
from privopt.measure.clipping import clipped_rows
from privopt.measure.session import Session
from privopt.measure.statistic import Statistic
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.wishart import noisy_wishart
from privopt.privacy.unsealing import unsealed

# Each product v·vᵀ counts this many times, so that v is short enough for single precision.
MULTIPLE = 17
# An entry above the diagonal stands for its mirror image too: 34 = 2 · 17, and 24² ≤ 2 · 17².
MIRRORED_MULTIPLE = {1: 34, 2: 24}
# Sums of whole numbers are exact in single and in double precision up to here.
EXACT_SINGLE = 2**24
EXACT_DOUBLE = 2**53
# In fewer dimensions a chunk's sums nearly always outgrow single precision.
SINGLE_DIMENSIONS = 64


@dataclass(frozen=True)
class SecondMoments(Statistic[Exact]):
    origin: Floats
    radius: float
    norm: int
    fineness: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origin), len(self.origin)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        limits = np.sqrt(chunk.weights * self.fineness // MULTIPLE).astype(np.int64)
        vectors = clipped_rows(chunk.rows, self.origin, self.radius, limits, self.norm)
        # By Cauchy-Schwarz the diagonal bounds every partial sum. So either product is exact, and
        # no row's part in it depends on another row.
        if self.fineness == 1 and len(totals) >= SINGLE_DIMENSIONS:
            narrow = vectors.astype(np.float32)
            if (products := narrow.T @ narrow).diagonal().max() < EXACT_SINGLE:
                np.add(totals, products, out=totals, dtype=np.int64, casting="unsafe")
                return
        length = EXACT_DOUBLE // (UNIT * self.fineness)
        for start in range(0, len(vectors), length):
            wide = vectors[start : start + length].astype(np.float64)
            np.add(totals, wide.T @ wide, out=totals, dtype=np.int64, casting="unsafe")

    def seal(self, totals: Ints) -> Exact:
        """The bound is that on the trace, which no positive semidefinite matrix's norm exceeds."""
        return Exact.proved(totals, l2=UNIT * self.fineness // MULTIPLE)


def measure_moments(session: Session, moments: SecondMoments, share: float) -> Noisy:
    """The (d, d) sum of u·uᵀ, where u is a residual in radii, clipped to length 1.

    The norm is 2 or the meter's own. The deviation is that of an entry off the diagonal.
    """
    what, meter, bound = "second moments", session.meter, UNIT * moments.fineness
    totals = unsealed(session.total(moments))
    if moments.norm != meter.norm:
        return noisy_wishart(meter, what, totals, trace=bound // MULTIPLE, share=share)
    rows, columns = np.triu_indices(len(moments.origin))
    mirrored = MIRRORED_MULTIPLE[moments.norm]
    multiples = np.where(rows == columns, MULTIPLE, mirrored)
    upper = totals[rows, columns] * multiples
    exact = Exact.proved(upper, l1=bound if moments.norm == 1 else None, l2=bound)
    noisy = meter.noisy(what, exact, share=share, unit=bound)
    matrix = np.empty(moments.shape)
    matrix[rows, columns] = matrix[columns, rows] = noisy.values * (MULTIPLE / multiples)
    return Noisy(matrix, noisy.deviation * MULTIPLE / mirrored)
