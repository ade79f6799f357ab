"""The public half of an allocation, from which each agent works out their own share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from privopt.arrays import Floats
from privopt.lp.allocation_agents import Agents, check_values
from privopt.privacy.release import Release


@dataclass(frozen=True, repr=False, eq=False)
class Market(Release):
    """Posted prices. It holds nobody's values and nobody's bundle.

    history, softness: the (rounds, goods) prices that agents answer, and each round's softness.
    rations: the part of what agents ask for that they get, by good.
    used: a noisy figure for how much of each good is given out.
    confidence: the least probability that all bundles together are within every capacity.
    """

    history: Floats
    softness: Floats
    rations: Floats
    used: Floats
    capacities: Floats
    confidence: float

    KIND: ClassVar[str] = "lp-market"

    def __post_init__(self) -> None:
        shapes = {self.rations.shape, self.used.shape, self.capacities.shape}
        if self.history.ndim != 2 or shapes != {self.history.shape[1:]} or not self.history.size:
            raise ValueError("There must be prices, a ration and a capacity for each good.")
        if self.softness.shape != self.history.shape[:1] or not (self.softness > 0).all():
            raise ValueError("Each round must have a positive softness.")

    @property
    def prices(self) -> Floats:
        """Each good's mean price, in the units of the values. Infinite if there is none of it."""
        return self.history.mean(axis=0)

    def bundle(self, values: Any) -> Any:
        """An agent's share of each good, given their own values. NOT private: it is theirs alone.

        Rows of values give rows of shares, sparse if they are. Hand each agent their row only.
        """
        is_list = isinstance(values, list | tuple) and all(map(np.isscalar, values))
        if is_list or (isinstance(values, np.ndarray) and values.ndim == 1):
            return self.bundle(np.asanyarray(values)[None])[0]
        values = check_values(values, len(self.capacities))
        agents = Agents.of(values)
        shares = agents.mean_shares(self.history, self.softness) * self.rations[agents.goods]
        rows = scipy.sparse.csr_array((shares, agents.goods, agents.starts), shape=values.shape)
        rows.eliminate_zeros()
        return rows if scipy.sparse.issparse(values) else rows.toarray()

    def __repr__(self) -> str:
        return (
            f"Market(prices for {len(self.capacities):,} goods, within capacity with probability "
            f"{self.confidence:g}; {self.statement.guarantee})"
        )
