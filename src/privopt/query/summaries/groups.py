"""What `by` means for a summary: labels, the clusters of a model, or the sites of a plan."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

import numpy as np

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.tables.clusters import Clusters
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.region import Region, reading_in
from privopt.data.schema import Column, Dates, Label, Range, Schema, as_schema
from privopt.data.whole_rows import OTHER, Extra
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.estimation.columns.coding import Codes, codes_of
from privopt.estimation.columns.distributions import Distribution
from privopt.measure.codes import Coding, Layout
from privopt.measure.columns import Place, TableSession
from privopt.measure.views import ByCluster, ByLabels, BySite, Journeys
from privopt.numerics.arrays import Floats
from privopt.numerics.nearest import as_columns, nearest
from privopt.siting import serving
from privopt.siting.cost_query import farthest
from privopt.siting.plan import Plan
from privopt.siting.trips import Trips
from privopt.summarizing.measuring import Grouping

DISTANCE = "distance"
# A Range or Dates in `by` makes about this many groups.
GROUP_BINS = 6


@dataclass(frozen=True)
class LabelGroups:
    """Each column's labels, and one more for all the cells that it does not list."""

    fields: list[tuple[str, Column]]
    place = None

    def grouping(
        self, table: TableSession, first: int, found: Mapping[int, Distribution]
    ) -> Grouping:
        """Its fields are the table's from `first` on."""
        places = range(first, first + len(self.fields))
        columns = [
            Codes(kind, found[at].even_binning(GROUP_BINS))
            if isinstance(kind, Dates)
            else codes_of(table, at, found, GROUP_BINS)
            for at, (_, kind) in zip(places, self.fields, strict=True)
        ]
        by = {name: _with_strays(own) for (name, _), own in zip(self.fields, columns, strict=True)}
        extras = np.array([[own.listed] * len(Extra) for own in columns])
        coding = Coding(Layout([*map(Codes.slots, columns, places)]), extras) if by else None
        return Grouping(by, (ByLabels(coding, tuple(map(len, by.values()))),), strays=bool(by))


def _with_strays(codes: Codes) -> tuple[Label, ...]:
    labels = tuple(codes.labels)
    names = chain((None, OTHER), (f"(other {at})" for at in count(2)))
    return *labels, next(label for label in names if label not in labels)


@dataclass(frozen=True)
class ClusterGroups:
    clusters: Clusters
    place = None

    @property
    def fields(self) -> list[tuple[str, Column]]:
        return [*self.clusters.schema.columns.items()]

    def grouping(self, table: TableSession, first: int, found: object) -> Grouping:
        encoding = replace(self.clusters.encoding, fields=self.clusters.encoding.fields + first)
        return Grouping(self.clusters.by, (ByCluster(encoding, self.clusters.features),))


@dataclass(frozen=True)
class SiteGroups:
    """By the site that a row's place goes to.

    reach: the greatest distance or travel cost, if the summary has a column of them.
    measure: what that column is, in words.
    """

    place: Place
    title: str
    sites: Floats
    names: tuple[str, ...] = ()
    journeys: Journeys | None = None
    reach: float | None = None
    measure: str = ""
    fields: list[tuple[str, Column]] = field(default_factory=list)

    def add_distance(self, table: TableSession, kind: Column | None) -> None:
        """kind: the caller's own bins or range for it, if any."""
        view = BySite(self.place.domain, self.sites, len(table.names), self.journeys)
        table.derive(view, [] if self.reach is None else [(DISTANCE, kind or Range(0, self.reach))])

    def grouping(self, table: TableSession, first: int, found: object) -> Grouping:
        lost = self.journeys is not None and bool((self.journeys.sites == len(self.sites)).any())
        labels = (*range(len(self.sites)), *[None] * lost)
        names = self.names and (*self.names, *["(no site)"] * lost)
        return Grouping({self.title: labels}, (), lost, names)


def groups_of(
    by: Any, columns: Collection[str] | None, zone: str | None, crs: Any
) -> LabelGroups | ClusterGroups | SiteGroups:
    """`columns`, `zone` and `crs` say where the rows are, if `by` needs to know."""
    if hasattr(by, "get_params"):
        if not hasattr(by, "cluster_centers_") or not hasattr(by, "statement_"):
            raise InputError("by takes a KMeans or KMedian of privopt that has been fitted.")
        by = getattr(by, "clusters_", by)
    if isinstance(by, Plan):
        domain = by.summary.domain
        names = None if zone else column_names(columns) or by.columns
        place = Place(reading_in(domain, crs), names, zone)
        return _sites_of(by, place)
    if hasattr(by, "cluster_centers_") or isinstance(by, Centers):
        own = _assignment(by)
        domain = reading_in(own.domain, crs) if crs else own.domain
        place = Place(domain, column_names(columns) or own.columns)
        return SiteGroups(place, "cluster", own.centers)
    if columns is not None or zone is not None or crs is not None:
        raise InputError(
            "columns, zone and crs say where the rows are, for a plan or for clusters of points. "
            "To summarise fewer columns, leave them out of the schema."
        )
    if isinstance(by, Clusters):
        return ClusterGroups(by)
    if by is None or isinstance(by, Mapping | Schema):
        return LabelGroups([*as_schema(by).columns.items()] if by else [])
    raise InputError(
        "by names a column of the schema, or maps a column to its labels, as in "
        "by={'ward': ['east', 'west']}. Or give a fitted KMeans or KMedian, or a plan."
    )


def _assignment(model: Any) -> Assignment:
    if isinstance(model, Centers):
        return model.assignment
    from privopt.estimation.scikit_learn import layout_of  # Only an estimator needs scikit-learn.

    return Assignment(*layout_of(model), model.cluster_centers_)


def _sites_of(plan: Plan, place: Place) -> SiteGroups:
    """People go where the plan sends those of their zone, or of the coreset's nearest point."""
    summary, placement, trips = plan.summary, plan.placement, plan.trips
    domain, sites = summary.domain, plan.all_sites
    zoned, travelled = isinstance(domain, Zones), placement.travel is not None
    if zoned and trips is None:
        trips = Trips.to_nearest(serving.cost_table(summary, placement))
    journeys, reach = None, _reach(domain, sites)
    if trips is not None:
        points = summary.origin_list()[1]
        lost = np.flatnonzero(trips.served < 1)
        origins = np.append(trips.origins, lost)
        order = np.argsort(origins, kind="stable")
        sums = np.bincount(trips.origins, trips.shares, len(points))
        shares = np.append(trips.shares / np.maximum(sums, 1)[trips.origins], 1 - sums[lost])
        journeys = Journeys(
            None if zoned else points,
            np.searchsorted(origins[order], np.arange(len(points) + 1)),
            np.append(trips.sites, [len(sites)] * len(lost)).astype(np.int64)[order],
            shares[order].astype(float),
            np.append(trips.costs, [np.inf] * len(lost))[order] if zoned or travelled else None,
        )
        reach = (
            trips.costs.max(initial=0)
            if zoned or travelled
            else max(_reach(domain, site[None]) for site in sites)
        )
    start = " from each zone's point" if zoned else " from the coreset's nearest point" * travelled
    measure = (
        f"{'travel cost' if travelled else 'distance'}{start}, in {plan.unit or 'travel units'}"
    )
    return SiteGroups(
        place, "site", sites, plan.names or (), journeys, float(reach) or 1.0, measure
    )


def _reach(domain: Domain, sites: Floats) -> float:
    """Nobody in the domain is farther than this from the nearest of the sites."""
    if not isinstance(domain, Region):
        return farthest(domain, sites)
    steps = np.linspace(-1, 1, 65)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1) * domain.half_widths
    points = domain.embed(domain.from_unit(grid))
    # No place is farther from the grid than a step along each of its axes.
    slack = sum(np.linalg.norm(np.diff(points, axis=axis), axis=-1).max() for axis in (0, 1))
    gaps = nearest(as_columns(points.reshape(-1, 3)), domain.embed(sites))[1]
    return float(domain.distance(np.sqrt(gaps.max(), dtype=float) + slack))
