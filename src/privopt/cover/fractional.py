"""Fractional set cover, in which each person is a constraint and a few go unsatisfied."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from privopt.cover.mechanism import MAX_DEPTH, MAX_PRICE, MAX_TOTAL, Members, Stage
from privopt.cover.request import (
    COUNT_SHARE,
    ENTRIES,
    Costs,
    Sets,
    check_request,
    count_covered,
    falling_prices,
    prefer_epsilon,
)
from privopt.cover.results import FractionalCover
from privopt.data.inputs import Identifiers, Owners, Unidentified
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice, check_number
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath

# While pacing, a set of typical cost must gain this many people for each unit of noise.
LEVEL = 80
PACE_STEP = 0.25
# All the sets that gain nobody are together e^-BAR times as likely as moving on.
BAR = 2
# What the dearest set still pays at the end, so that noise seldom takes it.
LAST_PRICE = 3
# What the dense method spends on guessing how many sets a cover needs, on counting the people, and
# on scaling its picks.
GUESS_SHARE, PEOPLE_SHARE, SCALE_SHARE = 0.1, 0.01, 0.04
MAX_ROUNDS = 5000


@documented(**ENTRIES)
def fractional_cover(
    data: Any,
    *,
    costs: Costs = None,
    alpha: float = 0.2,
    method: Literal["auto", "dense"] = "auto",
    sets: Sets = None,
    column: str = "set",
    person: str | None = None,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> FractionalCover:
    """Give each set a weight, so that nearly every person's sets add up to 1 or more.

    This is set cover as a linear program. A few people are left short, and the result never says
    which.

    Parameters
    ----------
    {members}
    {costs}
    alpha : float, default 0.2
        The largest step in which weights rise, from 0.02 to 1. Smaller steps take longer, and come
        nearer the optimum only if there are many people.
    method : {"auto", "dense"}, default "auto"
        "dense" is the :doc:`published multiplicative weights </methods/cover>`, for comparison.
        It takes no costs.
    {layout}
    {identifiers}
    {budget}

    Returns
    -------
    FractionalCover
        The weights, their cost, and noisy counts of the people covered and left short.

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> po.cover.fractional_cover(reach, epsilon=1).x.shape
    (4,)
    """
    owners = Owners(person, identifiers, unidentified)
    request = check_request(data, sets, column, owners)
    prices = request.costs(costs)
    depth = math.ceil(round(1 / check_number("alpha", alpha, 0.02, 1), 9))
    check_choice("method", method, ("auto", "dense"))
    if method == "dense" and costs is not None:
        raise InputError("method='dense' takes no costs. Leave out one or the other.")
    request.check_picks(depth * request.n_sets, "Raise alpha, or list fewer sets.")
    with open_meter("fractional cover", epsilon, delta, rho, ledger, share) as meter:
        if method == "auto":
            prefer_epsilon(meter)
        with request.open(meter) as members:
            part = meter.remaining - COUNT_SHARE
            if method == "auto":
                picks = members.greedy(list(_paced(prices, depth)), part, prices)
            else:
                guess = members.greedy(list(_paced(prices, 1)), GUESS_SHARE)
                size, part = max(len(guess), 1), part - GUESS_SHARE
                picks, depth = _dense_weights(members, size, depth, part)
            x = np.minimum(np.bincount(picks, minlength=request.n_sets) / depth, 1)
            cost, counts = float(prices @ x), count_covered(members, picks, depth)
            statement = request.statement(members)
            return FractionalCover(x, request.labels, cost, *counts, statement=statement)


def _paced(costs: Floats, depth: int) -> Iterator[Stage]:
    """Capped multiplicative weights, with a public pace in place of a fixed total weight.

    A person covered t times counts min(1, e^(pace - t)). The pace rises when no set is worth its
    price, which holds the total weight in proportion to the optimum without anybody knowing it.
    Last, sets are taken whole for the people left, who then count enough to be seen in the noise.
    When that ends, no set's members lack much more than `bar` and its price between them, so all
    the sampled people lack at most that times the size of the least fractional cover.
    """
    paid = costs[costs > 0] if costs.any() else np.ones(1)
    noise = math.log(len(costs))
    bar, level = noise + BAR, LEVEL * (noise + 1) / depth / np.exp(np.log(paid).mean())

    def care(pace: float) -> tuple[float, ...]:
        return tuple(np.exp(np.minimum(pace - np.arange(depth), 0)))

    for price in falling_prices(MAX_PRICE / paid.min(), level):
        yield Stage(price, bar, care(0))
    for pace in np.arange(0, depth - 1, PACE_STEP):
        yield Stage(level, bar, care(pace))
    for whole in (False, True):
        # Few steps, since each is a chance for noise to take a set that nobody needs.
        for price in falling_prices(level, LAST_PRICE / paid.max(), step=0.4):
            yield Stage(price, bar, care(depth), whole)


def _dense_weights(members: Members, size: int, depth: int, share: float) -> tuple[Ints, int]:
    """The picks of dense multiplicative weights, and how many of them make a person covered.

    Hsu, Roth, Roughgarden and Ullman, "Privately Solving Linear Programs". Each round selects a set
    by the weight of its members, and the answer is in proportion to the picks. The rounds compose.

    size: a public guess at how many sets a cover needs. There are `depth` rounds for each.
    """
    meter, rounds, classes = members.meter, min(size * depth, MAX_ROUNDS), min(4 * depth, MAX_DEPTH)
    part = (share - SCALE_SHARE - PEOPLE_SHARE) / rounds
    exact = members.by_times_covered(np.empty(0, np.int64), 1)[:1]
    everybody = meter.noisy("counting people", exact, share=PEOPLE_SHARE).values[0]
    # The best set holds at least total / size of the weight, which must stand out from the noise.
    noise = meter.deviation(part) * (math.sqrt(2) if meter.budget.pure else 1)
    # With a total near the number of people, though, all would weigh the same.
    total = max(min(size * noise * (1 + math.log(members.n_sets)), everybody / 3, MAX_TOTAL), 1)
    picks = members.dense_picks(rounds, classes, total, part)
    exact = members.by_times_covered(picks, classes)
    people = meter.noisy("scaling the cover", exact, share=SCALE_SHARE).values
    # The method promises nothing to fewer people than the total, so a tenth of that may be left.
    return picks, max(int(np.argmax(np.cumsum(people) > total / 10)), 1)
