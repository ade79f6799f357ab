"""A released coreset. Nothing here touches raw data, so every question is free."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self, Unpack

import numpy as np

from privopt.cluster.methods import summary_type
from privopt.data.domains import Domain
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease, write_release
from privopt.siting import estimates as answers
from privopt.siting.cost_query import assign
from privopt.siting.lists import SiteList, as_sites
from privopt.siting.objective import Objective
from privopt.siting.plan import Plan
from privopt.siting.planner import make_plans
from privopt.siting.problem import Options, check_site_counts, pose
from privopt.siting.summary import Summary


@dataclass(frozen=True, repr=False, eq=False)
class Coreset:
    """Weighted points that stand in for the people. Made by `coreset` or `load`.

    Sites may be given as a (k, d) array, a data frame, a `Plan`, `Sites`, or the path of a list.
    """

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
            One number applies only where a list gives no capacity of its own.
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
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"There is no option {unknown[0]!r}. The options are {known}.")
        problem = pose(self.domain, self.columns, self.points, self.weights, objective, **options)
        return make_plans(self.summary, problem, check_site_counts(ks))

    def cost(
        self,
        sites: SiteList,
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
        checked = self._site_points(sites, "sites")
        goal = Objective.parse(objective, radius, quantile)
        return answers.estimate_cost(self.summary, checked, goal)

    def compare(
        self,
        sites_a: SiteList,
        sites_b: SiteList,
        objective: str = "median",
        *,
        radius: float | None = None,
        quantile: float | None = None,
    ) -> answers.Comparison:
        """cost(a) - cost(b), with a `verdict` that may be "too close to call"."""
        a = self._site_points(sites_a, "sites_a")
        b = self._site_points(sites_b, "sites_b")
        goal = Objective.parse(objective, radius, quantile)
        return answers.estimate_difference(self.summary, a, b, goal)

    def coverage(self, sites: SiteList, radius: float) -> Estimate:
        """The share of people within `radius` of a site."""
        checked = self._site_points(sites, "sites")
        goal = Objective.parse("coverage", radius)
        return answers.estimate_coverage(self.summary, checked, goal.radius)

    def loads(self, sites: SiteList) -> Floats:
        """The estimated number of people for whom each site is the nearest."""
        checked = self._site_points(sites, "sites")
        labels, _ = assign(self.domain, self.domain.embed(self.points), checked)
        return np.bincount(labels, self.weights, len(checked)).astype(np.float64)

    def _site_points(self, sites: SiteList, argument: str) -> Floats:
        return as_sites(sites, argument, self.domain, self.columns).points

    # Presentation lies above this layer and is slow to import, so it is looked up when called.

    def plot(self, sites: SiteList | None = None) -> Any:
        """A Bokeh figure of the coreset, with the sites if they are given."""
        return import_module("privopt.report.notebook").plot(self, sites)

    def report(
        self,
        path: FilePath,
        *,
        k: int | None = None,
        sites: SiteList | None = None,
        names: Sequence[str] | None = None,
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
        write_report = import_module("privopt.report.page").write_report
        write_report(self, path, k, sites, names, radius, title, base_map)

    def _repr_html_(self) -> str:
        return import_module("privopt.report.notebook").coreset_html(self)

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

    def save(self, path: FilePath) -> None:
        write_release(path, self.to_saved())

    def to_saved(self) -> SavedRelease:
        details = {
            "method": self.summary.method,
            "domain": self.domain.to_plain(),
            "columns": self.columns,
        }
        arrays = self.summary.to_arrays()
        return SavedRelease(self.KIND, self.statement, details, arrays)

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        domain, columns = Domain.from_plain(saved.details["domain"]), saved.details["columns"]
        if columns is not None and [type(name) for name in columns] != [str] * domain.dimension:
            raise ValueError("There must be one name for each column.")
        summary = summary_type(saved.details["method"]).from_arrays(domain, saved.arrays)
        return cls(summary, saved.statement, None if columns is None else tuple(columns))

    def __repr__(self) -> str:
        return (
            f"<Coreset of {len(self.weights):,} points for about {self.weights.sum():,.0f} people; "
            f"{self.statement.guarantee}>"
        )
