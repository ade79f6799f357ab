"""A placement that a solver found, and what is known about it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from privopt.data.public.sites import Sites
from privopt.data.public.travel import Travel
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, figure_text, people_text
from privopt.privacy.storage import FilePath
from privopt.siting.objective import ObjectiveName
from privopt.siting.summary import Summary
from privopt.siting.trips import Placement, Shortlist, Trips

# A display shows no more of the sites and their coordinates than this.
SHOWN_SITES, SHOWN_COLUMNS = 20, 6


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """Coordinates are the domain's, and loads are estimated numbers of people.

    sites: (k, d), the new sites, in the candidates' order or else busiest first.
    cost: the estimate for the real people. Above three dimensions, its `low` and `high` are NaN
        under travel costs or if a capacity turns people away.
    measure: what the cost is, in words.
    coreset_cost: the objective on the coreset's weighted points, which is what was minimised.
    optimal: whether it is proven that no other choice has a lower `coreset_cost`.
    chosen: the sites' row numbers in the list of candidates, if there was one.
    names: one for each of `all_sites`, which are what the plan stands for in place of an array.
    loads, existing_loads: with `low` and `high` ends.
    closed: the existing sites that the plan closes, with their `names` and `points`.
    spent: the cost of opening the new sites, if they have costs.
    unreachable: the share of people with no route to a site that has room.
    assigned: for each of the coreset's points, its people's main row in `all_sites`, or -1.
    summary, placement, trips, shortlist, columns: what later questions about the plan need.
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
    closed: Sites
    spent: float | None
    unreachable: Estimate
    assigned: Ints
    summary: Summary
    placement: Placement
    trips: Trips | None
    shortlist: Shortlist
    columns: tuple[str, ...] | None = None

    @property
    def k(self) -> int:
        return len(self.sites)

    @property
    def all_sites(self) -> Floats:
        """The new sites, then the existing ones."""
        return np.vstack([self.sites, self.existing])

    @property
    def travel(self) -> Travel | None:
        return self.placement.travel

    @property
    def unit(self) -> str | None:
        """Of its travel costs or distances. None if travel costs came without one."""
        return self.travel.unit if self.travel else self.summary.domain.length_unit

    @property
    def capacity(self) -> Floats | None:
        """The most people at each of `all_sites`, or None if none has a limit."""
        limits = self.placement.capacity
        return limits if np.isfinite(limits).any() else None

    def to_file(self, path: FilePath) -> None:
        """Save the plan as a list of sites. A .gpkg also has layers of catchments and density."""
        from privopt.siting.export.writing import write_plan

        write_plan(path, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.all_sites, dtype=dtype)

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON values, with None for a figure that is missing or infinite."""

        def plain(value: Any) -> Any:
            if isinstance(value, Estimate):
                return {name: plain(end) for name, end in value._asdict().items()}
            if isinstance(value, float) and not math.isfinite(value):
                return None
            return value.tolist() if isinstance(value, np.ndarray) else value

        internal = ("assigned", "summary", "placement", "trips", "shortlist", "columns")
        values = {name: plain(value) for name, value in vars(self).items() if name not in internal}
        names = {"names": list(self.names), "closed": list(self.closed.names)}
        return {"k": self.k, **values, **names, "unit": self.unit}

    def __repr__(self) -> str:
        value, low, high = self.cost
        interval = "" if math.isnan(low) else f" (95% interval {low:.4g} to {high:.4g})"
        lines = [f"Plan with k={self.k}; {self.measure}: {value:.4g}{interval}", *self._notes()]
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
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return (
            f"<p><strong>Plan for {self.k} site{'' if self.k == 1 else 's'}</strong>: "
            f"{escape(self.measure)} {value}{interval}</p>{notes}<table>{''.join(rows)}</table>"
        )

    def _notes(self) -> Iterator[str]:
        value, low, high = self.unreachable
        if value > 0 or high > 0:
            interval = "" if math.isnan(low) else f" (95% interval {low:.2%} to {high:.2%})"
            yield f"Cannot reach a site: {value:.2%} of people{interval}"
        if self.spent is not None:
            yield f"Opening cost: {figure_text(self.spent, 12)}"
        if self.closed:
            more = len(self.closed) - SHOWN_SITES
            yield (
                "Closed: "
                + ", ".join(self.closed.names[:SHOWN_SITES])
                + f" and {more:,} more" * (more > 0)
            )

    def _shown(self) -> Iterator[tuple[str, Floats, float]]:
        loads = np.append(self.loads, self.existing_loads)[:SHOWN_SITES]
        return zip(self.names, self.all_sites, loads, strict=False)
