"""Distance as a sum over lines.

L1 distance is the sum over the axes. L2 distance is the mean over all directions u of |u·v|, over
the mean of |u₁|, and a public sample of directions estimates it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from privopt.data.domains import Ball, Domain
from privopt.numerics.arrays import Floats

NODES = 257
# In the plane, evenly spaced directions miss no distance by more than π² / (12 k²) of itself.
MOST_IN_PLANE = 64
FEWEST_LINES, MOST_LINES = 8, 1024
# A random direction shows a point at over this many times its usual distance once in 150,000.
TAIL = 4.5


@dataclass(frozen=True, repr=False, eq=False)
class Lines:
    """k directions, in unit coordinates. Each has NODES nodes, evenly spaced over ±its reach.

    directions: (k, d), or None for the axes.
    weight: a distance is this times the sum of the distances along the lines.
    error: the relative standard deviation that comes of taking so few directions.
    """

    directions: Floats | None
    reaches: Floats
    weight: float
    error: float

    @classmethod
    def axes(cls, domain: Domain) -> Self:
        return cls(None, np.maximum(domain.half_widths, 1e-12), 1.0, 0.0)

    @classmethod
    def sampled(cls, domain: Domain, count: int, rng: np.random.Generator) -> Self:
        """About `count` directions, in whole orthonormal frames where there are enough."""
        dimension = domain.dimension
        if dimension == 2:
            count = min(count, MOST_IN_PLANE)
            angles = np.pi * (np.arange(count) + rng.random()) / count
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
            error = np.pi**2 / (24 * count**2)
        else:
            size = min(count, dimension)
            frames = np.linalg.qr(rng.standard_normal((count // size, dimension, size))).Q
            directions = np.ascontiguousarray(frames.swapaxes(1, 2).reshape(-1, dimension))
            square = (1 + (size - 1) * 2 / np.pi) / (size * dimension * _mean_size(dimension) ** 2)
            error = math.sqrt((square - 1) / len(frames))
        support = 1.0 if isinstance(domain, Ball) else np.abs(directions) @ domain.half_widths
        usual = np.full(len(directions), domain.unit_radius / math.sqrt(dimension))
        reaches = np.clip(support, 1e-12, TAIL * usual)
        return cls(directions, reaches, 1 / (len(directions) * _mean_size(dimension)), error)

    def places(self, units: Floats) -> Floats:
        """Where public (m, d) points lie on each line, with the reach as 1."""
        return (units if self.directions is None else units @ self.directions.T) / self.reaches

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.reaches), NODES


def _mean_size(dimension: int) -> float:
    """The mean of |u₁| over unit vectors."""
    return float(1 / (special.poch(dimension / 2, 0.5) * math.sqrt(math.pi)))
