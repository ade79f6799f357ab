"""Open sites with their travel costs and capacities, and the trips that people make to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from privopt.data.public.travel import Travel
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.siting.objective import Objective
from privopt.siting.optimism import Trial
from privopt.siting.summary import Summary

# Shares of an origin's people are rounded to this many places, so that a whole is exactly 1.
PLACES = 9


class NoMeanError(InputError):
    """Nobody can reach a site, or the sites cannot hold all those who can."""


@dataclass(frozen=True, repr=False, eq=False)
class Placement:
    """k open sites.

    labels: their names in a table of travel costs. Bare coordinates have none.
    capacity: (k,) the most people at each, which may be infinite.
    columns: (k,) their columns in `travel`, if there is one.
    reruns: the placement for each of the `trial`'s lists of sites.
    reserved_for: the view that the sites were chosen for, whose people alone take up their room.
    """

    points: Floats
    labels: tuple[str, ...] | None
    capacity: Floats
    travel: Travel | None = None
    columns: Ints | None = None
    trial: Trial | None = None
    reruns: tuple["Placement", ...] = ()
    reserved_for: Summary | None = None

    @classmethod
    def at(
        cls, points: Floats, labels: tuple[str, ...] | None = None, capacity: Floats | None = None
    ) -> Self:
        """Without capacities, no site has a limit."""
        return cls(points, labels, np.full(len(points), np.inf) if capacity is None else capacity)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            points=self.points[rows],
            labels=self.labels and tuple(self.labels[row] for row in rows),
            capacity=self.capacity[rows],
            columns=None if self.columns is None else self.columns[rows],
        )


class Shortlist(NamedTuple):
    """A plan's open sites, and then the `unused` ones that it passed over or closed.

    statuses: "new" or "existing"; then "candidate" or "closed".
    costs: of opening each, or NaN.
    anywhere: whether new sites could stand anywhere, and not only at candidates.
    """

    names: tuple[str, ...]
    statuses: tuple[str, ...]
    costs: Floats
    unused: Placement
    anywhere: bool


class Solved:
    """The trials of a coreset's plans, so that their bare sites get the same allowance."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[Trial, tuple[Placement, ...]]] = {}

    def add(self, placement: Placement, k: int) -> None:
        """Remember all the sites, and also the first k, which are the new ones, by themselves."""
        if (trial := placement.trial) is None:
            return
        for count in {k, len(placement.points)} - {0}:
            others, reruns = set(map(tuple, placement.points[count:])), []
            for rerun in placement.reruns:
                rows = np.flatnonzero([tuple(point) not in others for point in rerun.points])
                reruns.append(replace(rerun, travel=None, columns=None).take(rows))
            if all(len(rerun.points) for rerun in reruns):
                again = replace(trial, sites=tuple(rerun.points for rerun in reruns))
                self._known[self._key(placement.points[:count])] = again, tuple(reruns)

    def recall(self, placement: Placement) -> Placement:
        trial, reruns = self._known.get(self._key(placement.points), (None, ()))
        return replace(placement, trial=trial, reruns=reruns)

    @staticmethod
    def _key(points: Floats) -> bytes:
        return np.unique(points, axis=0).tobytes()


@dataclass(frozen=True, repr=False, eq=False)
class Trips:
    """The share `shares[i]` of the people from `origins[i]` go to `sites[i]`, at `costs[i]`.

    unreachable: for each origin, the share of its people who can reach no site.
    limited: whether a full site turns anybody away.
    radius: given if sites' room goes only to people within it.
    reruns: the trips for each of the `trial`'s lists of sites.
    """

    origins: Ints
    sites: Ints
    shares: Floats
    costs: Floats
    unreachable: Floats
    limited: bool = False
    radius: float | None = None
    trial: Trial | None = None
    reruns: tuple["Trips", ...] = ()

    @classmethod
    def to_nearest(cls, table: Floats) -> Self:
        """From (origins, sites) costs, which are infinite where there is no route."""
        sites, costs = table.argmin(axis=1), table.min(axis=1)
        routed = np.flatnonzero(costs < np.inf)
        return cls(
            routed, sites[routed], np.ones(len(routed)), costs[routed], np.isinf(costs) * 1.0
        )

    @classmethod
    def of_split(cls, table: Floats, split: Floats, radius: float | None) -> Self:
        """`split` has the share of each origin's people at each site, and the table's shape."""
        origins, sites = pairs = np.nonzero((split.round(PLACES) > 0) & (table < np.inf))
        trips = cls(origins, sites, split[pairs], table[pairs], np.isinf(table.min(axis=1)) * 1.0)
        unreachable = 1 - trips.served if radius is None else trips.unreachable
        return replace(trips, unreachable=unreachable, limited=True, radius=radius)

    @cached_property
    def served(self) -> Floats:
        """The share of each origin's people who go to a site."""
        return self.within(np.inf)

    def within(self, radius: float) -> Floats:
        return self._by_origin(self.costs <= radius).round(PLACES).clip(0, 1)

    def means(self, power: int) -> Floats:
        """Each origin's mean of cost^power, over those of its people who go to a site."""
        shares = self._by_origin(1.0)
        return self._by_origin(self.costs**power) / np.where(shares > 0, shares, 1)

    def shorter_than(self, rival: "Trips") -> Floats:
        """The share of each origin's people who gain, where an origin's trips count by their mean.

        Those who would have had no site gain in any case.
        """
        both = np.minimum(self.served, rival.served)
        shorter = self.means(1) < rival.means(1) * (1 - 10.0**-PLACES)
        return self.served - both * ~shorter

    def to_site(self, site: int) -> Floats:
        return self._by_origin(self.sites == site)

    def loads(self, people: Floats, count: int) -> Floats:
        return np.bincount(self.sites, self.shares * people[self.origins], count).astype(np.float64)

    def main_sites(self) -> Ints:
        """The site to which most of each origin's people go, or -1."""
        order, sites = np.argsort(self.shares, kind="stable"), np.full(len(self.unreachable), -1)
        sites[self.origins[order]] = self.sites[order]
        return sites

    def cost(self, objective: Objective, people: Floats) -> float:
        """A mean is over those who go to a site. The other objectives are over everybody."""
        costs, weights = self.costs, self.shares * people[self.origins]
        if not objective.is_mean_distance:
            costs = np.append(costs, np.inf)
            weights = np.append(weights, people @ (1 - self.served))
        return objective.of(costs, weights / weights.sum())

    def _by_origin(self, values: np.ndarray | float) -> Floats:
        totals = np.bincount(self.origins, self.shares * values, len(self.unreachable))
        return totals.astype(np.float64)
