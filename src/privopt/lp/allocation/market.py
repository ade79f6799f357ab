"""The public half of an allocation, from which each agent works out their own share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from privopt.data.formats.matrices import is_row
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.schema import Label
from privopt.errors import InputError
from privopt.lp.allocation.mechanism import ValueColumns, is_table, own_shares
from privopt.measure.statements import CASE_RULES
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release


@dataclass(frozen=True, repr=False, eq=False)
class Market(Release):
    """Posted prices. It holds nobody's values and nobody's bundle.

    history, softness: the (rounds, goods) prices that agents answer, and each round's softness.
    rations: the part of what agents ask for that they get, by good.
    used: a noisy figure for how much of each good is given out.
    goods: the goods' names, if the capacities had any.
    confidence: the least probability that all bundles together are within every capacity.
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
        """An agent's share of each good, given their own values. NOT private: it is theirs alone.

        Values by name give shares by name. Rows of values give rows of shares, sparse if they are.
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
        """An Arrow table of agent, good and share. NOT private: hand each agent their rows only.

        The arguments are those of `allocate`. An agent who gets nothing has no row.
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
