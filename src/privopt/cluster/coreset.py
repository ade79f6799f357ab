"""A released coreset. Nothing here touches raw data, so every question is free."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from privopt.arrays import Floats
from privopt.cluster.methods import METHODS
from privopt.cluster.question import Estimate, Question
from privopt.cluster.solver import solve_sites
from privopt.cluster.summary import Summary
from privopt.data.domains import Ball, Box, Domain
from privopt.data.region import Region
from privopt.errors import InputError
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease, write_release

POWERS = {"median": 1, "means": 2}
DOMAINS: dict[str, type[Domain]] = {"Box": Box, "Ball": Ball, "Region": Region}
MAX_SITES = 2000


@dataclass(frozen=True)
class Plan:
    """`sites` is a (k, d) array in the domain's coordinates."""

    sites: Floats
    objective: str
    cost: Estimate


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

    def solve(self, k: int, objective: str = "median", *, seed: int = 0) -> Plan:
        """Place k sites to minimise mean distance ("median") or mean squared distance ("means")."""
        embedded = solve_sites(
            self.domain.embed(self.points),
            self.weights,
            check_site_count("k", k),
            power=power_of(objective),
            rng=np.random.default_rng(seed),
        )
        sites = self.domain.unembed(embedded)
        return Plan(sites, objective, self.cost(sites, objective))

    def cost(self, sites: ArrayLike, objective: str = "median") -> Estimate:
        """The mean per person of the distance ("median") or its square ("means") to the sites."""
        checked = self.domain.check_points(sites, "sites")
        return self.summary.estimate(Question(self.domain, checked, power_of(objective)))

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


def power_of(objective: str) -> int:
    if objective not in POWERS:
        raise InputError(f"objective must be one of {list(POWERS)}, not {objective!r}.")
    return POWERS[objective]


def check_site_count(name: str, count: object) -> int:
    if (
        isinstance(count, bool)
        or not isinstance(count, Integral)
        or not 0 < int(count) <= MAX_SITES
    ):
        raise InputError(f"{name} must be a whole number from 1 to {MAX_SITES}, not {count!r}.")
    return int(count)
