"""What agents ask for at posted prices.

An agent takes shares x ≥ 0 of the goods, adding up to at most 1, that maximise
Σ (value - price)·x - softness·‖x‖² / 2. The last term splits them between goods that are nearly
tied, so that a crowd with the same values does not rush from one good to another.

Shares are rounded down to whole numbers and capped so that they add up to at most UNIT, and they
depend on the agent's own row alone. So demand has sensitivity UNIT in L1 and L2.

In a table too, an agent's values come from their own rows alone. Rows with no identifier are
nobody's.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from privopt.data.domains import MAX_DIMENSION
from privopt.data.formats.matrices import listed_matrix
from privopt.data.inputs import Owners, kind_of
from privopt.data.schema import Label, Range, Schema
from privopt.data.sources.opening import read_rows
from privopt.data.sources.source import MemorySource, RawRows
from privopt.errors import InputError
from privopt.measure.probe import run_probe
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.exact import Exact, require
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.real_noise import add_noise
from privopt.privacy.unsealing import unsealed

# Prices are sought between the inverse of this and itself, and a larger value counts as this.
LARGEST_VALUE = 2.0**32
VALUES = Range(0, LARGEST_VALUE)
# A shortlist reaches this many times the softness or the last move of the prices.
REACH = 4
# One agent, and more than floats can add in rounding the demand of 2^38 of them.
FLOAT_SENSITIVITY = 1 + 2**-12


def is_table(values: Any, owners: Owners, good: str | None) -> bool:
    named = owners.column is not None or good is not None
    if scipy.sparse.issparse(values) or kind_of(values) == "array":
        if named or owners.identified:
            raise InputError(
                "person and good name a table's columns. In an array each row is a different "
                "agent, so merge each agent's rows and leave them out."
            )
        return False
    return named or kind_of(values) != "rows"


@dataclass(frozen=True)
class ValueColumns:
    """A `long` table's schema has the good and the value. Any other has each good's value."""

    schema: Schema
    owners: Owners
    long: bool

    @classmethod
    def of(
        cls,
        goods: tuple[Label, ...] | None,
        n_goods: int,
        owners: Owners,
        good: str | None,
        value: str,
    ) -> Self:
        if owners.column is None and (owners.person is not None or good is not None):
            raise InputError(
                "Set person to the column that identifies an agent. If the table has a column for "
                "each good, and each row is a different agent, it may be None."
            )
        if good is not None:
            if len({good, value, owners.column}) < 3:
                raise InputError("person, good and value must name three different columns.")
            return cls(Schema({good: goods or n_goods, value: VALUES}), owners, long=True)
        if goods is None or n_goods > MAX_DIMENSION:
            raise InputError(
                f"For a table with a column for each good, up to {MAX_DIMENSION:,}, give "
                "capacities by column name, such as {'north': 500, 'south': 800}. For one with a "
                "row for each agent and good, set good and value to those columns' names."
            )
        return cls(Schema(dict.fromkeys(map(str, goods), VALUES)), owners, long=False)


class AgentDemand:
    """The agents' sealed totals. `values` is a table with this layout, or an array if it has none.

    findings: those of a table's probe, which is paid for here.
    """

    def __init__(
        self, values: Any, layout: ValueColumns | None, supply: Floats, meter: Meter
    ) -> None:
        self.findings: tuple[str, ...] = ()
        if layout is None:
            agents = _Agents.of(_as_array(values, len(supply)))
        else:
            rows = _read(values, layout)
            self.findings = run_probe(MemorySource(rows, layout.schema), meter).findings
            agents = _Agents.of_rows(rows, layout)
        self._agents = self._near = agents
        self._goods, self._best = agents.favourites(supply > 0)
        self._reach = 0.0
        self._listed_at: Floats | None = None
        self._last: Floats | None = None

    def at(self, prices: Floats, softness: float) -> Exact:
        """The demand for each good, from a shortlist of the values near each agent's best.

        A good gets a share only if its surplus is within the softness of the best, and of 0. No
        such gap moves by more than the range of the prices' changes, so one beyond reach stays out.
        """
        reach = REACH * max(softness, _moved(self._last, prices))
        if not softness + _moved(self._listed_at, prices) < self._reach < 2 * reach:
            agents, self._reach, self._listed_at = self._agents, reach, prices
            self._near = _Agents(*_near(agents.starts, agents.goods, agents.values, prices, reach))
        self._last = prices
        return Exact.proved(self._near.demand(prices, softness), l1=UNIT)

    def scale_scores(self, prices: Floats, capacities: Ints, total: int, clear: int) -> Exact:
        """For the least of some rising prices that puts half the agents off and crowds no good.

        At one price for all goods, an agent asks for their favourite or for nothing. So they move
        each excess of demand, and the largest of several, by at most one.
        """
        require((np.diff(prices) >= 0).all(), "rising prices")
        counts = np.searchsorted(-self._best, -prices)
        # Too high a scale would put everybody off. Too low a one only leaves more to rationing.
        excess = counts - max(min(total, len(self._best) // 2), clear)
        demand = -capacities - clear
        for at, earlier in zip(range(len(prices))[::-1], [0, *counts[:0:-1]], strict=True):
            np.add.at(demand, self._goods[earlier : counts[at]], 1)
            excess[at] = max(excess[at], demand.max())
        return _crossing(excess)

    def clearing_scores(self, prices: Floats, total: int) -> Exact:
        """The same for the least at which no more than `total` agents ask for anything."""
        return _crossing(np.searchsorted(-self._best, -prices) - total)


def _crossing(excess: Ints) -> Exact:
    """The best place has no excess, and follows one that has. A score moves as far as an excess."""
    misses = np.maximum(np.append(excess[:-1], 0), -np.append(0, excess[:-1]))
    return Exact.proved(-np.maximum(misses, 0) * UNIT, linf=UNIT)


def _moved(before: Floats | None, after: Floats) -> float:
    if before is None:
        return 0
    offered = np.isfinite(after)
    return float(np.ptp(np.append(after[offered] - before[offered], 0)))


def truncated_mean(meter: Meter, what: str, total: Exact) -> tuple[Floats, float]:
    """Spend what is left on several rounds' demand, in agents. The error's bound is certain."""
    mean, share = unsealed(total) / total.sensitivity(1), meter.remaining
    return add_noise(
        meter, what, mean, "truncated", sensitivity=FLOAT_SENSITIVITY, share=share, risk=0
    )


def own_shares(
    values: Any, layout: ValueColumns | None, history: Floats, softness: Floats, rations: Floats
) -> tuple[Any, Any]:
    """NOT private: each agent's sparse row of shares, and for a table their identifiers."""
    if layout is None:
        agents, names = _Agents.of(_as_array(values, len(rations))), None
    else:
        rows = _read(values, layout)
        agents, names = _Agents.of_rows(rows, layout), _identifiers(values, rows, layout)
    places, totals = np.arange(len(agents.goods)), np.zeros(len(agents.goods), np.int64)
    for prices, soft in zip(history, softness, strict=True):
        _respond(agents.starts, agents.goods, agents.values, prices.copy(), soft, places, totals)
    means = totals / (UNIT * len(history)) * rations[agents.goods]
    shape = (len(agents.starts) - 1, len(rations))
    shares = scipy.sparse.csr_array((means, agents.goods, agents.starts), shape=shape)
    shares.eliminate_zeros()
    return shares, names


@dataclass(frozen=True, repr=False)
class _Agents:
    """Agent i's positive values are those from starts[i] up to starts[i + 1]."""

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

    @classmethod
    def of_rows(cls, rows: RawRows, layout: ValueColumns) -> Self:
        cells = rows.values
        people = np.arange(len(cells)) if rows.people is None else rows.people
        usable = people >= 0 if rows.has_text is None else (people >= 0) & ~rows.has_text
        if layout.long:
            n_goods = len(layout.schema.labels(layout.schema.names[0]))
            at = np.flatnonzero(usable & np.isin(cells[:, 0], np.arange(n_goods)))
            goods, values = cells[at, 0].astype(np.int64), cells[at, 1]
        else:
            n_goods, (at, goods) = cells.shape[1], np.nonzero((cells > 0) & usable[:, None])
            values = cells[at, goods]
        pairs, places = np.unique(people[at] * n_goods + goods, return_inverse=True)
        largest = np.zeros(len(pairs))
        np.maximum.at(largest, places, values)
        shape = (len(cells) if rows.names is None else len(rows.names), n_goods)
        return cls.of(scipy.sparse.coo_array((largest, np.divmod(pairs, n_goods)), shape=shape))

    def demand(self, prices: Floats, softness: float) -> Ints:
        totals = np.zeros(len(prices), np.int64)
        _respond(self.starts, self.goods, self.values, prices, softness, self.goods, totals)
        return totals

    def favourites(self, offered: Flags) -> tuple[Ints, Floats]:
        """The best good on offer and its value, for each agent who wants any, highest first."""
        values, sizes = np.where(offered[self.goods], self.values, 0), np.diff(self.starts)
        firsts = self.starts[:-1][sizes > 0]
        best = np.maximum.reduceat(values, firsts)
        tops = np.where(values == best.repeat(sizes[sizes > 0]), self.goods, 0)
        goods, best = np.maximum.reduceat(tops, firsts)[best > 0], best[best > 0]
        order = np.argsort(-best)
        return goods[order], best[order]


def _as_array(values: Any, n_goods: int) -> Any:
    """It reads no cell of an array, whose width and type are its public layout."""
    if isinstance(values, list | tuple):
        values = listed_matrix(values, n_goods, "agent", "capacity")
    is_array = isinstance(values, np.ndarray) or scipy.sparse.issparse(values)
    if not is_array or values.shape[1:] != (n_goods,) or values.dtype.kind not in "biuf":
        raise InputError(
            f"values must be a dense or sparse array of numbers with {n_goods:,} columns, one for "
            "each capacity, and one row for each agent. It may also be a file or a data frame."
        )
    return values


def _read(table: Any, layout: ValueColumns) -> RawRows:
    """A blank or negative value is no mistake, so it becomes 0."""
    rows = read_rows(table, layout.schema, None, layout.owners)
    cells = rows.values.astype(np.float64)
    values = cells[:, int(layout.long) :]
    with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
        values[:] = np.where(values > 0, np.minimum(values, LARGEST_VALUE), 0)
    return replace(rows, values=cells)


def _identifiers(table: Any, rows: RawRows, layout: ValueColumns) -> Any:
    """An Arrow array of each agent's identifier as first written, or else their row number."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from privopt.data.sources.spellings import written_identifiers

    if not layout.owners.identified:
        return pa.array(np.arange(len(rows.values)))
    written, agents = written_identifiers(table, layout.schema, None, layout.owners, rows.names)
    return written.take(pc.index_in(pa.array(np.arange(len(rows.names)), agents.type), agents))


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
