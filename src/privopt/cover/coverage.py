"""Maximum coverage: the k sets that hold the most people between them."""

import math
from typing import Any

from privopt.cover.mechanism import Stage
from privopt.cover.request import COUNT_SHARE, Sets, check_request, count_covered, prefer_epsilon
from privopt.cover.results import Cover
from privopt.errors import check_count
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath

# Dividing the budget among the picks adds less noise than sampling does if they are this few, and
# each still gets this part of ε.
FEW_PICKS = 32
LEAST_PART = 1 / 8


def max_coverage(
    data: Any,
    k: int,
    *,
    sets: Sets = None,
    column: str = "set",
    person: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Cover:
    """Privately choose k sets that cover as many people as possible.

    data: a sparse or dense (people, sets) array, in which an entry above 0 means that the person
        belongs to the set. Or a file, data frame or Spark frame with a row for each such pair.
    sets: the public list of the sets' names, or their number. A table needs it.
    column, person: a table's columns for the set and for the person's identifier.
    epsilon, delta, rho, ledger, share: the budget, as for `privopt.coreset`.
    """
    request = check_request(data, sets, column, person)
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
