"""A stream's running count of people, by the continual counter, with its own part of the budget.

Each run of EPOCH periods has a counter of its own. No person is in two runs, so each has the whole
of that part.
"""

import math
from typing import Annotated

from msgspec import Meta

from privopt.cluster.streams.mechanism import running_total
from privopt.cluster.streams.store import Store
from privopt.measure.session import Session
from privopt.numerics.estimate import Estimate, interval
from privopt.privacy.accounting.budget import Budget

EPOCH = 1024
TOTALS = "running counts"
# Each period's label, total and variance.
Totals = list[tuple[str, float, Annotated[float, Meta(ge=0)]]]


def begin_counts(store: Store) -> None:
    store.write_json(TOTALS, [])


def count_period(store: Store, label: str, session: Session, budget: Budget) -> None:
    totals = store.read_json(TOTALS, Totals)
    step = len(totals) % EPOCH
    total, variance = running_total(store, session, budget, step, EPOCH)
    _, before, earlier_variance = totals[-1 - step] if len(totals) > step else ("", 0.0, 0.0)
    store.write_json(TOTALS, [*totals, [label, before + total, earlier_variance + variance]])


def read_counts(store: Store, laplace: bool) -> dict[str, Estimate]:
    """No count is below 0. The stored totals stay signed, so that later ones add up unbiased."""
    return {
        label: Estimate(*(max(0.0, end) for end in interval(total, math.sqrt(variance), laplace)))
        for label, total, variance in store.read_json(TOTALS, Totals)
    }
