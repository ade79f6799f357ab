"""A placement that a solver found, and what is known about it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, figure_text, people_text
from privopt.privacy.storage import FilePath
from privopt.siting.solution import Solution
from privopt.siting.summary import wholes

# A display shows no more of the sites and their coordinates than this.
SHOWN_SITES, SHOWN_COLUMNS = 20, 6


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Solution):
    """The sites that `Coreset.solve` chose, with their estimated cost and loads.

    Pass a plan wherever sites are expected. It stands for `all_sites`, and brings its travel costs
    and capacities with it.

    Attributes
    ----------
    sites : array of shape (k, d)
        The new sites in the domain's coordinates: in the candidates' order, or else busiest first.
    k : int
        The number of new sites.
    chosen : array of shape (k,) or None
        The new sites' row numbers in the list of candidates, if there was one.
    existing : array of shape (e, d)
        The existing sites that stay open.
    all_sites : array of shape (k + e, d)
        The new sites, and then the existing ones.
    names : tuple of str
        A name for each of `all_sites`, from its list or else numbered.
    closed : Sites
        The existing sites that the plan closes.
    cost : Estimate
        The objective for the real people. Above three dimensions, its ``low`` and ``high`` are NaN
        under travel costs, or if a full site turns people away.
    measure : str
        What `cost` measures, in words.
    loads, existing_loads : arrays of shape (k,) and (e,)
        The estimated people at each new and each existing site. Each array has the attributes
        ``low`` and ``high``, for the ends of the 95% intervals.
    unreachable : Estimate
        The share of people with no route to a site that has room.
    spent : float or None
        The cost of opening the new sites, if they have costs.
    coreset_cost : float
        The objective on the coreset's weighted points, which is what the search minimised.
    optimal : bool
        Whether it is proven that no other choice lowers `coreset_cost` by more than one part in a
        million. Another choice may still be better for the real people.
    assigned : array of shape (m,)
        For each coreset point, the row in `all_sites` that most of its people use, or -1 for none.
    capacity : array of shape (k + e,) or None
        The most people that each of `all_sites` may serve, or None if no site has a limit.
    travel : Travel or None
        The plan's travel costs.
    unit : str or None
        The unit of its distances or travel costs. None if the travel costs came without one.
    objective : str
        The objective that was asked for.
    radius, quantile : float or None
        The radius of the objective "coverage", and the quantile of "center".

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(5, 1, (5000, 2))
    >>> cs = po.coreset(homes, domain=po.Box([0, 0], [10, 10]), epsilon=1, delta=1e-6)
    >>> plan = cs.solve(2, existing=[[5, 5]])
    >>> plan.to_dict()["names"]
    ['new 1', 'new 2', 'existing 1']
    >>> plan.to_file("plan.csv")
    """

    def to_file(self, path: FilePath) -> None:
        """Save the plan as a list of sites, which every question accepts in place of the plan.

        Parameters
        ----------
        path : path
            A .csv, .geojson, .gpkg, .parquet, .fgb or .shp file. A .gpkg also gets
            :doc:`layers </reference/gis>` of catchments and density.
        """
        from privopt.siting.export.writing import write_plan

        write_plan(path, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.all_sites, dtype=dtype)

    def to_dict(self) -> dict[str, Any]:
        """Give the plan as JSON values.

        Returns
        -------
        dict
            The sites and their figures, with None for a figure that is missing or infinite.
        """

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
            lines.append(f"  {name}: {place}, about {load:,.0f} {self._counted}")
        if len(self.names) > SHOWN_SITES:
            lines.append(f"  and {len(self.names) - SHOWN_SITES:,} more")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        value, low, high = (figure_text(figure, 4) for figure in self.cost)
        interval = "" if math.isnan(self.cost.low) else f" (95% interval {low} to {high})"
        heading = escape(self._counted[:1].upper() + self._counted[1:])
        rows = [f"<tr><th>Site</th><th>Coordinates</th><th>{heading}</th></tr>"]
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

    @property
    def _counted(self) -> str:
        return wholes(self.summary)[-1].counted

    def _notes(self) -> Iterator[str]:
        value, low, high = self.unreachable
        if value > 0 or high > 0:
            interval = "" if math.isnan(low) else f" (95% interval {low:.2%} to {high:.2%})"
            yield f"Cannot reach a site: {value:.2%} of people{interval}"
        if self.spent is not None:
            yield f"Opening cost: {figure_text(self.spent, 12)}"
        if self.closed:
            more = len(self.closed) - SHOWN_SITES
            rest = f" and {more:,} more" if more > 0 else ""
            yield f"Closed: {', '.join(self.closed.names[:SHOWN_SITES])}{rest}"

    def _shown(self) -> Iterator[tuple[str, Floats, float]]:
        loads = np.append(self.loads, self.existing_loads)[:SHOWN_SITES]
        return zip(self.names, self.all_sites, loads, strict=False)
