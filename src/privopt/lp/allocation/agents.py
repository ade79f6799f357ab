"""What agents ask for at posted prices.

An agent takes shares x ≥ 0 of the goods, adding up to at most 1, that maximise
Σ (value - price)·x - softness·‖x‖² / 2. The last term splits them between goods that are nearly
tied, so that a crowd with the same values does not rush from one good to another.

Shares are rounded down to whole numbers and capped so that they add up to at most UNIT, and they
depend on the agent's own row alone. So demand has sensitivity UNIT in L1 and L2.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.meter import UNIT

# Prices are sought between the inverse of this and itself, and a larger value counts as this.
LARGEST_VALUE = 2.0**32
# A shortlist reaches this many times the softness or the last move of the prices.
REACH = 4


@dataclass(frozen=True, repr=False)
class Agents:
    """Private. Agent i's positive values are those from starts[i] up to starts[i + 1]."""

    starts: Ints
    goods: Ints
    values: Floats

    @classmethod
    def of(cls, values: Any) -> Self:
        with np.errstate(all="ignore"):
            if not scipy.sparse.issparse(values):
                cells = np.asarray(np.ma.filled(values, 0), np.float64)
                wanted = cells > 0
                goods = np.broadcast_to(np.arange(cells.shape[1]), cells.shape)[wanted]
                starts = np.append(0, np.count_nonzero(wanted, axis=1).cumsum())
                return cls(starts, goods, np.minimum(cells[wanted], LARGEST_VALUE))
            rows = scipy.sparse.csr_array(values, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            rows.data = np.where(rows.data > 0, np.minimum(rows.data, LARGEST_VALUE), 0)
        rows.eliminate_zeros()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)

    def demand(self, prices: Floats, softness: float) -> Ints:
        totals = np.zeros(len(prices), np.int64)
        _respond(self.starts, self.goods, self.values, prices, softness, self.goods, totals)
        return totals

    def favourites(self, offered: Flags) -> tuple[Ints, Floats]:
        """The best good on offer and its value, for each agent who wants any."""
        values, sizes = np.where(offered[self.goods], self.values, 0), np.diff(self.starts)
        firsts = self.starts[:-1][sizes > 0]
        best = np.maximum.reduceat(values, firsts)
        tops = np.where(values == best.repeat(sizes[sizes > 0]), self.goods, 0)
        return np.maximum.reduceat(tops, firsts)[best > 0], best[best > 0]

    def mean_shares(self, history: Floats, softness: Floats) -> Floats:
        """Over several rounds, for each of the values."""
        places, totals = np.arange(len(self.goods)), np.zeros(len(self.goods), np.int64)
        for prices, soft in zip(history, softness, strict=True):
            _respond(self.starts, self.goods, self.values, prices.copy(), soft, places, totals)
        return totals / (UNIT * len(history))


class Shortlist:
    """The same demand, round after round, from the values that are near each agent's best.

    A good gets a share only if its surplus is within the softness of the best, and of 0. No such
    gap moves by more than the range of the prices' changes, so one beyond `reach` stays out.
    """

    def __init__(self, agents: Agents) -> None:
        self._agents = self._near = agents
        self._reach = 0.0
        self._listed_at: Floats | None = None
        self._last: Floats | None = None

    def demand(self, prices: Floats, softness: float) -> Ints:
        reach = REACH * max(softness, _moved(self._last, prices))
        if not softness + _moved(self._listed_at, prices) < self._reach < 2 * reach:
            agents, self._reach, self._listed_at = self._agents, reach, prices
            self._near = Agents(*_near(agents.starts, agents.goods, agents.values, prices, reach))
        self._last = prices
        return self._near.demand(prices, softness)


def _moved(before: Floats | None, after: Floats) -> float:
    if before is None:
        return 0
    offered = np.isfinite(after)
    return float(np.ptp(np.append(after[offered] - before[offered], 0)))


def check_values(values: Any, n_goods: int) -> Any:
    """It reads no cell of an array, whose width and type are its public layout."""
    if isinstance(values, list | tuple):
        try:
            values = np.array(values, np.float64) if values else np.empty((0, n_goods))
        except (TypeError, ValueError, OverflowError):
            values = None
    is_array = isinstance(values, np.ndarray) or scipy.sparse.issparse(values)
    if not is_array or values.shape[1:] != (n_goods,) or values.dtype.kind not in "biuf":
        raise InputError(
            f"values must be a dense or sparse array of numbers with {n_goods:,} columns, one for "
            "each capacity, and one row for each agent. It may also be a file or a data frame."
        )
    return values


@kernel
def _near(
    starts: Ints, goods: Ints, values: Floats, prices: Floats, reach: float
) -> tuple[Ints, Ints, Floats]:
    """The values whose surplus is within `reach` of the best and of 0, and who has any."""
    ends, kept_goods, kept = np.zeros_like(starts), np.empty_like(goods), np.empty_like(values)
    agents = count = 0
    for agent in range(len(starts) - 1):
        best = 0.0
        for entry in range(starts[agent], starts[agent + 1]):
            best = max(best, values[entry] - prices[np.uint32(goods[entry])])
        for entry in range(starts[agent], starts[agent + 1]):
            kept_goods[count], kept[count] = goods[entry], values[entry]
            count += best - (values[entry] - prices[np.uint32(goods[entry])]) < reach
        if count > ends[agents]:
            agents += 1
            ends[agents] = count
    return ends[: agents + 1], kept_goods[:count], kept[:count]


@kernel
def _respond(
    starts: Ints,
    goods: Ints,
    values: Floats,
    prices: Floats,
    softness: float,
    places: Ints,
    totals: Ints,
) -> None:
    """Add each share to its place. A share is its good's surplus above a cut, over the softness."""
    heights, entries = np.empty(len(prices)), np.empty(len(prices), np.int64)
    for agent in range(len(starts) - 1):
        best, count = 0.0, 0
        for entry in range(starts[agent], starts[agent + 1]):
            best = max(best, values[entry] - prices[np.uint32(goods[entry])])
        # Measured from the best surplus, so that a huge one loses no digits.
        for entry in range(starts[agent], starts[agent + 1]):
            surplus = values[entry] - prices[np.uint32(goods[entry])]
            if best - surplus < softness and surplus > 0:
                heights[count], entries[count] = (surplus - best) / softness, entry
                count += 1
        # Raise the cut until the shares above it add up to at most 1.
        cut, raised = -np.inf, max(-1.0, -best / softness)
        while raised > cut:
            cut, total, above = raised, 0.0, 0
            for height in heights[:count]:
                if height > cut:
                    total, above = total + height, above + 1
            raised = (total - 1) / above if above else cut
        left = UNIT
        for at in range(count):
            share = min(int(max(heights[at] - cut, 0.0) * UNIT), left)
            totals[places[entries[at]]] += share
            left -= share
