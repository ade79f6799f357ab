"""The public half of an allocation, from which each agent works out their own share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from privopt.data.formats.matrices import is_row
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.schema import Label
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.lp.allocation.mechanism import ValueColumns, is_table, own_shares
from privopt.measure.statements import CASE_RULES
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release

VALUE_COLUMNS = """
    person : str or None
        A table's column that identifies an agent, or None if each row is a different agent. A
        table has no default, and an array needs none.
    good : str, optional
        The column that names the good, if the table has a row for each agent and good. Without
        it, the table has a column of values under each good's name.
    value : str, default "value"
        With `good`, the column of values.
"""


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Market(Release):
    """Prices from `allocate`, from which each agent can work out their own share of the goods.

    A market may be published. It holds nobody's values and nobody's bundle of shares.

    Attributes
    ----------
    prices : ndarray of shape (n_goods,)
        Each good's mean price, in the unit of the values. It is infinite if the capacity is 0.
    used : ndarray of shape (n_goods,)
        A noisy figure for how much of each good is given out.
    rations : ndarray of shape (n_goods,)
        The fraction of what agents ask for that they get.
    history : ndarray of shape (n_rounds, n_goods)
        The prices of the rounds from which bundles are worked out.
    softness : ndarray of shape (n_rounds,)
        How close two goods' surpluses must be, in each round, for an agent to ask for some of both.
    capacities : ndarray of shape (n_goods,)
        The public supply of each good.
    goods : tuple or None
        The goods' names, if the capacities had any.
    confidence : float
        The least probability that all the bundles together are within every capacity.
    {statement}

    Examples
    --------
    >>> art, law = np.random.default_rng(0).random((2, 3000))
    >>> wishes, seats = {"art": art, "law": law}, {"art": 500, "law": 800}
    >>> market = po.lp.allocate(wishes, seats, person=None, epsilon=1, delta=1e-6)
    >>> market.bundle({"art": 0.99})["law"]
    0.0
    >>> market.bundles(wishes, person=None).column_names
    ['row', 'good', 'share']
    """

    history: Floats
    softness: Floats
    rations: Floats
    used: Floats
    capacities: Floats
    goods: tuple[Label, ...] | None
    confidence: float

    KIND: ClassVar[str] = "lp-market"

    def __post_init__(self) -> None:
        shapes = {self.rations.shape, self.used.shape, self.capacities.shape}
        if self.history.ndim != 2 or shapes != {self.history.shape[1:]} or not self.history.size:
            raise ValueError("There must be prices, a ration and a capacity for each good.")
        if self.softness.shape != self.history.shape[:1] or not (self.softness > 0).all():
            raise ValueError("Each round must have a positive softness.")
        if self.goods is not None and len(self.goods) != len(self.capacities):
            raise ValueError("There must be one name for each good.")

    @property
    def prices(self) -> Floats:
        """Each good's mean price, in the units of the values. Infinite if there is none of it."""
        return self.history.mean(axis=0)

    def bundle(self, values: Any) -> Any:
        """Work out an agent's share of each good. **Not private**: it is for that agent alone.

        Parameters
        ----------
        values : dict, list or array
            One agent's values, by name or in the order of the goods. Or a dense or sparse array
            of shape (n_agents, n_goods).

        Returns
        -------
        dict or array
            The shares, by name if the values were, and sparse if they were. Each agent's shares
            lie from 0 to 1, and add up to at most 1.
        """
        if not scipy.sparse.issparse(values) and (
            isinstance(values, Mapping) or _is_series(values)
        ):
            named, goods = dict(values.items()), self.goods or range(len(self.capacities))
            if not named.keys() <= set(goods):
                raise InputError("values must name only the market's goods: see market.goods.")
            shares = self.bundle([[named.get(good, 0) for good in goods]])[0]
            return dict(zip(goods, shares.tolist(), strict=True))
        if isinstance(values, list | tuple) and not any(map(is_row, values)):
            return self.bundle([values])[0]
        if isinstance(values, np.ndarray) and values.ndim == 1:
            return self.bundle(values[None])[0]
        if is_table(values, Owners(None), None):
            raise InputError("For a file or data frame, call bundles(table, person=...).")
        rows, _ = own_shares(values, None, self.history, self.softness, self.rations)
        return rows if scipy.sparse.issparse(values) else rows.toarray()

    @documented(layout=VALUE_COLUMNS)
    def bundles(
        self,
        table: Any,
        *,
        person: str | Unstated | None = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
        good: str | None = None,
        value: str = "value",
    ) -> Any:
        """Work out every agent's shares. **Not private**: hand each agent only their own rows.

        Parameters
        ----------
        table : path, File or data frame
            The agents' values. Give the other arguments as you gave them to `allocate`.
        {layout}
        {identifiers}

        Returns
        -------
        pyarrow.Table
            The agent, the good and the share, for each share above 0. An agent has their
            identifier as it was first written, or their row number from 0 with ``person=None``.
        """
        import pyarrow as pa

        owners = Owners(person, identifiers, unidentified)
        if not is_table(table, owners, good):
            raise InputError("For an array, call bundle(values).")
        if not self._reads_alike(owners):
            raise InputError(
                "These prices were set for the agents as `allocate` told them apart. Give "
                "identifiers the value that it had there."
            )
        layout = ValueColumns.of(self.goods, len(self.capacities), owners, good, value)
        rows, agents = own_shares(table, layout, self.history, self.softness, self.rations)
        shares, goods = rows.tocoo(), self.goods or range(len(self.capacities))
        names = pa.array(goods if len(set(map(type, goods))) == 1 else map(str, goods))
        return pa.table(
            [agents.take(shares.row), names.take(shares.col), shares.data],
            names=[owners.column or "row", good or "good", "share"],
        )

    def _reads_alike(self, owners: Owners) -> bool:
        """Merging agents would mix their bundles, and splitting one would pass the capacities."""
        other = {"exact": "folded", "folded": "exact"}.get(owners.identifiers or "")
        return other is None or CASE_RULES[other] not in self.statement.rules

    def __repr__(self) -> str:
        sure = "always" if self.confidence == 1 else f"with probability {self.confidence:.10g}"
        return (
            f"Market(prices for {len(self.capacities):,} goods, within capacity {sure}; "
            f"{self.statement.guarantee})"
        )


def _is_series(values: Any) -> bool:
    return hasattr(values, "iloc") and values.ndim == 1
