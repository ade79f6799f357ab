"""A stream's running count of people, by the continual counter, with its own part of the budget.

A person counts in one period only, with a weight of at most 1, so the periods are the cells of
privacy/primitives/cellwise.py. Each run of EPOCH periods has a counter of its own. No person is in
two runs, so each has the whole of that part.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from privopt.cluster.streams.store import Arrays, Store
from privopt.data.sources.source import Chunk, Source
from privopt.numerics.arrays import Ints
from privopt.numerics.estimate import Estimate, interval
from privopt.privacy.accounting.budget import Budget
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.cellwise import CellFilter
from privopt.privacy.primitives.continual_counter import SquareRoot, Tree

EPOCH = 1024
# The first holds exact counts, and is secret. The second holds only noisy totals.
STATE, TOTALS = "counter", "running counts"
# Each period's label, total and variance.
Totals = list[tuple[str, float, Annotated[float, Meta(ge=0)]]]


def begin_counts(store: Store) -> None:
    store.write_json(TOTALS, [])


def count_period(store: Store, label: str, source: Source, budget: Budget) -> None:
    totals = store.read_json(TOTALS, Totals)
    step = len(totals) % EPOCH
    encoder = (Tree if budget.pure else SquareRoot)(EPOCH, float(budget.amount))
    counts, spent = np.zeros((2, EPOCH), np.int64)
    if step:
        fresh = {"counts": counts, "spent": spent, "state": encoder.state}
        saved = store.read_arrays(STATE, partial(_formed_like, fresh))
        counts, spent, encoder.state = saved["counts"], saved["spent"], saved["state"]
    cells = CellFilter(Meter(budget), "running counts", spent, split=True)
    counts[step] = source.total(_People())[0]
    total = encoder.total(step, counts, cells)
    variance = float(encoder.deviations[step]) ** 2
    _, before, earlier_variance = totals[-1 - step] if len(totals) > step else ("", 0.0, 0.0)
    store.write_arrays(STATE, {"counts": counts, "spent": spent, "state": encoder.state})
    store.write_json(TOTALS, [*totals, [label, before + total, earlier_variance + variance]])


def read_counts(store: Store, laplace: bool) -> dict[str, Estimate]:
    """No count is below 0. The stored totals stay signed, so that later ones add up unbiased."""
    return {
        label: Estimate(*(max(0.0, end) for end in interval(total, math.sqrt(variance), laplace)))
        for label, total, variance in store.read_json(TOTALS, Totals)
    }


def _formed_like(fresh: Arrays, saved: Arrays) -> Arrays:
    for name, array in fresh.items():
        if (saved[name].shape, saved[name].dtype) != (array.shape, array.dtype):
            raise ValueError(f"{name} has the wrong shape or type.")
        if not np.isfinite(saved[name]).all() or (name != "state" and saved[name].min() < 0):
            raise ValueError(f"{name} has a value out of range.")
    return saved


@dataclass(frozen=True)
class _People:
    shape: tuple[int, ...] = (1,)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        totals += chunk.weights.sum()
