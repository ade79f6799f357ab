"""Low-rank approximation, by the power method or from noisy entries."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse.linalg import svds

from privopt.docstrings import documented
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


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class LowRank(Release):
    """The matrix ``(u * s) @ vt``, as a singular value decomposition. Made by `low_rank`.

    Attributes
    ----------
    u : ndarray of shape (m, k)
        The left singular vectors, as orthonormal columns.
    s : ndarray of shape (k,)
        The singular values, largest first. One that does not exceed `noise` is given as 0.
    vt : ndarray of shape (k, n)
        The right singular vectors, as orthonormal rows.
    noise : float
        The spectral norm of the last noise added.
    method : {"power", "entries"}
        The method that was used.
    {statement}

    Examples
    --------
    >>> approx = po.query.low_rank(np.full((60, 40), 5), 1, sensitivity=1, rho=0.5)
    >>> round(approx.toarray().mean())
    5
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
        """Multiply the factors together.

        Returns
        -------
        ndarray of shape (m, n)
            The approximation, as a dense matrix.
        """
        return (self.u * self.s) @ self.vt

    def __repr__(self) -> str:
        return (
            f"LowRank({len(self.u):,} by {self.vt.shape[1]:,}, with {np.count_nonzero(self.s)} of "
            f"{len(self.s)} singular values above the noise of {self.noise:.3g})"
        )


@documented()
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
    """Release a rank-k approximation of a matrix, hiding a change in one entry.

    The change may be as large as `sensitivity`, as when one edge or rating is added.

    A person with many entries is protected only as a :doc:`group </methods/risk>`. To protect a
    person's whole row, use `~privopt.PCA`. The :doc:`method </methods/pca>` gives the limits.

    Parameters
    ----------
    matrix : ndarray or sparse matrix of shape (m, n)
        The private matrix. Its shape is public. NaN and masked entries count as 0.
    k : int
        The rank.
    sensitivity : float
        The largest change in one entry to hide. In a square matrix, the mirror entry may change
        too.
    symmetric : bool, default False
        Read only the upper triangle, and mirror it. The "entries" method then needs less noise.
    method : {"auto", "power", "entries"}, default "auto"
        "power" is the noisy power method, which suits large sparse matrices but is weak under pure
        ε. "entries" adds noise to every entry. "auto" takes whichever expects less noise.
    iterations : int, optional
        The power method's matrix products, from 3 to 1,000. The default is 0.7 times the natural
        logarithm of the longer side, and at least 4. With this set, "auto" means "power".
    {budget}

    Returns
    -------
    LowRank
        The released factors.

    Examples
    --------
    Find the two communities of a graph:

    >>> side = np.arange(400) % 2
    >>> edges = np.random.default_rng(0).random((400, 400)) < 0.8 * (side[:, None] == side) + 0.1
    >>> approx = po.query.low_rank(edges, 2, sensitivity=1, symmetric=True, rho=0.5)
    >>> int((approx.u[:, 1] > 0).sum())
    200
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
