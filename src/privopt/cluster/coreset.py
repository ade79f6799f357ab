"""A released coreset. Nothing here touches raw data, so every question is free."""

from collections.abc import Collection, Mapping
from pkgutil import resolve_name
from typing import Any, Self

from privopt.cluster.groups.summary import GroupSummary, grouped, narrowed, not_grouped
from privopt.data.region import saved_domain
from privopt.data.shapes import as_area
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease
from privopt.siting.breakdown import OTHERS, Breakdown, break_down
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList
from privopt.siting.summary import Summary

# By each type's `method`, which is the name that it is saved under. Only one is imported.
SUMMARIES = {
    "tree": "privopt.cluster.summaries.tree:TreeSummary",
    "voronoi": "privopt.cluster.summaries.voronoi:VoronoiSummary",
    "pool": "privopt.cluster.pools.saved",
    "histogram": "privopt.cluster.summaries.histogram:HistogramSummary",
    "zones": "privopt.cluster.groups.zones:ZoneSummary",
    "groups": "privopt.cluster.groups.trees:GroupTrees",
}


class Coreset(Demand):
    """Weighted points that stand in for the people. Made by `coreset` or `load`.

    Sites may be given as a (k, d) array, a data frame, a `Plan`, `Sites`, or the path of a list.
    """

    KIND = "coreset"

    def __init__(
        self, summary: Summary, statement: Statement, columns: tuple[str, ...] | None
    ) -> None:
        super().__init__(summary, columns, statement=statement)

    def within(self, shape: Any) -> "Coreset":
        """The people in an area, as a coreset that answers every question. It cannot be saved.

        shape: a rectangle, as a Region, a Box or (west, south, east, north); or a polygon, as a
            list of its corners, a Shapely geometry, a GeoDataFrame or GeoJSON.
        """
        return self._view(self.summary.within(as_area(shape, self.domain)))

    def where(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> "Coreset":
        """The people in a group, as a coreset that answers every question. It cannot be saved.

        Give a column of `by` a label or a list of them, as in where(age_band="65+") or
        where({"age band": "65+"}). None stands for a label that is blank or not listed.
        """
        return self._view(narrowed(self.summary, {**(labels or {}), **named}))

    def _view(self, summary: Summary) -> "Coreset":
        view = Coreset(summary, self.statement, self.columns)
        vars(view)["_solved"] = self._solved
        return view

    def breakdown(
        self, sites: SiteList, *, by: str | Zones, radius: float | None = None, **options: Any
    ) -> Breakdown:
        """A table of each group's or district's people, mean distance or travel, and coverage.

        by: a column that the release was grouped by, or Zones whose polygons are the districts.
        radius: for the coverage. By default it is the plan's own, if it has one.
        options: as for `cost` and `coverage`.
        """
        return break_down(self, sites, *self._parts(by), radius, options)

    def _parts(self, by: str | Zones) -> "tuple[str, list[tuple[str, Coreset]]]":
        """A table's first heading, and the name and people of each of its rows."""
        if isinstance(by, Zones):
            if by.shapes is None:
                raise InputError(
                    "Districts need polygons. Make the Zones from a layer that has them."
                )
            return "district", list(zip(by.ids, map(self.within, by.shapes), strict=True))
        if not isinstance(by, str):
            raise InputError(
                "by must be the name of a column that the coreset is grouped by, or Zones."
            )
        if not (whole := grouped(self.summary)) or by not in self.groups:
            raise InputError(not_grouped(by, self.groups))
        return by, [
            (OTHERS if label is None else str(label), self.where({by: label}))
            for label in (*self.groups[by], None)
            if (whole.chosen & whole.matching(by, label)).any()
        ]

    @property
    def groups(self) -> dict[str, tuple[Any, ...]]:
        """The labels of each column that the release was grouped by."""
        return dict(whole.counting.by) if (whole := grouped(self.summary)) else {}

    @property
    def basis(self) -> str:
        """What a figure's label must add, such as ", from each zone's point"."""
        return whole.basis if (whole := grouped(self.summary)) else ""

    # Bokeh and Jinja are slow to import, so report/ is imported when it is called.

    def plot(self, sites: SiteList | None = None) -> Any:
        """A Bokeh figure of the coreset, with the sites if they are given."""
        from privopt.report.notebook import notebook_map

        return notebook_map(self, sites)

    def report(
        self,
        path: FilePath,
        *,
        k: int | None = None,
        sites: SiteList | None = None,
        versus: SiteList | None = None,
        travel: Any = None,
        districts: Zones | None = None,
        names: Collection[str] | None = None,
        radius: float | None = None,
        title: str | None = None,
        base_map: bool = False,
    ) -> None:
        """Write an interactive page about a placement. It works offline.

        k: how many sites to place, for the least mean distance. The default is 8.
        sites: a placement to show instead. A plan keeps its travel costs and capacities.
        versus: a second placement, to set beside the first.
        travel: costs to use instead of distance, as for `cost`.
        districts: Zones whose polygons are drawn, and get a table. So does each column of groups.
        names: one for each site.
        radius: the coverage radius at first. The default is about 1.5 times the mean distance.
        base_map: draw a Region over OpenStreetMap, which the reader's browser then contacts.
        """
        from privopt.report.content import Request
        from privopt.report.page import write_report

        if not isinstance(districts, Zones | None):
            raise InputError("districts must be Zones, as in Zones('wards.gpkg', id='name').")
        parts = [self._parts(by) for by in (*self.groups, districts) if by is not None]
        request = Request(k, sites, versus, travel, parts, districts, names, radius)
        write_report(self, path, request, title, base_map)

    def _repr_html_(self) -> str:
        from privopt.report.wording import render

        return render("coreset", coreset=self)

    def to_dict(self) -> dict[str, Any]:
        """The points and weights as plain lists. Intervals need more, which `save` keeps."""
        return {
            "kind": self.KIND,
            "domain": self.domain.to_plain(),
            "columns": self.columns,
            "points": self.points.tolist(),
            "weights": self.weights.tolist(),
            "guarantee": self.statement.guarantee,
            "statement": self.statement.to_dict(),
        }

    def to_saved(self) -> SavedRelease:
        arrays = self.summary.to_arrays()
        details = {
            "method": self.summary.method,
            "domain": self.domain.to_plain(),
            "columns": self.columns,
        }
        if isinstance(self.summary, GroupSummary):
            details |= self.summary.details()
        return SavedRelease(self.KIND, self.statement, details, arrays)

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        domain, columns = saved_domain(saved.details["domain"]), saved.details["columns"]
        if columns is not None and [*map(type, columns)] not in ([str], [str] * domain.dimension):
            raise ValueError("There must be one name for each column.")
        kind = resolve_name(SUMMARIES[saved.details["method"]])
        if isinstance(kind, type) and issubclass(kind, GroupSummary):
            summary = kind.from_saved(domain, saved.details, saved.arrays)
        else:
            summary = kind.from_arrays(domain, saved.arrays)
        return cls(summary, saved.statement, None if columns is None else tuple(columns))

    def __repr__(self) -> str:
        people = self.people.value
        points = f"{len(self.weights) if people else 0:,} points"
        if isinstance(self.domain, Zones):
            points = f"{len(self.domain.ids):,} zones"
        total = f"about {people:,.0f} {self.counted}"
        return f"<Coreset of {points} for {total}; {self.statement.guarantee}>"
