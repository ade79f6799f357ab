"""A good strategy for Laplace noise, whose sensitivity is the largest L1 norm of a column.

The problem is not convex. The search is over the identity with p more non-negative rows Θ, each
column then scaled to norm 1 (the p-Identity strategies of the high-dimensional matrix mechanism).
It starts from trees of sums, which suit ordered cells, and from random rows. The number of rows is
not held to the rank, since it is not known that so few are enough.
"""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.numerics.lbfgs import descend
from privopt.query.linear.gram import Gram

CELLS_PER_ROW = 16
# A search stops after about this many updates of an entry, within these numbers of steps.
WORK, FEWEST_STEPS, MOST_STEPS = 1.5e7, 28, 400
# With a band, the trees start near the end, and this part of the work is enough.
BANDED_PART = 0.45
# Beyond this weight, the identity's part is too small for the error to be computed.
HEAVIEST = 1e3


def optimise(gram: Gram, queries: Floats | None) -> Floats:
    """A strategy of full rank with columns of L1 norm 1. `queries` is W, if it has few rows."""
    size = gram.size
    starts = [min(_trees(size), key=lambda rows: _error(rows, gram)[0])]
    if gram.band is None or size <= 4 * CELLS_PER_ROW:
        shape = max(size // CELLS_PER_ROW, min(size, 4)), size
        starts.append(np.random.default_rng(0).random(shape))
    found = [(float(size), np.empty((0, size))), *(_search(rows, gram) for rows in starts)]
    least, rows = min(found, key=itemgetter(0))
    if queries is not None:
        # The queries themselves, with what each column has to spare spent on its cell alone.
        norms = np.abs(queries).sum(axis=0)
        scale = norms.max() * (1 + 1 / HEAVIEST)
        direct = np.vstack([np.diag(1 - norms / scale), queries / scale])
        if np.vdot(np.linalg.inv(direct.T @ direct), gram.matrix) < least:
            return direct
    rows = rows[rows.any(axis=1)]
    strategy, norms = np.eye(size + len(rows), size), 1 + rows.sum(axis=0)
    strategy[size:] = rows
    strategy /= norms
    return strategy


def _trees(size: int) -> Iterator[Floats]:
    """Sums over blocks of cells, and over blocks of those, for several widths and depths."""
    for depth in (1, 2, 3):
        for stretch in (0.7, 1.0, 1.4):
            width = max(stretch * size ** (1 / (depth + 1)), CELLS_PER_ROW / 2)
            counts = [max(round(size / width**level), 1) for level in range(1, depth + 1)]
            blocks, levels = np.arange(size), []
            for count in counts:
                blocks = blocks * count // (blocks[-1] + 1)
                levels.append(blocks == np.arange(count)[:, None])
            yield 0.8 * np.vstack(levels)


def _search(start: Floats, gram: Gram) -> tuple[float, Floats]:
    def objective(flat: Floats) -> tuple[float, Floats]:
        error, gradient = _error(flat.reshape(start.shape), gram)
        return np.log(error), gradient.ravel() / error

    work = WORK if gram.band is None else BANDED_PART * WORK
    steps = int(np.clip(work / start.size, FEWEST_STEPS, MOST_STEPS))
    least, flat = descend(objective, start.ravel(), HEAVIEST, steps)
    return float(np.exp(least)), flat.reshape(start.shape)


def _error(rows: Floats, gram: Gram) -> tuple[float, Floats]:
    """tr(S G S (I + ΘᵀΘ)⁻¹) and its gradient, where S holds the columns' norms.

    By Woodbury's identity the inverse is I - ΘᵀK, with K = (I + ΘΘᵀ)⁻¹Θ.
    """
    norms = 1 + rows.sum(axis=0)
    inverse = np.linalg.inv(np.eye(len(rows)) + rows @ rows.T)
    solved = inverse @ rows
    weighted = gram.times(solved * norms) * norms
    by_cell = gram.diagonal * norms**2 - np.einsum("ij,ij->j", rows, weighted)
    gradient = 2 * (by_cell / norms - weighted + (weighted @ rows.T) @ solved)
    return max(float(by_cell.sum()), 1e-12), gradient
