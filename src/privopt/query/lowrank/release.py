"""The entry point for low-rank approximation, and its result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath
from privopt.query.lowrank import methods
from privopt.query.lowrank.methods import LARGEST_ENTRY, MAX_SIDE

# The most numbers held densely: the whole matrix, or one factor.
MAX_DENSE = 2**25
MAX_ITERATIONS = 1000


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
    method: str = "auto",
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
    size, shape = check_number("sensitivity", sensitivity, 1e-100, 1e100), _check_shape(matrix)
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
    moved = 2 if square and not symmetric else 1
    with open_meter(
        f"low rank with k={k}", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        if method == "auto":
            direct = dense and iterations is None
            direct = direct and methods.prefers_entries(meter, shape, k, steps, moved)
            method = "entries" if direct else "power"
        entries = methods.on_lattice(matrix, size, symmetric)
        if method == "power":
            u, s, vt, noise = methods.power_method(entries, k, meter, steps)
        else:
            meter.use_quieter_noise(moved)
            u, s, vt, noise = methods.noisy_entries(entries, k, meter, moved, symmetric)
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


def _check_shape(matrix: Any) -> tuple[int, int]:
    is_matrix = sparse.issparse(matrix) or isinstance(matrix, np.ndarray)
    if not is_matrix or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("matrix must be a 2-D NumPy array or SciPy sparse matrix of real numbers.")
    if min(matrix.shape) < 1 or max(matrix.shape) > MAX_SIDE:
        raise InputError(f"matrix must have 1 to {MAX_SIDE:,} rows and columns.")
    return int(matrix.shape[0]), int(matrix.shape[1])
