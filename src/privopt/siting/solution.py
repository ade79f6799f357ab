"""The sites that a solver found, with their figures."""

from dataclasses import dataclass

import numpy as np

from privopt.data.public.sites import Sites
from privopt.data.public.travel import Travel
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting.objective import Objective, ObjectiveName
from privopt.siting.summary import Summary
from privopt.siting.trips import Placement, Shortlist, Trips


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """All of a `Plan` but its saving and display, so that export/ can lie below that class."""

    sites: Floats
    objective: ObjectiveName
    cost: Estimate
    measure: str
    coreset_cost: float
    optimal: bool
    loads: Estimates
    chosen: Ints | None
    names: tuple[str, ...]
    existing: Floats
    existing_loads: Estimates
    radius: float | None
    quantile: float | None
    closed: Sites
    spent: float | None
    unreachable: Estimate
    assigned: Ints
    # The rest is what later questions about the plan need.
    summary: Summary
    placement: Placement
    trips: Trips | None
    shortlist: Shortlist
    columns: tuple[str, ...] | None = None

    @property
    def k(self) -> int:
        return len(self.sites)

    @property
    def all_sites(self) -> Floats:
        """The new sites, then the existing ones."""
        return np.vstack([self.sites, self.existing])

    @property
    def travel(self) -> Travel | None:
        return self.placement.travel

    @property
    def unit(self) -> str | None:
        """Of its travel costs or distances. None if travel costs came without one."""
        return self.travel.unit if self.travel else self.summary.domain.length_unit

    @property
    def capacity(self) -> Floats | None:
        """The most people at each of `all_sites`, or None if none has a limit."""
        limits = self.placement.capacity
        return limits if np.isfinite(limits).any() else None


def goal_of(plan: Solution) -> Objective:
    return Objective(plan.objective, plan.radius, plan.quantile)
