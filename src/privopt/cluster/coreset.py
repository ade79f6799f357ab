"""A released coreset. Nothing here touches raw data, so every question is free."""

from collections.abc import Collection, Mapping
from pkgutil import resolve_name
from typing import Any, Self

from privopt.cluster.groups.summary import GroupSummary, grouped, narrowed, not_grouped
from privopt.data.region import saved_domain
from privopt.data.shapes import as_area
from privopt.data.zones import Zones
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease
from privopt.siting.breakdown import OTHERS, Breakdown, break_down
from privopt.siting.demand import ENTRIES, Demand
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


@documented(**ENTRIES)
class Coreset(Demand):
    """Weighted points that stand in for the people. Made by `coreset` or `load`.

    A coreset can be published. Its methods read no private data, so they spend no budget however
    often you call them. Distances are in a `Region`'s unit, which is km by default, and otherwise
    in the data's own units.

    Attributes
    ----------
    points : array of shape (m, d)
        The points, in the domain's coordinates. None of them is anybody's real location.
    weights : array of shape (m,)
        The people that each point stands for. No weight is negative.
    people : Estimate
        The number of people who have a usable row.
    counted : str
        What `people`, `weights` and loads count: "people", "rows" or the name of a weight column.
    groups : dict
        The labels of each column that the release was grouped by.
    origins : Sites
        The names and points from which travel costs start: all the zones, or else the coreset's
        points. A result of `where` or `within` has the origins of the whole release.
    domain : Domain
        The public area, or the zones, that the release was made on.
    columns : tuple of str or None
        The names of the coordinate columns.
    {statement}

    Examples
    --------
    {example}
    >>> plan = cs.solve(3)
    >>> cs.cost(plan).value < 1, cs.coverage(plan, radius=2).value > 0.9, cs.loads(plan).shape
    (True, True, (3,))
    >>> cs.compare(plan, [[2, 2], [8, 8]]).verdict
    'a is better'
    >>> [each.k for each in cs.sweep([1, 2])]
    [1, 2]
    """

    KIND = "coreset"

    def __init__(
        self, summary: Summary, statement: Statement, columns: tuple[str, ...] | None
    ) -> None:
        super().__init__(summary, columns, statement=statement)

    @documented(**ENTRIES)
    def within(self, shape: Any) -> "Coreset":
        """Narrow the coreset to the people in an area, its border included.

        On zones, these are the zones whose points lie in the area. A coreset of more than three
        dimensions cannot be narrowed.

        Parameters
        ----------
        shape : rectangle or polygon
            A rectangle is a `Region`, a `Box`, or its lower and then its upper bounds, as in
            (west, south, east, north). A polygon is a list of corners, a Shapely geometry, a
            GeoDataFrame or GeoJSON, and needs the extra ``privopt[geo]``. Its edges are straight in
            the domain's coordinates.

        Returns
        -------
        Coreset
            A view that answers every question, but cannot be saved or merged.

        Examples
        --------
        {example}
        >>> round(cs.within((0, 0, 5, 10)).people.value / cs.people.value, 1)
        0.5
        """
        return self._view(self.summary.within(as_area(shape, self.domain)))

    @documented(**ENTRIES)
    def where(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> "Coreset":
        """Narrow the coreset to the people in a group. The release must have been made with `by`.

        Parameters
        ----------
        labels : dict, optional
            For each column, a label or a list of labels, such as ``{"age band": "65+"}``. None
            stands for the labels that are blank or not listed.
        **named
            The same as keywords, such as ``sex="F"``.

        Returns
        -------
        Coreset
            A view that answers every question, but cannot be saved or merged.

        Examples
        --------
        {grouped_example}
        >>> round(cs.where(sex="F").people.value, -3)
        2000.0
        """
        return self._view(narrowed(self.summary, {**(labels or {}), **named}))

    def _view(self, summary: Summary) -> "Coreset":
        view = Coreset(summary, self.statement, self.columns)
        vars(view)["_solved"] = self._solved
        return view

    @documented(**ENTRIES)
    def breakdown(
        self, sites: SiteList, *, by: str | Zones, radius: float | None = None, **options: Any
    ) -> Breakdown:
        """Tabulate how sites serve each group or district.

        Parameters
        ----------
        {sites}
        by : str or Zones
            A column that the release was grouped by, or `Zones` whose polygons are the districts.
        radius : float, optional
            Adds a column with the share of people within it. The default is a plan's own radius.
        **options
            ``travel``, as for `cost`.

        Returns
        -------
        Breakdown
            Each group's people, mean distance or travel cost, and coverage, with 95% intervals.

        Examples
        --------
        {grouped_example}
        >>> [row.group for row in cs.breakdown([[0.5]], by="sex")]
        ['F', 'M', '(blank or other)', '(all)']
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
        """What a figure's label must add, such as ", from each zone's point".

        :meta private:
        """
        return whole.basis if (whole := grouped(self.summary)) else ""

    # Bokeh and Jinja are slow to import, so report/ is imported when it is called.

    @documented(**ENTRIES)
    def plot(self, sites: SiteList | None = None) -> Any:
        """Draw the coreset as a Bokeh figure. It is the main figure of `report`.

        In a notebook, call ``bokeh.io.output_notebook()`` and then ``bokeh.io.show(figure)``.

        Parameters
        ----------
        sites : Plan, path, data frame, Sites or array of shape (k, d), optional
            Sites to mark on the figure.

        Returns
        -------
        bokeh.plotting.figure
            A map for two columns, a histogram for one, and a projection for three or more.

        Examples
        --------
        {example}
        >>> figure = cs.plot([[4, 5], [6, 5]])
        """
        from privopt.report.notebook import notebook_map

        return notebook_map(self, sites)

    @documented(**ENTRIES)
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
        """Write an interactive HTML page about a placement. It works offline.

        :doc:`/reference/report` says what the page shows, and what publishing it discloses.

        Parameters
        ----------
        path : path
            It must end in ".html". The only file that it may replace is an earlier report.
        k : int, default 8
            How many sites to place for the least mean distance, if `sites` is not given.
        sites : Plan, path, data frame, Sites or array of shape (k, d), optional
            The placement to show, with at most 2,000 open sites.
        versus : Plan, path, data frame, Sites or array of shape (k, d), optional
            A second placement, to set beside the first.
        {travel}
        districts : Zones, optional
            Polygons to draw, each of which gets a row in a table.
        names : list of str, optional
            A name for each open site. A plan or a list brings its own.
        radius : float, optional
            The coverage radius that the page opens with. The default is the plan's radius, or else
            about 1.5 times the mean distance.
        title : str, optional
            The page's heading.
        base_map : bool, default False
            Whether to draw a `Region` over OpenStreetMap, which readers' browsers then contact.

        Examples
        --------
        {example}
        >>> cs.report("plan.html", k=3, title="Three clinics")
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

    @documented(**ENTRIES)
    def to_dict(self) -> dict[str, Any]:
        """Give the points and weights as JSON values. Intervals need more, which `save` keeps.

        Returns
        -------
        dict
            With "kind", "domain", "columns", "points", "weights", "guarantee" and "statement".

        Examples
        --------
        {example}
        >>> len(cs.to_dict()["points"]) == len(cs.weights)
        True
        """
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
