"""What to measure and how precisely, chosen from the workload and the budget alone."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from privopt.arrays import Floats
from privopt.privacy.meter import Meter
from privopt.query.tables.blocks import covers
from privopt.query.tables.workload import Scope, Workload, subsets_among

# Noise scales are powers of this, so that equal ones share a step. It costs under 0.01% of RMSE.
SCALE_RATIO = 2 ** (1 / 32)
SPLIT_ROUNDS = 60
# A table with less than this part of an even split is left out, if the others can stand in.
NEGLIGIBLE = 0.01
# Beyond this many tables, Laplace noise is not worth planning for when Gaussian is allowed.
MAX_TABLES_TO_COMPARE = 200


@dataclass(frozen=True)
class Strategy:
    """Under zCDP the scopes' residuals are measured, and under pure ε their plain tables.

    `scales` and `rmse` are multiples of the noise that one count would get for the whole budget.
    """

    counted: list[Scope]  # The tables that all the scopes are margins of.
    scopes: list[Scope]
    scales: Floats
    rmse: float


def choose_strategy(workload: Workload, meter: Meter) -> Strategy:
    """Switches the meter to pure ε where that gives less error, as it does for a few tables."""
    if meter.budget.pure:
        return laplace_strategy(workload)
    gaussian = gaussian_strategy(workload)
    if len(workload.largest) <= MAX_TABLES_TO_COMPARE:
        laplace = laplace_strategy(workload)
        deviation = math.sqrt(2) / float(meter.as_epsilon().amount)
        if laplace.rmse * deviation < gaussian.rmse * meter.deviation(1):
            meter.spend_as_epsilon()
            return laplace
    return gaussian


def gaussian_strategy(workload: Workload) -> Strategy:
    """A residual with squared sensitivity p and noise σ costs p / σ², and causes error aσ².

    By Cauchy–Schwarz the best σ⁴ is proportional to p / a. The total error is then (Σ √(pa))²,
    which is the singular value bound on all unbiased linear mechanisms with Gaussian noise.
    """
    sizes, scopes = workload.schema.sizes, list(workload.demand)
    costs = np.array([math.prod(1 - 1 / sizes[at] for at in scope) for scope in scopes], float)
    scales = _on_grid((costs / np.fromiter(workload.demand.values(), float)) ** 0.25)
    scales *= math.sqrt(costs @ scales**-2)
    return Strategy(workload.largest, scopes, scales, workload.rmse(scales**2))


def laplace_strategy(workload: Workload) -> Strategy:
    """The best of several sets of plain tables that hold the wanted ones. It is not optimal."""
    distinct = {frozenset(cover): cover for cover in covers(workload)}.values()
    return min((_split(workload, cover) for cover in distinct), key=lambda one: one.rmse)


def _split(workload: Workload, scopes: list[Scope]) -> Strategy:
    """Share ε among tables, given that least squares will pool what they say of each residual.

    With shares θ, residuals have precisions λ = Mθ² and the error is Σ a / λ. Jensen's inequality
    bounds that by Σ θ₀⁴ g / θ², with g = Mᵀ(a / λ₀²) and equality at θ₀. Each round moves to the
    minimum of that bound, so the error never rises.
    """
    demand = np.fromiter(workload.demand.values(), float)
    precision = _precision(workload, scopes)
    transposed, shares = precision.T, np.full(len(scopes), 1 / len(scopes))
    for _ in range(SPLIT_ROUNDS):
        shares = np.cbrt(shares**4 * (transposed @ (demand / (precision @ shares**2) ** 2)))
        shares = np.maximum(shares / shares.sum(), NEGLIGIBLE**2 / len(scopes))
    kept = shares > NEGLIGIBLE / len(scopes)
    # Whatever supplies a large part of some residual's precision stays, however small its share.
    supplied = sparse.diags_array(1 / (precision @ shares**2)) @ precision
    kept |= supplied.max(axis=0).toarray().ravel() * shares**2 > NEGLIGIBLE
    kept |= transposed @ (precision @ kept == 0) > 0
    scales = _on_grid(1 / shares[kept])
    scales *= (1 / scales).sum()
    rmse = workload.rmse(1 / (precision[:, kept] @ scales**-2))
    scopes = [scopes[at] for at in np.flatnonzero(kept)]
    return Strategy(scopes, scopes, scales, rmse)


def _precision(workload: Workload, scopes: list[Scope]) -> sparse.csc_array:
    """M: summing a table down to a subset multiplies its variance by the cells that merge."""
    row_of = {part: row for row, part in enumerate(workload.demand)}
    rows = [[row_of[part] for part in subsets_among(scope, row_of)] for scope in scopes]
    starts, flat = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    inner, outer = (np.array([*map(workload.cells, some)]) for some in (row_of, scopes))
    values = inner[flat] / np.repeat(outer, np.diff(starts))
    return sparse.csc_array((values, flat, starts), shape=(len(row_of), len(scopes)))


def _on_grid(scales: Floats) -> Floats:
    return SCALE_RATIO ** np.round(np.log(scales) / math.log(SCALE_RATIO))
