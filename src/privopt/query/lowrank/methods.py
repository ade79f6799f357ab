"""Two ways to measure a matrix's leading singular vectors.

Neighbours: one entry changes by at most the sensitivity, and in a square matrix its mirror image
may too. Entries are clipped and rounded one by one, to LEVELS per sensitivity, so each moves by at
most LEVELS + 1.

- Noisy entries: two entries move in a square matrix, and one in any other or in the upper triangle
  that stands for a symmetric one.
- The power method: each step releases A·X or Aᵀ·X, exactly, for an integer matrix X computed from
  earlier noisy steps. A change of c in entry (i, j) adds c times row j of X to row i of the
  product. So the sensitivity is LEVELS + 1 times the norm of X's longest row, or of its two longest
  together. That is small when the singular vectors are spread out, however large A is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.privacy.meter import Meter

LEVELS = 2**12
BASIS_LEVELS = 2**16
# With these, a product stays below 2^(12 + 20) · 2^16 · √(2^24) = 2^60.
LARGEST_ENTRY = 2**20
MAX_SIDE = 2**24
# More noise than this, in sensitivities, could outgrow the samplers' integers.
MOST_NOISE = 2**22
# Spare columns catch what a random start misses.
SPARE = 3
# The last step's noise stays in the result, and the one before fixes its row space.
LAST_SHARES = (0.25, 0.3)
# Real singular vectors have rows about this many times as long as random ones.
COHERENCE = 3
# With a side this short, a full decomposition is the quicker.
SMALL_SIDE = 80


class Factors(NamedTuple):
    """In sensitivities. `noise` is the spectral norm of the noise in what was decomposed."""

    u: Floats
    s: Floats
    vt: Floats
    noise: float


def on_lattice(matrix: Any, sensitivity: float, symmetric: bool) -> Any:
    """The matrix in whole numbers, sparse if it was."""

    def rounded(values: Any) -> Ints:
        levels = np.asarray(values).astype(np.float64)
        levels /= sensitivity
        levels.clip(-LARGEST_ENTRY, LARGEST_ENTRY, out=levels)
        levels[np.isnan(levels)] = 0
        levels *= LEVELS
        return np.rint(levels, out=levels).astype(np.int64)

    with np.errstate(all="ignore"):
        if not sparse.issparse(matrix):
            entries = rounded(np.ma.filled(matrix, 0))
            return np.triu(entries) + np.triu(entries, 1).T if symmetric else entries
        stored = sparse.csr_array(matrix.astype(np.float64))
        stored.sum_duplicates()
        stored.data = rounded(stored.data)
    return (sparse.triu(stored) + sparse.triu(stored, 1).T).tocsr() if symmetric else stored


def entry_deviation(meter: Meter, moved: int) -> float:
    """The least noise on each entry when this many move."""
    direct = math.sqrt(2) * moved / float(meter.as_epsilon().amount)
    return min(direct, meter.deviation(1) * moved ** (1 / meter.norm))


def prefers_entries(meter: Meter, shape: tuple[int, int], k: int, steps: int, moved: int) -> bool:
    """Compare the spectral norms of the two methods' noise, from public facts."""
    columns, (short, long) = k + SPARE, sorted(shape)
    row = COHERENCE * math.sqrt((columns + 2 * math.log(short)) / short)
    longest = min(row, 1) * (math.sqrt(columns) if meter.norm == 1 else 1)
    power = meter.deviation(1 / steps) * longest * (1 + (short == long)) ** (1 / meter.norm)
    entries = entry_deviation(meter, moved) * (1 + math.sqrt(short / long))
    # A few power steps leave an error of their own, which no budget removes. It is the larger once
    # all the entries' noise together is less than one changed entry.
    return entries <= max(power, 1 / math.sqrt(long))


def noisy_entries(entries: Any, k: int, meter: Meter, moved: int, symmetric: bool) -> Factors:
    def measure(exact: Ints) -> Noisy:
        bound = math.ceil((LEVELS + 1) * moved ** (1 / meter.norm))
        # Finer steps, as the noise's scale is a whole number of them.
        return meter.noisy(
            "each entry",
            exact * BASIS_LEVELS,
            sensitivity=bound * BASIS_LEVELS,
            share=1,
            unit=LEVELS * BASIS_LEVELS,
        )

    entries = entries.toarray() if sparse.issparse(entries) else entries
    if symmetric:
        lower = np.tri(entries.shape[0], dtype=bool)
        noisy, values = measure(entries[lower]), np.empty(entries.shape)
        values[lower] = values.T[lower] = noisy.values
    else:
        noisy = measure(entries)
        values = noisy.values
    if min(values.shape) <= max(SMALL_SIDE, 4 * k):
        u, s, vt = np.linalg.svd(values, full_matrices=False)
    else:
        u, s, vt = svds(values, k, tol=0.03, v0=meter.public_rng.normal(size=min(values.shape)))
    top = np.argsort(-s)[:k]
    return _shrunk(u[:, top], s[top], vt[top], noisy.deviation, values.shape)


def power_method(entries: Any, k: int, meter: Meter, steps: int) -> Factors:
    """Multiply by the matrix and its transpose in turn, ending with the matrix."""
    # SciPy's product of integers is several times as quick as NumPy's.
    entries = sparse.csr_array(entries)
    sides = entries, entries.T
    start = (sides[(steps - 1) % 2].shape[1], min(k + SPARE, *entries.shape))
    # Signs make every row equally long, which needs the least noise.
    basis = meter.public_rng.choice([-1.0, 1.0], start) / math.sqrt(start[0])
    early = steps - len(LAST_SHARES)
    shares = [(1 - sum(LAST_SHARES)) / early] * early + [LAST_SHARES[0]]
    if meter.deviation(min(shares)) * start[1] ** (1 / meter.norm - 0.5) > MOST_NOISE:
        raise InputError("Each step would be only noise. Lower k or iterations, or spend more.")
    for step, share in enumerate(shares):
        product = _multiply(sides[(steps - 1 - step) % 2], basis, meter, share)
        basis = np.linalg.svd(product.values, full_matrices=False)[0]
    basis = basis[:, :k]
    product = _multiply(entries, basis, meter, meter.remaining)
    u, s, turn = np.linalg.svd(product.values, full_matrices=False)
    return _shrunk(u, s, turn @ basis.T, product.deviation, u.shape)


def _multiply(entries: Any, basis: Floats, meter: Meter, share: float) -> Noisy:
    whole = np.rint(basis * BASIS_LEVELS).astype(np.int64)
    sizes = np.sort((np.abs(whole) ** meter.norm).sum(axis=1))
    size = max(int(sizes[-2:].sum() if entries.shape[0] == entries.shape[1] else sizes[-1]), 1)
    length = size if meter.norm == 1 else math.isqrt(size - 1) + 1
    return meter.noisy(
        "power iterations",
        entries @ whole,
        sensitivity=(LEVELS + 1) * length,
        share=share,
        unit=LEVELS * BASIS_LEVELS,
    )


def _shrunk(u: Floats, s: Floats, vt: Floats, deviation: float, shape: tuple[int, ...]) -> Factors:
    """Keep the part of each singular value that lies along the truth (the spiked model)."""
    rows, columns = deviation * np.sqrt(shape)
    edge = float(rows + columns)
    clear = np.maximum(s, edge)
    kept = np.sqrt((clear**2 - edge**2) * (clear**2 - (rows - columns) ** 2)) / clear
    return Factors(u, kept, vt, edge)
