"""The valid histogram whose answers are nearest to noisy ones (Nikolov, Talwar and Zhang).

Valid histograms are a convex set. If the true one is in it, projecting cannot move the answers
farther from the truth, and for few people in many cells it brings them much closer.
"""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import linalg, optimize

from privopt.numerics.arrays import Floats
from privopt.numerics.compiling import kernel
from privopt.numerics.simplex import onto_simplex
from privopt.query.linear.gram import Gram
from privopt.query.linear.workloads import Factor, Workload, along

# Runs are long if they average this part of their axis.
LONG_RUNS = 1 / 16
# Rounds stop once answers move by this part of their error.
TOLERANCE = 1e-4
# They also stop after about this many multiplications, within these numbers.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 5e10, 120, 5000
# The rest of a round takes as long as this many multiplications for each cell.
OVERHEAD = 400
RELAXATION = 1.8
# ADMM's penalty is set so that the squared primal residual is this many times the squared step.
# A larger penalty stalls.
BALANCE = 10
# It is set after this many rounds, and then less and less often, so that the rounds settle.
FIRST_CHECK, CHECK_GROWTH = 4, 1 / 16
# Where few queries look at many cells, that penalty can stall far from the answers. A second search
# holds it at this part of the usual one for this part of the rounds, and then tightens it.
LOOSE, LOOSE_ROUNDS = 1e-5, 0.7
FASTEST_RISE = 4
# The search starts without the part that no query looks at, if that is this many times the rest.
DROWNED = 100


class GramMetric:
    """M, the workload's Gram matrix in the coordinates of the search, over its number of queries.

    One axis of long runs, if there is one, comes last and is held as running totals. Valid lines
    along it are those that never fall, and the distance along it is then about the plain one. One
    axis whose Gram matrix has a tridiagonal inverse comes first. Any others are turned to their
    eigenvectors.

    work: about the multiplications in one call of `damped`.
    typical: the geometric mean of M's eigenvalues.
    """

    def __init__(self, workload: Workload) -> None:
        factors = workload.factors
        axes = sorted(range(len(factors)), key=lambda at: (factors[at].named, factors[at].n_cells))
        last = [axis for axis in axes if _has_long_runs(factors[axis])][-1:]
        rest = [axis for axis in axes if axis not in last]
        grams = {axis: Gram(factors[axis]) for axis in rest if not factors[axis].separate}
        bands = [(axis, gram.band) for axis, gram in grams.items() if gram.band is not None]
        first = [axis for axis, _ in bands[-1:]]
        rest = [axis for axis in rest if axis not in first]
        self._order, self._running = first + rest + last, bool(last)
        # Only differences of running totals matter, unless every query starts at the first cell.
        self._from_zero = any(_from_start(factors[axis]) for axis in last)
        spectra = [_spectrum(factors[axis].gram()) for axis in rest]
        spectra += [_spectrum(_by_totals(factors[axis], self._from_zero)) for axis in last]
        self._bases = [
            (at, basis) for at, (_, basis) in enumerate(spectra, len(first)) if basis is not None
        ]
        scale = (grams[first[0]].scale if first else 1) / workload.n_queries
        values = reduce(np.multiply.outer, (one for one, _ in spectra), np.ones(()))
        self._weights = scale * values.ravel()
        self._band = bands[-1][1] if bands else None
        logs = np.log(self._weights[self._weights > 1e-14 * self._weights.max()]).mean()
        if self._band is not None:
            logs -= np.log(linalg.lapack.dpttrf(*self._band)[0]).mean()
        self.typical = float(np.exp(logs))
        self.work = math.prod(workload.shape) * sum(len(basis) for _, basis in self._bases)

    def place(self, cells: Floats) -> Floats:
        """A histogram as a point in these coordinates. `cells` is the way back."""
        point = cells.transpose(self._order)
        if self._running:
            point = point.cumsum(axis=-1)
            if not self._from_zero:
                point = np.concatenate([np.zeros_like(point[..., :1]), point], axis=-1)
                point -= point.mean(axis=-1, keepdims=True)
        return np.ascontiguousarray(point)

    def cells(self, point: Floats) -> Floats:
        if self._running:
            point = np.diff(point, prepend=0) if self._from_zero else np.diff(point)
        return np.ascontiguousarray(point.transpose(np.argsort(self._order)))

    def summing(self, shape: tuple[int, ...]) -> Floats:
        """The weights that give a point's number of people."""
        if not self._running:
            return np.ones(shape)
        weights = np.zeros(shape)
        weights[..., 0] = 0 if self._from_zero else -1
        weights[..., -1] = 1
        return weights

    def make_valid(self, point: Floats, out: Floats) -> None:
        """The nearest point, in plain L2, with no negative cell."""
        if self._running:
            lines, fits = (array.reshape(-1, point.shape[-1]) for array in (point, out))
            _never_falling(lines, fits, 0.0 if self._from_zero else -np.inf)
        else:
            np.maximum(point, 0, out=out)

    def damped(self, gap: Floats, penalty: float) -> Floats:
        """M (M + penalty)⁻¹ times `gap`, which it may overwrite."""
        gap = self._turned(gap)
        lines = gap.reshape(-1, len(self._weights))
        if self._band is None:
            lines *= self._weights / (self._weights + penalty)
        else:
            shifts = self._weights / penalty
            lines *= shifts
            _solve(self._band[0], self._band[1], shifts, lines)
        return self._turned(gap, back=True)

    def squared(self, gap: Floats) -> float:
        """The mean squared answer."""
        lines = self._turned(gap).reshape(-1, len(self._weights))
        weighted = lines * self._weights
        if self._band is not None:
            _solve(self._band[0], self._band[1], np.zeros_like(self._weights), weighted)
        return float(np.vdot(lines, weighted))

    def _turned(self, array: Floats, back: bool = False) -> Floats:
        for axis, basis in self._bases:
            array = along(axis, (basis if back else basis.T).__matmul__, array)
        return np.ascontiguousarray(array)


def _has_long_runs(factor: Factor) -> bool:
    if factor.kind != "totals":
        return factor.named
    # The first and last totals that a query reads, over the runs between them.
    rows = factor.rows
    counts, ends = np.diff(rows.indptr), rows.indptr[1:]
    spanned = (rows.indices[ends[counts > 0] - 1] - rows.indices[(ends - counts)[counts > 0]]).sum()
    # A few long runs leave most totals free, and those are slow to follow the others.
    many = factor.n_queries**2 >= factor.n_cells
    return many and bool(2 * spanned / rows.nnz >= LONG_RUNS * factor.n_cells)


def _from_start(factor: Factor) -> bool:
    if factor.named:
        return factor.kind == "prefixes"
    return 2 * np.count_nonzero(factor.rows.indices == 0) >= factor.rows.nnz


def _by_totals(factor: Factor, from_zero: bool) -> Floats:
    """The Gram matrix over running totals, or its diagonal if the rest is of no account."""
    size = factor.n_cells + (not from_zero)
    if factor.named:
        # For ranges this holds on totals with a mean of 0, which isotonic regression keeps.
        return np.full(size, 1.0 if from_zero else size)
    rows = factor.rows[:, -size:]
    gram: Floats = (rows.T @ rows).toarray()
    return np.diag(gram) if from_zero else gram


def _spectrum(gram: Floats) -> tuple[Floats, Any]:
    """Eigenvalues, and eigenvectors unless only a diagonal is given."""
    if gram.ndim == 1:
        return gram, None
    values, vectors = np.linalg.eigh(gram)
    # The rest are rounding, and the cells' noise along them is far too large to be given a weight.
    return np.where(values > len(gram) * np.finfo(float).eps * values[-1], values, 0), vectors


@kernel
def _never_falling(lines: Floats, out: Floats, floor: float) -> None:
    """Isotonic regression on each row, by pooling adjacent violators."""
    size = lines.shape[1]
    sums, counts = np.empty(size), np.empty(size)
    for row in range(len(lines)):
        pools = 0
        for at in range(size):
            total, count = lines[row, at], 1.0
            while pools > 0 and sums[pools - 1] * count >= total * counts[pools - 1]:
                pools -= 1
                total += sums[pools]
                count += counts[pools]
            sums[pools], counts[pools] = total, count
            pools += 1
        pool, left, level = -1, 0.0, floor
        for at in range(size):
            if left == 0:
                pool += 1
                left, level = counts[pool], max(sums[pool] / counts[pool], level)
            out[row, at] = level
            left -= 1


@kernel
def _solve(main: Floats, off: Floats, shifts: Floats, lines: Floats) -> None:
    """Each column x becomes (T + its shift)⁻¹ x, by the Thomas algorithm on all of them at once."""
    size, width = lines.shape
    inverses = np.empty((size, width))
    for at in range(width):
        inverses[0, at] = 1 / (shifts[at] + main[0])
        lines[0, at] *= inverses[0, at]
    for row in range(1, size):
        own, link = main[row], off[row - 1]
        before, line = lines[row - 1], lines[row]
        earlier, inverse = inverses[row - 1], inverses[row]
        for at in range(width):
            inverse[at] = 1 / (shifts[at] + own - link * link * earlier[at])
            line[at] = (line[at] - link * before[at]) * inverse[at]
    for row in range(size - 2, -1, -1):
        link, after, line, inverse = off[row], lines[row + 1], lines[row], inverses[row]
        for at in range(width):
            line[at] -= link * inverse[at] * after[at]


def nearest_valid(workload: Workload, cells: Floats, total: float | None, rmse: float) -> Floats:
    """Non-negative cells that add up to `total`, if it is given."""
    factors = workload.factors
    alike = all(factor.separate and np.ptp(factor.gram()) == 0 for factor in factors)
    if alike or cells.size == 1 or total == 0:
        return np.maximum(cells, 0) if total is None else onto_simplex(cells, total)
    if total is not None and len(factors) == 1 and factors[0].named:
        return _in_order(cells, total, factors[0].kind == "ranges")
    metric = GramMetric(workload)
    rounds = int(np.clip(WORK / (metric.work + OVERHEAD * cells.size), FEWEST_ROUNDS, MOST_ROUNDS))
    noisy = metric.place(cells)
    seen = metric.damped(noisy.copy(), 1e-30 * metric.typical)
    if np.linalg.norm(noisy) > DROWNED * np.linalg.norm(seen):
        noisy = seen
    search = partial(_alternate, metric, noisy, total, TOLERANCE * rmse, rounds)

    def distance(valid: Floats) -> float:
        return metric.squared(metric.place(valid) - noisy)

    valid, settled = search(loose=False)
    # The true histogram is about `rmse` away, so the nearest is seldom farther.
    if settled or distance(valid) <= rmse**2:
        return valid
    return min(valid, search(loose=True)[0], key=distance)


def _in_order(cells: Floats, total: float, all_ranges: bool) -> Floats:
    """Exactly, by isotonic regression on the running totals.

    Ranges are their differences, so for those the totals may all be shifted at no cost.
    """
    noisy = np.append(0, cells.cumsum())
    rising = optimize.isotonic_regression(noisy[1:-1]).x

    def fitted(shift: float) -> Floats:
        return np.concatenate([[0], np.clip(rising + shift, 0, total), [total]])

    def slope(shift: float) -> float:
        return float(np.mean(fitted(shift) - noisy) - shift)

    reach = total + np.abs(noisy).max() + 1
    return np.diff(fitted(optimize.brentq(slope, -reach, reach, maxiter=999) if all_ranges else 0))


def _alternate(
    metric: GramMetric,
    noisy: Floats,
    total: float | None,
    tolerance: float,
    rounds: int,
    loose: bool,
) -> tuple[Floats, bool]:
    """ADMM: fit the answers and the total, make that valid, and carry the difference.

    Return the cells, and whether they settled within the rounds.
    """
    valid, earlier, gap = (np.empty_like(noisy) for _ in range(3))
    metric.make_valid(noisy, valid)
    moved, summing = valid.copy(), metric.summing(noisy.shape)
    penalty, done, settled = metric.typical * (LOOSE if loose else 1), 0, False
    while done < rounds and not settled:
        # The way to add one person to a fit that costs least.
        person = summing - metric.damped(summing.copy(), penalty)
        person /= np.vdot(person, summing)
        for _ in range(batch := FIRST_CHECK + int(done * CHECK_GROWTH)):
            # Only differences are damped, so that rounding errs by a part of the noise.
            moved -= valid
            np.subtract(noisy, valid, out=gap)
            gap += moved
            step = metric.damped(gap, penalty)
            step -= moved
            if total is not None:
                lacking = total - np.vdot(summing, valid) - np.vdot(summing, step)
                step += np.multiply(person, lacking, out=earlier)
            moved += np.multiply(step, RELAXATION, out=earlier)
            moved += valid
            earlier, valid = valid, earlier
            metric.make_valid(moved, valid)
        done += batch
        earlier -= valid
        step += earlier
        residual, change = metric.squared(step), metric.squared(earlier)
        # The halves must also agree where no query looks, or they would part again.
        settled = max(residual, change, metric.typical * float(np.vdot(step, step))) < tolerance**2
        if loose:
            factor = (
                FASTEST_RISE if done > LOOSE_ROUNDS * rounds and penalty < metric.typical else 1.0
            )
        else:
            factor = np.clip(np.sqrt(residual / max(change, 1e-300) / BALANCE), 0.5, FASTEST_RISE)
        penalty, moved = penalty * factor, valid + (moved - valid) / factor
    cells = metric.cells(valid)
    if total is None:
        return cells, settled
    if not cells.any():
        return onto_simplex(metric.cells(noisy), total), settled
    return cells * (total / cells.sum()), settled
