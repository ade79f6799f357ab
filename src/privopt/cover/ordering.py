"""Weighted set cover, as an ordering of all the sets or as the prefix that covers enough people.

A list of sets that covers everybody cannot be private: a set with one member would reveal them.
"""

import math
from typing import Any

from privopt.cover.lazy_greedy import MAX_PRICE, Stage, falling_prices, greedy
from privopt.cover.request import (
    COUNT_SHARE,
    Costs,
    Run,
    Sets,
    check_request,
    prefer_epsilon,
)
from privopt.cover.results import Cover, Ordering
from privopt.cover.stopping import GUESS_SHARE, TEST_SHARE, enough
from privopt.errors import check_number
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import check_confidence
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath

# The score for lowering the price, in logarithms of the number of sets. To cover everybody, a set
# whose gain is hidden should be taken once its price is small. A partial cover can pass it over.
BAR_FOR_ALL, BAR_FOR_MOST = -0.5, 0.15


def set_cover(
    data: Any,
    *,
    costs: Costs = None,
    sets: Sets = None,
    column: str = "set",
    person: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Ordering:
    """Privately order all the sets, so that it is cheap for everybody to take their first.

    costs: each set's public cost, as a list or by name; 1 by default.
    The other arguments are those of `max_coverage`.
    """
    request = check_request(data, sets, column, person)
    prices = request.costs(costs)
    request.check_picks(request.n_sets, "List fewer sets.")
    with open_meter(
        "set cover", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        prefer_epsilon(meter)
        with request.open(meter) as run:
            order = _order(run, prices, BAR_FOR_ALL, meter.remaining)
            return Ordering(
                order, request.labels_of(order), request.n_sets, statement=run.statement()
            )


def partial_cover(
    data: Any,
    fraction: float,
    *,
    costs: Costs = None,
    confidence: float = 0.95,
    sets: Sets = None,
    column: str = "set",
    person: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Cover:
    """Privately choose cheap sets that cover at least `fraction` of the people.

    costs: each set's public cost, as a list or by name; 1 by default.
    confidence: the least probability of not stopping too soon. If it is never clear that the
        fraction is reached, every set is returned, and `reached` is False.
    The other arguments are those of `max_coverage`.
    """
    request = check_request(data, sets, column, person)
    prices = request.costs(costs)
    fraction = check_number("fraction", fraction, 0.0001, 0.9999)
    confidence = check_confidence(confidence)
    request.check_picks(request.n_sets, "List fewer sets.")
    with open_meter(
        "partial cover", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        prefer_epsilon(meter)
        with request.open(meter) as run:
            part = meter.remaining - GUESS_SHARE - TEST_SHARE - COUNT_SHARE
            order = _order(run, prices, BAR_FOR_MOST, part)
            length = enough(meter, run.members.by_first_place(order), fraction, confidence)
            chosen = order[:length]
            return Cover(
                chosen,
                request.labels_of(chosen),
                request.n_sets,
                float(prices[chosen].sum()),
                *run.count(chosen),
                reached=length is not None,
                statement=run.statement(),
            )


def _order(run: Run, costs: Floats, bar: float, share: float) -> Ints:
    """Take the sets whose gain is worth their cost, at a price that keeps falling.

    Dividing gains by costs would drown them in noise, and shuffle dear sets among cheap ones. Here
    the noise is a few people for every set, and where it hides the gains, cheap sets come first.
    """
    stages = []
    if costs.min() < costs.max():
        prices = falling_prices(MAX_PRICE / costs[costs > 0].min(), 1 / costs.max())
        stages = [Stage(price, bar * math.log(len(costs))) for price in prices]
    return greedy(run.members, run.meter, [*stages, Stage()], share=share, costs=costs)
