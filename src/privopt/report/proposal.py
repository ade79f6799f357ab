"""A placement as a report shows it. Every figure is the coreset's own answer about it."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from privopt.data.public.travel import Travel
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.report.view import noun
from privopt.siting import serving
from privopt.siting.cost_query import assign
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList, as_sites, shortlist_of
from privopt.siting.objective import Objective
from privopt.siting.plan import Plan
from privopt.siting.restoring import SavedPlan
from privopt.siting.search.problem import check_site_count
from privopt.siting.solution import goal_of
from privopt.siting.summary import wholes
from privopt.siting.trips import NoMeanError, Placement, Solved


class Proposal:
    """`listed` has the k open sites, and then the unused ones. So do `labels` and `statuses`.

    sites, travel: what to give to a question about it.
    goal: what a plan was chosen for, unless it is now measured in another unit.
    cost: the mean, or None if the sites cannot hold everybody.

    A list whose sites cannot hold everybody is shown as a plan for coverage within `radius`.
    """

    def __init__(
        self,
        coreset: Demand,
        given: SiteList,
        travel: Travel | None,
        radius: float | None,
        argument: str = "sites",
    ) -> None:
        summary = coreset.summary
        checked = as_sites(given, argument, coreset.domain, coreset.columns)
        self.k = check_site_count("The number of sites", len(checked))
        self.coreset, self.travel = coreset, travel
        self.sites = serving.asked_of(summary, given)
        self.placement = serving.placement_of(
            summary, coreset.columns, self.sites, travel, argument, Solved()
        )
        shortlist = shortlist_of(given, coreset.domain, coreset.columns)
        try:
            self.trips = serving.trips_of(summary, self.sites, self.placement, None)
        except NoMeanError as error:
            if radius is None:
                raise NoMeanError(f"{error} Or give a radius, to report on coverage.") from None
            goal = Objective("coverage", radius)
            self.sites = SavedPlan(wholes(summary)[-1], self.placement, goal, shortlist)
            self.trips = self.sites.trips
        self.unit = coreset.unit(self.sites, travel=travel)
        self.goal = None
        if isinstance(given, Plan) and self.unit == coreset.unit(given):
            self.goal = goal_of(given)

        self.anywhere = shortlist.anywhere and self.placement.travel is None
        self.listed = self._with(shortlist.unused)
        count = len(self.listed.points)
        self.labels, self.statuses = shortlist.names[:count], shortlist.statuses[:count]
        self.opening_costs = shortlist.costs[:count]
        mixed = bool({"existing", "closed"} & set(self.statuses))
        self.names = [_spelt_out(label, noun(coreset), mixed) for label in self.labels]

        self.cost: Estimate | None = None
        with suppress(NoMeanError):
            self.cost = coreset.cost(self.sites, travel=travel)
        self.unreachable = coreset.unreachable(self.sites, travel=travel)

    def _with(self, unused: Placement) -> Placement:
        """Another table of travel costs may lack the unused sites, which are then left out."""
        opened, travel = self.placement, self.placement.travel
        columns = None
        if travel is not None:
            if unused.travel is not travel:
                try:
                    unused = serving.with_travel(self.coreset.summary, unused, travel)
                except InputError:
                    return opened
            columns = np.append(opened.columns, unused.columns).astype(np.int64)  # type: ignore[arg-type]
        points = np.vstack([opened.points, unused.points])
        capacity = np.append(opened.capacity, unused.capacity)
        return replace(opened, points=points, labels=None, capacity=capacity, columns=columns)

    def rename(self, names: Collection[str]) -> None:
        if isinstance(names, str) or len(names) != self.k:
            raise InputError(f"names must list one name for each of the {self.k} sites.")
        self.names[: self.k] = map(str, names)

    @cached_property
    def measure(self) -> str:
        """What the mean is, in words."""
        goal, summary = Objective("median"), self.coreset.summary
        return serving.measure(summary, self.placement, self.trips, goal)

    @property
    def spent(self) -> float | None:
        """The total cost of opening the sites, or None if no cost is known."""
        known = np.isfinite(self.opening_costs).any()
        return float(np.nansum(self.opening_costs[: self.k])) if known else None

    @property
    def served_within(self) -> float | None:
        """The radius, if sites with capacities serve only the people within it."""
        return self.trips.radius if self.trips else None

    def coverage(self, radius: float) -> Estimate:
        return self.coreset.coverage(self.sites, radius, travel=self.travel)

    def with_status(self, *statuses: str) -> Ints:
        return np.flatnonzero(np.isin(self.statuses, statuses))

    def trips_from(self, rows: Ints, points: Floats) -> tuple[Ints, Floats]:
        """The main site of these origins, or -1, and the cost of their trips.

        Where everybody goes straight to the nearest site, the points may be any places.
        """
        if self.trips is None:
            domain = self.coreset.domain
            nearest, costs = assign(domain, domain.embed(points), self.placement.points)
            return nearest.astype(np.int64), costs
        sites = self.trips.main_sites()[rows]
        return sites, np.where(sites < 0, np.inf, self.trips.means(1)[rows])


def _spelt_out(name: str, word: str, mixed: bool) -> str:
    """Names that privopt made up: "new 3" becomes "Site 3", or "New site 3" beside old ones."""
    made_up = re.fullmatch(r"(|new |existing )(\d+)", name)
    return f"{made_up[1] * mixed}{word} {made_up[2]}".capitalize() if made_up else name
