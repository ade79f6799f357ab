"""A released coreset. Nothing here touches raw data, so every question is free."""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import Any, Self

from privopt.data.region import saved_domain
from privopt.data.shapes import as_area
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList
from privopt.siting.summary import Summary

# By each type's `method`, which is the name that it is saved under. Only one is imported.
SUMMARIES = {
    "tree": "privopt.cluster.summaries.tree:TreeSummary",
    "voronoi": "privopt.cluster.summaries.voronoi:VoronoiSummary",
    "pool": "privopt.cluster.pools.saved",
    "histogram": "privopt.cluster.summaries.histogram:HistogramSummary",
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
        return Coreset(
            self.summary.within(as_area(shape, self.domain)), self.statement, self.columns
        )

    # Bokeh and Jinja are slow to import, so report/ is imported when it is called.

    def plot(self, sites: SiteList | None = None) -> Any:
        """A Bokeh figure of the coreset, with the sites if they are given."""
        from privopt.report.figures import notebook_map

        return notebook_map(self, sites)

    def report(
        self,
        path: FilePath,
        *,
        k: int | None = None,
        sites: SiteList | None = None,
        names: Collection[str] | None = None,
        radius: float | None = None,
        title: str | None = None,
        base_map: bool = False,
    ) -> None:
        """Write an interactive page about a placement. It works offline.

        k: how many sites to place, for the least mean distance. The default is 8.
        sites: a placement to show instead.
        names: one for each site.
        radius: the coverage radius at first. The default is about 1.5 times the mean distance.
        base_map: draw a Region over OpenStreetMap, which the reader's browser then contacts.
        """
        from privopt.report.page import write_report

        write_report(self, path, k, sites, names, radius, title, base_map)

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
        return SavedRelease(self.KIND, self.statement, details, arrays)

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        domain, columns = saved_domain(saved.details["domain"]), saved.details["columns"]
        if columns is not None and [*map(type, columns)] not in ([str], [str] * domain.dimension):
            raise ValueError("There must be one name for each column.")
        summary = resolve_name(SUMMARIES[saved.details["method"]]).from_arrays(domain, saved.arrays)
        return cls(summary, saved.statement, None if columns is None else tuple(columns))

    def __repr__(self) -> str:
        people = self.people.value
        points = f"{len(self.weights) if people else 0:,} points"
        return f"<Coreset of {points} for about {people:,.0f} people; {self.statement.guarantee}>"
