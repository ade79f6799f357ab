"""Weighted points of demand, and the questions about sites that they answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np

from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, Estimates
from privopt.privacy.release import Release
from privopt.siting.cost_query import assign
from privopt.siting.describing import describe
from privopt.siting.estimates import (
    Comparison,
    estimate_cost,
    estimate_coverage,
    estimate_difference,
    estimate_loads,
)
from privopt.siting.lists import SiteList, as_sites
from privopt.siting.objective import Objective, ObjectiveName
from privopt.siting.optimism import Trial
from privopt.siting.plan import Plan
from privopt.siting.search.planner import search
from privopt.siting.search.problem import Options, check_site_counts, pose
from privopt.siting.summary import Summary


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

    @cached_property
    def _weighted_points(self) -> tuple[Floats, Floats]:
        points, weights = self.summary.weighted_points()
        points.flags.writeable = weights.flags.writeable = False
        return points, weights

    def solve(
        self, k: int, objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> Plan:
        """Place k new sites to minimise the objective, which is as for `cost`.

        radius, quantile: for the objectives "coverage" and "center".
        existing: (e, d) sites that stay open, in addition to the k.
        candidates: (c, d) places to choose from. Without them, sites go anywhere in the domain.
        capacity: the most people that a site may serve: one number, or one for each candidate.
            One number applies only where a list gives no capacity of its own.
        existing_capacity: the same for existing sites, if it differs from a single `capacity`.
        travel: (len(points), c + e) costs to use instead of distance, candidates first.
        exact: whether to try to prove a choice of candidates optimal. By default, when it is small.
        time_limit: the seconds allowed for that proof, 60 by default.
        seed: for the search. It has no bearing on privacy.
        """
        return self.sweep([k], objective, **options)[0]

    def sweep(
        self, ks: Iterable[int], objective: ObjectiveName = "median", **options: Unpack[Options]
    ) -> list[Plan]:
        """`solve` for each k, in ascending order. No plan's `coreset_cost` is above the last."""
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"There is no option {unknown[0]!r}. The options are {known}.")
        problem = pose(self.domain, self.columns, self.points, self.weights, objective, **options)
        choices = search(self.summary, problem, check_site_counts(ks))
        return [describe(self.summary, problem, choice) for choice in choices]

    def cost(
        self,
        sites: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
    ) -> Estimate:
        """The cost of serving each person from the nearest site. Lower is always better.

        "median": the mean distance. "means": the mean squared distance.
        "coverage": the share of people farther away than `radius`.
        "center": the distance that reaches the share `quantile` of people, 0.95 by default.
        """
        checked, goal = self._site_points(sites), Objective.parse(objective, radius, quantile)
        return estimate_cost(self.summary, checked, goal, _trial(sites))

    def compare(
        self,
        sites_a: SiteList,
        sites_b: SiteList,
        objective: ObjectiveName = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
    ) -> Comparison:
        """cost(a) - cost(b), with a `verdict` that may be "too close to call"."""
        a = self._site_points(sites_a, "sites_a")
        b = self._site_points(sites_b, "sites_b")
        goal, trials = (
            Objective.parse(objective, radius, quantile),
            (_trial(sites_a), _trial(sites_b)),
        )
        return estimate_difference(self.summary, a, b, goal, trials)

    def coverage(self, sites: SiteList, radius: float) -> Estimate:
        """The share of people within `radius` of a site."""
        checked, goal = self._site_points(sites), Objective.parse("coverage", radius)
        return estimate_coverage(self.summary, checked, goal.radius, _trial(sites))

    def loads(self, sites: SiteList) -> Estimates:
        """The people for whom each site is the nearest: an array, with `low` and `high` ends."""
        checked = self._site_points(sites)
        labels, _ = assign(self.domain, self.domain.embed(self.points), checked)
        loads = np.bincount(labels, self.weights, len(checked)).astype(np.float64)
        return estimate_loads(self.summary, checked, loads)

    def _site_points(self, sites: SiteList, argument: str = "sites") -> Floats:
        return as_sites(sites, argument, self.domain, self.columns).points


def _trial(sites: SiteList) -> Trial | None:
    return sites.trial if isinstance(sites, Plan) else None
