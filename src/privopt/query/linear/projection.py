"""The valid histogram whose answers are nearest to noisy ones (Nikolov, Talwar and Zhang).

Valid histograms are a convex set. If the true one is in it, projecting cannot move the answers
farther from the truth, and for few people in many cells it brings them much closer.
"""

from functools import partial

import numpy as np
from scipy import optimize

from privopt.numerics.arrays import Floats
from privopt.numerics.simplex import onto_simplex
from privopt.query.linear.metric import Metric
from privopt.query.linear.workloads import Workload

# Rounds stop once answers move by this part of their error.
TOLERANCE = 1e-4
# They also stop after about this many multiplications, within these numbers.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 5e10, 120, 5000
# The rest of a round takes as long as this many multiplications for each cell.
OVERHEAD = 400
RELAXATION = 1.8
# The pull between the two halves of a round is set so that their squared gap is this many times
# the squared step. A stronger pull stalls.
BALANCE = 10
# It is set after this many rounds, and then less and less often, so that the rounds settle.
FIRST_CHECK, CHECK_GROWTH = 4, 1 / 16
# Where few queries look at many cells, that pull can stall far from the answers. A second search
# holds it at this part of the usual one for this part of the rounds, and then tightens it.
LOOSE, LOOSE_ROUNDS = 1e-5, 0.7
FASTEST_RISE = 4
# The search starts without the part that no query looks at, if that is this many times the rest.
DROWNED = 100


def nearest_valid(workload: Workload, cells: Floats, total: float | None, rmse: float) -> Floats:
    """Non-negative cells that add up to `total`, if it is given."""
    factors = workload.factors
    alike = all(factor.separate and np.ptp(factor.gram()) == 0 for factor in factors)
    if alike or cells.size == 1 or total == 0:
        return np.maximum(cells, 0) if total is None else onto_simplex(cells, total)
    if total is not None and len(factors) == 1 and factors[0].named:
        return _in_order(cells, total, factors[0].kind == "ranges")
    metric = Metric(workload)
    rounds = int(np.clip(WORK / (metric.work + OVERHEAD * cells.size), FEWEST_ROUNDS, MOST_ROUNDS))
    noisy = metric.place(cells)
    seen = metric.eased(noisy.copy(), 1e-30 * metric.typical)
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
    metric: Metric, noisy: Floats, total: float | None, tolerance: float, rounds: int, loose: bool
) -> tuple[Floats, bool]:
    """ADMM: fit the answers and the total, make that valid, and carry the difference.

    Return the cells, and whether they settled within the rounds.
    """
    valid, earlier, gap = (np.empty_like(noisy) for _ in range(3))
    metric.make_valid(noisy, valid)
    moved, summing = valid.copy(), metric.summing(noisy.shape)
    pull, done, settled = metric.typical * (LOOSE if loose else 1), 0, False
    while done < rounds and not settled:
        # The way to add one person to a fit that costs least.
        person = summing - metric.eased(summing.copy(), pull)
        person /= np.vdot(person, summing)
        for _ in range(batch := FIRST_CHECK + int(done * CHECK_GROWTH)):
            # Only differences are eased, so that rounding errs by a part of the noise.
            moved -= valid
            np.subtract(noisy, valid, out=gap)
            gap += moved
            step = metric.eased(gap, pull)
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
        apart, change = metric.squared(step), metric.squared(earlier)
        # The halves must also agree where no query looks, or they would part again.
        settled = max(apart, change, metric.typical * float(np.vdot(step, step))) < tolerance**2
        if loose:
            factor = FASTEST_RISE if done > LOOSE_ROUNDS * rounds and pull < metric.typical else 1.0
        else:
            factor = np.clip(np.sqrt(apart / max(change, 1e-300) / BALANCE), 0.5, FASTEST_RISE)
        pull, moved = pull * factor, valid + (moved - valid) / factor
    cells = metric.cells(valid)
    if total is None:
        return cells, settled
    if not cells.any():
        return onto_simplex(metric.cells(noisy), total), settled
    return cells * (total / cells.sum()), settled
