"""A placement that a solver found, and what is known about it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, figure_text, people_text
from privopt.siting.objective import ObjectiveName

if TYPE_CHECKING:
    from privopt.siting.optimism import Trial

# A display shows no more of the sites and their coordinates than this.
SHOWN_SITES, SHOWN_COLUMNS = 20, 6


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """Coordinates are the domain's, and loads are estimated numbers of people.

    sites: (k, d), the new sites, in the candidates' order or else busiest first.
    cost: the estimate for the real people. Its `low` and `high` are NaN if a capacity turns people
        away or the costs are the user's own: the release's intervals describe the nearest site.
    measure: what the cost is, in words.
    coreset_cost: the objective on the coreset's weighted points, which is what was minimised.
    optimal: whether it is proven that no other choice has a lower `coreset_cost`.
    chosen: the sites' row numbers in the list of candidates, if there was one.
    names: one for each of `all_sites`, which are what the plan stands for in place of an array.
    loads, existing_loads: with `low` and `high` ends, if the cost has an interval.
    trial: what the intervals need, to allow for the sites' having been chosen from the release.
    """

    sites: Floats
    objective: ObjectiveName
    cost: Estimate
    measure: str
    coreset_cost: float
    optimal: bool
    loads: Floats
    chosen: Ints | None
    names: tuple[str, ...]
    existing: Floats
    existing_loads: Floats
    radius: float | None
    quantile: float | None
    trial: "Trial | None" = None

    @property
    def k(self) -> int:
        return len(self.sites)

    @property
    def all_sites(self) -> Floats:
        """The new sites, then the existing ones."""
        return np.vstack([self.sites, self.existing])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.all_sites, dtype=dtype)

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON values, with None for a missing interval."""
        values = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
            if name != "trial"
        }
        cost = {name: None if math.isnan(end) else end for name, end in self.cost._asdict().items()}
        return {"k": self.k, **values, "cost": cost, "names": list(self.names)}

    def __repr__(self) -> str:
        value, low, high = self.cost
        interval = "" if math.isnan(low) else f" (95% interval {low:.4g} to {high:.4g})"
        lines = [f"Plan with k={self.k}; {self.measure}: {value:.4g}{interval}"]
        for name, site, load in self._shown():
            place = np.array2string(site, precision=5, threshold=SHOWN_COLUMNS, max_line_width=200)
            lines.append(f"  {name}: {place}, about {load:,.0f} people")
        if len(self.names) > SHOWN_SITES:
            lines.append(f"  and {len(self.names) - SHOWN_SITES:,} more")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        value, low, high = (figure_text(figure, 4) for figure in self.cost)
        interval = "" if math.isnan(self.cost.low) else f" (95% interval {low} to {high})"
        rows = ["<tr><th>Site</th><th>Coordinates</th><th>People</th></tr>"]
        for name, site, load in self._shown():
            place = ", ".join(f"{coordinate:.7g}" for coordinate in site[:SHOWN_COLUMNS])
            cells = name, place + " …" * (len(site) > SHOWN_COLUMNS), people_text(load)
            rows.append(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in cells)}</tr>")
        if (more := len(self.names) - SHOWN_SITES) > 0:
            rows.append(f'<tr><td colspan="3">and {more} more</td></tr>')
        return (
            f"<p><strong>Plan for {self.k} site{'' if self.k == 1 else 's'}</strong>: "
            f"{escape(self.measure)} {value}{interval}</p><table>{''.join(rows)}</table>"
        )

    def _shown(self) -> Iterator[tuple[str, Floats, float]]:
        loads = np.append(self.loads, self.existing_loads)[:SHOWN_SITES]
        return zip(self.names, self.all_sites, loads, strict=False)
