"""Weighted points of demand, and the questions about sites that they answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

from privopt.data.domains import Domain
from privopt.data.public.sites import Sites
from privopt.data.public.travel import Travel
from privopt.docstrings import documented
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

# The parts of docstrings that a coreset's questions share.
ENTRIES = {
    "sites": """
        sites : Plan, path, data frame, Sites or array of shape (k, d)
            The open sites. A plan's or a list's capacities apply.
    """,
    "pair": """
        sites_a, sites_b : Plan, path, data frame, Sites or array of shape (k, d)
            The two placements. If only one is a plan, its travel table is used for both.
    """,
    "objective": """
        objective : {"median", "means", "coverage", "center"}, default "median"
            The cost: "median" is the mean distance to a site, "means" the mean squared distance,
            "coverage" the share of people *beyond* `radius`, and "center" the distance within
            which the share `quantile` of people live.
    """,
    "levels": """
        radius : float, optional
            For "coverage": how near a site must be, in the unit of distance or of `travel`.
        quantile : float, default 0.95
            For "center": a share of the people, below 1.
    """,
    "travel": """
        travel : Travel, path, data frame or array, optional
            :doc:`Travel costs </reference/travel>` to use in place of distance. A plan brings its
            own.
    """,
    "share": """
        Estimate
            A share of everybody, from 0 to 1, with its 95% interval.
    """,
    "example": """
        >>> homes = np.random.default_rng(0).normal(5, 1, (5000, 2))
        >>> cs = po.coreset(homes, domain=po.Box([0, 0], [10, 10]), epsilon=1, delta=1e-6)
    """,
    "grouped_example": """
        >>> rows = {"x": np.linspace(0, 1, 4000), "sex": ["F", "M"] * 2000}
        >>> cs = po.coreset(rows, columns=["x"], person=None, domain=po.Box([0], [1]),
        ...                 by={"sex": ["F", "M"]}, epsilon=1)
    """,
}
ENTRIES["goal"] = "".join(ENTRIES[name].rstrip() for name in ("objective", "levels", "travel"))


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

    @documented(**ENTRIES)
    def solve(
        self, k: int | None = None, objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> Plan:
        """Choose the sites with the lowest cost.

        :doc:`/reference/siting` says which options can be combined.

        Parameters
        ----------
        k : int, optional
            The number of new sites. With `budget` or `target` it is an optional upper limit. With
            `close`, leave it out to open none.
        {objective}
        **options
            Any of the keywords below.

        Returns
        -------
        Plan
            The sites, with their estimated cost and loads.

        Other Parameters
        ----------------
        {levels}
        existing : Plan, path, data frame, Sites or array of shape (e, d), optional
            Sites that are open already. They do not count towards `k`.
        candidates : path, data frame, Sites or array of shape (c, d), optional
            The places to choose from, which may lie outside the domain. Without them, new sites go
            anywhere inside it.
        capacity : float or array of shape (c,), optional
            The most people that a site may serve; ``inf`` is no limit. One number applies wherever
            a list gives no capacity. One for each candidate replaces the list's capacities.
        existing_capacity : float or array of shape (e,), optional
            The same for existing sites. The default is `capacity`, if that is one number.
            Otherwise it is required, unless the list of existing sites has capacities.
        travel : Travel, path, data frame or array of shape (n_origins, c + e), optional
            Travel costs to use in place of distance. They need `candidates` or `close`.
        budget : float, optional
            The most that the new sites may cost to open. This is money, not privacy budget.
        costs : str or array of shape (c,), optional
            Each candidate's opening cost, or the column that holds it. The default is the column
            "cost", if there is one.
        target : float, optional
            For "coverage": the share of people to cover, with the fewest new sites, or the
            cheapest if they have costs. Among such plans, the one that covers most is chosen.
        close : int, optional
            How many of the existing sites to close.
        at_least : dict, optional
            For groups of the release, the share that must be within `radius` under any objective,
            such as ``{"65+": 0.9}``. Write a label that two columns share as "column=label".
        exact : bool, optional
            Whether to try to prove that the choice among listed sites is optimal. By default, a
            small problem gets 2 seconds for a proof.
        time_limit : float, default 60
            The seconds allowed for each proof, after which the best choice so far is returned.
            With `budget`, `target`, `close` or `at_least`, the search before it has the same limit.
        seed : int, default 0
            The seed of the search, which has no bearing on privacy. The same seed gives the same
            plan, unless time runs out.

        Raises
        ------
        InputError
            If no plan meets the request. The message says what to change.

        Examples
        --------
        {example}
        >>> plots = [[1, 1], [4, 5], [9, 9]]
        >>> cs.solve(1, "coverage", radius=1, candidates=plots, existing=[[6, 5]]).chosen.tolist()
        [1]
        """
        counts = [None] if k is None else check_site_counts([k])
        return self._plans(counts, objective, options)[0]

    @documented(**ENTRIES)
    def sweep(
        self, ks: Iterable[int], objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> list[Plan]:
        """Solve for several numbers of sites, to see what each further site gains.

        Each search starts from the plan before, so `coreset_cost` never rises with k.

        Parameters
        ----------
        ks : iterable of int
            The numbers of new sites, at most 200 of them.
        {objective}
        **options
            As for `solve`.

        Returns
        -------
        list of Plan
            One for each k, in ascending order.
        """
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

    @documented(**ENTRIES)
    def cost(
        self,
        sites: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
        travel: Any = None,
    ) -> Estimate:
        """Estimate how well sites serve people. Lower is always better.

        A mean is over the people who can reach a site.

        Parameters
        ----------
        {sites}
        {goal}

        Returns
        -------
        Estimate
            The cost for the real people, with its 95% interval.
        """
        goal = Objective.parse(objective, radius, quantile)
        return cost_of(self.summary, *self._serve(sites, travel, goal), goal)

    @documented(**ENTRIES)
    def measure(
        self,
        sites: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
        travel: Any = None,
    ) -> str:
        """Say in words what `cost` measures, to label a table or a chart.

        Parameters
        ----------
        {sites}
        {goal}

        Returns
        -------
        str
            The quantity, its unit and any conditions, such as "mean distance (km)".

        Examples
        --------
        {example}
        >>> cs.measure([[5, 5]])
        'mean distance (data units)'
        """
        goal = Objective.parse(objective, radius, quantile)
        return serving.measure(self.summary, *self._serve(sites, travel, goal), goal)

    @documented(**ENTRIES)
    def unit(self, sites: SiteList, *, travel: Any = None) -> str:
        """Give the unit of a radius or a mean cost for these sites.

        Parameters
        ----------
        {sites}
        {travel}

        Returns
        -------
        str
            The unit of the travel costs if there are any, and otherwise of distance.

        Examples
        --------
        {example}
        >>> cs.unit([[5, 5]])
        'data units'
        """
        if (costs := serving.as_travel(travel)) is None:
            sites = self._restored(sites, None)
            costs = sites.travel if isinstance(sites, Plan) else None
        return serving.unit_of(self.summary, costs)

    @documented(**ENTRIES)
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
        """Estimate which of two placements has the lower cost.

        The difference is taken person by person, so it can tell two placements apart even when
        their own intervals overlap. The objective "center" is the exception.

        Parameters
        ----------
        {pair}
        {goal}

        Returns
        -------
        Comparison
            The cost of a minus the cost of b, with its 95% interval and a verdict.
        """
        summary, goal = self.summary, Objective.parse(objective, radius, quantile)
        (a, trips_a), (b, trips_b) = self._serve_both(sites_a, sites_b, travel, goal)
        if trips_a is None and trips_b is None:
            return estimate_difference(summary, a.points, b.points, goal, (a.trial, b.trial))
        trips_a = trips_a or serving.straight_trips(summary, a)
        trips_b = trips_b or serving.straight_trips(summary, b)
        return trip_estimates.difference(summary, trips_a, trips_b, goal)

    @documented(**ENTRIES)
    def better_off(
        self, sites_a: SiteList, sites_b: SiteList, *, travel: Any = None
    ) -> tuple[Estimate, Estimate]:
        """Estimate the share of people who have a shorter trip under each of two placements.

        Each trip starts from the nearest of the `origins`, and any trip is shorter than having no
        route. Full sites share people out as for the mean distance. If the sites cannot hold
        everybody, they share people out as for a plan's coverage.

        Parameters
        ----------
        {pair}
        {travel}

        Returns
        -------
        tuple of two Estimate
            The share whose trip is shorter under a, and the share whose trip is shorter under b.

        Examples
        --------
        {example}
        >>> under_a, under_b = cs.better_off([[5, 5]], [[8, 8]])
        >>> under_a.low > under_b.high
        True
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

    @documented(**ENTRIES)
    def coverage(self, sites: SiteList, radius: float, *, travel: Any = None) -> Estimate:
        """Estimate the share of people who are served within a radius.

        Parameters
        ----------
        {sites}
        radius : float
            How near a site must be, in the unit of distance or of `travel`.
        {travel}

        Returns
        -------
        {share}
        """
        placement, trips = self._serve(sites, travel, Objective.parse("coverage", radius))
        radius = positive_number("radius", radius)
        if trips is None:
            return estimate_coverage(self.summary, placement.points, radius, placement.trial)
        return trip_estimates.coverage(self.summary, trips, radius)

    @documented(**ENTRIES)
    def loads(self, sites: SiteList, *, travel: Any = None) -> Estimates:
        """Estimate how many people each site serves.

        Parameters
        ----------
        {sites}
        {travel}

        Returns
        -------
        array of shape (k,)
            The people at each site. Its attributes ``low`` and ``high`` are arrays of the ends of
            the 95% intervals.
        """
        return loads_of(self.summary, *self._serve(sites, travel))

    @documented(**ENTRIES)
    def unreachable(self, sites: SiteList, *, travel: Any = None) -> Estimate:
        """Estimate the share of people who have no route to a site with room for them.

        Parameters
        ----------
        {sites}
        {travel}

        Returns
        -------
        {share}

        Examples
        --------
        >>> zones = po.Zones({"id": ["town", "isle"], "lon": [10, 11], "lat": [50, 50]}, id="id")
        >>> rows = {"zone": ["town"] * 4000 + ["isle"] * 1000}
        >>> cs = po.coreset(rows, person=None, domain=zones, zone="zone", epsilon=1)
        >>> round(cs.unreachable([[10, 50]], travel=[[5], [np.inf]]).value, 1)
        0.2
        """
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
