"""Opening a saved pool, of today's form or that of version 0.3 and earlier."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.pools.ball_pool import BallPool
from privopt.cluster.pools.box_pool import BoxPool
from privopt.cluster.pools.parts import boxed
from privopt.cluster.pools.pool import STUDENT, Pool
from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import LAPLACE_DEVIATIONS
from privopt.siting.cost_query import farthest
from privopt.siting.summary import Shape

# A Voronoi summary's total came from the probe, which has at most this many times a count's noise.
PROBE_NOISE = 25


@dataclass(frozen=True, repr=False, eq=False)
class _Early(BallPool):
    """reaches: (p,) the radius of the tree's cell in which each point lay."""

    reaches: Annotated[Floats, Shape("p", signed=False)]


def from_arrays(domain: Domain, arrays: dict[str, NDArray[Any]]) -> Pool:
    pool = read_pool(domain, arrays, PROBE_NOISE)
    Pool.check(pool)
    return pool


def read_pool(domain: Domain, arrays: dict[str, NDArray[Any]], probe_noise: float = 0.0) -> Pool:
    """`probe_noise` is for an early pool that may not have recorded the noise in its total."""
    few = domain.dimension <= FEW_DIMENSIONS
    if "stakes" not in arrays:
        return (BoxPool if few else BallPool).from_arrays(domain, arrays)
    arrays = {name: array for name, array in arrays.items() if name != "stakes"}
    arrays |= {"totals": np.zeros(2), "laplace": np.array(True)}
    arrays["margins"] = np.zeros((arrays["weights"].size, 3))
    early = _Early.from_arrays(domain, arrays)
    del arrays["reaches"]
    people, deviation = early.weights.sum(), float(early.total_deviation)
    simulated = STUDENT * np.sqrt(np.mean(early.noise.sum(axis=0, dtype=np.float64) ** 2))
    arrays["totals"] = np.sort([people, early.counts.sum()])
    if few:
        arrays["total_deviation"] = np.array(max(deviation, simulated))
        # A point may lie in one corner of its cell, and the people in the opposite one.
        return boxed(BallPool(domain, **arrays), 2 * early.reaches + early.spreads + early.slacks)
    # Tails were not measured, so those whom the noise could hide may be anywhere.
    hidden = min(LAPLACE_DEVIATIONS * simulated / people, 1.0)
    diameter = 2 * farthest(domain, domain.center[None])
    arrays["margins"] = np.outer(hidden * early.weights, diameter ** np.arange(3))
    arrays["total_deviation"] = np.array(max(deviation, probe_noise * simulated))
    return BallPool(domain, **arrays)
