"""Pure ε-DP for a d × d matrix M to which a person adds a positive semidefinite P, of trace ≤ Δ.

The noise is W - W′, as Laplace noise is a difference of exponentials. Each is c·G·Gᵀ for its own
d × (d + 1) standard normal G. Its entries grow as √d, where Euclidean noise would grow as d.

Proof. With d + 1 degrees of freedom, the Wishart density is proportional to exp(-tr W / 2c) on the
positive semidefinite cone. Adding P keeps a matrix in the cone, so the density of W + P is nowhere
more than exp(Δ / 2c) times that of W. Now (M + P) + W - W′ is M + (W + P) - W′, and M + W - W′ is
(M + P) + W - (W′ + P). So each neighbour's output is at most that many times as likely as the
other's, and ε ≤ Δ / 2c.

The real matrix is released rounded down to multiples of c, which is post-processing. The rounding
is exact: where an entry is too near a multiple to tell, more digits of the normals are drawn.
"""

import math
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.meter import Meter
from privopt.privacy.noise.normals import Normals
from privopt.privacy.noise.samplers import RandomBytes


def wishart_deviation(meter: Meter, dimension: int, share: float) -> float:
    """The noise on an entry off the diagonal, per unit of trace. Spends nothing."""
    return math.sqrt((dimension + 1) / 2) / (float(meter.budget.amount) * share)


def noisy_wishart(meter: Meter, what: str, exact: Ints, *, trace: int, share: float) -> Noisy:
    """The symmetric matrix with noise, in units of `trace`. For a meter that spends ε."""
    if exact.dtype != np.int64 or not meter.budget.pure:
        raise TypeError("Wishart noise is for int64 statistics, under pure ε.")
    dimension = len(exact)

    def sample(epsilon: Fraction, _delta: Fraction, random_bytes: RandomBytes) -> Ints:
        scale = math.ceil(trace / (2 * epsilon))
        normals = Normals((dimension, 2 * dimension + 2), random_bytes)
        return np.append(floor_with_noise(exact, scale, normals), scale)

    drawn = meter._primitive(what, "wishart", sample, share=share)
    matrix, (rows, columns) = np.empty(exact.shape), np.triu_indices(dimension)
    matrix[rows, columns] = matrix[columns, rows] = (drawn[:-1] + 0.5) * (drawn[-1] / trace)
    return Noisy(matrix, wishart_deviation(meter, dimension, share))


def floor_with_noise(exact: Ints, scale: int, normals: Normals) -> Ints:
    """The upper triangle of ⌊exact / scale + G·Gᵀ - H·Hᵀ⌋, where the normals are G beside H."""
    rough, (rows, columns) = normals.rough, np.triu_indices(len(exact))
    first, second = np.hsplit(rough, 2)
    wholes, rests = np.divmod(exact[rows, columns], scale)
    sums = (first @ first.T - second @ second.T)[rows, columns] + rests / scale
    # Each row's part in an entry's error: the digits not yet drawn, and the rounding of floats.
    count = rough.shape[1]
    errors = np.array(
        [(abs(x).sum() + count) / 2**normals.bits + count * x @ x / 2**50 for x in rough]
    )
    margins = errors[rows] + errors[columns]
    floors = np.floor(sums - margins).astype(np.int64)
    for at in np.flatnonzero(floors != np.floor(sums + margins)):
        rest = Fraction(int(rests[at]), scale)
        floors[at] = _exact_floor(rest, normals, int(rows[at]), int(columns[at]))
    return wholes + floors


def _exact_floor(rest: Fraction, normals: Normals, row: int, column: int) -> int:
    length = 0
    while True:
        length += 4
        left, right = normals.finer(row, length), normals.finer(column, length)
        products, half = [a * b for a, b in zip(left, right, strict=True)], len(left) // 2
        total = sum(products[:half]) - sum(products[half:])
        margin = sum(map(abs, left + right)) + len(left)
        unit = 4 ** (normals.bits + 8 * length)
        low = math.floor(rest + Fraction(total - margin, unit))
        if low == math.floor(rest + Fraction(total + margin, unit)):
            return low
