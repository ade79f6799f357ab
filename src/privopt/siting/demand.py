"""Weighted points of demand, and the questions about sites that they answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

from privopt.data.domains import Domain
from privopt.data.public.sites import Sites
from privopt.data.public.travel import Travel
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, Estimates
from privopt.privacy.release import Release
from privopt.siting import serving, trip_estimates
from privopt.siting.describing import cost_of, describe, loads_of
from privopt.siting.estimates import Comparison, estimate_coverage, estimate_difference
from privopt.siting.lists import SiteList, solver_lists
from privopt.siting.objective import Objective, ObjectiveName, positive_number
from privopt.siting.plan import Plan
from privopt.siting.restoring import restored
from privopt.siting.search.planner import search
from privopt.siting.search.problem import Options, check_site_counts, pose
from privopt.siting.summary import Summary, wholes
from privopt.siting.trips import NoMeanError, Placement, Solved, Trips


@dataclass(frozen=True, repr=False, eq=False)
class Demand(Release):
    """All of a `Coreset` but its saving and drawing, so that report/ can lie below that class."""

    summary: Summary
    columns: tuple[str, ...] | None

    @property
    def domain(self) -> Domain:
        return self.summary.domain

    @property
    def points(self) -> Floats:
        """(m, d), in the domain's coordinates. None of them is anybody's real location."""
        return self._weighted_points[0]

    @property
    def weights(self) -> Floats:
        """(m,), non-negative, and summing to about the number of people."""
        return self._weighted_points[1]

    @property
    def people(self) -> Estimate:
        """The number of people who have a usable row."""
        return self.summary.count()

    @property
    def counted(self) -> str:
        """The unit of `people`, `weights` and loads: "people", "rows" or the weight's column."""
        return wholes(self.summary)[-1].counted

    @property
    def origins(self) -> Sites:
        """The `names` and `points` that travel costs start from: all the zones, or the points.

        A view has those of the whole release.
        """
        names, points = self.summary.origin_list()
        return Sites(points, names)

    @cached_property
    def _weighted_points(self) -> tuple[Floats, Floats]:
        points, weights = self.summary.weighted_points()
        points.flags.writeable = weights.flags.writeable = False
        return points, weights

    @cached_property
    def _solved(self) -> Solved:
        return Solved()

    def solve(
        self, k: int | None = None, objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> Plan:
        """Place k new sites to minimise the objective, which is as for `cost`.

        radius, quantile: for the objectives "coverage" and "center".
        existing: (e, d) sites that stay open, in addition to the k.
        candidates: (c, d) places to choose from. Without them, sites go anywhere in the domain.
        capacity: the most people that a site may serve: one number, or one for each candidate.
            One number applies only where a list gives no capacity of its own.
        existing_capacity: the same for existing sites, if it differs from a single `capacity`.
        travel: costs to use instead of distance: a `Travel`, or what it is made from. An array is
            (len(origins), c + e), candidates first.
        exact: whether to try to prove a choice of candidates optimal. By default, when it is small.
        time_limit: the seconds allowed for that proof, 60 by default.
        seed: for the search. It has no bearing on privacy.
        """
        counts = [None] if k is None else check_site_counts([k])
        return self._plans(counts, objective, options)[0]

    def sweep(
        self, ks: Iterable[int], objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> list[Plan]:
        """`solve` for each k, in ascending order. No plan's `coreset_cost` is above the last."""
        return self._plans(check_site_counts(ks), objective, options)

    def _plans(self, counts: list[Any], objective: ObjectiveName, options: Options) -> list[Plan]:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"There is no option {unknown[0]!r}. The options are {known}.")
        summary, given = self.summary, dict[str, Any](options)
        from_lists = given.get("candidates") is not None or given.get("close")
        if from_lists and given.get("travel") is None and given.get("existing") is not None:
            # An earlier plan's sites bring its table, if that can find other sites too.
            earlier = self._restored(given["existing"], None)
            if isinstance(earlier, Plan) and earlier.travel and earlier.travel.sites:
                given["travel"] = earlier.travel
        lists = solver_lists(
            given.get("candidates"), given.get("existing"), self.domain, self.columns
        )
        given.update(candidates=lists.candidates, existing=lists.existing)
        listed = lists.listed
        if given.get("travel") is not None and len(listed.points):
            listed = serving.with_travel(summary, listed, serving.as_travel(given["travel"]))
            given["travel"] = serving.cost_table(summary, listed, summary.origin_rows())
        if given.get("at_least"):
            given["groups"] = summary.group_weights()
        problem = pose(self.domain, self.columns, self.points, self.weights, objective, **given)
        del given  # Its table may be large.
        choices = search(summary, problem, counts)
        plans = [describe(summary, problem, choice, listed, lists.rows) for choice in choices]
        plans = [replace(plan, columns=self.columns) for plan in plans]
        for plan in plans:
            self._solved.add(plan.placement, plan.k)
        return plans

    def cost(
        self,
        sites: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
        travel: Any = None,
    ) -> Estimate:
        """The cost of serving each person from the nearest site. Lower is always better.

        "median": the mean distance. "means": the mean squared distance.
        "coverage": the share of people farther away than `radius`.
        "center": the distance that reaches the share `quantile` of people, 0.95 by default.

        travel: costs to use instead of distance. A mean is then over those who can reach a site.
        Every question honours a list's capacities, and a plan's capacities and travel costs.
        """
        goal = Objective.parse(objective, radius, quantile)
        return cost_of(self.summary, *self._serve(sites, travel, goal), goal)

    def measure(
        self,
        sites: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
        travel: Any = None,
    ) -> str:
        """What `cost` gives for the same arguments, in words and with its unit."""
        goal = Objective.parse(objective, radius, quantile)
        return serving.measure(self.summary, *self._serve(sites, travel, goal), goal)

    def unit(self, sites: SiteList, *, travel: Any = None) -> str:
        """The unit of a `radius` or a mean cost, for the same arguments."""
        if (costs := serving.as_travel(travel)) is None:
            sites = self._restored(sites, None)
            costs = sites.travel if isinstance(sites, Plan) else None
        if costs:
            return costs.unit or "travel units"
        return self.domain.length_unit

    def compare(
        self,
        sites_a: SiteList,
        sites_b: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
        travel: Any = None,
    ) -> Comparison:
        """cost(a) - cost(b), with a `verdict` that may be "too close to call".

        A list that is compared with a plan is judged by the plan's table of travel costs.
        """
        summary, goal = self.summary, Objective.parse(objective, radius, quantile)
        (a, trips_a), (b, trips_b) = self._serve_both(sites_a, sites_b, travel, goal)
        if trips_a is None and trips_b is None:
            return estimate_difference(summary, a.points, b.points, goal, (a.trial, b.trial))
        trips_a = trips_a or serving.straight_trips(summary, a)
        trips_b = trips_b or serving.straight_trips(summary, b)
        return trip_estimates.difference(summary, trips_a, trips_b, goal)

    def better_off(
        self, sites_a: SiteList, sites_b: SiteList, *, travel: Any = None
    ) -> tuple[Estimate, Estimate]:
        """The share of people whose trip is shorter under a, and the share for whom b's is.

        Any trip is shorter than none. Each starts from the nearest of the `origins`. Full sites
        share people out as for the mean or, if they cannot hold everybody, for a plan's coverage.
        """
        travel = serving.as_travel(travel)
        both = self._restored(sites_a, travel), self._restored(sites_b, travel)
        try:
            served = self._serve_both(*both, travel, Objective("median"))
        except NoMeanError:
            radii = [each.radius for each in both if isinstance(each, Plan) and each.radius]
            if not radii:
                raise
            served = self._serve_both(*both, travel, Objective("coverage", radii[0]))
        a, b = (trips or serving.straight_trips(self.summary, sites) for sites, trips in served)
        return trip_estimates.nearer(self.summary, a, b), trip_estimates.nearer(self.summary, b, a)

    def coverage(self, sites: SiteList, radius: float, *, travel: Any = None) -> Estimate:
        """The share of all the people who are served within `radius` of where they are."""
        placement, trips = self._serve(sites, travel, Objective.parse("coverage", radius))
        radius = positive_number("radius", radius)
        if trips is None:
            return estimate_coverage(self.summary, placement.points, radius, placement.trial)
        return trip_estimates.coverage(self.summary, trips, radius)

    def loads(self, sites: SiteList, *, travel: Any = None) -> Estimates:
        """The people whom each site serves: an array, with `low` and `high` ends."""
        return loads_of(self.summary, *self._serve(sites, travel))

    def unreachable(self, sites: SiteList, *, travel: Any = None) -> Estimate:
        """The share of people with no route to a site that has room."""
        return trip_estimates.unreachable(self.summary, self._serve(sites, travel)[1])

    def _restored(self, sites: SiteList, travel: Travel | None) -> SiteList:
        return restored(self.summary, self.columns, sites, travel)

    def _serve_both(
        self, sites_a: SiteList, sites_b: SiteList, travel: Any, goal: Objective
    ) -> list[tuple[Placement, Trips | None]]:
        travel = serving.as_travel(travel)
        sites_a, sites_b = self._restored(sites_a, travel), self._restored(sites_b, travel)
        travel = serving.common_travel(sites_a, sites_b, travel)
        a = self._serve(sites_a, travel, goal, "sites_a")
        b = self._serve(sites_b, travel, goal, "sites_b")
        serving.check_same_unit(a[0], b[0])
        return [a, b]

    def _serve(
        self, sites: SiteList, travel: Any, goal: Objective | None = None, argument: str = "sites"
    ) -> tuple[Placement, Trips | None]:
        travel = serving.as_travel(travel)
        sites = self._restored(sites, travel)
        placement = serving.placement_of(
            self.summary, self.columns, sites, travel, argument, self._solved
        )
        return placement, serving.trips_of(self.summary, sites, placement, goal)
