"""Greedy covers: the k sets that hold most people, an order of all sets, or enough of that order.

A list of sets that covers everybody cannot be private: a set with one member would reveal them.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from privopt.cover.mechanism import MAX_PRICE, Members, Stage, first_above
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
from privopt.cover.results import Cover, Ordering
from privopt.data.inputs import Identifiers, Owners, Unidentified
from privopt.docstrings import documented
from privopt.errors import check_count, check_number
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import check_confidence
from privopt.privacy.accounting.budget import pure_epsilon
from privopt.privacy.exact import Exact
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.primitives.sparse_vector import noise_scales
from privopt.privacy.storage import FilePath

# Dividing the budget among the picks adds less noise than sampling does if they are this few, and
# each still gets this part of ε.
FEW_PICKS = 32
LEAST_PART = 1 / 8
# The score for lowering the price, in logarithms of the number of sets. To cover everybody, a set
# whose gain is hidden should be taken once its price is small. A partial cover can pass it over.
BAR_FOR_ALL, BAR_FOR_MOST = -0.5, 0.15
GUESS_SHARE, TEST_SHARE = 0.04, 0.18
# In logarithms of the lengths: the least distance from the guess, and each one over the last.
NEAREST, GROWTH = 0.005, 1.15


@documented(**ENTRIES)
def max_coverage(
    data: Any,
    k: int,
    *,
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
) -> Cover:
    """Choose the k sets that cover the most people.

    Parameters
    ----------
    {members}
    k : int
        The number of sets to choose.
    {layout}
    {identifiers}
    {budget}

    Returns
    -------
    Cover
        The chosen sets, and noisy counts of the people in and outside them.

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> po.cover.max_coverage(reach, k=2, epsilon=1).sets.tolist()
    [1, 3]
    """
    owners = Owners(person, identifiers, unidentified)
    request = check_request(data, sets, column, owners)
    k = check_count("k", k, request.n_sets)
    request.check_picks(k, "Lower k, or list fewer sets.")
    with open_meter("maximum coverage", epsilon, delta, rho, ledger, share) as meter:
        direct = float(meter.as_epsilon().amount)
        # A person's exponent in each of k selections, if they are accounted as zCDP.
        rate = 0 if meter.budget.pure else math.sqrt(8 * meter.budget.amount / k)
        divide = k <= FEW_PICKS and max(rate, direct / k) >= LEAST_PART * direct
        if not divide or rate < direct / k:
            prefer_epsilon(meter)
        with request.open(meter) as members:
            part = meter.remaining - COUNT_SHARE
            if divide:
                chosen = members.greedy_by_selections(k, part)
            else:
                chosen = members.greedy([Stage()], part, most=k)
            labels, counts = request.labels_of(chosen), count_covered(members, chosen)
            statement = request.statement(members)
            return Cover(chosen, labels, request.n_sets, float(k), *counts, statement=statement)


@documented(**ENTRIES)
def set_cover(
    data: Any,
    *,
    costs: Costs = None,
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
) -> Ordering:
    """Order all the sets, so that it is cheap for each person to take the first of theirs.

    A list of just enough sets to cover everybody would reveal the only member of a set. An
    ordering serves everybody who has a set, without publishing which sets are used.

    Parameters
    ----------
    {members}
    {costs}
    {layout}
    {identifiers}
    {budget}

    Returns
    -------
    Ordering
        Every set, in order.

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> po.cover.set_cover(reach, epsilon=1).sets[:2].tolist()
    [1, 3]
    """
    owners = Owners(person, identifiers, unidentified)
    request = check_request(data, sets, column, owners)
    prices = request.costs(costs)
    request.check_picks(request.n_sets, "List fewer sets.")
    with open_meter("set cover", epsilon, delta, rho, ledger, share) as meter:
        prefer_epsilon(meter)
        with request.open(meter) as members:
            order = _order(members, prices, BAR_FOR_ALL, meter.remaining)
            labels, statement = request.labels_of(order), request.statement(members)
            return Ordering(order, labels, request.n_sets, statement=statement)


@documented(**ENTRIES)
def partial_cover(
    data: Any,
    fraction: float,
    *,
    costs: Costs = None,
    confidence: float = 0.95,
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
) -> Cover:
    """Choose cheap sets that cover at least a given fraction of the people.

    To be sure of the fraction it aims higher, by about 30 people at ε=1. If the fraction leaves
    out fewer than about 60/ε people, it may return far more sets than it needs.

    Parameters
    ----------
    {members}
    fraction : float
        The share of the people to cover, from 0.0001 to 0.9999.
    {costs}
    confidence : float, default 0.95
        The least probability that it does not stop short of the fraction.
    {layout}
    {identifiers}
    {budget}

    Returns
    -------
    Cover
        The chosen sets. If it is never clear that the fraction is reached, the cover holds every
        set, and its ``reached`` is False.

    Examples
    --------
    >>> reach = np.random.default_rng(0).random((3000, 4)) < [0.1, 0.8, 0.1, 0.6]
    >>> cover = po.cover.partial_cover(reach, 0.7, costs=[3, 2, 3, 2], epsilon=1)
    >>> cover.reached, int(cover.sets[0])
    (True, 1)
    """
    owners = Owners(person, identifiers, unidentified)
    request = check_request(data, sets, column, owners)
    prices = request.costs(costs)
    fraction = check_number("fraction", fraction, 0.0001, 0.9999)
    confidence = check_confidence(confidence)
    request.check_picks(request.n_sets, "List fewer sets.")
    with open_meter("partial cover", epsilon, delta, rho, ledger, share) as meter:
        prefer_epsilon(meter)
        with request.open(meter) as members:
            part = meter.remaining - GUESS_SHARE - TEST_SHARE - COUNT_SHARE
            order = _order(members, prices, BAR_FOR_MOST, part)
            length = enough(meter, members.margins(order, fraction), confidence)
            chosen = order[:length]
            return Cover(
                chosen,
                request.labels_of(chosen),
                request.n_sets,
                float(prices[chosen].sum()),
                *count_covered(members, chosen),
                reached=length is not None,
                statement=request.statement(members),
            )


def _order(members: Members, costs: Floats, bar: float, share: float) -> Ints:
    """Take the sets whose gain is worth their cost, at a price that keeps falling.

    Dividing gains by costs would drown them in noise, and shuffle dear sets among cheap ones. Here
    the noise is a few people for every set, and where it hides the gains, cheap sets come first.
    """
    stages = []
    if costs.min() < costs.max():
        prices = falling_prices(MAX_PRICE / costs[costs > 0].min(), 1 / costs.max())
        stages = [Stage(price, bar * math.log(len(costs))) for price in prices]
    return members.greedy([*stages, Stage()], share, costs)


def enough(meter: Meter, margins: Exact, confidence: float) -> int | None:
    """The length of a prefix whose margin is above 0, or None if even the whole looks short.

    The sparse vector technique runs twice. The first run goes up the prefixes, and only guesses
    where the margin passes 0. The second comes down through a list of lengths that is dense near
    the guess, and ends at the first that looks short. Margins only fall on the way. So the answer
    is short only if the first short prefix on the list passes, which is one event, however many
    tests there are: the bar's noise must exceed that test's by over `safety`. Both are geometric
    with one scale, so that has chance ≤ exp(-safety / scale) / 2.
    """
    # The best of several tests passes early, by about their scale.
    early, (most,) = _scale(meter, GUESS_SHARE), margins.shape
    guess = first_above(meter, "guessing where to stop", margins, early, GUESS_SHARE)
    lengths = _lengths_around(most if guess is None else guess + 1, most)
    safety = math.ceil(_scale(meter, TEST_SHARE) * max(-math.log(2 * (1 - confidence)), 0))
    short = first_above(meter, "deciding where to stop", -margins[lengths - 1], -safety, TEST_SHARE)
    passed = lengths[:short]
    return int(passed[-1]) if len(passed) else None


def _scale(meter: Meter, share: float) -> int:
    cost = meter.budget.amount * Fraction(share)
    epsilon = cost if meter.budget.pure else pure_epsilon(cost)
    return max(noise_scales(epsilon, UNIT, 1, monotone=True))


def _lengths_around(guess: int, most: int) -> Ints:
    """From `most` down to 1. Few are far above the guess, since any could fail by chance."""
    distances = NEAREST * GROWTH ** np.arange(math.log(math.log(most + 1) / NEAREST, GROWTH) + 1)
    lengths = guess * np.exp([0, *distances, *-distances])
    return np.unique(lengths.round().clip(1, most).astype(np.int64))[::-1]
