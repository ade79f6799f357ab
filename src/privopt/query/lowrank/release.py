"""Low-rank approximation, by the power method or from noisy entries."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse.linalg import svds

from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath
from privopt.query.lowrank.mechanism import LARGEST_ENTRY, ONE, PrivateMatrix, check_shape

# The most numbers held densely: the whole matrix, or one factor.
MAX_DENSE = 2**25
MAX_ITERATIONS = 1000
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

# u, s and vt in sensitivities, and the spectral norm of the noise in what was decomposed.
Factors = tuple[Floats, Floats, Floats, float]


@dataclass(frozen=True, repr=False, eq=False)
class LowRank(Release):
    """The matrix (u * s) @ vt, in the form that a singular value decomposition gives.

    u: (m, k) and vt: (k, n), both orthonormal. s: (k,), falling, and 0 where only noise was seen.
    noise: the spectral norm of the last noise added. Singular values below it are lost.
    """

    u: Floats
    s: Floats
    vt: Floats
    noise: float
    method: str

    KIND = "query-low-rank"

    def __post_init__(self) -> None:
        if self.s.ndim != 1 or not self.s.shape == self.u.shape[1:] == self.vt.shape[:-1]:
            raise ValueError("The factors do not fit together.")

    def toarray(self) -> Floats:
        return (self.u * self.s) @ self.vt

    def __repr__(self) -> str:
        return (
            f"LowRank({len(self.u):,} by {self.vt.shape[1]:,}, with {np.count_nonzero(self.s)} of "
            f"{len(self.s)} singular values above the noise of {self.noise:.3g})"
        )


def low_rank(
    matrix: Any,
    k: int,
    *,
    sensitivity: float,
    symmetric: bool = False,
    method: Literal["auto", "power", "entries"] = "auto",
    iterations: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> LowRank:
    """A rank-k approximation that hides a change in one entry, such as an edge or a rating.

    matrix: a NumPy array or a SciPy sparse matrix, whose shape is public.
    sensitivity: the largest change to hide. In a square matrix the mirror entry may change too.
    symmetric: read the upper triangle alone, and mirror it. Noisy entries then need less noise.
    method: "power", "entries" (noise on each), or "auto" for whichever expects less noise.
    iterations: the power method's products. The default grows with the logarithm of the size.
    """
    size, shape = check_number("sensitivity", sensitivity, 1e-100, 1e100), check_shape(matrix)
    square, dense = shape[0] == shape[1], math.prod(shape) <= MAX_DENSE
    k = check_count("k", k, min(*shape, MAX_DENSE // max(shape)))
    steps = max(math.ceil(0.7 * math.log(max(shape))), 4) if iterations is None else iterations
    if (steps := check_count("iterations", steps, MAX_ITERATIONS)) < 3:
        raise InputError("iterations must be at least 3.")
    if symmetric not in (False, square):
        raise InputError("symmetric must be False, or True for a square matrix.")
    check_choice("method", method, ("auto", "power", "entries"))
    if method == "entries" and not dense:
        raise InputError(f"method='entries' takes up to {MAX_DENSE:,} entries. Use 'power'.")
    with open_meter(f"low rank with k={k}", epsilon, delta, rho, ledger, share) as meter:
        entries = PrivateMatrix(matrix, size, symmetric)
        if method == "auto":
            direct = dense and iterations is None
            direct = direct and _prefers_entries(meter, shape, k, steps, entries.moved)
            method = "entries" if direct else "power"
        if method == "power":
            u, s, vt, noise = _power_method(entries, k, meter, steps)
        else:
            u, s, vt, noise = _noisy_entries(entries, k, meter)
        mirror = ", together with its mirror image" if square else ""
        rules = [f"NaN counts as 0, and entries are clipped to {size * LARGEST_ENTRY:.4g} in size."]
        rules += ["Only the upper triangle is read."] if symmetric else []
        statement = meter.statement(
            protects=f"Changing one entry of the matrix by up to {size:g}{mirror}. "
            "Whoever affects more entries is protected only as a group.",
            public=(f"The matrix's shape: {shape[0]:,} by {shape[1]:,}.",),
            rules=tuple(rules),
        )
        return LowRank(u, s * size, vt, noise * size, method, statement=statement)


def _prefers_entries(meter: Meter, shape: tuple[int, int], k: int, steps: int, moved: int) -> bool:
    """Compare the spectral norms of the two methods' noise, from public facts."""
    columns, (short, long) = k + SPARE, sorted(shape)
    row = COHERENCE * math.sqrt((columns + 2 * math.log(short)) / short)
    longest = min(row, 1) * (math.sqrt(columns) if meter.norm == 1 else 1)
    power = meter.deviation(1 / steps) * longest * (1 + (short == long)) ** (1 / meter.norm)
    direct = math.sqrt(2) * moved / float(meter.as_epsilon().amount)
    each = min(direct, meter.deviation(1) * moved ** (1 / meter.norm))
    entries = each * (1 + math.sqrt(short / long))
    # A few power steps leave an error of their own, which no budget removes. It is the larger once
    # all the entries' noise together is less than one changed entry.
    return entries <= max(power, 1 / math.sqrt(long))


def _noisy_entries(entries: PrivateMatrix, k: int, meter: Meter) -> Factors:
    meter.use_quieter_noise(entries.moved)
    noisy = meter.noisy("each entry", entries.each(), share=1, unit=ONE)
    values = noisy.values
    if entries.symmetric:
        lower, values = np.tri(entries.shape[0], dtype=bool), np.empty(entries.shape)
        values[lower] = values.T[lower] = noisy.values
    if min(values.shape) <= max(SMALL_SIDE, 4 * k):
        u, s, vt = np.linalg.svd(values, full_matrices=False)
    else:
        u, s, vt = svds(values, k, tol=0.03, v0=meter.public_rng.normal(size=min(values.shape)))
    top = np.argsort(-s)[:k]
    return _shrunk(u[:, top], s[top], vt[top], noisy.deviation, values.shape)


def _power_method(entries: PrivateMatrix, k: int, meter: Meter, steps: int) -> Factors:
    """Multiply by the matrix and its transpose in turn, ending with the matrix."""
    start = (entries.shape[steps % 2], min(k + SPARE, *entries.shape))
    # Signs make every row equally long, which needs the least noise.
    basis = meter.public_rng.choice([-1.0, 1.0], start) / math.sqrt(start[0])
    early = steps - len(LAST_SHARES)
    shares = [(1 - sum(LAST_SHARES)) / early] * early + [LAST_SHARES[0]]
    if meter.deviation(min(shares)) * start[1] ** (1 / meter.norm - 0.5) > MOST_NOISE:
        raise InputError("Each step would be only noise. Lower k or iterations, or spend more.")
    for step, share in enumerate(shares):
        exact = entries.times(basis, meter.norm, transposed=(steps - step) % 2 == 0)
        product = meter.noisy("power iterations", exact, share=share, unit=ONE)
        basis = np.linalg.svd(product.values, full_matrices=False)[0]
    basis = basis[:, :k]
    exact = entries.times(basis, meter.norm)
    product = meter.noisy("power iterations", exact, share=meter.remaining, unit=ONE)
    u, s, turn = np.linalg.svd(product.values, full_matrices=False)
    return _shrunk(u, s, turn @ basis.T, product.deviation, u.shape)


def _shrunk(u: Floats, s: Floats, vt: Floats, deviation: float, shape: tuple[int, ...]) -> Factors:
    """Keep the part of each singular value that lies along the truth (the spiked model)."""
    rows, columns = deviation * np.sqrt(shape)
    edge = float(rows + columns)
    clear = np.maximum(s, edge)
    kept = np.sqrt((clear**2 - edge**2) * (clear**2 - (rows - columns) ** 2)) / clear
    return u, kept, vt, edge
