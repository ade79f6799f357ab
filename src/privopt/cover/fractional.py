"""Fractional set cover, in which each person is a constraint and a few go unsatisfied."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from privopt.arrays import Floats
from privopt.cover.contest import MAX_PRICE, Stage, falling_prices, greedy
from privopt.cover.dense import dense_weights
from privopt.cover.request import COUNT_SHARE, Sets, check_fraction, check_request, prefer_epsilon
from privopt.cover.results import FractionalCover
from privopt.errors import InputError
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath

RATE = 1.0
LEVEL = 2
BAR = 2
STEP = 0.5
GUESS_SHARE = 0.1


def fractional_cover(
    data: Any,
    *,
    costs: ArrayLike | None = None,
    alpha: float = 0.2,
    method: Literal["auto", "dense"] = "auto",
    sets: Sets = None,
    column: str = "set",
    person: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> FractionalCover:
    """Privately give each set a weight, so that nearly everybody's sets add up to 1 or more.

    costs: each set's public cost, 1 by default.
    alpha: the step in which weights rise. A smaller one costs less and leaves out more people.
    method: "auto", or "dense" for the published multiplicative weights, which takes no costs.
    The other arguments are those of `max_coverage`.
    """
    request = check_request(data, sets, column, person)
    prices = request.costs(costs)
    depth = math.ceil(round(1 / check_fraction("alpha", alpha, 0.02, 1, 0.2), 9))
    if method not in ("auto", "dense"):
        raise InputError(f"method must be 'auto' or 'dense', not {method!r}.")
    if method == "dense" and costs is not None:
        raise InputError("method='dense' takes no costs. Leave out one or the other.")
    request.check_picks(depth * request.n_sets, "Raise alpha, or list fewer sets.")
    with open_meter(
        "fractional cover", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        if method == "auto":
            prefer_epsilon(meter)
        run = request.open(meter)
        part = meter.remaining - COUNT_SHARE
        if method == "auto":
            picks = greedy(run.members, meter, paced(prices, depth), share=part, costs=prices)
        else:
            guess = greedy(run.members, meter, paced(prices, 1), share=GUESS_SHARE)
            size, part = max(len(guess), 1), part - GUESS_SHARE
            picks, depth = dense_weights(run.members, meter, size, depth, part)
        x = np.minimum(np.bincount(picks, minlength=request.n_sets) / depth, 1)
        counts = run.count(picks, depth)
        return FractionalCover(
            x, request.labels, float(prices @ x), *counts, statement=run.statement()
        )


def paced(costs: Floats, depth: int) -> Iterator[Stage]:
    paid = costs[costs > 0] if costs.any() else np.ones(1)
    noise = math.log(len(costs))
    bar, level = noise + BAR, LEVEL * (noise + 1) / np.exp(np.log(paid).mean())

    def care(pace: float) -> tuple[float, ...]:
        return tuple(np.exp(-RATE * np.maximum(np.arange(depth) - pace, 0)))

    for price in falling_prices(MAX_PRICE / paid.min(), level):
        yield Stage(price, bar, care(0))
    for pace in np.arange(0, depth - 1, STEP / RATE):
        yield Stage(level, bar, care(pace))
    for price in falling_prices(level, 1 / paid.max())[::3]:
        yield Stage(price, bar, care(depth))
