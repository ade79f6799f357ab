"""A released coreset. Nothing here touches raw data, so every question is free."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from privopt.arrays import Floats
from privopt.cluster.methods import METHODS
from privopt.cluster.question import Estimate, assign
from privopt.cluster.siting import answers
from privopt.cluster.siting.objective import Objective
from privopt.cluster.siting.plan import Plan
from privopt.cluster.siting.planner import make_plans
from privopt.cluster.siting.problem import Options, check_site_counts, pose
from privopt.cluster.summary import Summary
from privopt.data.domains import Ball, Box, Domain
from privopt.data.region import Region
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease, write_release

DOMAINS: dict[str, type[Domain]] = {"Box": Box, "Ball": Ball, "Region": Region}


@dataclass(frozen=True, repr=False, eq=False)
class Coreset:
    """Weighted points that stand in for the people. Made by `coreset` or `load`."""

    summary: Summary
    statement: Statement
    columns: tuple[str, ...] | None

    KIND = "coreset"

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

    @cached_property
    def _weighted_points(self) -> tuple[Floats, Floats]:
        points, weights = self.summary.weighted_points()
        points.flags.writeable = weights.flags.writeable = False
        return points, weights

    def solve(self, k: int, objective: str = "median", **options: Unpack[Options]) -> Plan:
        """Place k new sites to minimise the objective, which is as for `cost`.

        radius, quantile: for the objectives "coverage" and "center".
        existing: (e, d) sites that stay open, in addition to the k.
        candidates: (c, d) places to choose from. Without them, sites go anywhere in the domain.
        capacity: the most people that a site may serve: one number, or one for each candidate.
        existing_capacity: the same for existing sites, if it differs from a single `capacity`.
        travel: (len(points), c + e) costs to use instead of distance, candidates first.
        exact: whether to try to prove a choice of candidates optimal. By default, when it is small.
        time_limit: the seconds allowed for that proof, 60 by default.
        seed: for the search. It has no bearing on privacy.
        """
        return self.sweep([k], objective, **options)[0]

    def sweep(
        self, ks: Iterable[int], objective: str = "median", **options: Unpack[Options]
    ) -> list[Plan]:
        """`solve` for each k, in ascending order. No plan's `coreset_cost` is above the last."""
        problem = pose(self.domain, self.points, self.weights, objective, **options)
        return make_plans(self.summary, problem, check_site_counts(ks))

    def cost(
        self,
        sites: ArrayLike,
        objective: str = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
    ) -> Estimate:
        """The cost of serving each person from the nearest site. Lower is always better.

        "median": the mean distance. "means": the mean squared distance.
        "coverage": the share of people farther away than `radius`.
        "center": the distance that reaches the share `quantile` of people, 0.95 by default.
        """
        checked = self.domain.check_points(sites, "sites")
        goal = Objective.parse(objective, radius, quantile)
        return answers.estimate_cost(self.summary, checked, goal)

    def compare(
        self,
        sites_a: ArrayLike,
        sites_b: ArrayLike,
        objective: str = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
    ) -> answers.Comparison:
        """cost(a) - cost(b), with a `verdict` that may be "too close to call"."""
        a = self.domain.check_points(sites_a, "sites_a")
        b = self.domain.check_points(sites_b, "sites_b")
        goal = Objective.parse(objective, radius, quantile)
        return answers.estimate_difference(self.summary, a, b, goal)

    def coverage(self, sites: ArrayLike, radius: float) -> Estimate:
        """The share of people within `radius` of a site."""
        checked = self.domain.check_points(sites, "sites")
        goal = Objective.parse("coverage", radius)
        return answers.estimate_coverage(self.summary, checked, goal.radius)

    def loads(self, sites: ArrayLike) -> Floats:
        """The estimated number of people for whom each site is the nearest."""
        checked = self.domain.check_points(sites, "sites")
        labels, _ = assign(self.domain, self.domain.embed(self.points), checked)
        return np.bincount(labels, self.weights, len(checked)).astype(np.float64)

    # Presentation lies above this layer and is slow to import, so it is looked up when called.

    def plot(self, sites: ArrayLike | Plan | None = None) -> Any:
        """A Bokeh figure of the coreset, with the sites if they are given."""
        return import_module("privopt.report.notebook").plot(self, sites)

    def report(self, path: FilePath, **options: Any) -> None:
        """Write an interactive page that works offline."""
        import_module("privopt.report.page").write_report(self, path, **options)

    def _repr_html_(self) -> str:
        return import_module("privopt.report.notebook").coreset_html(self)

    def save(self, path: FilePath) -> None:
        details = {
            "method": self.summary.method,
            "domain": {"type": type(self.domain).__name__, **self.domain.to_dict()},
            "columns": self.columns,
        }
        arrays = self.summary.to_arrays()
        write_release(path, SavedRelease(self.KIND, self.statement, details, arrays))

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        bounds, columns = dict(saved.details["domain"]), saved.details["columns"]
        domain = DOMAINS[bounds.pop("type")](**bounds)
        summary = METHODS[saved.details["method"]].summary_type.from_arrays(domain, saved.arrays)
        return cls(summary, saved.statement, None if columns is None else tuple(columns))

    def __repr__(self) -> str:
        return (
            f"<Coreset of {len(self.weights):,} points for about {self.weights.sum():,.0f} people; "
            f"{self.statement.guarantee}>"
        )
