"""A random projection of the edges, after Blocki, Blum, Datta and Sheffet.

They multiply the edge matrix by secret continuous Gaussians, and the projection is the noise.
Integers cannot do that: the lattice on which the result lies would show the weights. Here the
projection is public and sparse, and exact noise is added to it. A hash of each pair picks one of
the sketch's rows and a sign s. The edge adds s·√w to that row at one end, and takes it off at the
other. Summed over a set of vertices, the edges inside cancel, and the squared length of what is
left is on average the cut's weight, plus the noise's known share.

With r rows and noise of deviation σ, a cut of weight c around t vertices errs by about
(c + r·t·σ²)·√(2/r). More rows average the hash's chance away, but each brings noise of its own. The
error is least at r = c / (t·σ²), and for a random set c / t is the mean degree.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from privopt.errors import InputError
from privopt.graph.cut_methods.result import Cuts, Drawn, DrawOptions, Job
from privopt.graph.mechanism import EDGE
from privopt.numerics.arrays import Flags, Singles
from privopt.numerics.estimate import Estimate
from privopt.privacy.exact import ceiling_root
from privopt.privacy.limits import Deviation

# Two edges in one row may cancel. The interval allows for that, and with weights it needs more rows
# to keep an upper end.
LEAST_ROWS, LEAST_WEIGHTED_ROWS = 8, 64
# A sketch may have more than ROWS rows, up to MOST_ROWS, while it has at most CELLS cells.
ROWS, MOST_ROWS, CELLS = 128, 1024, 2**23
MAX_VERTICES = 10**6


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Projection(Cuts):
    """A noisy (n, rows) sketch, less its mean over the vertices, which is all noise."""

    sketch: Singles
    deviation: Deviation
    laplace: bool

    KIND = "graph-projection"

    def _well_formed(self) -> bool:
        return (
            self.sketch.ndim == 2 and len(self.sketch) == self.n_vertices and self.sketch.size > 0
        )

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        if (first == second).any():
            raise InputError(
                "A projection answers only cuts between a set and all other vertices. "
                "Leave out the second set."
            )
        sums, rows = self.sketch[first].sum(axis=0, dtype=np.float64), self.sketch.shape[1]
        terms = first.sum() * second.sum() / self.n_vertices
        square, noise = sums @ sums, rows * terms * self.deviation**2
        # Squares of sums of a few Laplace draws vary more than those of Gaussians.
        freedom = rows / (1 + 1.5 * self.laplace / terms)
        low, high = square * freedom / chdtri(freedom, [0.025, 0.975]) - noise
        # Among a few edges, one collision moves the square further than χ² allows: by 2 without
        # weights. With them, its variance is at most 2c²/r, and Chebyshev's inequality bounds it.
        value, slack = square - noise, math.sqrt(2 / rows / 0.05)
        if not self.weighted:
            return Estimate(value, low - 2, high + 2)
        most = value / (1 - slack) if slack < 1 else math.inf
        return Estimate(value, min(low, value / (1 + slack)), max(high, most))

    def _draw(self, options: DrawOptions) -> Drawn:
        raise InputError("A projection answers cuts, but is no graph. Release by another method.")


def project(job: Job) -> Projection:
    meter = job.meter
    sums = job.graph.sketch(_rows(job), salt=int(meter.public_rng.integers(2**63)))
    noisy = meter.noisy("a random projection of the edges", sums, share=meter.remaining, unit=EDGE)
    return Projection(
        sketch=(noisy.values - noisy.values.mean(axis=0)).astype(np.float32),
        deviation=noisy.deviation,
        laplace=meter.budget.pure,
        **job.common_fields(),
    )


def _rows(job: Job) -> int:
    """The number with the least error on a random cut, by the probe."""
    meter, count = job.meter, job.graph.vertices.count
    moved = 2 * EDGE if meter.norm == 1 else ceiling_root(2 * EDGE**2)
    deviation = meter.deviation(meter.remaining) * moved / EDGE
    best = 2 * job.probe.weight / count / deviation**2
    least = LEAST_WEIGHTED_ROWS if job.graph.weighted else LEAST_ROWS
    return int(np.clip(best, least, np.clip(CELLS // count, ROWS, MOST_ROWS)))
